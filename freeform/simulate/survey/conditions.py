"""How a frame was taken: its pixels, its seeing and its depth."""

import math
from typing import NamedTuple

import numpy as np

from freeform.arrays import Complexes, Floats
from freeform.frame import BANDS, USUAL_BAND
from freeform.simulate.survey import draws, seeing
from freeform.simulate.survey.canvas import Canvas

type Range = tuple[float, float]

HSC_PIXEL = 0.168
PIXEL_SCALES = 0.03, 0.4
_DEPTHS = 26.2, 29.4
_DEEPER = dict(zip(BANDS, (0.4, 0.1, 0, -0.7, -1.5), strict=True))
_REDDENING = dict(zip(BANDS, (1, 0.35, 0, -0.18, -0.28), strict=True))
"""Each band's magnitude less that in i, over the colour g - i."""
_SPACE_FWHM = 0.25
"""Any PSF that is sharper may show diffraction."""


class Survey(NamedTuple):
    """Each range that is None spans the usual surveys, from the ground and from space."""

    pixel_scale: Range | None = None
    seeing: Range | None = None
    depth: Range | None = None
    """In i: the magnitude of the noise in one square arcsec."""


class Conditions(NamedTuple):
    """Fluxes are in units of the noise in one square arcsec."""

    canvas: Canvas
    bands: str
    fwhms: Floats
    depths: Floats
    blur: Complexes | Floats
    """Shaped (band, row, column), or the same for all bands."""

    @property
    def fwhm(self) -> float:
        """Of the sharpest band, as its pixels record it."""
        return math.hypot(self.fwhms.min(), 0.7 * self.canvas.pixel)

    @property
    def half_width(self) -> float:
        return self.canvas.side * self.canvas.pixel / 2

    def fluxes(self, rng: np.random.Generator, magnitude: float, colour: float) -> Floats:
        """In each band, from the magnitude in i and the colour g - i."""
        shifts = np.array([_REDDENING[band] for band in self.bands], float) * colour
        shifts += rng.normal(0, 0.08, shifts.size)
        return (10 ** (0.4 * (self.depths - magnitude - shifts))).astype(np.float32)


def any_telescope(
    rng: np.random.Generator, survey: Survey, width: float, space_share: float = 0.5
) -> Conditions:
    """One band, `width` arcsec across."""
    if draws.chance(rng, space_share):
        pixel = draws.log_uniform(rng, PIXEL_SCALES[0], 0.15)
        fwhm = min(max(pixel * rng.uniform(1.1, 3.2), 0.07), _SPACE_FWHM)
    else:
        fwhm = rng.triangular(0.45, 0.7, 1.4) if draws.chance(rng, 0.85) else rng.uniform(0.2, 0.45)
        pixel = min(max(fwhm / rng.triangular(1.8, 3.5, 9), 0.06), PIXEL_SCALES[1])
    return _taken(rng, survey, width, pixel, fwhm, USUAL_BAND, rng.uniform(*_DEPTHS))


def in_colour(rng: np.random.Generator, survey: Survey, width: float) -> Conditions:
    """Mostly as Hyper Suprime-Cam's wide survey, often with bands missing."""
    share = draws.one_of(rng, {1: 0.5, 0.6: 0.35, 0: 0.15})
    bands = "".join(band for band in BANDS if draws.chance(rng, share))
    bands = bands or draws.one_of(rng, {USUAL_BAND: 3, "g": 1, "r": 1, "z": 0.5, "y": 0.5})
    if draws.chance(rng, 0.75):
        pixel, fwhm, depth = HSC_PIXEL, rng.uniform(0.5, 0.95), rng.normal(28.1, 0.5)
    else:
        fwhm, depth = rng.uniform(0.3, 1.3), rng.uniform(*_DEPTHS)
        pixel = min(max(fwhm / rng.uniform(2.5, 6), 0.1), PIXEL_SCALES[1])
    return _taken(rng, survey, width, pixel, fwhm, bands, depth)


def _taken(
    rng: np.random.Generator,
    survey: Survey,
    width: float,
    pixel: float,
    fwhm: float,
    bands: str,
    depth: float,
) -> Conditions:
    pixel = draws.log_uniform(rng, *survey.pixel_scale) if survey.pixel_scale else pixel
    fwhm = rng.uniform(*survey.seeing) if survey.seeing else max(fwhm, pixel)
    depth = rng.uniform(*survey.depth) if survey.depth else depth
    # An odd side puts the middle on a pixel, and an even one between them.
    side = max(round(width / pixel), 15) + draws.chance(rng, 0.3)
    fwhms = fwhm * rng.lognormal(0, 0.13 * (len(bands) > 1), len(bands))
    depths = depth + rng.normal([_DEEPER[band] for band in bands], 0.3 * (len(bands) > 1))
    canvas = Canvas(side, pixel, (float(fwhms.min()), float(fwhms.max())))
    if fwhm <= _SPACE_FWHM and draws.chance(rng, 0.65):
        return Conditions(canvas, bands, fwhms, depths, seeing.telescope(rng, canvas, fwhm))
    return Conditions(canvas, bands, fwhms, depths, seeing.atmosphere(rng, canvas, fwhms))
