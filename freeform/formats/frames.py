"""Survey cutouts and wide fields as they come from archives: which images are one object's."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.errors import InputError
from freeform.formats import planes, wcs
from freeform.formats.frame_names import Files, band_in_name
from freeform.formats.planes import Plane
from freeform.frame import BANDS, USUAL_BAND, Frame

_MOST_SKEW = 0.1
"""The cosine of the angle between the pixels' axes."""
_SCALE_SLACK = 0.05
_SAME_GRID = 0.01
_MOST_SHIFT = 1.0
"""Between two bands, in pixels."""


class Source(NamedTuple):
    """One object, or one field."""

    name: str
    frame: Frame
    header: Any
    wcs_header: Any
    is_scale_disputed: bool = False
    """Whether the header contradicts the scale that the user gave."""


def each_object(path: str, pixel_scale: float | None, array: Any = None) -> list[Source]:
    """One for each image in the file, unless those are the bands of one. Raises InputError.

    An `array` takes the file's place.
    """
    found = planes.read(path) if array is None else planes.of_array(path, array)
    if len({plane.band for plane in found} - {""}) == len(found) and not _misfit(found):
        return [_joined(path, found, pixel_scale)]
    groups = [list(own) for _, own in itertools.groupby(found, lambda plane: plane.number)]
    return [
        _joined(f"{path}[{own[0].number}]" if len(groups) > 1 else path, own, pixel_scale)
        for own in groups
    ]


def in_bands(
    name: str,
    given: Files | np.ndarray[Any, Any],
    pixel_scale: float | None,
    bands: str | None = None,
    guess: Callable[[tuple[int, ...]], float | None] = lambda _: None,
) -> Source:
    """One object. Raises InputError.

    `bands` names the planes of one file. `guess` may give a missing scale from the shape.
    """
    if isinstance(given, dict):
        found = [_only(path, band) for band, path in given.items()]
    elif isinstance(given, str):
        found = _labelled(name, planes.read(given), bands)
    else:
        found = _labelled(name, planes.of_array(name, given), bands)
    found.sort(key=lambda plane: BANDS.index(plane.band))
    if fault := _misfit(found):
        advice = "resample them to the same pixels, or give different objects apart"
        raise InputError(f"{name}: its bands differ in {fault}; {advice}")
    if pixel_scale is None and not any(plane.geometry.scale for plane in found):
        pixel_scale = guess(found[0].pixels.shape)
    return _joined(name, found, pixel_scale)


def degrees_at(source: Source, places: Floats) -> Floats:
    """The right ascension and the declination of each (column, row), or NaN. Raises InputError."""
    if not wcs.is_celestial(source.wcs_header):
        return np.full(places.shape, np.nan)
    with planes.reading(source.name):
        found = wcs.on_sky(source.wcs_header, *places.T)
    return np.column_stack([found.ra.degree, found.dec.degree])


def _only(path: str, band: str) -> Plane:
    first, *others = planes.read(path)
    if any(own.number == first.number or own.band != first.band for own in others):
        raise InputError(
            f"{path}: has several images, but is one band's file; name one, as in '{path}[1]'"
        )
    if first.band not in ("", band):
        advice = f"if these files are different objects, give --bands {first.band}"
        raise InputError(
            f"{path}: is taken as band {band}, but its header says {first.band}; {advice}"
        )
    return first._replace(band=band)


def _labelled(path: str, found: list[Plane], given: str | None) -> list[Plane]:
    own, count = [plane.band for plane in found], len(found)
    if given is not None:
        if len(given) != count:
            cause = f"has {count} image{'s' * (count > 1)}, but bands names {len(given)}"
            raise InputError(f"{path}: {cause}; give a letter for each, or - to pass over it")
        own = list(given)
    elif count == 1:
        own = [own[0] or band_in_name(path) or USUAL_BAND]
    elif count == len(BANDS) and not any(own):
        own = list(BANDS)
    elif len(named := [band for band in own if band]) > len(set(named)) or not named:
        cause = "some share a band" if named else "does not say their bands"
        advice = f"give --bands, as in {BANDS[:3]}, or choose one HDU, as in '{path}[1]'"
        raise InputError(f"{path}: has {count} images, and {cause}; {advice}")
    labelled = zip(found, own, strict=True)
    return [plane._replace(band=band) for plane, band in labelled if band.isalpha()]


def _misfit(found: Sequence[Plane]) -> str:
    """What keeps these from being one picture."""
    if len({plane.pixels.shape for plane in found}) > 1:
        return "size"
    distinct = {id(own.geometry): own for own in found if own.geometry.scale}
    for first, other in itertools.pairwise(distinct.values()):
        (own, scale), (theirs, their_scale) = (
            (p.geometry.matrix, p.geometry.scale or 0) for p in (first, other)
        )
        if abs(their_scale - scale) > _SAME_GRID * scale:
            return "pixel scale"
        if (
            own is not None
            and theirs is not None
            and np.abs(own - theirs).max() > _SAME_GRID * scale
        ):
            return "orientation"
        places = [wcs.direction(plane.wcs_header, plane.pixels.shape) for plane in (first, other)]
        if (
            places[0]
            and places[1]
            and math.dist(places[0], places[1]) > math.radians(_MOST_SHIFT * scale / 3600)
        ):
            return "position"
    return ""


def _joined(name: str, found: Sequence[Plane], pixel_scale: float | None) -> Source:
    pixels = found[0].pixels[None] if len(found) == 1 else np.stack([own.pixels for own in found])
    placed = next((own for own in found if own.geometry.scale), found[0])
    known = placed.geometry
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
    bands = "".join(own.band or USUAL_BAND for own in found)
    frame = Frame(pixels, (width, height), bands, (1, 1j) if known.to_sky is None else axes)
    is_disputed = bool(pixel_scale and abs(math.log(pixel_scale / scale)) > _SCALE_SLACK)
    return Source(name, frame, found[0].header, placed.wcs_header, is_disputed)
