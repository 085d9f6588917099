"""Survey cutouts and wide fields in FITS files, as they come from archives."""

import contextlib
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from freeform.arrays import Floats
from freeform.cutout import SCALE_TOLERANCE, CutoutError
from freeform.errors import InputError
from freeform.formats import fits, plain_fits, wcs
from freeform.formats.frame_names import band_named, is_auxiliary
from freeform.frame import BANDS, USUAL_BAND, Frame

MAX_PIXELS = 20_000**2
MAX_PLANES = 12
_LEAST_SIDE = 8
_MOST_SKEW = 0.1
"""The cosine of the angle between the pixels' axes."""
_FILTER_KEYS = "FILTER", "BAND", "FILTER1", "FILTER2"
_SCALE_SLACK = 2.5 * SCALE_TOLERANCE


class Source(NamedTuple):
    """One object, or one field."""

    name: str
    frame: Frame
    header: Any
    is_scale_disputed: bool = False
    """Whether the header contradicts the scale that the user gave."""


class _Plane(NamedTuple):
    number: int
    pixels: Any
    band: str
    header: Any
    geometry: wcs.Geometry


def each_object(path: str, pixel_scale: float | None, array: Any = None) -> list[Source]:
    """One for each image in the file, unless those are the bands of one. Raises InputError.

    An `array` takes the file's place.
    """
    planes = _planes(path) if array is None else _of_array(path, array)
    bands = {plane.band for plane in planes}
    if len(bands - {""}) == len(planes) and len({plane.pixels.shape for plane in planes}) == 1:
        return [_joined(path, planes, pixel_scale)]
    groups: dict[int, list[_Plane]] = {}
    for plane in planes:
        groups.setdefault(plane.number, []).append(plane)
    return [
        _joined(f"{path}[{number}]" if len(groups) > 1 else path, own, pixel_scale)
        for number, own in groups.items()
    ]


def in_bands(
    name: str,
    files: Mapping[str, str] | ArrayLike,
    pixel_scale: float | None,
    bands: str | None,
    usual: Mapping[tuple[int, ...], float] = {},
) -> Source:
    """One object, from files as `frame_names.by_object` lists them or from an array.

    `usual` has the scale that a frame of some shape is taken to have, if nothing else says.
    """
    planes: list[_Plane] = []
    if not isinstance(files, Mapping):
        planes, files = _labelled(name, _of_array(name, files), bands, ""), {}
    for band, path in files.items():
        own = _planes(path)
        if len(files) > 1:
            planes.append(own[0]._replace(band=band))
        else:
            planes = _labelled(path, own, bands, band)
    planes.sort(key=lambda plane: BANDS.index(plane.band))
    if len({plane.pixels.shape for plane in planes}) > 1:
        raise InputError(f"{name}: its bands differ in size; resample them to the same pixels")
    scales = [plane.geometry.scale for plane in planes if plane.geometry.scale]
    if scales and max(scales) > min(scales) * (1 + SCALE_TOLERANCE):
        raise InputError(
            f"{name}: its bands differ in pixel scale; resample them to the same pixels"
        )
    if pixel_scale is None and not scales:
        pixel_scale = usual.get(planes[0].pixels.shape)
    return _joined(name, planes, pixel_scale)


def degrees_at(source: Source, places: Floats) -> Floats:
    """The right ascension and the declination of each (column, row). Raises InputError."""
    with _reading(source.name):
        found = wcs.on_sky(source.header, *places.T)
    return np.column_stack([found.ra.degree, found.dec.degree])


def _labelled(path: str, planes: list[_Plane], given: str | None, in_name: str) -> list[_Plane]:
    own = [plane.band for plane in planes]
    if given is not None:
        if len(given) != len(planes):
            cause = (
                f"has {len(planes)} image{'s' * (len(planes) > 1)}, but bands names {len(given)}"
            )
            raise InputError(f"{path}: {cause}; give a letter for each, or - to pass over it")
        own = list(given)
    elif len(planes) == 1:
        own = [own[0] or in_name or USUAL_BAND]
    elif len(planes) == len(BANDS) and not any(own):
        own = list(BANDS)
    elif len(named := [band for band in own if band]) > len(set(named)) or not named:
        advice = f"give --bands, as in {BANDS[:3]}, or choose one HDU, as in '{path}[1]'"
        raise InputError(
            f"{path}: has {len(planes)} images, and does not say their bands; {advice}"
        )
    return [
        plane._replace(band=band) for plane, band in zip(planes, own, strict=True) if band.isalpha()
    ]


