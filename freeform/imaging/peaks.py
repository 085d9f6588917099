"""A first look at a frame: its compact peaks, and its patches of broad light."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from freeform.arrays import Complexes, Floats
from freeform.psf import Psf

_FWHM = 2.355
_CLEAR = 6
"""A peak's signal over noise."""
_SPIKY = 0.002
"""Within its wings, a bright source has bumps of this share of its height."""
_WINGS = 5
"""How far they reach, in FWHM."""


class Peaks(NamedTuple):
    """Highest first."""

    places: Complexes
    """column + i row."""
    fluxes: Floats


def sharpened(image: Floats, fwhm: float) -> Floats:
    """Without what is much finer or broader than a point source."""
    narrow, wide = (ndimage.gaussian_filter(image, k * fwhm / _FWHM) for k in (0.5, 1))
    return narrow - wide


def compact(image: Floats, noise: Floats, star: Floats, fwhm: float, most: int) -> Peaks:
    """With the flux that each would have as a point. `star` is the image of a unit of flux."""
    heights = sharpened(filled(image, noise), fwhm)
    spike = np.pad(np.ones((1, 1)), math.ceil(2 * fwhm))
    errors = np.linalg.norm(sharpened(spike, fwhm)) * filled(noise, noise)
    errors += _SPIKY * ndimage.maximum_filter(heights.clip(0), int(2 * _WINGS * fwhm) + 1) / _CLEAR
    found = _maxima(heights, _CLEAR * errors, fwhm / 2, most)
    return found._replace(fluxes=found.fluxes / sharpened(star, fwhm).max())


def broad(image: Floats, noise: Floats, psf: Psf, points: Peaks, most: int) -> Peaks:
    """What is left when stars and thin arcs are planed off; `fluxes` are a pixel's."""
    left, reach = filled(image, noise), math.ceil(_WINGS * psf.fwhm)
    half = len(psf.kernel) // 2
    stamp = np.pad(psf.kernel, reach)[half : half + 2 * reach + 1, half : half + 2 * reach + 1]
    # The core is left to the opening, which a hole in a galaxy would spoil.
    wings = np.minimum(
        stamp, psf.at(1.3 * psf.fwhm * np.exp(0.25j * np.pi * np.arange(8)).astype(complex)).mean()
    )
    left = np.pad(left, reach)
    for place, flux in zip(np.rint(points.places), points.fluxes, strict=True):
        row, column = int(place.imag), int(place.real)
        left[row : row + 2 * reach + 1, column : column + 2 * reach + 1] -= flux * wings
    left = ndimage.gaussian_filter(left[reach:-reach, reach:-reach], psf.fwhm / 4)
    opened = ndimage.grey_opening(left, 2 * math.ceil(0.8 * psf.fwhm) + 1)
    heights = ndimage.gaussian_filter(opened, psf.fwhm / 2) - np.quantile(opened, 0.3)
    return _maxima(heights, float(np.median(noise[np.isfinite(noise)])), psf.fwhm, most)


def filled(values: Floats, noise: Floats) -> Floats:
    """Pixels that are left out take their neighbours' mean, so that they make no edges."""
    used = np.isfinite(noise)
    if used.all():
        return values
    sums, weights = (ndimage.gaussian_filter(np.where(used, part, 0), 1) for part in (values, 1.0))
    return np.where(used, values, (sums + 1e-3 * np.median(values[used])) / (weights + 1e-3))


def _maxima(heights: Floats, least: Floats | float, apart: float, most: int) -> Peaks:
    is_top = heights == ndimage.maximum_filter(heights, 2 * max(int(apart), 1) + 1)
    rows, columns = np.nonzero((is_top & (heights > least))[1:-1, 1:-1])
    best = np.argsort(-heights[rows + 1, columns + 1])[:most]
    rows, columns = rows[best] + 1, columns[best] + 1
    tops, places = heights[rows, columns], columns + 1j * rows
    for way, (down, across) in ((1, (0, 1)), (1j, (1, 0))):
        before, after = (heights[rows + k * down, columns + k * across] for k in (-1, 1))
        places += way * (after - before) / np.maximum(2 * (2 * tops - before - after), 1e-300)
    return Peaks(places, tops)
