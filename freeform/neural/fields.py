"""Find the sources in a wide field, and cut a stamp round each."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from freeform.arrays import Floats
from freeform.frame import Frame

_CUTOUT_WIDTHS, _CUTOUT_SIDE = (20, 36), 256
_TILE = 1024
_FINEST = 0.08
"""Smaller pixels are binned for the search, in arcsec."""
_CORE, _SURROUND, _APART = 0.25, 1.2, 1.1
"""In arcsec: the sigmas of the two Gaussians, and the side of a square that has one peak."""
_THRESHOLD = 7
_MAD = 1.4826


def is_wide(frame: Frame) -> bool:
    """Whether it is larger than the cutouts that archives give of one object."""
    is_large = max(frame.pixels.shape[1:]) > _CUTOUT_SIDE
    return frame.width > _CUTOUT_WIDTHS[not is_large]


def peaks(frame: Frame) -> Iterator[tuple[int, int]]:
    """The column and the row of each source. One tile is in memory at a time."""
    binning = max(int(_FINEST / frame.scale), 1)
    scale, tile = frame.scale * binning, _TILE * binning
    margin = math.ceil(3 * _SURROUND / scale) * binning
    _, rows, columns = frame.pixels.shape
    for top, left in itertools.product(range(0, rows, tile), range(0, columns, tile)):
        down, across = (slice(max(at - margin, 0), at + tile + margin) for at in (top, left))
        each = [_significance(band[down, across], binning, scale) for band in frame.pixels]
        height = np.sum(each, axis=0) / len(each) ** 0.5
        highest = ndimage.maximum_filter(height, max(round(_APART / scale) | 1, 3))
        for row, column in np.argwhere((height == highest) & (height > _THRESHOLD)).tolist():
            row, column = (
                at * binning + binning // 2 + part.start
                for at, part in ((row, down), (column, across))
            )
            if top <= row < top + tile and left <= column < left + tile:
                yield column, row


def cut(frame: Frame, pixel: Sequence[int], width: float) -> tuple[Frame, tuple[float, float]]:
    """A little over `width` arcsec across, and where that pixel lies in it."""
    column, row = pixel
    reach = math.ceil(width / 2 / min(frame.scales)) + 1
    top, left = max(row - reach, 0), max(column - reach, 0)
    pixels = frame.pixels[:, top : row + reach + 1, left : column + reach + 1]
    return frame._replace(pixels=pixels), (column - left, row - top)


def _significance(pixels: Floats, binning: int, scale: float) -> Floats:
    """Of a difference of Gaussians, which is blind to the sky and to bright galaxies' wings."""
    rows, columns = (side // binning for side in pixels.shape)
    with np.errstate(all="ignore"):
        image = pixels[: rows * binning, : columns * binning].astype(np.float32)
        image[(image == 0) | np.isinf(image)] = np.nan
        image = image.reshape(rows, binning, columns, binning).mean(axis=(1, 3))
    known = np.isfinite(image)
    if not known.any():
        return np.zeros(image.shape, np.float32)
    image = np.where(known, image - np.median(image[known][::5]), 0)
    core, surround = (
        ndimage.gaussian_filter(image, max(sigma / scale, least), truncate=3)
        for sigma, least in ((_CORE, 0.9), (_SURROUND, 4))
    )
    detail = core - surround
    noise = _MAD * np.median(np.abs(detail[known][::5]))
    return detail / noise if noise > 0 else np.zeros(image.shape, np.float32)
