"""`freeform measure`."""

import argparse
import json
import re
from typing import Any

from . import options, status

_PASSED = ("noise", "mask", "pixel_scale", "psf_pixel_scale", "centre", "images")
_WRITTEN = ("z_lens", "z_source", "name", "force")


def register(commands: Any) -> None:
    about = "find the galaxy and the quasar's images in a FITS frame, and write a lens file"
    parser = options.add_command(commands, "measure", about, run)
    add = parser.add_argument
    add("image", help="a FITS frame; name an HDU as in 'frame.fits[SCI]'")
    add("--psf", required=True, metavar="FITS", help="the image of a star")
    add("-o", "--output", help="the lens file (default: IMAGE with the suffix .yaml)")
    add("--noise", metavar="FITS", help="each pixel's deviation (default: estimated, and saved)")
    add("--mask", metavar="FITS", help="nonzero where a pixel is left out")
    scale: dict[str, Any] = {"type": float, "metavar": "ARCSEC"}
    add("--pixel-scale", **scale, help="needed if the frame has no WCS or PIXSCALE")
    add("--psf-pixel-scale", **scale, help="if the PSF's pixels are not the frame's")
    place: dict[str, Any] = {"nargs": 2, "type": float, "metavar": ("COLUMN", "ROW")}
    add("--centre", **place, help="roughly where the galaxy is, counted from 0")
    add("--images", type=int, metavar="N", help="2 or 4 (default: whichever fits)")
    add("--z-lens", type=float, metavar="Z", help="the galaxy's redshift")
    add("--z-source", type=float, metavar="Z", help="the quasar's")
    add("--name", help="of the lens (default: that of the lens file)")
    add("--force", action="store_true", help="replace a lens file even if it has been edited")
    options.add_json(parser)


def run(given: argparse.Namespace) -> int:
    from freeform.formats.fits import file_of
    from freeform.measuring import measure

    output = given.output
    if output is None:
        output = re.sub(r"(?i)\.(fits?|fts)(\.(gz|fz))?$", "", file_of(given.image)) + ".yaml"
    keys = {key: getattr(given, key) for key in _PASSED + _WRITTEN}
    found = measure(given.image, given.psf, output, **keys)
    if given.json:
        print(json.dumps(found.summary() | {"output": output}))
        return status.DONE
    print("image        x        y  parity")
    for image in found.images:
        print(f"{image.name:5} {image.x:8.4f} {image.y:8.4f}  {image.parity}")
    print(f"Errors in arcsec: {found.position_sigma:g} each, {found.centre_sigma:g} for the centre")
    print("Centre: column {:.2f}, row {:.2f}".format(*found.centre))
    print(*found.lines(), *found.warnings, sep="\n")
    wanted = [key for key in ("z_lens", "z_source") if keys[key] is None]
    print(f"Wrote {output}; add {', '.join([*wanted, 'the delays'])}.")
    return status.DONE
