"""The quasar's host galaxy: Sersic light, a clumpy disc, or a real galaxy's picture."""

from typing import Any

import numpy as np

from freeform.arrays import Floats
from freeform.imaging.sersic import Sersic, ellipticity_of, sersic
from freeform.simulate.rungs.camera import flux_of
from freeform.simulate.rungs.rendering import Light
from freeform.simulate.rungs.stamps import Stamp

_MAGNITUDE = 20.2, 22.4
_R_EFF = 0.3, 0.4
_INDEX = 2, 4
_AXIS_RATIO = 0.7, 1

_DISC_REACH = 100
"""In pixels, of which the disc's half-light radius has a fifth."""
_BULGE_SHARE = 0.03, 0.2
_CLUMP_SHARE = 0.08, 0.25
_CLUMPS = 40
_CLUMP_SIGMA = 0.04, 0.12


def draw_host(
    rng: np.random.Generator, centre: complex, is_smooth: bool, stamp: Stamp | None
) -> tuple[Light, dict[str, Any]]:
    """Its light, and the plain data that describes it."""
    magnitude, r_eff = rng.uniform(*_MAGNITUDE), rng.uniform(*_R_EFF)
    flux, angle = flux_of(magnitude), rng.uniform(0, 360)
    told = {"magnitude": magnitude, "flux": flux, "r_eff": r_eff}
    if is_smooth:
        index = rng.uniform(*_INDEX)
        shape = {"axis_ratio": rng.uniform(*_AXIS_RATIO), "position_angle": angle % 180}
        light = Sersic(flux, r_eff, index, ellipticity_of(**shape), centre)
        return light, {"kind": "sersic", **told, "index": index, **shape}
    stamp = stamp or generated_disc(rng)
    return stamp.light(flux, r_eff, angle, centre), {"kind": stamp.name, **told, "turn": angle}


def generated_disc(rng: np.random.Generator) -> Stamp:
    return Stamp.about("clumpy disc", clumpy_disc(rng), _DISC_REACH * (1 + 1j))


def clumpy_disc(rng: np.random.Generator) -> Floats:
    """A tilted exponential disc with a bulge, spiral arms, and knots that follow the arms."""
    across = np.linspace(-5, 5, 2 * _DISC_REACH + 1)
    points = across + 1j * across[:, None]
    face_on = across + 1j * across[:, None] / rng.uniform(0.5, 1)
    radius = np.abs(face_on)
    winding = 1 / np.tan(np.radians(rng.uniform(12, 30)))
    phase = rng.integers(2, 4) * (np.angle(face_on) - winding * np.log(radius + 0.2))
    arms = 1 + rng.uniform(0.3, 0.7) * np.tanh(2 * radius) ** 2 * np.cos(phase)
    disc = sersic(face_on, 1, 1, 1) * arms

    chances = (disc * arms * np.minimum(radius, 1)).ravel()
    knots = rng.choice(points.ravel(), _CLUMPS, p=chances / chances.sum())
    sigmas = rng.uniform(*_CLUMP_SIGMA, _CLUMPS)
    down, along = (
        np.exp(-(((across[:, None] - at) / sigmas) ** 2) / 2) / sigmas
        for at in (knots.imag, knots.real)
    )
    clumps = down * rng.lognormal(0, 0.8, _CLUMPS) @ along.T

    bulge_share, clump_share = rng.uniform(*_BULGE_SHARE), rng.uniform(*_CLUMP_SHARE)
    parts = sersic(points, 1, 0.2, 1.5), clumps, disc * np.clip(5 - np.abs(points), 0, 1)
    shares = bulge_share, clump_share, 1 - bulge_share - clump_share
    return np.sum([share * part / part.sum() for share, part in zip(shares, parts, strict=True)], 0)
