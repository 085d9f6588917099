"""A square of pixels centred on the lens, and its FITS header."""

import io
import math
import re
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.io import fits

from freeform.arrays import Complexes, Floats
from freeform.ensemble import Ensemble
from freeform.errors import InputError
from freeform.formats.exports.request import Options
from freeform.mass import Perturbers

MOST_PIXELS = 2001
"""On a side."""
_MARGIN = 1.25
_COMMENT_WIDTH = 72
_MOST_FOR_SUB_TILES = 401
_ON_PERTURBER = 1e-6
"""In pixels."""
# astropy takes these for a comment's start, a continued line, or a record-valued card.
_SYNTAX = re.compile(r"'(?=\s*/|')|&|:(?=\s*[-+.\d])")


@dataclass(frozen=True)
class Pixels:
    """Columns run west and rows north, and the lens is in the middle pixel."""

    scale: float
    side: int
    centre: tuple[float, float] | None = None
    """RA and Dec, in degrees."""

    @classmethod
    def of(cls, ensemble: Ensemble, options: Options, least: int) -> Pixels:
        """Unless a scale is given, there are about `least` or more on a side."""
        grid = ensemble.grid
        field = options.field or 2 * _MARGIN * max(grid.radius, *np.abs(ensemble.lens.all_points))
        # An odd number to a tile puts the pixels' edges on the tiles'.
        per_tile = math.ceil(least * grid.tile / field) | 1
        nested = (math.ceil(per_tile / grid.sp) | 1) * grid.sp
        if grid.sp % 2 and nested * field / grid.tile <= _MOST_FOR_SUB_TILES:
            per_tile = nested
        scale = options.pixel_scale or grid.tile / per_tile
        side = math.ceil(field / scale - 1e-9) | 1
        if not 3 <= side <= MOST_PIXELS:
            raise InputError(
                f"pixel_scale: {scale:g} arcsec over a field of {field:g} makes {side} pixels a "
                f"side, and the limits are 3 and {MOST_PIXELS}; change --pixel-scale or --field"
            )
        return cls(float(scale), side, options.centre)

    @property
    def axis(self) -> Floats:
        return (np.arange(self.side) - self.side // 2) * self.scale

    def points(self, ensemble: Ensemble) -> Complexes:
        """The centres as x + iy, row by row; one that is on a perturber moves a quarter pixel."""
        points = (self.axis + 1j * self.axis[:, None]).ravel()
        for body in Perturbers(ensemble.lens.perturbers).centres:
            points[np.abs(points - body) < _ON_PERTURBER * self.scale] += self.scale / 4
        return points

    def header(self, provenance: dict[str, Any]) -> Any:
        header = fits.Header()
        header["ORIGIN"] = provenance["origin"]
        header["CREATOR"] = f"freeform {provenance['freeform_version']}"
        header["OBJECT"] = escaped(provenance["name"])
        header["PRIOR"] = provenance["prior"]
        header["SEED"] = provenance["seed"]
        header["CONVERGE"] = bool(provenance["converged"]), "if F, do not trust these maps"
        kinds, unit, step = ("DEAST", "DNORTH"), "arcsec", self.scale
        if self.centre:
            kinds, unit, step = ("RA---TAN", "DEC--TAN"), "deg", self.scale / 3600
            header["RADESYS"] = "ICRS"
            # The standard's default turns a field at the north pole upside down.
            header["LONPOLE"] = 180.0
        for axis, (kind, sign, value) in enumerate(
            zip(kinds, (-1, 1), self.centre or (0.0, 0.0), strict=True), 1
        ):
            header[f"CTYPE{axis}"], header[f"CUNIT{axis}"] = kind, unit
            header[f"CRPIX{axis}"] = self.side // 2 + 1.0, "the lens centre"
            header[f"CRVAL{axis}"], header[f"CDELT{axis}"] = value, sign * step
        for note in provenance["notes"]:
            for line in textwrap.wrap(_ascii(note), _COMMENT_WIDTH):
                header.add_comment(line)
        return header


def escaped(text: str) -> str:
    """FITS holds only ASCII. `text.encode().decode("unicode_escape")` undoes this."""
    return _SYNTAX.sub(lambda found: f"\\x{ord(found[0]):02x}", _ascii(text))


def as_bytes(hdus: list[Any]) -> bytes:
    content = io.BytesIO()
    fits.HDUList(hdus).writeto(content)
    return content.getvalue()


def _ascii(text: str) -> str:
    return text.encode("unicode_escape").decode()
