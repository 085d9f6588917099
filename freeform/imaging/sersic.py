"""Sersic's profile of a galaxy's light."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from freeform.arrays import Complexes, Floats


def sersic(
    points: Complexes | Floats,
    flux: float,
    r_eff: float,
    index: float,
    ellipticity: complex = 0,
    centre: complex = 0,
) -> Floats:
    """The flux per arcsec^2 at each x + iy, in the precision of `points`.

    `r_eff` is the geometric mean of the axes of the ellipse that holds half of `flux`.
    """
    return at_radius(elliptical_radius(points - complex(centre), ellipticity), flux, r_eff, index)


def at_radius(radius: Floats, flux: float, r_eff: float, index: float) -> Floats:
    depth = float(special.gammaincinv(2 * index, 0.5))
    peak = flux * depth ** (2 * index) / (math.pi * r_eff**2 * math.gamma(2 * index + 1))
    return np.exp(-depth * (radius / float(r_eff)) ** float(1 / index)) * float(peak)


def elliptical_radius(points: Complexes | Floats, ellipticity: complex) -> Floats:
    """Of the circle with the area of the ellipse through each point."""
    squeezed = points - complex(ellipticity) * points.conj()
    return np.sqrt((squeezed.real**2 + squeezed.imag**2) / float(1 - abs(ellipticity) ** 2))


def ellipticity_of(axis_ratio: float, position_angle: float) -> complex:
    """(1 - q) / (1 + q) exp(2i phi), with phi from +x; the position angle is east of north."""
    return complex((axis_ratio - 1) / (1 + axis_ratio) * np.exp(2j * math.radians(position_angle)))


@dataclass(frozen=True)
class Sersic:
    """The arguments of `sersic`; call it with the points."""

    flux: float
    r_eff: float
    index: float
    ellipticity: complex = 0
    centre: complex = 0

    def __call__(self, points: Complexes | Floats) -> Floats:
        return sersic(points, self.flux, self.r_eff, self.index, self.ellipticity, self.centre)
