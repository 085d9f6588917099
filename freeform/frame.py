"""An image of the sky in one or more bands, with no noise map and no PSF."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from freeform.arrays import Floats

BANDS = "grizy"
USUAL_BAND = "i"
"""Stands for a filter that is not known."""


class Frame(NamedTuple):
    pixels: Floats
    """(band, row, column), in any units; NaN where there are no data."""
    scales: tuple[float, float]
    """The width of a column and the height of a row, in arcsec."""
    bands: str = USUAL_BAND
    axes: tuple[complex, complex] = 1, 1j
    """Which way the columns and the rows count up, as unit vectors west + i north."""

    @property
    def scale(self) -> float:
        return float((self.scales[0] * self.scales[1]) ** 0.5)

    @property
    def middle(self) -> tuple[float, float]:
        """As (column, row), counted from 0."""
        return (self.pixels.shape[2] - 1) / 2, (self.pixels.shape[1] - 1) / 2

    @property
    def width(self) -> float:
        """Of the longer side, in arcsec."""
        return float(max(np.multiply(self.pixels.shape[:0:-1], self.scales)))
