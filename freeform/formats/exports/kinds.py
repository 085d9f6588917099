"""The formats that a result can be exported to, and the files that each may write."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from freeform.errors import InputError
from freeform.formats.output import check_suffix, check_writable
from freeform.schema import suggestion

_HEAD_BYTES = 2880


class Kind(NamedTuple):
    """`signature` is found near the start of its files, and of no others."""

    name: str
    ending: str
    suffixes: tuple[str, ...]
    options: tuple[str, ...]
    signature: bytes


_MAP = ("pixel_scale", "field", "centre")
_ALL = (
    Kind(
        "fits",
        ".fits",
        (".fits", ".fit", ".fts"),
        ("model", "models", *_MAP),
        rb"ORIGIN  = 'freeform export to fits'",
    ),
    Kind("csv", ".csv", (".csv",), ("model", "models"), rb"\Alens,model,converged,"),
    Kind(
        "lenstronomy",
        "-lenstronomy.json",
        (".json",),
        ("model", "models"),
        rb'"freeform export to lenstronomy"',
    ),
    Kind("coolest", "-coolest.json", (".json",), ("model", *_MAP), rb"freeform export to coolest"),
    Kind("hierarc", "-hierarc.json", (".json",), (), rb'"freeform export to hierarc"'),
)
KINDS = {kind.name: kind for kind in _ALL}


def kind_of(to: str | None, output: str | os.PathLike[str] | None) -> Kind:
    """The one that is named; else the one that the output's suffix, or its name, implies."""
    if to is not None:
        if (name := str(to).strip().lower()) not in KINDS:
            raise InputError(f"to: {to} is not a known format; {suggestion(name, KINDS)}")
        return KINDS[name]
    path = Path(os.fspath(output or "").lower())
    fitting = [kind for kind in _ALL if path.suffix in kind.suffixes]
    found = fitting if len(fitting) == 1 else [kind for kind in fitting if kind.name in path.stem]
    if len(found) != 1:
        choices = ", ".join(kind.name for kind in fitting or _ALL)
        raise InputError(f"to: name the format with --to; choose from {choices}")
    return found[0]


def paths_for(kind: Kind, output: str | os.PathLike[str]) -> list[Path]:
    """The output, with a suffix if it lacked one, and any files that go with it."""
    check_writable(output)
    path = Path(output)
    if not path.suffix[1:].isalpha():  # A lens's name, or a version, may have a point in it.
        path = path.with_name(path.name + kind.suffixes[0])
    check_suffix(path, kind.suffixes)
    paths = [path]
    if kind.name == "coolest":
        if path.suffix != ".json":
            raise InputError(f"output: {path} must end in .json, in lower case, for COOLEST")
        paths += [path.with_name(f"{path.stem}-{part}.fits") for part in ("potential", "frame")]
    for one in paths:
        check_writable(one)
        _check_replaceable(kind, one)
    return paths


def _check_replaceable(kind: Kind, path: Path) -> None:
    """Cutouts and tables of images have the same suffixes as exports."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"{path}: exists, and cannot be read: {error.strerror}") from None
    if head and not re.search(kind.signature, head):
        raise InputError(
            f"{path}: exists, and only an earlier {kind.name} export is replaced; "
            "change -o, or remove it"
        )
