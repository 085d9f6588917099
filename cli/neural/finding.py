"""`freeform find`."""

import argparse
import sys
from typing import Any

import freeform

from .. import options
from . import shared

_PASSED = "pixel_scale", "field", "sheet", "top", "weights", "threads"
_PLACES = {"column": "8.1f", "row": "8.1f", "ra": "10.6f", "dec": "10.6f"}


def register(commands: Any) -> None:
    about = "rank cutouts, or the sources of a wide field, as star, galaxy or lens"
    parser = options.add_command(commands, "find", about, run)
    shared.add_inputs(parser, "find")
    add = parser.add_argument
    about = "search each frame for sources, or take only its middle (default: search wide ones)"
    add("--field", action=argparse.BooleanOptionalAction, help=about)
    add("--top", type=int, metavar="N", help="list only the N likeliest lenses")
    add("--sheet", metavar="PNG", help="draw the best 48, or the --top; also as PDF or SVG")
    add("--json", action="store_true", help="print one JSON list and nothing else")


def run(given: argparse.Namespace) -> int:
    found = freeform.find(
        given.inputs, progress=True, **{key: getattr(given, key) for key in _PASSED}
    )
    if given.json:
        shared.print_list(own.plain() for own in found)
    elif found:
        places = _PLACES if found.has_places else {}
        widths = {key: int(form.partition(".")[0]) for key, form in places.items()}
        print(
            "  rank   lens galaxy   star  flag       ",
            *(key.rjust(widths[key]) for key in places),
            " file",
        )
        for rank, own in enumerate(found, 1):
            cells = [
                f"{rank:6}",
                *("     -" if own.flag else f"{p:6.3f}" for p in (own.lens, own.galaxy, own.star)),
            ]
            cells.append(f" {own.flag or '-':11}")
            for key, form in places.items():
                value = getattr(own, key)
                cells.append("-".rjust(widths[key]) if value is None else format(value, form))
            print(" ".join(cells), "", shared.one_line(own.file))
        sys.stdout.flush()
    if given.sheet and found:
        print(f"Saved {given.sheet}", file=sys.stderr)
    return shared.outcome(found.unreadable)
