"""Find axes in which the distribution is roughly a unit ball.

Newton steps reach the polytope's analytic centre. From there, expectation propagation (Minka 2001)
fits a Gaussian to the distribution itself. That needs no trial draws, and it only steers the walk:
a poor fit costs time, never accuracy.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from freeform.arrays import Floats, row_norms, scale_rows
from freeform.sampling.normal_equations import NormalEquations
from freeform.sampling.polytope import NormalRatios, PolytopeError
from freeform.sampling.reduction import Reduced

_MAX_NEWTON_STEPS = 150
_MAX_SWEEPS = 60
_DAMPING = 0.7
_SETTLED = 0.1
"""The fit has settled when no wall's marginal is off by more than this, in standard deviations."""


class NoCentreError(Exception):
    """The Newton steps found no centre: the polytope is most likely empty or unbounded."""


@dataclass(frozen=True)
class Rounding:
    """With y of about unit covariance, x = centre + axes y. The centre is strictly inside."""

    centre: Floats
    axes: Floats


def round_polytope(reduced: Reduced, weight: NormalRatios | None) -> Rounding:
    equations, z, slack = find_centre(reduced)
    centre = reduced.origin + reduced.basis @ z
    ratios = np.ones(1)
    gradient = np.zeros(z.size)
    if weight is not None:
        terms = weight.terms @ reduced.basis
        ratios, gradient = weight.terms @ centre + weight.constants, terms[[-1]].toarray()[0]
        if ratios[-1] <= 0:
            raise PolytopeError("the weight's denominator must be positive inside the polytope")
        equations = NormalEquations(sparse.vstack([reduced.A, terms[:-1]], format="csr"))
    shift = _fit_gaussian(equations, slack, ratios, gradient)
    return Rounding(centre + reduced.basis @ shift, reduced.basis @ equations.root())


def find_centre(reduced: Reduced) -> tuple[NormalEquations, Floats, Floats]:
    """The rows' normal equations, a point near the analytic centre, and its slacks."""
    equations = NormalEquations(reduced.A)
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            return equations, *_newton_steps(equations, reduced.b)
    except (np.linalg.LinAlgError, FloatingPointError):
        raise NoCentreError from None


def _newton_steps(equations: NormalEquations, b: Floats) -> tuple[Floats, Floats]:
    """Solve A z + slack = b, A' force = 0, slack * force = 1, starting from outside if need be."""
    start = np.abs(b).max(initial=0)
    slack = np.full(b.size, start)
    force, shortfall, z = 1 / slack, b - slack, np.zeros(1)
    for _ in range(_MAX_NEWTON_STEPS):
        stiffness = force / slack
        equations.factor(stiffness)
        step, rise = equations.solve(stiffness * shortfall - 1 / slack)
        slack_step = shortfall - rise
        force_step = 1 / slack - force - stiffness * slack_step
        primal, dual = _safe_fraction(slack, slack_step), _safe_fraction(force, force_step)
        z, slack, force = z + primal * step, slack + primal * slack_step, force + dual * force_step
        shortfall = (1 - primal) * shortfall
        # Full steps give a point inside and forces in balance, which proves the polytope bounded.
        if primal == dual == 1 and np.abs(slack * force - 1).max() < 0.9:
            return z, slack
        if slack.min() < 1e-15 * start or slack.max() > 1e15 * start:
            break
    raise NoCentreError


def _safe_fraction(values: Floats, step: Floats) -> float:
    """How much of the step leaves every value well above zero."""
    return 0.9 / max(0.9, float((-step / values).max()))


def _fit_gaussian(
    equations: NormalEquations, slack: Floats, ratios: Floats, divisor_gradient: Floats
) -> Floats:
    """Leave `equations` holding the fit's precision, and return its mean, kept inside the walls.

    Each wall is replaced by a factor exp(pull u - precision u^2 / 2) in u, the advance towards it
    from the centre. The weight's rows follow the walls; with their denominator held at its value at
    the mean, they are Gaussian already.
    """
    walls = slack.size
    precision, pull, divisor = slack**-2.0, np.zeros(walls), ratios[-1]
    for _ in range(_MAX_SWEEPS):
        equations.factor(np.append(precision, np.full(ratios.size - 1, divisor**-2.0)))
        shift, advance = equations.solve(np.append(pull, -ratios[:-1] / divisor**2))
        mean, variance = advance[:walls], equations.row_variances()[:walls]
        inside = 0.99 / max(0.99, (mean / slack).max())
        divisor = ratios[-1] + inside * divisor_gradient @ shift

        # Take each wall's factor out, put the true wall in, and match the two moments.
        others = np.maximum(1 / variance - precision, 1e-3 / variance)
        others_mean = mean + (precision * mean - pull) / others
        gap, spread = _truncated_normal((slack - others_mean) * np.sqrt(others))
        new_mean, new_variance = slack - gap / np.sqrt(others), spread / others
        misfit = np.maximum(
            np.abs(new_mean - mean) / np.sqrt(variance), np.abs(np.log(new_variance / variance)) / 2
        )
        if misfit.max() < _SETTLED:
            break
        precision += _DAMPING * (np.maximum(1 / new_variance - others, 0) - precision)
        pull += _DAMPING * (new_mean / new_variance - others_mean * others - pull)
    return inside * shift


def _truncated_normal(limit: Floats) -> tuple[Floats, Floats]:
    """The mean distance from the limit, and the variance, of a unit normal cut off above it."""
    hazard = np.sqrt(2 / np.pi) / special.erfcx(-np.minimum(limit, 20) / np.sqrt(2))
    gap = limit + hazard
    # Far in the tail the exact variance cancels to noise, and its expansion takes over.
    return gap, np.where(limit < -30, 1 / (limit**2 + 6), 1 - hazard * gap)
