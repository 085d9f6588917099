"""An elliptical power law in a shear, with a point source behind it, as one vector."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize

from freeform.arrays import Complexes, Floats
from freeform.mass import Shear
from freeform.mass.deflector import Deflector, Fields
from freeform.mass.profiles import PowerLaw

THETA_E, SLOPE = 0, 1
ELLIPTICITY, SHEAR, CENTRE, SOURCE = slice(2, 4), slice(4, 6), slice(6, 8), slice(8, 10)
"""The ellipticity is (1 - q) / (1 + q), at twice the major axis's angle from x. The source is
counted from the place that best fits the images, which keeps the problem nearly linear."""
SIZE = 10
SLOPES = 0.3, 1.7
SHAPE_SIGMAS = 0.15, 0.06
"""The scatter among galaxies of each component of the ellipticity, and of the shear."""
_MISS = 0.003
_MOST_ELLIPTICITY = 0.6
_LEAST_THETA_E = 1e-3


class Predicted(NamedTuple):
    """For each observed image, to the first order in how far it is missed."""

    offsets: Complexes
    """From where it is seen to where the lens puts it."""
    fermat: Floats
    magnification: Floats


def sphere(theta_E: float) -> Floats:
    """The vector of an isothermal one."""
    return np.append([theta_E, 1], np.zeros(SIZE - 2))


def galaxy(vector: Floats) -> PowerLaw:
    e = complex(*vector[ELLIPTICITY])
    size = min(abs(e), _MOST_ELLIPTICITY)
    return PowerLaw(
        max(float(vector[THETA_E]), _LEAST_THETA_E),
        float(np.clip(vector[SLOPE], *SLOPES)),
        axis_ratio=(1 - size) / (1 + size),
        position_angle=math.degrees(math.atan2(e.imag, e.real)) / 2 - 90,
    )


def fields(vector: Floats, points: Complexes) -> Fields:
    parts = (galaxy(vector), np.ones((1, 1))), (Shear(), vector[None, SHEAR])
    # A pixel may lie on the very centre.
    return Deflector(parts).at(0, points - complex(*vector[CENTRE]) + 1e-9)


def predict(vector: Floats, points: Complexes) -> Predicted:
    here = fields(vector, points)
    rays, determinant = points - here.deflection, here.determinant

    def magnified(steps: Complexes) -> Complexes:
        return ((1 - here.kappa) * steps + here.shear * steps.conj()) / determinant

    axes = np.array([magnified(0 * rays + way) for way in (1, 1j)])
    normal, pulls = (axes.conj() @ axes.T).real, (axes.conj() @ magnified(rays)).real
    source = complex(*(np.linalg.solve(normal, pulls) + vector[SOURCE]))
    offsets = magnified(source - rays)
    fermat = np.abs(points - source) ** 2 / 2 - here.potential
    # The arrival surface is stationary at the true image, not at the observed one.
    fermat -= ((source - rays).conj() * offsets).real / 2
    return Predicted(offsets, fermat, 1 / determinant)


def first_guess(points: Complexes, shapes: Sequence[slice] = (ELLIPTICITY, SHEAR)) -> Floats:
    """An isothermal lens whose rays nearly meet. A round one is no start for a fit of offsets,
    since the images lie near its critical curve, and could fall on either side of that."""
    radius = float(np.abs(points).mean())
    free = np.r_[THETA_E, *shapes]
    vector = sphere(radius)

    def residuals(values: Floats) -> Floats:
        vector[free] = values
        rays = (points - fields(vector, points).deflection) / (_MISS * radius)
        prior = vector[np.r_[ELLIPTICITY, SHEAR]] / np.repeat(SHAPE_SIGMAS, 2)
        return np.append((rays - rays.mean()).view(float), prior)

    vector[free] = optimize.least_squares(residuals, vector[free], method="lm", ftol=1e-3).x
    return vector
