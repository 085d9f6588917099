"""Fit the frames of real lenses, with default settings, and draw each one's residuals.

    python benchmarks/arcs_real.py lenses.json IMAGES FIGURES

The catalogue is as real_lenses.py takes it. IMAGES/NAME holds BAND_image.fits, BAND_noise.fits and
BAND_psf.fits, with a WCS. The first velocity_dispersion is used, with published_model's r_eff.
"""

import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import real_lenses
import yaml

import freeform
from freeform.formats.tables import spell


def lens_of(entry: dict[str, Any], image: Path) -> freeform.Lens:
    keys, stars = yaml.safe_load(real_lenses.lens_file(entry)), entry["velocity_dispersion"][0]
    band = str(image.absolute()).removesuffix("image.fits")
    keys["imaging"] = {key: f"{band}{key}.fits" for key in ("image", "noise", "psf")}
    slit = stars["aperture"]
    keys["kinematics"] = {
        "dispersion": stars["value"],
        "sigma": stars["error"],
        "seeing": stars["seeing_fwhm"],
        "r_eff": entry["published_model"]["r_eff"],
    } | (
        {"aperture_radius": slit["radius"]}
        if "radius" in slit
        else {"aperture": [slit["length"], slit["width"]]}
    )
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "lens.yaml")).write_text(yaml.safe_dump(keys), encoding="utf-8")
        return freeform.read(path)


def main(catalogue: str, images: str, figures: str) -> None:
    print("| Lens | Points | Arcs | Arcs, dispersion | Published | chi^2 | PSF | Seconds |")
    print("| --- " * 8 + "|")
    for entry in json.loads(Path(catalogue).read_text(encoding="utf-8"))["lenses"]:
        for image in sorted(Path(images, entry["name"]).glob("*_image.fits")):
            lens, band = lens_of(entry, image), image.name.split("_")[0].upper()
            plain = replace(lens, kinematics=None)
            runs = [freeform.model(plain, seed=1, arcs=arcs) for arcs in (False, True)]
            start = time.perf_counter()
            runs.append(full := freeform.model(lens, seed=1))
            seconds, theirs = time.perf_counter() - start, entry.get("published_H0")
            cells = [spell(r.summary()["H0"], 0) + " (exit 4)" * (not r.converged) for r in runs]
            cells.append("{value} +{error_plus} -{error_minus}".format(**theirs) if theirs else "")
            cells += [f"{full.arcs.chi2:.2f}", f"{full.arcs.psf_error:.0%}", f"{seconds:.0f}"]
            print(f"| {lens.name}, {band} | {' | '.join(cells)} |", flush=True)
            print(*full.summary()["notes"], file=sys.stderr)
            freeform.plot.save(full, Path(figures, f"{lens.name}-{band}.png"), "synthetic")


if __name__ == "__main__":
    main(*sys.argv[1:])
