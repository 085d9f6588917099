"""Whole cutouts with their truth: for the finder, and for the estimator."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.frame import Frame
from freeform.simulate.rungs.stamps import Stamp
from freeform.simulate.survey import arcs, conditions, defects, draws, galaxies
from freeform.simulate.survey.arcs import Lensing
from freeform.simulate.survey.conditions import Conditions, Survey
from freeform.simulate.survey.deflectors import Deflection
from freeform.simulate.survey.galaxies import Galaxy
from freeform.simulate.survey.scene import Scene

FINDER_WIDTH, ESTIMATOR_WIDTH = 8.0, 64 * conditions.HSC_PIXEL
LEAST_SIGNAL = 10
"""Of a lens's `arcs.signal`. A source that would show less is made brighter."""
_CLUTTERED = 2.2
"""The finder's lenses need so many times as much among neighbours or cosmic rays."""
_LEAST_RESOLVED = 1.0
"""A lens's Einstein radius, over the PSF's FWHM."""
_FINDER_KINDS = {"star": 14, "galaxy": 39, "lens": 41, "empty": 2, "saturated": 2, "strange": 2}
_ESTIMATOR_KINDS = {"star": 1, "galaxy": 14, "lens": 80, "empty": 1, "saturated": 1, "strange": 3}
_FAINT_SHARE, _FAINTEST = 0.14, 1.5
"""Of the estimator's lenses. Without some that hardly show, it would take any lump for an arc."""
_MORPHOLOGIES = {
    galaxies.elliptical: 0.42,
    galaxies.pair: 0.18,
    galaxies.spiral: 0.26,
    galaxies.ring: 0.07,
    galaxies.irregular: 0.07,
}


class Example(NamedTuple):
    frame: Frame
    kind: str
    truth: dict[str, complex]
    """Of a lens. Places are in arcsec from the frame's middle, but the source's from the lens."""
    detail: str = ""


class Wanted(NamedTuple):
    survey: Survey = Survey()
    images: int | None = None
    sources: Sequence[Stamp] = ()
    least_theta_E: float = 0.5


def for_finder(
    rng: np.random.Generator, wanted: Wanted, deflection: Deflection, kind: str | None = None
) -> Example:
    """One band from any telescope."""
    kind = kind or draws.one_of(rng, _FINDER_KINDS)
    width = _cropped(rng, FINDER_WIDTH + 0.3, deflection.theta_E, 0.35)
    is_tiny = kind in ("star", "galaxy") and draws.chance(rng, 0.08)
    if is_tiny:
        width = rng.uniform(0.7, 3.5)
    # Every kind is seen in the conditions that resolve a lens, or those would give it away.
    for _ in range(20):
        taken = conditions.any_telescope(rng, wanted.survey, width, 0.8 if is_tiny else 0.5)
        if deflection.theta_E > _LEAST_RESOLVED * taken.fwhm:
            break
    centre = draws.scatter(rng, draws.one_of(rng, {0.02: 4, 0.12: 4, 0.35: 2}) * min(width / 6, 1))
    shot = _Shot(rng, wanted, deflection, taken, centre, 1)
    shot.quasar_share, shot.reach, shot.cluttered = 0.22, 0.5, _CLUTTERED
    if kind == "lens" and width > FINDER_WIDTH and not deflection.real and draws.chance(rng, 0.12):
        # A catalogue may list the brightest image, and not the galaxy.
        shot.is_centred_on_image = deflection.theta_E < 1.6
    return shot.of(kind)


