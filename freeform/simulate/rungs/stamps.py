"""A galaxy's picture as a source, at any size and brightness."""

import cmath
import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from freeform.arrays import Complexes, Floats
from freeform.errors import InputError
from freeform.simulate.rungs.optics import taper
from freeform.simulate.rungs.rendering import Light

_MAD_TO_SIGMA = 1.4826
_LEAST_SIDE = 16
_SMOOTHING = 1.5
"""In pixels, for finding the galaxy and its edge."""
_LEAST_SIGNAL = 10
"""The smoothed peak, over the smoothed sky's noise."""
_R_HALF = 1.5, 40
"""In pixels. A larger galaxy is binned: its detail would be far finer than the frame's."""


class Stamp(NamedTuple):
    name: str
    pixels: Floats
    """Of unit sum."""
    centre: complex
    """Column + i row."""
    r_half: float
    """In pixels."""

    @classmethod
    def about(cls, name: str, pixels: Floats, centre: complex) -> Stamp:
        """Of a picture that holds the galaxy alone."""
        rows, columns = np.indices(pixels.shape)
        radius = np.abs(columns + 1j * rows - centre)
        r_half = float(np.quantile(radius, 0.5, weights=pixels, method="inverted_cdf"))
        return cls(name, (pixels / pixels.sum()).astype(np.float32), centre, r_half)

    def light(self, flux: float, r_eff: float, angle: float, centre: complex) -> Light:
        """Turned by `angle` degrees, with half of `flux` within `r_eff` of `centre`."""
        to_pixels = cmath.rect(self.r_half / r_eff, -math.radians(angle))
        pixels = self.pixels * (flux * abs(to_pixels) ** 2)

        def light(points: Complexes) -> Floats:
            places = (points - centre) * to_pixels + self.centre
            # Unfiltered, a spline keeps the flux and is nowhere negative.
            at = places.imag, places.real
            return ndimage.map_coordinates(pixels, at, order=2, prefilter=False)

        return light


def cleaned(name: str, pixels: Floats, origin: str) -> Stamp:
    """The brightest galaxy in the middle, less the sky, its neighbours and most of the noise."""
    if min(pixels.shape) < _LEAST_SIDE:
        raise InputError(f"{origin} is too small: the least is {_LEAST_SIDE} pixels across")
    pixels = pixels - np.median(_border(pixels))
    smooth = ndimage.gaussian_filter(pixels, _SMOOTHING)
    noise = max(_spread(_border(smooth)), 1e-6 * smooth.max())
    middle = tuple(slice(side // 4, side - side // 4) for side in pixels.shape)
    if smooth[middle].max() <= _LEAST_SIGNAL * noise:
        raise InputError(f"{origin} shows no galaxy well above the noise in its middle half")
    inner = np.unravel_index(smooth[middle].argmax(), smooth[middle].shape)
    row, column = (int(at + part.start) for at, part in zip(inner, middle, strict=True))

    islands, _ = ndimage.label(smooth > 1.5 * noise)
    own = ndimage.gaussian_filter((islands == islands[row, column]).astype(float), 2 * _SMOOTHING)
    # Each pixel keeps its own detail as far as the galaxy there stands above the noise.
    trust = smooth**2 / (smooth**2 + (5 * _spread(_border(pixels)) + noise) ** 2)
    galaxy = (smooth + trust * (pixels - smooth)).clip(0) * np.minimum(2 * own, 1)
    galaxy *= taper(pixels.shape)

    down, across = ndimage.find_objects((galaxy > 0).astype(int))[0]
    centre = _summit(smooth, row, column) - complex(across.start, down.start)
    stamp = Stamp.about(name, galaxy[down, across], centre)
    if stamp.r_half < _R_HALF[0]:
        raise InputError(f"{origin} shows a point, not a galaxy: half its light is in a few pixels")
    return _binned(stamp, math.ceil(stamp.r_half / _R_HALF[1]))


def _border(pixels: Floats) -> Floats:
    width = min(pixels.shape) // 10
    is_border = np.ones(pixels.shape, bool)
    is_border[width:-width, width:-width] = False
    return pixels[is_border]


def _spread(values: Floats) -> float:
    return _MAD_TO_SIGMA * float(np.median(np.abs(values - np.median(values))))


def _summit(smooth: Floats, row: int, column: int) -> complex:
    near = smooth[row - 1 : row + 2, column - 1 : column + 2]
    down, across = ndimage.center_of_mass(near - near.min() + 1e-9 * near.max())
    return complex(column - 1 + across, row - 1 + down)


def _binned(stamp: Stamp, factor: int) -> Stamp:
    pixels = stamp.pixels
    for axis in (0, 1):
        pixels = np.add.reduceat(pixels, np.arange(0, pixels.shape[axis], factor), axis)
    centre = (stamp.centre - (factor - 1) / 2 * (1 + 1j)) / factor
    return Stamp(stamp.name, pixels, centre, stamp.r_half / factor)
