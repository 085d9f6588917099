"""The closed-form potential of square tiles of uniform kappa, and its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from freeform.arrays import Floats
from freeform.mass.component import offsets
from freeform.mass.grid import Grid, over_corners

# Two tiles must agree on whether a point is on their shared edge, in spite of round-off.
_ON_EDGE = 1e-11


@dataclass(frozen=True)
class Tiles:
    """The strengths are the tiles' kappa.

    On an edge, where the Hessian jumps, it is the mean of the two sides. At a corner psi_xy has a
    logarithmic spike, unless the tiles that meet there balance; its finite part is returned.
    """

    grid: Grid

    def potential(self, x: ArrayLike, y: ArrayLike) -> Floats:
        def primitive(u: Floats, v: Floats) -> Floats:
            return (u**2 * _atan(v, u) + v**2 * _atan(u, v) + u * v * (_log_r2(u, v) - 3)) / 2

        return self._integrate(primitive, x, y)

    def deflection(self, x: ArrayLike, y: ArrayLike) -> Floats:
        def primitive(u: Floats, v: Floats) -> Floats:
            log_r = _log_r2(u, v) / 2
            return np.stack([u * _atan(v, u) + v * log_r, v * _atan(u, v) + u * log_r])

        return self._integrate(primitive, x, y)

    def hessian(self, x: ArrayLike, y: ArrayLike) -> Floats:
        def primitive(u: Floats, v: Floats) -> Floats:
            return np.stack([_atan(v, u), _atan(u, v), _log_r2(u, v) / 2])

        return self._integrate(primitive, x, y)

    def _integrate(
        self, primitive: Callable[[Floats, Floats], Floats], x: ArrayLike, y: ArrayLike
    ) -> Floats:
        def snapped(u: Floats, v: Floats) -> Floats:
            return primitive(u * (np.abs(u) > _ON_EDGE), v * (np.abs(v) > _ON_EDGE))

        u, v = offsets(x, y, self.grid.x, self.grid.y)
        return over_corners(snapped, u, v, self.grid.size) / np.pi


def _atan(top: Floats, bottom: Floats) -> Floats:
    """atan(top / bottom), and 0 where bottom is 0."""
    return np.arctan2(top * np.sign(bottom), np.abs(bottom))


def _log_r2(u: Floats, v: Floats) -> Floats:
    squared = u**2 + v**2
    return np.log(np.where(squared > 0, squared, 1))
