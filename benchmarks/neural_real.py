"""Run the shipped finder and estimator on real lenses and galaxies.

    python benchmarks/neural_real.py DATA

DATA has slacs/ (frames, and lenses.json with theta_E_glass), hsc/HSC*/ (BAND_sci.fits, and
info.json with theta_E), real/images/*/ (frames of lensed quasars), galaxies/cosmos_*.fits (one in
each HDU), galaxies/hsc_spiral/, and hsc/holismokes_mocks/ (griz, with another network's values).
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
from astropy.io import fits

import freeform

HSC_PIXEL = 0.168
QUASARS = {"DESJ0408": 1.92, "HE0435": 1.22, "PG1115": 1.08, "RXJ1131": 1.63, "WFI2033": 0.94}
"""The Einstein radii of the main galaxies, from the TDCOSMO sample of Birrer et al. 2020."""


def verdict(own: freeform.Candidate) -> str:
    return own.flag or max(("star", "galaxy", "lens"), key=lambda kind: getattr(own, kind))


def row(name: str, files: list[Path], published: float | None, scale: float | None = None) -> None:
    found = [freeform.find(file, pixel_scale=scale)[0] for file in files]
    own = freeform.estimate(files, pixel_scale=scale)
    chances = ", ".join(one.flag or f"{one.lens:.2f}" for one in found)
    radius = own.flag or f"{own.theta_E:.2f} +- {own.theta_E_sigma:.2f}"
    print(f"| {name} | {chances} | {radius} | {f'{published:.2f}' if published else ''} |")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    print("| Frame | P(lens) | theta_E | Published |")
    for lens in json.loads((data / "slacs/lenses.json").read_text())["lenses"]:
        name = lens["name"] + " (cosmic rays)" * lens["cosmic_rays"]
        row(name, [data / "slacs" / lens["file"]], lens["theta_E_glass"])
    for folder in [*data.glob("hsc/HSC*"), data / "galaxies/hsc_spiral"]:
        info = folder / "info.json"
        published = json.loads(info.read_text()).get("theta_E") if info.exists() else None
        row(folder.name, [folder / f"{band}_sci.fits" for band in "grizy"], published, HSC_PIXEL)
    for file in sorted(
        [*data.glob("real/images/*/*_image.fits"), *data.glob("real/images/*/archive*")]
    ):
        name = file.parent.name
        row(f"{name}, {file.stem}", [file], QUASARS.get(re.split("[-+]", name)[0]))

    for file in sorted(data.glob("galaxies/cosmos_[bf]*.fits")):
        found = freeform.find(file)
        flags = Counter(own.flag for own in freeform.estimate_each(own.file for own in found))
        lenses = [f"{Path(own.file).name} {own.lens:.2f}" for own in found[:3]]
        print(file.name, dict(Counter(map(verdict, found))), lenses, "estimate:", dict(flags))

    mocks = data / "hsc/holismokes_mocks"
    listed = json.loads((mocks / "parameters.json").read_text())["lenses"]
    ours = freeform.estimate_each(
        [mocks / own["file"] for own in listed], pixel_scale=HSC_PIXEL, bands="g-r-i-z-"
    )
    pairs = [(one, own) for one, own in zip(ours, listed, strict=True) if not one.flag]
    apart = np.array([one.theta_E - own["median"]["theta_E"] for one, own in pairs])
    errors = [np.hypot(one.theta_E_sigma, own["sigma"]["theta_E"]) for one, own in pairs]
    print(f"HOLISMOKES: {len(pairs)} of {len(listed)} answered")
    print(f"  median difference {np.median(apart):+.2f}, of size {np.median(np.abs(apart)):.2f}")
    print(f"  {np.sum(np.abs(apart) < errors)} within the joint error")
    print(f"  {np.sum(np.abs(apart) > 3 * np.array(errors))} beyond three times that")
    # Each even HDU seems to hold the arcs that were added to the one before.
    hdus = [
        np.array([fits.getdata(mocks / own["file"], at) for at in range(1, 9)]) for own in listed
    ]
    plain = [own[::2] - own[1::2] for own in hdus]
    flags = Counter(
        own.flag for own in freeform.estimate_each(plain, pixel_scale=HSC_PIXEL, bands="griz")
    )
    print(
        "  without their arcs:",
        dict(Counter(map(verdict, freeform.find(plain, pixel_scale=HSC_PIXEL)))),
        dict(flags),
    )


if __name__ == "__main__":
    main()
