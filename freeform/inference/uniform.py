"""The classic prior: every point of the polytope is equally likely, before the errors weigh it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from freeform.arrays import Floats
from freeform.constraints import Prior, Rows, astrometry
from freeform.constraints.dispersion import Dispersion
from freeform.constraints.equations import SIGMA_LIMIT
from freeform.ensemble import Ensemble
from freeform.inference.problem import Problem, Ratios, Tether
from freeform.lens import Lens
from freeform.mass import Grid, Tiles
from freeform.sampling import NormalRatios, sample, sample_slices, typical_point

_FLATTEST = 0.02
"""A curvature nearer to 0 is raised to this, so that it can be inverted."""


class UniformProblem(Problem):
    def __init__(
        self, lens: Lens, user_priors: Sequence[Prior] = (), tether: Tether | None = None
    ) -> None:
        grid = Grid.of(lens.model)
        super().__init__(lens, user_priors, tether, grid, ("kappa", Tiles(grid)))

    def sample(self, threads: int | None, progress: bool) -> Ensemble:
        run = sample(
            self.polytope,
            *self._draws_and_chains(),
            seed=self.lens.model.seed,
            weight=self._weight(self._whitening, self._pull(), self._tether_ratios()),
            threads=threads,
            progress=progress,
        )
        return Ensemble(self.lens, self.posterior(run.draws), *run.checks, self.user_rows)

    def sample_at(self, H0: Floats, log_factors: tuple[Floats, Floats]) -> Ensemble:
        weight = self._weight(self._whitening, self._pull())
        run = sample_slices(self.polytope, self._columns["H0"][0], H0, self.lens.model.seed, weight)
        return Ensemble(self.lens, self.posterior(run.draws[None]), *run.checks, self.user_rows)

    def rough_posterior(self) -> dict[str, Floats] | None:
        point = typical_point(self.polytope, self._weight(self._whitening))
        return None if point is None else self.posterior(point[None, None])

    @cached_property
    def rows(self) -> list[Rows]:
        return [*self._assumptions, *self._miss_limits(self._whitening), *self._observations]

    @cached_property
    def _whitening(self) -> Floats | None:
        """Turns the misses into independent unit errors, through a typical model's curvatures."""
        if self.lens.positions_are_exact:
            return None
        blind = np.linalg.inv(np.linalg.cholesky(astrometry.covariance(self.lens)))
        rows = [*self._assumptions, *self._miss_limits(blind), *self._observations]
        point = typical_point(self._polytope(rows), self._weight(blind))
        if point is None:
            return blind
        values, axes = np.linalg.eigh(self._curvatures(point))
        values = np.copysign(np.maximum(np.abs(values), _FLATTEST), values)
        return blind @ astrometry.block_diagonal(axes / values[:, None] @ axes.swapaxes(1, 2))

    def _pull(self) -> Floats | float:
        """How far the polytope's volume drags each whitened error, which the weight then undoes.

        It grows with the number of tiles, and says nothing about where the images are.
        """
        pull: Floats | float = 0.0
        if self._whitening is None:
            return pull
        for _ in range(2):
            point = typical_point(self.polytope, self._weight(self._whitening, pull))
            if point is not None:
                pull = pull + self._whitening @ point[self._columns["miss"]]
        return pull

    def _square(self, dispersion: Dispersion) -> dict[str, Floats]:
        return {"kappa": dispersion.of_tiles(self.grid)}

    def _miss_limits(self, whitening: Floats | None) -> Iterator[Rows]:
        if whitening is not None:
            name = f"position_sigma ({self.lens.position_sigma or 0:g})"
            yield from Rows.between(name, -SIGMA_LIMIT, SIGMA_LIMIT, miss=whitening)

    def _weight(
        self, whitening: Floats | None, pull: Floats | float = 0.0, *more: Ratios
    ) -> NormalRatios | None:
        gaussian = np.array([bool(delay.sigma) for delay in self.lens.all_delays], bool)
        is_flat_in_H0 = self.lens.has_H0 and not self.lens.model.H0_is_fixed
        groups = [
            Ratios(*(part[gaussian] for part in self._delay_ratios())),
            self._kappa_ext_ratios(2 + is_flat_in_H0),
            self._dispersion_ratios(),
            *more,
        ]
        if whitening is not None:
            ones = self._dense({"miss": 0 * whitening}, 1.0)
            groups.append(Ratios(self._dense({"miss": whitening}, pull), ones))
        weight = Ratios.weight(groups)
        return weight if weight.count else None
