"""`freeform convert`."""

import argparse
import json
import typing
from typing import Any

import freeform
from freeform.formats.catalogue import Given
from freeform.names import listed

from . import options, status

_GIVEN = typing.cast(Any, Given).__pydantic_fields__


def register(commands: Any) -> None:
    about = "write lens files from a GLASS script, a PixeLens input or a table of images"
    parser = options.add_command(commands, "convert", about, run)
    add = parser.add_argument
    add("input", help="a .gls file, a PixeLens input, a table, or a lens file without parities")
    add("-o", "--output", help="a .yaml file, or a folder (default: named after the input)")
    add("--lens", metavar="NAME", help="one lens of a file that holds several")
    add("--force", action="store_true", help="replace a lens file even if it has been edited")
    options.add_json(parser)
    group = parser.add_argument_group("what a table may lack")
    for key, field in _GIVEN.items():
        count: dict[str, Any] = {"nargs": 2} if key == "centre" else {}
        group.add_argument(
            f"--{key.replace('_', '-')}", metavar="X", help=field.description, **count
        )


def run(given: argparse.Namespace) -> int:
    keys = {key: getattr(given, key) for key in (*_GIVEN, "lens", "force")}
    lenses, files, notes = freeform.convert(given.input, given.output, **keys)
    if given.json:
        pairs = zip(lenses, files, strict=True)
        written = [{"name": lens.name, "output": str(file)} for lens, file in pairs]
        print(json.dumps({"lenses": written, "notes": notes}))
        return status.DONE
    if len(lenses) == 1:
        print(f"{lenses[0].name}: wrote {files[0]}")
        for source in lenses[0].sources:
            images = ", ".join(f"{image.name} ({image.parity})" for image in source.images)
            print(f"  Source at z = {source.z_source:g}: {images}")
    else:
        names = listed([file.name for file in files])
        print(f"Wrote {len(files)} lens files to {files[0].parent}: {names}")
    for note in notes:
        print(f"Note: {note}")
    return status.DONE
