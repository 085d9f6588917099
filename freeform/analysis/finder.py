"""Solve the lens equation for every image, in many models at once.

A ray's miss is where it lands less where the source is: the slope of the arrival surface. A square
is dropped when its misses cannot reach zero, handed to Newton's method when they are so nearly
linear that it holds one root at most, and otherwise split in four.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from freeform.analysis.cells import NODES, QUARTERS, Cells, covering
from freeform.arrays import Complexes, Flags, Floats, Integers, box_distance, join, select, slices
from freeform.errors import InputError
from freeform.mass import Grid
from freeform.mass.deflector import Deflector

# A quarter bends 0.25 times as much as its square if the lens is smooth, and 0.53 at a corner.
_SAFETY = 1.0
_NEARLY_LINEAR = 0.2
_CLEAR_OF_CORNER = 0.25
_MOST_SPLITS = 22
_NEWTON_STEPS = 10
_SAME_ROOT = 1e-8
_MODELS_AT_ONCE = 1000
_CELLS_AT_ONCE = 128
_SQUARES_AT_ONCE = 4096
_MOST_SQUARES = 10**6
_IS_NEW = (NODES.real == 0) | (NODES.imag == 0)


class _Squares(NamedTuple):
    """Squares still to be searched, each for one model. `miss` is (3, 3, square)."""

    model: Integers
    centre: Complexes
    size: Floats
    miss: Complexes


class _Patch(NamedTuple):
    """A bilinear map of [-1, 1]^2: middle + s along_x + t along_y, give or take `twist`."""

    middle: Complexes
    along_x: Complexes
    along_y: Complexes
    twist: Floats

    @classmethod
    def through(cls, corners: Complexes, step: int) -> _Patch:
        """One for each square of side `step` in a lattice of values."""
        left, right = corners[:-step:step, ::step], corners[step::step, ::step]
        level, rise = (right + left) / 4, (right - left) / 4
        twist = np.abs(rise[:, 1:] - rise[:, :-1])
        middle, along_y = level[:, 1:] + level[:, :-1], level[:, 1:] - level[:, :-1]
        return cls(middle, rise[:, 1:] + rise[:, :-1], along_y, twist)

    @property
    def area(self) -> Floats:
        return _cross(self.along_x, self.along_y)

    def reaches_zero(self, slack: Floats) -> Flags:
        middle, along_x, along_y, twist = self
        slack, area = slack + twist, np.abs(self.area)
        width, height = np.abs(along_x), np.abs(along_y)
        return (
            (np.abs(_cross(middle, along_x)) <= area + slack * width)
            & (np.abs(_cross(middle, along_y)) <= area + slack * height)
            & (np.abs(middle) <= width + height + slack)
        )


def solve(deflector: Deflector, source: Complexes, grid: Grid) -> tuple[Integers, Complexes]:
    """Each image's model and position, given each model's source. Points are x + iy.

    The search starts on the tiles of `grid`, which must be fine enough to show the lens's features.
    """
    models, points = [], []
    for some in slices(len(deflector), _MODELS_AT_ONCE):
        search = _Search(deflector.select(some), source[some], grid)
        model, point = _distinct(*search.roots(), _SAME_ROOT * grid.radius)
        models.append(model + some.start)
        points.append(point)
    return np.concatenate(models), np.concatenate(points)


class _Search(NamedTuple):
    deflector: Deflector
    source: Complexes
    grid: Grid

    def roots(self) -> tuple[Integers, Complexes]:
        cells = covering(self.grid, self.deflector, self.source)
        squares = join(list(self._first_squares(cells)))
        found: list[tuple[Integers, Complexes]] = []
        for splits_left in range(_MOST_SPLITS, -1, -1):
            if squares.size.size > _MOST_SQUARES:
                raise InputError("the source is imaged as a whole ring, not as points; move it")
            if not squares.size.size:
                break
            squares = join(
                [
                    self._narrow(select(squares, some), found, last=not splits_left)
                    for some in slices(squares.size.size, _SQUARES_AT_ONCE)
                ]
            )
        model, point = map(np.concatenate, zip(*found, strict=True))
        return model, point

    def _first_squares(self, cells: Cells) -> Iterator[_Squares]:
        """The models share these squares, so one matrix gives all their misses."""
        for some in slices(cells.size.size, _CELLS_AT_ONCE):
            centre, size = select(cells, some)
            nodes = centre + NODES[..., None] * size
            _, first, node = np.unique(
                np.round(nodes / self.grid.tile, 12), return_index=True, return_inverse=True
            )
            distinct = nodes.ravel()[first]
            miss = distinct[:, None] - self.source - self.deflector.deflections(distinct)
            cell, model = np.nonzero(_may_reach_zero(miss, node))
            yield _Squares(model, centre[cell], size[cell], miss[node[..., cell], model])

    def _narrow(
        self, squares: _Squares, found: list[tuple[Integers, Complexes]], last: bool
    ) -> _Squares:
        """Add the roots that are certain to `found`, and return the quarters that are not."""
        bend = _bend(squares.miss)
        live = _Patch.through(squares.miss, 1).reaches_zero(_SAFETY * bend)
        whole = _Patch._make(part[0, 0] for part in _Patch.through(squares.miss, 2))
        stretch = np.hypot(np.abs(whole.along_x), np.abs(whole.along_y))
        is_linear = (bend + whole.twist) * stretch < _NEARLY_LINEAR * 2 * np.abs(whole.area)
        is_likely = whole.reaches_zero(bend / 4)
        tried = np.flatnonzero(live.any(axis=(0, 1)) & (is_linear & is_likely | last))

        model, centre, size, _ = select(squares, tried)
        patch = select(whole, tried)
        turn = _cross(patch.along_y, patch.middle) + 1j * _cross(patch.middle, patch.along_x)
        guess = centre + (0 if last else turn / patch.area * size / 2)
        root, determinant = self._newton(model, guess)
        is_inside = box_distance(root - centre) < size / 2 + _SAME_ROOT * self.grid.radius
        settled = is_inside & (determinant * patch.area > 0)
        # The spike at a tile's corner can hide two more roots from a square much larger than it.
        settled &= self.grid.corner_distance(root) > _CLEAR_OF_CORNER * size
        kept = np.isfinite(determinant) if last else settled
        found.append((model[kept], root[kept]))
        live[..., tried[settled]] = False
        return self._quarters(squares, *np.nonzero(live & (not last)))

    def _quarters(self, squares: _Squares, i: Integers, j: Integers, parent: Integers) -> _Squares:
        model, size = squares.model[parent], squares.size[parent] / 2
        centre = squares.centre[parent] + QUARTERS[i, j] * 2 * size
        miss = np.empty((3, 3, parent.size), complex)
        step_x, step_y = np.indices((2, 2))[..., None]
        miss[::2, ::2] = squares.miss[i + step_x, j + step_y, parent]
        # Points of one model go together, to keep its tiles in the cache.
        points = centre[:, None] + NODES[_IS_NEW] * size[:, None]
        rays = points - self.deflector.at(model[:, None], points).deflection
        miss[_IS_NEW] = rays.T - self.source[model]
        return _Squares(model, centre, size, miss)

    def _newton(self, model: Integers, guess: Complexes) -> tuple[Complexes, Floats]:
        """Where each guess leads, and the determinant there; that is NaN if it is no root."""
        root, determinant = guess.copy(), np.full(guess.size, np.nan)
        moving = np.arange(guess.size)
        for _ in range(_NEWTON_STEPS):
            fields = self.deflector.at(model[moving], root[moving])
            miss = root[moving] - fields.deflection - self.source[model[moving]]
            with np.errstate(divide="ignore", invalid="ignore"):
                step = fields.magnified(miss)
            root[moving] -= step
            arrived = np.abs(step) < _SAME_ROOT / 4 * self.grid.radius
            determinant[moving[arrived]] = fields.determinant[arrived]
            moving = moving[~arrived & np.isfinite(step)]
            if not moving.size:
                break
        return root, determinant


def _may_reach_zero(miss: Complexes, node: Integers) -> Flags:
    """A quick first sieve, for `miss` (point, model) and the 3 x 3 `node`s of each cell."""
    parts = np.ascontiguousarray(miss, np.complex64).view(np.float32)[node.reshape(9, -1)]
    low, high = parts.min(axis=0), parts.max(axis=0)
    near = np.abs(high + low) <= (1 + 2 * _SAFETY) * (high - low)
    return near[:, ::2] & near[:, 1::2]


def _bend(miss: Complexes) -> Floats:
    """How far the middle nodes lie from the lines between their neighbours."""
    in_x, in_y = miss[0] + miss[2] - 2 * miss[1], miss[:, 0] + miss[:, 2] - 2 * miss[:, 1]
    return (np.abs(in_x).max(axis=0) + np.abs(in_y).max(axis=0)) / 2


def _distinct(model: Integers, point: Complexes, within: float) -> tuple[Integers, Complexes]:
    """Neighbouring squares can lead to the same root."""
    # Sorted along a slant, so that images which mirror each other do not interleave.
    order = np.lexsort(((point * np.exp(1j)).real, model))
    model, point = model[order], point[order]
    is_new = (np.diff(model, prepend=-1) > 0) | (np.abs(np.diff(point, prepend=0)) > within)
    return model[is_new], point[is_new]


def _cross(first: Complexes, second: Complexes) -> Floats:
    return (first.conj() * second).imag
