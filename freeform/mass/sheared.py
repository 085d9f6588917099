"""An elliptical power law in a shear, with a point source behind it, as one vector.

Functions take one vector, or a stack of them.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize

from freeform.arrays import Complexes, Floats, Integers
from freeform.mass import Shear
from freeform.mass.component import all_fields
from freeform.mass.deflector import Fields
from freeform.mass.profiles import PowerLaw

THETA_E, SLOPE = 0, 1
ELLIPTICITY, SHEAR, CENTRE, SOURCE = slice(2, 4), slice(4, 6), slice(6, 8), slice(8, 10)
"""The ellipticity is (1 - q) / (1 + q), at twice the major axis's angle from x. The source is
counted from the place that best fits the images, which keeps the problem nearly linear."""
SIZE = 10
SHAPE_SIGMAS = 0.15, 0.06
"""The scatter among galaxies of each component of the ellipticity, and of the shear."""
_SLOPES, _MOST_ELLIPTICITY = (0.3, 1.7), 0.6
_NUDGE = 1e-7


class Predicted(NamedTuple):
    """For each given image, to the first order in how far it is missed."""

    offsets: Complexes
    """From the given place to where the lens puts the image."""
    fermat: Floats
    magnification: Floats
    source: Complexes
    """One for them all."""


def sphere(theta_E: float) -> Floats:
    """The vector of an isothermal one."""
    return np.append([theta_E, 1], np.zeros(SIZE - 2))


def fields(vectors: Floats, points: Complexes) -> Fields:
    """Shaped ([vector,] point). Each vector may have its own points."""
    stack = np.atleast_2d(vectors)
    # A pixel may lie on the very centre.
    places = points - _complex(stack[:, CENTRE]) + 1e-9
    sums = (all_fields(Shear(), places.real, places.imag) @ stack[:, SHEAR, None])[..., 0]
    # The Einstein radius is only a factor, so lenses that differ in nothing else share the work.
    shapes = defaultdict(list)
    for at, own in enumerate(stack[:, SLOPE : ELLIPTICITY.stop].tolist()):
        shapes[tuple(own)].append(at)
    for shape, some in shapes.items():
        galaxy = unit_galaxy(*shape)
        strengths = np.abs(stack[some, THETA_E, None]) ** galaxy.slope
        sums[:, some] += strengths * galaxy.fields(places[some])[..., 0]
    return Fields.of(sums if vectors.ndim > 1 else sums[:, 0])


def predict(vectors: Floats, points: Complexes) -> Predicted:
    here = fields(vectors, points)
    rays = points - here.deflection
    axes = np.stack([here.magnified(0 * rays + way) for way in (1, 1j)], axis=-2)
    normal, pulls = axes.conj() @ axes.mT, axes.conj() @ here.magnified(rays)[..., None]
    source = _complex(np.linalg.solve(normal.real, pulls.real)[..., 0] + vectors[..., SOURCE])
    offsets = here.magnified(source - rays)
    fermat = np.abs(points - source) ** 2 / 2 - here.potential
    # The arrival surface is stationary at the true image, not at the given one.
    fermat -= ((source - rays).conj() * offsets).real / 2
    return Predicted(offsets, fermat, 1 / here.determinant, source)


def first_guess(
    points: Complexes, error: float, shapes: Sequence[slice] = (ELLIPTICITY, SHEAR)
) -> Floats:
    """An isothermal lens whose rays meet to about `error` arcsec.

    A round one is no start for a fit of offsets: the images lie near its critical curve, and could
    fall on either side of that.
    """
    free, first = np.r_[THETA_E, *shapes], sphere(float(np.abs(points).mean()))

    def residuals(values: Floats) -> Floats:
        vectors = filled(first, free, values)
        rays = (points - fields(vectors, points).deflection) / error
        prior = vectors[..., np.r_[ELLIPTICITY, SHEAR]] / np.repeat(SHAPE_SIGMAS, 2)
        return np.hstack([(rays - rays.mean(axis=-1, keepdims=True)).view(float), prior])

    return filled(first, free, least_squares(residuals, first[free], 1e-3).x)


def filled(usual: Floats, free: Integers, values: Floats) -> Floats:
    """The usual vector, with these values in its free places."""
    vectors = np.tile(usual, (*values.shape[:-1], 1))
    vectors[..., free] = values
    return vectors


def least_squares(
    residuals: Callable[[Floats], Floats], start: Floats, tolerance: float
) -> optimize.OptimizeResult:
    """`residuals` also takes a stack of values, so that one call gives all its derivatives."""
    nudges = _NUDGE * np.eye(start.size + 1, start.size, -1)

    def slopes(values: Floats) -> Floats:
        stack = residuals(values + nudges)
        return (stack[1:] - stack[0]).T / _NUDGE

    return optimize.least_squares(
        residuals, start, slopes, method="lm", ftol=tolerance, max_nfev=60
    )


def unit_galaxy(slope: float, e1: float, e2: float) -> PowerLaw:
    """With an Einstein radius of 1."""
    size = min(math.hypot(e1, e2), _MOST_ELLIPTICITY)
    return PowerLaw(
        1.0,
        min(max(slope, _SLOPES[0]), _SLOPES[1]),
        axis_ratio=(1 - size) / (1 + size),
        position_angle=math.degrees(math.atan2(e2, e1)) / 2 - 90,
    )


def _complex(pairs: Floats) -> Complexes:
    return pairs[..., :1] + 1j * pairs[..., 1:]
