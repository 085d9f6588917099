"""Which galaxies lens, and with what Einstein radius, from their redshifts and dispersions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.cosmology import Distances, comoving_distance
from freeform.errors import InputError
from freeform.simulate.rungs.plan import OM
from freeform.simulate.survey import draws
from freeform.simulate.survey.galaxies import Galaxy
from freeform.simulate.survey.painting import RealGalaxy

MOST_THETA_E = 3.0
_Z_SOURCES = np.geomspace(0.2, 4, 96)
_Z_LENSES = np.linspace(0.08, 1, 47)
_DISPERSIONS = np.geomspace(90, 520, 120)
_BINS = 25


class Deflection(NamedTuple):
    theta_E: float
    z_lens: float
    z_source: float
    dispersion: float
    real: RealGalaxy | None = None

    def generated(self, rng: np.random.Generator, centre: complex) -> Galaxy:
        """Loosely on the Faber-Jackson and size relations: light must say little about mass."""
        z = self.z_lens
        magnitude = 19.9 + 6.5 * math.log10(z / 0.5) - 3 * math.log10(self.dispersion / 260)
        magnitude = min(max(rng.normal(magnitude, 1.1), 15.5), 23)
        r_eff = min(max(10 ** (0.11 * (19.5 - magnitude)) * rng.lognormal(0, 0.45), 0.25), 3.5)
        colour = rng.normal(min(1 + 3.2 * z, 2.9), 0.2)
        if draws.chance(rng, 0.1):
            colour = rng.uniform(0, 2)
        shape = draws.shape(rng, 0.6) if draws.chance(rng, 0.8) else draws.shape(rng, 0.35, 0.7)
        return Galaxy(centre, magnitude, colour, r_eff, shape)


class Population:
    """Pairs of a galaxy and a source. With no `real` galaxies it is a grid of early types."""

    def __init__(self, real: Sequence[RealGalaxy], least: float, radii: str) -> None:
        """`radii` is natural, uniform or logarithmic."""
        self._real = real
        if real:
            self._z, self._speeds = np.array([(own.redshift, own.dispersion) for own in real]).T
            common: Floats = np.ones(len(real))
        else:
            self._z, self._speeds = (own.ravel() for own in np.meshgrid(_Z_LENSES, _DISPERSIONS))
            common = _abundance(self._z, self._speeds)
        self._radii = einstein_radii(self._z, self._speeds, _Z_SOURCES)
        # Sources are commonest near a redshift of 1.5, and are lensed over an area of theta_E^2.
        weights = common[:, None] * _Z_SOURCES**3 * np.exp(-_Z_SOURCES / 0.75) * self._radii**2
        weights *= (self._radii >= least) & (self._radii <= MOST_THETA_E)
        if not weights.any():
            cause = f"none has an Einstein radius from {least:g} to {MOST_THETA_E:g} arcsec"
            raise InputError(f"galaxies: {cause}, for any source; dispersions must be in km/s")
        if radii != "natural":
            bins = ((self._radii - least) * _BINS / (MOST_THETA_E - least)).clip(0, _BINS - 1)
            totals = np.bincount(bins.astype(int).ravel(), weights.ravel())
            weights /= np.maximum(totals, 1e-300)[bins.astype(int)]
        if radii == "logarithmic":
            weights /= np.maximum(self._radii, 0.05)
        self._below = np.cumsum(weights / weights.sum())

    def draw(self, rng: np.random.Generator, count: int) -> list[Deflection]:
        chosen = self._below.searchsorted(rng.random(count) * self._below[-1])
        return [
            Deflection(
                float(self._radii[galaxy, source]),
                float(self._z[galaxy]),
                float(_Z_SOURCES[source]),
                float(self._speeds[galaxy]),
                self._real[galaxy] if self._real else None,
            )
            for galaxy, source in zip(*np.unravel_index(chosen, self._radii.shape), strict=True)
        ]


def einstein_radii(z_lenses: Floats, dispersions: Floats, z_sources: Floats) -> Floats:
    """Of isothermal spheres, shaped (lens, source); 0 for a source in front."""
    distinct, which = np.unique(z_lenses, return_inverse=True)
    to_lenses, to_sources = (
        np.array([comoving_distance(z, OM) for z in own]) for own in (distinct, z_sources)
    )
    efficiency = (1 - to_lenses[which, None] / to_sources).clip(0)
    any_pair = Distances(1, 2, OM)
    scale = any_pair.speed_scale * any_pair.efficiency
    return 4 * np.pi * dispersions[:, None] ** 2 * efficiency / scale


def _abundance(z: Floats, dispersions: Floats) -> Floats:
    """Per unit of redshift and of ln(dispersion): a modified Schechter function, fading with z."""
    ratio = dispersions / 161
    return ratio**2.32 * np.exp(-(ratio**2.67)) * z**2 * np.exp(-z / 0.25)
