"""Stand-ins for the arcs where there is no lens model: smooth blobs in the plane of the image."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from freeform.arrays import Complexes, Floats, to_nearest
from freeform.imaging.linear import Block
from freeform.imaging.window import Window

_UNDER = (0.65, 1.0, 2.0)
"""The widths of the blobs under a quasar, over the FWHM."""
_BROAD, _FINE = 1.8, 0.75
"""The spacings of the two lattices, over the FWHM."""
_OVERLAP = 0.65
"""A blob's width, over its lattice's spacing."""
_FINE_SHARE = 0.7
_CORE = 2.5
"""Clumps fade within this many FWHM of the lens, or they would hide its centre."""
_FADING = 3
"""Inside the ring, arcs fade as this power of the radius."""


def under(window: Window, quasars: Complexes, size: float) -> Block:
    """The host's nucleus, sheared. Each blob is even, so it says nothing of a quasar's place."""
    offsets = (window.places[window.used] - quasars[:, None]).astype(np.complex64) / window.fwhm
    blobs = []
    for width in _UNDER:
        w = offsets / width
        round_ = np.exp(-np.minimum(np.abs(w) ** 2 / 2, 30))
        blobs += [round_] * (width >= 1) + [round_ * (w**2).real, round_ * (w**2).imag]
    return Block(np.concatenate(blobs), size)


def broad(window: Window, left: Floats, lens: complex, quasars: Complexes, most: int) -> Block:
    """The ring. `left` is what the foreground leaves of each used pixel."""
    ring = np.abs(quasars - lens).mean() if quasars.size else window.side
    fading = np.minimum(np.abs(window.places - lens) / (ring + window.fwhm / 10), 1) ** _FADING
    sizes = fading * _typical(window, window.spread(left), _BROAD)
    return _lattice(window, sizes, sizes, _BROAD, most)


def fine(window: Window, left: Floats, lens: complex, quasars: Complexes, most: int) -> Block:
    """The host's clumps, of which those beside a quasar matter most."""
    square = window.spread(left)
    detail = square - _smoothed(window, square, _BROAD * _OVERLAP)
    fading = np.minimum(np.abs(window.places - lens) / (_CORE * window.fwhm), 1) ** 4
    sizes = _FINE_SHARE * fading * _typical(window, detail, _FINE)
    gaps = to_nearest(window.places.ravel(), np.append(quasars, lens)).reshape(sizes.shape)
    return _lattice(window, sizes, sizes / (gaps + window.fwhm), _FINE, most)


def _smoothed(window: Window, square: Floats, width: float) -> Floats:
    sums, weights = ndimage.gaussian_filter(
        np.array([square * window.used, window.used]), width * window.fwhm, axes=(1, 2)
    )
    return sums / np.maximum(weights, 0.05)


def _typical(window: Window, square: Floats, width: float) -> Floats:
    return np.sqrt(_smoothed(window, square**2, _OVERLAP * width))


def _lattice(window: Window, sizes: Floats, ranks: Floats, spacing: float, most: int) -> Block:
    """Gaussians at the `most` knots that rank highest."""
    spacing = max(spacing * window.fwhm, 1)
    knots, axis = np.arange(0, window.side - 1, spacing), np.arange(window.side)
    at = np.ix_(*[np.rint(knots).astype(int)] * 2)
    best = np.argsort(-ranks[at], axis=None)[: min(most, np.count_nonzero(ranks[at]))]
    squares = ((knots[:, None] - axis) / (_OVERLAP * spacing)) ** 2
    lines = np.where(squares < 30, np.exp(-squares.clip(0, 30) / 2), 0).astype(np.float32)
    (down, across), (rows, columns) = np.divmod(best, knots.size), np.nonzero(window.used)
    return Block(lines[down][:, rows] * lines[across][:, columns], sizes[at].ravel()[best] + 1e-30)


def patterns(
    offsets: Complexes, inner: float, outer: float, sizes: Mapping[int, float]
) -> tuple[Floats, Floats]:
    """Multipoles in overlapping rings, a factor of about 2 apart; and the size of each."""
    radii = np.maximum(np.abs(offsets), 1e-6)
    middles = np.arange(max(np.log2(outer / inner), 0) + 0.5)
    rings = np.exp(-(((np.log2(radii / inner) - middles[:, None]) / 0.7) ** 2) / 2)
    patterns, scales = [], []
    for order, size in sizes.items():
        wave = (offsets / radii) ** order
        for part in (wave.real, wave.imag)[: 1 + bool(order)]:
            patterns.append(rings * part)
            scales += [size] * middles.size
    return np.concatenate(patterns), np.array(scales)
