"""The disc of a frame that is fitted, and the blur within it."""

import math
from functools import cached_property

import numpy as np
from scipy import fft

from freeform.arrays import Complexes, Floats, Sparse, slices
from freeform.cutout import Cutout
from freeform.imaging.halves import in_halves

_OVER_RING, _PAST_IMAGES = 1.8, 0.6
"""The disc's radius: this many ring radii, and this many beyond the outermost image."""
_LEAST_SHARE = 0.82
"""To save a step of binning, the radius may shrink to this."""
_MARGIN = 3
"""Light from this many pixels outside the disc is still traced, since it is blurred into it."""
_AT_ONCE = 2**20


def radius_for(images: Complexes, ring: float) -> float:
    return max(_OVER_RING * ring, float(np.abs(images).max()) + _PAST_IMAGES * ring)


class Window:
    """A square of the frame about the lens, binned until its disc has `most` pixels or fewer.

    Places in the square are column + i row. `used` flags the pixels that are data, and `lit` those
    whose rays are traced. Stacks of images have the square's axes last.
    """

    def __init__(self, cutout: Cutout, radius: float, most: int) -> None:
        widest = cutout.pixel_scale * math.sqrt(most / math.pi)
        self.binning = k = math.ceil(_LEAST_SHARE * radius / widest)
        radius = min(radius, k * widest)
        self._cutout, native = cutout, radius / cutout.pixel_scale
        self.pixel_scale, self.radius = k * cutout.pixel_scale, radius
        self.fwhm = max(cutout.psf.fwhm / k, 1.0)
        self.side = side = 2 * (math.ceil(native / k) + _MARGIN) + 1
        corner = np.rint(np.array(cutout.centre) - (k * side - 1) / 2).astype(int)
        self._origin = complex(*corner) + (k - 1) / 2 * (1 + 1j)
        self.image = self._binned(cutout.image, corner, 0)
        self.noise = np.sqrt(self._binned(cutout.noise**2, corner, np.inf))
        self.places: Complexes = np.arange(side) + 1j * np.arange(side)[:, None]
        self.sky = self.to_sky(self.places)
        self.used = (np.abs(self.sky) <= radius) & np.isfinite(self.noise)
        self.lit = np.abs(self.sky) <= radius + _MARGIN * self.pixel_scale
        self.data, self.sigma = self.image[self.used], self.noise[self.used]

    def to_sky(self, places: Complexes) -> Complexes:
        return self._cutout.sky(self._origin + self.binning * places)

    def from_sky(self, points: Complexes) -> Complexes:
        return (self._cutout.pixels(points) - self._origin) / self.binning

    def steps(self, shifts: Complexes) -> Complexes:
        """Shifts on the sky, in columns and rows."""
        return self.from_sky(shifts) - self.from_sky(0 * shifts)

    def psf(self, offsets: Complexes) -> Floats:
        """The share of a point source in each pixel, at these offsets from it."""
        k = self.binning
        steps = np.arange(k) - (k - 1) / 2
        within = (steps + 1j * steps[:, None]).ravel()
        return self._cutout.psf.at(k * offsets[..., None] + within).sum(axis=-1)

    def spread(self, values: Floats, fill: float = 0.0) -> Floats:
        """The square, from a value for each used pixel."""
        square = np.full(self.used.shape, fill)
        square[self.used] = values
        return square

    def blur(self, images: Floats) -> Floats:
        """The used pixels, given light that is averaged over each."""
        size, transfer = self._size, self._transfer
        blurred = np.empty((len(images), self.data.size), np.float32)
        used = np.flatnonzero(np.pad(self.used, ((0, 0), (0, size - self.side))))
        for some in slices(len(images), _AT_ONCE // size**2):
            # One axis at a time, so that no row of padding is transformed.
            rows = fft.rfft(images[some].astype(np.float32, copy=False), size)
            spectra = fft.fft(rows, size, axis=1) * transfer
            rows = fft.ifft(spectra, axis=1, overwrite_x=True)[:, : self.side]
            blurred[some] = fft.irfft(rows, size).reshape(len(rows), -1)[:, used]
        return blurred

    def filtered(self, image: Floats, filters: Complexes | Floats, blurs: bool = True) -> Floats:
        """The used pixels, after each of these factors on the `waves`."""
        shape = self._size, self._size
        spectrum = fft.rfft2(image.astype(np.float32), shape) * (self._transfer if blurs else 1)
        squares = fft.irfft2(spectrum * filters.astype(np.complex64), shape)
        return squares[:, : self.side, : self.side][:, self.used]

    def blur_lit(self, values: Floats | Sparse) -> Floats:
        """As `blur`, from a value for each lit pixel."""
        blurred = np.empty((values.shape[0], self.data.size), np.float32)

        def fill(pieces: list[slice]) -> None:
            for some in pieces:
                part = values[some]
                images = np.zeros((part.shape[0], self.side, self.side), np.float32)
                images[:, self.lit] = part if isinstance(part, np.ndarray) else part.toarray()
                blurred[some] = self.blur(images)

        in_halves(fill, len(blurred), _AT_ONCE // self.side**2)
        return blurred

    @cached_property
    def waves(self) -> Complexes:
        """The wave vector of each term of an image's spectrum, in radians a pixel."""
        return 2 * np.pi * (fft.rfftfreq(self._size) + 1j * fft.fftfreq(self._size)[:, None])

    @cached_property
    def kernel(self) -> Floats:
        """What `blur` makes of one pixel, with that pixel at [0, 0] and the rest wrapped round."""
        return fft.irfft2(self._transfer, (self._size, self._size))

    @cached_property
    def _size(self) -> int:
        reach = min(math.ceil(len(self._cutout.psf.kernel) / 2 / self.binning), self.side)
        return int(fft.next_fast_len(self.side + reach + 1, real=True))

    @cached_property
    def _transfer(self) -> Complexes:
        steps = fft.fftfreq(self._size, 1 / self._size)
        spectrum = fft.rfft2(self.psf(steps + 1j * steps[:, None]))
        # The PSF has been averaged over a pixel, and so has the light. Once is right.
        cycles = self.waves / (2 * np.pi)
        return (spectrum / (np.sinc(cycles.real) * np.sinc(cycles.imag))).astype(np.complex64)

    def _binned(self, frame: Floats, corner: Floats, fill: float) -> Floats:
        k, side = self.binning, self.side
        columns, rows = (start + np.arange(k * side) for start in corner)
        square = frame.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        square[(rows < 0) | (rows >= frame.shape[0])] = fill
        square[:, (columns < 0) | (columns >= frame.shape[1])] = fill
        return square.reshape(side, k, side, k).sum(axis=(1, 3))
