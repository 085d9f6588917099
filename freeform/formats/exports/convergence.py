"""The whole lens's kappa in square pixels, for many models at once."""

import numpy as np

from freeform.arrays import Complexes, Floats, box_distance, slices
from freeform.mass.deflector import Deflector

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_OUTWARD = np.repeat(1j ** np.arange(4), _NODES.size)
_ON_EDGES = _OUTWARD * (1 + 1j * np.tile(_NODES, 4)) / 2
_AVERAGED_WITHIN = 1.5
"""Pixels from a cusp or a point mass, whose mass the value at a pixel's centre would miss."""
_VALUES_AT_ONCE = 2**19
_VALUES_PER_POINT = 100
"""What the modes need, however few the models."""


def in_pixels(deflector: Deflector, kappa_ext: Floats, points: Complexes, side: float) -> Floats:
    """Shaped (model, point), with the perturbers and kappa_ext."""
    kappa = deflector.kappas(points)
    apart = box_distance(points[:, None] - deflector.singularities).min(axis=1, initial=np.inf)
    for pixel in np.flatnonzero(apart < _AVERAGED_WITHIN * side):
        # By Gauss's theorem, the mean is the deflection's flux through the edges.
        outward = deflector.deflections(points[pixel] + side * _ON_EDGES).T / _OUTWARD
        kappa[:, pixel] = outward.real @ np.tile(_WEIGHTS, 4) / (4 * side)
    if kappa_ext.any():
        kappa *= 1 - kappa_ext[:, None]
        kappa += kappa_ext[:, None]
    return kappa


def spread(deflector: Deflector, kappa_ext: Floats, points: Complexes, side: float) -> Floats:
    """The standard deviation over the models."""
    return np.concatenate(
        [
            in_pixels(deflector, kappa_ext, points[some], side).std(axis=0)
            for some in slices(
                points.size, _VALUES_AT_ONCE // max(len(deflector), _VALUES_PER_POINT)
            )
        ]
    )
