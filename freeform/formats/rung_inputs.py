"""Read the FITS files that a user brings to a rung: galaxies, maps of kappa and a PSF."""

import logging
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

MAX_MAPS = 64
"""Each is held in memory, and takes up to 14 MB."""


def read_stamps(paths: Sequence[_Path], most: int, key: str = "stamps") -> list[stamps.Stamp]:
    """The first `most` galaxies of the files. An image with none is passed over, with a warning."""
    usable: list[stamps.Stamp] = []
    faults = []
    for where, pixels, _ in _images(key, paths):
        try:
            usable.append(stamps.cleaned(Path(where).name, pixels, f"{key}: {where}"))
        except InputError as fault:
            faults.append(str(fault))
        if len(usable) == most:
            break
    if faults and not usable:
        raise InputError(faults[0])
    if faults:
        more = f" Nor are {len(faults) - 1} more." * (len(faults) > 1)
        logging.getLogger("freeform").warning("%s. It is not used.%s", faults[0], more)
    return usable


def read_kappa_maps(paths: Sequence[_Path], most: int, scale: float | None) -> list[MassMap]:
    """The first `most` images of the files. `scale` wins over their headers."""
    maps: list[MassMap] = []
    for where, pixels, own_scale in islice(_images("kappa_maps", paths), most):
        if len(maps) == MAX_MAPS:
            raise InputError(f"kappa_maps: there are over {MAX_MAPS}, which is the limit")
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
    # Later files may not be needed, but a slip in a name must not pass for that reason.
    for path in paths:
        if not os.path.exists(fits.file_of(os.fspath(path))):
            raise InputError(f"{key}: {path} does not exist")
    for path in paths:
        try:
            for where, pixels, scale in fits.each_image(path):
                if bad := np.count_nonzero(~(np.abs(pixels) < 1e30)):
                    raise InputError(f"{key}: {where} has NaN or infinity in {bad:,} of its pixels")
                yield where, pixels, scale
        except CutoutError as error:
            raise InputError(f"{key}: {error.cause}") from None
