"""Read the FITS files that a user brings to a rung: galaxies, maps of kappa and a PSF."""

import math
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from freeform.arrays import Floats
from freeform.cutout import CutoutError
from freeform.errors import InputError
from freeform.formats import fits
from freeform.simulate.rungs import optics, stamps
from freeform.simulate.rungs.camera import SAMPLE
from freeform.simulate.rungs.mass_map import MassMap

type _Path = str | os.PathLike[str]


def read_stamps(paths: Sequence[_Path], most: int) -> list[stamps.Stamp]:
    """The first `most` images of the files."""
    return [
        stamps.cleaned(Path(where).name, pixels, f"stamps: {where}")
        for where, pixels, _ in islice(_images("stamps", paths), most)
    ]


def read_kappa_maps(paths: Sequence[_Path], most: int, scale: float | None) -> list[MassMap]:
    """The first `most` images of the files. `scale` wins over their headers."""
    maps = []
    for where, pixels, own_scale in islice(_images("kappa_maps", paths), most):
        origin, side = f"kappa_maps: {where}", own_scale if scale is None else scale
        if side is None:
            advice = "add PIXSCALE, in arcsec, or give --kappa-scale"
            raise InputError(f"{origin} has no pixel scale in its header; {advice}")
        maps.append(MassMap.of(Path(where).name, pixels, side, origin))
    return maps


def read_psf(path: _Path) -> Floats:
    where, pixels, scale = next(_images("psf", [path]))
    if scale and not math.isclose(scale, SAMPLE, rel_tol=0.02):
        raise InputError(f"psf: {where} has pixels of {scale:g} arcsec; they must be {SAMPLE:g}")
    return optics.centred(pixels, f"psf: {where}")


def _images(key: str, paths: Sequence[_Path]) -> Iterator[tuple[str, Floats, float | None]]:
    for path in paths:
        try:
            for where, pixels, scale in fits.each_image(path):
                if bad := np.count_nonzero(~(np.abs(pixels) < 1e30)):
                    raise InputError(f"{key}: {where} has NaN or infinity in {bad:,} of its pixels")
                yield where, pixels, scale
        except CutoutError as error:
            raise InputError(f"{key}: {error.cause}") from None
