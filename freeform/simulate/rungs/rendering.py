"""The sky as the telescope blurs it, on samples a quarter of the camera's pixel across."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft

from freeform.arrays import Complexes, Floats
from freeform.simulate.rungs.camera import SAMPLE, SKY_SIDE

type Light = Callable[[Complexes], Floats]
"""Flux per arcsec^2 at x + iy."""
type Rays = Callable[[Complexes], Complexes]
"""Where points of the image plane meet the source plane."""

MARGIN = 10
"""Samples beyond the exposures' edge, whose light the blur carries in."""
_SIDE = SKY_SIDE + 2 * MARGIN
_PERIOD = fft.next_fast_len(SKY_SIDE + MARGIN + SKY_SIDE // 2, real=True)
_THIRDS = np.add.outer([-1, 0, 1], [-1j, 0, 1j]).astype(np.complex64).ravel() / 3
_TOLERANCE = 2e-4
"""A square is split if its middle misjudges its flux by more, in electrons per second."""
_MOST_SPLITS = 5


class Sky(NamedTuple):
    galaxy: Light
    host: Light
    """In the source plane."""
    rays: Rays
    quasars: Complexes
    quasar_fluxes: Floats

    def brightness(self, points: Complexes) -> Floats:
        return self.galaxy(points) + self.host(self.rays(points))


def render(sky: Sky, psf: Floats) -> Floats:
    """The flux in each sample. It and `psf` are SKY_SIDE across."""
    period = _PERIOD, _PERIOD
    spectrum = fft.rfft2(integrate(sky.brightness), period)
    # The PSF has no detail as fine as a sample, so a phase shifts it exactly.
    places = sky.quasars / SAMPLE + _SIDE // 2 * (1 + 1j)
    down = np.exp(-2j * np.pi * np.outer(fft.fftfreq(_PERIOD), places.imag)) * sky.quasar_fluxes
    across = np.exp(-2j * np.pi * np.outer(places.real, fft.rfftfreq(_PERIOD)))
    spectrum += down.astype(np.complex64) @ across.astype(np.complex64)
    spectrum *= fft.rfft2(psf.astype(np.float32), period)
    kept = slice(MARGIN + SKY_SIDE // 2, MARGIN + SKY_SIDE // 2 + SKY_SIDE)
    return np.asarray(fft.irfft2(spectrum, period)[kept, kept])


def integrate(light: Light) -> Floats:
    """The flux in each sample, with the margin. Only cusps and knots take more than one ray."""
    points = _points()
    middles = light(points) * np.float32(SAMPLE**2)
    inner = middles[1:-1, 1:-1]
    around = middles[2:, 1:-1] + middles[:-2, 1:-1] + middles[1:-1, 2:] + middles[1:-1, :-2]
    excess = (around - 4 * inner) / 24
    flux, is_rough = inner + excess, np.abs(excess) > _TOLERANCE
    flux[is_rough] = _in_squares(light, points[1:-1, 1:-1][is_rough], SAMPLE, _MOST_SPLITS)
    return flux


def _in_squares(light: Light, centres: Complexes, side: float, splits: int) -> Floats:
    points = centres[:, None] + _THIRDS * side
    values = light(points) * np.float32(side**2)
    mean = values.mean(axis=1)
    excess = mean - values[:, _THIRDS.size // 2]
    # Nine rays leave a ninth of the error of one.
    flux, is_rough = mean + excess / 8, np.abs(excess) > 4 * _TOLERANCE
    if splits > 1 and is_rough.any():
        parts = _in_squares(light, points[is_rough].ravel(), side / 3, splits - 1)
        flux[is_rough] = parts.reshape(-1, _THIRDS.size).sum(axis=1)
    return np.asarray(flux)


@functools.cache
def _points() -> Complexes:
    across = (np.arange(-1, _SIDE + 1) - _SIDE // 2) * SAMPLE
    return (across + 1j * across[:, None]).astype(np.complex64)
