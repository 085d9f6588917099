"""Write a rung of the Time Delay Lens Modelling Challenge, with its truth in a folder apart."""

import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from freeform.arrays import Floats
from freeform.errors import InputError
from freeform.formats import observer_sheet
from freeform.formats.challenge_folder import DRIZZLED, FRAMES
from freeform.formats.truth import NAME, OPEN_BOX
from freeform.lens import ExternalConvergence
from freeform.simulate.rungs import camera
from freeform.simulate.rungs.monitoring import Measured
from freeform.simulate.rungs.rules import CONFIGURATIONS, KAPPA_EXT_SIGMA
from freeform.simulate.rungs.system import BRIGHT_CENTRE, System


def data_folder(folder: Path, rung: int) -> Path:
    return folder / f"rung{rung}"


def truth_file(folder: Path, rung: int) -> Path:
    return folder / f"rung{rung}{OPEN_BOX}" / NAME


def lens_folder(folder: Path, rung: int, number: int) -> Path:
    code = (number - 1) // len(CONFIGURATIONS) + 1
    return data_folder(folder, rung) / f"code{code}" / f"f160w-seed{number}"


def check_free(folder: Path, rung: int) -> None:
    for path in _own_folders(folder, rung):
        if os.path.lexists(path):
            raise InputError(f"output: {path} exists; remove it, or give another folder")


@contextlib.contextmanager
def drafting(folder: Path, rung: int) -> Iterator[Path]:
    """A hidden folder, whose rung moves into `folder` once it is whole."""
    draft = folder / f".freeform-{secrets.token_hex(8)}.part"
    with contextlib.ExitStack() as undo, _writing(folder):
        for new in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
            new.mkdir(exist_ok=True)
            undo.callback(_remove_if_empty, new)
        undo.callback(shutil.rmtree, draft, ignore_errors=True)
        draft.mkdir()
        yield draft
        check_free(folder, rung)
        with contextlib.ExitStack() as moves:
            for path in _own_folders(folder, rung):
                (draft / path.name).rename(path)
                moves.callback(path.rename, draft / path.name)
            moves.pop_all()


def write_lens(folder: Path, sheet: observer_sheet.Sheet, frames: camera.Frames) -> None:
    with _writing(folder):
        (folder / DRIZZLED).mkdir(parents=True)
        text = observer_sheet.spell(sheet, camera.NATIVE_SCALE, camera.ZEROPOINT)
        (folder / observer_sheet.NAME).write_text(text, encoding="utf-8")
        for at, dither in enumerate(camera.DITHERS):
            cards = _exposure_cards(dither)
            timed = cards | {"EXPTIME": camera.SECONDS, "BUNIT": "electron/s"}
            _write_fits(folder / f"non_drizzled-image-{at + 1}.fits", frames.exposures[at], timed)
            _write_fits(
                folder / f"non_drizzled_psf-{at + 1}.fits", frames.star_exposures[at], cards
            )
        for name, pixels in zip(FRAMES, (frames.image, frames.noise, frames.psf), strict=True):
            _write_fits(folder / DRIZZLED / name, pixels, {"PIXSCALE": camera.FRAME_SCALE})


def write_truth(path: Path, truth: dict[str, Any]) -> None:
    path.parent.mkdir()
    path.write_text(json.dumps(truth, indent=1) + "\n", encoding="utf-8")


def sheet_of(system: System, measured: Measured, rung: int) -> observer_sheet.Sheet:
    return observer_sheet.Sheet(
        pixel_scale=camera.FRAME_SCALE,
        z_lens=system.distances.z_lens,
        z_source=system.distances.z_source,
        kappa_ext=ExternalConvergence(0, KAPPA_EXT_SIGMA) if rung else None,
        dispersion=measured.dispersion,
        dispersion_error=measured.dispersion_error,
        delays=tuple(measured.delays.tolist()),
        delay_errors=tuple(measured.delay_errors.tolist()),
    )


def truth_of(name: str, system: System, measured: Measured) -> dict[str, Any]:
    galaxy, images, letters = system.galaxy, system.images, np.argsort(measured.lettered)
    return {
        "name": name,
        "configuration": system.configuration,
        "z_lens": system.distances.z_lens,
        "z_source": system.distances.z_source,
        "kappa_ext": system.kappa_ext,
        "images": [
            {
                "name": observer_sheet.LETTERS[letters[at]],
                "x": place.real,
                "y": place.imag,
                "parity": str(images.parity[at]),
                "magnification": images.magnification[at],
                "flux": system.sky.quasar_fluxes[at],
                "delay": system.days[at],
                "fermat": images.fermat[at],
            }
            for at, place in enumerate(images.position)
        ],
        "mass": galaxy.mass,
        "shear": [galaxy.shear.real, galaxy.shear.imag],
        "light": galaxy.light,
        "source": {"x": system.source.real, "y": system.source.imag, "flux": system.quasar_flux},
        "host": system.host,
        "dispersion": system.dispersion,
        "central_magnification": system.central_magnification,
        "bright_central_image": system.central_magnification > BRIGHT_CENTRE,
    }


def _own_folders(folder: Path, rung: int) -> tuple[Path, Path]:
    """The truth is first, so that there are never data without it."""
    return truth_file(folder, rung).parent, data_folder(folder, rung)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


@contextlib.contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{folder}: cannot write the output: {cause}") from None


def _exposure_cards(dither: tuple[int, int]) -> dict[str, Any]:
    """A linear WCS, whose origin is the middle of the drizzled frame."""
    cards: dict[str, Any] = {}
    for axis, (kind, pixel) in enumerate(
        zip(("DWEST", "DNORTH"), camera.lens_pixel(dither), strict=True), 1
    ):
        own = {"CTYPE": kind, "CUNIT": "arcsec", "CRPIX": pixel + 1, "CDELT": camera.NATIVE_SCALE}
        cards |= {f"{key}{axis}": value for key, value in own.items()}
    return cards


def _write_fits(path: Path, pixels: Floats, cards: dict[str, Any]) -> None:
    from astropy.io import fits

    hdu = fits.PrimaryHDU(pixels.astype(np.float32), fits.Header(cards))
    with path.open("wb") as file:
        hdu.writeto(file, output_verify="ignore")
