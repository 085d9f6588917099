"""Whether points could be one source's images, and in what order, by a linear isothermal lens.

The potential is r (b + a cos 2 phi + c sin 2 phi) and a shear, with a prior on all but b.
"""

from typing import NamedTuple

import numpy as np

from freeform.arrays import Complexes, Floats, Integers

_QUADRUPOLE, _SHEAR, _MISS = 0.04, 0.06, 0.02
"""Deviations of a and c over the ring's radius, of the shear, and of a ray over that radius."""
_FLUX_SCATTER = 0.6
"""In the logarithm: stars and dust in the lens, and the quasar's own changes."""
_LEAST_DETERMINANT = 0.06
_DOUBT = 2.0
"""Arrivals fewer than this many deviations apart may be in either order."""
_TIME_ERROR = 0.002
"""Of a difference of arrivals, over the ring's radius squared."""


class Fit(NamedTuple):
    """Of sets of points, shaped (set, point)."""

    chi2: Floats
    """Of places and fluxes."""
    determinants: Floats
    times: Floats
    """Over the ring's radius squared."""
    time_errors: Floats
    """Shaped (set, point, 2): the effect of two independent deviations."""


class Arrivals(NamedTuple):
    order: Integers
    """Minima first. The later half are saddles."""
    close: list[tuple[int, int]]
    """Places in `order` that could be swapped."""


def fitted(points: Complexes, fluxes: Floats) -> Fit:
    """`points` are from the lens's centre, shaped (set, point)."""
    z = points / np.abs(points).mean(axis=1, keepdims=True)
    radii, one = np.abs(z), np.ones_like(z)
    out = z / radii
    cos, sin = (out**2).real, (out**2).imag
    bends = [out * (cos - 2j * sin), out * (sin + 2j * cos), z.conj(), 1j * z.conj(), out]
    design = np.stack([*bends, one, 1j * one], axis=-1)
    priors = np.array([_QUADRUPOLE] * 2 + [_SHEAR] * 2 + [10.0] * 3) ** -2
    covariance = np.linalg.inv(
        (design.conj().swapaxes(1, 2) @ design).real / _MISS**2 + np.diag(priors)
    )
    pulls = np.einsum("spk,sp->sk", design.conj(), z).real / _MISS**2
    best = np.einsum("skl,sl->sk", covariance, pulls)
    misses = np.abs(z - np.einsum("spk,sk->sp", design, best)) / _MISS
    a, c, gamma1, gamma2, b = best.T[:5, :, None]
    kappa = (b - 3 * (a * cos + c * sin)) / (2 * radii)
    determinants = (1 - kappa) ** 2 - np.abs(gamma1 + 1j * gamma2 - kappa * out**2) ** 2
    sources = np.log(fluxes * np.hypot(determinants, _LEAST_DETERMINANT))
    chi2 = np.sum(misses**2, axis=1) + best**2 @ priors
    chi2 += z.shape[1] * sources.var(axis=1) / _FLUX_SCATTER**2
    # An isothermal potential drops out of the arrival times, which leaves the shear's.
    shears = np.stack([(z**2).real, (z**2).imag], axis=-1) / 2
    times = np.einsum("spk,sk->sp", shears, best[:, 2:4]) - radii**2 / 2
    return Fit(chi2, determinants, times, shears @ np.linalg.cholesky(covariance[:, 2:4, 2:4]))


def arrivals(points: Complexes) -> Arrivals:
    """Of a double or a quad."""
    if points.size == 2:
        radii = np.abs(points)
        is_close = abs(radii[0] - radii[1]) < _DOUBT * _SHEAR * radii.mean()
        return Arrivals(np.argsort(-radii), [(0, 1)] * bool(is_close))
    _, determinants, times, errors = (part[0] for part in fitted(points[None], np.ones((1, 4))))
    # Minima and saddles take turns round the ring.
    pairs = np.argsort(np.angle(points)).reshape(2, 2).T
    pairs = pairs[np.argsort(-determinants[pairs].sum(axis=1))]
    order = np.concatenate([pair[np.argsort(times[pair])] for pair in pairs])
    close = []
    for first, second in ((0, 1), (2, 3)):
        i, j = order[first], order[second]
        error = np.hypot(np.linalg.norm(errors[i] - errors[j]), _TIME_ERROR)
        if times[j] - times[i] < _DOUBT * error:
            close.append((first, second))
    return Arrivals(order, close)
