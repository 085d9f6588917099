"""Populations of parametric lens galaxies. The manual gives the source of each number."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.cosmology import Distances
from freeform.mass import Component, Shear
from freeform.mass.deflector import Deflector
from freeform.mass.profiles import NFW, Ellipsoid, Hernquist, PowerLaw, StarsInHalo
from freeform.simulate.truth import Truth, place_source

THETA_E = (0.7, 1.8)
_SHEAR_SIGMA = 0.04
_R_EFF_OVER_THETA_E = (0.5, 1.5)
_R_S_OVER_R_EFF = (5, 15)
_HALO_OVER_STARS_FLATTENING = (0.5, 1)
_MISALIGNMENT_SIGMA = 10


class CutNormal(NamedTuple):
    mean: float
    sigma: float
    low: float
    high: float

    def draw(self, rng: np.random.Generator) -> float:
        while not self.low <= (value := rng.normal(self.mean, self.sigma)) <= self.high:
            pass
        return value


_SLOPE = CutNormal(1, 0.13, 0.5, 1.5)
_AXIS_RATIO = CutNormal(0.77, 0.12, 0.5, 1)
_DARK_FRACTION = CutNormal(0.3, 0.12, 0.05, 0.55)
"""In projection, inside half the effective radius."""


class Galaxy(NamedTuple):
    mass: Component
    strengths: Floats
    kappa_E: float
    parameters: dict[str, float]


def isothermal(rng: np.random.Generator, theta_E: float, shape: dict[str, float]) -> Galaxy:
    return _with_slope(1.0, theta_E, shape)


def power_law(
    rng: np.random.Generator, theta_E: float, shape: dict[str, float], slopes: CutNormal = _SLOPE
) -> Galaxy:
    return _with_slope(slopes.draw(rng), theta_E, shape)


def stars_in_halo(rng: np.random.Generator, theta_E: float, shape: dict[str, float]) -> Galaxy:
    stars = Hernquist(theta_E * rng.uniform(*_R_EFF_OVER_THETA_E), **shape)
    halo, dark = halo_around(rng, stars, stars.r_eff)
    mass = StarsInHalo(stars, halo)
    strengths = np.array([1 - dark, dark]) / mass.mean_kappa(stars.r_eff / 2)
    enclosed = mass.mean_kappa(theta_E)
    strengths /= strengths @ enclosed
    parameters = {
        "r_eff": stars.r_eff,
        "stars_strength": strengths[0],
        **halo_parameters(halo, strengths[1]),
        "dark_fraction": strengths[1] * enclosed[1],
    }
    return Galaxy(mass, strengths, float(mass.kappa(np.array(theta_E)) @ strengths), parameters)


def halo_around(rng: np.random.Generator, stars: Ellipsoid, r_eff: float) -> tuple[NFW, float]:
    """The halo, and its share of the projected mass inside half of `r_eff`."""
    halo = NFW(
        r_eff * rng.uniform(*_R_S_OVER_R_EFF),
        axis_ratio=1 - (1 - stars.axis_ratio) * rng.uniform(*_HALO_OVER_STARS_FLATTENING),
        position_angle=rng.normal(stars.position_angle, _MISALIGNMENT_SIGMA) % 180,
    )
    return halo, _DARK_FRACTION.draw(rng)


def halo_parameters(halo: NFW, strength: float) -> dict[str, float]:
    return {
        "r_s": halo.r_s,
        "halo_strength": strength,
        "halo_axis_ratio": halo.axis_ratio,
        "halo_position_angle": halo.position_angle,
    }


def draw(
    galaxy_of: Callable[[np.random.Generator, float, dict[str, float]], Galaxy],
    rng: np.random.Generator,
    multiplicity: int,
    distances: Distances,
) -> Truth:
    """A galaxy in an external shear, and then a source. These galaxies do not evolve."""
    while True:
        theta_E = rng.uniform(*THETA_E)
        shape = {"axis_ratio": _AXIS_RATIO.draw(rng), "position_angle": rng.uniform(0, 180)}
        shear = rng.normal(0, _SHEAR_SIGMA, 2)
        galaxy = galaxy_of(rng, theta_E, shape)
        parts = [(galaxy.mass, galaxy.strengths[None]), (Shear(), shear[None])]
        deflector = Deflector(parts, singularities=np.zeros(1, complex))
        if placed := place_source(rng, deflector, theta_E, multiplicity):
            parameters = {"theta_E": theta_E, **shape, **galaxy.parameters, "shear": shear.tolist()}
            return Truth(*placed, galaxy.kappa_E, parameters)


def _with_slope(slope: float, theta_E: float, shape: dict[str, float]) -> Galaxy:
    return Galaxy(PowerLaw(theta_E, slope, **shape), np.ones(1), 1 - slope / 2, {"slope": slope})
