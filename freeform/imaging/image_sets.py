"""Whether points could be one source's images, by a linear isothermal lens.

The potential is r (b + a cos 2 phi + c sin 2 phi) and a shear, with a prior on all but b. It is
simple enough to rank every set of a frame's peaks at once.
"""

import numpy as np

from freeform.arrays import Complexes, Floats

_QUADRUPOLE, _SHEAR, _MISS = 0.04, 0.06, 0.02
"""Deviations of a and c over the ring's radius, of the shear, and of a ray over that radius."""
_FLUX_SCATTER = 0.6
"""In the logarithm: stars and dust in the lens, and the quasar's own changes."""
_LEAST_DETERMINANT = 0.06


def chi2(points: Complexes, fluxes: Floats) -> Floats:
    """Of places and fluxes. `points` are from the lens's centre, shaped (set, point)."""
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
    of_places = np.sum(misses**2, axis=1) + best**2 @ priors
    return np.asarray(of_places + z.shape[1] * sources.var(axis=1) / _FLUX_SCATTER**2)
