"""Which files a user means, and which band or kind of image a name stands for."""

import glob
import os
import re
from collections.abc import Iterable, Iterator

from freeform.errors import InputError
from freeform.formats.fits import file_of
from freeform.frame import BANDS

_SUFFIX = re.compile(r"(?i)\.(fits?|fts)(\.(gz|fz|bz2))?$")
_NOT_LIGHT = (
    "err|error|dq|wht|weights?|var|variance|ivar|invvar|mask|msk|rms|noise|sigma|psf|ctx|con|seg|"
    "flags?|samp|time|area|bkg|d2imarr|wcsdvarr"
)
_AUXILIARY = re.compile(rf"(?i)(?<![a-z0-9])({_NOT_LIGHT})(?![a-z0-9])")
_AUXILIARY_FILE = re.compile(rf"(?i)(^|[-_.])({_NOT_LIGHT})$|^psf[-_.]")
_LETTER = re.compile(rf"(?i)(?<![a-z0-9])([{BANDS}])2?(?![a-z0-9])")
_WAVELENGTH = re.compile(r"(?i)(?<![a-z0-9])F(\d{3})(W|M|LP|X)(?![a-z0-9])")
_UPPER_EDGES = dict(zip((550, 695, 845, 950, 10_000), BANDS, strict=True))
"""Of each band, in nm. Any filter beyond an end goes with the nearest."""


def expanded(paths: Iterable[str | os.PathLike[str]]) -> Iterator[str]:
    """A folder stands for the FITS files in and below it, and a pattern for those it matches."""
    for path in (os.fspath(own) for own in paths):
        if os.path.isdir(path):
            found = [name for name in _below(path) if is_light_file(name)]
        elif re.search(r"[*?]", path) and not os.path.exists(file_of(path)):
            file = file_of(path)
            found = [name + path[len(file) :] for name in glob.iglob(file, recursive=True)]
        else:
            found = []
        # With no match, the reader says what is wrong with the name.
        yield from sorted(found) or [path]


def by_object(paths: Iterable[str]) -> list[tuple[str, dict[str, str]]]:
    """Files whose names differ only in a band's letter are one object, named with * for it.

    Each comes with its files by their bands; a lone file's band may be empty.
    """
    objects: dict[str, dict[str, str]] = {}
    for path in paths:
        start = len(path) - len(os.path.basename(path))
        letters = list(_LETTER.finditer(path, start, len(file_of(path))))
        if len(letters) == 1:
            name = f"{path[: letters[0].start()]}*{path[letters[0].end() :]}"
            objects.setdefault(name, {})[letters[0][1].lower()] = path
        else:
            objects[path] = {"": path}
    return [
        (name if len(own) > 1 else next(iter(own.values())), own) for name, own in objects.items()
    ]


def is_light_file(path: str) -> bool:
    """Whether it is named as FITS, and not as a map of weights, a PSF or the like."""
    stem, count = _SUFFIX.subn("", os.path.basename(path))
    return bool(count) and not stem.startswith(".") and not _AUXILIARY_FILE.search(stem)


def is_auxiliary(hdu_name: str) -> bool:
    return bool(_AUXILIARY.search(hdu_name))


def band_named(text: str) -> str:
    """Of a filter's name, as in HSC-I2, g_SDSS or F814W; empty if it says nothing."""
    if found := _WAVELENGTH.search(text):
        # Infrared filters count in tens of nm.
        nm = int(found[1]) * (10 if int(found[1]) < 215 else 1)
        return next(band for edge, band in _UPPER_EDGES.items() if nm < edge)
    found = _LETTER.search(text)
    return found[1].lower() if found else ""


def checked_bands(text: str) -> str:
    """One letter for each plane, or - to pass over it."""
    bands = re.sub(r"[\s,;]", "", text).lower()
    used = bands.replace("-", "")
    if not used or set(used) - set(BANDS) or len(set(used)) < len(used):
        cause = f"must be different letters from {BANDS}, with - for a plane to pass over"
        raise InputError(f"bands: {cause} (found {text!r})")
    return bands


def _below(folder: str) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (os.path.join(parent, name) for name in names)
