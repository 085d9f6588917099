"""The samples on which light is drawn, and their way through a telescope to a frame's pixels."""

import functools
import math

import numpy as np
from scipy import fft

from freeform.arrays import Complexes, Floats
from freeform.imaging.sersic import at_radius, elliptical_radius

_COARSEST = 0.1
"""A sample, in arcsec: arcs are no wider."""
_SAMPLES_PER_FWHM = 1.9
_SOFTENING = 0.25
"""In samples. One ray through a cusp would otherwise count for far too much."""

type Window = tuple[slice, slice]


class Canvas:
    """For a frame `side` pixels across. Places are in arcsec from its middle, as x + iy."""

    def __init__(self, side: int, pixel: float, fwhms: tuple[float, float]) -> None:
        """`fwhms` are the sharpest and the broadest PSF's."""
        self.side, self.pixel = side, pixel
        self.fineness = math.ceil(pixel / min(_COARSEST, fwhms[0] / _SAMPLES_PER_FWHM) - 1e-6)
        self.step = pixel / self.fineness
        # Light wraps round at the edge, so the frame keeps clear of that.
        self._margin = math.ceil(fwhms[1] * 0.7 / self.step) + 2
        self.size = fft.next_fast_len(side * self.fineness + 2 * self._margin, real=True)
        first = self._margin + (side - 1) / 2 * self.fineness
        self.axis = ((np.arange(self.size) - first) * self.step).astype(np.float32)
        self.points: Complexes = self.axis + self.axis[:, None] * np.complex64(1j)
        self.down = fft.fftfreq(self.size, self.step).astype(np.float32)[:, None]
        self.across = fft.rfftfreq(self.size, self.step).astype(np.float32)
        """Frequencies, in cycles per arcsec."""

    def blank(self) -> Floats:
        """Light is drawn as flux per arcsec^2."""
        return np.zeros((self.size, self.size), np.float32)

    def near(self, centre: complex, reach: float) -> Window:
        ends = self.axis.searchsorted(np.add.outer([centre.imag, centre.real], [-reach, reach]))
        return slice(*ends[0]), slice(*ends[1])

    def radius(self, offsets: Complexes, ellipticity: complex) -> Floats:
        return np.sqrt(elliptical_radius(offsets, ellipticity) ** 2 + (_SOFTENING * self.step) ** 2)

    def sersic(self, offsets: Complexes, r_eff: float, index: float, shape: complex) -> Floats:
        """Of unit flux."""
        return at_radius(self.radius(offsets, shape), 1, r_eff, index)

    def spots(self, places: Complexes, fluxes: Floats, sigmas: Floats) -> Floats:
        """Round Gaussians."""
        widths = np.hypot(sigmas, self.step / 2)
        down, across = (
            np.exp(-np.minimum(((self.axis[:, None] - at) / widths) ** 2 / 2, 30)) / widths
            for at in (places.imag, places.real)
        )
        return (down * fluxes / math.tau).astype(np.float32) @ across.T.astype(np.float32)

    def spectrum(self, light: Floats) -> Complexes:
        return fft.rfft2(light)

    def point_spectra(self, places: Complexes, fluxes: Floats) -> Complexes:
        """Of point sources, whose fluxes are shaped (band, point)."""
        starts = places - float(self.axis[0]) * (1 + 1j)
        down = np.exp(-2j * np.pi * self.down * starts.imag) * fluxes[:, None] / self.step**2
        across = np.exp(-2j * np.pi * starts.real[:, None] * self.across)
        return down.astype(np.complex64) @ across.astype(np.complex64)

    def pixels(self, spectra: Complexes) -> Floats:
        """The flux in each pixel, from spectra that have been blurred."""
        kept = slice(self._margin, self._margin + self.side * self.fineness, self.fineness)
        rows = fft.ifft(spectra * self._one_pixel, axis=-2, overwrite_x=True)[..., kept, :]
        return fft.irfft(rows, self.size)[..., kept]

    def box(self, width: float) -> Floats:
        """The blur of a square."""
        return np.sinc(self.down * width) * np.sinc(self.across * width)

    @functools.cached_property
    def _one_pixel(self) -> Floats:
        return self.box(self.pixel) * self.pixel**2
