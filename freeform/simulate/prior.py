"""Lenses drawn from the smooth prior itself, with its default numbers."""

import numpy as np

from freeform.constraints import priors
from freeform.cosmology import Distances
from freeform.inference.defaults import MAP_OVER_IMAGES
from freeform.inference.population import GALAXY, Population
from freeform.mass import Grid, Shear
from freeform.mass.deflector import Deflector
from freeform.mass.multipoles import Multipoles
from freeform.settings import AMPLITUDES, BY_PRIOR, Settings
from freeform.simulate.galaxies import THETA_E
from freeform.simulate.truth import SOURCES_AT_ONCE, TrueImages, Truth, source_reach, try_sources

_MOST_WEIGHT = 12
"""Of a lens, in theta_E^2: about three times the mean."""
_RING = np.exp(2j * np.pi * np.arange(16) / 16)


def draw(rng: np.random.Generator, multiplicity: int, distances: Distances) -> Truth:
    """A lens of the population that meets the four priors, on the grid that its images imply."""
    settings = Settings().updated(symmetric=multiplicity == 2, **GALAXY, **BY_PRIOR["smooth"])
    while True:
        theta_E = rng.uniform(*THETA_E)
        population = Population(settings, theta_E, theta_E, multiplicity)
        family = rng.choice(population.slopes.size, p=population.shares)
        places = tuple(rng.integers(population.sigmas.shape[:-1]))
        noise = rng.normal(0, population.units[family] * population.sigmas[places])
        # The first strength would only rescale theta_E.
        noise[0] = 0
        strengths, shear, _ = ((population.means[family] + noise)[at] for at in population.blocks)
        modes, slope = population.modes, population.slopes[[family]]
        galaxy = Multipoles.of(modes, slope[None], strengths[None, None])
        outside = Shear(), shear + modes.shear_beyond(slope) @ strengths
        deflector = Deflector([galaxy, outside], singularities=np.zeros(1, complex))
        if (placed := _found_source(rng, deflector, theta_E, slope[0], multiplicity)) is None:
            continue
        reach = MAP_OVER_IMAGES * np.abs(placed[1].position).max()
        grid = Grid.of(settings.updated(radius=reach))
        kappa = modes.tile_means(slope, grid)[0] @ strengths
        walls = priors.chosen(grid, settings, distances)
        if all(np.all(rows.terms["kappa"] @ kappa <= rows.limit) for rows in walls):
            amplitudes = (levels[at] for levels, at in zip(population.levels, places, strict=True))
            parameters = {"theta_E": theta_E, "slope": slope[0], "shear": shear.tolist()}
            parameters |= dict(zip(AMPLITUDES, amplitudes, strict=True))
            return Truth(*placed, float(deflector.at(0, theta_E * _RING).kappa.mean()), parameters)


def _found_source(
    rng: np.random.Generator, deflector: Deflector, theta_E: float, slope: float, multiplicity: int
) -> tuple[complex, TrueImages] | None:
    """The lens is kept, and its source chosen, by the prior's chance of their being found."""
    reach = source_reach(deflector, theta_E, multiplicity)
    found = list(try_sources(rng, deflector, theta_E, multiplicity, reach))
    # This is mu for a double, and (mu slope)^2 for a quad.
    chances = np.array([np.abs(images.magnification).prod() ** 0.5 for _, images in found])
    chances *= slope ** (multiplicity - 2) * np.pi * (reach / theta_E) ** 2 / SOURCES_AT_ONCE
    place = np.searchsorted(np.cumsum(chances), rng.uniform(0, max(_MOST_WEIGHT, chances.sum())))
    return found[place] if place < len(found) else None
