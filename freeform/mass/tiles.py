"""The closed-form potential of square tiles of uniform kappa, and its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeform.arrays import Complexes, Floats, Sparse, as_sparse
from freeform.mass.component import offsets
from freeform.mass.grid import Grid

ON_EDGE = 1e-11
"""A point this close to an edge, in arcsec, is on it: round-off must not choose the side."""


# Pi times a tile's field is a signed sum of these over its corners. (u, v) is the offset from the
# corner, and r its length. They serve arrays here, and single numbers in compiled code.
def corner_potential(u: Any, v: Any, atan_vu: Any, atan_uv: Any, log_r: Any) -> tuple[Any]:
    return ((u * u * atan_vu + v * v * atan_uv + u * v * (2 * log_r - 3)) / 2,)


def corner_deflection(u: Any, v: Any, atan_vu: Any, atan_uv: Any, log_r: Any) -> tuple[Any, Any]:
    return u * atan_vu + v * log_r, v * atan_uv + u * log_r


def corner_hessian(u: Any, v: Any, atan_vu: Any, atan_uv: Any, log_r: Any) -> tuple[Any, Any, Any]:
    return atan_vu, atan_uv, log_r


@dataclass(frozen=True)
class Tiles:
    """The strengths are the tiles' kappa.

    On an edge, where the Hessian jumps, it is the mean of the two sides. At a corner psi_xy has a
    logarithmic spike, unless the tiles that meet there balance; its finite part is returned.
    """

    grid: Grid

    def potential(self, x: ArrayLike, y: ArrayLike) -> Floats:
        return self._integrate(corner_potential, x, y)[0]

    def deflection(self, x: ArrayLike, y: ArrayLike) -> Floats:
        return self._integrate(corner_deflection, x, y)

    def hessian(self, x: ArrayLike, y: ArrayLike) -> Floats:
        return self._integrate(corner_hessian, x, y)

    def kappa(self, points: Complexes) -> Sparse:
        """Half the Hessian's trace at each x + iy, shaped (point, tile), but much sooner."""
        grid = self.grid
        shares = []
        for along, centres in ((points.real, grid.x), (points.imag, grid.y)):
            distinct, which = np.unique(along, return_inverse=True)
            depth = grid.size / 2 - np.abs(distinct[:, None] - centres)
            shares.append(as_sparse(np.heaviside(depth * (np.abs(depth) > ON_EDGE), 0.5))[which])
        return shares[0].multiply(shares[1])

    def _integrate(
        self, primitive: Callable[..., tuple[Any, ...]], x: ArrayLike, y: ArrayLike
    ) -> Floats:
        corners = self.grid.corners
        u, v = (step * (np.abs(step) > ON_EDGE) for step in offsets(x, y, corners.x, corners.y))
        squared = u**2 + v**2
        atan_vu = np.arctan2(v * np.sign(u), np.abs(u))
        atan_uv = np.sign(u * v) * (np.pi / 2) - atan_vu
        log_r = np.log(squared + (squared == 0)) / 2
        fields = np.array(primitive(u, v, atan_vu, atan_uv, log_r))
        return corners.over_tiles(fields) / np.pi
