"""Names for the array types that the packages pass to each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

type Floats = NDArray[np.floating[Any]]
type Complexes = NDArray[np.complexfloating[Any, Any]]
type Flags = NDArray[np.bool_]
type Integers = NDArray[np.integer[Any]]
type Sparse = sparse.csr_array
type MatrixLike = ArrayLike | sparse.sparray | sparse.spmatrix


def as_sparse(matrix: MatrixLike) -> Sparse:
    """A float64 CSR copy of a dense or sparse matrix; a vector becomes one row."""
    if not sparse.issparse(matrix):
        # SciPy's own route, by way of another format, is three times slower on small matrices.
        dense = np.atleast_2d(np.asarray(matrix, dtype=float))
        if dense.ndim == 2:
            row, column = dense.nonzero()
            starts = np.searchsorted(row, np.arange(len(dense) + 1))
            return sparse.csr_array((dense[row, column], column.copy(), starts), dense.shape)
    rows = sparse.csr_array(matrix, dtype=float, copy=True)
    return rows if rows.ndim == 2 else sparse.csr_array(rows.reshape(1, -1))


def row_norms(matrix: Sparse) -> Floats:
    return np.sqrt(matrix.multiply(matrix).sum(axis=1))


def scale_rows(matrix: Sparse, factors: Floats) -> Sparse:
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape, copy=True)


def middles(edges: Floats) -> Floats:
    return (edges[1:] + edges[:-1]) / 2


def box_distance(offsets: Complexes) -> Floats:
    """The larger of |x| and |y|, for offsets x + iy."""
    return np.maximum(np.abs(offsets.real), np.abs(offsets.imag))


def to_nearest(points: Complexes, others: Complexes) -> Floats:
    """From each point to the nearest of the others; infinite if there are none."""
    return np.abs(points[:, None] - others).min(axis=1, initial=np.inf)


def select[Arrays: tuple[NDArray[Any], ...]](
    arrays: Arrays, which: slice | Flags | Integers
) -> Arrays:
    """Index the last axis of every array in a named tuple."""
    return type(arrays)(*(part[..., which] for part in arrays))


def join[Arrays: tuple[NDArray[Any], ...]](groups: Sequence[Arrays]) -> Arrays:
    """Concatenate named tuples of arrays along their last axis."""
    return type(groups[0])(*(np.concatenate(parts, -1) for parts in zip(*groups, strict=True)))


def slices(length: int, step: int) -> list[slice]:
    """Pieces of an axis, for work whose memory must not grow with the whole."""
    step = max(step, 1)
    return [slice(start, start + step) for start in range(0, length, step)]
