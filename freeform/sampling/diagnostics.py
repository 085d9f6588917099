"""Bulk effective sample size and R-hat, rank-normalised and split (Vehtari et al. 2021).

ArviZ computes the same, one variable at a time and after a slow import.
"""

import numpy as np
from scipy import fft, special

from freeform.arrays import Floats, Integers, slices
from freeform.compiling import compiled

_NUMBERS_AT_ONCE = 2**15


def diagnose(draws: Floats) -> tuple[Floats, Floats]:
    """ESS and R-hat for each variable of (chain, draw, variable). A constant scores perfectly."""
    chains, length, variables = draws.shape
    half = length // 2
    ess, rhat = np.full(variables, float(chains * length)), np.ones(variables)
    varying = np.flatnonzero(np.ptp(draws, axis=(0, 1)) > 0)
    # Ranks go in steps of a half, because ties share their mean rank.
    count = 2 * chains * half
    scores = special.ndtri((np.arange(1, count + 0.5, 0.5) - 3 / 8) / (count + 1 / 4))
    for some in slices(varying.size, _NUMBERS_AT_ONCE // count):
        block = varying[some]
        series = np.moveaxis(draws[:, :, block], -1, 0)
        split = np.concatenate([series[..., :half], series[..., -half:]], axis=1)
        values = np.ascontiguousarray(split.reshape(block.size, count))
        scored = np.empty((2, *values.shape), np.float32)
        _normal_scores(values, np.argsort(values, axis=1), scores, scored)
        bulk, tail = scored.reshape(2, *split.shape)
        ess[block] = _effective_size(bulk)
        rhat[block] = np.maximum(_rhat(bulk), _rhat(tail))
    return ess, rhat


@compiled
def _normal_scores(values: Floats, order: Integers, scores: Floats, scored: Floats) -> None:
    """Score each value by its rank in its row, and then by that of its distance from the median."""
    count = values.shape[1]
    ordered, folded = np.empty(count), np.empty(count)
    folded_order = np.empty(count, order.dtype)
    for row in range(len(values)):
        for rank in range(count):
            ordered[rank] = values[row, order[row, rank]]
        _score_ranks(ordered, order[row], scores, scored[0, row])
        # The distances fall and then rise, so merging from both ends sorts them.
        low, high = 0, count - 1
        median = (ordered[count // 2 - 1] + ordered[count // 2]) / 2
        for rank in range(count - 1, -1, -1):
            below, above = median - ordered[low], ordered[high] - median
            is_low = below > above
            folded[rank] = max(below, above)
            folded_order[rank] = order[row, low if is_low else high]
            low, high = low + is_low, high - (not is_low)
        _score_ranks(folded, folded_order, scores, scored[1, row])


@compiled
def _score_ranks(ordered: Floats, places: Integers, scores: Floats, scored: Floats) -> None:
    first = 0
    for last in range(ordered.size):
        if last + 1 == ordered.size or ordered[last + 1] != ordered[last]:
            for rank in range(first, last + 1):
                scored[places[rank]] = scores[first + last]
            first = last + 1


def _variances(series: Floats) -> tuple[Floats, Floats]:
    """The variance within chains, and the estimate that includes their differences."""
    length = series.shape[-1]
    within = np.maximum(series.var(axis=-1, ddof=1).mean(axis=-1), 1e-30)
    return within, within * (length - 1) / length + series.mean(axis=-1).var(axis=-1, ddof=1)


def _rhat(series: Floats) -> Floats:
    within, pooled = _variances(series)
    return np.sqrt(pooled / within)


def _effective_size(series: Floats) -> Floats:
    variables, chains, length = series.shape
    within, pooled = _variances(series)
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(series - series.mean(axis=-1, keepdims=True), padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, padded)[:, :length] / length
    correlation = 1 - (within[:, None] - covariance) / pooled[:, None]
    correlation[:, 0] = 1

    # Geyer's rule: sum pairs of lags while they stay positive, and never let a pair grow.
    pairs = correlation[:, : (length - 1) // 2 * 2].reshape(variables, -1, 2).sum(axis=-1)
    used = np.logical_and.accumulate(pairs > 0, axis=1)
    used[:, -1] = False
    next_lag = correlation[np.arange(variables), 2 * used.sum(axis=1)]
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * used).sum(axis=1) - 1
    count = chains * length
    return count / np.maximum(time + np.maximum(next_lag, 0), 1 / np.log10(count))
