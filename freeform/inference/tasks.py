"""The two jobs that a joint run has for each lens. Either needs only its arguments."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from freeform.arrays import Floats
from freeform.constraints.dispersion import Dispersion
from freeform.ensemble import Ensemble
from freeform.errors import ExplainedError
from freeform.inference.arc_fit import ArcFit
from freeform.inference.defaults import pose
from freeform.inference.dispersions import log_chances
from freeform.inference.ladder import Rung, bare, bare_kinematics, first_rung, next_rung
from freeform.inference.likelihood import Likelihood, kappa_ext_nodes, likelihood, response
from freeform.inference.pooling import Om_shift, SharedDraws
from freeform.inference.sharing import Sharing, nearest_node, steepening_nodes
from freeform.lens import Lens
from freeform.sampling import PolytopeError
from freeform.sampling.sampler import one_blas_thread
from freeform.settings import Shared

_CONDITIONAL = 1000
"""The purpose of a seed; rungs have lower numbers."""


class Survey(NamedTuple):
    """A lens's ladder, from low H0 to high, and what it gives."""

    gradient: float | None
    rungs: tuple[Rung, ...]
    below: int
    """How many rungs lie below the lens's own ensemble."""
    likelihood: Likelihood
    arcs: ArcFit | None = None

    @property
    def extent(self) -> tuple[int, int]:
        return self.below, len(self.rungs) - 1 - self.below


def survey(
    lens: Lens,
    shared: Shared,
    gradient_is_open: bool,
    earlier: Survey | None,
    extent: Sequence[int],
    threads: int = 1,
) -> Survey:
    """Make a lens's first rung, or add those that `earlier` lacks: this many below, and above."""
    with one_blas_thread():
        if earlier is None:
            first, gradient, arcs = first_rung(lens, shared, gradient_is_open, threads)
            rungs, below, above = [first], 0, 0
        else:
            gradient, rungs, (below, above) = earlier.gradient, list(earlier.rungs), earlier.extent
            arcs = earlier.arcs
        lens, rows = lens.with_settings(gradient=gradient), arcs.rows if arcs else None
        try:
            for number in range(below + 1, extent[0] + 1):
                rungs.insert(0, next_rung(lens, shared, rungs[0], -number, rows, threads))
            for number in range(above + 1, extent[1] + 1):
                rungs.append(next_rung(lens, shared, rungs[-1], number, rows, threads))
        except PolytopeError:
            raise ExplainedError(advice="no model fits at the others' H0") from None
        return Survey(gradient, tuple(rungs), extent[0], likelihood(lens, shared, rungs), arcs)


def models_at(
    lens: Lens, shared: Shared, surveyed: Survey, draws: SharedDraws, threads: int = 1
) -> Ensemble:
    """A model of the lens for each draw, given that draw's numbers."""
    lens = lens.with_settings(gradient=surveyed.gradient)
    sampled, sharing = bare(lens, shared, _CONDITIONAL), Sharing(lens, shared)
    sampled = dataclasses.replace(sampled, kinematics=bare_kinematics(lens))
    rows, report = surveyed.arcs or (None, None)
    log_H0 = np.log(draws.H0) + Om_shift(lens, draws.Om)
    factors = np.log(sharing.by_slope(draws.steepening)), np.log(sharing.by_amplitudes[draws.sets])
    with one_blas_thread():
        own = {"H0": draws.H0} | ({"Om": draws.Om} if shared.Om_is_free else {})
        if lens.kappa_ext:
            rng = np.random.default_rng(sampled.model.seed)
            own["kappa_ext"] = _kappa_ext(lens, shared, surveyed, draws, log_H0, rng)
        apparent = np.exp(log_H0) / (1 - own.get("kappa_ext", 0))
        # Each model's H0 is given, so its limits need only stay out of the way.
        limits = np.clip([apparent.min() / 2, apparent.max() * 2], 1, 1000).tolist()
        try:
            problem = pose(sampled.with_settings(H0=limits), arcs=rows)
            ensemble = problem.sample_at(apparent, factors)
        except PolytopeError:
            span = f"{draws.H0.min():.1f} to {draws.H0.max():.1f}"
            raise ExplainedError(advice=f"no model fits over all of the joint H0, {span}") from None
    flat = {key: ensemble[key] for key in ensemble.posterior} | own
    if lens.kinematics:
        flat["dispersion"] = flat["dispersion"] * np.sqrt(1 - own.get("kappa_ext", 0))
    posterior = by_chain(flat, shared)
    return dataclasses.replace(ensemble, lens=lens, posterior=posterior, arcs=report)


def by_chain(flat: Mapping[str, Floats], shared: Shared) -> dict[str, Floats]:
    """From (draw, ...) to (chain, draw, ...)."""
    return {key: part.reshape(shared.chains, -1, *part.shape[1:]) for key, part in flat.items()}


def _kappa_ext(
    lens: Lens,
    shared: Shared,
    surveyed: Survey,
    draws: SharedDraws,
    log_H0: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Given H0, its prior is weighed by the likelihood of the H0 that the models must then have."""
    apparent, speeds = response(lens, shared, surveyed.rungs)
    nodes, log_priors = kappa_ext_nodes(lens, apparent.step / 4)
    steepening = steepening_nodes(shared)
    sets = (apparent.values.shape[1] - 1) // steepening.size
    nearest = nearest_node(draws.steepening, shared)
    # The likelihood moves with the steepening, so the nearest node's is moved the rest of the way.
    points = (log_H0 - draws.steepening + steepening[nearest])[:, None] - np.log1p(-nodes)
    columns, logs = nearest * sets + draws.sets, np.empty(points.shape)
    for column in np.unique(columns):
        logs[columns == column] = apparent.at(points[columns == column], column)
    if speeds is not None:
        # Given H0, the dispersion hardly depends on the steepening, so it is not moved.
        unmoved = log_H0[:, None] - np.log1p(-nodes)
        for node in np.unique(nearest):
            moments = speeds.at(unmoved[nearest == node], node)
            logs[nearest == node] += log_chances(Dispersion(lens), moments, nodes)
    below = np.cumsum(special.softmax(logs + log_priors, axis=1), axis=1)
    picked = (below[:, :-1] < rng.random((log_H0.size, 1))).sum(axis=1)
    spread = picked + rng.uniform(-0.5, 0.5, picked.size)
    return np.interp(spread, np.arange(nodes.size), nodes)
