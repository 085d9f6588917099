"""How plausible a set of parities and arrivals is, whatever the lens's shape."""

import numpy as np

from freeform.ordering.draws import MAX, MIN, SADDLE, Complexes, Draws, Flags, Floats, Integers

_ONE_MISSING = 0.3
_BEYOND_A_QUAD = 0.05
_UNHEARD_OF = 1e-4
_RARE = 0.002
_LATE_MINIMUM = 0.2
"""Among six images or more, a minimum may well follow a saddle."""


def is_countable(parities: Integers) -> bool:
    """Extrema outnumber saddles by one; the central image and one other may be hidden."""
    return bool(abs(parities.size - 2 * np.sum(parities == SADDLE)) <= 1 and MIN in parities)


def plausible(draws: Draws, points: Complexes | None, missing_images: bool = False) -> Draws:
    """`points` is None if the positions are not to be trusted."""
    minima, saddles, maxima = (np.sum(draws.parities == kind, axis=0) for kind in range(3))
    missing = np.abs(minima + np.maximum(maxima, 1) - saddles - 1) + (maxima > 1)
    pairs = np.maximum(saddles, minima + np.maximum(maxima, 1) - 1)
    weights = _ONE_MISSING**missing * np.where(pairs > 2, _BEYOND_A_QUAD, 1)
    if not missing_images:
        weights = weights * np.where((missing > 1) | (minima == 0), _UNHEARD_OF, 1)
    # A maximum is the faintest image, so it is not seen while others are missed.
    weights = weights * np.where((maxima > 0) & (missing > 0), _RARE, 1)
    weights = weights * _in_sequence(draws, missing == 0)
    if points is not None and points.size in (4, 5):
        ring = draws.parities[np.argsort(np.angle(points[:4]))]
        takes_turns = (ring != np.roll(ring, 1, axis=0)).all(axis=0)
        weights = weights * np.where(takes_turns | (missing > 0) | (saddles != 2), 1, _RARE)
    return draws.weighted(weights)


def _in_sequence(draws: Draws, is_whole: Flags) -> Floats:
    """Minima come first, then saddles, then maxima."""

    def first(parity: int) -> Floats:
        return np.asarray(np.where(draws.parities == parity, draws.times, np.inf).min(axis=0))

    def last(parity: int) -> Floats:
        return np.asarray(np.where(draws.parities == parity, draws.times, -np.inf).max(axis=0))

    late = _RARE if len(draws.times) < 6 else _LATE_MINIMUM
    is_mixed = (last(MIN) > first(SADDLE)) | (np.maximum(last(MIN), last(SADDLE)) > first(MAX))
    starts_late = is_whole & (first(MIN) > draws.times.min(axis=0))
    return np.where(starts_late, _UNHEARD_OF * _RARE, np.where(is_mixed, late, 1))
