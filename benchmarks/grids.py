"""How far the smooth prior's median H0 moves with the grid, and whether it goes as 1 / delay.

python benchmarks/grids.py
"""

import dataclasses
import itertools
from pathlib import Path

import numpy as np
from loky import get_reusable_executor

import freeform

EXAMPLES = Path(__file__).parents[1] / "examples"
GRIDS = list(itertools.product((6, 16), (1, 5), (1.2, 1.6)))
MODELS = 20_000


def median(lens: freeform.Lens, **settings: float) -> float:
    return float(np.median(freeform.model(lens, seed=1, models=MODELS, threads=1, **settings).H0))


def shifts(lens: freeform.Lens) -> tuple[float, float]:
    """The full range over the grids, and the departure from 1 / 1.5; as shares of the default's."""
    reach, usual = np.abs(lens.all_points).max(), median(lens)
    medians = [median(lens, rp=rp, sp=sp, radius=k * reach) for rp, sp, k in GRIDS]
    longer = [dataclasses.replace(d, days=1.5 * d.days, sigma=1.5 * d.sigma) for d in lens.delays]
    return np.ptp(medians) / usual, abs(
        1.5 * median(lens.with_source(0, delays=longer)) / usual - 1
    )


def main() -> None:
    lenses = [freeform.read(path) for path in sorted(EXAMPLES.glob("*.yaml"))]
    mocks = freeform.make_mocks(20, seed=9).lenses
    found = list(get_reusable_executor().map(shifts, lenses + mocks))
    of_mocks = found[len(lenses) :]
    rows = dict(zip((lens.name for lens in lenses), found, strict=False))
    rows |= {"20 mocks, median": np.median(of_mocks, 0), "20 mocks, worst": np.max(of_mocks, 0)}
    print("| Lens | Range over the grids | Delays times 1.5 |\n| --- | --- | --- |")
    for name, (grid, delay) in rows.items():
        print(f"| {name} | {grid:.1%} | {delay:.1%} |")


if __name__ == "__main__":
    main()
