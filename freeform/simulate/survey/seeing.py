"""PSFs, as the factor by which each damps a canvas's frequencies."""

import functools
import math

import numpy as np
from scipy import special

from freeform.arrays import Complexes, Floats
from freeform.simulate.rungs import camera, optics
from freeform.simulate.survey import draws
from freeform.simulate.survey.canvas import Canvas

_FWHM_OVER_SIGMA = 2.3548
_WIDTHS = 5
_HUBBLE_FWHM = 0.14
"""Of `optics.diffracted`, in arcsec."""


def atmosphere(rng: np.random.Generator, canvas: Canvas, fwhms: Floats) -> Floats:
    """Moffat's profile, a little out of round; now and then as good as Gaussian."""
    beta = draws.log_uniform(rng, 2.4, 6) if draws.chance(rng, 0.75) else 100
    # It is a mixture of Gaussians, whose precisions have a gamma distribution.
    rates, shares = special.roots_genlaguerre(_WIDTHS, beta - 2)
    alphas = fwhms / (2 * math.sqrt(2 ** (1 / beta) - 1))
    variances = (alphas[:, None, None] ** 2 / (2 * rates)).astype(np.float32)
    stretch = draws.scatter(rng, 0.05)
    down = np.exp(-np.minimum(2 * np.pi**2 * (1 + stretch.real) * variances * canvas.down**2, 30))
    squares = 2 * np.pi**2 * (1 - stretch.real) * variances * canvas.across[:, None] ** 2
    across = np.exp(-np.minimum(squares, 30))
    skew = 4 * np.pi**2 * stretch.imag * float(variances.min())
    slant = np.exp((skew * canvas.down * canvas.across).clip(-1, 1))
    return down * (shares / shares.sum()).astype(np.float32) @ across.mT * slant


def telescope(rng: np.random.Generator, canvas: Canvas, fwhm: float) -> Complexes:
    """Hubble's rings, at another wavelength, with spikes that point any way."""
    blur = rng.uniform(0.1, 0.6) * fwhm
    core = _hubble(canvas, rng, math.sqrt(fwhm**2 - blur**2) / _HUBBLE_FWHM)
    frequencies = canvas.across + canvas.down * np.complex64(1j)
    along = frequencies * draws.any_way(rng, draws.log_uniform(rng, 20, 120) * fwhm)
    spikes = sum(np.exp(-np.minimum(np.abs(part), 30)) for part in (along.real, along.imag))
    share = rng.uniform(0, 0.06)
    jitter = 2 * (np.pi * blur / _FWHM_OVER_SIGMA) ** 2 * (canvas.down**2 + canvas.across**2)
    return core * np.exp(-np.minimum(jitter, 30)) * (1 - share + share / 2 * spikes)


def drizzled(rng: np.random.Generator, canvas: Canvas) -> Complexes:
    """Of the challenge's camera, but for the frame's own pixel."""
    drop = canvas.box(camera.NATIVE_SCALE * camera.PIXFRAC)
    return _hubble(canvas, rng, rng.uniform(0.96, 1.06)) * canvas.box(camera.NATIVE_SCALE) * drop


def _hubble(canvas: Canvas, rng: np.random.Generator, size: float) -> Complexes:
    psf = _aberrated(int(rng.integers(12)))
    places = (np.arange(len(psf), dtype=np.float32) - len(psf) // 2) * (size * camera.SAMPLE)
    down, across = (
        _waves(own.reshape(-1, 1) * places) * (np.abs(own) * size * camera.SAMPLE < 0.5)[:, None]
        for own in (canvas.down[:, 0], canvas.across)
    )
    return down @ (psf @ across.T.copy().view(np.float32)).view(np.complex64)


def _waves(cycles: Floats) -> Complexes:
    return np.cos(math.tau * cycles) - np.complex64(1j) * np.sin(math.tau * cycles)


@functools.cache
def _aberrated(number: int) -> Floats:
    """The middle, which holds all but 2% of the light."""
    psf = optics.psfs(np.random.default_rng(number), None, is_known=number == 0)[0][65:-65, 65:-65]
    return (psf * optics.taper(psf.shape) / psf.sum()).astype(np.float32)
