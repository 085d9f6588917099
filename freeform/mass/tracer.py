"""Rays through many lenses at the same many points, in single precision."""

from collections.abc import Callable

import numpy as np

from freeform.arrays import Complexes, Floats, Sparse
from freeform.mass.component import Component
from freeform.mass.deflector import Deflector, deflection_matrix
from freeform.mass.multipoles import Multipoles

_MOST_SLOPES = 48
"""Each needs a matrix of its own."""


class Tracer:
    """The work that all models share is done once, and `rays` then takes a few at a time."""

    def __init__(self, deflector: Deflector, points: Complexes) -> None:
        self._points = points.astype(np.complex64)
        self._parts = [_deflections(*part, points) for part in deflector.parts]

    def rays(self, models: slice) -> Complexes:
        """Where they meet the source plane, shaped (model, point)."""
        return self._points - sum(part(models) for part in self._parts)


def _deflections(
    component: Component, strengths: Floats | Sparse, points: Complexes
) -> Callable[[slice], Complexes]:
    if not isinstance(component, Multipoles):
        matrix = deflection_matrix(component, strengths.shape[1], points)
        # A ray through the very centre of a perturber goes straight.
        matrix = (
            np.nan_to_num(matrix, copy=False, posinf=0, neginf=0).reshape(2 * points.size, -1).T
        )
    elif component.slopes.size <= min(_MOST_SLOPES, strengths.shape[0]):
        by_shape = component.modes.deflections(component.slopes, points)
        matrix = by_shape.reshape(-1, points.size).view(np.float32)
    else:
        whole = Deflector([(component, strengths)])
        return lambda models: whole.select(models).deflections(points).T.astype(np.complex64)
    matrix, single = np.ascontiguousarray(matrix, np.float32), strengths.astype(np.float32)
    return lambda models: (single[models] @ matrix).view(np.complex64)
