"""Linear programs that say why a polytope cannot be sampled. cvxpy loads only on this path."""

import warnings

import cvxpy
import numpy as np

from freeform.arrays import Integers, row_norms
from freeform.sampling.polytope import (
    EmptyPolytopeError,
    Polytope,
    PolytopeError,
    UnboundedPolytopeError,
)
from freeform.sampling.reduction import Reduced

_NO_ROOM = 1e-8
"""A polytope that cannot hold a ball of this radius is flat, as far as the solver can tell."""


def explain(reduced: Reduced) -> PolytopeError:
    """The error for a polytope in which no centre was found."""
    polytope = Polytope(reduced.A, reduced.b)
    if not _blocking_rows(polytope).size:
        return UnboundedPolytopeError(
            "the polytope is unbounded, so it has no uniform distribution: add rows that limit it"
        )
    return EmptyPolytopeError(
        "the polytope is empty, or flat: no point is strictly inside all rows of A x <= b "
        "(an equality belongs in A_eq)"
    )


def conflict(polytope: Polytope, groups: Integers) -> list[int]:
    """Groups of rows that leave no room together, but would if any one of them were dropped.

    `groups` numbers the rows of A, then those of A_eq. Low numbers are dropped first, so they are
    the least likely to be blamed. The list is empty if the polytope has room.
    """
    suspects = set(groups[_blocking_rows(polytope)].tolist())
    for group in sorted(suspects):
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
    problem = cvxpy.Problem(cvxpy.Maximize(radius), [*rows, radius <= 1])
    with warnings.catch_warnings(action="ignore"):
        try:
            problem.solve(solver=cvxpy.CLARABEL)
        except cvxpy.SolverError:
            problem.solve(solver=cvxpy.HIGHS)
    if radius.value is None:
        return np.arange(polytope.b.size + polytope.b_eq.size)
    if radius.value > _NO_ROOM:
        return np.empty(0, dtype=int)
    force = np.abs(np.hstack([row.dual_value for row in rows]))
    force *= np.append(norms, row_norms(polytope.A_eq))
    return np.flatnonzero(force > 1e-7 * force.max())
