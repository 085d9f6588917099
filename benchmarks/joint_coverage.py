"""How often the joint interval of 16 lenses holds the truth, over populations that differ.

    python benchmarks/joint_coverage.py [rung1.json ...]

Three sets in four are power laws, whose mean slope is even over the published values and their
errors. The rest are stars in a halo. Each set has its own H0, and quads and doubles in turn.
Each file is a set of other people's mocks, as `calibration.py` takes them.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
from calibration import observed
from loky import get_reusable_executor

import freeform
from freeform.intervals import spell
from freeform.simulate import galaxies
from freeform.simulate.mocks import make_mock
from freeform.simulate.recipe import PROFILES, Profile, Recipe

LENSES, SEEDS = 16, range(1000, 1200)
MEAN_SLOPE, SLOPE_SCATTER, H0 = (0.93, 1.13), (0.10, 0.16), (55, 90)
KINDS = ("power-law", "power-law", "power-law", "stars-halo")


def trial(seed: int) -> list[float]:
    """The truth, the set's mean 2 (1 - kappa_E), both intervals, and counts of trouble."""
    rng = np.random.default_rng(seed)
    mean, scatter, truth = (rng.uniform(*span) for span in (MEAN_SLOPE, SLOPE_SCATTER, H0))
    profile = PROFILES[KINDS[seed % 4]]
    if KINDS[seed % 4] == "power-law":
        slopes = galaxies.CutNormal(mean, scatter, mean - 0.5, mean + 0.5)
        profile = Profile(partial(galaxies.draw, partial(galaxies.power_law, slopes=slopes)))
    else:
        mean = np.nan
    mocks = [make_mock(Recipe(H0=truth, seed=seed), index, profile) for index in range(LENSES)]
    summary = freeform.joint([mock.lens for mock in mocks], seed=1, threads=1).summary()
    ends = [
        summary[key][end] for key in ("H0", "H0_statistical") for end in ("low", "median", "high")
    ]
    return [truth, mean, *ends, bool(summary["tension"]), not summary["converged"]]


def row(name: str, truth: np.ndarray, low: np.ndarray, median: np.ndarray, high: np.ndarray) -> str:
    errors, misses = (high - low) / 2, median / truth - 1
    widest = np.maximum(high - median, median - low) / median
    return (
        f"| {name} | {truth.size} | {np.mean((low <= truth) & (truth <= high)):.0%} "
        f"| {np.mean(((median - truth) / errors) ** 2):.2f} | {np.mean(errors / median):.1%} "
        f"| {widest.max():.1%} | {misses.mean():+.1%} +- {misses.std() / truth.size**0.5:.1%} |"
    )


def published(path: str) -> None:
    given = json.loads(Path(path).read_text(encoding="utf-8"))
    sheet = np.mean([(e["mass"]["gamma"] - 1) * (1 - e["kappa_ext"]) for e in given["lenses"]])
    print(f"\n{path}: true H0 {given['H0']}, mean slope times 1 - kappa_ext {sheet:.3f}")
    for noisy, seed in [(False, 1), *((True, seed) for seed in range(1, 6))]:
        random = np.random.default_rng(seed)
        lenses = [observed(entry, random, noisy) for entry in given["lenses"]]
        summary = freeform.joint(lenses, seed=1).summary()
        found = (spell(summary[key], 1) for key in ("H0", "H0_statistical"))
        positions = f"noise draw {seed}" if noisy else "positions as published"
        print("{}: {}; statistical {}".format(positions, *found), *summary["notes"])


def main(others: list[str]) -> None:
    found = np.array(list(get_reusable_executor().map(trial, SEEDS))).T
    truth, mean, whole, statistical = found[0], found[1], found[2:5], found[5:8]
    laws = np.isfinite(mean)
    print("| Sets | Count | In 68% | chi^2 | Error | Widest side | Bias |\n" + "| --- " * 7 + "|")
    print(row("All", truth, *whole))
    print(row("Power laws", truth[laws], *whole[:, laws]))
    print(row("Stars in a halo", truth[~laws], *whole[:, ~laws]))
    print(row("All, by `H0_statistical`", truth, *statistical))
    print(
        row(
            "Power laws, by it, given their mean slope", (truth / mean)[laws], *statistical[:, laws]
        )
    )
    print(
        f"\nSets with a lens in tension: {found[8].sum():.0f}. Not converged: {found[9].sum():.0f}."
    )
    for path in others:
        published(path)


if __name__ == "__main__":
    main(sys.argv[1:])
