"""`truth.json`: the H0 that a set of mocks was made with, and its lenses."""

import json
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from freeform.errors import InputError
from freeform.formats.entry import LARGEST, SMALLEST
from freeform.formats.text import shown
from freeform.simulate.rungs.rules import CONFIGURATIONS, classify

NAME, OPEN_BOX = "truth.json", "_open_box"
MAX_BYTES = 100_000_000


class TrueLens(NamedTuple):
    name: str
    configuration: str | None
    """None if it is not stated, and the images do not show it."""
    is_classified: bool
    """The configuration is ours, from the images' positions."""
    has_bright_central_image: bool


class Truth(NamedTuple):
    H0: float
    origin: str
    lenses: Mapping[str, TrueLens] | None = None
    """By their names in folded case. None if only H0 is known."""


def read(path: str | os.PathLike[str]) -> list[Truth]:
    """Of a file, or of each rung in a folder that `freeform challenge make` wrote."""
    return [_truth(file) for file in _files(Path(path))]


def load(path: Path) -> dict[str, Any]:
    """The file's object, which has an H0."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: is over {MAX_BYTES:,} bytes, which is the limit")
    try:
        truth = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON ({error})") from None
    if not isinstance(truth, dict) or truth.get("H0") is None:
        raise InputError(f'{path}: H0: is missing; the file needs at least {{"H0": 70}}')
    return truth


def checked_H0(value: Any, place: str) -> float:
    try:
        if not isinstance(value, bool) and SMALLEST <= float(value) <= LARGEST:
            return float(value)
    except TypeError, ValueError, OverflowError:
        pass
    raise InputError(f"{place}: must be an H0 above 0, such as 70 (found {shown(str(value))})")


def _files(path: Path) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    # The rung's own folder holds only data; its truth lies beside it.
    places = [path / NAME], sorted(path.glob(f"rung*{OPEN_BOX}/{NAME}"))
    beside = Path(f"{os.path.abspath(path)}{OPEN_BOX}", NAME)
    for files in (*places, [beside]):
        if files and os.path.isfile(files[0]):
            return files
    raise InputError(f"{path}: holds neither {NAME} nor rungN{OPEN_BOX}/{NAME}")


def _truth(path: Path) -> Truth:
    data = load(path)
    H0 = checked_H0(data["H0"], f"{path}: H0")
    if data.get("lenses") is None:
        return Truth(H0, str(path))
    if not isinstance(data["lenses"], list) or not data["lenses"]:
        raise InputError(f"{path}: lenses: must be a list, with an entry for each lens")
    lenses: dict[str, TrueLens] = {}
    for number, fields in enumerate(data["lenses"], 1):
        place = f"{path}: lenses#{number}"
        lens = _lens(fields if isinstance(fields, dict) else {"name": fields}, place)
        if lenses.setdefault(lens.name.casefold(), lens) is not lens:
            raise InputError(f"{place}.name: {lens.name} is listed twice; keep one")
    return Truth(H0, str(path), lenses)


def _lens(fields: dict[str, Any], place: str) -> TrueLens:
    name, stated = fields.get("name"), fields.get("configuration")
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f"{place}.name: must be the lens's dataID, such as rung1_seed3")
    if stated is not None and str(stated).lower() not in CONFIGURATIONS:
        cause = f"must be one of {', '.join(CONFIGURATIONS)} (found {shown(str(stated))})"
        raise InputError(f"{place}.configuration: {cause}")
    configuration = str(stated).lower() if stated else classify(_positions(fields.get("images")))
    is_bright = fields.get("bright_central_image") is True
    return TrueLens(re.sub(r"\s", "_", name.strip()), configuration, not stated, is_bright)


def _positions(images: Any) -> list[complex]:
    """Maxima aside. None at all unless each image has one, since only some scores need them."""
    try:
        found = [complex(one["x"], one["y"]) for one in images if one.get("parity") != "max"]
        return found if math.isfinite(sum(map(abs, found))) else []
    except TypeError, KeyError, AttributeError, OverflowError:
        return []
