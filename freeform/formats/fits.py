"""Cutouts in FITS files. astropy is slow to import, so each function that needs it does so."""

import io
import itertools
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from freeform.cutout import SCALE_TOLERANCE, Cutout, CutoutError, check_shape
from freeform.formats import wcs
from freeform.formats.output import write_atomically
from freeform.imaging_block import ImagingBlock
from freeform.schema import build, plain

_Floats = NDArray[np.floating[Any]]
_Path = str | os.PathLike[str]

_HDU_CHOICE = re.compile(r"(.+)\[\s*([^][,/]+?)\s*(?:,\s*([0-9]{1,9})\s*)?\]")
_OWN_NOISE = "noise estimated by freeform measure"
_HEADER_BYTES = 2880


class _Plane(NamedTuple):
    path: str
    hdus: Any
    number: int
    values: _Floats

    @property
    def header(self) -> Any:
        return self.hdus[self.number].header

    def geometry(self, centre: tuple[float, float] | None = None) -> wcs.Geometry:
        return wcs.geometry(self.header, self.values.shape, centre, self.hdus)


def read_cutout(
    image: _Path,
    noise: _Path,
    psf: _Path,
    *,
    mask: _Path | None = None,
    pixel_scale: float | None = None,
    psf_pixel_scale: float | None = None,
    centre: tuple[float, float] | None = None,
) -> Cutout:
    """The arguments are the keys of a lens file's `imaging` block. Raises InputError."""
    paths = {"image": image, "noise": noise, "psf": psf, "mask": mask}
    given: dict[str, Any] = {key: path and os.fspath(path) for key, path in paths.items()}
    given |= {"pixel_scale": pixel_scale, "psf_pixel_scale": psf_pixel_scale, "centre": centre}
    return read_block(build(ImagingBlock, given), Path())


def read_block(
    block: ImagingBlock, folder: Path, noise_of: Callable[[_Floats], _Floats] | None = None
) -> Cutout:
    """With paths that are relative to `folder`.

    `noise_of` makes the noise from the image, whose masked pixels are NaN, in place of its file.
    """
    # Archives' headers break the standard in many harmless ways.
    with warnings.catch_warnings(action="ignore"), ExitStack() as opened:
        planes = {}
        for key, path in block.paths.items():
            if not (key == "noise" and noise_of):
                with blaming(key, folder / path):
                    planes[key] = _plane(key, str(folder / path), opened)
        _check_distinct(planes)
        image, psf = planes["image"], planes["psf"]
        with blaming("image", image.path):
            frame = image.geometry(block.centre)
        pixel_scale = block.pixel_scale or frame.scale
        with blaming("psf", psf.path):
            image_scale = pixel_scale if frame.to_sky is None else frame.scale
            psf_scale = block.psf_pixel_scale or _psf_scale(psf, image_scale)
    values, mask = image.values, planes["mask"].values if block.mask else None
    if noise_of and mask is not None and mask.shape == values.shape and not mask.all():
        values = np.where(mask == 0, values, np.nan)
    cutout = Cutout.of(
        values,
        noise_of(values) if noise_of else planes["noise"].values,
        psf.values,
        mask=mask,
        pixel_scale=pixel_scale,
        to_sky=frame.to_sky,
        centre=block.centre or frame.origin,
        psf_pixel_scale=psf_scale,
    )
    return cutout.read_from(_with_paths(block, lambda path: _absolute(folder / path)))


def block_for(cutout: Cutout, lens_path: Path) -> ImagingBlock:
    """For a new lens file. Pixels that came from no file are written to one beside it."""
    if cutout.files:
        folder = lens_path.parent.resolve()
        return _with_paths(cutout.files, lambda path: os.path.relpath(path, folder))
    name = f"{lens_path.stem}-imaging.fits"
    _write(cutout, lens_path.with_name(name))
    return ImagingBlock(
        f"{name}[IMAGE]",
        f"{name}[NOISE]",
        f"{name}[PSF]",
        psf_pixel_scale=cutout.psf.step * cutout.pixel_scale,
        centre=cutout.centre,
    )


def file_of(path: str) -> str:
    """Without the choice of an HDU."""
    return parts_of(path)[0]


def parts_of(path: str) -> tuple[str, str | None, str | None]:
    """The file, and the name and version of the HDU that is chosen."""
    choice = _HDU_CHOICE.fullmatch(path)
    return (choice[1], choice[2], choice[3]) if choice else (path, None, None)


def open_file(key: str, file: str) -> BinaryIO:
    """Given a name, astropy would also fetch URLs."""
    try:
        if not os.path.isfile(file) and os.path.exists(file):
            raise OSError(0, "it is a folder or a device")
        return open(file, "rb")
    except OSError as error:
        raise CutoutError(key, f"cannot be read: {error.strerror}") from None


def numbered(hdus: Any, name: str, version: str | None) -> int | None:
    for number, hdu in enumerate(hdus):
        if name.upper() in (str(number), hdu.name.upper()) and int(version or hdu.ver) == hdu.ver:
            return number
    return None


