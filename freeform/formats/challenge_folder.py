"""Find the lenses in a folder of the Time Delay Lens Modelling Challenge."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from freeform.errors import InputError
from freeform.formats import observer_sheet
from freeform.formats.entry import is_overall, rung_of
from freeform.names import by_number

DRIZZLED = "drizzled_image"
FRAMES = "lens-image.fits", "noise_map.fits", "psf.fits"
MAX_LENSES = 1000
_DEEPEST = 4
_MOST_FOLDERS = 20_000


class Case(NamedTuple):
    """All that a method may open of one lens."""

    name: str
    """Its dataID, such as rung0_seed3."""
    sheet: Path
    image: Path
    noise: Path
    psf: Path


def find(folder: str | os.PathLike[str]) -> list[Case]:
    """Every lens at or below `folder`, in the order of their numbers. Raises InputError."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: is not a folder; give one that holds a rung, or one lens")
    cases: dict[str, Case] = {}
    for case in _cases(Path(folder)):
        if is_overall(case.name):
            raise InputError(f"{case.sheet.parent}: is named as an overall value is; rename it")
        if (other := cases.setdefault(case.name.casefold(), case)) is not case:
            both = f"{other.sheet.parent} and {case.sheet.parent}"
            raise InputError(f"{folder}: {both} are both {case.name}; give a folder with one")
        if len(cases) > MAX_LENSES:
            raise InputError(f"{folder}: holds over {MAX_LENSES:,} lenses, which is the limit")
    if not cases:
        raise InputError(f"{folder}: holds no lens; each needs a folder with {observer_sheet.NAME}")
    return sorted(cases.values(), key=lambda case: by_number(case.name))


def name_of(folder: Path) -> str:
    """rung0/code1/f160w-seed3 is rung0_seed3. Any other folder keeps its name, as one word, after
    that of the rung which it lies in."""
    *parents, own = Path(os.path.abspath(folder)).parts
    rungs = [part.lower() for part in parents[-2:] if re.fullmatch(r"(?i)rung\d+", part)]
    if rungs and not rung_of(own):
        own = f"{rungs[-1]}_{re.sub('(?i)^f160w-seed', 'seed', own)}"
    return re.sub(r"[^\w.+-]", "_", own)


def _cases(top: Path) -> Iterator[Case]:
    waiting = [(top, 0)]
    for count, (folder, depth) in enumerate(waiting):
        if count > _MOST_FOLDERS:
            raise InputError(f"{top}: holds over {_MOST_FOLDERS:,} folders; give the rung's own")
        entries = _entries(folder)
        if sheet := entries.get(observer_sheet.NAME.lower()):
            frames = _entries(entries[DRIZZLED]) if DRIZZLED in entries else entries
            home = entries.get(DRIZZLED, folder)
            yield Case(name_of(folder), sheet, *(frames.get(key, home / key) for key in FRAMES))
        elif DRIZZLED in entries or FRAMES[0] in entries:
            raise InputError(f"{folder}: has a lens's frame, but no {observer_sheet.NAME}")
        elif depth < _DEEPEST:
            waiting += [(path, depth + 1) for path in _listed(folder) if path.is_dir()]


def _entries(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in _listed(folder)}


def _listed(folder: Path) -> list[Path]:
    """Less what is hidden, and what macOS adds to an archive."""
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"{folder}: cannot read the folder: {error.strerror}") from None
    return [folder / name for name in names if not name.startswith((".", "__MACOSX"))]
