"""Find axes in which the distribution is roughly a unit ball.

Newton steps reach the polytope's analytic centre. From there, expectation propagation (Minka 2001)
fits a Gaussian to the distribution itself. That needs no trial draws, and it only steers the walk:
a poor fit costs time, never accuracy.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from freeform.arrays import Floats
from freeform.sampling.normal_equations import NormalEquations
from freeform.sampling.polytope import NormalRatios, PolytopeError
from freeform.sampling.reduction import Reduced

_MAX_NEWTON_STEPS = 150
_MAX_SWEEPS = 60
_SETTLED = 0.15
"""The fit has settled when a sweep changes no marginal by more than this many of its deviations."""


class NoCentreError(Exception):
    """The Newton steps found no centre: the polytope is most likely empty or unbounded."""


@dataclass(frozen=True)
class Rounding:
    """With y of about unit covariance, x = centre + axes y. The centre is strictly inside."""

    centre: Floats
    axes: Floats


def round_polytope(reduced: Reduced, weight: NormalRatios | None) -> Rounding:
    equations = NormalEquations(reduced.A)
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            z, slack = _analytic_centre(equations, reduced.b)
    except np.linalg.LinAlgError, FloatingPointError:
        raise NoCentreError from None
    centre = reduced.origin + reduced.basis @ z
    ratios, gradients = np.empty((2, 0)), np.empty((0, z.size))
    if weight is not None:
        terms = weight.terms @ reduced.basis
        ratios = (weight.terms @ centre + weight.constants).reshape(2, -1)
        gradients = terms[weight.count :].toarray()
        if (ratios[1] <= 0).any():
            raise PolytopeError("the weight's denominator must be positive inside the polytope")
        equations = NormalEquations(sparse.vstack([reduced.A, terms[: weight.count]], "csr"))
    shift = _fit_gaussian(equations, slack, ratios, gradients)
    return Rounding(centre + reduced.basis @ shift, reduced.basis @ equations.root())


def _analytic_centre(equations: NormalEquations, b: Floats) -> tuple[Floats, Floats]:
    """Solve A z + slack = b, A' force = 0, slack * force = 1, starting from outside if need be."""
    if not b.any():  # Walls that all meet in a point enclose a cone.
        raise NoCentreError
    # A typical length, which one very loose limit does not set.
    typical = max(-float(b.min()), float(np.median(np.abs(b[b != 0]))))
    slack = np.maximum(b, typical)
    longest = slack.max()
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
        # Further out than this, round-off can pass for a wall.
        if slack.min() < 1e-15 * typical or slack.max() > 1e11 * longest:
            break
        # Full steps give a point inside and forces in balance, which proves the polytope bounded.
        if primal == dual == 1 and np.abs(slack * force - 1).max() < 0.9:
            return z, slack
    raise NoCentreError


def _safe_fraction(values: Floats, step: Floats) -> float:
    """How much of the step leaves every value well above zero."""
    return 0.9 / max(0.9, float((-step / values).max()))


def _fit_gaussian(
    equations: NormalEquations, slack: Floats, ratios: Floats, divisor_gradients: Floats
) -> Floats:
    """Leave `equations` holding the fit's precision, and return its mean, kept inside the walls.

    Each wall is replaced by a factor exp(pull u - precision u^2 / 2) in u, the advance towards it
    from the centre. The weight's rows follow the walls; with their denominators held at their
    values at the mean, they are Gaussian already.
    """
    walls = slack.size
    factors, divisor = np.stack([slack**-2.0, np.zeros(walls)]), ratios[1]
    mean: Floats = np.zeros(walls)
    variance: Floats = np.full(walls, np.inf)
    for sweep in range(_MAX_SWEEPS):
        precision, pull = factors
        equations.factor(np.append(precision, divisor**-2.0))
        shift, advance = equations.solve(np.append(pull, -ratios[0] / divisor**2))
        last_mean, last_variance = mean, variance
        mean, variance = advance[:walls], equations.row_variances()[:walls]
        inside = 0.99 / max(0.99, (mean / slack).max())
        moved = np.abs(mean - last_mean) / np.sqrt(variance)
        rescaled = np.abs(np.log(last_variance / variance)) / 2
        if max(moved.max(), rescaled.max()) < _SETTLED:
            break
        # Many walls that push the same way overshoot together, so the steps shrink.
        step = 0.75 * 0.96**sweep
        factors += step * (_matching_factors(factors, slack, mean, variance) - factors)
        divisor = ratios[1] + inside * divisor_gradients @ shift
    return inside * shift


def _matching_factors(factors: Floats, slack: Floats, mean: Floats, variance: Floats) -> Floats:
    """Take each wall's factor out, put the true wall in, and match the mean and the variance."""
    precision, pull = factors
    others = np.maximum(1 / variance - precision, 1e-3 / variance)
    others_mean = mean + (precision * mean - pull) / others
    drop, spread = _truncated_normal((slack - others_mean) * np.sqrt(others))
    new_mean, new_variance = others_mean - drop / np.sqrt(others), spread / others
    new_precision = np.maximum(1 / new_variance - others, 0)
    return np.stack([new_precision, new_mean / new_variance - others_mean * others])


def _truncated_normal(limit: Floats) -> tuple[Floats, Floats]:
    """How far the mean falls, and the variance, when a unit normal is cut off above the limit."""
    limit = np.minimum(limit, 20)
    drop = np.sqrt(2 / np.pi) / special.erfcx(-limit / np.sqrt(2))
    # Far in the tail the exact variance cancels to noise, and its expansion takes over.
    return drop, np.where(limit < -30, 1 / (limit**2 + 6), 1 - drop * (limit + drop))
