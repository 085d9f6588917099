"""Galaxies that lens nothing, above all those that look as if they did."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from freeform.arrays import Complexes, Floats
from freeform.simulate.survey import draws
from freeform.simulate.survey.scene import Scene


class Galaxy(NamedTuple):
    centre: complex
    magnitude: float
    colour: float
    r_eff: float
    shape: complex


def elliptical(scene: Scene, galaxy: Galaxy) -> None:
    """One Sersic profile, or two that twist; perhaps with a nucleus, a disc or dust."""
    rng, canvas = scene.rng, scene.canvas
    offsets, r_eff, shape = canvas.points - galaxy.centre, galaxy.r_eff, galaxy.shape
    if draws.chance(rng, 0.1):
        scene.add_star(galaxy.centre, galaxy.magnitude + rng.uniform(1.8, 6), rng.uniform(0, 2))
    if draws.chance(rng, 0.45):
        index = rng.uniform(2, 6) if draws.chance(rng, 0.8) else rng.uniform(0.8, 2)
        scene.add(canvas.sersic(offsets, r_eff, index, shape), galaxy.magnitude, galaxy.colour)
        return
    share, size = rng.uniform(0.15, 0.6), rng.uniform(0.15, 0.6)
    inner_shape = _limited(shape * rng.uniform(0.3, 1.2) + draws.scatter(rng, 0.035))
    inner = share * canvas.sersic(offsets, size * r_eff, rng.uniform(1, 4), inner_shape)
    if draws.chance(rng, 0.15):
        shape = cmath.rect(rng.uniform(abs(shape), max(abs(shape), 0.55)), cmath.phase(shape))
    outer_size = r_eff * size ** (-share / (1 - share) * 0.6)
    lopsided = offsets - draws.scatter(rng, 0.012 * r_eff)
    outer = (1 - share) * canvas.sersic(lopsided, outer_size, rng.uniform(0.7, 3), shape)
    if draws.chance(rng, 0.06):
        inner, outer = (inner, outer) * _dust(rng, offsets, r_eff, shape)
    scene.add(inner, galaxy.magnitude, galaxy.colour + 0.1)
    scene.add(outer, galaxy.magnitude, galaxy.colour - rng.uniform(0, 0.25))


def spiral(scene: Scene, galaxy: Galaxy) -> None:
    """Arms, knots along them, a bulge, and often a bar."""
    rng = scene.rng
    disc = _Disc(scene, galaxy, rng.uniform(0.15, 1))
    radius, count = disc.radius / galaxy.r_eff, draws.one_of(rng, {1: 1, 2: 6, 3: 2, 4: 1})
    winding = rng.choice([-1, 1]).item() / math.tan(math.radians(rng.uniform(8, 35)))
    start, phase = rng.uniform(0.15, 0.7), rng.uniform(0, math.tau)
    waves = np.cos(count * (disc.angle - winding * np.log(radius + start)) + phase)
    arms = 1 + rng.uniform(0.1, 0.95) * np.tanh((radius / start) ** 2) * waves
    light = scene.canvas.sersic(disc.face_on, galaxy.r_eff, rng.uniform(0.5, 1.3), 0) * arms
    light /= disc.axis_ratio
    if draws.chance(rng, 0.5) and disc.axis_ratio < 0.45:
        light *= _dust(rng, disc.offsets, galaxy.r_eff, disc.shape)
    scene.add(light, galaxy.magnitude, galaxy.colour - rng.uniform(0.2, 1))

    radii = rng.gamma(3, 0.38, int(rng.integers(4, 40)))
    angles = winding * np.log(radii + start) - phase / count + rng.normal(0, 0.3, radii.size)
    angles += math.tau * rng.integers(count, size=radii.size) / count
    disc.add_knots(galaxy.r_eff * radii * np.exp(1j * angles), rng.uniform(1.8, 5))
    disc.add_bulge(rng.uniform(0.3, 4), start * galaxy.r_eff, 0.35)


def ring(scene: Scene, galaxy: Galaxy) -> None:
    """A tilted ring of young stars about a bulge, within a disc."""
    rng = scene.rng
    disc = _Disc(scene, galaxy, rng.uniform(0.3, 0.88))
    size = max(galaxy.r_eff * rng.uniform(0.9, 1.5), 1.5 * scene.conditions.fwhm)
    width = size * rng.uniform(0.1, 0.3)
    ripples = 1 + rng.uniform(0, 0.35) * np.cos(2 * disc.angle + rng.uniform(0, math.tau))
    band = np.exp(-np.minimum(((disc.radius - size) / width) ** 2 / 2, 30)) * ripples
    band /= math.tau**1.5 * size * width * disc.axis_ratio
    young = rng.uniform(0.3, 2.5)
    scene.add(band, galaxy.magnitude + young, galaxy.colour - rng.uniform(0.3, 1.3))
    floor = scene.canvas.sersic(disc.offsets, 0.7 * size, rng.uniform(0.5, 1.2), disc.shape)
    scene.add(floor, galaxy.magnitude + rng.uniform(0.3, 1.5), galaxy.colour - 0.3)
    radii = rng.normal(size, width, int(rng.integers(10, 40)))
    disc.add_knots(radii * np.exp(2j * np.pi * rng.random(radii.size)), young + rng.uniform(1, 4))
    disc.add_bulge(rng.uniform(0.3, 2), size, 0.6)


def irregular(scene: Scene, galaxy: Galaxy) -> None:
    rng = scene.rng
    disc = _Disc(scene, galaxy, rng.uniform(0.3, 1))
    light = scene.canvas.sersic(disc.offsets, galaxy.r_eff, rng.uniform(0.5, 1.5), disc.shape)
    scene.add(light, galaxy.magnitude, galaxy.colour - 1)
    places = rng.normal(0, 0.6 * galaxy.r_eff, 2 * int(rng.integers(1, 9))).view(complex)
    disc.add_knots(places, rng.uniform(0.7, 3))


def pair(scene: Scene, galaxy: Galaxy) -> None:
    """With one close companion, or a few, and perhaps a tidal tail."""
    rng = scene.rng
    elliptical(scene, galaxy)
    for _ in range(draws.one_of(rng, {1: 7, 2: 2, 3: 0.7, 4: 0.3})):
        place = galaxy.centre + draws.any_way(rng, rng.uniform(0.7, 3.8))
        colour = galaxy.colour if draws.chance(rng, 0.5) else rng.uniform(0.2, 2)
        _neighbour(scene, place, galaxy.magnitude + rng.uniform(0.2, 4.5), colour)
    if draws.chance(rng, 0.2):
        _tail(scene, galaxy)


def disturbances(scene: Scene, galaxy: Galaxy) -> None:
    """What surrounds real massive galaxies: lopsided light, a disc or a tail, and companions."""
    rng, count = scene.rng, int(scene.rng.integers(2, 8))
    places = galaxy.centre + rng.normal(0, 1.2 * max(galaxy.r_eff, 1), 2 * count).view(complex)
    glow = scene.canvas.spots(places, rng.dirichlet(np.ones(count)), rng.uniform(0.3, 1.3, count))
    scene.add(glow, galaxy.magnitude + rng.uniform(1.5, 4), galaxy.colour - rng.uniform(0, 0.8))
    if draws.chance(rng, 0.25):
        fainter = galaxy.magnitude + rng.uniform(1, 3)
        draw = draws.one_of(rng, {spiral: 1, _tail: 1})
        draw(scene, galaxy._replace(magnitude=fainter, r_eff=rng.uniform(1.2, 2.8)))
    for _ in range(rng.poisson(1.5)):
        place = galaxy.centre + draws.any_way(rng, rng.uniform(1, 25) ** 0.5)
        colour = galaxy.colour if draws.chance(rng, 0.35) else rng.uniform(0.2, 2.2)
        _neighbour(scene, place, max(rng.uniform(21, 25.5), galaxy.magnitude + 1), colour)


def neighbours(
    scene: Scene, density: float, subject: complex, clearance: float, subject_magnitude: float
) -> None:
    """The stars and galaxies that happen to lie near; `density` is per square arcsec."""
    rng, reach = scene.rng, scene.conditions.half_width + 0.5
    for _ in range(rng.poisson(density * 4 * reach**2)):
        place = complex(rng.uniform(-reach, reach), rng.uniform(-reach, reach))
        magnitude = max(26 - rng.exponential(2), 17)
        # A bright one near the middle would be the frame's subject.
        if abs(place - subject) > clearance + 0.6 * max(subject_magnitude + 2.5 - magnitude, 0):
            _neighbour(scene, place, magnitude, rng.uniform(0, 2.6))


def _neighbour(scene: Scene, place: complex, magnitude: float, colour: float) -> None:
    rng = scene.rng
    if draws.chance(rng, 0.12):
        scene.add_star(place, magnitude, colour)
        return
    r_eff = min(0.25 * 10 ** (0.12 * (24 - magnitude)) * rng.lognormal(0, 0.45), 2)
    index = rng.uniform(0.6, 1.5) if draws.chance(rng, 0.6) else rng.uniform(1.5, 4)
    window = scene.canvas.near(place, r_eff * (5 + 4 * index))
    offsets = scene.canvas.points[window] - place
    light = scene.canvas.sersic(offsets, r_eff, index, draws.shape(rng, 0.25))
    scene.add(light, magnitude, colour, window)


def _tail(scene: Scene, galaxy: Galaxy) -> None:
    rng, steps = scene.rng, np.linspace(0, 1, 24)
    start = draws.any_way(rng, rng.uniform(0.5, 1.5))
    places = start * (1 + rng.uniform(2, 6) * steps) * np.exp(1j * rng.normal(0, 0.8) * steps)
    widths = rng.uniform(0.2, 0.5) * (1 + steps)
    light = scene.canvas.spots(galaxy.centre + places, np.full(steps.size, 1 / steps.size), widths)
    scene.add(light, galaxy.magnitude + rng.uniform(1.5, 4), galaxy.colour - rng.uniform(0, 1))


class _Disc:
    def __init__(self, scene: Scene, galaxy: Galaxy, axis_ratio: float) -> None:
        self._scene, self._galaxy, self.axis_ratio = scene, galaxy, axis_ratio
        self._major = draws.any_way(scene.rng)
        self.shape = self._major**2 * (1 - axis_ratio) / (1 + axis_ratio)
        self.offsets = scene.canvas.points - galaxy.centre
        self.face_on = self.offsets * self._major.conjugate()
        self.face_on.imag /= axis_ratio
        x, y = self.face_on.real.copy(), self.face_on.imag.copy()
        self.radius, self.angle = np.sqrt(x * x + y * y), np.arctan2(y, x)

    def add_knots(self, face_on: Complexes | Floats, fainter: float) -> None:
        rng, galaxy = self._scene.rng, self._galaxy
        places = galaxy.centre + (face_on.real + 1j * self.axis_ratio * face_on.imag) * self._major
        fluxes = rng.lognormal(0, 0.6, places.size)
        sigmas = galaxy.r_eff * rng.uniform(0.03, 0.2, places.size)
        light = self._scene.canvas.spots(places, fluxes / fluxes.sum(), sigmas)
        self._scene.add(light, galaxy.magnitude + fainter, rng.uniform(0, 1))

    def add_bulge(self, fainter: float, bar_length: float, bar_share: float) -> None:
        rng, canvas, galaxy = self._scene.rng, self._scene.canvas, self._galaxy
        size = galaxy.r_eff * rng.uniform(0.08, 0.35)
        light = canvas.sersic(self.offsets, size, rng.uniform(1, 4), self.shape * rng.random())
        if draws.chance(rng, bar_share):
            bar = canvas.sersic(self.face_on, 0.4 * bar_length, 0.5, draws.shape(rng, 0.2, 0.45))
            light += bar * (rng.uniform(0.3, 1.2) / self.axis_ratio)
        self._scene.add(light, galaxy.magnitude + fainter, galaxy.colour)


def _dust(rng: np.random.Generator, offsets: Complexes, r_eff: float, shape: complex) -> Floats:
    """The share of the light that passes a lane along the major axis."""
    height = (offsets * cmath.rect(1 / r_eff, -cmath.phase(shape) / 2)).imag
    depth = ((height - rng.normal(0, 0.1)) / rng.uniform(0.04, 0.15)) ** 2
    return 1 - rng.uniform(0.2, 0.7) / (1 + depth)


def _limited(shape: complex) -> complex:
    return shape / max(abs(shape) / 0.6, 1)
