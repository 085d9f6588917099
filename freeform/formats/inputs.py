"""Read lenses from a file in any of the formats that people bring."""

import io
import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from freeform.errors import InputError
from freeform.formats import catalogue, lens_yaml, pixelens
from freeform.formats.draft import Draft, Reading, finish
from freeform.lens import Lens
from freeform.names import listed, place_among
from freeform.schema import build

_MAX_TABLE_BYTES = 20_000_000
_MOST_FAULTS = 20
_MOST_NOTES = 40
_FORMATS = {
    **dict.fromkeys((".yaml", ".yml"), "lens file"),
    **dict.fromkeys((".csv", ".tsv", ".ecsv", ".fits", ".fit", ".fts"), "table"),
    ".gls": "GLASS script",
}


def read(path: str | os.PathLike[str], lens: str | None = None, **given: Any) -> Lens:
    """Read one lens from a lens file, a GLASS or PixeLens input, or a table of images.

    `lens` names one, in a file of several. `given` is what a table lacks, as in `convert`. What
    is inferred or approximated is logged as a warning. A fault raises InputError, naming the
    file, the line and the field.
    """
    found = readings(path, lens, given)
    if len(found) > 1:
        raise InputError(
            f"{path}: holds {len(found)} lenses; model them together with freeform joint, or "
            f"choose with --lens from {listed([one.lens.name for one in found])}"
        )
    return _announced(path, found)[0]


def read_all(path: str | os.PathLike[str], **given: Any) -> list[Lens]:
    """Every lens in a file of any format that `read` takes."""
    return _announced(path, readings(path, None, given))


def readings(
    path: str | os.PathLike[str], name: str | None, given: dict[str, Any]
) -> list[Reading]:
    """Of the named lens, or else of all."""
    try:
        with open(path, "rb") as file:
            content = file.read(_MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the file: {error.strerror}") from None
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read(lens_yaml.MAX_BYTES)
    kind = _FORMATS.get(Path(path).suffix.lower()) or _format_of(text, Path(path).suffix.lower())
    given = {key: value for key, value in given.items() if value is not None}
    if given and kind != "table":
        raise InputError(f"{path}: {listed([*given])}: is for tables, but this is a {kind}")
    most = _MAX_TABLE_BYTES if kind == "table" else lens_yaml.MAX_BYTES
    # A saved PixeLens ensemble starts with its input.
    if len(content) > most and not (kind == "PixeLens input" and "#END INPUT" in text):
        raise InputError(f"{path}: is over {most:,} bytes, too large for a {kind}")

    if kind == "lens file":
        reading = lens_yaml.parse(content, path)
        _chosen(path, [reading.lens.name], name)
        return [reading]
    if kind == "table":
        drafts = catalogue.drafts(Path(path), content, build(catalogue.Given, given))
    elif "\0" in text:
        raise InputError(f"{path}: is not plain UTF-8 text; save it as such")
    elif kind == "PixeLens input":
        drafts = pixelens.drafts(text, str(path))
    else:
        from freeform.formats.glass import script

        drafts = script.drafts(text, str(path))
    return _finished(drafts[_chosen(path, [str(draft.data.get("name")) for draft in drafts], name)])


def notes_on(found: Sequence[Reading]) -> list[str]:
    """Each stands once, led by its lines, or else by its lenses unless it is about them all."""
    lines, names = defaultdict[str, dict[str, None]](dict), defaultdict[str, list[str]](list)
    for lens, own in found:
        for note in dict.fromkeys(own):
            if located := re.fullmatch(r"Line (\d+): (.*)", note):
                note = located[2]
                lines[note][located[1]] = None
            names[note].append(lens.name)
    notes = []
    for note, about in names.items():
        if where := [*lines[note]]:
            notes.append(f"Line{'s' * (len(where) > 1)} {listed(where)}: {note}")
        else:
            notes.append(note if len(about) == len(found) else f"{listed(about)}: {note}")
    rest = len(notes) - _MOST_NOTES
    more = f"{rest} more notes are in the lens files that freeform convert writes."
    return notes[:_MOST_NOTES] + [more] * (rest > 0)


def _format_of(text: str, suffix: str) -> str:
    if re.search(r"""(?i)\bimages["']?\s*:\s*(-\s|\[)""", re.sub("#.*", "", text)):
        return "lens file"
    if re.search(r"\bglobject *\(", text):
        return "GLASS script"
    if pixelens.is_input(text):
        return "PixeLens input"
    return "table" if suffix in (".txt", ".dat") else "lens file"


def _chosen(path: str | os.PathLike[str], names: list[str], name: str | None) -> slice:
    if name is None:
        return slice(None)
    try:
        return slice(at := place_among(names, name), at + 1)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _finished(drafts: list[Draft]) -> list[Reading]:
    found, faults = [], []
    for draft in drafts:
        try:
            found.append(finish(draft))
        except InputError as error:
            faults.append(str(error))
            if len(faults) == _MOST_FAULTS:
                break
    if faults:
        raise InputError("\n".join(dict.fromkeys(faults)))
    return found


def _announced(path: str | os.PathLike[str], found: list[Reading]) -> list[Lens]:
    for note in notes_on(found):
        logging.getLogger("freeform").warning("%s: %s", path, note)
    return [one.lens for one in found]
