"""Bulk effective sample size and R-hat, rank-normalised and split (Vehtari et al. 2021).

ArviZ computes the same, one variable at a time and after a slow import.
"""

import numpy as np
from scipy import fft, special

from freeform.arrays import Floats

_NUMBERS_AT_ONCE = 2**17


def diagnose(draws: Floats) -> tuple[Floats, Floats]:
    """ESS and R-hat for each variable of (chain, draw, variable). A constant scores perfectly."""
    chains, length, variables = draws.shape
    half = length // 2
    ess, rhat = np.full(variables, float(chains * length)), np.ones(variables)
    varying = np.flatnonzero(np.ptp(draws, axis=(0, 1)) > 0)
    # Ranks go in steps of a half, because ties share their mean rank.
    count = 2 * chains * half
    scores = special.ndtri((np.arange(1, count + 0.5, 0.5) - 3 / 8) / (count + 1 / 4))
    step = max(1, _NUMBERS_AT_ONCE // count)
    for start in range(0, varying.size, step):
        block = varying[start : start + step]
        series = np.moveaxis(draws[:, :, block], -1, 0)
        split = np.concatenate([series[..., :half], series[..., -half:]], axis=1)
        bulk, median = _normal_scores(split, scores)
        tail, _ = _normal_scores(np.abs(split - median[:, None, None]), scores)
        ess[block] = _effective_size(bulk)
        rhat[block] = np.maximum(_rhat(bulk), _rhat(tail))
    return ess, rhat


def _normal_scores(series: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Each value's score by its rank within its variable, and each variable's median."""
    flat = series.reshape(len(series), -1)
    count = flat.shape[1]
    order = np.argsort(flat, axis=1)
    order += count * np.arange(len(flat))[:, None]
    ordered = flat.ravel()[order]
    is_new = np.ones(flat.shape, dtype=bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.flatnonzero(is_new)
    ties = np.diff(firsts, append=flat.size)
    result = np.empty(flat.size, np.float32)
    result[order.ravel()] = np.repeat(scores[2 * (firsts % count) + ties - 1], ties)
    return result.reshape(series.shape), ordered[:, count // 2 - 1 : count // 2 + 1].mean(axis=1)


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
