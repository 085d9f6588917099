"""What a lens's dispersion adds to a joint run, found from models that were drawn without it.

Given H0 and the population, the models' dispersions are nearly Gaussian, so a regression gives the
measurement's chance. Weights on the models would leave too few of them, in H0's tails or for a
precise measurement.
"""

import numpy as np

from freeform.arrays import Floats
from freeform.constraints.dispersion import Dispersion

_COMMON_SHARE = 0.5
"""Of the variance from anisotropy and shape, this much is the mean that all lenses share."""


def regression(
    log_H0: Floats, speeds: Floats, weights: Floats, nodes: Floats, places: Floats, bandwidth: float
) -> Floats:
    """The speeds' mean and variance at even `nodes`, shaped (node, column of weights, 2).

    Each node takes the power law in H0 that fits near its entry of `places`.
    """
    x, y = log_H0, np.log(np.maximum(speeds, 1))
    bins = np.rint(np.interp(x, nodes, np.arange(nodes.size))).astype(int)
    sums = np.zeros((nodes.size, 6, weights.shape[1]))
    terms = np.column_stack([x**0, x, y, x * x, x * y, y * y])
    np.add.at(sums, bins, terms[..., None] * weights[:, None])
    kernel = np.exp(-(((nodes - places[:, None]) / bandwidth) ** 2) / 2)
    local = np.tensordot(kernel, sums, 1).swapaxes(0, 1)
    x, y, xx, xy, yy = local[1:] / local[0]
    rate = (xy - x * y) / np.maximum(xx - x * x, 1e-12)
    variance = np.maximum(yy - y * y - rate * (xy - x * y), 0)
    mean = np.exp(y + rate * (nodes[:, None] - x) + variance / 2)
    return np.stack([mean, mean**2 * variance], axis=-1)


def log_chances(given: Dispersion, moments: Floats, kappa_ext: Floats | float) -> Floats:
    """Of the measurement, from `regression`'s moments, if there were no common error."""
    rest = 1 - kappa_ext
    variance = given.sigma**2 + _own_variance(given, moments) * rest
    miss = moments[..., 0] * np.sqrt(rest) - given.measured
    return -(miss**2 / variance + np.log(variance)) / 2


def excess(given: Dispersion, moments: Floats) -> float:
    """The common error's variance over the lens's own, at these typical moments."""
    common = _COMMON_SHARE * given.spread**2
    own = (given.sigma / given.measured) ** 2 + _own_variance(given, moments) / moments[0] ** 2
    return float(common / own)


def over_common(stars: Floats) -> Floats:
    """The last axis has a log chance and an `excess`: one lens's, or their sums over lenses.

    A common error widens the Gaussian of the lenses' mean by just this factor. Were it a parameter,
    many lenses would seem to tell it from the steepening, by details that are not to be trusted.
    """
    return stars[..., 0] / (1 + stars[..., 1])


def _own_variance(given: Dispersion, moments: Floats) -> Floats:
    modelling = (1 - _COMMON_SHARE) * (given.spread * moments[..., 0]) ** 2
    return np.maximum(moments[..., 1], 0) + modelling
