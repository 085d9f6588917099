"""A lens galaxy whose Gaussians add up to a Sersic profile, as in a parametric fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import optimize, special

from freeform.arrays import Complexes, Floats
from freeform.cutout import Cutout
from freeform.imaging.foreground import Foreground
from freeform.imaging.smooth_galaxy import Limits, SmoothGalaxy
from freeform.imaging.window import Window

_USUAL_INDEX, _INDICES = 3.5, (0.7, 8)
_R_EFF = 0.1, 6
"""Its limits, over the images' mean radius."""
_NUDGE, _LOOSE, _ROOM = 0.01, 3, 0.2
"""The last is the deviation in the logarithms of the radius and the index."""
_FREE = 2
"""The point and the narrowest Gaussian make the nucleus."""
_REACH, _MOST_PIXELS = 3.3, 4000
_INSIDE, _OUTSIDE = 0.5, 1.0
"""The arcs lie beyond this share of the inner image's radius, and within this many of the images'
mean radii of the outer one."""
_LIGHT_ERROR, _SKY_ERROR, _LOG_SCATTER = 0.03, 0.3, 0.5


class Profile(NamedTuple):
    """Of the whole galaxy. The radius is in arcsec."""

    flux: float
    r_eff: float
    sersic: float


class SersicGalaxy(SmoothGalaxy):
    """Near a given profile. The frame may call for ripples and multipoles, or for next to none."""

    limits: ClassVar[Mapping[str, Limits]] = {
        "uneven": Limits(0.1, 0.01, 1),
        "ripples": Limits(0.01, 0.003, 0.3),
    }

    def __init__(self, foreground: Foreground, profile: Profile) -> None:
        window, widths = foreground.window, foreground.parts(0)
        logs = np.log([profile.r_eff / window.pixel_scale, profile.sersic])
        self._tied = slice(_FREE, widths.size)
        usual, *nudged = (
            profile.flux * _parts(widths, logs + nudge, window.side / 2)[self._tied]
            for nudge in _NUDGE * np.array([[0, 0], [1, 0], [0, 1]])
        )
        self._curves = np.vstack([_LOOSE * usual, (np.array(nudged) - usual) * _ROOM / _NUDGE])
        self._usual = np.abs(usual) + 1e-3 * np.abs(usual).max()


def clear_of_arcs(cutout: Cutout, images: Complexes, shape: complex) -> Profile:
    """Fitted to the galaxy's core and its outskirts. `shape` is as in a Foreground, on the sky."""
    radii, ring = np.abs(images), float(np.abs(images).mean())
    window = Window(cutout, _REACH * ring, _MOST_PIXELS)
    lights = Foreground.guess(window, images, np.zeros(1, complex))
    axis = window.steps(np.sqrt(np.array([shape])))
    lights = replace(lights, shapes=(axis * window.pixel_scale) ** 2)
    blocks, distances = lights.blocks(), np.abs(window.sky[window.used])
    quasars = blocks["quasars"].columns
    cores = quasars * (quasars > quasars.max(axis=1, keepdims=True) / 3)
    glare = cores @ window.data / np.sum(cores**2, axis=1).clip(1e-30) @ quasars
    is_clear = (distances < _INSIDE * radii.min()) | (distances > radii.max() + _OUTSIDE * ring)
    sigma = np.linalg.norm([window.sigma, _LIGHT_ERROR * window.data, 0.3 * glare], axis=0)
    # The last row holds the sky near zero, where the observer left it.
    held = 1 / (_SKY_ERROR * np.median(window.sigma))
    columns, sky = (
        np.column_stack([(part / sigma)[:, is_clear], np.full(len(part), end)])
        for part, end in ((blocks["galaxies"].columns, 0), (blocks["sky"].columns[:1], held))
    )
    data = np.append(((window.data - glare) / sigma)[is_clear], 0)
    start = np.log([ring / window.pixel_scale, _USUAL_INDEX])

    def fitted(logs: Floats) -> tuple[Floats, Floats]:
        design = np.vstack([_parts(lights.parts(0), logs, window.side / 2) @ columns, sky]).T
        amounts = np.linalg.lstsq(design, data)[0]
        return amounts, np.append(design @ amounts - data, (logs - start) / _LOG_SCATTER)

    bounds = np.column_stack([start[0] + np.log(_R_EFF), np.log(_INDICES)])
    best = optimize.least_squares(lambda logs: fitted(logs)[1], start, bounds=bounds, ftol=1e-4).x
    r_eff, index = np.exp(best).tolist()
    return Profile(abs(float(fitted(best)[0][0])), r_eff * window.pixel_scale, index)


def _parts(widths: Floats, logs: Floats, reach: float) -> Floats:
    """The fluxes of a point and Gaussians that make a unit Sersic profile, out to `reach` pixels.

    `logs` are of its half-light radius in pixels, and of its index. Annuli are matched, each to the
    same share of its light.
    """
    (r_eff, index), edges = np.exp(logs), np.geomspace(1, max(reach, 2), 40)
    depth = special.gammaincinv(2 * index, 0.5) * (edges / r_eff) ** (1 / index)
    wanted = np.diff(special.gammainc(2 * index, depth), prepend=0)
    made = np.diff(-np.expm1(-(edges**2) / (2 * widths[:, None] ** 2 + 1e-9)), prepend=0)
    weights = 1 / (wanted + 1e-3 * wanted.max())
    return np.linalg.lstsq((made * weights).T, wanted * weights, rcond=1e-4)[0]
