"""Weighted guesses at one source's parities and arrival times, and what they add up to."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Those of freeform.arrays would import SciPy, which takes longer than a whole conversion.
type Floats = NDArray[np.float64]
type Complexes = NDArray[np.complex128]
type Flags = NDArray[np.bool_]
type Integers = NDArray[np.intp]

PARITIES = ("min", "saddle", "max")
MIN, SADDLE, MAX = range(3)
BLANK = -1
_ROWS_AT_ONCE = 64
"""So that most lenses of a catalogue share their random numbers."""

PARITY_DOUBT = 0.02
"""Parities are in doubt if all others together have this probability."""
_ORDER_DOUBT = 0.04
"""Two images may arrive in either order if the less likely has this probability."""


class Choice(NamedTuple):
    """One parity for each image, and the order of arrival that goes with them."""

    probability: float
    parities: Integers
    order: Integers
    close: list[tuple[int, int]]
    """Pairs of places in `order` that could be swapped."""


class Draws(NamedTuple):
    parities: Integers
    """Shaped (image, draw), like `times`."""
    times: Floats
    weights: Floats

    def weighted(self, factors: Floats | Flags) -> Draws:
        return self._replace(weights=self.weights * factors)

    def with_parities(self, known: Integers) -> Draws:
        """Only those that agree wherever `known` is not BLANK."""
        is_known = known != BLANK
        return self.weighted((self.parities[is_known] == known[is_known, None]).all(axis=0))

    def share(self, known: Integers) -> float:
        """The probability of these parities."""
        return float(self.with_parities(known).weights.sum() / self.weights.sum())

    @property
    def effective_count(self) -> float:
        total = self.weights.sum()
        return float(1 / np.sum((self.weights / total) ** 2)) if total > 0 else 0.0

    def precedence(self) -> Floats:
        """The probability that image i arrives before image j."""
        is_before = self.times[:, None] < self.times[None]
        return np.asarray(is_before @ self.weights / self.weights.sum())

    def choices(self, least: float) -> list[Choice]:
        """The likeliest parities, then any others that have at least this probability."""
        codes = len(PARITIES) ** np.arange(len(self.parities)) @ self.parities
        _, examples, kinds = np.unique(codes, return_index=True, return_inverse=True)
        shares = np.bincount(kinds, self.weights) / self.weights.sum()
        likeliest = np.argsort(-shares, kind="stable")[: max(1, int(np.sum(shares >= least)))]
        return [
            self.weighted(kinds == kind)._choice(shares[kind], self.parities[:, examples[kind]])
            for kind in likeliest
        ]

    def _choice(self, probability: float, parities: Integers) -> Choice:
        before = self.precedence()
        order = np.argsort(before.sum(axis=0), kind="stable")
        later, earlier = np.nonzero(np.tril(before[order][:, order] > _ORDER_DOUBT))
        close = sorted(zip(earlier.tolist(), later.tolist(), strict=True))
        return Choice(float(probability), parities, order, close)


def normals(rows: int, count: int) -> Floats:
    """Always the same, so that an answer depends on the lens alone. Do not write to them."""
    return _normals(_ROWS_AT_ONCE * -(-rows // _ROWS_AT_ONCE), count)[:rows]


@lru_cache(maxsize=6)
def _normals(rows: int, count: int) -> Floats:
    return np.random.default_rng(0).standard_normal((rows, count))
