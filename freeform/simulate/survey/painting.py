"""A real galaxy's frame, as the ground on which lensed sources are painted."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from freeform.arrays import Floats
from freeform.errors import InputError
from freeform.frame import Frame
from freeform.imaging.standard import noise_of
from freeform.simulate.survey import draws, seeing
from freeform.simulate.survey.canvas import Canvas
from freeform.simulate.survey.conditions import Conditions

_KEPT = 12.0
"""The width of frame that is kept, in arcsec."""
_LEAST_WIDTH = 7.0
_SEARCHED, _MEASURED = 1.0, 1.2
"""Radii in arcsec: where the galaxy's peak may be, and within which its shape is taken."""
_LEAST_SIGNAL = 5
_NOMINAL_DEPTH = 28.0


class RealGalaxy(NamedTuple):
    pixels: Floats
    """(band, row, column), square; less the sky, in units of the noise."""
    bands: str
    scale: float
    redshift: float
    dispersion: float
    fwhm: float
    centre: complex
    shape: complex

    @classmethod
    def of(cls, frame: Frame, redshift: float, dispersion: float, fwhm: float) -> RealGalaxy:
        """Raises InputError, which does not name the file."""
        _, rows, columns = frame.pixels.shape
        side = min(rows, columns, round(_KEPT / frame.scale))
        if side * frame.scale < _LEAST_WIDTH:
            raise InputError(f"is under {_LEAST_WIDTH:g} arcsec across, which leaves arcs no room")
        top, left = (rows - side) // 2, (columns - side) // 2
        pixels: Floats = frame.pixels[:, top : top + side, left : left + side].astype(np.float32)
        pixels[~np.isfinite(pixels)] = np.nan
        noise = noise_of(pixels)
        if not (is_sound := noise > 0).any():
            raise InputError("is blank, or has no noise")
        pixels = pixels[is_sound] / noise[is_sound, None, None]
        pixels -= np.nanquantile(pixels, 0.2, axis=(1, 2), keepdims=True)
        bands = "".join(np.array([*frame.bands])[is_sound])
        centre, shape = _moments(np.nan_to_num(pixels).sum(axis=0), frame.scale)
        return cls(pixels, bands, frame.scale, redshift, dispersion, fwhm, centre, shape)

    def taken(self, rng: np.random.Generator, most_bands: int) -> tuple[Conditions, Floats]:
        """With some of its bands."""
        count = len(self.bands)
        if draws.chance(rng, 0.4):
            count = int(rng.integers(1, count + 1))
        kept = np.sort(rng.choice(len(self.bands), min(count, most_bands), replace=False))
        fwhms = self.fwhm * rng.lognormal(0, 0.08, kept.size)
        canvas = Canvas(self.pixels.shape[1], self.scale, (fwhms.min().item(), fwhms.max().item()))
        bands, depths = "".join(self.bands[at] for at in kept), np.full(kept.size, _NOMINAL_DEPTH)
        blur = seeing.atmosphere(rng, canvas, fwhms)
        return Conditions(canvas, bands, fwhms, depths, blur), self.pixels[kept]


def _moments(image: Floats, scale: float) -> tuple[complex, complex]:
    """The centre and the ellipticity of the light about the peak that is nearest the middle."""
    axis = (np.arange(len(image)) - (len(image) - 1) / 2) * scale
    points = axis + 1j * axis[:, None]
    smooth = ndimage.gaussian_filter(image, 0.15 / scale)
    peak = np.where(np.abs(points) < _SEARCHED, smooth, -np.inf).argmax()
    if smooth.flat[peak] < _LEAST_SIGNAL:
        raise InputError(f"shows no galaxy within {_SEARCHED:g} arcsec of its middle")
    centre, shape = points.flat[peak], 0j
    for _ in range(12):
        # A weight of the galaxy's own shape leaves that shape unbiased.
        offsets = points - centre
        squeezed = np.abs(offsets - shape * offsets.conj())
        weights = image.clip(0) * np.exp(-2 * (squeezed / _MEASURED) ** 2)
        centre += np.average(offsets, weights=weights)
        chi = np.sum(weights * offsets**2) / np.sum(weights * np.abs(offsets) ** 2)
        shape = chi / (1 + np.sqrt(1 - abs(chi) ** 2))
    return complex(centre), complex(shape)
