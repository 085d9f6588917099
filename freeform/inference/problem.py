"""Turn a lens into a polytope, and the polytope's points back into models."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse

from freeform.arrays import Floats, MatrixLike, Sparse, as_sparse
from freeform.constraints import Prior, Rows, priors
from freeform.constraints.equations import ImageEquations
from freeform.errors import InputError
from freeform.lens import Lens
from freeform.mass import Component, Grid, Perturbers, Shear, Tiles
from freeform.sampling import NormalRatios, Polytope


class Problem:
    """The linear problem of a lens whose settings are resolved.

    `rows` lists the assumptions first and the observations last. `polytope` stacks them in that
    order, over the free variables: under point symmetry, opposite tiles share one.
    """

    def __init__(self, lens: Lens, user_priors: Sequence[Prior] = ()) -> None:
        self.lens, self.user_priors = lens, user_priors
        self.grid = Grid.of(lens.model)
        self._perturbers = Perturbers(lens.perturbers)
        mass: dict[str, Component] = {"kappa": Tiles(self.grid), "shear": Shear()}
        if lens.perturbers:
            mass["perturber"] = self._perturbers
        self._sources = [ImageEquations(lens, i, mass) for i in range(len(lens.sources))]
        widths = {
            "kappa": len(self.grid),
            "shear": 2,
            "perturber": len(lens.perturbers),
            "source": 2 * len(self._sources),
            "H0": int(lens.has_H0),
        }
        ends = np.cumsum(list(widths.values()))
        self._columns = {
            key: slice(end - width, end)
            for (key, width), end in zip(widths.items(), ends, strict=True)
        }
        variable = np.arange(ends[-1])
        if lens.model.symmetric:
            variable[: len(self.grid)] = np.minimum(np.arange(len(self.grid)), self.grid.opposite())
        self._variable: np.ndarray = np.unique(variable, return_inverse=True)[1]

        self.user_rows = tuple(_evaluate(user_priors, self.grid))
        self.rows = [*self._priors(), *self.user_rows, *self._limits(), *self._observations()]
        self.polytope = Polytope(
            *self._stack([rows for rows in self.rows if not rows.is_equality]),
            *self._stack([rows for rows in self.rows if rows.is_equality]),
        )

    def weight(self) -> NormalRatios | None:
        """The likelihood of the Gaussian delays."""
        delays = self.lens.all_delays
        gaussian = [i for i, delay in enumerate(delays) if delay.sigma]
        if not gaussian:
            return None
        days, sigma = np.array([(delays[i].days, delays[i].sigma) for i in gaussian]).T
        matrix, constants = self._delays_times_H0()
        H0 = self._matrix([{"H0": 1}]).toarray()
        misses = matrix[gaussian].toarray() - days[:, None] * H0
        return NormalRatios(misses / sigma[:, None], constants[gaussian] / sigma, H0[0], 0)

    def posterior(self, draws: Floats) -> dict[str, Floats]:
        """The models' quantities by name, each shaped (chain, draw, ...)."""
        values = {key: draws[..., self._variable[at]] for key, at in self._columns.items()}
        settings = self.lens.model
        # Clipping removes only round-off, so that a fixed value is stored as it was given.
        posterior = {
            "kappa": values["kappa"],
            "shear": np.clip(values["shear"], -settings.shear, settings.shear),
            "source": values["source"].reshape(*draws.shape[:2], -1, 2),
        }
        if self.lens.has_H0:
            posterior["H0"] = np.clip(values["H0"][..., 0], *settings.H0)
        if self.lens.perturbers:
            theta_E = np.abs(values["perturber"]) ** (1 / self._perturbers.powers)
            ranges = np.array([body.theta_E for body in self.lens.perturbers])
            posterior["perturber_theta_E"] = np.clip(theta_E, *ranges.T)
        if self.lens.all_delays:
            matrix, constants = self._delays_times_H0()
            posterior["delay"] = (draws @ matrix.toarray().T + constants) / values["H0"]
        return posterior

    def _priors(self) -> Iterator[Rows]:
        settings, grid = self.lens.model, self.grid
        for prior, strength in (
            (priors.gradient, settings.gradient),
            (priors.neighbour, settings.neighbour),
            (priors.monotonic, settings.monotonic),
            (priors.positivity, settings.positivity),
        ):
            if strength is not None:
                yield prior(grid, strength)
        if settings.steepness:
            yield from priors.steepness(grid, *settings.steepness)
        for limits in settings.enclosed_mass:
            yield from priors.enclosed_mass(grid, limits, self.lens.distances().mass_scale)

    def _limits(self) -> Iterator[Rows]:
        shear, H0 = self.lens.model.shear, self.lens.model.H0
        yield from Rows.between(f"the shear limit ({shear:g})", -shear, shear, shear=np.eye(2))
        for i, body in enumerate(self.lens.perturbers):
            name = f"theta_E of {self.lens.perturber_labels[i]} ({_span(body.theta_E)})"
            low, high = np.power(body.theta_E, self._perturbers.powers[i])
            yield from Rows.between(name, low, high, perturber=np.eye(len(self.lens.perturbers))[i])
        if self.lens.has_H0:
            yield from Rows.between(f"H0 ({_span(H0)})", *H0, H0=1)

    def _observations(self) -> Iterator[Rows]:
        elongation = self.lens.model.elongation
        for source in self._sources:
            yield from source.positions()
            yield from source.parities() if elongation is None else source.elongations(elongation)
            if self.lens.model.arrival_order:
                yield from source.arrival_order()
            yield from source.delay_limits()

    def _delays_times_H0(self) -> tuple[Sparse, Floats]:
        lags = [s.delay_times_H0(delay) for s in self._sources for delay in s.source.delays]
        return self._matrix([terms for terms, _ in lags]), np.array([value for _, value in lags])

    def _stack(self, groups: list[Rows]) -> tuple[Sparse, Floats]:
        for rows in groups:
            for key, matrix in rows.terms.items():
                width = self._columns[key].stop - self._columns[key].start
                if matrix.shape[1] != width:
                    raise InputError(
                        f"{rows.name}: the {key} term has {matrix.shape[1]} columns, "
                        f"but this model has {width} such unknowns"
                    )
        return self._matrix([g.terms for g in groups]), np.concatenate([g.limit for g in groups])

    def _matrix(self, groups: Sequence[Mapping[str, MatrixLike]]) -> Sparse:
        """Stack groups of terms into one matrix over the free variables."""
        entries, rows, columns, top = [], [], [], 0
        for terms in groups:
            for key, given in terms.items():
                block = given if isinstance(given, sparse.csr_array) else as_sparse(given)
                entries.append(block.data)
                rows.append(top + np.repeat(np.arange(block.shape[0]), np.diff(block.indptr)))
                columns.append(self._variable[self._columns[key]][block.indices])
            top += block.shape[0]
        values, places = np.concatenate(entries), (np.concatenate(rows), np.concatenate(columns))
        shape = top, self._variable[-1] + 1
        matrix = sparse.csr_array((values, places), shape)
        # Opposite tiles' entries are summed; what cancels must not leave a wall of round-off.
        sizes = sparse.csr_array((np.abs(values), places), shape)
        matrix.data[np.abs(matrix.data) <= 1e-12 * sizes.data] = 0
        matrix.eliminate_zeros()
        return matrix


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
