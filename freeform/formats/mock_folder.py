"""A folder of mocks: one lens file each, and `truth.json`."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from freeform.errors import InputError
from freeform.formats import lens_yaml
from freeform.formats import truth as truth_format
from freeform.formats.output import check_writable, write_atomically
from freeform.schema import build, plain
from freeform.simulate.mocks import Mock, MockSet
from freeform.simulate.recipe import MAX_COUNT, Recipe
from freeform.version import __version__

TRUTH = truth_format.NAME


class Contents(NamedTuple):
    """What scoring needs from a folder. `Om` is None if the truth does not state it."""

    H0: float
    Om: float | None
    files: list[Path]


def read(folder: str | os.PathLike[str]) -> Contents:
    """Only H0 must be in the truth. Without a list of `lenses`, every lens file there is taken."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: is not a folder; give one that holds lens files and {TRUTH}")
    path = Path(folder, TRUTH)
    try:
        truth = truth_format.load(path)
        names = _listed(path, truth["lenses"]) if "lenses" in truth else lens_yaml.names_in(folder)
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be read: {error.strerror}") from None
    if not 1 <= len(names) <= MAX_COUNT:
        raise InputError(f"{path}: lenses: from 1 to {MAX_COUNT} are needed (found {len(names)})")
    stated = {key: truth[key] for key in ("H0", "Om") if truth.get(key) is not None}
    checked = build(Recipe, stated, lambda _: f"{path}: ")
    Om = checked.Om if "Om" in stated else None
    return Contents(checked.H0, Om, [Path(folder, name) for name in names])


def prepare(folder: str | os.PathLike[str]) -> None:
    """Create the folder if need be, and refuse one that has lenses or a truth already."""
    if not os.fspath(folder):
        raise InputError("output: the folder's name is empty; give one")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        taken = [name for name in os.listdir(folder) if name.lower() == TRUTH]
        taken += lens_yaml.names_in(folder)
    except FileExistsError:
        raise InputError(f"{folder}: is a file; give a folder's name") from None
    except OSError as error:
        raise InputError(f"{folder}: cannot use the folder: {error.strerror}") from None
    if taken:
        raise InputError(
            f"{folder}: already holds {taken[0]}, and mocks never replace or join other lens "
            "files; choose a new folder, or empty this one"
        )
    check_writable(Path(folder, TRUTH))


def write(mocks: MockSet, folder: str | os.PathLike[str]) -> None:
    """Write the whole set, or leave none of it. The truth comes last, so it marks a whole set."""
    prepare(folder)
    written = []
    try:
        for lens in mocks.lenses:
            written.append(Path(folder, _file_name(lens.name)))
            lens_yaml.write(lens, written[-1])
        text = json.dumps(truth_of(mocks), indent=1) + "\n"
        write_atomically(Path(folder, TRUTH), text.encode())
    except BaseException:
        for path in written:
            path.unlink(missing_ok=True)
        raise


def truth_of(mocks: MockSet) -> dict[str, Any]:
    """What `truth.json` holds."""
    lenses = [_entry(mock) for mock in mocks.mocks]
    return plain(mocks.recipe) | {"version": __version__, "lenses": lenses}


def _listed(path: Path, lenses: Any) -> list[str]:
    if not isinstance(lenses, list):
        raise InputError(f"{path}: lenses: must be a list, with an entry for each lens file")
    names: dict[str, None] = {}
    for number, entry in enumerate(lenses, 1):
        name = entry.get("file") if isinstance(entry, dict) else entry
        place = f"{path}: lenses#{number}.file"
        if not isinstance(name, str) or not name or not name.isprintable():
            raise InputError(f"{place}: must be the name of a lens file")
        if os.path.isabs(name) or os.pardir in Path(name).parts:
            raise InputError(f"{place}: must be inside the folder (found {name})")
        if name in names:
            raise InputError(f"{place}: {name} is listed twice; keep one")
        names[name] = None
    return list(names)


def _entry(mock: Mock) -> dict[str, Any]:
    lens, truth, days = mock
    position, parity, _, magnification = truth.images
    names = [image.name for image in lens.images]
    keys = ("name", "x", "y", "parity", "magnification", "delay")
    columns = names, position.real, position.imag, parity, magnification, days
    return {
        "name": lens.name,
        "file": _file_name(lens.name),
        "z_lens": lens.z_lens,
        "z_source": lens.z_source,
        "parameters": truth.parameters,
        "kappa_E": truth.kappa_E,
        "source": {"x": truth.source.real, "y": truth.source.imag},
        "images": [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)],
    }


def _file_name(name: str) -> str:
    return f"{name}.yaml"
