"""The squared circular speeds of the spheres that project to a lens's round part.

They are in units of `Distances.speed_scale`, in which an isothermal sphere has theta_E / (2 pi).
"""

from typing import Any

import numpy as np
from scipy import special

from freeform.arrays import Floats
from freeform.mass.grid import Grid
from freeform.mass.multipoles import Modes


def mode_speeds(modes: Modes, slopes: Floats, radii: Floats) -> Floats:
    """Shaped (slope, shape, radius); 0 for the modes that are not round.

    A potential (R^2 + core^2)^power is the projection of (r^2 + core^2)^(power - 1/2). A uniform
    sheet has the power 1, where the reciprocal of Gamma is 0: it pulls on no star.
    """
    is_round = modes.orders == 0
    scale, power = (part[:, is_round] for part in modes.factors(slopes)[:2])
    size = scale * _deprojected(power)
    squares = radii[:, None, None] ** 2
    speeds = np.zeros((radii.size, slopes.size, modes.orders.size), complex)
    speeds[..., is_round] = size * squares * (squares + modes.core**2) ** (power - 1.5)
    return np.moveaxis(speeds.view(float), 0, -1)


def power_law_speeds(theta_E: Floats, slopes: Floats, radii: Floats) -> Floats:
    """Shaped (lens, radius)."""
    size = theta_E**slopes / (2 - slopes) * _deprojected(1 - slopes / 2)
    return size[:, None] * radii ** (1 - slopes[:, None])


def tile_speeds(grid: Grid, radii: Floats) -> Floats:
    """Shaped (tile, radius). Each ring's mass is spread over an annulus of its area, as 1 / R.

    So the central tile is a cusp, as it must be to hold a galaxy's stars. The last ring's 1 / R
    goes on for ever.
    """
    outer = np.sqrt(np.cumsum(np.bincount(grid.ring, grid.size**2)) / np.pi)
    inner = np.append(0, outer[:-1])
    # Of kappa = 1 / R beyond each inner edge, and 0 within.
    x = inner[:, None] / radii
    hollow = (1 - x * np.arcsin(1 / np.maximum(x, 1))) / np.pi
    rings = -np.diff(hollow, axis=0, append=0) * (inner + outer)[:, None] / 2
    return grid.ring_means().T @ rings


def _deprojected(power: Any) -> Any:
    return power * special.gamma(1.5 - power) * special.rgamma(1 - power) / np.sqrt(np.pi)
