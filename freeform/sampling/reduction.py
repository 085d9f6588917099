"""Solve a polytope's equalities, and drop the rows that then say nothing new."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from freeform.arrays import Floats, Integers, Sparse, row_norms, scale_rows
from freeform.sampling.polytope import EmptyPolytopeError, Polytope

_ROUND_OFF = 1e-12


@dataclass(frozen=True)
class Reduced:
    """The points x = origin + basis z with A z <= b. Rows of A have unit length."""

    origin: Floats
    basis: Sparse
    A: Sparse
    b: Floats
    rows: Integers
    """Which row of the polytope each row of A came from."""


def reduce(polytope: Polytope) -> Reduced:
    origin, basis = _solve_equalities(polytope.A_eq, polytope.b_eq)
    A, b = polytope.A @ basis, polytope.b - polytope.A @ origin
    norms = row_norms(A)
    constant = norms <= _ROUND_OFF * row_norms(polytope.A)
    size = np.abs(polytope.b) + abs(polytope.A) @ np.abs(origin)
    if (b < -1e3 * _ROUND_OFF * size)[constant].any():
        raise EmptyPolytopeError("the polytope is empty: one of its rows can never hold")
    rows = np.flatnonzero(~constant)
    A, b = scale_rows(A[rows], 1 / norms[rows]), b[rows] / norms[rows]
    distinct = _tightest_of_each_direction(A, b)
    return Reduced(origin, basis, A[distinct], b[distinct], rows[distinct])


def _solve_equalities(A_eq: Sparse, b_eq: Floats) -> tuple[Floats, Sparse]:
    """Express a few pivot variables by the others, which keeps sparse rows sparse."""
    count = A_eq.shape[1]
    origin = np.zeros(count)
    if not b_eq.size:
        return origin, sparse.eye_array(count, format="csr")
    norms = row_norms(A_eq)
    norms[norms == 0] = 1
    rows, values = A_eq.toarray() / norms[:, None], b_eq / norms
    q, r, order = linalg.qr(rows, mode="economic", pivoting=True)
    rank = int((np.abs(np.diag(r)) > _ROUND_OFF).sum())
    solved = np.linalg.solve(
        r[:rank, :rank], np.column_stack([q.T[:rank] @ values, r[:rank, rank:]])
    )
    origin[order[:rank]] = solved[:, 0]
    if np.abs(rows @ origin - values).max() > 1e3 * _ROUND_OFF * np.abs(values).max():
        raise EmptyPolytopeError("the polytope is empty: its equalities contradict each other")
    # A variable that the equalities fix must come out constant, not as round-off noise.
    pivots = np.where(np.abs(solved[:, 1:]) > 1e-2 * _ROUND_OFF, -solved[:, 1:], 0)
    basis = sparse.vstack([sparse.csr_array(pivots), sparse.eye_array(count - rank)], format="csr")
    return origin, basis[np.argsort(order)]


def _tightest_of_each_direction(A: Sparse, b: Floats) -> Integers:
    """Repeats are found by two fixed projections, which costs far less than comparing rows."""
    probes = np.random.default_rng(0).normal(size=(A.shape[1], 2))
    by_limit = np.argsort(b, kind="stable")
    signature = np.round(A @ probes, 14) @ np.array([1, 1j])
    return np.sort(by_limit[np.unique(signature[by_limit], return_index=True)[1]])
