"""Mass that is not on the grid: external shear, point masses and isothermal spheres."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from freeform.arrays import Complexes, Floats
from freeform.lens import Perturber
from freeform.mass.component import offsets


class Shear:
    """psi = gamma1 (x^2 - y^2) / 2 + gamma2 x y; the strengths are gamma1 and gamma2."""

    def potential(self, x: ArrayLike, y: ArrayLike) -> Floats:
        u, v = offsets(x, y, 0.0, 0.0)
        return np.stack([(u**2 - v**2) / 2, u * v], axis=-1)

    def deflection(self, x: ArrayLike, y: ArrayLike) -> Floats:
        u, v = offsets(x, y, 0.0, 0.0)
        return np.stack([np.stack([u, -v]), np.stack([v, u])], axis=-1)

    def hessian(self, x: ArrayLike, y: ArrayLike) -> Floats:
        ones = np.ones_like(offsets(x, y, 0.0, 0.0)[0])
        return np.stack([np.multiply.outer(ones, pair) for pair in ((1, 0), (-1, 0), (0, 1))])


@dataclass(frozen=True)
class Perturbers:
    """An isothermal sphere has psi = theta_E r, and a point mass psi = theta_E^2 ln r.

    So a strength is theta_E to the power 1 or 2.
    """

    bodies: tuple[Perturber, ...]

    @property
    def powers(self) -> Floats:
        return np.array([2.0 if body.kind == "point" else 1.0 for body in self.bodies])

    @property
    def centres(self) -> Complexes:
        return np.array([complex(body.x, body.y) for body in self.bodies], complex)

    def mass_within(self, radii: Floats) -> Floats:
        """The integral of kappa over circles about the lens centre, shaped (radius, shape)."""
        r, distance = radii[:, None], np.abs(self.centres)
        # For a sphere, Gauss's theorem gives an elliptic integral.
        parameter = np.minimum(4 * r * distance / (r + distance) ** 2, 1 - 1e-16)
        first, second = special.ellipk(parameter), special.ellipe(parameter)
        sphere = (r + distance) * second + (r - distance) * first
        return np.where(self.powers == 2, np.pi * (r > distance), sphere)

    def potential(self, x: ArrayLike, y: ArrayLike) -> Floats:
        _, _, r = self._offsets(x, y)
        return np.where(self.powers == 2, np.log(r), r)

    def deflection(self, x: ArrayLike, y: ArrayLike) -> Floats:
        u, v, r = self._offsets(x, y)
        return np.stack([u, v]) / r**self.powers

    def hessian(self, x: ArrayLike, y: ArrayLike) -> Floats:
        u, v, r = self._offsets(x, y)
        n = self.powers
        return np.stack([r**2 - n * u**2, r**2 - n * v**2, -n * u * v]) / r ** (n + 2)

    def _offsets(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats, Floats]:
        u, v = offsets(x, y, [body.x for body in self.bodies], [body.y for body in self.bodies])
        return u, v, np.hypot(u, v)
