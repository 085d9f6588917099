"""What the positions say: draws of a smooth lens that takes them all to one source.

The potential is a softened isothermal sphere, multipoles, a shear and the listed perturbers. It
is linear in their strengths, so under a Gaussian prior the lenses that fit are Gaussian too.
Lengths are in units of the images' mean radius.
"""

from typing import NamedTuple

import numpy as np

from freeform.ordering.draws import MAX, MIN, SADDLE, Complexes, Draws, Flags, Floats, normals


class Kind(NamedTuple):
    """A class of lenses: its share of all, and the deviations of its strengths."""

    share: float
    slope: float
    quadrupole: float
    shear: float
    multipoles: float
    """In kappa over its mean, as is the quadrupole's change with radius."""
    offset: float
    """Of the mass from the origin."""


_KINDS = (
    Kind(0.45, slope=0.15, quadrupole=0.03, shear=0.04, multipoles=0.015, offset=0.01),
    Kind(0.33, slope=0.20, quadrupole=0.05, shear=0.08, multipoles=0.05, offset=0.02),
    Kind(0.17, slope=0.25, quadrupole=0.08, shear=0.15, multipoles=0.15, offset=0.05),
    Kind(0.05, slope=0.30, quadrupole=0.12, shear=0.25, multipoles=0.35, offset=0.12),
)
_ORDERS = np.arange(1, 7)
_MASS_SIGMA, _CORE_SIGMA = 0.4, 0.4
_SMALL_CORE = 0.01
_CORES, _CORE_SHARE = (0.03, 0.08, 0.2, 0.5), 0.1
"""Tried too for a triple, and where an image is near enough to the centre to be a maximum."""
_CENTRAL = 0.5
_MISS, _MISS_REACH = 0.003, 0.3
"""How far a ray strays for what the model lacks, and over what distance rays stray together."""
_LEAST_POSITION_SIGMA = 0.002
_LEAST_SQUEEZE = 0.02
_EXCESS_CHI2 = 3
"""Over the degrees of freedom. It is small because the widest kind fits nearly any true lens."""
_LEAST_KAPPA = -0.05
_STEP = 1e-4
_STENCIL = _STEP * np.array([0, 1, -1, 1j, -1j, 1 + 1j, -1 - 1j])
_DIFFERENCES = (
    np.array(
        [
            [2, 0, 0, 0, 0, 0, 0],
            [0, 1, -1, 0, 0, 0, 0],
            [0, 0, 0, 1, -1, 0, 0],
            [-4, 1, 1, 1, 1, 0, 0],
            [0, 1, 1, -1, -1, 0, 0],
            [2, -1, -1, -1, -1, 1, 1],
        ]
    )
    / (2 * _STEP ** np.array([0, 1, 1, 2, 2, 2]))[:, None]
)
"""From the stencil to the potential, its gradient, kappa and the two shears."""


class Bodies(NamedTuple):
    """Perturbers, with the limits of their Einstein radii shaped (2, body)."""

    places: Complexes
    is_point: Flags
    radii: Floats


NO_BODIES = Bodies(np.zeros(0, complex), np.zeros(0, bool), np.zeros((2, 0)))