def each_image(path: _Path) -> Iterator[tuple[str, _Floats, float | None]]:
    """Each image of a file, or the one HDU that `path` names. Raises CutoutError.

    With its pixels come its path, which names the HDU if there are several, and its pixel scale.
    """
    path = os.fspath(path)
    with ExitStack() as opened:
        with warnings.catch_warnings(action="ignore"), blaming("image", path):
            first = _plane("image", path, opened)
            numbers = [at for at, hdu in enumerate(first.hdus) if hdu.is_image and hdu.shape]
        is_alone = first.path != path or len(numbers) == 1
        for number in [first.number] if is_alone else numbers:
            where = path if is_alone else f"{path}[{number}]"
            with warnings.catch_warnings(action="ignore"), blaming("image", where):
                plane = _loaded("image", first.path, first.hdus, number)
                geometry = plane.geometry()
            if geometry.elongation > 1 + SCALE_TOLERANCE:
                raise CutoutError("image", f"{where} has pixels that are not square; resample it")
            yield where, plane.values, geometry.scale


def write_noise(noise: _Floats, path: _Path) -> None:
    """Pixels that are left out become NaN."""
    from astropy.io import fits

    hdu = fits.PrimaryHDU(np.where(np.isfinite(noise), noise, np.nan))
    hdu.header["ORIGIN"] = _OWN_NOISE
    content = io.BytesIO()
    hdu.writeto(content)
    write_atomically(path, content.getbuffer())


def is_own_noise(path: _Path) -> bool:
    """Whether `write_noise` made this file."""
    with open(path, "rb") as file:
        return _OWN_NOISE.encode() in file.read(_HEADER_BYTES)


def _absolute(path: Path) -> str:
    """A link to a file keeps its name."""
    return str(path.parent.resolve() / path.name)


def _with_paths(block: ImagingBlock, change: Callable[[str], str]) -> ImagingBlock:
    changed = {key: change(path) for key, path in block.paths.items()}
    return build(ImagingBlock, plain(block) | changed)


def _write(cutout: Cutout, path: Path) -> None:
    from astropy.io import fits

    header = fits.Header()
    for axis, (kind, row) in enumerate(
        (("DEAST", -cutout.to_sky[0]), ("DNORTH", cutout.to_sky[1]))
    ):
        header[f"CTYPE{axis + 1}"], header[f"CUNIT{axis + 1}"] = kind, "arcsec"
        header[f"CRPIX{axis + 1}"] = cutout.centre[axis] + 1
        for column, value in enumerate(row, 1):
            # astropy's own format drops the last digits.
            header.append(fits.Card.fromstring(f"CD{axis + 1}_{column}   = {value:.17E}"))
    content = io.BytesIO()
    hdus = [
        fits.PrimaryHDU(),
        fits.ImageHDU(cutout.image, header, "IMAGE"),
        fits.ImageHDU(cutout.noise, header, "NOISE"),
        fits.ImageHDU(cutout.psf.samples, name="PSF"),
    ]
    fits.HDUList(hdus).writeto(content)
    write_atomically(path, content.getbuffer())


@contextmanager
def blaming(key: str, path: _Path) -> Iterator[None]:
    """On a damaged file astropy raises errors of every class, bare Exception included."""
    try:
        yield
    except CutoutError as error:
        raise CutoutError(key, f"{path} {error.cause}") from None
    except Exception as error:
        last_line = str(error).strip().rpartition("\n")[2].partition(". ")[0]
        raise CutoutError(key, f"{path} is not a FITS file, or is damaged ({last_line})") from None


def _plane(key: str, path: str, opened: ExitStack) -> _Plane:
    file, name, version = parts_of(path)
    stream = opened.enter_context(open_file(key, file))

    from astropy.io import fits

    hdus = opened.enter_context(fits.open(stream, memmap=False))
    number = _first_image(hdus) if name is None else numbered(hdus, name, version)
    if number is None or not (hdus[number].is_image and hdus[number].shape):
        listed = ", ".join(f"[{at}] {hdu.name}".strip() for at, hdu in enumerate(hdus[:20]))
        raise CutoutError(key, f"holds no such image; the file's HDUs are {listed}")
    return _loaded(key, file, hdus, number)


def _loaded(key: str, file: str, hdus: Any, number: int) -> _Plane:
    check_shape(key, hdus[number].shape)
    try:
        return _Plane(file, hdus, number, np.array(hdus[number].data, float))
    except TypeError, ValueError, EOFError:
        raise CutoutError(
            key, "is truncated: it ends before its pixels do; copy it again"
        ) from None


def _first_image(hdus: Any) -> int | None:
    """The first with two axes; else the first with any, to be refused for its shape."""
    other = None
    for number, hdu in enumerate(hdus):
        if hdu.is_image and len(hdu.shape) == 2:
            return number
        if hdu.is_image and hdu.shape and other is None:
            other = number
    return other


def _check_distinct(planes: dict[str, _Plane]) -> None:
    for (other, first), (key, second) in itertools.combinations(planes.items(), 2):
        if first.number == second.number and os.path.samefile(first.path, second.path):
            cause = f"is the same HDU of the same file as {other}; name its own file, or its HDU"
            raise CutoutError(key, f"{cause}, as in '{Path(second.path).name}[2]'")


def _psf_scale(psf: _Plane, image_scale: float | None) -> float | None:
    own = psf.geometry().scale
    if own is None and image_scale and (factor := wcs.positive(psf.header, "OVERSAMP")):
        return image_scale / factor
    return own
