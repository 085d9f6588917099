"""From a frame and its PSF to a lens file."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from freeform.cutout import Cutout, CutoutError
from freeform.errors import InputError
from freeform.formats import fits, signed, starting_yaml
from freeform.formats.output import check_suffix, check_writable
from freeform.imaging import search
from freeform.imaging.measurement import Measurement, measured, without_bad_pixels
from freeform.imaging.noise import estimated_noise
from freeform.imaging_block import ImagingBlock
from freeform.lens import MAX_REDSHIFT, MIN_REDSHIFT_GAP, Lens
from freeform.schema import build

_Path = str | os.PathLike[str]
_SAME_WCS = 32
"""Within this many pixels, a frame's distortion does not change."""


def measure(
    image: _Path,
    psf: _Path,
    output: _Path | None = None,
    *,
    noise: _Path | None = None,
    mask: _Path | None = None,
    pixel_scale: float | None = None,
    psf_pixel_scale: float | None = None,
    centre: tuple[float, float] | None = None,
    images: int | None = None,
    z_lens: float | None = None,
    z_source: float | None = None,
    name: str | None = None,
    force: bool = False,
) -> Measurement:
    """Find and fit the galaxy and the quasar's 2 or 4 `images`, and write the lens file `output`.

    The FITS files, the scales and `centre` are as in an `imaging` block. Without `noise`, an
    estimate goes to OUTPUT-noise.fits. Only `force` replaces a lens file that has been edited.
    Raises InputError, or NoModelError if the frame shows no lens.
    """
    if images not in (None, 2, 4):
        raise InputError(f"images: must be 2 or 4 (found {images!r})")
    given = _checked(name, z_lens, z_source)
    path = Path("lens.yaml" if output is None else output)
    estimate = None if noise else path.parent / f"{path.stem}-noise.fits"
    paths = {"image": image, "noise": noise or estimate, "psf": psf, "mask": mask}
    keys: dict[str, Any] = {key: file and os.fspath(file) for key, file in paths.items()}
    keys |= {"pixel_scale": pixel_scale, "psf_pixel_scale": psf_pixel_scale}
    block = build(ImagingBlock, keys | {"centre": centre})
    if output is not None:
        _check_outputs(output, estimate, block, force)

    with threadpool_limits(1, "blas"):
        read = functools.partial(_read, has_noise=estimate is None)
        cutout = read(block)
        cleaned, bad = without_bad_pixels(cutout)
        found = search.find(cleaned, images, is_centred=centre is not None)
        if abs(complex(*found.cutout.centre) - complex(*cutout.centre)) > _SAME_WCS:
            there = read(dataclasses.replace(block, centre=found.cutout.centre))
            found = found._replace(cutout=dataclasses.replace(found.cutout, to_sky=there.to_sky))
        measurement = measured(found, bad)
    if output is not None:
        if estimate:
            fits.write_noise(cleaned.noise, estimate)
        block = dataclasses.replace(fits.block_for(cutout, path), centre=measurement.centre)
        starting_yaml.write_measured(measurement, block, given, path)
    return measurement


def _read(block: ImagingBlock, has_noise: bool) -> Cutout:
    try:
        return fits.read_block(block, Path(), None if has_noise else estimated_noise)
    except CutoutError as error:
        if error.key == "pixel_scale" and block.pixel_scale is None:
            raise CutoutError(error.key, f"{error.cause}; give it with --pixel-scale") from None
        raise


def _checked(name: str | None, z_lens: float | None, z_source: float | None) -> dict[str, Any]:
    """As a lens file will be, but before the work is done."""
    given = {"name": name, "z_lens": z_lens, "z_source": z_source}
    pair = [{"name": n, "x": x, "y": 0, "parity": "min"} for n, x in (("A", 1), ("B", -1))]
    widest = {"z_lens": 100 * MIN_REDSHIFT_GAP, "z_source": MAX_REDSHIFT, "images": pair}
    lens = build(Lens, widest | {key: value for key, value in given.items() if value is not None})
    return {key: None if value is None else getattr(lens, key) for key, value in given.items()}


def _check_outputs(output: _Path, estimate: Path | None, block: ImagingBlock, force: bool) -> None:
    inputs = [file for key, file in block.paths.items() if not (estimate and key == "noise")]
    inputs = list(filter(os.path.exists, map(fits.file_of, inputs)))
    for path in filter(None, (output, estimate)):
        if os.path.exists(path) and any(os.path.samefile(path, file) for file in inputs):
            raise InputError(f"{path}: the output would replace an input; change -o")
        check_writable(path)
    check_suffix(output, (".yaml", ".yml"))
    if not force:
        signed.check_unchanged(Path(output), "measure")
        if estimate and estimate.exists() and not fits.is_own_noise(estimate):
            cause = "exists, and the estimated noise would replace it"
            raise InputError(f"{estimate}: {cause}; give it as --noise, change -o or use --force")
