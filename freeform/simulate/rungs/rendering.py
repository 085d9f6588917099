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
_WEIGHTS = (np.kron([3, 2, 3], [3, 2, 3]) / 64).astype(np.float32)
_FLAT, _SLOPED, _BENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]], np.float32)
_BENDS = np.stack([np.kron(_BENT, _FLAT), np.kron(_FLAT, _BENT), np.kron(_SLOPED, _SLOPED)], 1)
"""The three second differences of a square's nine rays."""
_TOLERANCE = 3e-4
"""A square is split if a measure of its error is larger, in electrons per second."""
_CORE = slice(_SIDE // 2 - 12, _SIDE // 2 + 13)
"""Here the lens shrinks the host's knots until they could hide between two rays."""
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
    excess = _laplacian(middles) / 24
    flux = middles[2:-2, 2:-2] + excess[1:-1, 1:-1]
    # That is right to second order, so the fourth says where it fails.
    is_rough = np.abs(_laplacian(excess)) > _TOLERANCE
    is_rough[_CORE, _CORE] = True
    flux[is_rough] = _in_squares(light, points[2:-2, 2:-2][is_rough], SAMPLE, _MOST_SPLITS)
    return flux


def _laplacian(values: Floats) -> Floats:
    around = values[2:, 1:-1] + values[:-2, 1:-1] + values[1:-1, 2:] + values[1:-1, :-2]
    return around - 4 * values[1:-1, 1:-1]


def _in_squares(light: Light, centres: Complexes, side: float, splits: int) -> Floats:
    points = centres[:, None] + _THIRDS * side
    values = light(points) * np.float32(side**2)
    flux = values @ _WEIGHTS
    # The weights are right to second order; the fourth is about that one's square, over the flux.
    is_rough = np.square(values @ _BENDS).sum(axis=1) > 16 * _TOLERANCE * flux
    if splits > 1 and is_rough.any():
        parts = _in_squares(light, points[is_rough].ravel(), side / 3, splits - 1)
        flux[is_rough] = parts.reshape(-1, _THIRDS.size).sum(axis=1)
    return np.asarray(flux)


@functools.cache
def _points() -> Complexes:
    across = (np.arange(-2, _SIDE + 2) - _SIDE // 2) * SAMPLE
    return (across + 1j * across[:, None]).astype(np.complex64)
