"""`freeform challenge make`."""

import argparse
import json
from typing import Any

from freeform import challenge

from .. import options, status

_CHOICES = {
    "count": "how many lenses (default: 16; at most 1000)",
    "seed": "the random seed, which also decides H0 (default: a new one, kept with the truth)",
    "profile": "isothermal, to fix the slope on rungs 0 to 2 (default: power-law)",
    "H0": "the true H0 in km/s/Mpc (default: hidden, from 50 to 90)",
}


def register(commands: Any) -> None:
    about = "simulate a rung: Hubble frames, delays and dispersions, with a hidden H0"
    make = options.add_command(commands, "make", about, _make)
    about = "0: power laws; 1: real sources, shear, kappa_ext; 2: a wrong PSF; 3: no power laws"
    make.add_argument("--rung", required=True, metavar="N", help=about)
    for key, text in _CHOICES.items():
        make.add_argument(*dict.fromkeys([f"--{key}", f"--{key.lower()}"]), metavar="X", help=text)
    files: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "FITS"}
    about = "pictures of galaxies, for the sources on rungs 1 to 3 (default: generated discs)"
    make.add_argument("--stamps", **files, help=about)
    about = "maps of kappa, for the masses on rung 3 (default: twisted stars in a halo)"
    make.add_argument("--kappa-map", "--kappa-maps", **files, help=about)
    about = "the side of those maps' pixels (default: from their headers)"
    make.add_argument("--kappa-scale", type=float, metavar="ARCSEC", help=about)
    about = "a PSF sampled at 0.0325 arcsec (default: a generated one, like F160W's)"
    make.add_argument("--psf", metavar="FITS", help=about)
    about = "a folder that does not hold this rung yet (default: challenge)"
    make.add_argument("-o", "--output", default="challenge", metavar="FOLDER", help=about)
    options.add_threads(make)
    options.add_json(make)


def _make(given: argparse.Namespace) -> int:
    made = challenge.make(
        given.rung,
        **{key: getattr(given, key) for key in _CHOICES},
        output=given.output,
        stamps=given.stamps,
        kappa_maps=given.kappa_map,
        kappa_scale=given.kappa_scale,
        psf=given.psf,
        threads=given.threads,
        progress=True,
    )
    count = len(made.lenses)
    text = f"{made.folder}: {count} lens{'es' * (count > 1)}; the truth is in {made.truth}"
    if made.bright_central_images:
        text += (
            "\nA core makes a bright central image, which real lenses seldom show, in: "
            + ", ".join(made.bright_central_images)
        )
    print(json.dumps(made._asdict(), default=str) if given.json else text, flush=True)
    return status.DONE
