"""The joint posterior of H0, with Om and the amplitudes summed over.

`steepening` is the logarithm of the factor on the mean slope, and `level` is ln H0 less that. Point
images measure only the level, so the grid is in level, with a few nodes in steepening.
"""

from functools import cached_property

import numpy as np

from freeform.arrays import Floats, middles
from freeform.inference.sharing import between_nodes, steepening_nodes
from freeform.settings import Shared

_FINER = 4
_FINE_STEEPENING = 25
_GOLDEN = (5**0.5 - 1) / 2
_POINTS = 1000
_LEAST_GAIN = -60
"""A steepening that is ruled out keeps some mass, since H0_statistical needs that of 0."""


class Marginal:
    """The posterior of level and steepening, from `log_density` shaped (level, steepening node).

    Before H0's limits act, each steepening is given its prior probability. What the images seem to
    say about it rests on details of the prior, whose errors would add up over many lenses.
    Kinematics do measure it, so they come after that: `with_stars` is the density with them.
    """

    def __init__(
        self, levels: Floats, log_density: Floats, shared: Shared, with_stars: Floats | None = None
    ) -> None:
        self._shared = shared
        self.edges = subdivided(levels)
        nodes = steepening_nodes(shared)
        edges = np.linspace(nodes[0], nodes[-1], _FINE_STEEPENING + 1 if nodes.size > 1 else 2)
        self._steepening_edges, steepening = edges, middles(edges)
        to_fine = between_nodes(steepening, shared)
        shares = np.arange(0.5, _FINER)[:, None] / _FINER
        prior = np.exp(-((steepening / (shared.mean_slope_sigma or 1)) ** 2) / 2)

        def at_prior(logs: Floats) -> tuple[Floats, Floats]:
            """The masses with each steepening at its prior, and the logarithms of what each had."""
            fine = logs[:-1, None] + shares * np.diff(logs, axis=0)[:, None]
            fine = fine.reshape(-1, nodes.size) @ to_fine
            top = fine.max(axis=0)
            # Clipped, a range that cuts far into the tail still has somewhere to put its draws.
            masses = np.exp(np.maximum(fine - top, -600)) * np.diff(self.edges)[:, None]
            return masses * prior / masses.sum(axis=0), top + np.log(masses.sum(axis=0))

        self._open, without = at_prior(log_density)
        # The integral without kinematics divides the result, so the grid must hold that too.
        self._unlimited = [self._open.sum(axis=1)]
        if with_stars is not None:
            masses, evidence = at_prior(with_stars)
            gain = evidence - without
            self._open = masses * np.exp(np.maximum(gain - gain.max(), _LEAST_GAIN))
            self._unlimited.append(self._open.sum(axis=1))
        within = np.diff(np.clip(self.edges[:, None] + steepening, *np.log(shared.H0)), axis=0)
        self._masses = self._open * within / np.diff(self.edges)[:, None]

    def ends(self, shares: tuple[float, float]) -> Floats:
        """These two quantiles of ln H0, with its limits or without, whichever lie farther out."""
        both = [np.quantile(self.points()[0], shares)]
        for masses in self._unlimited:
            below = np.append(0, np.cumsum(masses))
            both.append(np.interp(shares, below / below[-1], self.edges))
        return np.array([np.min(both), np.max(both)])

    @cached_property
    def cell_masses(self) -> Floats:
        """Between the levels, with H0's limits or without, whichever is more."""
        both = np.array([*self._unlimited, self._masses.sum(axis=1)])
        return (both / both.sum(axis=1, keepdims=True)).max(axis=0).reshape(-1, _FINER).sum(axis=1)

    def points(self, count: int = _POINTS, turn: float = 0.5) -> tuple[Floats, Floats, Floats]:
        """ln H0, the same for a steepening of 0, and the steepening.

        A lattice spreads them evenly, so that percentiles have almost no noise.
        """
        by_level = (np.arange(count) + 0.5) / count
        by_steepening = (_GOLDEN * np.arange(count) + turn) % 1
        columns = np.append(0, np.cumsum(self._masses.sum(axis=0)))
        places = np.interp(by_steepening, columns / columns[-1], np.arange(columns.size))
        steepening = np.interp(places, np.arange(columns.size), self._steepening_edges)
        column = np.minimum(places.astype(int), columns.size - 2)
        below = np.cumsum(self._masses, axis=0)
        below = np.vstack([0 * below[0], below / np.maximum(below[-1], 1e-300)])
        # One interpolation serves every column, if each is raised clear of the one before.
        raised = (below + 2 * np.arange(below.shape[1])).T.ravel()
        level = np.interp(by_level + 2 * column, raised, np.tile(self.edges, below.shape[1]))
        central = np.interp(by_level, below[:, below.shape[1] // 2], self.edges)
        return self._folded(level + steepening), self._folded(central), steepening

    def _folded(self, log_H0: Floats) -> Floats:
        """A cell on one of H0's limits has points just outside, which are mirrored back in."""
        low, high = np.log(self._shared.H0)
        return high - np.abs((log_H0 - low) % (2 * (high - low)) - (high - low))


def subdivided(nodes: Floats) -> Floats:
    return np.interp(
        np.arange(_FINER * (nodes.size - 1) + 1) / _FINER, np.arange(nodes.size), nodes
    )
