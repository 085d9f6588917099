"""The pixels of a lens: image, noise and PSF, and where they lie on the sky."""

from __future__ import annotations

import copy
import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from freeform.errors import InputError
from freeform.imaging_block import ImagingBlock
from freeform.psf import Psf

if TYPE_CHECKING:
    from freeform.arrays import Complexes, Flags, Floats

__all__ = ["Cutout", "CutoutError", "Psf", "check_shape", "scale_of"]

MAX_FRAME = 2048
MAX_PSF = 1024
MIN_SIDE = 3
PIXEL_SCALES = 1e-4, 10
PSF_STEPS = 1 / 64, 2
SCALE_TOLERANCE = 0.02
_KEPT_RADII = 4
_KEPT_PIXELS = 64
_MOSTLY = 0.6


class CutoutError(InputError):
    """A fault in one key of the `imaging` block, which is also an argument of `Cutout.of`."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(key, cause)
        self.key, self.cause = key, cause

    def __str__(self) -> str:
        return f"{self.key}: {self.cause}"


@dataclass(frozen=True, eq=False)
class Cutout:
    """Make one with `Cutout.of`. Two are equal if all their numbers are."""

    image: Floats
    """(row, column); 0 where a pixel is left out."""
    noise: Floats
    """Each pixel's standard deviation; infinite where it is left out."""
    psf: Psf
    to_sky: Floats
    """(x, y) = to_sky @ (column - centre[0], row - centre[1]), in arcsec."""
    centre: tuple[float, float]
    """The lens centre, as zero-based (column, row)."""
    files: ImagingBlock | None = field(default=None, init=False)
    """What it was read from, if anything. `dataclasses.replace` forgets it."""

    @classmethod
    def of(
        cls,
        image: ArrayLike,
        noise: ArrayLike,
        psf: ArrayLike,
        *,
        pixel_scale: float | None = None,
        to_sky: ArrayLike | None = None,
        centre: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        psf_pixel_scale: float | None = None,
    ) -> Cutout:
        """Check and copy arrays. Pixels that are not finite, or nonzero in `mask`, are left out."""
        values = _plane("image", image)
        errors = _plane("noise", noise, values.shape)
        used = np.isfinite(values) & np.isfinite(errors)
        if not used.any():
            raise CutoutError("image", "has no pixel where it and the noise are both numbers")
        if mask is not None:
            used &= _plane("mask", mask, values.shape) == 0
            if not used.any():
                raise CutoutError("mask", f"leaves out every pixel; {_INVERTED}")
        if (bad := np.argwhere(used & (errors <= 0))).size:
            cause = f"must be above 0, but {len(bad):,} of its pixels are not, the first at "
            cause += f"(column, row) = ({bad[0, 1]}, {bad[0, 0]}); mask them, or set them to NaN"
            raise CutoutError("noise", cause)
        matrix = _sky_matrix(pixel_scale, to_sky)
        middle = (np.array(values.shape[::-1]) - 1) / 2
        column, row = _numbers("centre", middle if centre is None else centre, (2,)).tolist()
        cutout = cls(
            np.where(used, values, 0),
            np.where(used, errors, np.inf),
            _psf(psf, psf_pixel_scale, scale_of(matrix)),
            matrix,
            (column, row),
        )
        if not cutout.holds(np.zeros(1, complex)).all():
            cause = f"({column:g}, {row:g}) is outside the frame of {_size(values.shape)} pixels"
            raise CutoutError("centre", f"{cause}; give the lens's (column, row), counted from 0")
        return cutout

    @property
    def pixel_scale(self) -> float:
        """In arcsec."""
        return scale_of(self.to_sky)

    def sky(self, pixels: Complexes) -> Complexes:
        """column + i row -> x + iy."""
        return _transformed(self.to_sky, pixels - complex(*self.centre))

    def pixels(self, points: Complexes) -> Complexes:
        """x + iy -> column + i row."""
        return _transformed(np.linalg.inv(self.to_sky), points) + complex(*self.centre)

    def holds(self, points: Complexes) -> Flags:
        """Which of these x + iy are in the frame."""
        at, (rows, columns) = self.pixels(points) + (0.5 + 0.5j), self.image.shape
        return (at.real >= 0) & (at.real < columns) & (at.imag >= 0) & (at.imag < rows)

    def check_shows(self, points: Complexes, names: Sequence[str]) -> None:
        """Refuse a frame that misses these images of one source, or hides them and their arcs."""
        at = self.pixels(points)
        for name, pixel, is_held in zip(names, at, self.holds(points), strict=True):
            if not is_held:
                cause = f"image {name} falls at (column, row) = ({pixel.real:.1f}, "
                cause += f"{pixel.imag:.1f}), outside the frame of {_size(self.image.shape)} pixels"
                raise CutoutError("image", f"{cause}; check centre and pixel_scale")
        left_out = np.isinf(self.noise)
        if left_out[(at.imag + 0.5).astype(int), (at.real + 0.5).astype(int)].mean() <= 0.5:
            return
        rows, columns = map(np.arange, left_out.shape)
        radii, own = np.abs(self.sky(columns + 1j * rows[:, None])), np.abs(points)
        ring = (radii > 0.8 * own.min() - self.pixel_scale) & (radii < own.max() + self.pixel_scale)
        if (share := left_out[ring].mean()) > _MOSTLY:
            cause = f"the lens's images and {share:.0%} of the ring between them are masked or NaN"
            raise CutoutError("mask", f"{cause}; {_INVERTED}")

    def trimmed(self, radius: float) -> Cutout:
        """Without the sky far beyond a lens whose outermost image is `radius` arcsec out."""
        half = max(math.ceil(_KEPT_RADII * radius / self.pixel_scale), _KEPT_PIXELS)
        middle = [math.floor(at + 0.5) for at in self.centre]
        columns, rows = (slice(max(at - half, 0), at + half + 1) for at in middle)
        if self.image[rows, columns].shape == self.image.shape:
            return self
        return replace(
            self,
            image=self.image[rows, columns].copy(),
            noise=self.noise[rows, columns].copy(),
            centre=(self.centre[0] - columns.start, self.centre[1] - rows.start),
        ).read_from(self.files)

    def read_from(self, files: ImagingBlock | None) -> Cutout:
        """A copy that remembers its files, so that a lens file can name them again."""
        named = copy.copy(self)
        object.__setattr__(named, "files", files)
        return named

    def arrays(self) -> dict[str, Floats]:
        """All its numbers, by name."""
        return {
            "image": self.image,
            "noise": self.noise,
            "psf": self.psf.samples,
            "psf_step": np.array([self.psf.step], float),
            "to_sky": self.to_sky,
            "centre": np.array(self.centre, float),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Cutout:
        """The inverse of `arrays`. It checks nothing."""
        psf = Psf(arrays["psf"], arrays["psf_step"].item())
        column, row = arrays["centre"].tolist()
        return cls(arrays["image"], arrays["noise"], psf, arrays["to_sky"], (column, row))

    @cached_property
    def digest(self) -> str:
        """Changes if any of its numbers does."""
        digest = hashlib.sha256()
        for values in self.arrays().values():
            # Adding 0 turns -0 into 0.
            digest.update(repr(values.shape).encode() + (values + 0.0).astype("<f8").tobytes())
        return digest.hexdigest()[:32]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cutout) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<Cutout of {_size(self.image.shape)} pixels of {self.pixel_scale:.4g} arcsec>"


