"""Time `find` and `estimate` on one core, and measure their memory over many files.

    python benchmarks/neural_speed.py [--files N]

The baselines are astropy's reading of the same files, with no network; and lenstronomy's fit of an
isothermal ellipsoid to one band, given the true PSF and a start at the truth.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy import optimize

import freeform

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import survey_peer as peer

DISTINCT, TIMED = 50, 2000
HSC = peer.CAMERAS["HSC"]


def sky(scale: float) -> dict:
    return {
        "CTYPE1": "RA---TAN",
        "CTYPE2": "DEC--TAN",
        "CD1_1": -scale / 3600,
        "CD2_2": scale / 3600,
    }


def pile(folder: Path, count: int, write) -> list[str]:
    """Links to a few files, so that the disk is not what is timed."""
    folder.mkdir()
    names = [str(folder / f"{at:06}.fits") for at in range(count)]
    for at, name in enumerate(names):
        write(name) if at < DISTINCT else os.link(names[at % DISTINCT], name)
    return names


def timed(job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def process(*arguments: str) -> str:
    """A child's own peak is read as it exits, since its usage would count this process's pages."""
    code = (
        "import atexit, sys; from freeform_cli.main import run\n"
        "peak = lambda: open('/proc/self/status').read().split('VmHWM:')[1].split()[0]\n"
        "atexit.register(lambda: print(peak(), file=sys.stderr))\n"
        "run()"
    )
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    return f"{time.perf_counter() - start:.2f} s, {int(done.stderr.split()[-1]) / 1024:.0f} MiB"


def with_astropy(names: list[str]) -> None:
    for name in names:
        with fits.open(name, memmap=False) as hdus:
            [(hdu.data, hdu.header.get("CD1_1")) for hdu in hdus]


def lenstronomy_fit(rng: np.random.Generator) -> None:
    pair, model = peer.render(rng, HSC), peer.model_of(HSC)
    (mass, shear), source = pair.truth["mass"], pair.truth["source"]
    parts = [
        mass,
        source,
        source | {"R_sersic": 1, "n_sersic": 4} | {k: mass[k] for k in mass if k != "theta_E"},
    ]

    def residuals(values: np.ndarray) -> np.ndarray:
        left = iter(values)
        lens, host, light = ({key: next(left) for key in part} for part in parts)
        images = (
            model.source_surface_brightness([host], [lens, shear]),
            model.lens_surface_brightness([light]),
        )
        columns = np.column_stack([own.ravel() for own in images])
        return columns @ np.linalg.lstsq(columns, pair.lens.ravel())[0] - pair.lens.ravel()

    optimize.least_squares(
        residuals, [value for part in parts for value in part.values()], ftol=1e-4
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--files", type=int, default=100_000)
    many, rng = parser.parse_args().files, np.random.default_rng(0)
    acs = HSC._replace(pixel=0.05, side=200, fwhm=0.1)

    def in_hdus(name: str) -> None:
        bands = zip(peer.render(rng, HSC, True).lens.astype("f4"), "grizy", strict=True)
        hdus = [fits.ImageHDU(own, fits.Header(sky(0.168)), band) for own, band in bands]
        fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(name)

    cases = [
        (
            "find",
            "64 x 64",
            many,
            lambda name: peer.write(name, peer.render(rng, HSC).lens, **sky(0.168)),
        ),
        (
            "find",
            "200 x 200",
            TIMED,
            lambda name: peer.write(name, peer.render(rng, acs).lens, **sky(0.05)),
        ),
        (
            "estimate",
            "a cube",
            many,
            lambda name: peer.write(name, peer.render(rng, HSC, True).lens, **sky(0.168)),
        ),
        ("estimate", "five HDUs", TIMED, in_hdus),
    ]
    calls = {
        "find": freeform.find,
        "estimate": lambda *a, **k: list(freeform.estimate_each(*a, **k)),
    }
    with tempfile.TemporaryDirectory() as home:
        for at, (command, label, count, write) in enumerate(cases):
            names = pile(folder := Path(home, str(at)), count, write)
            some, call = names[:TIMED], calls[command]
            one, two = (min(timed(lambda: call(some, threads=n)) for _ in range(3)) for n in (1, 2))  # noqa: B023
            reading = timed(lambda: with_astropy(some))  # noqa: B023
            print(
                f"| {command}, {label} | {TIMED / one:,.0f} | {TIMED / two:,.0f} |",
                f"astropy alone {reading / one:.1f}x |",
            )
            if count == many:
                for size, inputs in ((1, names[:1]), (TIMED, some), (many, [str(folder)])):
                    print(
                        f"  {size:,} files:", process(command, *inputs, "--json", "--threads", "1")
                    )
        fits_times = [timed(lambda: lenstronomy_fit(rng)) for _ in range(5)]
        print(
            f"lenstronomy: {np.median(fits_times):.2f} s,",
            f"{np.median(fits_times) / one * TIMED:,.0f} times ours",
        )

        field = rng.normal(size=(4096, 4096)).astype("f4")
        stamps = [peer.render(rng, HSC).lens[0] for _ in range(DISTINCT)]
        for at, (row, column) in enumerate(np.ndindex(32, 32)):
            field[row * 128 :, column * 128 :][:64, :64] = stamps[at % DISTINCT]
        path = peer.write(Path(home, "field.fits"), field, **sky(0.168))
        print(
            f"A field of 4096 x 4096, {len(freeform.find(path)):,} sources:",
            process("find", path, "--threads", "1"),
        )


if __name__ == "__main__":
    main()
