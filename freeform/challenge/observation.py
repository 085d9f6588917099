"""From an observer's files to a lens."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.cutout import Cutout, CutoutError
from freeform.errors import ExplainedError, InputError, NoModelError
from freeform.formats import fits
from freeform.formats.challenge_folder import Case
from freeform.formats.observer_sheet import LETTERS, Sheet
from freeform.imaging.measurement import Measurement, without_bad_pixels
from freeform.imaging.sersic import ellipticity_of
from freeform.imaging.sersic_galaxy import Profile, clear_of_arcs
from freeform.lens import Lens
from freeform.measuring import measure
from freeform.schema import build, plain
from freeform.simulate.rungs.rules import APERTURE, SEEING

_LEAST_SIGNAL = 3
"""Of the delays together, over their noise."""


class Observation(NamedTuple):
    """The lens has its frame, and its images have the sheet's letters."""

    lens: Lens
    fluxes: Floats
    light: Profile

    @property
    def delays(self) -> tuple[Floats, Floats, Floats]:
        """The rows that take the images' arrivals to the delays; their days; and their errors."""
        source, own = self.lens.sources[0], np.eye(self.fluxes.size)
        rows = [own[to] - own[from_] for from_, to in map(source.ends, source.delays)]
        days, errors = np.transpose([(delay.days, delay.error) for delay in source.delays])
        return np.array(rows), days, errors


def observe(case: Case, sheet: Sheet, threads: int = 1) -> Observation:
    """Raises InputError, or NoModelError if the frame shows no such lens."""
    if np.linalg.norm(np.divide(sheet.delays, sheet.delay_errors)) < _LEAST_SIGNAL:
        raise ExplainedError(advice="its delays cannot be told from zero")
    try:
        found = _measured(case, sheet)
        cutout = fits.read_cutout(
            case.image, case.noise, case.psf, pixel_scale=sheet.pixel_scale, centre=found.centre
        )
    except InputError as error:
        raise InputError(f"{case.image.parent}: {error}") from None
    cutout = without_bad_pixels(cutout)[0]
    light = _light(cutout, found)
    # The sheet does not say where its letters lie, but the frame shows the order of arrival.
    letters = [LETTERS[at] for at in np.argsort([0, *sheet.delays], kind="stable")]
    pairs = zip(found.images, letters, strict=True)
    delays = zip(LETTERS[1:], sheet.delays, sheet.delay_errors, strict=False)
    data = {
        "name": case.name,
        "z_lens": sheet.z_lens,
        "z_source": sheet.z_source,
        "images": [replace(image, name=letter) for image, letter in pairs],
        "delays": [{"from": "A", "to": to, "days": days, "sigma": s} for to, days, s in delays],
        "position_sigma": found.position_sigma,
        "centre_sigma": found.centre_sigma,
        "kappa_ext": sheet.kappa_ext and plain(sheet.kappa_ext),
    }
    if sheet.dispersion:
        speeds = {"dispersion": sheet.dispersion, "sigma": sheet.dispersion_error}
        rules = {"aperture": APERTURE, "seeing": SEEING}
        data["kinematics"] = speeds | rules | {"r_eff": light.r_eff, "sersic": light.sersic}
    lens = build(Lens, data, lambda _: f"{case.sheet}: ")
    try:
        return Observation(lens.with_cutout(cutout), np.array(found.fluxes), light)
    except CutoutError:
        raise ExplainedError(advice="the frame cuts off its images, or masks them") from None


def _measured(case: Case, sheet: Sheet) -> Measurement:
    def about(centre: tuple[float, float] | None) -> Measurement:
        given = {"pixel_scale": sheet.pixel_scale, "centre": centre}
        return measure(case.image, case.psf, noise=case.noise, images=images, **given)  # type: ignore[arg-type]

    images = len(sheet.delays) + 1
    try:
        return about(None)
    except NoModelError:
        # The glare may hide the galaxy, which the challenge puts in the middle.
        frame = fits.read_cutout(case.image, case.noise, case.psf, pixel_scale=sheet.pixel_scale)
        return about(frame.centre)


def _light(cutout: Cutout, found: Measurement) -> Profile:
    """The measurement's own radius counts some of the host, and none of the galaxy's outskirts."""
    shape = ellipticity_of(found.galaxy.axis_ratio, found.galaxy.position_angle)
    points = np.array([complex(image.x, image.y) for image in found.images])
    return clear_of_arcs(cutout, points, shape)
