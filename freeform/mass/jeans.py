"""The spherical Jeans equation, as weights that turn circular speeds into an aperture's dispersion.

With Osipkov-Merritt orbits, the stars' pressure at r is the integral beyond r of light times
gravity times (s^2 + r_ani^2) / (r^2 + r_ani^2). Summing that over what the aperture sees, and
swapping the two integrals, leaves one integral over the squared circular speed.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from freeform.arrays import Floats, middles
from freeform.kinematics import Kinematics
from freeform.mass.profiles import Hernquist

_SHELLS = 500
_INNERMOST, _OUTERMOST = 1e-4, 500
"""Over the least and the greatest of the block's lengths."""
_FWHM = math.sqrt(8 * math.log(2))
_QUADRANT = np.exp(0.5j * np.pi * (np.arange(96) + 0.5) / 96)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


class Jeans(NamedTuple):
    """The squared dispersion is `weights` @ the squared circular speed at `radii`, in arcsec."""

    radii: Floats
    weights: Floats
    """Their mean over the range of r_ani."""
    spread: float
    """The dispersion's relative rms over that range, for an isothermal mass."""


@functools.lru_cache(maxsize=256)
def jeans(block: Kinematics) -> Jeans:
    lengths = block.r_eff, *(block.aperture or [block.aperture_radius or 0])
    edges = np.geomspace(_INNERMOST * min(lengths), _OUTERMOST * max(lengths), _SHELLS + 1)
    radii = np.exp(middles(np.log(edges)))
    light, (seen, sideways) = _light(block, radii), _seen_of_shells(block, radii, edges)

    low, high = block.r_ani
    r_ani = block.r_eff * low * (high / low) ** ((_NODES[:, None] + 1) / 2)
    stretch = radii**2 + r_ani**2
    shells = radii**3 * (seen - radii**2 / stretch * sideways) / stretch
    inside = np.cumsum(shells, axis=1) - shells / 2
    step = math.log(radii[1] / radii[0])
    weights = step * light * stretch * inside / (light * radii**3 @ seen)

    chances, isothermal = _WEIGHTS / 2, np.sqrt(weights.sum(axis=1))
    spread = np.sqrt(chances @ (isothermal / (chances @ isothermal) - 1) ** 2)
    return Jeans(radii, chances @ weights, float(spread))


def _light(block: Kinematics, radii: Floats) -> Floats:
    """The stars' density in space, but for a factor."""
    if block.sersic is None:
        return 1 / (radii * (radii + Hernquist(block.r_eff).scale) ** 3)
    # Abel's integral, over R = r cosh u, in which it has no pole.
    n, u = block.sersic, np.arange(0.05, 20, 0.1)
    R = radii[:, None] * np.cosh(u) / block.r_eff
    depth = special.gammaincinv(2 * n, 0.5) * R ** (1 / n)
    return (depth / R * np.exp(-np.minimum(depth, 500))).sum(axis=1)


def _seen_of_shells(block: Kinematics, radii: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """The share of each shell's light in the aperture; and that, weighed by (R / r)^2."""
    cos = np.sqrt(np.maximum(1 - (np.append(0, edges[1:]) / radii[:, None]) ** 2, 0))
    passed = _passed(block, radii)
    return -np.diff(cos) @ passed, -np.diff(cos - cos * cos * cos / 3) @ passed


def _passed(block: Kinematics, radii: Floats) -> Floats:
    """The share of each ring on the sky that the seeing carries into the aperture."""
    sides = block.aperture or [2 * (block.aperture_radius or 0)]
    # An edge must be no sharper than the rings are wide.
    blur = max(block.seeing / _FWHM, min(sides) / 100)
    if block.aperture is None:
        edge = sides[0] / 2 / blur
        return special.chndtr(edge**2, 2, np.minimum(radii / blur, edge + 12) ** 2)
    points = radii[:, None] * _QUADRANT
    along, across = (
        special.ndtr((side / 2 - at) / blur) - special.ndtr((-side / 2 - at) / blur)
        for side, at in zip(sides, (points.real, points.imag), strict=True)
    )
    return (along * across).mean(axis=1)