def _joined(name: str, planes: Sequence[_Plane], pixel_scale: float | None) -> Source:
    first = planes[0]
    pixels = first.pixels[None] if len(planes) == 1 else np.stack([own.pixels for own in planes])
    known = next((own.geometry for own in planes if own.geometry.scale), first.geometry)
    if (scale := known.scale or pixel_scale) is None:
        cause = "has no pixel scale in its header (a WCS, or PIXSCALE in arcsec)"
        raise InputError(f"{name}: {cause}; give --pixel-scale")
    steps: tuple[complex, complex] = scale, scale * 1j
    if known.matrix is not None:
        (a, b), (c, d) = known.matrix.tolist()
        steps = complex(a, c), complex(b, d)
    width, height = abs(steps[0]), abs(steps[1])
    axes = steps[0] / width, steps[1] / height
    if abs((axes[0] * axes[1].conjugate()).real) > _MOST_SKEW:
        raise InputError(f"{name}: has pixels that are far from rectangular; resample it")
    bands = "".join(own.band or USUAL_BAND for own in planes)
    frame = Frame(pixels, (width, height), bands, (1, 1j) if known.to_sky is None else axes)
    is_disputed = bool(pixel_scale and abs(math.log(pixel_scale / scale)) > _SCALE_SLACK)
    return Source(name, frame, first.header, is_disputed)


def _planes(path: str) -> list[_Plane]:
    file, name, version = fits.parts_of(path)
    with _reading(path), _open(file) as hdus:
        numbers = [at for at, hdu in enumerate(hdus) if hdu.is_image and len(hdu.shape) > 1]
        if name is not None:
            numbers = [at for at in [fits.numbered(hdus, name, version)] if at in numbers]
        elif len(numbers) > 1:
            numbers = [at for at in numbers if _is_light(hdus[at])] or numbers[:1]
        if not numbers:
            raise CutoutError("", "holds no such image" if name else "holds no image")
        planes: list[_Plane] = []
        for number in numbers:
            planes += _planes_of(hdus, number, planes[-1] if planes else None)
        return planes


def _of_array(name: str, array: Any) -> list[_Plane]:
    pixels = np.ma.filled(array.astype(float), np.nan) if np.ma.isMA(array) else np.asarray(array)
    with _reading(name):
        if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "fiu":
            raise CutoutError("", "must be numbers, shaped (row, column) or (band, row, column)")
        planes = pixels.reshape(_checked_shape(pixels.shape))
    return [_Plane(0, own, "", {}, wcs.Geometry()) for own in planes]


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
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
    return not is_auxiliary(f"{hdu.name} {hdu.header.get('EXTTYPE', '')}")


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


def _planes_of(hdus: Any, number: int, before: _Plane | None) -> list[_Plane]:
    hdu, primary = hdus[number], hdus[0].header
    header, (count, *_) = hdu.header, (shape := _checked_shape(hdu.shape))
    try:
        pixels = hdu.data.reshape(shape)
    except TypeError, ValueError, EOFError:
        raise CutoutError("", "is truncated: it ends before its pixels do; copy it again") from None
    if count == 1:
        bands = [_band(header) or band_named(hdu.name) or (_band(primary) if number else "")]
    else:
        listed = [band for band in str(header.get("BANDS", "")).lower() if band.isalpha()]
        bands = (
            [band if band in BANDS else "" for band in listed]
            if len(listed) == count
            else [""] * count
        )
    # The bands of one object share their pixels, and a WCS takes long to read.
    if before and before.pixels.shape == shape[1:] and "" != before.band != bands[0] != "":
        geometry = before.geometry
    else:
        geometry = _geometry(hdus, number)
    return [
        _Plane(number, own, band, header, geometry) for own, band in zip(pixels, bands, strict=True)
    ]


def _geometry(hdus: Any, number: int) -> wcs.Geometry:
    """An extension that has none takes that of the primary header."""
    tables = None if isinstance(hdus[0], plain_fits.Hdu) else hdus
    own = wcs.geometry(hdus[number].header, hdus[number].shape, hdus=tables)
    if own.scale is None and number:
        return wcs.geometry(hdus[0].header, hdus[number].shape, hdus=tables)
    return own


def _band(header: Any) -> str:
    """Of two filter wheels, one is clear."""
    for key in _FILTER_KEYS:
        if key in header and (band := band_named(str(header.get(key)))):
            return band
    return ""
