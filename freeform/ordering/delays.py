"""What the delays say: for each pair of images, how surely one comes before the other.

Only signs are used, so nothing depends on H0, the redshifts or the mass sheet.
"""

import math

import numpy as np

from freeform.lens import Source
from freeform.ordering.draws import Draws, Flags, Floats, Integers, normals
from freeform.ordering.wording import AT_ODDS
from freeform.schema import FieldError

_SURE = 3.0
"""A delay this many deviations from zero has a known sign."""
_CERTAIN = 8.0
_FREE = 1e4
"""The deviation of an arrival that no delay ties down, over the longest delay."""
_LEAST_ERROR = 1e-4
"""Over the longest delay: it keeps the sums well conditioned."""


class Timing:
    """Images are numbered as in `listing`, which holds their places in the source."""

    def __init__(self, source: Source, listing: Integers) -> None:
        count, delays = listing.size, source.delays
        ends = np.argsort(listing)[np.array([source.ends(d) for d in delays], int).reshape(-1, 2)]
        days = np.array([delay.days for delay in delays])
        errors = np.array([delay.sigma or delay.error / math.sqrt(3) for delay in delays])
        longest = np.hypot(days, errors).max() if delays else 1.0
        covariance = np.array(source.delay_covariance or np.diag(errors**2)) / longest**2
        covariance = (covariance + covariance.T) / 2 + _LEAST_ERROR**2 * np.eye(days.size)
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        design = whiten @ (np.eye(count)[ends[:, 1]] - np.eye(count)[ends[:, 0]])
        # Each row of `_spread` is an arrival's response to independent deviations.
        rotation, triangle = np.linalg.qr(np.vstack([design, np.eye(count) / _FREE]))
        self._spread = np.linalg.inv(triangle)
        self._times = self._spread @ rotation[: days.size].T @ whiten @ days / longest
        gaps = np.linalg.norm(self._spread[:, None] - self._spread, axis=-1) + np.eye(count)
        self.sigmas: Floats = ((self._times - self._times[:, None]) / gaps).round(2)
        """By how many deviations image j comes after image i."""
        signs = self.sigmas[ends[:, 0], ends[:, 1]] * days
        if np.any((signs <= 0) & (abs(days) > _SURE * np.maximum(errors, _LEAST_ERROR * longest))):
            raise FieldError("delays", cause=AT_ODDS)
        is_forced = _forced(source, ends, count)
        self.sigmas[is_forced], self.sigmas[is_forced.T] = _CERTAIN, -_CERTAIN
        self.sigmas = self.sigmas.clip(-_CERTAIN, _CERTAIN)

    @property
    def is_sure(self) -> Flags:
        """Whether image i is known to come before image j."""
        return self.sigmas >= _SURE

    def likelihood(self, draws: Draws, sign: int = 1) -> Floats:
        """Of each draw's order of arrival; with a `sign` of -1, if every delay were reversed."""
        factors = np.ones_like(draws.weights)
        for i, j in zip(*np.nonzero(self.sigmas > 0), strict=True):
            sigmas = self.sigmas[i, j]
            against = math.erfc(sigmas / math.sqrt(2)) / 2 * (sigmas < _CERTAIN)
            is_met = sign * draws.times[i] < sign * draws.times[j]
            factors *= np.where(is_met, 1, against / (1 - against))
        return factors

    def times(self, count: int) -> tuple[Floats, Flags]:
        """Draws of the arrivals from the delays alone, and which of them obey every sure sign."""
        times = self._times[:, None] + self._spread @ normals(self._times.size, count)
        first, second = np.nonzero(self.is_sure)
        return times, np.asarray((times[first] < times[second]).all(axis=0))


def _forced(source: Source, ends: Integers, count: int) -> Flags:
    """Whether hard limits, alone or in a chain, put image i before image j."""
    least = np.full((count, count), -np.inf)
    for (i, j), delay in zip(ends, source.delays, strict=True):
        if delay.within:
            least[i, j], least[j, i] = delay.days - delay.within, -delay.days - delay.within
    chained = least
    for middle in range(count):
        chained = np.maximum(chained, chained[:, middle, None] + chained[middle])
    # Limits that are too tight to add up are for the model to report; their signs still count.
    return np.asarray((least if np.any(chained.diagonal() > 0) else chained) > 0)
