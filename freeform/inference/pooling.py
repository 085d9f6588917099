"""Multiply the lenses' likelihoods into the posterior of the numbers that they share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from freeform.arrays import Floats, Integers, middles
from freeform.inference.dispersions import over_common
from freeform.inference.ladder import open_range
from freeform.inference.likelihood import Curve, H0_power, Likelihood
from freeform.inference.marginal import Marginal, subdivided
from freeform.inference.sharing import between_nodes, nearest_node, steepening_nodes
from freeform.intervals import Interval, interval
from freeform.lens import Lens
from freeform.settings import Shared

_NODES = 80
_OM_CELLS = 12
_FULLEST_CELL = 0.12
_MOST_REFINEMENTS = 8


class SharedDraws(NamedTuple):
    H0: Floats
    H0_statistical: Floats
    """At the same percentile, if the steepening were 0."""
    steepening: Floats
    Om: Floats
    sets: Integers
    """Of the population's amplitudes, by number."""


class Without(NamedTuple):
    """A lens left out: the others' H0, and the lens's pull."""

    H0: Interval
    pull: float


class Pool:
    """The lenses' product, on a grid shaped (level, Om, steepening node, set of amplitudes).

    Their dispersions have a product of their own, to which their common error is applied last.
    """

    def __init__(
        self, lenses: Sequence[Lens], likelihoods: Sequence[Likelihood], shared: Shared
    ) -> None:
        self._shared, self.likelihoods = shared, list(likelihoods)
        self._steepening = steepening_nodes(shared)
        self._Om_edges = _even(shared.Om, _OM_CELLS + 1 if shared.Om_is_free else 2)
        self.shifts = np.array([Om_shift(lens, middles(self._Om_edges)) for lens in lenses])
        self._lay(_even(np.log(open_range(shared)), _NODES))
        self._resolve()

    def replace(self, changed: dict[int, Likelihood]) -> None:
        for index, likelihood in changed.items():
            self._total -= self._term(index)
            self._stars -= self._star_term(index)
            self.likelihoods[index] = likelihood
            self._total += self._term(index)
            self._stars += self._star_term(index)
        self.marginal = self._marginal(self._total, self._stars)
        self._resolve()

    def leave_each_out(self) -> list[Without]:
        for _ in range(_MOST_REFINEMENTS):
            fullest, found = np.zeros(_NODES - 1), []
            for index in range(len(self.likelihoods)):
                others = self._total - self._term(index)
                stars = self._stars - self._star_term(index)
                marginal = self._marginal(others, stars)
                fullest = np.maximum(fullest, marginal.cell_masses)
                H0 = interval(np.exp(marginal.points()[0]))
                assert H0 is not None
                found.append(Without(H0, self._pull(index, _with_stars(others, stars))))
            if fullest.max() <= _FULLEST_CELL:
                break
            self._refine(fullest)
        return found

    def draw(self, rng: np.random.Generator) -> SharedDraws:
        count = self._shared.draws
        order = rng.permutation(count)
        log_H0, central, steepening = (
            part[order] for part in self.marginal.points(count, rng.random())
        )
        level = np.rint(np.interp(log_H0 - steepening, self._levels, np.arange(_NODES))).astype(int)
        node, cells = nearest_node(steepening, self._shared), np.empty(count, int)
        total = _with_stars(self._total, self._stars)
        for at in {*zip(level.tolist(), node.tolist(), strict=True)}:
            these = (level == at[0]) & (node == at[1])
            chances = special.softmax(total[at[0], :, at[1]]).ravel()
            cells[these] = rng.choice(chances.size, these.sum(), p=chances)
        Om_cells, sets = np.divmod(cells, self._total.shape[-1])
        Om = rng.uniform(self._Om_edges[Om_cells], self._Om_edges[Om_cells + 1])
        return SharedDraws(np.exp(log_H0), np.exp(central), steepening, Om, sets)

    def log_density(self, draws: SharedDraws) -> Floats:
        """But for what no lens changes, such as the steepening's prior."""
        places = np.interp(np.log(draws.H0) - draws.steepening, self._levels, np.arange(_NODES))
        left = np.minimum(places.astype(int), _NODES - 2)
        Om_cells = np.searchsorted(self._Om_edges[1:-1], draws.Om)
        widths = np.gradient(self._levels)[:, None, None, None]
        total = self._total - special.logsumexp(self._total, (0, 1, 3), widths, keepdims=True)
        node = nearest_node(draws.steepening, self._shared)
        stars, weights = over_common(self._stars), between_nodes(draws.steepening, self._shared)
        below, above = (
            total[at, Om_cells, node, draws.sets] + (stars[at, Om_cells] * weights.T).sum(axis=1)
            for at in (left, left + 1)
        )
        return below + (places - left) * (above - below)

    def _term(self, index: int) -> Floats:
        return self._on_grid(self.likelihoods[index].given, index)

    def _star_term(self, index: int) -> Floats | float:
        stars = self.likelihoods[index].stars
        return 0.0 if stars is None else self._on_grid(stars, index)

    def _on_grid(self, curve: Curve, index: int) -> Floats:
        points = self._levels[:, None] + self.shifts[index]
        return np.stack([curve.at(points + m, at) for at, m in enumerate(self._steepening)], axis=2)

    def _lay(self, levels: Floats) -> None:
        self._levels = levels
        prior = H0_power(self._shared) * levels[:, None, None, None]
        self._total: Floats = sum(map(self._term, range(len(self.likelihoods))), prior)
        nothing = np.zeros((*self._total.shape[:-1], 2))
        self._stars: Floats = nothing + sum(map(self._star_term, range(len(self.likelihoods))))
        self.marginal = self._marginal(self._total, self._stars)

    def _marginal(self, total: Floats, stars: Floats) -> Marginal:
        with_stars = _log_sum(_with_stars(total, stars), (1, 3)) if stars.any() else None
        return Marginal(self._levels, _log_sum(total, (1, 3)), self._shared, with_stars)

    def _resolve(self) -> None:
        for _ in range(_MOST_REFINEMENTS):
            if self.marginal.cell_masses.max() <= _FULLEST_CELL:
                break
            self._refine(self.marginal.cell_masses)

    def _refine(self, masses: Floats) -> None:
        """Crowd the nodes where these masses and the posterior are, with room for their tails."""
        widths = np.diff(self._levels)
        wanted = widths / widths.sum() / 2
        for part in (masses, self.marginal.cell_masses):
            broad = (part / widths) ** 0.25 * widths
            wanted += broad / broad.sum()
        below = np.append(0, np.cumsum(wanted))
        self._lay(np.interp(np.linspace(0, below[-1], _NODES), below, self._levels))

    def _pull(self, index: int, others: Floats) -> float:
        """The chance that the lens's own H0 is below the others', as a Gaussian's deviations."""
        middle, given = self._steepening.size // 2, self.likelihoods[index].given
        chances = others[:, :, middle] + np.log(np.gradient(self._levels))[:, None, None]
        nodes = given.nodes
        own = _log_sum(given.values[:, middle] + _log_sum(chances, (0, 1)), (1,))
        if (stars := self.likelihoods[index].stars) is not None:
            own = own + over_common(stars.values[:, middle])
        edges = subdivided(nodes)
        own = given._replace(values=own + H0_power(self._shared) * nodes).at(middles(edges))
        points, weights = self._levels[:, None] + self.shifts[index], _log_sum(chances, (2,))
        tails = (
            np.interp(points, edges[1:], np.logaddexp.accumulate(own)),
            np.interp(points, edges[:-1], np.logaddexp.accumulate(own[::-1])[::-1]),
        )
        below, above = (float(_log_sum(tail + weights, (0, 1))) for tail in tails)
        size = -special.ndtri_exp(min(below, above) - np.logaddexp(below, above))
        return float(np.copysign(size, above - below))


def Om_shift(lens: Lens, Om: Floats) -> Floats:
    """What to add to ln H0, so that the lens's own Om gives the same delays as these do."""
    return np.log(lens.distances().delay_scale / lens.distances(Om=Om).delay_scale)


def alone_percentiles(likelihood: Likelihood, shared: Shared, shares: Sequence[float]) -> Floats:
    """Of H0 from one lens, whatever H0's limits."""
    edges = _even(np.log(open_range(shared)), 2001)
    density = likelihood.alone.at(middles(edges)) + H0_power(shared) * middles(edges)
    below = np.append(0, np.cumsum(np.exp(density - density.max())))
    return np.exp(np.interp(shares, below / below[-1], edges))


def _with_stars(total: Floats, stars: Floats) -> Floats:
    return total + over_common(stars)[..., None] if stars.any() else total


def _even(ends: Floats | tuple[float, float], count: int) -> Floats:
    return np.linspace(ends[0], ends[1], count)


def _log_sum(logs: Floats, axes: tuple[int, ...]) -> Floats:
    """SciPy's takes five times as long on arrays this small."""
    top = logs.max(axis=axes, keepdims=True)
    return np.log(np.exp(logs - top).sum(axis=axes)) + top.squeeze(axes)
