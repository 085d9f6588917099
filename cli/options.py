"""Options that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any


def add_command(
    commands: Any, name: str, about: str, run: Callable[[argparse.Namespace], int]
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
    parser.set_defaults(command=run)
    return parser


def add_result(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", help="a result file (.nc), as `freeform model` or `joint` writes")
    parser.add_argument("--lens", metavar="NAME", help="one lens of a joint result")


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, help="how many cores to use (default: all)")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object and nothing else"
    )


def add_model(parser: argparse.ArgumentParser, default: str) -> None:
    def model(text: str) -> int | str:
        return int(text) if text.isdecimal() else text.lower()

    about = f"one model, counted from 0, or mean (default: {default})"
    parser.add_argument("--model", type=model, metavar="N", help=about)


def add_source(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the source (default: the first that was observed)")
    one = group.add_mutually_exclusive_group()
    point: dict[str, Any] = {"nargs": 2, "type": float, "metavar": ("X", "Y")}
    one.add_argument("--source", **point, help="its position, in arcsec west and north")
    one.add_argument("--image", **point, help="where one of its images is seen")
    one.add_argument(
        "--source-number", dest="source", type=int, metavar="N", help="an observed one, from 1"
    )
    group.add_argument("--z-source", type=float, metavar="Z", help="its redshift")


def source_given(options: argparse.Namespace) -> dict[str, Any]:
    given = {key: getattr(options, key) for key in ("source", "image", "z_source")}
    return {key: value for key, value in given.items() if value is not None}
