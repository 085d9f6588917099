"""From another code's input, or a table, to lens files."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from freeform.errors import InputError
from freeform.formats import inputs, lens_yaml, signed
from freeform.formats.draft import Reading
from freeform.formats.output import check_writable, without_suffix
from freeform.formats.text import comments
from freeform.lens import Lens
from freeform.names import for_a_file, listed


class Conversion(NamedTuple):
    """The lenses, the file of each, and sentences on what was inferred or approximated."""

    lenses: list[Lens]
    files: list[Path]
    notes: list[str]


def convert(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    lens: str | None = None,
    force: bool = False,
    **given: Any,
) -> Conversion:
    """Write a lens file for each lens in a GLASS script, a PixeLens input or a table of images.

    `output` is a .yaml file, or else a folder; by default it is named after the input. `lens`
    picks one by name. `given` is what a table lacks, such as `z_lens` or `centre`. Only `force`
    replaces a lens file that has been edited. Raises InputError, and then writes nothing.
    """
    found = inputs.readings(path, lens, given)
    if output is None:
        name = "-" + for_a_file(found[0].lens.name) if lens else ""
        output = without_suffix(path) + name + ".yaml" * (len(found) == 1)
    is_folder = not os.fspath(output).lower().endswith((".yaml", ".yml"))
    if len(found) > 1 and not is_folder:
        raise InputError(
            f"{path}: holds {len(found)} lenses, so -o must name a folder, such as "
            f"{without_suffix(output)}; or choose one with --lens"
        )
    files = _files_in(output, found) if is_folder else [Path(output)]
    notes = inputs.notes_on(found)
    if is_folder:
        notes += _prepare_folder(output, files)
    for file in files:
        if file.exists() and file.samefile(path):
            raise InputError(f"{file}: the output would replace the input; change -o")
        check_writable(file)
        if not force:
            signed.check_unchanged(file, "convert")
    _write(found, files, Path(path).name)
    return Conversion([one.lens for one in found], files, notes)


def _files_in(folder: str | os.PathLike[str], found: list[Reading]) -> list[Path]:
    """Names that differ even where a file system ignores letter case."""
    taken: dict[str, Path] = {}
    for number, one in enumerate(found, 1):
        stem = for_a_file(one.lens.name).lstrip(".-") or "lens"
        while stem.casefold() in taken:
            stem += f"-{number}"
        taken[stem.casefold()] = Path(folder, f"{stem}.yaml")
    return list(taken.values())


def _prepare_folder(folder: str | os.PathLike[str], files: list[Path]) -> list[str]:
    """Create it if need be. Gives a note on any other lenses that a joint run would find there."""
    name = os.fspath(folder)
    if name in ("", "-") or name.lower().endswith(".json") or without_suffix(name) != name:
        raise InputError(f"output: must end in .yaml, or name a folder (found {name!r})")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        others = sorted(set(lens_yaml.names_in(folder)) - {file.name for file in files})
    except FileExistsError:
        raise InputError(f"{folder}: is a file; -o must end in .yaml, or name a folder") from None
    except OSError as error:
        raise InputError(f"{folder}: cannot use the folder: {error.strerror}") from None
    return [f"{folder} holds other lens files too: {listed(others)}."] * bool(others)


def _write(found: list[Reading], files: list[Path], source: str) -> None:
    """If one cannot be written, none of the new ones is left."""
    new = [file for file in files if not file.exists()]
    try:
        for (lens, notes), file in zip(found, files, strict=True):
            heading = comments([f"From {source}.", *dict.fromkeys(notes)])
            signed.write(file, "\n".join([*heading, lens_yaml.text_of(lens, file)]), "convert")
    except BaseException:
        for file in new:
            file.unlink(missing_ok=True)
        raise
