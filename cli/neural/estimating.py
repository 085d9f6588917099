"""`freeform estimate`."""

import argparse
import json
import os
import sys
from collections.abc import Iterable
from typing import Any

import freeform
from freeform.errors import InputError

from .. import options, status
from . import shared

_READING = "pixel_scale", "bands", "centre", "weights"
_EVENT = "z_lens", "z_source", "image", "source", "H0"
_LABELS = {
    "theta_E": "Einstein radius, arcsec",
    "x": "Centre x, arcsec",
    "y": "Centre y, arcsec",
    "e1": "Ellipticity e1",
    "e2": "Ellipticity e2",
}


def register(commands: Any) -> None:
    about = "estimate an isothermal ellipsoid from each cutout, and predict a supernova's images"
    parser = options.add_command(commands, "estimate", about, run)
    shared.add_inputs(parser, "estimate")
    add = parser.add_argument
    about = "of each file's images, or of one lens's files in order; - passes over one"
    add("--bands", metavar="grizy", help=about)
    pair: dict[str, Any] = {"nargs": 2, "type": float}
    add(
        "--centre",
        **pair,
        metavar=("COLUMN", "ROW"),
        help="a pixel near the lens, from which all places count (default: the middle)",
    )
    add("--json", action="store_true", help="print one JSON object, or a list for many lenses")
    group = parser.add_argument_group("for one lens; places are in arcsec west and north")
    group.add_argument("--z-lens", type=float, metavar="Z", help="with --z-source: predict images")
    group.add_argument("--z-source", type=float, metavar="Z")
    one = group.add_mutually_exclusive_group()
    one.add_argument("--image", **pair, metavar=("X", "Y"), help="where a supernova has been seen")
    one.add_argument("--source", **pair, metavar=("X", "Y"), help="or its place behind the lens")
    group.add_argument("--H0", type=float, help="for the delays (default: 70)")
    group.add_argument("-o", "--output", metavar="YAML", help="write a starting lens file")
    group.add_argument("--force", action="store_true", help="replace one that has been edited")


def run(given: argparse.Namespace) -> int:
    from freeform.neural.inputs import Objects

    reading = {key: getattr(given, key) for key in _READING}
    event = {key: own for key in _EVENT if (own := getattr(given, key)) is not None}
    is_folder = any(map(os.path.isdir, given.inputs))
    objects = Objects.of(given.inputs, reading.pop("bands"))
    if len(objects.each) == 1 and (event or given.output or not is_folder):
        return _one(freeform.estimate(objects, **reading), event, given)
    if event or given.output:
        raise InputError(f"{next(iter(event), 'output')}: is for one lens, and these are several")
    unreadable: list[str] = []
    each = freeform.estimate_each(
        objects, **reading, unreadable=unreadable, threads=given.threads, progress=True
    )
    if given.json:
        shared.print_list(own.plain() for own in each)
    else:
        _print_table(each)
    return shared.outcome(unreadable)


def _one(found: freeform.Estimate, event: dict[str, Any], given: argparse.Namespace) -> int:
    result = found.plain()
    if not found.flag:
        has_redshifts = {"z_lens", "z_source"} <= event.keys()
        if has_redshifts or (event and not given.output):
            result["prediction"] = found.predict(**{key: getattr(given, key) for key in _EVENT})
        if given.output:
            found.write(given.output, force=given.force, **event)
            result["output"] = given.output
    if given.json:
        print(json.dumps(result), flush=True)
    elif not found.flag:
        print(_as_text(result), flush=True)
    if found.flag:
        print(found.complaint, file=sys.stderr)
    return status.NO_MODEL if found.flag else status.DONE


def _as_text(result: dict[str, Any]) -> str:
    rows = [
        (label, f"{result[key]:6.3f} +- {result[f'{key}_sigma']:.3f}")
        for key, label in _LABELS.items()
    ]
    rows.append(("Axis ratio", f"{result['axis_ratio']:5.2f}"))
    rows.append(("Position angle, degrees", f"{result['position_angle']:3.0f}"))
    lines = [f"{shared.one_line(result['file'])}, in {result['bands']}"]
    lines += [f"  {label:23}  {value}" for label, value in rows]
    if prediction := result.get("prediction"):
        from freeform.formats import tables

        title = f"A supernova at redshift {prediction['z_source']:g}, for H0 = {prediction['H0']:g}"
        about = tables.Table(title, [tables.multiplicity(prediction)])
        lines += ["", tables.as_text([about, *tables.image_tables(prediction)])]
    return "\n".join(lines + [f"Saved {result.get('output')}"] * ("output" in result))


def _print_table(each: Iterable[freeform.Estimate]) -> None:
    for at, own in enumerate(each):
        if not at:
            print(*(f"{key:>7} {'+-':>5}" for key in _LABELS), " bands  flag         file")
        values = [(getattr(own, key), getattr(own, f"{key}_sigma")) for key in _LABELS]
        cells = [
            "      -     -" if own.flag else f"{value:7.3f} {error:5.3f}" for value, error in values
        ]
        print(" ".join(cells), f" {own.bands:5}  {own.flag or '-':11}  {shared.one_line(own.file)}")
    sys.stdout.flush()
