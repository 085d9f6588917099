"""One lens's H0 from several entries' values for it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from freeform.arrays import Floats

type Rule = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From values and errors along the last axis, to a centre and how far from it each may lie."""

_LIMIT = 3


class Pooled(NamedTuple):
    H0: float
    shared_error: float
    """What the entries' own errors give if they are fully correlated."""
    bootstrap_error: float
    """How much H0 depends on which entries there happen to be."""
    shares: Floats
    """Each entry's part in H0; 0 if it was rejected."""

    @property
    def error(self) -> float:
        return float(np.hypot(self.shared_error, self.bootstrap_error))


def average(values: Floats, errors: Floats) -> Pooled:
    shares = np.full(values.size, 1 / values.size)
    return Pooled(float(values.mean()), float(errors.mean()), 0.0, shares)


def bagging(values: Floats, errors: Floats) -> Pooled:
    """The bootstrap of a mean has a closed form, so nothing is drawn."""
    return average(values, errors)._replace(bootstrap_error=float(values.std() / values.size**0.5))


def rejecting(rule: Rule, values: Floats, errors: Floats, draws: int, seed: int) -> Pooled:
    """The weighted mean of the entries that the rule keeps. Each draw rejects afresh."""
    shares = _shares(rule, values, errors)
    # Among three entries an outlier would outvote the rest in a quarter of all draws, and so set
    # the error. Only a majority can tell that it is the outlier, though.
    kept = np.flatnonzero(shares)
    pool = kept if 2 * kept.size > values.size else np.arange(values.size)
    picks = np.random.default_rng(seed).choice(pool, size=(draws, pool.size))
    drawn = values[picks]
    means = (_shares(rule, drawn, errors[picks]) * drawn).sum(axis=-1)
    return Pooled(float(shares @ values), float(shares @ errors), _half_width(means).item(), shares)


def errors_from_median(values: Floats, errors: Floats) -> tuple[Floats, Floats]:
    return np.median(values, axis=-1, keepdims=True), _LIMIT * errors


def errors_from_mean(values: Floats, errors: Floats) -> tuple[Floats, Floats]:
    return np.average(values, axis=-1, weights=errors**-2, keepdims=True), _LIMIT * errors


def widths_from_median(values: Floats, errors: Floats) -> tuple[Floats, Floats]:
    return np.median(values, axis=-1, keepdims=True), _LIMIT * _half_width(values)


def _shares(rule: Rule, values: Floats, errors: Floats) -> Floats:
    centre, reach = rule(values, errors)
    distance = np.abs(values - centre)
    kept = distance <= reach
    # If the rule would keep none, the nearest stay: the two on either side of a median, for one.
    nearest = np.isclose(distance, distance.min(axis=-1, keepdims=True), rtol=1e-9, atol=0)
    weights = np.where(kept.any(axis=-1, keepdims=True), kept, nearest) / errors**2
    return weights / weights.sum(axis=-1, keepdims=True)


def _half_width(values: Floats) -> Floats:
    low, high = np.percentile(values, [16, 84], axis=-1, keepdims=True)
    return np.asarray((high - low) / 2)