def for_estimator(
    rng: np.random.Generator, wanted: Wanted, deflection: Deflection, kind: str | None = None
) -> Example:
    """Up to five bands from the ground, or one from space."""
    kind = kind or draws.one_of(rng, _ESTIMATOR_KINDS)
    is_space = wanted.survey == Survey() and draws.chance(rng, 0.2)
    width = _cropped(rng, ESTIMATOR_WIDTH, deflection.theta_E, 0.6 if is_space else 0.1)
    if is_space:
        survey = Survey(seeing=(0.08, 0.22), pixel_scale=(0.045, 0.13))
        taken = conditions.any_telescope(rng, survey, width)
        taken = taken._replace(bands=draws.one_of(rng, {"i": 6, "y": 2, "r": 1, "g": 1, "z": 1}))
    else:
        taken = conditions.in_colour(rng, wanted.survey, width)
    reach = draws.one_of(rng, {0.08: 1, 0.55: 2}) * min(width / 8, 1)
    centre = complex(rng.uniform(-reach, reach), rng.uniform(-reach, reach))
    shot = _Shot(rng, wanted, deflection, taken, centre, 5)
    shot.quasar_share = 0.25 if is_space else 0.05
    shot.is_faint, shot.is_disturbed = draws.chance(rng, _FAINT_SHARE), draws.chance(rng, 0.4)
    if kind == "strange" and draws.chance(rng, 0.6):
        return _at_wrong_scale(rng, shot.of("lens"), wanted.least_theta_E)
    return shot.of(kind)


def spoilt(rng: np.random.Generator, frame: Frame, kind: str) -> Example:
    spoil = defects.saturated if kind == "saturated" else defects.strange
    return Example(frame._replace(pixels=spoil(rng, frame.pixels)), kind, {})


def truth_of(lensing: Lensing) -> dict[str, complex]:
    return {key: getattr(lensing, key) for key in Lensing._fields[:6]}


def _cropped(rng: np.random.Generator, whole: float, theta_E: float, share: float) -> float:
    least = min(2.8 * theta_E + 0.6, whole)
    return rng.uniform(least, whole) if draws.chance(rng, share) else whole


def _at_wrong_scale(rng: np.random.Generator, lens: Example, least: float) -> Example:
    """So wrong that the ring is beyond the range; else it is only another lens."""
    sizes = (0.2 * least, 0.6 * least) if draws.chance(rng, 0.5) else (4.5, 9)
    scale = lens.frame.scale * rng.uniform(*sizes) / lens.truth["theta_E"].real
    scale = min(max(scale, 0.02), 1)
    return Example(lens.frame._replace(scales=(scale, scale)), "strange", {}, "wrong scale")


