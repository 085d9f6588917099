"""The lens file: YAML, in which every value stays text until the schema gives it a type."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from freeform.cutout import CutoutError
from freeform.errors import InputError
from freeform.formats import fits
from freeform.formats.draft import Draft, Reading, finish, place_in
from freeform.formats.output import check_writable, write_atomically
from freeform.imaging_block import ImagingBlock
from freeform.lens import Lens
from freeform.schema import FieldError, Location, build, plain
from freeform.settings import Settings

MAX_BYTES = 500_000
_MAX_VALUES = 100_000
_MAX_DEPTH = 8


def parse(content: bytes, path: str | os.PathLike[str]) -> Reading:
    """A fault raises InputError, naming the file, the line and the field."""
    document = Document(content, str(path))
    if not document.data:
        raise InputError(f"{path}: the file is empty; it needs z_lens, z_source and images")
    imaging = None
    if isinstance(document.data, dict):
        keys = {key.lower(): key for key in document.data}
        document.data.setdefault(keys.get("name", "name"), Path(path).stem)
        imaging = document.data.pop(keys.get("imaging"), None)
    lens, notes = finish(Draft(document.data, document.place))
    if not imaging:
        return Reading(lens, notes)
    block = build(ImagingBlock, imaging, document.place, ("imaging",))
    try:
        return Reading(lens.with_cutout(fits.read_block(block, Path(path).parent)), notes)
    except CutoutError as error:
        raise InputError(f"{document.place(('imaging', error.key))}imaging.{error}") from None


def names_in(folder: str | os.PathLike[str]) -> list[str]:
    """Of a folder's lens files. Raises OSError."""
    return sorted(name for name in os.listdir(folder) if name.lower().endswith((".yaml", ".yml")))


def write(lens: Lens, path: str | os.PathLike[str]) -> None:
    write_atomically(path, text_of(lens, path).encode())


def text_of(lens: Lens, path: str | os.PathLike[str]) -> str:
    """Of a file at `path` that reads as an equal Lens. Defaults are left out.

    Pixels that came from no FITS file go into NAME-imaging.fits, beside it.
    """
    data, usual = plain(lens), plain(Settings())
    if lens.cutout:
        check_writable(path)
        data["imaging"] = plain(fits.block_for(lens.cutout, Path(path)))
    # A setting of null is off, which need not be its default.
    model = {key: value for key, value in data.pop("model").items() if value != usual[key]}
    if lens.model.H0_is_fixed:
        model["H0"] = lens.model.H0[0]
    data = _without_blanks(data) | ({"model": model} if model else {})
    return yaml.safe_dump(
        data, sort_keys=False, default_flow_style=None, allow_unicode=True, width=1000
    )


def _without_blanks(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_blanks(part) for key, part in data.items() if part not in (None, [])}
    return list(map(_without_blanks, data)) if isinstance(data, list) else data


class Document:
    """YAML as dicts, lists, text and None. Repeated keys are refused, and lines remembered.

    YAML's own typing would read an image named 010 as 8, and 1e-3 as text.
    """

    def __init__(self, content: bytes | str, origin: str) -> None:
        self._origin = origin
        self._lines: dict[Location, int] = {}
        try:
            text = yaml.reader.Reader(content).prefix(len(content)).rstrip("\0")
            # YAML forbids tabs, and what pasting brings along: no-break spaces and code fences.
            text = re.sub("(?m)^```.*", "", text.expandtabs(2).replace("\xa0", " "))
            root = yaml.compose(text, yaml.BaseLoader)
            self.data = None if root is None else self._plain(root, ())
        except yaml.MarkedYAMLError as error:
            raise InputError(f"{origin}{_syntax_fault(error)}") from None
        except yaml.YAMLError:
            raise InputError(f"{origin}: is not plain UTF-8 text; save it as such") from None
        except RecursionError:
            raise InputError(f"{origin}: is nested too deeply for a lens file") from None
        except FieldError as error:
            raise InputError(f"{self.place(error.location)}{error}") from None

    def place(self, location: Location) -> str:
        """The file and the line of a field, or of the nearest block around it."""
        return place_in(self._origin, self._lines, _any_case(location))

    def _plain(self, node: yaml.Node, at: Location) -> Any:
        # Aliases can make a small file endless.
        if len(at) > _MAX_DEPTH or len(self._lines) > _MAX_VALUES:
            raise FieldError(*at[:1], cause="is too large or too deeply nested for a lens file")
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value.lower() in ("null", "~") else node.value
        is_list = isinstance(node, yaml.SequenceNode)
        values: dict[Any, Any] = {}
        for place, entry in enumerate(node.value):
            start, child = (entry, entry) if is_list else entry
            if not is_list and not isinstance(start, yaml.ScalarNode):
                raise FieldError(*at, cause="has a key that is not plain text; check the brackets")
            key = place if is_list else start.value
            steps = _any_case((*at, key))
            first = self._lines.get(steps)
            self._lines[steps] = start.start_mark.line + 1
            if first is not None:
                raise FieldError(
                    *at, key, cause=f"is given twice (first on line {first}); keep one"
                )
            values[key] = self._plain(child, (*at, key))
        return list(values.values()) if is_list else values


def _any_case(location: Location) -> Location:
    return tuple(step.lower() if isinstance(step, str) else step for step in location)


def _syntax_fault(error: yaml.MarkedYAMLError) -> str:
    problem = " ".join(filter(None, [error.context, error.problem]))
    advice = "check the brackets, quotes and indentation"
    if "mapping values" in problem or "document start" in problem or "simple key" in problem:
        advice = (
            "every line needs 'key: value', with a space after the colon; start a title line "
            "with #, and quote a name that has a colon"
        )
    if problem.endswith("but got '['"):
        advice += "; inside { }, a path such as 'file.fits[SCI]' needs its quotes"
    marks = [mark.line + 1 for mark in (error.context_mark, error.problem_mark) if mark]
    lines = " to ".join(map(str, sorted(set(marks))))
    return f", line {lines}: is not valid YAML ({problem}); {advice}"