class Geometry:
    """Of one source's points, listed from the outermost in. Errors are in the points' unit."""

    def __init__(
        self,
        points: Complexes,
        bodies: Bodies = NO_BODIES,
        position_sigma: float = 0,
        centre_sigma: float = 0,
    ) -> None:
        scale = np.abs(points).mean()
        both = _upright(np.append(points, bodies.places) / scale)
        self.points = both[: points.size]
        self._bodies = Bodies(both[points.size :], bodies.is_point, bodies.radii / scale)
        self._error = max(_LEAST_POSITION_SIGMA, position_sigma / scale)
        self._offset = centre_sigma / scale
        cores = {_SMALL_CORE: 1.0}
        if points.size == 3 or (points.size > 3 and abs(self.points[-1]) < _CENTRAL):
            cores |= dict.fromkeys(_CORES, _CORE_SHARE)
        fits = [self._fit(core, share) for core, share in cores.items()]
        self._means, self._spreads, self._evidence, chi2 = map(
            np.concatenate, zip(*fits, strict=True)
        )
        self.is_modelled = bool(chi2.min() < 2 * points.size - 2 + _EXCESS_CHI2)

    def draws(self, count: int) -> Draws:
        """About `count` of them."""
        shares = np.exp(self._evidence - self._evidence.max())
        # The weights below can favour a class whose evidence is poor, so each gets some draws.
        counts = 1 + (count * shares**0.3 / np.sum(shares**0.3)).astype(int)
        noise = normals(self._spreads.shape[-1], count + len(_KINDS) * (1 + len(_CORES)))
        parts = zip(self._means, self._spreads, counts, counts.cumsum(), strict=True)
        fields = np.hstack(
            [mean + spread @ noise[:, end - n : end] for mean, spread, n, end in parts]
        )
        potential, bend_x, bend_y, kappa, gamma1, gamma2 = fields.reshape(6, self.points.size, -1)
        x, y = self.points.real[:, None], self.points.imag[:, None]
        times = x * (x / 2 - (x - bend_x).mean(0)) + y * (y / 2 - (y - bend_y).mean(0)) - potential
        determinants = (1 - kappa) ** 2 - gamma1**2 - gamma2**2
        parities = np.where(determinants < 0, SADDLE, np.where(kappa < 1, MIN, MAX))
        # Positions are measured in the image plane, and the fit is in the source plane.
        volumes = np.abs(determinants).prod(axis=0) * (kappa > _LEAST_KAPPA).all(axis=0)
        return Draws(parities, times, volumes * np.repeat(shares / counts, counts))

    def _fit(self, core: float, share: float) -> tuple[Floats, Floats, Floats, Floats]:
        """For each kind: the fields' mean and their spread, the log evidence, and chi^2."""
        z, count = self.points, self.points.size
        at = z + _STENCIL[:, None]
        galaxy, deviations = _galaxy(at, core, self._offset)
        others, strengths, widths = _perturbers(at, self._bodies)
        shapes = (_DIFFERENCES @ np.concatenate([galaxy, others])).reshape(-1, 6 * count).T
        mean = shapes[:, 0] + shapes[:, len(galaxy) :] @ strengths
        spreads = shapes * np.hstack([deviations, np.tile(widths, (len(_KINDS), 1))])[:, None]
        # Differences between the rays leave out the source.
        between = np.kron(np.eye(2), np.diff(np.eye(count), axis=0))
        misses = between @ _misses(z, self._error)
        bends = slice(count, 3 * count)
        design = np.concatenate([between @ spreads[:, bends], [misses] * len(_KINDS)], axis=-1)
        spreads = np.concatenate(
            [spreads, np.zeros((*spreads.shape[:2], misses.shape[1]))], axis=-1
        )
        wanted = between @ (np.append(z.real, z.imag) - mean[bends])
        covariance = design @ design.swapaxes(1, 2)
        inverse = np.linalg.inv(covariance)
        gain = spreads @ design.swapaxes(1, 2) @ inverse
        chi2 = wanted @ inverse @ wanted
        priors = np.log([share * kind.share for kind in _KINDS])
        evidence = priors - (chi2 + np.linalg.slogdet(covariance)[1]) / 2
        return (mean + gain @ wanted)[..., None], spreads - gain @ design, evidence, chi2


def _upright(points: Complexes) -> Complexes:
    """Turned and mirrored into a frame of their own, so that the draws do not depend on ours."""
    turned = points * np.exp(-1j * np.angle(points[0]))
    heights = turned.imag[np.abs(turned.imag) > 1e-6]
    return np.asarray(turned.conj() if heights.size and heights[0] < 0 else turned)


def _misses(z: Complexes, error: float) -> Floats:
    """The rays' x and then y, as they answer independent deviations that are not the lens's."""
    radii, apart = np.abs(z), np.abs(z - z[:, None])
    shared = np.linalg.cholesky(np.exp(-((apart / _MISS_REACH) ** 2) / 2) + 1e-8 * np.eye(z.size))
    # An error along the ring hardly moves a ray, which is how a close pair shows its parities.
    squeeze = np.hypot(1 - 1 / np.hypot(radii, _CORES[0]), _LEAST_SQUEEZE)
    outward = error * np.diag(np.exp(1j * np.angle(z)))
    misses = np.hstack([outward, 1j * outward * squeeze, _MISS * shared, 1j * _MISS * shared])
    return np.vstack([misses.real, misses.imag])


def _galaxy(z: Complexes, core: float, offset: float) -> tuple[Floats, Floats]:
    """Potentials, the isothermal sphere's first, and their deviations shaped (kind, potential)."""
    radius = np.hypot(np.abs(z), core)
    log, waves = np.log(radius), (z / radius) ** _ORDERS[:, None, None]
    _, slope, quadrupole, shear, multipoles, shift = np.array(_KINDS).T[..., None]
    one = np.ones_like(slope)
    # A wave of order m in an isothermal potential is m^2 - 1 times as strong in kappa.
    by_order = multipoles / np.maximum(_ORDERS**2 - 1, 2) / np.maximum(_ORDERS - 3, 1)
    round_terms = np.array([radius, radius * (log - 1), core**2 / radius])
    turning = np.concatenate([[z**2 / 2, waves[0]], radius * waves[1:], radius * log * waves])
    widths = [shear, np.hypot(shift, offset), quadrupole, by_order[:, 2:], by_order]
    deviations = np.hstack([_MASS_SIGMA * one, slope, _CORE_SIGMA * one, *widths, *widths])
    return np.concatenate([round_terms, turning.real, turning.imag]), deviations


def _perturbers(z: Complexes, bodies: Bodies) -> tuple[Floats, Floats, Floats]:
    """Potentials, and the means and deviations of their strengths."""
    radius = np.hypot(np.abs(z - bodies.places[:, None, None]), _SMALL_CORE)
    low, high = np.where(bodies.is_point, bodies.radii**2, bodies.radii)
    potentials = np.where(bodies.is_point[:, None, None], np.log(radius), radius)
    return potentials, (low + high) / 2, (high - low) / 4
