"""The passes over a stamp's pixels, compiled: in NumPy they take longer than the network does."""

import numpy as np

from freeform.arrays import Floats, Integers
from freeform.compiling import compiled, inlined

_SIGMA, _REACH = 2, 8
"""Of the smoothing, in pixels."""
_TAPS = np.exp(-((np.arange(-_REACH, _REACH + 1) / _SIGMA) ** 2) / 2)
_TAPS = (_TAPS / _TAPS.sum()).astype(np.float32)
_F = np.float32


def stretch(stamps: Floats, sky: Floats, unit: Floats) -> None:
    """In place: each band becomes arcsinh((pixels - sky) / unit), and NaN becomes 0."""
    flat = stamps.reshape(len(stamps), -1)
    _before_logarithm(flat, flat.view(np.uint32) & 0x7FFFFFFF, np.array([sky, unit], np.float32))
    np.log(stamps, out=stamps)


@compiled
def sharpened(stamps: Floats) -> Floats:
    """Arcs are faint ripples on a galaxy, which a network would be slow to learn to see.

    The gain rises where the stretch has damped the noise. Stamps are square.
    """
    side = stamps.shape[1]
    out = np.empty_like(stamps)
    wide = side + 2 * _REACH
    padded, across = np.empty(wide * wide + 2 * _REACH, _F), np.empty(wide * wide, _F)
    smooth = np.empty(side * wide, _F)
    for band in range(len(stamps)):
        # Mirrored at the edges and laid out flat, each blur is one long loop.
        for row in range(wide):
            source, target = stamps[band, _mirrored(row - _REACH, side)], padded[row * wide :]
            for column in range(side):
                target[column + _REACH] = source[column]
            for column in range(_REACH):
                target[_REACH - 1 - column] = source[column]
                target[_REACH + side + column] = source[side - 1 - column]
        padded[wide * wide :] = 0
        _blur(padded, 1, across)
        _blur(across, wide, smooth)
        for row in range(side):
            source, around, target = stamps[band, row], smooth[row * wide :], out[band, row]
            for column in range(side):
                gain = _F(1.5) * (_F(1) + min(max(around[column], _F(0)), _F(3)))
                detail = _tanh(gain * (source[column] - around[column]))
                target[column] = _F(0.5) * source[column] + detail
    return out


@compiled
def _before_logarithm(flat: Floats, sizes: Integers, levels: Floats) -> None:
    """`sizes` are the pixels' bits without the sign, since compiled code cannot see NaN."""
    for band in range(len(flat)):
        own, bits, sky, unit = flat[band], sizes[band], levels[0, band], levels[1, band]
        for at in range(own.size):
            value = min(max((own[at] - sky) / unit, _F(-10)), _F(1e9))
            own[at] = _F(1) if bits[at] > 0x7F800000 else np.sqrt(value * value + _F(1)) + value


@compiled
def _blur(values: Floats, step: int, out: Floats) -> None:
    middle = values[_REACH * step :]
    for at in range(out.size):
        out[at] = _TAPS[_REACH] * middle[at]
    for tap in range(0, _REACH, 2):
        a, b = values[tap * step :], values[(2 * _REACH - tap) * step :]
        c, d = values[(tap + 1) * step :], values[(2 * _REACH - tap - 1) * step :]
        outer, inner = _TAPS[tap], _TAPS[tap + 1]
        for at in range(out.size):
            out[at] += outer * (a[at] + b[at]) + inner * (c[at] + d[at])


@inlined
def _mirrored(at: int, side: int) -> int:
    return -1 - at if at < 0 else min(at, 2 * side - 1 - at)


@inlined
def _tanh(value: np.float32) -> np.float32:
    """Lambert's continued fraction, which is right to 1e-4 and vectorises."""
    x = min(max(value, _F(-4.97)), _F(4.97))
    s = x * x
    above = x * (_F(135135) + s * (_F(17325) + s * (_F(378) + s)))
    return above / (_F(135135) + s * (_F(62370) + s * (_F(3150) + s * _F(28))))
