"""`freeform train`."""

import argparse
import json
from typing import Any

import freeform

from .. import options, status

_CHOICES = {
    "seed": "of the examples and the first weights (default: 1)",
    "examples": "how many to simulate (default: as for the shipped network)",
    "epochs": "the most passes over them (default: likewise)",
    "radii": "Einstein radii: uniform (the default), natural, or logarithmic (find's default)",
    "least_theta_E": "the least Einstein radius, in arcsec (default: 0.5)",
    "images": "any (the default), doubles or quads",
}
_RANGES = {
    "pixel_scale": "in arcsec",
    "seeing": "the PSF's FWHM, in arcsec",
    "depth": "the magnitude of the noise in one square arcsec",
}


def register(commands: Any) -> None:
    about = "train a network on simulations, from a seed or for your own survey"
    parser = options.add_command(commands, "train", about, run)
    add = parser.add_argument
    add("network", help="find, estimate or bnn")
    add("-o", "--output", metavar="ONNX", help="the network (default: NETWORK.onnx)")
    add("--force", action="store_true", help="replace it if it exists")
    for key, text in _CHOICES.items():
        add(f"--{key.replace('_', '-')}", metavar="X", help=text)
    group = parser.add_argument_group("your survey: one value, or a range (default: many surveys)")
    for key, text in _RANGES.items():
        group.add_argument(f"--{key.replace('_', '-')}", nargs="+", metavar="X", help=text)
    about = "real galaxies to paint lenses on: FITS files, or a table with redshift and dispersion"
    group.add_argument("--galaxies", nargs="+", default=(), metavar="FILE", help=about)
    about = "real galaxies to lens, one in each HDU"
    group.add_argument("--sources", nargs="+", default=(), metavar="FITS", help=about)
    options.add_threads(parser)
    options.add_json(parser)


def run(given: argparse.Namespace) -> int:
    chosen = {
        key: getattr(given, key) for key in (*_CHOICES, "galaxies", "sources", "force", "threads")
    }
    chosen |= {
        key: own[0] if len(own) == 1 else own for key in _RANGES if (own := getattr(given, key))
    }
    card = freeform.train(given.network, given.output, progress=True, **chosen)
    print(json.dumps(card) if given.json else _as_text(card), flush=True)
    return status.DONE


def _as_text(card: dict[str, Any]) -> str:
    held, recipe = card["validation"], card["recipe"]
    right = ", ".join(f"{kind} {share:.1%}" for kind, share in held["right"].items())
    lines = [
        f"Trained on {recipe['examples']:,} examples",
        f"Kept epoch {card['best_epoch']} of {len(card['curve'])}",
        f"On {held['examples']:,} others:",
        f"  Named rightly: {right}",
        *(f"  {name}: 68% within {own['miss']:.3f}" for name, own in held["targets"].items()),
    ]
    return "\n".join([*lines, f"Saved {card['output']} and {card['figure']}"])