class _Shot:
    quasar_share, reach, cluttered = 0.0, 0.6, 1.0
    is_centred_on_image = is_faint = is_disturbed = False

    def __init__(
        self,
        rng: np.random.Generator,
        wanted: Wanted,
        deflection: Deflection,
        taken: Conditions,
        centre: complex,
        most_bands: int,
    ) -> None:
        self._rng, self._wanted, self._deflection = rng, wanted, deflection
        self._taken, self._centre, self._most_bands = taken, centre, most_bands
        is_dark_sky = taken.fwhm < 0.3 or draws.chance(rng, 0.3)
        self._knee = draws.log_uniform(rng, *((1.5, 100) if is_dark_sky else (30, 1500)))
        self._crowding = draws.one_of(rng, {0: 0.35, 0.015: 0.45, 0.035: 0.2})
        self._is_hit = draws.chance(rng, 0.15 if taken.fwhm < 0.3 else 0.01)

    def of(self, kind: str) -> Example:
        rng = self._rng
        if self._deflection.real and (kind == "lens" or (kind == "galaxy" and rng.random() < 0.6)):
            return self._painted(kind)
        scene, truth, detail = Scene(rng, self._taken), dict[str, complex](), ""
        if kind == "lens":
            pixels, truth, detail = self._lens(scene)
        else:
            magnitude = 17.0
            if kind == "star" or (kind == "saturated" and draws.chance(rng, 0.7)):
                magnitude = self._star(scene, 3000 if kind == "saturated" else 50)
            elif kind != "empty":
                magnitude, detail = self._galaxy(scene, kind != "galaxy")
            clearance = 2.5 if kind == "empty" else 0.8 + self._taken.fwhm * (kind == "star")
            galaxies.neighbours(scene, self._crowding, self._centre, clearance, magnitude)
            pixels = scene.observed()
            self._spare_if_faint(magnitude)
        spill = rng.uniform(0, 0.2) * draws.chance(rng, 0.5)
        pixels = defects.with_noise(rng, pixels, self._knee, spill)
        if kind in ("saturated", "strange"):
            return spoilt(rng, self._frame(pixels), kind)
        defects.blemish(rng, pixels, self._taken.canvas.pixel, self._is_hit)
        return Example(self._frame(pixels), kind, truth, detail)

    def _frame(self, pixels: Floats) -> Frame:
        return Frame(pixels, (self._taken.canvas.pixel,) * 2, self._taken.bands)

    def _faintest(self, size: float, signal: float) -> float:
        """The magnitude at which a source of this radius has that ratio of signal to noise."""
        noise = 3.5 * math.hypot(size, 0.6 * self._taken.fwhm)
        return float(self._taken.depths.max()) - 2.5 * math.log10(signal * noise)

    def _spare_if_faint(self, magnitude: float) -> None:
        """Among cosmic rays as bright as the source, nobody could say which is meant."""
        self._is_hit &= magnitude < self._faintest(0, 500)

    def _star(self, scene: Scene, least_signal: float) -> float:
        magnitude = self._faintest(0, draws.log_uniform(self._rng, least_signal, 3e4))
        scene.add_star(self._centre, magnitude, self._rng.uniform(0, 3))
        return magnitude

    def _galaxy(self, scene: Scene, is_bright: bool) -> tuple[float, str]:
        rng, draw = self._rng, draws.one_of(self._rng, _MORPHOLOGIES)
        galaxy = self._deflector()
        if self._taken.half_width < 1.8 or draws.chance(rng, 0.1):
            r_eff = min(draws.log_uniform(rng, 0.15, 1), self._taken.half_width / 2.5)
            r_eff = max(r_eff, self._taken.fwhm)
            magnitude = self._faintest(r_eff, draws.log_uniform(rng, 15, 200))
            galaxy = galaxy._replace(r_eff=r_eff, magnitude=magnitude)
        elif draw not in (galaxies.elliptical, galaxies.pair):
            r_eff, colour = draws.log_uniform(rng, 0.5, 4.5), rng.uniform(0.8, 2.4)
            magnitude = min(rng.normal(20 - 4 * math.log10(r_eff), 1.2), self._faintest(r_eff, 25))
            galaxy = galaxy._replace(r_eff=r_eff, magnitude=magnitude, colour=colour)
        if is_bright:
            galaxy = galaxy._replace(magnitude=self._faintest(galaxy.r_eff, 2000))
        draw(scene, galaxy._replace(r_eff=max(galaxy.r_eff, 0.8 * self._taken.fwhm)))
        if self.is_disturbed:
            galaxies.disturbances(scene, galaxy)
        return galaxy.magnitude, draw.__name__

    def _deflector(self) -> Galaxy:
        """Plain to see, and broader than a star."""
        galaxy = self._deflection.generated(self._rng, self._centre)
        r_eff = max(galaxy.r_eff, 0.8 * self._taken.fwhm)
        magnitude = min(galaxy.magnitude, self._faintest(r_eff, 30))
        return galaxy._replace(r_eff=r_eff, magnitude=magnitude)

    def _lens(self, scene: Scene) -> tuple[Floats, dict[str, complex], str]:
        rng, galaxy = self._rng, self._deflector()
        lensing, is_quasar = self._lensing(galaxy.centre, galaxy.shape), self._is_quasar()
        self._spare_if_faint(galaxy.magnitude)
        if self.is_centred_on_image:
            shift = complex(lensing.images[np.abs(lensing.magnifications).argmax()])
            galaxy = galaxy._replace(centre=galaxy.centre - shift)
            lensing = lensing._replace(centre=lensing.centre - shift)
        if is_quasar and lensing.images.size == 4 and draws.chance(rng, 0.2):
            galaxy = galaxy._replace(magnitude=galaxy.magnitude + rng.uniform(0, 6))
        is_pair = self._crowding and draws.chance(rng, 0.1)
        (galaxies.pair if is_pair else galaxies.elliptical)(scene, galaxy)
        if self.is_disturbed:
            galaxies.disturbances(scene, galaxy)
        galaxies.neighbours(scene, self._crowding, galaxy.centre, 0.8, min(galaxy.magnitude, 22))
        rest = scene.observed()
        detail = f"{'quasar' if is_quasar else 'galaxy'}, {lensing.images.size} images"
        return rest + self._arcs(lensing, rest, is_quasar), truth_of(lensing), detail

    def _painted(self, kind: str) -> Example:
        real = self._deflection.real
        assert real is not None
        self._taken, pixels = real.taken(self._rng, self._most_bands)
        if kind == "galaxy":
            return Example(self._frame(pixels), kind, {}, "real")
        lensing = self._lensing(real.centre, real.shape)
        pixels = pixels + self._arcs(lensing, pixels, self._is_quasar())
        # The user's frames may all be centred on their galaxies, and later ones not.
        rows, columns = (int(cut) for cut in self._rng.integers(0, 1 + int(0.8 / real.scale), 2))
        truth = truth_of(lensing)
        truth["centre"] -= complex(columns, rows) * real.scale / 2
        return Example(self._frame(pixels[:, rows:, columns:]), kind, truth, "real")

    def _is_quasar(self) -> bool:
        return draws.chance(self._rng, self.quasar_share)

    def _lensing(self, centre: complex, light: complex) -> Lensing:
        """The mass roughly follows the light."""
        rng = self._rng
        shape = light * rng.uniform(0.6, 1.1) + draws.scatter(rng, 0.04)
        if draws.chance(rng, 0.25):
            shape = draws.shape(rng, 0.5)
        shear = draws.scatter(rng, 0.03) * draws.chance(rng, 0.75)
        if self.is_disturbed and draws.chance(rng, 0.3):
            centre += draws.scatter(rng, 0.15)
        mass = self._deflection.theta_E, 1.0, shape, shear, centre + draws.scatter(rng, 0.02)
        return arcs.place_source(rng, *mass, self._wanted.images, self.reach)

    def _arcs(self, lensing: Lensing, rest: Floats, is_quasar: bool) -> Floats:
        rng, taken = self._rng, self._taken
        scene = Scene(rng, taken)
        r_eff = min(draws.log_uniform(rng, 0.05, 0.55), 0.4 * lensing.theta_E)
        light, reach = arcs.draw_source(rng, taken.canvas, r_eff, self._wanted.sources)
        magnitude = rng.normal(22.3 - 2.5 * math.log10(r_eff), 1.3)
        if draws.chance(rng, 0.2):
            magnitude = rng.normal(22, 1)
        colour = rng.normal(0.45, 0.45) if draws.chance(rng, 0.85) else rng.uniform(0, 2.5)
        if is_quasar:
            # Stars in the galaxy change each image's brightness.
            shares = np.abs(lensing.magnifications).clip(0, 40)
            shares *= rng.lognormal(0, 0.25, shares.size)
            bright = rng.uniform(18.5, 24)
            scene.add_points(lensing.centre + lensing.images, shares, bright, colour)
            magnitude = bright + rng.uniform(-0.5, 6)
        scene.add(lensing.lensed(taken.canvas, light, reach), magnitude, colour)
        pixels = scene.observed()
        signal = max(arcs.signal(pixels, rest, self._knee, taken, lensing.theta_E), 1e-3)
        least = LEAST_SIGNAL * (self.cluttered if self._crowding or self._is_hit else 1)
        if self.is_faint:
            pixels *= min(draws.log_uniform(rng, _FAINTEST, least) / signal, 1)
        elif signal < least:
            pixels *= least * draws.log_uniform(rng, 1, 3) / signal
        return pixels
