"""The smooth prior: the population's lenses, as a weight on the polytope.

The images feel a lens's modes in closed form, and the priors its tiles, which are the modes'
averages. So the grid reaches H0 only where a prior's wall cuts into the population.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from freeform.arrays import Flags, Floats, Integers
from freeform.constraints import Prior, Rows, astrometry
from freeform.constraints.dispersion import Dispersion
from freeform.ensemble import Ensemble
from freeform.inference.misfit import unlikely_dispersion
from freeform.inference.population import Population
from freeform.inference.problem import Problem, Ratios, Tether
from freeform.lens import Lens
from freeform.mass import Grid
from freeform.mass.component import AtImages
from freeform.mass.multipoles import Distortions
from freeform.sampling import (
    Draws,
    EmptyPolytopeError,
    Mixture,
    MixtureWalk,
    Polytope,
    Samples,
    sample_mixture_slices,
)

QUICK_LOOK, _LONG_LOOK = 100, 20_000
"""Numbers of draws. What none in a long look meets is over 3.7 sigma out."""

_NAME = "the smooth prior"
_SELDOM = 0.1
_LEAST_IN_RANGE = 0.003


class SmoothProblem(Problem):
    """The latents are the population's, then the flat unknowns, then the images' offsets."""

    def __init__(
        self, lens: Lens, user_priors: Sequence[Prior] = (), tether: Tether | None = None
    ) -> None:
        grid = Grid.of(lens.model)
        super().__init__(lens, user_priors, tether, grid, ("local", AtImages(lens.all_points)))
        self.population = Population.around(lens, grid.radius)
        self._free = np.flatnonzero(self.population.sigmas[0, 0, 0])

    def sample(self, threads: int | None, progress: bool) -> Ensemble:
        return self._ensemble(*self._walk.sample(*self._draws_and_chains(), threads, progress))

    def sample_at(self, H0: Floats, log_factors: tuple[Floats, Floats]) -> Ensemble:
        held, seed = self._columns["H0"][0], self.lens.model.seed
        draws, run = sample_mixture_slices(
            self.polytope, self._mixture, held, H0, log_factors, seed
        )
        return self._ensemble(Draws._make(part[None] for part in draws), run)

    def rough_posterior(self) -> dict[str, Floats] | None:
        try:
            return self._models(self._walk.rough_draws())
        except EmptyPolytopeError:
            return None

    def contradictions(self) -> list[str]:
        """Some contortion meets almost any parities, order or delays. That is no fit."""
        if reasons := super().contradictions():
            return reasons
        if self._dispersion and (reasons := self._against(self._dispersion)):
            return reasons
        limits = list(self._H0_limits())
        own_H0 = [rows.name for rows in limits[:1] if self.lens.all_delays and not self._is_H0_open]
        tests = [(groups, [*own_H0, _NAME], 0.0) for groups in self._arrangements]
        if self._is_H0_open:
            tests.append((limits, ["the delays"], _LEAST_IN_RANGE))
        for groups, against, least in tests:
            if self.meets(groups, QUICK_LOOK).all(axis=0).sum() > 1:
                continue
            met = self.meets(groups, _LONG_LOOK)
            if met.all(axis=0).mean() <= least:
                shares = met.mean(axis=1)
                worst = np.flatnonzero(shares <= max(shares.min(), _SELDOM))
                return [*(groups[at].name for at in worst), *against]
        return []

    def _against(self, dispersion: Dispersion) -> list[str]:
        """Some contortion meets almost any dispersion too, so the lens is first fitted without."""
        without = SmoothProblem(replace(self.lens, kinematics=None), self.user_priors)
        if reasons := without.contradictions():
            return reasons
        if (models := without.rough_posterior()) is None:
            return []
        speeds = dispersion.of_models(models, self.grid, self.population.modes)
        return unlikely_dispersion(dispersion, speeds)

    def meets(self, groups: list[Rows], count: int) -> Flags:
        """Whether lenses that fit the positions and delays meet these rows: (group, lens)."""
        met = self._walk.meets(*self._stack(groups), count)
        ends = np.cumsum([rows.limit.size for rows in groups])
        return np.array([part.all(axis=1) for part in np.split(met, ends[:-1], axis=1)])

    def region(self) -> tuple[Polytope, list[tuple[str, int]]]:
        region = self._mixture.region(self.polytope, self._mixture.usual)
        runs, box = super().region()[1], region.b.size - self.polytope.b.size
        runs.insert(sum(not rows.is_equality for rows in self.rows), (_NAME, box))
        return region, runs

    @cached_property
    def _walk(self) -> MixtureWalk:
        return MixtureWalk(self.polytope, self._mixture, self.lens.model.seed)

    @cached_property
    def _mixture(self) -> Mixture:
        population, (maps, curvatures) = self.population, self._fitted
        widths = self._flat_unknowns[2]
        if not self.lens.positions_are_exact:
            misses = np.zeros((*maps.shape[:2], len(self._offset_root)))
            misses[:, self._columns["miss"]] = (
                astrometry.block_diagonal(curvatures) @ self._offset_root
            )
            maps = np.concatenate([maps[..., :-1], misses, maps[..., -1:]], axis=-1)
        latents = np.arange(maps.shape[-1] - 1)
        sigmas = np.ones((*population.sigmas.shape[:-1], latents.size))
        sigmas[..., : self._free.size] = population.sigmas[..., self._free]
        ratios = Ratios.weight(self._ratios())
        hard = [place for place, delay in enumerate(self.lens.all_delays) if delay.within]
        shares, products, powers = self._selection()
        return Mixture(
            maps,
            np.broadcast_to(shares[:, None, None, None], (shares.size, *sigmas.shape[:-1])),
            sigmas,
            (latents >= self._free.size) & (latents < self._free.size + widths.size),
            ratios,
            np.isin(np.arange(ratios.count), hard),
            products,
            powers,
            # Each curvature, and H0, is about in proportion to the slope.
            np.log(population.slopes) * (2 * powers.clip(0).sum() + len(self.lens.all_delays) - 1),
        )

    def _ratios(self) -> list[Ratios]:
        # With H0 fixed, the 1 / H0 among the products has brought one power of the sheet already.
        sheet = self._kappa_ext_ratios(2 - self.lens.model.H0_is_fixed)
        return [self._delay_ratios(), sheet, self._dispersion_ratios(), self._tether_ratios()]

    def _square(self, dispersion: Dispersion) -> dict[str, Floats]:
        return {"dispersion": np.ones(1)}

    def _typical_curvatures(self) -> Floats:
        return self._fitted[1][self.population.shares.argmax()]

    def _selection(self) -> tuple[Floats, Floats, Floats]:
        """The slopes' shares, and the mixture's products with their powers.

        Images are measured in the image plane, which brings |det A| for each. A source is found
        in proportion to mu, their geometric mean magnification, or for a quad to (mu slope)^2. That
        cancels the cross-section, which a population of found lenses has counted already. Last
        comes 1 / H0, for a prior even in its logarithm.
        """
        shares, powers = self.population.shares, []
        for source in self.lens.sources:
            bright = source.is_outer
            powers += (1 - bright * (1 + source.is_quad) / max(int(bright.sum()), 1)).tolist()
            shares = shares * self.population.slopes ** (2 * source.is_quad)
        if not self.lens.has_H0:
            return shares, self._curvature_rows, np.array(powers)
        H0 = self._dense({"H0": np.eye(3, 1)}, np.array([0, 1, 0]))
        return shares, np.concatenate([self._curvature_rows, [H0]]), np.array([*powers, -1])

    @property
    def _is_H0_open(self) -> bool:
        return bool(self.lens.all_delays) and self.lens.model.H0_is_open

    @cached_property
    def _offset_root(self) -> Floats:
        return np.linalg.cholesky(astrometry.covariance(self.lens))

    @cached_property
    def _flat_unknowns(self) -> tuple[Integers, Floats, Floats]:
        """Their variables, and roughly where each lies: a middle and a width."""
        lens, keys = self.lens, ("source", "perturber", "sheet", "H0")
        reach = 2 * np.abs(lens.all_points).max()
        ranges = [
            *[(-reach, reach)] * 2 * len(lens.sources),
            *(
                np.power(b.theta_E, n)
                for b, n in zip(lens.perturbers, self._perturbers.powers, strict=True)
            ),
            *[self._sheet_range] * (lens.kappa_ext is not None),
            *[np.multiply(lens.model.H0, self._sheet_range)] * lens.has_H0,
        ]
        low, high = np.transpose(ranges)
        # A fixed one is held by its own row.
        widths = np.where(high > low, (high - low) / 2, 1)
        if self._is_H0_open:
            # Delays that call for an H0 far above the range must be free to show it.
            widths[-1] = max(widths[-1], 2 * _isothermal_H0(lens))
        return np.concatenate([self._columns[key] for key in keys]), (low + high) / 2, widths

    @cached_property
    def _fitted(self) -> tuple[Floats, Floats]:
        """For each slope: the map from latents to x, and a rough fit's curvatures."""
        population, maps, lens = self.population, self._maps(), self.lens
        middle = population.sigmas[tuple(len(levels) // 2 for levels in population.levels)]
        sigmas = np.append(middle[self._free], np.full(self._flat_unknowns[0].size, 0.5))
        rays = [s.ray(i) for s in self._sources for i in range(len(s.names))]
        slack = max(lens.position_sigma or 0, 1e-3 * lens.ring_radius)
        rows = np.vstack(
            [
                *(self._dense(terms, -image) / slack for terms, image in rays),
                self._delay_ratios().rows / np.sqrt(np.prod(lens.model.H0)),
            ]
        )
        mapped = rows[:, :-1] @ maps
        effect, miss = mapped[..., :-1] * sigmas, mapped[..., -1:] + rows[:, -1:]
        # Least squares with the prior as a ridge; the singular values span too much for less.
        left, values, right = np.linalg.svd(effect, full_matrices=False)
        pulls = miss.swapaxes(1, 2) @ left * (values / (1 + values**2))[:, None]
        fit = -sigmas * (pulls @ right)[:, 0]
        points = np.einsum("fvz,fz->fv", maps[..., :-1], fit) + maps[..., -1]
        return maps, self._curvatures(points)

    def _maps(self) -> Floats:
        """From the latents but the offsets, and 1, to x: (slope, variable, latent + 1)."""
        population, columns, free = self.population, self._columns, self._free
        modes, slopes = population.modes, population.slopes
        own, shear, distortion = population.blocks
        effects = np.zeros((slopes.size, self.variables, distortion.stop))
        effects[:, columns["kappa"], own] = modes.tile_means(slopes, self.grid)
        effects[:, columns["shear"], own] = modes.shear_beyond(slopes)
        effects[:, columns["shear"], shear] = np.eye(2)
        points, local = self.lens.all_points, columns["local"]
        fields = modes.fields(slopes, points).reshape(local.size, slopes.size, -1)
        effects[:, local, own] = fields.swapaxes(0, 1)
        effects[:, local, distortion] = np.concatenate(
            Distortions(self._perturbers.centres, points).fields(points)
        )
        if self._dispersion:
            effects[:, columns["dispersion"][0], own] = self._dispersion.of_modes(modes, slopes)
        flat, middles, widths = self._flat_unknowns
        maps = np.zeros((slopes.size, self.variables, free.size + flat.size + 1))
        maps[..., : free.size] = effects[..., free] * population.units[:, None, free]
        maps[..., -1:] = effects @ population.means[..., None]
        maps[:, flat, free.size + np.arange(flat.size)] = widths
        maps[:, flat, -1] = middles
        return maps

    def _ensemble(self, draws: Draws, run: Samples) -> Ensemble:
        modes = self.population.modes
        return Ensemble(self.lens, self._models(draws), *run.checks, self.user_rows, (), modes)

    def _models(self, draws: Draws) -> dict[str, Floats]:
        population, free = self.population, self._free
        family, *places = np.moveaxis(draws.places, -1, 0)
        strengths, (own, shear, distortion) = population.means[family], population.blocks
        strengths[..., free] += population.units[:, free][family] * draws.z[..., : free.size]
        amplitudes = [levels[at] for levels, at in zip(population.levels, places, strict=True)]
        posterior = self.posterior(draws.x) | {
            "slope": population.slopes[family, None],
            "multipole": strengths[..., None, own],
            "external_shear": strengths[..., shear],
            "amplitude": np.stack(amplitudes, axis=-1),
        }
        if self.lens.perturbers:
            posterior["perturber_distortion"] = strengths[..., distortion].reshape(
                *family.shape, -1, 3
            )
        if not self.lens.positions_are_exact:
            offsets = draws.z[..., -len(self._offset_root) :] @ self._offset_root.T
            posterior["offset"] = offsets.reshape(*family.shape, -1, 2)
        return posterior


def _isothermal_H0(lens: Lens) -> float:
    """Roughly: in an isothermal lens, the Fermat potential is -r^2 / 2 (Witt et al. 2000)."""
    lags = days = 0.0
    for source in lens.sources:
        for delay in source.delays:
            squares = np.abs(source.points[list(source.ends(delay))]) ** 2
            lags += lens.distances(source.z_source).delay_scale * np.ptp(squares) / 2
            days += abs(delay.days) + delay.error
    return lags / days
