"""The point-spread function, as the share of a point source's flux that an image pixel takes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy  # Its submodules load on first use, so reading a lens file does not wait for them.

if TYPE_CHECKING:
    from freeform.arrays import Complexes, Floats

_SPLINE: dict[str, Any] = {"order": 5, "mode": "mirror"}
_SPLINE_REACH = 8
"""Samples over which a spline forgets an edge."""


@dataclass(frozen=True, eq=False)
class Psf:
    """Centred on its core and of unit sum, wherever and however bright it is in `samples`."""

    samples: Floats
    """(row, column), as given: the flux in each of the PSF's own pixels."""
    step: float = 1.0
    """The side of those pixels, in image pixels."""

    def at(self, offsets: Complexes) -> Floats:
        """The share of the flux in the pixel centred dcolumn + i drow pixels from the source."""
        return self._interpolated(offsets) / self._whole_pixels[1]

    @property
    def kernel(self) -> Floats:
        """`at` on whole offsets, as (row, column): odd-sized, square and centred."""
        values, total = self._whole_pixels
        return values / total

    @cached_property
    def fwhm(self) -> float:
        """In image pixels: the diameter of a disc as large as the part above half the peak."""
        reach = 1.5 * self._rough_fwhm * self.step
        values = self.at(_square(100) * reach / 100)
        return _half_peak_diameter(values) * reach / 100

    @cached_property
    def _integrated(self) -> Floats:
        """At each sample, the flux in an image pixel centred there."""
        if self.step == 1:
            return self.samples
        # Running sums are exact at the samples' edges, so the step need not divide the pixel.
        half = 0.5 / self.step
        margin = math.ceil(half) + _SPLINE_REACH
        values = self.samples
        for _ in range(2):
            sums = np.pad(values, [(margin, margin), (0, 0)]).cumsum(axis=0)
            upper, lower = (
                scipy.ndimage.shift(sums, (0.5 - edge, 0), **_SPLINE) for edge in (half, -half)
            )
            values = (upper - lower)[margin:-margin].T
        return values

    @cached_property
    def _rough_fwhm(self) -> float:
        """In samples."""
        return _half_peak_diameter(self._integrated)

    @cached_property
    def _centre(self) -> complex:
        """The core's centroid, as column + i row. A window keeps lopsided wings out of it."""
        values = self._integrated
        row, column = np.unravel_index(values.argmax(), values.shape)
        centre, width = complex(column, row), max(self._rough_fwhm / 2, 1.2)
        rows, columns = map(np.arange, values.shape)
        light = values.clip(0)
        for _ in range(50):
            down = np.exp(-0.5 * ((rows - centre.imag) / width) ** 2)
            across = np.exp(-0.5 * ((columns - centre.real) / width) ** 2)
            by_column, by_row = down @ light * across, light @ across * down
            centre = complex(by_column @ columns, by_row @ rows) / float(by_row.sum())
        return centre

    @cached_property
    def _coefficients(self) -> Floats:
        return scipy.ndimage.spline_filter(self._integrated, **_SPLINE)

    @cached_property
    def _whole_pixels(self) -> tuple[Floats, float]:
        """The kernel before it is normalised, and its sum."""
        (rows, columns), centre = self.samples.shape, self._centre
        reach = max(centre.real, centre.imag, columns - 1 - centre.real, rows - 1 - centre.imag)
        values = self._interpolated(_square(int((reach + 0.5) * self.step)))
        return values, float(values.sum())

    def _interpolated(self, offsets: Complexes) -> Floats:
        places = np.asarray(self._centre + np.asarray(offsets) / self.step)
        rows, columns = self.samples.shape
        inside = np.abs(places.real - (columns - 1) / 2) <= columns / 2
        inside &= np.abs(places.imag - (rows - 1) / 2) <= rows / 2
        values, near = np.zeros(places.shape), places[inside]
        values[inside] = scipy.ndimage.map_coordinates(
            self._coefficients, [near.imag, near.real], prefilter=False, **_SPLINE
        )
        return values


def _square(half: int) -> Complexes:
    side = np.arange(-half, half + 1)
    return side + 1j * side[:, None]


def _half_peak_diameter(values: Floats) -> float:
    return 2 * math.sqrt(np.count_nonzero(values >= values.max() / 2) / math.pi)