_INVERTED = "is the mask inverted? It must be nonzero where a pixel is left out, and 0 elsewhere"


def check_shape(key: str, shape: tuple[int, ...]) -> None:
    """Apart from the values, so that a file can be refused from its header."""
    if len(shape) != 2:
        found = f"has the shape {_size(shape)}" if shape else "is a single value"
        raise CutoutError(key, f"must be one 2-D image, but {found}")
    limit = MAX_PSF if key == "psf" else MAX_FRAME
    if max(shape) > limit:
        cause = f"is {_size(shape)} pixels, and the limit is {limit} x {limit}; cut out the middle"
        raise CutoutError(key, cause)
    if min(shape) < MIN_SIDE:
        raise CutoutError(key, f"is {_size(shape)} pixels; the least is {MIN_SIDE} x {MIN_SIDE}")


def _size(shape: tuple[int, ...]) -> str:
    """Columns first, as in FITS."""
    return " x ".join(map(str, shape[::-1]))


def scale_of(to_sky: Floats) -> float:
    """The side of a square with a pixel's area."""
    (a, b), (c, d) = to_sky.tolist()
    return math.sqrt(abs(a * d - b * c))


def _transformed(matrix: Floats, points: Complexes) -> Complexes:
    across, up = matrix[0] + 1j * matrix[1]
    return across * np.real(points) + up * np.imag(points)


