"""Turn a lens into a polytope, and the polytope's points back into models."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from freeform.arrays import Floats, Sparse, as_sparse
from freeform.constraints import Prior, Rows, priors
from freeform.constraints.dispersion import Dispersion
from freeform.constraints.equations import SIGMA_LIMIT, ImageEquations
from freeform.constraints.topology import parity_conflict
from freeform.ensemble import Ensemble
from freeform.errors import InputError
from freeform.lens import Lens
from freeform.mass import Component, Grid, Perturbers, Shear
from freeform.sampling import NormalRatios, Polytope

_MOST_KAPPA_EXT = 0.9


class Ratios(NamedTuple):
    """Measurements in units of their errors: rows over (x, 1), each over its divisor's row."""

    rows: Floats
    divisors: Floats

    @staticmethod
    def weight(groups: Sequence[Ratios]) -> NormalRatios:
        rows, divisors = (np.vstack(part) for part in zip(*groups, strict=True))
        return NormalRatios(rows[:, :-1], rows[:, -1], divisors[:, :-1], divisors[:, -1])


class Tether(NamedTuple):
    """A Gaussian weight on the unknown H0, which drags the models into one of its tails."""

    centre: float
    width: float


class Problem(ABC):
    """The linear problem of a lens whose settings are resolved; each prior adds its weight.

    `rows` lists the assumptions first and the observations last. `polytope` stacks them in that
    order, over the free variables: under point symmetry, opposite tiles share one. The unknown
    `sheet` is 1 / (1 - kappa_ext), and `H0` holds H0 times that, which is what the delays measure.
    """

    def __init__(
        self,
        lens: Lens,
        user_priors: Sequence[Prior],
        tether: Tether | None,
        grid: Grid,
        galaxy: tuple[str, Component],
    ) -> None:
        self.lens, self.user_priors, self._tether, self.grid = lens, user_priors, tether, grid
        self._perturbers = Perturbers(lens.perturbers)
        mass: dict[str, Component] = {galaxy[0]: galaxy[1], "shear": Shear()}
        if lens.perturbers:
            mass["perturber"] = self._perturbers
        self._sources = [ImageEquations(lens, i, mass) for i in range(len(lens.sources))]
        self._dispersion = Dispersion(lens) if lens.kinematics else None
        images = lens.all_points.size
        widths = {
            "kappa": len(grid),
            "shear": 2,
            "perturber": len(lens.perturbers),
            "source": 2 * len(self._sources),
            "H0": int(lens.has_H0),
            "sheet": int(lens.kappa_ext is not None),
            "miss": 0 if lens.positions_are_exact else 2 * images,
            "local": 6 * images * ("local" in mass),
            "dispersion": int(lens.kinematics is not None and "local" in mass),
        }
        ends = np.cumsum(list(widths.values()))
        variable = np.arange(ends[-1])
        if lens.model.symmetric:
            variable[: len(grid)] = np.minimum(np.arange(len(grid)), grid.opposite())
        variable = np.unique(variable, return_inverse=True)[1]
        self._columns = dict(zip(widths, np.split(variable, ends[:-1]), strict=True))
        self.variables = int(variable[-1]) + 1
        self.user_rows = tuple(_evaluate(user_priors, grid))

    @abstractmethod
    def sample(self, threads: int | None, progress: bool) -> Ensemble:
        """Raises PolytopeError."""

    @abstractmethod
    def sample_at(self, H0: Floats, log_factors: tuple[Floats, Floats]) -> Ensemble:
        """One model at each H0, as one chain; the lens has no kappa_ext. Raises PolytopeError.

        `log_factors` change each model's prior: by slope, and by set of amplitudes.
        """

    @abstractmethod
    def rough_posterior(self) -> dict[str, Floats] | None:
        """A few typical models, far sooner than sampling gives them; None if none fits."""

    @abstractmethod
    def _square(self, dispersion: Dispersion) -> dict[str, Floats]:
        """The terms of the squared dispersion."""

    def contradictions(self) -> list[str]:
        """What cannot all be true, though the rows alone might allow it; else nothing."""
        return parity_conflict(self.lens)

    def region(self) -> tuple[Polytope, list[tuple[str, int]]]:
        """The polytope in which to look for a conflict, and the names of its runs of rows."""
        stacked = sorted(self.rows, key=lambda rows: rows.is_equality)
        return self.polytope, [(rows.name, rows.limit.size) for rows in stacked]

    @cached_property
    def rows(self) -> list[Rows]:
        return [*self._assumptions, *self._observations]

    @cached_property
    def polytope(self) -> Polytope:
        return self._polytope(self.rows)

    def posterior(self, draws: Floats) -> dict[str, Floats]:
        """The models' quantities by name, each shaped (chain, draw, ...)."""
        values = {key: draws[..., at] for key, at in self._columns.items()}
        settings, kappa_ext = self.lens.model, self.lens.kappa_ext
        most_shear = settings.shear * np.abs(settings.shear_axes).sum(axis=0)
        # Clipping removes only round-off, so that a fixed value is stored as it was given.
        posterior = {
            "kappa": values["kappa"],
            "shear": np.clip(values["shear"], -most_shear, most_shear),
            "source": values["source"].reshape(*draws.shape[:2], -1, 2),
        }
        if kappa_ext:
            posterior["kappa_ext"] = np.clip(
                1 - 1 / values["sheet"][..., 0], *kappa_ext_range(self.lens)
            )
        if self.lens.has_H0:
            H0 = values["H0"][..., 0] * (1 - posterior.get("kappa_ext", 0))
            posterior["H0"] = np.clip(H0, *settings.H0)
        if self.lens.perturbers:
            theta_E = np.abs(values["perturber"]) ** (1 / self._perturbers.powers)
            ranges = np.array([body.theta_E for body in self.lens.perturbers])
            posterior["perturber_theta_E"] = np.clip(theta_E, *ranges.T)
        if self.lens.all_delays:
            lags = self._delays_times_H0
            posterior["delay"] = (draws @ lags[:, :-1].T + lags[:, -1]) / values["H0"]
        if self._dispersion:
            squares = draws @ self._dense(self._square(self._dispersion))[0, :-1]
            posterior["dispersion"] = self._dispersion.speeds(
                squares, posterior.get("kappa_ext", 0)
            )
        return posterior

    def _draws_and_chains(self) -> tuple[int, int]:
        chains = self.lens.model.chains or 1
        return math.ceil(self.lens.model.models / chains), chains

    @property
    def _no_ratios(self) -> Ratios:
        return Ratios(*np.empty((2, 0, self.variables + 1)))

    def _delay_ratios(self) -> Ratios:
        """One for each delay, made independent. Hard limits count as a Gaussian of their rms."""
        delays = self.lens.all_delays
        if not delays:
            return self._no_ratios
        blocks = [
            np.array(source.delay_covariance)
            if source.delay_covariance
            else np.diag([(d.sigma or 0) ** 2 + (d.within or 0) ** 2 / 3 for d in source.delays])
            for source in self.lens.sources
        ]
        covariance, H0 = linalg.block_diag(*blocks), self._dense({"H0": np.ones(1)})
        misses = self._delays_times_H0 - np.array([[delay.days] for delay in delays]) * H0
        root = np.linalg.cholesky((covariance + covariance.T) / 2)
        return Ratios(np.linalg.solve(root, misses), np.repeat(H0, len(delays), axis=0))

    def _dispersion_ratios(self) -> Ratios:
        if self._dispersion is None:
            return self._no_ratios
        forms = self._dispersion.miss(self._square(self._dispersion))
        return Ratios(*(self._dense(*form) for form in forms))

    def _tether_ratios(self) -> Ratios:
        if self._tether is None:
            return self._no_ratios
        row = self._dense({"H0": np.ones(1)}, -self._tether.centre) / self._tether.width
        return Ratios(row, self._dense({"H0": np.zeros(1)}, 1.0))

    def _kappa_ext_ratios(self, power: int) -> Ratios:
        """Its Gaussian, with (1 - kappa_ext)^power, the Jacobian of `sheet`, folded in."""
        given = self.lens.kappa_ext
        if given is None or not given.sigma:
            return self._no_ratios
        rest = 1 - given.mean
        sigma = (given.sigma**-2 + power / rest**2) ** -0.5
        sheet = self._dense({"sheet": np.ones(1)})
        row = self._dense({"sheet": np.array([rest + power * sigma**2 / rest])}, -1.0)
        return Ratios(row / sigma, sheet)

    @cached_property
    def _curvature_rows(self) -> Floats:
        """xx, yy and xy of the arrival surface, over (x, 1), shaped (image, 3, variable + 1)."""
        hessians = [s.hessian(i) for s in self._sources for i in range(len(s.names))]
        return np.array([-self._dense(terms, np.array([-1, -1, 0])) for terms in hessians])

    def _curvatures(self, points: Floats) -> Floats:
        """At each point x, shaped (..., image, 2, 2)."""
        rows = self._curvature_rows
        parts = np.einsum("icv,...v->...ic", rows[..., :-1], points) + rows[..., -1]
        return parts[..., [[0, 2], [2, 1]]]

    @property
    def _sheet_range(self) -> Floats:
        return 1 / (1 - np.array(kappa_ext_range(self.lens)))

    @cached_property
    def _assumptions(self) -> list[Rows]:
        chosen = priors.chosen(self.grid, self.lens.model, self.lens.distances())
        return [*chosen, *self.user_rows, *self._limits()]

    def _limits(self) -> Iterator[Rows]:
        settings = self.lens.model
        name, least = f"the shear limit ({settings.shear:g})", -settings.shear
        if settings.shear_angle is not None:
            name, least = f"{name} at shear_angle {settings.shear_angle:g}", 0
        yield from Rows.between(name, least, settings.shear, shear=np.array(settings.shear_axes))
        for i, body in enumerate(self.lens.perturbers):
            name = f"theta_E of {self.lens.perturber_labels[i]} ({_span(body.theta_E)})"
            low, high = np.power(body.theta_E, self._perturbers.powers[i])
            yield from Rows.between(name, low, high, perturber=np.eye(len(self.lens.perturbers))[i])
        if self.lens.kappa_ext:
            name = f"kappa_ext ({_span(kappa_ext_range(self.lens))})"
            yield from Rows.between(name, *self._sheet_range, sheet=1)
        yield from self._H0_limits()

    def _H0_limits(self) -> Iterator[Rows]:
        H0 = self.lens.model.H0
        for rows in Rows.between(f"H0 ({_span(H0)})", *H0, H0=1) if self.lens.has_H0 else ():
            terms = {**rows.terms, "sheet": as_sparse(-rows.limit)}
            yield replace(rows, terms=terms, limit=0 * rows.limit) if self.lens.kappa_ext else rows

    @cached_property
    def _observations(self) -> list[Rows]:
        rows: list[Rows] = []
        for source, arrangement in zip(self._sources, self._arrangements, strict=True):
            rows += [*source.positions(), *arrangement, *source.delay_limits()]
        if self._dispersion:
            rows += self._dispersion.limits(self._square(self._dispersion))
        return rows

    @cached_property
    def _arrangements(self) -> list[list[Rows]]:
        """For each source, its images' parities and order."""
        settings, typical = self.lens.model, self._typical_curvatures()
        return [
            [
                *(
                    source.parities(None if typical is None else typical[source.places])
                    if settings.elongation is None
                    else source.elongations(settings.elongation)
                ),
                *(source.arrival_order() if settings.arrival_order else ()),
            ]
            for source in self._sources
        ]

    def _typical_curvatures(self) -> Floats | None:
        """If they are known before the rows are, they give the saddles their axes."""
        return None

    @cached_property
    def _delays_times_H0(self) -> Floats:
        lags = [s.delay_times_H0(delay) for s in self._sources for delay in s.source.delays]
        return np.vstack([self._dense(*lag) for lag in lags])

    def _dense(self, terms: Mapping[str, Floats], constant: Floats | float = 0.0) -> Floats:
        """A few rows over (x, 1)."""
        blocks = {key: np.atleast_2d(block) for key, block in terms.items()}
        rows = np.zeros((len(next(iter(blocks.values()))), self.variables + 1))
        for key, block in blocks.items():
            np.add.at(rows.T, self._columns[key], block.T)
        rows[:, -1] = constant
        return rows

    def _polytope(self, groups: list[Rows]) -> Polytope:
        return Polytope(
            *self._stack([rows for rows in groups if not rows.is_equality]),
            *self._stack([rows for rows in groups if rows.is_equality]),
        )

    def _stack(self, groups: list[Rows]) -> tuple[Sparse, Floats]:
        for rows in groups:
            for key, matrix in rows.terms.items():
                width = self._columns[key].size
                if matrix.shape[1] != width:
                    raise InputError(
                        f"{rows.name}: the {key} term has {matrix.shape[1]} columns, "
                        f"but this model has {width} such unknowns"
                    )
        return self._matrix([g.terms for g in groups]), np.concatenate([g.limit for g in groups])

    def _matrix(self, groups: Sequence[Mapping[str, Sparse]]) -> Sparse:
        """Stack groups of terms into one matrix over the free variables."""
        entries, rows, columns, top = [], [], [], 0
        for terms in groups:
            for key, block in terms.items():
                entries.append(block.data)
                rows.append(top + np.repeat(np.arange(block.shape[0]), np.diff(block.indptr)))
                columns.append(self._columns[key][block.indices])
            top += block.shape[0]
        values, places = np.concatenate(entries), (np.concatenate(rows), np.concatenate(columns))
        shape = top, self.variables
        matrix = sparse.csr_array((values, places), shape)
        # Opposite tiles' entries are summed; what cancels must not leave a wall of round-off.
        sizes = sparse.csr_array((np.abs(values), places), shape)
        matrix.data[np.abs(matrix.data) <= 1e-12 * sizes.data] = 0
        matrix.eliminate_zeros()
        return matrix


def kappa_ext_range(lens: Lens) -> tuple[float, float]:
    if lens.kappa_ext is None:
        return 0, 0
    mean, reach = lens.kappa_ext.mean, SIGMA_LIMIT * lens.kappa_ext.sigma
    return mean - reach, min(mean + reach, _MOST_KAPPA_EXT)


def _evaluate(user_priors: Sequence[Prior], grid: Grid) -> Iterator[Rows]:
    for prior in user_priors:
        made = prior(grid) if callable(prior) else prior
        for rows in made if isinstance(made, Iterable) else [made]:
            if not isinstance(rows, Rows):
                raise InputError(f"priors: a prior must give Rows, not {type(rows).__name__}")
            yield rows


def _span(limits: tuple[float, float]) -> str:
    low, high = limits
    return f"fixed at {low:g}" if low == high else f"{low:g} to {high:g}"
