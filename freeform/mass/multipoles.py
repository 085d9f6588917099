"""Smooth mass as a sum of power-law multipoles, whose potentials have a closed form."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from freeform.arrays import Complexes, Floats, Integers, Sparse, slices
from freeform.mass.component import Joint
from freeform.mass.grid import Grid

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)
_OUTWARD = np.repeat(1j ** np.arange(4), _NODES.size)
_ON_EDGES = _OUTWARD * (1 + 1j * np.tile(_NODES, 4)) / 2
_TILES_AT_ONCE = 40
_ROUND = np.exp(2j * np.pi * np.arange(48) / 48)
_DISTORTION_CORE = 0.02
"""Over the pivot. Without it a tilt's deflection would have no bound, and split any source."""


# With w = x + iy, a mode's potential is f(|w|^2) w^m. These take f and its derivatives, and w^m and
# its. They serve arrays here, and single numbers in compiled code.
def mode_deflection(w: Any, f: Any, df: Any, g: Any, dg: Any) -> tuple[Any, Any]:
    along, across = df * g, f * dg
    return 2 * w.real * along + across, 2 * w.imag * along + 1j * across


def mode_hessian(
    w: Any, f: Any, df: Any, ddf: Any, g: Any, dg: Any, ddg: Any
) -> tuple[Any, Any, Any]:
    x, y = 2 * w.real, 2 * w.imag
    radial, mixed, angular, even = ddf * g, df * dg, f * ddg, 2 * df * g
    return (
        x * x * radial + 2 * x * mixed + angular + even,
        y * y * radial + 2j * y * mixed - angular + even,
        x * y * radial + (y + 1j * x) * mixed + 1j * angular,
    )


@dataclass(frozen=True, eq=False)
class Modes:
    """Mode j has kappa = (r / pivot)^(tilt_j - slope) exp(i order_j phi), well outside the core.

    A complex tilt is a wave in ln r. Each mode makes two shapes, its real and imaginary parts. The
    uniform deflection and shear that the mass beyond `edge` makes are left out, as they are from a
    map of tiles. Lengths are in arcsec.
    """

    orders: Integers
    tilts: Complexes
    pivot: float
    core: float
    edge: float

    @property
    def shapes(self) -> int:
        return 2 * self.orders.size

    def factors(self, slopes: Floats) -> tuple[Any, Any, Any]:
        """Each is (slope, mode), in psi = (scale (|w|^2 + core^2)^power - beyond) w^order."""
        m, exponent = self.orders, 2 + self.tilts - slopes[:, None]
        size = self.pivot ** (2 - exponent)
        beyond = size * self.edge ** (exponent - m) / (np.maximum(m, 1) * (exponent - m))
        return 2 * size / (exponent**2 - m**2), (exponent - m) / 2, beyond * np.isin(m, (1, 2))

    def shear_beyond(self, slopes: Floats) -> Floats:
        """gamma1 and gamma2 of the mass beyond the edge, shaped (slope, 2, shape)."""
        beyond = 2 * self.factors(slopes)[2] * (self.orders == 2)
        return np.stack([beyond, 1j * beyond], axis=1).view(float)

    def fields(self, slopes: Floats, points: Complexes) -> Floats:
        """psi, psi_x, psi_y, psi_xx, psi_yy and psi_xy, shaped (6, *points, slope, shape)."""
        w = points[..., None, None]
        scale, power, beyond = self.factors(slopes)
        t = np.abs(w) ** 2 + self.core**2
        radial = scale * t**power
        f, df, ddf = radial - beyond, radial * power / t, radial * power * (power - 1) / t**2
        return _fields(w, f, df, ddf, *self._powers(w)).view(float)

    def deflections(self, slopes: Floats, points: Complexes) -> Complexes:
        """As x + iy, shaped (slope, shape, point), in single precision."""
        w = points[:, None]
        t = np.abs(w) ** 2 + self.core**2
        g, dg, _ = self._powers(w)
        # All slopes share the complex part of t^power.
        f = np.exp(np.log(t) * (2 + self.tilts - self.orders) / 2)
        plain, per_power, uniform = (
            np.array(mode_deflection(w, value, rate, g, dg), np.complex64).swapaxes(0, 1)
            for value, rate in ((f, 0), (0, f / t), (1, 0))
        )
        found = np.empty((slopes.size, self.shapes, points.size, 2), np.float32)
        factors = (part.astype(np.complex64) for part in self.factors(slopes))
        for slope, own, scale, power, beyond in zip(slopes, found, *factors, strict=True):
            cusp = (t[..., None] ** (-slope / 2)).astype(np.float32)
            both = scale * cusp * (plain + power * per_power) - beyond * uniform
            own[:] = np.ascontiguousarray(both).view(np.float32).transpose(2, 0, 1)
        return found.view(np.complex64)[..., 0]

    def tile_means(self, slopes: Floats, grid: Grid) -> Floats:
        """kappa averaged over each tile, shaped (slope, tile, shape).

        By Gauss's theorem it is the deflection's flux through the edges, which no cusp upsets.
        """
        scale, power, _ = self.factors(slopes)
        turns, twin = grid.quarter_turns()
        first = np.flatnonzero(turns == 0)
        means = np.empty((len(grid), slopes.size, self.orders.size), complex)
        for some in slices(first.size, _TILES_AT_ONCE):
            tiles = first[some]
            size = grid.size[tiles, None, None]
            w = (grid.x + 1j * grid.y)[tiles, None, None] + size * _ON_EDGES[:, None]
            t = np.abs(w) ** 2 + self.core**2
            g, dg, _ = self._powers(w)
            # All slopes share the complex part of t^power.
            f = np.exp(np.log(t) * (2 + self.tilts - self.orders) / 2) / size
            weights = (np.tile(_WEIGHTS, 4)[:, None] / 4 * t ** (-slopes / 2)).swapaxes(1, 2)
            plain, per_power = (
                weights @ (x * _OUTWARD.real[:, None] + y * _OUTWARD.imag[:, None]).view(float)
                for x, y in (mode_deflection(w, f, 0, g, dg), mode_deflection(w, 0, f / t, g, dg))
            )
            means[tiles] = scale * (plain.view(complex) + power * per_power.view(complex))
        turned = means[twin] * 1j ** (turns[:, None, None] * self.orders % 4)
        return turned.view(float).swapaxes(0, 1)

    def _powers(self, w: Complexes) -> list[Complexes]:
        """w^m and its two derivatives."""
        m, table = self.orders, w ** np.arange(self.orders.max() + 1)
        factors = enumerate((m**0, m, m * (m - 1)))
        return [factor * table.take(np.maximum(m - drop, 0), axis=-1) for drop, factor in factors]


