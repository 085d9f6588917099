"""One command-line option for each key of the lens file's `model` block."""

import argparse
import typing
from typing import Any

from freeform.formats.lens_yaml import Document
from freeform.settings import Settings

_PAIRS = {"H0", "steepness", "ellipticity_sigma", "multipole_sigma", "shear_sigma"}
_SWITCHES = {
    "arcs",
    "symmetric",
    "shear",
    "positivity",
    "neighbour",
    "gradient",
    "monotonic",
    "elongation",
    "arrival_order",
    "missing_images",
}
_FIELDS = typing.cast(Any, Settings).__pydantic_fields__


def add_options(parser: argparse.ArgumentParser, **renamed: str | None) -> None:
    """`renamed` gives a setting another flag, or with None leaves it to the command."""
    group = parser.add_argument_group("settings, which win over the lens file's model block")
    for key, field in _FIELDS.items():
        flag, text = renamed.get(key, key.replace("_", "-")), field.description
        if flag is None:
            continue
        if field.default not in (None, ()):
            text += f" (default: {_as_typed(field.default)})"
        flags = dict.fromkeys([f"--{flag}", f"--{flag.lower()}"])
        if key in _SWITCHES:
            group.add_argument(*flags, dest=key, nargs="?", const="true", metavar="X", help=text)
        else:
            count = "+" if key in _PAIRS else None
            group.add_argument(*flags, dest=key, nargs=count, metavar="X", help=text)
        if key in _SWITCHES | {"steepness", "enclosed_mass", "shear_angle"}:
            group.add_argument(f"--no-{flag}", dest=key, action="store_const", const="false")


def given(options: argparse.Namespace) -> dict[str, Any]:
    """The settings on the command line, each read as it would be in a lens file."""
    settings = {}
    for key in _FIELDS:
        typed = getattr(options, key, None)
        if isinstance(typed, list):
            words = " ".join(typed).strip("[]").replace(",", " ").split()
            typed = words[0] if len(words) == 1 else f"[{', '.join(words)}]"
        if typed is not None:
            settings[key] = Document(typed, f"--{key}").data if typed.strip() else ""
    return settings


def _as_typed(value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(map(_as_typed, value))
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
