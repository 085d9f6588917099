"""A lens whose mass is a map of kappa."""

import cmath
import dataclasses
import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, interpolate, ndimage

from freeform.arrays import Complexes, Floats
from freeform.errors import InputError
from freeform.mass import Grid
from freeform.mass.component import Joint
from freeform.mass.tiles import Tiles

PIXEL_SCALES = 0.01, 0.2
THETA_E = 0.65, 2.2

_REACH = 6.5
"""Of the frame's corners, in arcsec. Farther out, the fields are as at the nearest edge."""
_DEGREE = 5
_NEAR = 12
"""Beyond this many pixels, a square of mass acts as a point does."""
_DERIVATIVES = (0, 0), (0, 1), (1, 0), (0, 2), (2, 0), (1, 1)


@dataclass(frozen=True, eq=False)
class MassMap(Joint):
    """The potential of square pixels, smooth between their centres. The peak is the origin."""

    name: str
    spline: interpolate.NdBSpline
    """Of (y, x)."""
    theta_E: float
    ellipticity: complex
    """Of the mass within about theta_E, before the turn."""
    turn: complex = 1

    @classmethod
    def of(cls, name: str, kappa: Floats, scale: float, origin: str) -> MassMap:
        """`scale` is a pixel's side in arcsec. Raises InputError, led by `origin`."""
        if not PIXEL_SCALES[0] <= scale <= PIXEL_SCALES[1]:
            limits = "from {:g} to {:g}".format(*PIXEL_SCALES)
            raise InputError(f"{origin} has pixels of {scale:g} arcsec; they must be {limits}")
        if kappa.max() <= 1:
            raise InputError(f"{origin} is nowhere above 1, so it is no strong lens; is it kappa?")
        peak = _peak(kappa)
        rows, columns = np.indices(kappa.shape)
        points = (columns + 1j * rows - peak) * scale
        theta_E = _einstein_radius(kappa, np.abs(points), scale, origin)
        weights = kappa * np.exp(-((np.abs(points) / theta_E) ** 4))
        skew = np.sum(weights * points**2) / np.sum(weights * np.abs(points) ** 2)
        # Under this round weight, an isothermal ellipse's skew is half of its ellipticity.
        ellipticity = cmath.rect(min(2 * abs(skew), 0.4), cmath.phase(skew))
        return cls(name, _potential(kappa, scale, peak), theta_E, ellipticity)

    def turned(self, degrees: float) -> MassMap:
        return dataclasses.replace(self, turn=cmath.rect(1, math.radians(degrees)))

    def fields(self, points: Complexes) -> Floats:
        places = self._places(points)
        psi, x, y, xx, yy, xy = (self.spline(places, nu=orders) for orders in _DERIVATIVES)
        alpha, kappa = (x + 1j * y) * self.turn, (xx + yy) / 2
        shear = ((xx - yy) / 2 + 1j * xy) * self.turn**2
        hessian = kappa + shear.real, kappa - shear.real, shear.imag
        return np.stack([psi, alpha.real, alpha.imag, *hessian])[..., None]

    def rays(self, points: Complexes) -> Complexes:
        places = self._places(points)
        x, y = (self.spline(places, nu=orders) for orders in _DERIVATIVES[1:3])
        return points - ((x + 1j * y) * self.turn).astype(points.dtype)

    def _places(self, points: Complexes) -> Floats:
        own = np.nan_to_num(points / self.turn)
        return np.stack([own.imag, own.real], axis=-1).clip(-_REACH, _REACH)


def _peak(kappa: Floats) -> complex:
    """Column + i row: the centroid of what is nearly as dense as the densest pixel."""
    summit = (kappa - 0.7 * kappa.max()).clip(0)
    islands, _ = ndimage.label(summit)
    row, column = ndimage.center_of_mass(summit, islands, islands.flat[kappa.argmax()])
    return complex(column, row)


def _einstein_radius(kappa: Floats, radius: Floats, scale: float, origin: str) -> float:
    """Of the largest circle within which the mean is 1."""
    order = np.argsort(radius, axis=None)
    inside = np.flatnonzero(kappa.flat[order].cumsum() >= np.arange(1, order.size + 1))
    theta_E = scale * math.sqrt((inside[-1] + 1) / math.pi) if inside.size else 0.0
    if not THETA_E[0] <= theta_E <= THETA_E[1]:
        raise InputError(
            f"{origin} has an Einstein radius of {theta_E:.2f} arcsec, and it must be from "
            f"{THETA_E[0]} to {THETA_E[1]}; are the values kappa, and is the pixel scale right?"
        )
    edges = radius[[0, -1]].min(), radius[:, [0, -1]].min()
    if min(edges) < 1.5 * theta_E:
        cause = f"ends {min(edges):.2f} arcsec from its peak; it must reach 1.5 Einstein radii"
        raise InputError(f"{origin} {cause} ({1.5 * theta_E:.2f} arcsec)")
    return theta_E


def _potential(kappa: Floats, scale: float, peak: complex) -> interpolate.NdBSpline:
    reach = math.ceil(_REACH / scale) + 1
    rows, columns = (round(at) + np.arange(-reach, reach + 1) for at in (peak.imag, peak.real))
    down, across = (
        np.arange(wanted[0] - side + 1, wanted[-1] + 1)
        for wanted, side in zip((rows, columns), kappa.shape, strict=True)
    )
    period = [fft.next_fast_len(steps.size, real=True) for steps in (down, across)]
    spectrum = fft.rfft2(_pixel_potential(across, down, scale), period) * fft.rfft2(kappa, period)
    psi = fft.irfft2(spectrum, period)[kappa.shape[0] - 1 :, kappa.shape[1] - 1 :]
    x, y = (columns - peak.real) * scale, (rows - peak.imag) * scale
    by_row = interpolate.make_interp_spline(x, psi[: y.size, : x.size].T, _DEGREE)
    both = interpolate.make_interp_spline(y, by_row.c.T, _DEGREE)
    return interpolate.NdBSpline((both.t, by_row.t), np.ascontiguousarray(both.c), _DEGREE)


def _pixel_potential(across: Floats, down: Floats, scale: float) -> Floats:
    """Of one pixel of unit kappa, at these offsets in pixels."""
    radius = np.hypot(across, down[:, None])
    psi = scale**2 / np.pi * np.log(np.maximum(radius, 1) * scale)
    row, column = np.nonzero(radius < _NEAR)
    tile = Tiles(Grid(0, 1, scale))
    psi[row, column] = tile.potential(across[column] * scale, down[row] * scale)[:, 0]
    return psi
