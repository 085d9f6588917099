"""What `find` and `estimate` have in common."""

import argparse
import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from .. import options, status


def add_inputs(parser: argparse.ArgumentParser, command: str) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="FITS", help="files, folders of them, or patterns in quotes")
    about = "for frames with no WCS or PIXSCALE"
    add("--pixel-scale", type=float, metavar="ARCSEC", help=about)
    about = f"a network from `freeform train {command}` (default: the one that is shipped)"
    add("--weights", metavar="ONNX", help=about)
    options.add_threads(parser)


def print_list(rows: Iterable[dict[str, Any]]) -> None:
    """As JSON, without holding it all."""
    mark = "["
    for row in rows:
        print(mark, json.dumps(row), sep="\n", end="")
        mark = ","
    print("[]" if mark == "[" else "\n]", flush=True)


def one_line(name: str) -> str:
    return name if name.isprintable() else repr(name)


def outcome(unreadable: Sequence[str]) -> int:
    if len(unreadable) > 1:
        print(f"{len(unreadable):,} inputs could not be read; see above.", file=sys.stderr)
    return status.BAD_INPUT if unreadable else status.DONE