@dataclass(frozen=True, eq=False)
class Multipoles(Joint):
    """The modes at each of several slopes; the shapes run over the modes', slope by slope."""

    modes: Modes
    slopes: Floats

    def fields(self, points: Complexes) -> Floats:
        return self.modes.fields(self.slopes, points).reshape(6, *points.shape, -1)

    def kappas(self, strengths: Sparse, points: Complexes) -> Floats:
        """Shaped (model, point). Each row holds all the shapes of one slope, or of several."""
        modes, w = self.modes, points[:, None]
        family = strengths.indices[:: modes.shapes] // modes.shapes
        scale, power, _ = (factor[family] for factor in modes.factors(self.slopes))
        weights = 2 * scale * power * strengths.data.view(complex).conj().reshape(scale.shape)
        # Half the Laplacian of f w^m is 2 ((m + 1) f' + |w|^2 f'') w^m, in two parts that all
        # slopes share, but for a real factor.
        terms = np.hstack([weights * (modes.orders + 1), weights * (power - 1)])
        t = np.abs(w) ** 2 + modes.core**2
        shared = np.exp(np.log(t) * (modes.tilts - modes.orders) / 2) * w**modes.orders
        basis = np.hstack([shared, shared * (np.abs(w) ** 2 / t)])
        kappa = terms.conj().view(float) @ basis.view(float).T
        kappa *= (t.T ** (-self.slopes[:, None] / 2))[family]
        if len(kappa) == strengths.shape[0]:
            return kappa
        return np.add.reduceat(kappa, strengths.indptr[:-1] // modes.shapes)

    @classmethod
    def of(cls, modes: Modes, slopes: Floats, strengths: Floats) -> tuple[Multipoles, Sparse]:
        """Models that are sums of terms, given (model, term) and (model, term, shape)."""
        distinct, family = np.unique(slopes, return_inverse=True)
        columns = family.reshape(-1, 1) * modes.shapes + np.arange(modes.shapes)
        starts = np.arange(len(slopes) + 1) * strengths[0].size
        shape = len(slopes), distinct.size * modes.shapes
        matrix = sparse.csr_array((strengths.ravel(), columns.ravel(), starts), shape)
        return cls(modes, distinct), matrix


@dataclass(frozen=True, eq=False)
class Distortions(Joint):
    """Three ways for each isothermal perturber to be no sphere; a strength is theta_E times a size.

    The first is a fall in its slope, which keeps its deflection at the `points`' mean distance. The
    others add cos(2 phi) and sin(2 phi) times its kappa: (1 - q) / (1 + q) along its major axis.
    """

    centres: Complexes
    points: Complexes

    def fields(self, points: Complexes) -> Floats:
        w = points[..., None] - self.centres
        pivots = np.abs(self.points[:, None] - self.centres).mean(axis=0)
        r = np.hypot(np.abs(w), _DISTORTION_CORE * pivots)
        log_r = np.log(r / pivots)
        tilt = _fields(w, r * (log_r - 1), log_r / (2 * r), (1 - log_r) / (4 * r**3), 1, 0, 0)
        oval = _fields(w, -1 / (3 * r), 1 / (6 * r**3), -1 / (4 * r**5), w**2, 2 * w, 2)
        shapes = np.stack([tilt.real, oval.real, oval.imag], axis=-1)
        return shapes.reshape(6, *points.shape, 3 * self.centres.size)

    def mass_within(self, radii: Floats) -> Floats:
        """The integral of kappa over circles about the lens centre, shaped (radius, shape)."""
        flux = np.zeros((radii.size, 3 * self.centres.size))
        for outward in _ROUND:
            _, x, y, *_ = self.fields(radii * outward)
            flux += x * outward.real + y * outward.imag
        return np.pi * radii[:, None] * flux / _ROUND.size


def _fields(w: Any, f: Any, df: Any, ddf: Any, g: Any, dg: Any, ddg: Any) -> Complexes:
    deflection, hessian = mode_deflection(w, f, df, g, dg), mode_hessian(w, f, df, ddf, g, dg, ddg)
    return np.array([f * g, *deflection, *hessian], complex)
