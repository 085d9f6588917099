"""Linear programs that say why a polytope cannot be sampled. cvxpy loads only on this path."""

import contextlib
import warnings

import cvxpy
import numpy as np

from freeform.arrays import Integers, Sparse, row_norms
from freeform.sampling.normal_equations import spans_space
from freeform.sampling.polytope import (
    EmptyPolytopeError,
    Polytope,
    PolytopeError,
    UnboundedPolytopeError,
)
from freeform.sampling.reduction import Reduced

_BADLY_SCALED = "the limits differ too much in size for double precision; ease the most extreme"
_MOST_SOLVES = 40
"""A conflict with more groups than this is too long to read, however far it is pruned."""
_NO_ROOM = 1e-8
"""A polytope that cannot hold a ball of this radius is flat, as far as the solver can tell."""


def explain(reduced: Reduced) -> PolytopeError:
    """The error for a polytope in which no centre was found."""
    if _blocking_rows(Polytope(reduced.A, reduced.b)).size:
        return EmptyPolytopeError(
            "the polytope is empty, or flat: no point is strictly inside all rows of A x <= b "
            "(an equality belongs in A_eq)"
        )
    if _is_unbounded(reduced.A):
        return UnboundedPolytopeError(
            "the polytope is unbounded, so it has no uniform distribution: add rows that limit it"
        )
    return PolytopeError(_BADLY_SCALED)


def conflict(polytope: Polytope, groups: Integers) -> list[int]:
    """Groups of rows that leave no room together, but would if any one of them were dropped.

    `groups` numbers the rows of A, then those of A_eq. Low numbers are dropped first, so they are
    the least likely to be blamed. The list is empty if the polytope has room.
    """
    suspects = set(groups[_blocking_rows(polytope)].tolist())
    for group in sorted(suspects)[:_MOST_SOLVES]:
        if group not in suspects:
            continue
        kept = np.isin(groups, list(suspects - {group}))
        walls, equalities = np.split(kept, [polytope.b.size])
        rest = Polytope(
            polytope.A[walls],
            polytope.b[walls],
            polytope.A_eq[equalities],
            polytope.b_eq[equalities],
        )
        suspects = set(groups[kept][_blocking_rows(rest)].tolist()) or suspects
    return sorted(suspects)


def _blocking_rows(polytope: Polytope) -> Integers:
    """The rows that keep the largest ball from having any size; none if it has some."""
    x, radius = cvxpy.Variable(polytope.variables), cvxpy.Variable()
    norms = row_norms(polytope.A)
    rows = [polytope.A @ x + radius * norms <= polytope.b] if polytope.b.size else []
    rows += [polytope.A_eq @ x == polytope.b_eq] if polytope.b_eq.size else []
    _solve(cvxpy.Maximize(radius), [*rows, radius <= 1])
    if radius.value is None:
        return np.arange(polytope.b.size + polytope.b_eq.size)
    if radius.value > _NO_ROOM:
        return np.empty(0, dtype=int)
    force = np.abs(np.hstack([row.dual_value for row in rows]))
    force *= np.append(norms, row_norms(polytope.A_eq))
    return np.flatnonzero(force > 1e-7 * force.max())


def _is_unbounded(A: Sparse) -> bool:
    """Whether some direction runs along every wall, or away from some and towards none."""
    if not spans_space(A.toarray()):
        return True
    retreat = -A @ cvxpy.Variable(A.shape[1])
    total = cvxpy.sum(retreat)
    return _solve(cvxpy.Maximize(total), [retreat >= 0, total <= 1]) > 0.5


def _solve(objective: cvxpy.Maximize, rows: list[cvxpy.Constraint]) -> float:
    problem = cvxpy.Problem(objective, rows)
    with warnings.catch_warnings(action="ignore"):
        for solver in (cvxpy.CLARABEL, cvxpy.HIGHS):
            with contextlib.suppress(cvxpy.SolverError, ValueError):
                return float(problem.solve(solver=solver))
    raise PolytopeError(_BADLY_SCALED)
