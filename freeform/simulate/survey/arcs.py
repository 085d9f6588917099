"""A source behind a power law in a shear, and the light that it throws."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from freeform.arrays import Complexes, Floats
from freeform.mass import sheared
from freeform.simulate.rungs import hosts
from freeform.simulate.rungs.rays import outer_images, through_power_law
from freeform.simulate.rungs.rendering import Light, Rays
from freeform.simulate.rungs.stamps import Stamp
from freeform.simulate.survey import draws
from freeform.simulate.survey.canvas import Canvas
from freeform.simulate.survey.conditions import Conditions

_DISCS = 200
_FINEST = 0.2
"""No network sees finer detail, in arcsec."""
_ROUGHNESS = 0.025
"""The share of a galaxy's light that could pass for an arc, in each patch the size of the PSF."""


class Lensing(NamedTuple):
    """`source` and `images` are counted from `centre`."""

    theta_E: float
    slope: float
    ellipticity: complex
    shear: complex
    centre: complex
    source: complex
    rays: Rays
    images: Complexes
    magnifications: Floats

    def lensed(self, canvas: Canvas, light: Light, reach: float) -> Floats:
        """Of a source that is centred on 0, and dark beyond `reach`."""
        window = canvas.near(self.centre, 1.5 * (self.theta_E + abs(self.source)) + reach)
        offsets = self.rays(canvas.points[window] - self.centre) - self.source
        is_lit = offsets.real**2 + offsets.imag**2 < reach**2
        whole = canvas.blank()
        whole[window][is_lit] = light(offsets[is_lit])
        return whole


def place_source(
    rng: np.random.Generator,
    theta_E: float,
    slope: float,
    ellipticity: complex,
    shear: complex,
    centre: complex,
    count: int | None,
    reach: float,
) -> Lensing:
    """Within `reach` Einstein radii, where it has `count` images; None is 2 or 4."""
    while True:
        unit = sheared.unit_galaxy(slope, ellipticity.real, ellipticity.imag)
        rays = through_power_law(replace(unit, theta_E=theta_E), shear)
        caustic = abs(1.6 * ellipticity - 2.4 * shear) + 0.01
        for _ in range(10):
            # A source near the axis is magnified more, and so is more often seen.
            far = min(caustic, reach) * rng.random() ** 0.5 if count == 4 else reach * rng.random()
            source = draws.any_way(rng, far * theta_E)
            images, magnifications = outer_images(rays, theta_E, source)
            if images.size in ((count,) if count else (2, 4)):
                mass = theta_E, slope, ellipticity, shear, centre
                return Lensing(*mass, source, rays, images, magnifications)
        ellipticity = ellipticity * 0.7 + draws.scatter(rng, 0.04)


def draw_source(
    rng: np.random.Generator, canvas: Canvas, r_eff: float, real: Sequence[Stamp]
) -> tuple[Light, float]:
    """Light of unit flux about 0, and its reach."""
    kind = "real" if real else draws.one_of(rng, {"smooth": 0.45, "lumpy": 0.3, "disc": 0.25})
    if kind in ("real", "disc"):
        stamp = draw_stamp(rng, real)
        return stamp.light(1, max(r_eff, canvas.step), rng.uniform(0, 360), 0), 6 * r_eff + 0.2
    index = rng.uniform(0.5, 2) if draws.chance(rng, 0.7) else rng.uniform(2, 4)
    parts = [(1.0, 0j, r_eff, index, draws.shape(rng, 0.35))]
    for _ in range(int(rng.integers(1, 5)) * (kind == "lumpy")):
        size = max(r_eff * rng.uniform(0.15, 0.6), canvas.step / 2)
        share = draws.log_uniform(rng, 0.05, 0.5)
        parts.append((share, draws.scatter(rng, r_eff), size, 0.7, draws.shape(rng, 0.4)))
    total = sum(part[0] for part in parts)

    def light(points: Complexes) -> Floats:
        each = (share * canvas.sersic(points - at, *rest) for share, at, *rest in parts)  # type: ignore[arg-type]
        return np.asarray(sum(each)) / total

    return light, r_eff * (4 + 4 * index) + 0.1


def draw_stamp(rng: np.random.Generator, real: Sequence[Stamp]) -> Stamp:
    return real[int(rng.integers(len(real)))] if real else _disc(int(rng.integers(_DISCS)))


def signal(
    arcs: Floats, rest: Floats, knee: float, conditions: Conditions, theta_E: float
) -> float:
    """How plainly these pixels show lensing, as a ratio of signal to noise.

    One blob could be a neighbour, and a smooth glow the galaxy's own; so neither counts.
    """
    pixel = conditions.canvas.pixel
    axis = np.arange(arcs.shape[1], dtype=np.float32) * pixel
    blur = np.exp(-np.minimum(((axis - axis[:, None]) / (0.5 * theta_E)) ** 2 / 2, 30))
    blur /= blur.sum(axis=1, keepdims=True)
    detail = (arcs - blur @ arcs @ blur.T).clip(0)
    row, column = divmod(int(detail.sum(axis=0).argmax()), axis.size)
    apart = (axis - axis[column]) ** 2 + (axis[:, None] - axis[row]) ** 2
    detail *= apart > max(1.2 * conditions.fwhm, 0.5 * theta_E) ** 2
    patch = math.pi * (max(conditions.fwhm, _FINEST) / pixel) ** 2
    variance = 1 + np.abs(rest) / knee + patch * (_ROUGHNESS * rest) ** 2
    return math.sqrt(np.nansum(detail**2 / variance))


@functools.cache
def _disc(number: int) -> Stamp:
    return hosts.generated_disc(np.random.default_rng(number))