def _floats(key: str, values: ArrayLike) -> Floats:
    try:
        # A masked array's hidden entries are no data.
        return np.ma.array(values, dtype=float, copy=True).filled(np.nan)
    except TypeError, ValueError:
        raise CutoutError(key, "must be made of numbers") from None


def _numbers(key: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    found = _floats(key, values)
    if found.shape != shape or not np.isfinite(found).all():
        raise CutoutError(key, f"must be {_size(shape)} numbers" if shape else "must be a number")
    return found


def _plane(key: str, values: ArrayLike, like: tuple[int, ...] | None = None) -> Floats:
    plane = _floats(key, values)
    check_shape(key, plane.shape)
    if like and plane.shape != like:
        cause = f"has the shape {_size(plane.shape)}, but the image has {_size(like)}"
        raise CutoutError(key, f"{cause}; cut both out alike")
    return plane


def _sky_matrix(pixel_scale: float | None, to_sky: ArrayLike | None) -> Floats:
    if to_sky is not None:
        matrix = _numbers("to_sky", to_sky, (2, 2))
    elif pixel_scale is None:
        raise CutoutError("pixel_scale", "is needed, in arcsec, since the image has no WCS")
    else:
        matrix = np.eye(2) * _numbers("pixel_scale", pixel_scale, ()).clip(0)
    scale, (least, most) = scale_of(matrix), PIXEL_SCALES
    if not least <= scale <= most:
        cause = f"pixels must be {least:g} to {most:g} arcsec wide (found {scale:.3g})"
        raise CutoutError("pixel_scale", cause)
    if pixel_scale is not None and not abs(pixel_scale / scale - 1) <= SCALE_TOLERANCE:
        cause = f"is {pixel_scale:g}, but the image's WCS has {scale:.4g} arcsec"
        raise CutoutError("pixel_scale", f"{cause}; remove it, or correct the WCS")
    return matrix


def _psf(values: ArrayLike, own_scale: float | None, pixel_scale: float) -> Psf:
    samples = _plane("psf", values)
    missing = ~np.isfinite(samples)
    samples[missing] = 0
    if not samples.sum() > 0:
        raise CutoutError("psf", "must have a sum above 0; is its sky subtracted too deeply?")
    row, column = np.unravel_index(samples.argmax(), samples.shape)
    if not (0 < row < len(samples) - 1 and 0 < column < samples.shape[1] - 1):
        cause = f"is brightest at its edge, at (column, row) = ({column}, {row})"
        raise CutoutError("psf", f"{cause}; it must show one star, near the middle")
    if missing[row - 1 : row + 2, column - 1 : column + 2].any():
        raise CutoutError("psf", "has pixels in its core that are not numbers; use another star")
    step = 1.0
    if own_scale is not None:
        step = float(_numbers("psf_pixel_scale", own_scale, ())) / pixel_scale
    if not PSF_STEPS[0] <= step <= PSF_STEPS[1]:
        cause = f"must be from 1/{1 / PSF_STEPS[0]:g} to {PSF_STEPS[1]} times the image's "
        raise CutoutError("psf_pixel_scale", f"{cause}{pixel_scale:.4g} arcsec (found {own_scale})")
    # Headers round their scales, and a step must survive being written as one.
    return Psf(samples, 1.0 if abs(step - 1) < 1e-3 else round(step, 10))
