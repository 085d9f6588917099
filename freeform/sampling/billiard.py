"""Lay a rounded polytope out for the compiled walk, and run one chain on it."""

import numpy as np
from scipy import sparse

from freeform.arrays import Floats, Sparse, scale_rows
from freeform.sampling import kernels
from freeform.sampling.polytope import NormalRatios
from freeform.sampling.rounding import Rounding

_DURATION = 2.8
"""A flight's mean duration; in unit time, each coordinate moves about one standard deviation."""
_FAR = 4.5
"""Walls more standard deviations away than this are checked only at the end of a move."""
_LEGS = 4
"""How often a flight slices the weight afresh; once is too slow far out in its tail."""
_RIDGE = 1e-4
_BLOCK = 64
"""Walls are padded to a multiple of this, so that the SIMD loops have no scalar remainder."""


class Table:
    """What every chain shares, read-only.

    The rows are, in order: near walls, padding, the weight's numerators and denominators, more
    padding, and far walls. The Gram matrix covers all but the last.
    """

    def __init__(
        self, A: Sparse, b: Floats, weight: NormalRatios | None, rounding: Rounding
    ) -> None:
        self.centre, self.axes = rounding.centre, np.ascontiguousarray(rounding.axes)
        normals = A @ self.axes
        lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals))
        A, b = scale_rows(A, 1 / lengths), b / lengths
        distance = b - A @ self.centre
        self.walls = min(_round_up((distance < _FAR).sum() + 1, _BLOCK), _round_up(b.size, _BLOCK))
        near, far = np.split(np.argsort(distance, kind="stable"), [self.walls])
        near.sort()

        weight = weight or NormalRatios(np.empty((0, A.shape[1])), ())
        self.ratios = weight.count
        tracked = self.walls + _round_up(2 * self.ratios, 16)
        gaps = self.walls - near.size, tracked - self.walls - 2 * self.ratios
        padding = [sparse.csr_array((gap, A.shape[1])) for gap in gaps]
        self.A = sparse.vstack([A[near], padding[0], -weight.terms, padding[1], A[far]], "csr")
        self.b = np.concatenate(
            [b[near], np.ones(gaps[0]), weight.constants, np.ones(gaps[1]), b[far]]
        )
        # Unsigned indices spare numba its check for negative ones.
        self.indices = self.A.indices.astype(np.uint32), self.A.indptr.astype(np.uint32)
        # The axes are mostly triangular, so skipping their leading zeros halves what is read.
        self.first_entries = (np.argmax(self.axes != 0, axis=1) // 32 * 32).astype(np.uint32)
        self.normals = (self.A[:tracked] @ self.axes).astype(np.float32)
        self.gram = _aligned((tracked, tracked))
        np.matmul(self.normals, self.normals.T, out=self.gram)


class Chain:
    """One ball, with its own random numbers."""

    def __init__(self, table: Table, seed: np.random.SeedSequence) -> None:
        self._table = table
        self._random = np.random.default_rng(seed)
        slack = table.b - table.A @ table.centre
        self._state = np.zeros(table.axes.shape[1]), table.centre.copy(), slack
        self._centre = table.centre
        self._work = _aligned((4, len(table.gram)))
        self.variables = table.centre.size
        self.batch = int(np.clip(5e7 // table.normals.size, 8, 128))

    def advance(self, count: int, thinning: int) -> Floats:
        table = self._table
        variables, dimension = table.axes.shape
        # One fresh velocity cannot bring a skewed variable back from its tail, and the more
        # variables there are, the worse the worst of them is.
        flights = count * thinning * (2 if dimension < 300 else 3)
        velocities = self._random.standard_normal((flights, dimension), dtype=np.float32)
        durations = _DURATION * self._random.uniform(0.5, 1.5, flights)
        legs = _LEGS if table.ratios else 1
        depths = self._random.standard_exponential((flights, legs, table.ratios))
        draws = np.empty((count * thinning, variables))
        kernels.walk(
            (table.gram, table.normals, self._centre, table.axes, table.first_entries),
            (table.A.data, *table.indices, table.b),
            self._state,
            self._work,
            table.walls,
            (velocities, velocities @ table.normals.T, durations, depths),
            100 * dimension + 1000,
            draws,
        )
        return draws[thinning - 1 :: thinning]


class SlidingChain(Chain):
    """A ball in a slice that moves: the last of the equalities `A_eq` has a changing value."""

    def __init__(
        self, table: Table, seed: np.random.SeedSequence, A_eq: Sparse, value: float
    ) -> None:
        super().__init__(table, seed)
        self.value = self._first_value = value
        across = np.linalg.lstsq(A_eq.toarray(), np.eye(A_eq.shape[0])[-1])[0]
        # Of the ways across, take that which least disturbs the near walls and the numerators.
        walls, ratios, slack = table.walls, table.ratios, self._state[2]
        room = np.append(slack[:walls], slack[walls + ratios : walls + 2 * ratios])
        rows, rates = table.normals[: room.size] / room[:, None], (table.A @ across)[: room.size]
        stiffness = rows.T @ rows + _RIDGE * np.eye(rows.shape[1])
        self._drift = across - table.axes @ np.linalg.solve(stiffness, rows.T @ (rates / room))
        self._rates = table.A @ self._drift
        self._least = np.zeros(slack.size)
        self._least[walls : walls + ratios] = -np.inf

    def slide(self, value: float) -> bool:
        _, x, slack = self._state
        new_slack = slack - (value - self.value) * self._rates
        if (new_slack <= self._least).any():
            return False
        slack[:] = new_slack
        x += (value - self.value) * self._drift
        self._centre = self._table.centre + (value - self._first_value) * self._drift
        self.value = value
        return True

    def move(self, index: int, thinning: int) -> Floats:
        return self.advance(1, thinning)[0]


def _round_up(count: int, multiple: int) -> int:
    return -(-int(count) // multiple) * multiple


def _aligned(shape: tuple[int, int]) -> Floats:
    """float32 zeros that start on a cache line, so that no vector load straddles two."""
    size = shape[0] * shape[1]
    memory = np.zeros(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)
