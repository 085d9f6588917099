"""Which files a user means, and which band or kind of image a name stands for."""

import glob
import logging
import os
import re
from collections.abc import Iterable, Iterator

from freeform.errors import InputError
from freeform.formats.fits import file_of
from freeform.frame import BANDS

type Files = str | dict[str, str]
"""One object's file, or its files by their bands."""

_SUFFIX = re.compile(r"(?i)\.(fits?|fts)(\.(gz|fz|bz2))?$")
_NOT_LIGHT = (
    "err|error|uncert|dq|wht|wgt|wt|expwt|weights?|var|variance|ivar|invvar|mask|msk|rms|noise|"
    "sigma|psf|ctx|seg|flags?|bkg|num"
)
_AUXILIARY = re.compile(
    rf"(?i)(?<![a-z0-9])({_NOT_LIGHT}|con|samp|time|area|d2imarr|wcsdvarr)(?![a-z0-9])"
)
_AUXILIARY_FILE = re.compile(rf"(?i)(^|[-_.])({_NOT_LIGHT})$|^psf[-_.]|\.exp$")
_LETTER = re.compile(rf"(?i)(?<![a-z0-9])([u{BANDS}])(?![a-z0-9])")
_FILTER = re.compile(rf"(?i)(?<![a-z0-9])([{BANDS}])2?(?![a-z0-9])")
_OTHER_FILTERS = {"u": "g", "b": "g", "v": "r", "j": "y", "h": "y", "k": "y", "ks": "y"}
_WAVELENGTH = re.compile(r"(?i)(?<![a-z0-9])F(\d{3,4})(W2?|M|LP|X)(?![a-z0-9])")
_WEBB_ALONE = 250, 277, 322, 335, 356, 360, 444, 560, 770
_UPPER_EDGES = dict(zip((550, 695, 845, 950, 10**6), BANDS, strict=True))
"""Of each band, in nm. Any filter beyond an end goes with the nearest."""


def expanded(paths: Iterable[str | os.PathLike[str]]) -> Iterator[str]:
    """A folder stands for the frames in and below it, and a pattern for those it matches."""
    for path in (os.fspath(own) for own in paths):
        file, found = file_of(path), []
        if os.path.isdir(path):
            found = _of_light(path, [name for name in _below(path) if _SUFFIX.search(name)])
        elif re.search(r"[*?]", path) and not os.path.exists(file):
            matches = _of_light(path, glob.glob(file, recursive=True))
            found = [name + path[len(file) :] for name in matches]
        # With no match, the reader says what is wrong with the name.
        yield from found or [path]


def by_object(paths: Iterable[str]) -> list[Files]:
    """Files whose names differ only in a band's letter are one object; its u band is left out."""
    objects: list[Files] = []
    groups: dict[str, dict[str, str]] = {}
    for path in paths:
        letter = _letter_in(path)
        group = groups.setdefault(name_of({"": path}), {}) if letter else None
        if letter is None or group is None or letter[1].lower() in group:
            objects.append(path)
        else:
            objects += [] if group else [group]
            group[letter[1].lower()] = path
    for at, own in enumerate(objects):
        if isinstance(own, dict):
            kept = {band: path for band, path in own.items() if band in BANDS} or own
            objects[at] = kept if len(kept) > 1 else next(iter(kept.values()))
    return objects


def name_of(files: Files) -> str:
    """With * for the band's letter."""
    if isinstance(files, str):
        return files
    first = next(iter(files.values()))
    letter = _letter_in(first)
    return f"{first[: letter.start()]}*{first[letter.end() :]}" if letter else first


def band_in_name(path: str) -> str:
    found = _letter_in(path) or _WAVELENGTH.search(os.path.basename(file_of(path)))
    return band_named(found[0]) if found else ""


def is_auxiliary(hdu_name: str) -> bool:
    return bool(_AUXILIARY.search(hdu_name))


def band_named(text: str, is_webb: bool = False) -> str:
    """Of a filter's name, as in HSC-I2, g_SDSS or F814W; empty if it says nothing."""
    if found := _WAVELENGTH.search(text):
        nm = int(found[1])
        # Infrared filters count in tens of nm.
        nm *= 10 if is_webb or nm < 215 or nm in _WEBB_ALONE else 1
        return next(band for edge, band in _UPPER_EDGES.items() if nm < edge)
    found = _FILTER.search(text)
    return found[1].lower() if found else _OTHER_FILTERS.get(text.strip().lower(), "")


def checked_bands(text: str) -> str:
    """One letter for each plane, or - to pass over it."""
    bands = re.sub(r"[\s,;]", "", text).lower()
    used = bands.replace("-", "")
    if not used or set(used) - set(BANDS) or len(set(used)) < len(used):
        cause = f"must be different letters from {BANDS}, with - for a plane to pass over"
        raise InputError(f"bands: {cause} (found {text!r})")
    return bands


def _letter_in(path: str) -> re.Match[str] | None:
    start = len(path) - len(os.path.basename(path))
    letters = list(_LETTER.finditer(path, start, len(file_of(path))))
    return letters[0] if len(letters) == 1 else None


def _of_light(origin: str, names: list[str]) -> list[str]:
    """Sorted, and without those that are named as a map of weights, a PSF or the like."""
    names.sort()
    others = {
        name for name in names if _AUXILIARY_FILE.search(_SUFFIX.sub("", os.path.basename(name)))
    }
    if not 0 < len(others) < len(names):
        return names
    note = (
        f"{origin}: passed over {len(others):,} named as weights, masks or PSFs, as {min(others)}"
    )
    logging.getLogger("freeform").warning("%s", note)
    return [name for name in names if name not in others]


def _below(folder: str) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (os.path.join(parent, name) for name in names if not name.startswith("."))
