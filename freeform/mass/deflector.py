"""Components with their strengths: whole lenses, many at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freeform.arrays import Complexes, Floats, Integers, Sparse, slices
from freeform.mass.component import Component, all_fields
from freeform.mass.external import Shear
from freeform.mass.multipole_sums import summed
from freeform.mass.multipoles import Multipoles
from freeform.mass.tile_sums import sum_corners
from freeform.mass.tiles import Tiles

_Sums = Callable[[Integers, Floats, Floats], Floats]
# For fewer models than this, a shared matrix costs more to make than it saves.
_WORTH_A_MATRIX = 16
_MATRIX_ENTRIES = 2**14


class Fields(NamedTuple):
    """The potential psi and its derivatives. Vectors and shears are complex: x + iy."""

    potential: Floats
    deflection: Complexes
    kappa: Floats
    shear: Complexes

    @classmethod
    def of(cls, sums: Floats) -> Fields:
        """From the six rows that `Joint.fields` has."""
        psi, x, y, xx, yy, xy = sums
        return cls(psi, x + 1j * y, (xx + yy) / 2, (xx - yy) / 2 + 1j * xy)

    @property
    def determinant(self) -> Floats:
        """Of the arrival surface's curvature: one over the magnification."""
        return (1 - self.kappa) ** 2 - np.abs(self.shear) ** 2

    def magnified(self, steps: Complexes) -> Complexes:
        """The steps in the image plane that move the rays by these."""
        return ((1 - self.kappa) * steps + self.shear * steps.conj()) / self.determinant

    @property
    def parity(self) -> NDArray[np.str_]:
        return np.select([self.determinant < 0, self.kappa < 1], ["saddle", "min"], "max")


@dataclass(frozen=True, eq=False)
class Deflector:
    """Each part is a component and its strengths, shaped (model, shape). Points are x + iy.

    Those of Multipoles are sparse. `singularities` are the points where the deflection jumps or
    has no bound.
    """

    parts: Sequence[tuple[Component, Floats | Sparse]]
    singularities: Complexes = field(default_factory=lambda: np.empty(0, complex))

    def __len__(self) -> int:
        return int(self.parts[0][1].shape[0])

    def select(self, models: slice | Integers) -> Deflector:
        parts = [(component, strengths[models]) for component, strengths in self.parts]
        return Deflector(parts, self.singularities)

    def at(self, model: ArrayLike, points: ArrayLike) -> Fields:
        """The fields of these models, each at its own point; the two arrays broadcast."""
        model, points = np.broadcast_arrays(model, points)
        flat = _flat(model, points)
        sums = np.zeros((6, model.size))
        with np.errstate(divide="ignore", invalid="ignore"):
            for part in self._sums:
                sums += part(*flat)
        return Fields.of(sums.reshape(6, *model.shape))

    def deflections(self, points: Complexes) -> Complexes:
        """Every model's deflection at the same points, shaped (point, model)."""
        total = np.zeros((points.size, len(self)), complex)
        models, at = np.broadcast_arrays(np.arange(len(self)), points[:, None])
        with np.errstate(divide="ignore", invalid="ignore"):
            for place, (component, strengths) in enumerate(self.parts):
                if len(self) < _WORTH_A_MATRIX or isinstance(component, Multipoles):
                    sums = self._sums[place](*_flat(models, at))
                    total += (sums[1] + 1j * sums[2]).reshape(total.shape)
                    continue
                matrix = deflection_matrix(component, strengths.shape[1], points)
                total += (strengths @ matrix.reshape(-1, strengths.shape[1]).T).view(complex).T
        return total

    def kappas(self, points: Complexes) -> Floats:
        """Every model's kappa at the same points, shaped (model, point)."""
        total = np.zeros((len(self), points.size))
        for component, strengths in self.parts:
            if isinstance(component, Multipoles):
                total += component.kappas(strengths, points)
            elif isinstance(component, Tiles):
                total += (component.kappa(points) @ strengths.T).T
            elif not isinstance(component, Shear):
                xx, yy, _ = component.hessian(points.real, points.imag)
                total += strengths @ (xx + yy).T / 2
        return total

    def mean_determinant(self, model: ArrayLike, points: Complexes, side: Floats) -> Floats:
        """The determinant of the curvature across a square, which a tile's corner hardly moves."""
        steps = np.multiply.outer([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j], side / 2)
        rays = points + steps - self.at(model, points + steps).deflection
        return ((rays[1] - rays[3]).conj() * (rays[0] - rays[2])).imag / (2 * side**2)

    @cached_property
    def _sums(self) -> list[_Sums]:
        return [_summed(*part) for part in self.parts]


def deflection_matrix(component: Component, shapes: int, points: Complexes) -> Floats:
    """Shaped (point, 2, shape). It is made in pieces that stay in the cache."""
    matrix = np.empty((points.size, 2, shapes))
    with np.errstate(divide="ignore", invalid="ignore"):
        for some in slices(points.size, _MATRIX_ENTRIES // shapes):
            matrix[some] = component.deflection(points[some].real, points[some].imag).swapaxes(0, 1)
    return matrix


def _flat(model: Integers, points: Complexes) -> tuple[Integers, Floats, Floats]:
    return model.flatten(), points.real.astype(float).ravel(), points.imag.astype(float).ravel()


def _summed(component: Component, strengths: Floats | Sparse) -> _Sums:
    if isinstance(component, Multipoles):
        return summed(component, strengths)
    if isinstance(component, Tiles):
        corners = component.grid.corners
        weights = np.ascontiguousarray(strengths @ corners.signs / np.pi)
        return lambda model, x, y: sum_corners(corners.x, corners.y, weights, model, x, y)

    def sums(model: Integers, x: Floats, y: Floats) -> Floats:
        total = np.empty((6, x.size))
        for some in slices(x.size, _MATRIX_ENTRIES // strengths.shape[1]):
            fields = all_fields(component, x[some], y[some])
            total[:, some] = np.einsum("fps,ps->fp", fields, strengths[model[some]])
        return total

    return sums
