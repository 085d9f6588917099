"""The galaxies that a user brings to paint lenses on, with their redshifts and dispersions."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from freeform.errors import InputError
from freeform.formats import frame_names, frames, typed_table
from freeform.formats.text import raise_any
from freeform.formats.typed_table import Column
from freeform.simulate.survey.painting import RealGalaxy

type _Range = tuple[float, float] | None

MAX_GALAXIES = 100_000
_USUAL_SEEING, _SEEING_IN_PIXELS = 0.7, 4
_TABLE_SUFFIXES = ".csv", ".tsv", ".txt", ".dat"
_KEYS = {
    "redshift": ("Z_LENS", "ZLENS", "REDSHIFT", "Z"),
    "dispersion": ("VELDISP", "VDISP", "SIGMA_V", "SIGMA"),
    "seeing": ("SEEING",),
}
_LIMITS = {
    "redshift": (0.01, 3, ""),
    "dispersion": (30, 700, " km/s"),
    "seeing": (0.05, 3, " arcsec"),
}
_LAYOUT = typed_table.Layout(
    {
        "file": Column("file(name)?|path|image|cutout"),
        "redshift": Column("z|zl|zlens|zspec|redshift"),
        "dispersion": Column("(velocity)?dispersion|ve?l?disp|sigmav?", "km/?s(-1)?", "km/s"),
        "seeing": Column("seeing|fwhm", 'arcsec(onds?)?|"', "arcsec"),
    },
    lambda names: {"file", "redshift", "dispersion"} <= names,
    "file, redshift and dispersion",
    lambda line: bool(re.search(r"(?i)\.f(i?ts?)\b.*\d", line)),
    MAX_GALAXIES,
    50_000_000,
)


class _Listed(NamedTuple):
    files: frame_names.Files
    numbers: dict[str, float]


def read(
    paths: Sequence[str | os.PathLike[str]], pixel_scale: _Range, seeing: _Range
) -> list[RealGalaxy]:
    """From FITS files whose headers have the numbers, or tables that list both.

    A frame with no galaxy to paint on is passed over, with a warning.
    """
    scale = pixel_scale[0] if pixel_scale and pixel_scale[0] == pixel_scale[1] else None
    galaxies, faults, unfit = [], [], []
    if len(listed := list(_listed(paths))) > MAX_GALAXIES:
        raise InputError(f"galaxies: there are over {MAX_GALAXIES:,}, which is the limit")
    for files, given in listed:
        name = frame_names.name_of(files)
        try:
            source = frames.in_bands(name, files, scale)
            if source.is_scale_disputed:
                raise InputError(
                    f"{name}: has pixels of {source.frame.scale:.3g} arcsec, not {scale}"
                )
            usual = min(_USUAL_SEEING, _SEEING_IN_PIXELS * source.frame.scale)
            numbers = {"seeing": sum(seeing) / 2 if seeing else usual}
            numbers |= _in_header(name, source.header, given) | given
        except InputError as error:
            faults.append(f"galaxies: {error}")
            continue
        try:
            galaxies.append(RealGalaxy.of(source.frame, *(numbers[key] for key in _KEYS)))
        except InputError as error:
            unfit.append(f"galaxies: {name} {error}")
    raise_any(faults or unfit * (not galaxies))
    if unfit:
        more = f" Nor are {len(unfit) - 1:,} more." * (len(unfit) > 1)
        logging.getLogger("freeform").warning("%s. It is not used.%s", unfit[0], more)
    return galaxies


def _listed(paths: Sequence[str | os.PathLike[str]]) -> Iterator[_Listed]:
    tables = [path for path in paths if Path(path).suffix.lower() in _TABLE_SUFFIXES]
    for table in tables:
        yield from typed_table.read(table, _LAYOUT, _row)[0]
    names = frame_names.expanded(path for path in paths if path not in tables)
    yield from (_Listed(files, {}) for files in frame_names.by_object(names))


def _row(record: typed_table.Record) -> _Listed:
    if not (name := record.text("file")):
        raise record.fault("file", "is missing")
    objects = frame_names.by_object(frame_names.expanded([Path(record.origin).parent / name]))
    if len(objects) > 1:
        raise record.fault("file", "must name one galaxy; a * may stand only for a band's letter")
    numbers = {key: record.number(key) for key in _KEYS if key != "seeing" or record.text(key)}
    for key, value in numbers.items():
        if cause := _out_of_range(key, value):
            raise record.fault(key, cause)
    return _Listed(objects[0], numbers)


def _in_header(name: str, header: Any, given: dict[str, float]) -> dict[str, float]:
    numbers = {}
    for key in [key for key in _KEYS if key not in given]:
        if card := next((card for card in _KEYS[key] if card in header), None):
            numbers[key] = header.get(card)
            if cause := _out_of_range(key, numbers[key]):
                raise InputError(f"{name}: {card} {cause}")
        elif key != "seeing":
            advice = f"add {_KEYS[key][0]}, or list the files in a table with {_LAYOUT.needs}"
            raise InputError(f"{name}: has no {key} in its header; {advice}")
    return numbers


def _out_of_range(key: str, value: Any) -> str:
    low, high, unit = _LIMITS[key]
    is_sound = isinstance(value, int | float) and low <= value <= high
    return "" if is_sound else f"must be from {low:g} to {high:g}{unit} (found {value!r})"
