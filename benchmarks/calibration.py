"""Score the default settings on mocks, for the manual's table.

    python benchmarks/calibration.py [NAME=GLOB ...]

Each NAME is a set of other people's mocks. Its JSON files have `H0` and `lenses`, each with name,
z_lens, z_source, images, true `delays` after the first image, and mass.gamma and kappa_ext.
"""

import dataclasses
import glob
import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import freeform
from freeform import Delay, Image, Lens
from freeform.simulate.calibration import Trial, run_trials
from freeform.simulate.scores import Score, statistics

COUNT = 400
NOISE_DRAWS = 5
POSITIONS = {
    "default errors, noise to match": (True, {}),
    "default errors, no noise": (False, {}),
    "errors of rounding, no noise": (False, {"position_sigma": 0.0003, "centre_sigma": 0}),
}
WIDER = {"slope_sigma": 0.16, "multipole_sigma": (0.004, 0.06)}


class Result(NamedTuple):
    """`score` is over the true H0. `sheet` is the lens's true 1 - kappa_E, over isothermal's."""

    score: Score
    sheet: float


def scored(lenses: list[Lens], sheets: list[float], H0: float, **settings: Any) -> list[Result]:
    scores = run_trials([Trial(lens) for lens in lenses], H0, 1, settings)
    ends = ("median", "low", "high")
    over_truth = [
        s._replace(**{key: getattr(s, key) / H0 for key in ends}) if s.median else s for s in scores
    ]
    return list(map(Result, over_truth, sheets, strict=True))


def simulated(profile: str, H0: float, seed: int, count: int = COUNT) -> list[Result]:
    mocks = freeform.make_mocks(count, profile=profile, H0=H0, seed=seed)
    return scored(mocks.lenses, [2 - 2 * mock.truth.kappa_E for mock in mocks.mocks], H0)


def observed(
    entry: dict[str, Any], random: np.random.Generator, noisy: bool, **errors: Any
) -> Lens:
    """Delays get noise of 1% or 0.25 day; positions, if asked, that of the default errors."""
    shifts = random.normal(0, 0.003, (len(entry["images"]), 2)) + random.normal(0, 0.005, 2)
    first, *later = images = [
        Image(image["name"], image["x"] + dx, image["y"] + dy, image["parity"])
        for image, (dx, dy) in zip(entry["images"], shifts * noisy, strict=True)
    ]
    sigmas = np.maximum(0.01 * np.array(entry["delays"]), 0.25)
    days = random.normal(entry["delays"], sigmas)
    delays = [
        Delay(first.name, image.name, *rest)
        for image, *rest in zip(later, days[1:], sigmas[1:], strict=True)
    ]
    given = {key: entry[key] for key in ("name", "z_lens", "z_source")}
    return Lens(**given, images=images, delays=delays, **errors)


def published(pattern: str, noisy: bool, errors: dict[str, float]) -> list[Result]:
    random, results = np.random.default_rng(1), []
    files = [
        json.loads(Path(path).read_text(encoding="utf-8")) for path in sorted(glob.glob(pattern))
    ]
    for H0 in sorted({file["H0"] for file in files}):
        entries = [e for file in files if file["H0"] == H0 for e in file["lenses"]] * NOISE_DRAWS
        lenses = [observed(entry, random, noisy, **errors) for entry in entries]
        sheets = [(e["mass"]["gamma"] - 1) * (1 - e["kappa_ext"]) for e in entries]
        results += scored(lenses, sheets, H0)
    return results


def row(name: str, results: list[Result], lenses: int | None = None) -> None:
    found = statistics([score for score, _ in results], 1)
    rest = np.mean([np.log(score.median * sheet) for score, sheet in results if score.median])
    failed = sum(not score.converged for score, _ in results)
    error = found["bias_error"] * (len(results) / (lenses or len(results))) ** 0.5
    print(
        f"| {name} | {lenses or len(results)} | {found['chi2']:.2f} | {found['coverage_68']:.0%} "
        f"| {found['precision']:.1%} | {found['bias']:+.1%} +- {error:.1%} "
        f"| {found['log_bias']:+.1%} | {rest:+.1%} |" + f" {failed} failed" * bool(failed),
        flush=True,
    )


def with_images(results: list[Result], count: int) -> list[Result]:
    return [result for result in results if result.score.images == count]


def main(others: list[str]) -> None:
    print("| Mocks | Lenses | chi^2 | In 68% | Error | Bias | In ln H0 | Given kappa_E |")
    print("| --- " * 8 + "|")
    own = simulated("prior", 70, 1, 1000)
    row("The prior itself", own)
    everything, seeds = [], iter(range(2, 8))
    for profile in ("power-law", "stars-halo"):
        sets = {H0: simulated(profile, H0, next(seeds)) for H0 in (55, 70, 90)}
        for H0, results in sets.items():
            row(f"`{profile}`, H0 {H0}", results)
        pooled = [result for results in sets.values() for result in results]
        row("its quads", with_images(pooled, 4))
        row("its doubles", with_images(pooled, 2))
        everything += pooled
    row("All six sets", everything)
    for name, _, pattern in (other.partition("=") for other in others):
        for how, choices in POSITIONS.items():
            results = published(pattern, *choices)
            row(f"{name}, {how}", results, len(results) // NOISE_DRAWS)
    print(f"\nRanks on the prior itself: KS p = {statistics([s for s, _ in own], 1)['ks_p']:.2f}\n")

    mocks = freeform.make_mocks(COUNT, profile="power-law", images="quads", seed=8).mocks
    exact = [
        dataclasses.replace(
            mock.lens,
            images=[
                dataclasses.replace(image, x=point.real, y=point.imag)
                for image, point in zip(mock.lens.images, mock.truth.images.position, strict=True)
            ],
            position_sigma=0,
            centre_sigma=0,
        )
        for mock in mocks
    ]
    sheets = [2 - 2 * mock.truth.kappa_E for mock in mocks]
    row("Exact power-law quads", scored(exact, sheets, 70))
    row(f"The same, with {WIDER}", scored(exact, sheets, 70, **WIDER))


if __name__ == "__main__":
    main(sys.argv[1:])
