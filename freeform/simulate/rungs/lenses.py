"""The lens galaxies. The ranges are those of the challenge's own rungs 0 and 1."""

import cmath
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from freeform.arrays import Complexes, Floats
from freeform.imaging.sersic import Sersic, elliptical_radius, ellipticity_of, sersic
from freeform.mass import Component, Shear
from freeform.mass.deflector import Deflector
from freeform.mass.profiles import Ellipsoid, PowerLaw
from freeform.simulate.galaxies import CutNormal, halo_around, halo_parameters
from freeform.simulate.rungs import rays
from freeform.simulate.rungs.camera import flux_of
from freeform.simulate.rungs.mass_map import MassMap
from freeform.simulate.rungs.rendering import Light, Rays

_THETA_E = 1.0, 1.3
_SLOPE = CutNormal(1, 0.1, 0.7, 1.3)
_QUAD_AXIS_RATIO, _DOUBLE_AXIS_RATIO = (0.7, 0.92), (0.92, 1)
_MOST_SHEAR = 0.05
_MAGNITUDE = 17, 19
_R_EFF = 0.6, 1.15
_INDEX = 2, 4
_LIGHT_AXIS_RATIO = 0.7, 1
_LIGHT_MISALIGNMENT = 4

_STARS_INDEX = 3, 5
_STARS_AXIS_RATIO = 0.6, 0.9
_TWIST = 15
"""The rms angle between the inner and the outer stars, in degrees."""
_CENTRE = np.zeros(1, complex)


class LensGalaxy(NamedTuple):
    """`mass` and `light` are plain data that describe it."""

    deflector: Deflector
    rays: Rays
    shine: Light
    mass: dict[str, Any]
    light: dict[str, Any]
    shear: complex = 0


@dataclass(frozen=True)
class _Stars(Ellipsoid):
    """The inner or the outer part of a Sersic profile of unit mass. They cross at `r_eff`."""

    r_eff: float
    index: float
    is_outer: bool

    def kappa(self, radius: Floats) -> Floats:
        inner = 1 / (1 + (radius / self.r_eff) ** 2)
        return sersic(radius, 1, self.r_eff, self.index) * (1 - inner if self.is_outer else inner)

    def at(self, points: Complexes) -> Floats:
        ellipticity = ellipticity_of(self.axis_ratio, self.position_angle)
        return self.kappa(elliptical_radius(points, ellipticity))


def power_law(
    rng: np.random.Generator, is_double: bool, is_isothermal: bool, is_sheared: bool
) -> LensGalaxy:
    mass = {
        "theta_E": rng.uniform(*_THETA_E),
        "slope": 1.0 if is_isothermal else _SLOPE.draw(rng),
        "axis_ratio": rng.uniform(*(_DOUBLE_AXIS_RATIO if is_double else _QUAD_AXIS_RATIO)),
        "position_angle": rng.uniform(0, 180),
    }
    shear = cmath.rect(rng.uniform(0, _MOST_SHEAR), rng.uniform(0, math.tau)) if is_sheared else 0j
    angle = rng.normal(mass["position_angle"], _LIGHT_MISALIGNMENT)
    light = _light(rng, _INDEX, rng.uniform(*_LIGHT_AXIS_RATIO), angle)
    profile = PowerLaw(**mass)
    parts = [(profile, np.ones((1, 1))), (Shear(), np.array([[shear.real, shear.imag]]))]
    return LensGalaxy(
        Deflector(parts, _CENTRE),  # type: ignore[arg-type]
        rays.through_power_law(profile, shear),
        _sersic(light),
        {"profile": "power-law", **mass},
        light,
        shear,
    )


def twisted(rng: np.random.Generator) -> LensGalaxy:
    """Stars whose ellipses turn and change shape with radius, in an NFW halo."""
    theta_E = rng.uniform(*_THETA_E)
    light = _light(rng, _STARS_INDEX, rng.uniform(*_STARS_AXIS_RATIO), rng.uniform(0, 180))
    shape = {key: light[key] for key in ("axis_ratio", "position_angle")}
    outer_shape = {
        "axis_ratio": min(rng.normal(shape["axis_ratio"], 0.07), 1),
        "position_angle": rng.normal(shape["position_angle"], _TWIST) % 180,
    }
    inner = _Stars(light["r_eff"], light["index"], False, **shape)
    outer = _Stars(light["r_eff"], light["index"], True, **outer_shape)
    halo, dark = halo_around(rng, outer, outer.r_eff)

    def enclosed(radius: float) -> Floats:
        stars = inner.mean_kappa(radius) + outer.mean_kappa(radius)
        return np.array([stars, halo.mean_kappa(radius)])

    strengths = np.array([1 - dark, dark]) / enclosed(outer.r_eff / 2)
    strengths /= strengths @ enclosed(theta_E)
    shapes: tuple[Component, ...] = inner, outer, halo
    deflector = Deflector([*zip(shapes, strengths[[0, 0, 1], None, None], strict=True)], _CENTRE)
    light |= {f"outer_{key}": value for key, value in outer_shape.items()}
    mass = {
        "profile": "stars-halo",
        "theta_E": theta_E,
        "slope": local_slope(deflector, theta_E),
        **shape,
        "stars_strength": strengths[0],
        **halo_parameters(halo, strengths[1]),
        "dark_fraction": strengths[1] * enclosed(theta_E)[1],
    }
    return LensGalaxy(
        deflector,
        rays.through_ellipsoids(deflector),
        lambda points: light["flux"] * (inner.at(points) + outer.at(points)),
        mass,
        light,
    )


def mapped(rng: np.random.Generator, mass_map: MassMap) -> LensGalaxy:
    """Turned at random, with Sersic light of the mass's own shape."""
    turn = rng.uniform(0, 360)
    mass_map, size = mass_map.turned(turn), abs(mass_map.ellipticity)
    angle = math.degrees(cmath.phase(-mass_map.ellipticity)) / 2 + turn
    light = _light(rng, _INDEX, (1 - size) / (1 + size), angle)
    deflector = Deflector([(mass_map, np.ones((1, 1)))], _CENTRE)
    mass = {
        "profile": mass_map.name,
        "theta_E": mass_map.theta_E,
        "slope": local_slope(deflector, mass_map.theta_E),
        **{key: light[key] for key in ("axis_ratio", "position_angle")},
        "turn": turn,
    }
    return LensGalaxy(deflector, mass_map.rays, _sersic(light), mass, light)


def local_slope(deflector: Deflector, theta_E: float) -> float:
    """Of the mean kappa on rings, from 0.8 to 1.25 Einstein radii."""
    rings = np.outer([0.8, 1.25], theta_E * np.exp(2j * np.pi * np.arange(31) / 31))
    inner, outer = deflector.at(0, rings).kappa.mean(axis=1).clip(1e-6)
    return math.log(inner / outer) / math.log(1.25 / 0.8)


def _light(
    rng: np.random.Generator, indices: tuple[float, float], axis_ratio: float, angle: float
) -> dict[str, Any]:
    magnitude = rng.uniform(*_MAGNITUDE)
    return {
        "magnitude": magnitude,
        "flux": flux_of(magnitude),
        "r_eff": rng.uniform(*_R_EFF),
        "index": rng.uniform(*indices),
        "axis_ratio": axis_ratio,
        "position_angle": angle % 180,
    }


def _sersic(light: dict[str, Any]) -> Sersic:
    ellipticity = ellipticity_of(light["axis_ratio"], light["position_angle"])
    return Sersic(light["flux"], light["r_eff"], light["index"], ellipticity)
