"""Lensed quasars as the challenge's camera takes them, over wider ranges than any rung's."""

import cmath

import numpy as np

from freeform.frame import Frame
from freeform.simulate.galaxies import CutNormal
from freeform.simulate.rungs import camera, hosts
from freeform.simulate.survey import arcs, defects, draws, seeing
from freeform.simulate.survey.canvas import Canvas
from freeform.simulate.survey.conditions import Conditions
from freeform.simulate.survey.cutouts import Example, Wanted, spoilt, truth_of
from freeform.simulate.survey.scene import Scene

THETA_E = 0.8, 1.6
_SLOPE = CutNormal(1, 0.13, 0.6, 1.4)
_SIDE, _FWHM = 64, 0.19
_MOST_MAGNIFIED = 50
_FLUX_SCATTER = 0.05
_SKY = camera.noise_map(np.zeros(1)).item()
"""One pixel's noise, in electrons per second."""
_DEPTH = camera.ZEROPOINT - 2.5 * np.log10(_SKY / camera.FRAME_SCALE)
_KNEE = _SKY * camera.SECONDS * len(camera.DITHERS)
_KINDS = {"lens": 0.96, "galaxy": 0.01, "saturated": 0.015, "strange": 0.015}


def for_challenge(
    rng: np.random.Generator, wanted: Wanted, _: object = None, kind: str | None = None
) -> Example:
    kind = kind or draws.one_of(rng, _KINDS)
    canvas = Canvas(_SIDE, camera.FRAME_SCALE, (0.1, 0.5))
    deeper = rng.normal(0, 0.25)
    depth = rng.uniform(*wanted.survey.depth) if wanted.survey.depth else _DEPTH + deeper
    taken = Conditions(
        canvas, "i", np.array([_FWHM]), np.array([depth]), seeing.drizzled(rng, canvas)
    )
    scene, lensing = Scene(rng, taken), _lensing(rng, wanted)

    misalignment = np.radians(rng.normal(0, draws.one_of(rng, {5: 2, 20: 1})))
    angle = cmath.phase(lensing.ellipticity) + 2 * misalignment
    r_eff, shape = rng.uniform(0.45, 1.4), cmath.rect(abs(draws.shape(rng, 0.6)), angle)
    offsets = canvas.points - lensing.centre - draws.scatter(rng, 0.003)
    scene.add(canvas.sersic(offsets, r_eff, rng.uniform(1.8, 5), shape), rng.uniform(16.8, 19.5), 0)
    if kind != "galaxy":
        _add_quasar(scene, lensing, wanted)
    pixels = defects.with_noise(
        rng, scene.observed(), _KNEE * 10 ** (0.4 * deeper), rng.uniform(0.12, 0.24)
    )
    frame = Frame(pixels, (canvas.pixel, canvas.pixel))
    if kind in ("saturated", "strange"):
        return spoilt(rng, frame, kind)
    return Example(frame, kind, truth_of(lensing) | {"r_eff": r_eff} if kind == "lens" else {})


def _lensing(rng: np.random.Generator, wanted: Wanted) -> arcs.Lensing:
    count = wanted.images or draws.one_of(rng, {4: 3, 2: 1})
    while True:
        shape = draws.shape(rng, *((0.6, 0.95) if count == 4 else (0.7, 1)))
        mass = (
            rng.uniform(*THETA_E),
            _SLOPE.draw(rng),
            shape,
            draws.any_way(rng, rng.uniform(0, 0.08)),
        )
        centre = complex(*rng.uniform(-0.055, 0.055, 2))
        lensing = arcs.place_source(rng, *mass, centre, count, 0.45)
        if np.abs(lensing.magnifications).max() < _MOST_MAGNIFIED:
            return lensing


def _add_quasar(scene: Scene, lensing: arcs.Lensing, wanted: Wanted) -> None:
    rng = scene.rng
    real = wanted.sources
    stamp = arcs.draw_stamp(rng, real)
    light, host = hosts.draw_host(rng, 0, not real and draws.chance(rng, 0.3), stamp)
    size = rng.lognormal(0, 0.2)
    lensed = lensing.lensed(scene.canvas, lambda points: light(points / size), 3.0)
    magnitude = host["magnitude"] + rng.normal(0, 0.2)
    scene.add(lensed / float(host["flux"] * size**2), magnitude, 0)
    shares = np.abs(lensing.magnifications) * rng.lognormal(0, _FLUX_SCATTER, lensing.images.size)
    scene.add_points(lensing.centre + lensing.images, shares, rng.normal(magnitude, 0.4), 0)
