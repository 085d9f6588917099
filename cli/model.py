"""`freeform model`."""

import argparse
from typing import Any

import freeform

from . import files, options, settings, status
from .results import show_overview


def register(commands: Any) -> None:
    about = "draw an ensemble of tile models for one lens, and measure H0"
    parser = options.add_command(commands, "model", about, run)
    about = "a lens file, any input of freeform convert, or a result (.nc) to be repeated"
    parser.add_argument("lens", help=about)
    about = "one lens of a file that holds several"
    parser.add_argument("--lens", dest="which", metavar="NAME", help=about)
    parser.add_argument(
        "-o", "--output", help="the result file (default: LENS with the suffix .nc)"
    )
    options.add_json(parser)
    options.add_threads(parser)
    settings.add_options(parser)


def run(given: argparse.Namespace) -> int:
    is_result = given.lens.lower().endswith(".nc")
    lens = freeform.load(given.lens) if is_result else freeform.read(given.lens, given.which)
    if isinstance(lens, freeform.JointEnsemble):
        raise freeform.InputError(f"{given.lens}: is a joint result; freeform joint repeats it")
    ending = files.ending_for(given.which, ".nc")
    output = files.output_path(given.output, given.lens, ending, [".nc"])
    with status.about(given.lens):
        changes = settings.given(given)
        ensemble = freeform.model(lens, threads=given.threads, progress=True, **changes)
    ensemble.save(output)
    show_overview(ensemble, ensemble.summary() | {"output": output}, given.json)
    return status.of(ensemble, output)
