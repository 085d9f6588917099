"""Score H0 from frames against the truth: from the points, with arcs, and with a dispersion too.

    python benchmarks/arcs.py [--first SEED] [--count N] ['NAME=PATTERN' ...]

The mocks are those of tests/frames.py: every fourth is a double, and every second has a PSF that is
5% wrong. A pattern matches truth.json files of public mocks, each with H0, `image` (file, noise,
psf, pixel_scale) and `lenses`: one entry with redshifts, images, delays, mass and light. What they
lack of observed_delays and velocity_dispersion is made here, with errors of 1% or 0.25 day, and 5%.
"""

import argparse
import glob
import json
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import freeform

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import frames

DATA = ("Points", "Arcs", "Arcs, dispersion")
Case = Callable[[str], tuple[Path, float]]


def mock(kind: str, seed: int, folder: str) -> tuple[Path, float]:
    images, psf_error = 2 if seed % 4 == 3 else 4, 0.05 * (seed // 4 % 2)
    frame = frames.render(kind, seed, images=images, psf_error=psf_error)
    return frame.write(folder), frame.truth["H0"]


def public(path: str, folder: str) -> tuple[Path, float]:
    truth = json.loads(Path(path).read_text(encoding="utf-8"))
    (entry,), frame = truth["lenses"], truth["image"]
    rng = np.random.default_rng(zlib.crc32(entry["name"].encode()))
    lens = {key: entry[key] for key in ("name", "z_lens", "z_source")}
    lens["images"] = [{k: one[k] for k in ("name", "x", "y", "parity")} for one in entry["images"]]
    first, *later = (image["name"] for image in entry["images"])
    errors = np.maximum(0.01 * np.array(entry["delays"][1:]), 0.25)
    made = zip(
        later, rng.normal(entry["delays"][1:], errors).tolist(), errors.tolist(), strict=True
    )
    observed = [
        [d[k] for k in ("from", "to", "value", "error")] for d in entry.get("observed_delays", [])
    ]
    lens["delays"] = [
        dict(zip(("from", "to", "days", "sigma"), delay, strict=True))
        for delay in observed or [(first, *rest) for rest in made]
    ]
    if entry["kappa_ext"]:
        lens["kappa_ext"] = {"mean": 0, "sigma": 0.025}
    lens["kinematics"] = _kinematics(entry, rng)
    files = zip(("image", "noise", "psf"), ("file", "noise", "psf"), strict=True)
    lens["imaging"] = {key: str(Path(path).absolute().with_name(frame[own])) for key, own in files}
    lens["imaging"]["pixel_scale"] = frame["pixel_scale"]
    (written := Path(folder, "lens.yaml")).write_text(yaml.safe_dump(lens), encoding="utf-8")
    return written, truth["H0"]


def _kinematics(entry: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    r_eff, mass = entry["light"]["R_sersic"], entry["mass"]
    if not (given := entry.get("velocity_dispersion")):
        redshifts = entry["z_lens"], entry["z_source"]
        true = frames.power_law_dispersion(mass["theta_E"], mass["gamma"], r_eff, *redshifts, r_eff)
        given = {"observed": rng.normal(true, 0.05 * true), "error": 0.05 * true}
    measured = {"dispersion": float(given["observed"]), "sigma": float(given["error"])}
    return measured | {"aperture": list(frames.APERTURE), "seeing": frames.SEEING, "r_eff": r_eff}


def scores(case: Case) -> list[tuple[float, float, bool, float]]:
    """For each of DATA: the miss and the error over the truth, success, and seconds."""
    with tempfile.TemporaryDirectory() as folder:
        path, truth = case(folder)
        lens = freeform.read(path)
    plain, found = replace(lens, kinematics=None), []
    for one in (plain.with_settings(arcs=False), plain, lens):
        start = time.perf_counter()
        ensemble = freeform.model(one, seed=1, threads=1)
        low, median, high = np.percentile(ensemble.H0, [16, 50, 84]) / truth
        found.append(
            (median - 1, (high - low) / 2, ensemble.converged, time.perf_counter() - start)
        )
    misses = ", ".join(f"{miss:+.1%} +- {error:.1%}" for miss, error, *_ in found)
    print(lens.name, misses, f"{found[1][3]:.1f} s", ensemble.arcs, file=sys.stderr)
    return found


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--first", type=int, default=2000)
    parser.add_argument("--count", type=int, default=48)
    given = parser.parse_args()
    sets = {
        name: [partial(public, path) for path in sorted(glob.glob(pattern))]
        for name, pattern in (text.split("=", 1) for text in given.sets)
    }
    for kind in frames.KINDS if given.count else ():
        sets[f"`{kind}`"] = [partial(mock, kind, given.first + n) for n in range(given.count)]
    print(
        "| Frames | Data | chi^2 | Error | Bias | Exit 4 | Median, worst s |\n" + "| --- " * 7 + "|"
    )
    with ProcessPoolExecutor() as pool:
        for name, cases in sets.items():
            found = np.array(list(pool.map(scores, cases))).transpose(1, 2, 0)
            for data, (miss, error, is_done, seconds) in zip(DATA, found, strict=True):
                noise = miss.std() / miss.size**0.5
                print(
                    f"| {name}, {len(cases)} | {data} | {np.mean((miss / error) ** 2):.2f} "
                    f"| {error.mean():.1%} | {miss.mean():+.1%} +- {noise:.1%} "
                    f"| {np.sum(is_done == 0)} | {np.median(seconds):.1f}, {seconds.max():.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
