"""`freeform joint`."""

import argparse
import os
from typing import Any

import freeform

from . import files, options, settings, status
from .results import show_joint

_CACHE = "freeform-cache"


def register(commands: Any) -> None:
    parser = options.add_command(commands, "joint", "measure one H0 from many lenses", run)
    about = "lens files, folders of them, inputs of freeform convert, or results (.nc)"
    parser.add_argument("lenses", nargs="+", metavar="lens", help=about)
    about = "the result file (default: joint.nc)"
    parser.add_argument("-o", "--output", default="joint.nc", help=about)
    options.add_json(parser)
    options.add_threads(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    cache = parser.add_mutually_exclusive_group()
    about = f"where finished work is kept and reused (default: {_CACHE}, beside the output)"
    cache.add_argument("--cache", metavar="FOLDER", help=about)
    cache.add_argument("--no-cache", action="store_true", help="keep no work, and reuse none")
    about = "the matter density: a number, a range LOW HIGH, or free for 0.05 to 0.5"
    parser.add_argument("--Om", "--om", dest="Om", nargs="+", metavar="X", help=about)
    about = "smooth prior: the relative error of the population's mean slope (default: 0.06)"
    parser.add_argument("--mean-slope-sigma", metavar="X", help=about)
    settings.add_options(parser, Om=None)


def run(given: argparse.Namespace) -> int:
    output = files.checked_output(given.output, given.lenses, [".nc"])
    cache = given.cache or os.path.join(os.path.dirname(output), _CACHE)
    joint = freeform.joint(
        given.lenses,
        mean_slope_sigma=given.mean_slope_sigma,
        cache=None if given.no_cache else cache,
        scheduler=given.scheduler,
        threads=given.threads,
        progress=True,
        **settings.given(given),
    )
    joint.save(output)
    show_joint(joint, output, given.json, in_brief=True)
    return status.of(joint, output)
