"""Named linear rows over a model's unknowns."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from freeform.arrays import Floats, MatrixLike, Sparse, as_sparse
from freeform.errors import InputError
from freeform.mass import Grid

UNKNOWNS = ("kappa", "shear", "perturber", "source", "H0")
_OWN_UNKNOWNS = ("sheet", "miss", "local", "dispersion")


@dataclass(frozen=True, eq=False)
class Rows:
    """The sum of terms[unknown] @ unknown is at most, or equal to, `limit`.

    The unknowns are `kappa` (one per tile), `shear` (gamma1, gamma2), `perturber` (one strength
    each), `source` (x, y of each source in turn) and `H0` (over 1 - kappa_ext, if the lens has
    one). The name stands for the rows in messages.
    """

    name: str
    terms: Mapping[str, Sparse]
    limit: Floats
    is_equality: bool = False

    @classmethod
    def at_most(cls, name: str, limit: ArrayLike, **terms: MatrixLike) -> Rows:
        return cls(name, *_checked(name, terms, limit))

    @classmethod
    def at_least(cls, name: str, limit: ArrayLike, **terms: MatrixLike) -> Rows:
        matrices, floor = _checked(name, terms, limit)
        return cls(name, {key: -matrix for key, matrix in matrices.items()}, -floor)

    @classmethod
    def equal(cls, name: str, limit: ArrayLike, **terms: MatrixLike) -> Rows:
        return cls(name, *_checked(name, terms, limit), is_equality=True)

    @classmethod
    def between(
        cls, name: str, low: float | None, high: float | None, **terms: MatrixLike
    ) -> list[Rows]:
        """None leaves an end open, and equal ends make an equality."""
        if low is not None and low == high:
            return [cls.equal(name, low, **terms)]
        ends = (cls.at_least, low), (cls.at_most, high)
        return [make(name, limit, **terms) for make, limit in ends if limit is not None]


type Prior = Rows | Iterable[Rows] | Callable[[Grid], Rows | Iterable[Rows]]
"""Rows, or a function that makes them for the grid in use."""


def _checked(
    name: str, terms: Mapping[str, MatrixLike], limit: ArrayLike
) -> tuple[dict[str, Sparse], Floats]:
    if not terms or not set(terms) <= {*UNKNOWNS, *_OWN_UNKNOWNS}:
        raise InputError(f"{name}: give terms in {', '.join(UNKNOWNS)} (found {list(terms)})")
    matrices = {key: as_sparse(matrix) for key, matrix in terms.items()}
    counts = {matrix.shape[0] for matrix in matrices.values()}
    limits = np.asarray(limit, dtype=float).ravel()
    if len(counts) > 1 or limits.size not in counts | {1}:
        raise InputError(f"{name}: the terms and the limit must have the same number of rows")
    if not all(np.isfinite(part).all() for part in (limits, *(m.data for m in matrices.values()))):
        raise InputError(f"{name}: holds a NaN or an infinity")
    return matrices, np.broadcast_to(limits, counts.pop())
