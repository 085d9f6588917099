"""Hubble's PSF in F160W, SKY_SIDE samples across, and that of a star which stands in for it."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from freeform.arrays import Floats
from freeform.errors import InputError
from freeform.simulate.rungs.camera import SAMPLE, SKY_SIDE

_MIRROR = 2.4e6
"""The diameter in microns, as are the wavelengths and the wavefront's errors."""
_WAVELENGTHS = np.linspace(1.42, 1.66, 7)
_MIDDLE = float(_WAVELENGTHS.mean())
_SAMPLE_IN_RADIANS = math.radians(SAMPLE / 3600)
# The camera's cold mask, in the mirror's radius.
_RIM, _SECONDARY, _VANE = 0.97, 0.36, 0.036
_PUPIL_SIDE = 128
_BLUR = 0.014
"""Of the pointing and the detector, as a Gaussian's sigma in arcsec."""

_DRIFT = 0.02
"""Of each aberration, with the time in the orbit and the place on the detector."""
_STAR_COLOURS = -6, -2
_STAR_JITTER = 0.012, 0.03
"""Its exposures are aligned less well, on each axis."""
_LEAST_CORE = 9
"""Samples above half of the peak. Hubble's core has about 17."""


class Optics(NamedTuple):
    aberrations: tuple[float, ...] = 0.004, 0, 0.013, 0.016, -0.016
    """The wavefront's rms in focus, the two astigmatisms and the two comas."""
    colour: float = 0.0
    """The photons' spectrum is this power of the wavelength."""


def psfs(rng: np.random.Generator, own: Floats | None, is_known: bool) -> tuple[Floats, Floats]:
    """The PSF that blurs the lens, and the one that is handed out."""
    if is_known:
        true = diffracted(Optics()) if own is None else own
        return true, true
    at_lens, at_star = (tuple(rng.normal(Optics().aberrations, _DRIFT)) for _ in range(2))
    colour, jitter = rng.uniform(*_STAR_COLOURS), rng.uniform(*_STAR_JITTER, 2)
    if own is None:
        true, star = diffracted(Optics(at_lens)), diffracted(Optics(at_star, colour))
    else:
        true, star = own, _recoloured(own, colour)
    return true, _blurred(star, jitter)


@functools.lru_cache(maxsize=2)
def diffracted(optics: Optics) -> Floats:
    across = (np.arange(_PUPIL_SIDE) + 0.5) * 2 / _PUPIL_SIDE - 1
    x, y = np.meshgrid(across, across)
    wavefront = np.tensordot(optics.aberrations, _zernikes(x, y), 1)
    passed = _pupil(x, y)
    angles = (np.arange(SKY_SIDE) - SKY_SIDE // 2) * _SAMPLE_IN_RADIANS
    paths = np.outer(angles, across * _MIRROR / 2)
    psf = np.zeros((SKY_SIDE, SKY_SIDE))
    for wavelength in _WAVELENGTHS:
        waves = np.exp(-2j * np.pi * paths / wavelength)
        field = waves @ (passed * np.exp(2j * np.pi * wavefront / wavelength)) @ waves.T
        psf += wavelength ** (optics.colour - 2) * np.abs(field) ** 2
    # The second term is the variance across a sample.
    return _blurred(psf * taper(psf.shape), np.full(2, math.hypot(_BLUR, SAMPLE / math.sqrt(12))))


def centred(samples: Floats, origin: str) -> Floats:
    """A user's PSF, cut or padded about its brightest sample."""
    if samples.sum() <= 0 or samples.min() < -0.1 * samples.max():
        raise InputError(f"{origin} is no PSF: it must be a positive peak on a sky of 0")
    core = samples > samples.max() / 2
    if core.sum() < _LEAST_CORE:
        raise InputError(f"{origin} has too narrow a core; sample it at {SAMPLE:g} arcsec")
    if core[[0, -1]].any() or core[:, [0, -1]].any():
        raise InputError(f"{origin} is bright at its edge; its peak must be near the middle")
    row, column = np.unravel_index(samples.argmax(), samples.shape)
    psf = np.pad(samples, SKY_SIDE // 2)[row : row + SKY_SIDE, column : column + SKY_SIDE]
    return psf / psf.sum()


def taper(shape: tuple[int, ...]) -> Floats:
    """Falls to 0 over the outer tenth of an image, so that it has no edge to be seen."""
    inwards = (np.minimum(np.arange(side), np.arange(side)[::-1]) / (side / 10) for side in shape)
    return np.outer(*(np.sin(np.pi / 2 * np.minimum(depth, 1)) ** 2 for depth in inwards))


def _zernikes(x: Floats, y: Floats) -> Floats:
    squared = x**2 + y**2
    focus, coma = 3**0.5 * (2 * squared - 1), 8**0.5 * (3 * squared - 2)
    return np.array([focus, 6**0.5 * (x**2 - y**2), 6**0.5 * 2 * x * y, coma * x, coma * y])


def _pupil(x: Floats, y: Floats) -> Floats:
    """The share of each cell that is open."""
    radius, cell = np.hypot(x, y), 2 / _PUPIL_SIDE
    from_vanes = np.abs(np.abs(x) - np.abs(y)) / math.sqrt(2) - _VANE / 2
    clearance = np.minimum(np.minimum(_RIM - radius, radius - _SECONDARY), from_vanes)
    return np.clip(0.5 + clearance / cell, 0, 1)


def _recoloured(psf: Floats, colour: float) -> Floats:
    """A diffraction pattern's size follows the mean wavelength."""
    shrink = _MIDDLE / np.average(_WAVELENGTHS, weights=_WAVELENGTHS**colour)
    return ndimage.affine_transform(psf, np.eye(2) * shrink, SKY_SIDE // 2 * (1 - shrink))


def _blurred(psf: Floats, sigmas: Floats) -> Floats:
    """Three taps give the right variance, where a Gaussian narrower than a sample would not."""
    for axis, variance in enumerate((sigmas / SAMPLE) ** 2):
        passes = math.ceil(3 * variance)
        side = variance / passes / 2
        for _ in range(passes):
            psf = ndimage.convolve1d(psf, [side, 1 - 2 * side, side], axis)
    return psf / psf.sum()
