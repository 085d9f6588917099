"""`freeform export`."""

import argparse
from typing import Any

from . import files, options, status


def register(commands: Any) -> None:
    about = "write maps, a table, or a model for lenstronomy, COOLEST or hierArc"
    parser = options.add_command(commands, "export", about, _export)
    options.add_result(parser)
    parser.add_argument(
        "--to",
        metavar="FORMAT",
        help="fits, csv, lenstronomy, coolest or hierarc (default: by the output's name)",
    )
    parser.add_argument(
        "-o", "--output", help="the file (default: RESULT.fits, RESULT.csv or RESULT-FORMAT.json)"
    )
    options.add_model(parser, "the mean; all for csv")
    parser.add_argument(
        "--models", type=int, metavar="N", help="N models, spread evenly over the ensemble"
    )
    maps = parser.add_argument_group("maps (fits and coolest)")
    maps.add_argument(
        "--pixel-scale",
        type=float,
        metavar="ARCSEC",
        help="a pixel's side (default: a whole fraction of a tile)",
    )
    maps.add_argument(
        "--field",
        type=float,
        metavar="ARCSEC",
        help="the map's full width (default: 2.5 times the grid's radius)",
    )
    maps.add_argument(
        "--centre",
        "--center",
        nargs=2,
        metavar=("RA", "DEC"),
        help="the lens centre in ICRS, in degrees or as 11:18:16.9 +07:45:58 "
        "(default: the WCS gives offsets from it)",
    )


def _export(given: argparse.Namespace) -> int:
    from freeform.exporting import export
    from freeform.formats.exports.kinds import kind_of

    kind = kind_of(given.to, given.output)
    result = files.one_or_all(given.result, given.lens)
    ending = files.ending_for(given.lens, kind.ending)
    output = files.output_path(given.output, given.result, ending, kind.suffixes)
    keys = ("model", "models", "pixel_scale", "field", "centre")
    with status.about(given.result):
        paths = export(result, kind.name, output, **{key: getattr(given, key) for key in keys})
    print(*paths, sep="\n", flush=True)
    return status.of(result, given.result)
