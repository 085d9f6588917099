"""The 2-D images of light in a FITS file or an array, each with its band and its geometry."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from freeform.cutout import CutoutError
from freeform.errors import InputError
from freeform.formats import fits, plain_fits, wcs
from freeform.formats.frame_names import band_named, is_auxiliary
from freeform.frame import BANDS

MAX_PIXELS = 20_000**2
MAX_PLANES = 6
_LEAST_SIDE = 8
_FILTER_KEYS = "FILTER", "BAND", "FILTER1", "FILTER2"
_KIND_KEYS = "EXTTYPE", "IMAGETYP"
_PLACE_KEYS = (
    "CRVAL1",
    "CRVAL2",
    "CRPIX1",
    "CRPIX2",
    "CD1_1",
    "CD1_2",
    "PC1_1",
    "CDELT1",
    "PIXSCALE",
)
_PLACEHOLDER = 600
"""A WCS with larger pixels, in arcsec, is a program's default."""


class Plane(NamedTuple):
    number: int
    """Of its HDU."""
    pixels: Any
    band: str
    """Empty if the file does not say."""
    header: Any
    geometry: wcs.Geometry
    wcs_header: Any
    """The one that gave the geometry."""


def read(path: str) -> list[Plane]:
    """Raises InputError."""
    file, name, version = fits.parts_of(path)
    with reading(path), _open(file) as hdus:
        numbers = [at for at, hdu in enumerate(hdus) if hdu.is_image and len(hdu.shape) > 1]
        if name is not None:
            numbers = [at for at in [fits.numbered(hdus, name, version)] if at in numbers]
        elif len(numbers) > 1:
            numbers = [at for at in numbers if _is_light(hdus[at])] or numbers[:1]
        if not numbers:
            raise CutoutError("", "holds no such image" if name else "holds no image")
        planes: list[Plane] = []
        # The bands of one object share their WCS, which takes long to read.
        known: dict[tuple[Any, ...], tuple[wcs.Geometry, Any]] = {}
        for number in numbers:
            hdu = hdus[number]
            header, pixels = hdu.header, _pixels(hdu)
            place = (hdu.shape, *map(header.get, _PLACE_KEYS if len(numbers) > 1 else ()))
            if place not in known:
                known[place] = _geometry(hdus, number)
            labelled = zip(pixels, _bands(hdu, hdus[0].header, len(pixels)), strict=True)
            planes += [Plane(number, *own, header, *known[place]) for own in labelled]
        return planes


def of_array(name: str, array: Any) -> list[Plane]:
    with reading(name):
        pixels = (
            np.ma.filled(array.astype(float), np.nan) if np.ma.isMA(array) else np.asarray(array)
        )
        if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "fiu":
            raise CutoutError("", "must be numbers, shaped (row, column) or (band, row, column)")
        planes, unknown = pixels.reshape(_checked_shape(pixels.shape)), wcs.Geometry()
    return [Plane(0, own, "", {}, unknown, {}) for own in planes]


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        # Archives' headers break the standard in many harmless ways.
        with warnings.catch_warnings(action="ignore"), fits.blaming("", f"{name}:"):
            yield
    except CutoutError as error:
        raise InputError(error.cause) from None


@contextlib.contextmanager
def _open(file: str) -> Iterator[Any]:
    with fits.open_file("", file) as stream:
        if hdus := plain_fits.hdus_of(stream):
            yield hdus
            return
        from astropy.io import fits as astropy_fits

        stream.seek(0)
        with astropy_fits.open(stream, memmap=False) as hdus:
            yield hdus


def _is_light(hdu: Any) -> bool:
    return not is_auxiliary(
        " ".join([hdu.name, *(str(hdu.header.get(key, "")) for key in _KIND_KEYS)])
    )


def _checked_shape(shape: tuple[int, ...]) -> tuple[int, int, int]:
    *depths, rows, columns = shape
    count = math.prod(depths)
    if min(rows, columns) < _LEAST_SIDE or count * rows * columns > MAX_PIXELS:
        limits = f"the least is {_LEAST_SIDE} across, and the most {MAX_PIXELS:,} in all"
        advice = "; bands must come first, as (band, row, column)" * (count > MAX_PLANES)
        raise CutoutError("", f"is {columns} x {rows} pixels; {limits}{advice}")
    if not 0 < count <= MAX_PLANES:
        cause = f"has {count} planes, and the limit is {MAX_PLANES}, the bands of one object"
        raise CutoutError("", f"{cause}; give each object apart")
    return count, rows, columns


def _pixels(hdu: Any) -> Any:
    shape = _checked_shape(hdu.shape)
    try:
        return hdu.data.reshape(shape)
    except TypeError, ValueError, EOFError:
        raise CutoutError("", "is truncated: it ends before its pixels do; copy it again") from None


def _geometry(hdus: Any, number: int) -> tuple[wcs.Geometry, Any]:
    """An extension that has none takes that of the primary header."""
    tables = None if isinstance(hdus[0], plain_fits.Hdu) else hdus
    for at in dict.fromkeys([number, 0]):
        try:
            own = wcs.geometry(hdus[at].header, hdus[number].shape, hdus=tables)
        except TypeError:
            raise CutoutError("", "has text in its WCS where a number belongs") from None
        if own.scale is not None and own.scale < _PLACEHOLDER:
            if not own.scale > 0:
                raise CutoutError("", "has a WCS that gives its pixels no size")
            return own, hdus[at].header
    return wcs.Geometry(), {}


def _bands(hdu: Any, primary: Any, count: int) -> list[str]:
    header = hdu.header
    if count == 1:
        return [_band(header, primary) or band_named(hdu.name) or _band(primary, primary)]
    for key in ("BANDS", "FILTERS", "FILTER"):
        listed = [band for band in str(header.get(key, "")).lower() if band.isalpha()]
        if len(listed) == count:
            return [band if band in BANDS else "" for band in listed]
    return [_band(header, primary)] * count


def _band(header: Any, primary: Any) -> str:
    """Of two filter wheels, one is clear."""
    for key in _FILTER_KEYS:
        if key in header and (
            band := band_named(str(header.get(key)), primary.get("TELESCOP") == "JWST")
        ):
            return band
    return ""
