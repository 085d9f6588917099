"""`freeform plot` and `report`."""

import argparse
from typing import Any

import freeform

from . import files, options, status


def register(commands: Any) -> None:
    plot = options.add_command(commands, "plot", "draw one figure", _plot)
    options.add_result(plot)
    plot.add_argument(
        "--kind",
        type=str.lower,
        choices=freeform.plot.KINDS,
        help="the figure (default: arrival; h0 for a whole joint result)",
    )
    options.add_model(plot, "the mean for a map, the best for a filtered frame, else all")
    plot.add_argument("--fit", action="store_true", help="add a Gaussian fit to the h0 figure")
    plot.add_argument("-o", "--output", help="a .png, .pdf or .svg file (default: RESULT-KIND.png)")
    options.add_source(plot)

    about = "write one self-contained page with the input, the numbers and the figures"
    report = options.add_command(commands, "report", about, _report)
    options.add_result(report)
    report.add_argument("-o", "--output", help="the page (default: RESULT with the suffix .html)")


def _plot(given: argparse.Namespace) -> int:
    ensemble = files.one_or_all(given.result, given.lens)
    kind = given.kind or freeform.plot.usual_kind(ensemble)
    ending = files.ending_for(given.lens, f"-{kind}.png")
    output = files.output_path(given.output, given.result, ending, freeform.plot.SUFFIXES)
    choices = options.source_given(given) | ({"fit": True} if given.fit else {})
    with status.about(given.result):
        freeform.plot.save(ensemble, output, kind, model=given.model, **choices)
    print(output, flush=True)
    return status.of(ensemble, given.result)


def _report(given: argparse.Namespace) -> int:
    ensemble, ending = freeform.load(given.result), files.ending_for(given.lens, ".html")
    output = files.output_path(given.output, given.result, ending, freeform.plot.PAGE_SUFFIXES)
    with status.about(given.result):
        freeform.report(ensemble, output, given.lens)
    print(output, flush=True)
    return status.of(ensemble, given.result)
