"""How each way of combining entries behaves on synthetic ones: a table for the manual."""

import numpy as np

from freeform.arrays import Floats
from freeform.challenge import Entry, Estimate, combine, score
from freeform.challenge.combining import METHODS

TRUTH, ENTRIES, LENSES, TRIALS = 70.0, 5, 16, 60
EQUAL, UNEQUAL = np.full(ENTRIES, 4.0), np.array([2.0, 4, 6, 10, 14])
CASES = {  # The errors, the correlation between entries, and the bias of the first.
    "Independent": (EQUAL, 0.0, 0.0),
    "Half correlated": (EQUAL, 0.5, 0.0),
    "Fully correlated": (EQUAL, 1.0, 0.0),
    "Half correlated, one entry 30 too high": (EQUAL, 0.5, 30.0),
    "Half correlated, errors from 2 to 14": (UNEQUAL, 0.5, 0.0),
}


def entries(errors: Floats, correlation: float, bias: float, seed: int) -> list[Entry]:
    shared, *own = np.random.default_rng(seed).normal(size=(ENTRIES + 1, LENSES))
    noise = correlation**0.5 * shared + (1 - correlation) ** 0.5 * np.array(own)
    values = TRUTH + errors[:, None] * noise
    values[0] += bias
    return [
        Entry(tuple(Estimate(f"rung1_seed{at}", H0, error) for at, H0 in enumerate(row)))
        for row, error in zip(values, errors, strict=True)
    ]


def main() -> None:
    print("| Entries | `--by` | chi2 | P | A | Overall chi2 | Overall P |")
    print("| --- " * 7 + "|")
    for name, case in CASES.items():
        trials = [entries(*case, seed) for seed in range(TRIALS)]
        for method in METHODS:
            scores = [score(combine(trial, method, draws=500), TRUTH) for trial in trials]
            chi2, P, A = (np.mean([one[key] for one in scores]) for key in ("chi2", "P", "A"))
            overall = [np.mean([one["overall"][key] for one in scores]) for key in ("chi2", "P")]
            cells = f"{chi2:.2f} | {P:.1%} | {A:+z.1%} | {overall[0]:.2f} | {overall[1]:.1%}"
            print(f"| {name * (method == METHODS[0])} | `{method}` | {cells} |")


if __name__ == "__main__":
    main()
