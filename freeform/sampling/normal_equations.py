"""Factor A' diag(w) A, again and again, for one mostly sparse A and changing weights w."""

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas, lapack

from freeform.arrays import Floats, Sparse

# Below this share of its diagonal entry, a pivot has lost half of its digits.
_WEAKEST_PIVOT = 1e-9


class NormalEquations:
    """Holds H = A' diag(w) A in factored form.

    Short rows are summed entry by entry and long ones by BLAS. Forming H squares the condition
    number, so when it grows too large the rows are rewritten, densely, in axes where H is the
    identity. That is slower, but keeps needles and thin slabs exact.
    """

    def __init__(self, A: Sparse) -> None:
        self._count, self._dimension = A.shape
        self._axes: Floats | None = None
        self._A: Sparse | Floats = A
        self._is_long = np.diff(A.indptr) > min(self._dimension / 8, 32)
        self._long = A[self._is_long].toarray()
        self._pairs = _entry_products(A[~self._is_long])

    def factor(self, weights: Floats) -> None:
        """Raises LinAlgError if the rows leave some direction free."""
        for _ in range(3):
            H = (self._pairs.T @ weights[~self._is_long]).reshape(self._dimension, -1).T
            scaled = self._long * np.sqrt(weights[self._is_long, None])
            if scaled.size:
                H = blas.dsyrk(1.0, scaled.T, beta=1.0, c=H, overwrite_c=True)
            diagonal = H.diagonal().copy()
            np.fill_diagonal(H, diagonal * (1 + 1e-13))
            self._upper, failed = lapack.dpotrf(H, overwrite_a=True)
            if failed:
                break
            if (self._upper.diagonal() ** 2 / diagonal).min() > _WEAKEST_PIVOT:
                return
            self._change_axes()
        raise np.linalg.LinAlgError("the rows do not span the space")

    def solve(self, forces: Floats) -> tuple[Floats, Floats]:
        """z = H^-1 A' forces, and A z."""
        z = linalg.cho_solve((self._upper, False), self._A.T @ forces, check_finite=False)
        return (z if self._axes is None else self._axes @ z), self._A @ z

    def row_variances(self) -> Floats:
        """The diagonal of A H^-1 A'."""
        variances = np.empty(self._count)
        inverse = lapack.dtrtri(self._upper)[0]
        whitened = blas.dtrmm(1.0, inverse, self._long.T, trans_a=True)
        variances[self._is_long] = np.einsum("ij,ij->j", whitened, whitened)
        if self._pairs.nnz:
            covariance = lapack.dlauum(inverse, overwrite_c=True)[0]
            # Only one triangle is stored, so the diagonal must count half.
            np.fill_diagonal(covariance, covariance.diagonal() / 2)
            variances[~self._is_long] = 2 * (self._pairs @ covariance.T.ravel())
        return variances

    def root(self) -> Floats:
        """A matrix T with T T' = H^-1."""
        inverse = lapack.dtrtri(self._upper)[0]
        return inverse if self._axes is None else self._axes @ inverse

    def _change_axes(self) -> None:
        rows = self._A if isinstance(self._A, np.ndarray) else self._A.toarray()
        # Whitening would turn the round-off along a free direction into walls.
        if self._axes is None and not spans_space(rows):
            raise np.linalg.LinAlgError("the rows do not span the space")
        self._axes = self.root()
        self._A = self._long = linalg.solve_triangular(self._upper, rows.T, trans="T").T
        self._is_long = np.ones(self._count, dtype=bool)
        self._pairs = sparse.csr_array((0, self._dimension**2))


def spans_space(rows: Floats) -> bool:
    scales = np.linalg.norm(rows, axis=0)
    return bool(scales.all() and np.linalg.matrix_rank(rows / scales) == rows.shape[1])


def _entry_products(A: Sparse) -> Sparse:
    """Row i holds one triangle of the outer product of row i of A with itself, flattened."""
    A.sort_indices()
    lengths = np.diff(A.indptr)
    row_start = np.repeat(A.indptr[:-1], lengths)
    partners = np.arange(A.nnz) - row_start + 1
    first = np.repeat(np.arange(A.nnz), partners)
    second = np.arange(first.size) - np.repeat(np.cumsum(partners) - partners - row_start, partners)
    columns = A.indices[first].astype(np.int64) * A.shape[1] + A.indices[second]
    starts = np.append(0, np.cumsum(lengths * (lengths + 1) // 2))
    products = A.data[first] * A.data[second]
    return sparse.csr_array((products, columns, starts), shape=(A.shape[0], A.shape[1] ** 2))
