"""How the population's shared numbers change the smooth prior of one lens."""

import functools
import math

import numpy as np

from freeform.arrays import Floats, Integers
from freeform.ensemble import Ensemble
from freeform.inference.population import levels_of, slope_shares, slopes_of
from freeform.lens import Lens
from freeform.settings import Settings, Shared

_MOST_DEVIATIONS = 3
"""The mean slope stays within this many of its deviations."""
_STEEPENING_NODES = 5
_PER_LEVEL = 0.25
"""Each factor of 2 from the population's amplitude makes a lens this much rarer."""
_MOST_SCATTER = 0.5


def steepening_nodes(shared: Shared) -> Floats:
    """Where a likelihood is tabulated, in the logarithm of the factor on the mean slope."""
    reach = _MOST_DEVIATIONS * shared.mean_slope_sigma
    return np.linspace(-reach, reach, _STEEPENING_NODES if reach else 1)


def nearest_node(steepening: Floats, shared: Shared) -> Integers:
    return np.abs(steepening[:, None] - steepening_nodes(shared)).argmin(axis=1)


def between_nodes(steepening: Floats, shared: Shared) -> Floats:
    """The polynomial through the nodes, as weights shaped (node, steepening)."""
    nodes = steepening_nodes(shared)
    return np.linalg.solve(np.vander(nodes).T, np.vander(steepening, nodes.size).T)


def amplitude_sets(settings: Settings) -> Floats:
    """Every set of amplitudes that the population may have, shaped (set, 3)."""
    return np.stack(np.meshgrid(*levels_of(settings), indexing="ij"), axis=-1).reshape(-1, 3)


class Sharing:
    """A lens is sampled with `broad` settings, which hold every population at once.

    The factors turn that prior into the one of a given population. Under the uniform prior there
    is one slope and one set of amplitudes, and every factor is 1.
    """

    def __init__(self, lens: Lens, shared: Shared) -> None:
        self._own = self.broad = settings = lens.model
        self._has_arcs = lens.fits_arcs
        self._is_smooth = settings.prior == "smooth"
        if self._is_smooth:
            common = (settings.slope or 1) * shared.mean_slope_sigma
            scatter = math.hypot(settings.slope_sigma or 0, common)
            self.broad = settings.updated(slope_sigma=min(scatter, _MOST_SCATTER))

    def by_slope(self, steepening: Floats) -> Floats:
        """Shaped (steepening, slope). Slopes scale as a whole, as they do under a mass sheet."""
        if not self._is_smooth:
            return np.ones((steepening.size, 1))
        slope, scale = self._own.slope or 1, np.exp(steepening)[:, None]
        scatter, broad = (self._own.slope_sigma or 0) * scale, self.broad
        shares = slope_shares(broad, slope * scale, scatter, self._has_arcs)
        return shares / slope_shares(broad, slope, broad.slope_sigma or 0, self._has_arcs)

    @functools.cached_property
    def by_amplitudes(self) -> Floats:
        """Shaped (the population's set, the lens's set). One merger must not roughen all lenses."""
        factors: Floats = np.ones((1, 1))
        for levels in levels_of(self.broad) if self._is_smooth else ():
            chances = _PER_LEVEL ** np.abs(np.log2(levels[:, None] / levels))
            factors = np.kron(factors, chances / chances.mean(axis=1, keepdims=True))
        return factors

    def places(self, ensemble: Ensemble) -> tuple[Integers, Integers]:
        """Each model's slope and set of amplitudes, by number."""
        if not self._is_smooth:
            return np.zeros(len(ensemble), int), np.zeros(len(ensemble), int)
        levels = levels_of(self.broad)
        along = list(map(np.searchsorted, levels, ensemble["amplitude"].T, strict=True))
        sets = np.ravel_multi_index(along, [part.size for part in levels])
        return np.searchsorted(slopes_of(self.broad), ensemble["slope"][:, 0]), np.asarray(sets)
