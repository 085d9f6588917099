"""The normal equations of one model's source, in compiled code and single precision.

Sizes are constants, so that the compiler can see that a cell's four knots do not overlap.
"""

import numpy as np

from freeform.arrays import Complexes, Floats
from freeform.compiling import compiled, inlined

SIDE = 23
"""Of the square of knots."""
_KNOTS = SIDE**2
_LANES = 16
"""Floats in a line of the cache."""
_LINE = -(-_KNOTS // _LANES) * _LANES
_WIDTH = 128
"""Of a strip. The sums over one stay in the cache."""
_STRIDE = _WIDTH + _LANES
"""Rows a power of two apart would crowd into a few lines of the cache."""


def strips_of(products: Floats) -> Floats:
    """Half of a symmetric matrix: strips of columns, end to end, each from the diagonal down."""
    strips = []
    for start in range(0, len(products), _WIDTH):
        part = products[start:, start : start + _WIDTH]
        strip = np.zeros((len(part), _WIDTH), np.float32)
        strip[:, : part.shape[1]] = part
        strip[:_WIDTH] /= 2
        strips.append(strip)
    return np.concatenate(strips)


@compiled
def normal_equations(strips: Floats, pulls: Floats, places: Complexes) -> tuple[Floats, Floats]:
    """M^T Q M and M^T `pulls`, where M interpolates bilinearly between the knots at `places`."""
    count, against = places.size, np.zeros(_KNOTS)
    corners, weights = np.empty(count, np.int64), np.empty((count, 4), np.float32)
    for i in range(count):
        column = min(max(int(places[i].real), 0), SIDE - 2)
        row = min(max(int(places[i].imag), 0), SIDE - 2)
        x, y = places[i].real - column, places[i].imag - row
        corners[i] = row * SIDE + column
        for k, weight in enumerate(((1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y)):
            weights[i, k] = weight
            against[corners[i] + k % 2 + k // 2 * SIDE] += weight * pulls[i]

    half, sums, line = _zeros(_KNOTS * _LINE), _zeros(_KNOTS * _STRIDE), _zeros(_LINE)
    rows, at = strips.reshape(-1), 0
    for start in range(0, count, _WIDTH):
        sums.fill(0)
        for i in range(start, count):
            _share(rows, at, _WIDTH, sums, _STRIDE, corners[i], weights, i)
            at += _WIDTH
        for i in range(start, min(start + _WIDTH, count)):
            for knot in range(_KNOTS):
                line[knot] = sums[np.uint64(knot * _STRIDE + i - start)]
            _share(line, 0, _LINE, half, _LINE, corners[i], weights, i)
    matrix = np.empty((_KNOTS, _KNOTS), np.float32)
    for i in range(_KNOTS):
        for j in range(_KNOTS):
            matrix[i, j] = half[i * _LINE + j] + half[j * _LINE + i]
    return matrix, against


@inlined
def _share(
    values: Floats,
    start: int,
    length: int,
    rows: Floats,
    stride: int,
    corner: int,
    weights: Floats,
    pixel: int,
) -> None:
    """Add a run of values to the rows of a pixel's four knots. Unsigned indices need no wrap."""
    a, b, c, d = weights[pixel, 0], weights[pixel, 1], weights[pixel, 2], weights[pixel, 3]
    first, row = np.uint64(start), np.uint64(corner * stride)
    for j in range(length):
        value = values[first + np.uint64(j)]
        rows[row + np.uint64(j)] += a * value
        rows[row + np.uint64(j + stride)] += b * value
        rows[row + np.uint64(j + SIDE * stride)] += c * value
        rows[row + np.uint64(j + (SIDE + 1) * stride)] += d * value


@inlined
def _zeros(size: int) -> Floats:
    """Starting on a line of the cache, so that no vector straddles two."""
    spare = np.zeros(size + _LANES, np.float32)
    skip = -np.int64(spare.ctypes.data // 4) % _LANES
    return spare[skip : skip + size]
