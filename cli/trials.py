"""`freeform simulate` and `calibrate`."""

import argparse
import json
from typing import Any

import freeform

from . import options, settings, status

_RECIPE = {
    "count": "how many lenses (default: 100; at most 10000)",
    "H0": "the true H0 in km/s/Mpc (default: 70)",
    "Om": "the matter density of a flat universe (default: 0.27)",
    "profile": "isothermal, power-law, stars-halo or prior (default: power-law)",
    "images": "quads, doubles, or both in turn (default: both)",
    "seed": "the random seed (default: a new one, which is reported)",
}


def register(commands: Any) -> None:
    about = "write mock lenses with a known H0"
    simulate = options.add_command(commands, "simulate", about, _simulate)
    _add_recipe(simulate)
    about = "a folder that has no lens files yet (default: mocks)"
    simulate.add_argument("-o", "--output", default="mocks", metavar="FOLDER", help=about)
    options.add_json(simulate)

    about = "model mock lenses, and say how well their H0 and its errors match the truth"
    calibrate = options.add_command(commands, "calibrate", about, _calibrate)
    about = "lens files and their truth.json (default: simulate lenses in memory)"
    calibrate.add_argument("folder", nargs="?", help=about)
    _add_recipe(calibrate)
    calibrate.add_argument("-o", "--output", help="a .png, .pdf or .svg figure (default: none)")
    options.add_json(calibrate)
    options.add_threads(calibrate)
    settings.add_options(calibrate, H0="H0-range", Om=None, seed=None)


def _add_recipe(parser: argparse.ArgumentParser) -> None:
    for key, text in _RECIPE.items():
        flags = dict.fromkeys([f"--{key}", f"--{key.lower()}"])
        parser.add_argument(*flags, dest=f"mock_{key}", metavar="X", help=text)


def _recipe_given(given: argparse.Namespace) -> dict[str, Any]:
    return {key: getattr(given, f"mock_{key}") for key in _RECIPE}


def _simulate(given: argparse.Namespace) -> int:
    from freeform.formats.mock_folder import TRUTH, truth_of

    mocks = freeform.make_mocks(**_recipe_given(given), output=given.output, progress=True)
    recipe = mocks.recipe
    text = (
        f"{given.output}: {recipe.count} {recipe.profile} lens{'es' * (recipe.count > 1)} and "
        f"{TRUTH}; H0 {recipe.H0:g}, Om {recipe.Om:g}, seed {recipe.seed}"
    )
    print(
        json.dumps(truth_of(mocks) | {"output": given.output}) if given.json else text, flush=True
    )
    return status.DONE


def _calibrate(given: argparse.Namespace) -> int:
    from freeform.formats.calibration import as_report

    changes = settings.given(given)
    result = freeform.calibrate(
        given.folder,
        **_recipe_given(given),
        H0_range=changes.pop("H0", None),
        output=given.output,
        threads=given.threads,
        progress=True,
        **changes,
    )
    print(json.dumps(result) if given.json else as_report(result), flush=True)
    return status.DONE
