"""Noise, what detectors add to it, and frames that no network should answer for."""

from typing import Any

import numpy as np
from scipy import ndimage

from freeform.arrays import Floats
from freeform.simulate.survey import draws


def with_noise(rng: np.random.Generator, pixels: Floats, knee: float, spill: float) -> Floats:
    """The sky's deviation is 1, and photon noise equals it at `knee`.

    Resampling moves the share `spill` of each pixel's noise into each neighbour.
    """
    noise = rng.standard_normal(pixels.shape, np.float32) * np.sqrt(1 + np.abs(pixels) / knee)
    for axis in (1, 2) if spill else ():
        noise = ndimage.correlate1d(noise, [spill, 1 - 2 * spill, spill], axis)
    return pixels + noise


def blemish(rng: np.random.Generator, pixels: Floats, pixel: float, is_hit: bool) -> None:
    """Perhaps with cosmic rays, an uneven sky, bad pixels or the edge of a mosaic."""
    side = pixels.shape[1]
    if is_hit:
        _cosmic_rays(rng, pixels[rng.integers(len(pixels))])
    if draws.chance(rng, 0.15):
        ramp = np.linspace(-1, 1, side, dtype=np.float32) * (pixel / 0.15)
        pixels += rng.normal(0, 0.5) * ramp + rng.normal(0, 0.5) * ramp[:, None]
    if draws.chance(rng, 0.06):
        ends = side, side, *[2 + min(int(0.2 / pixel), 3)] * 2
        for row, column, height, width in rng.integers((0, 0, 1, 1), ends, (3, 4)):
            lost = np.nan if draws.chance(rng, 0.6) else -rng.uniform(0, 30)
            pixels[rng.integers(len(pixels)), row : row + height, column : column + width] = lost
    if draws.chance(rng, 0.03):
        pixels[:, :, : rng.integers(1, side // 5 + 1)] = np.nan


def saturated(rng: np.random.Generator, pixels: Floats) -> Floats:
    """With a flat top that the flat field has rippled, and perhaps a bleeding column."""
    count = max(12, int(pixels[0].size * draws.log_uniform(rng, 0.008, 0.08)))
    ordered = np.sort(pixels.reshape(len(pixels), -1))
    levels = np.minimum(ordered[:, -count], ordered[:, -1] / 4).clip(10)[:, None, None]
    if draws.chance(rng, 0.3):
        side = pixels.shape[1]
        pixels = pixels.copy()
        pixels[:, side // 4 : -side // 4, side // 2 : side // 2 + 2] = 2 * levels
    return np.minimum(pixels, levels * rng.normal(1, rng.uniform(0, 0.015), pixels.shape))


def strange(rng: np.random.Generator, pixels: Floats) -> Floats:
    """Not the sky as a camera records it."""
    kind = draws.one_of(rng, {"negative": 3, "stripes": 2, "clouds": 2, "blocks": 1, "ramp": 1})
    if kind == "negative":
        return -pixels
    side, height = pixels.shape[1], draws.log_uniform(rng, 8, 3000)
    rows, columns = np.meshgrid(*map(np.arange, pixels.shape[1:]), indexing="ij")
    along: Any = ((columns + 1j * rows) * draws.any_way(rng)).real
    if kind == "stripes":
        along = along if draws.chance(rng, 0.5) else columns
        pattern = np.sin(along * draws.log_uniform(rng, 12 / side, 2))
        pattern = np.sign(pattern) if draws.chance(rng, 0.4) else pattern
        return pattern * height + rng.standard_normal(pixels.shape)
    if kind == "clouds":
        width = side * draws.log_uniform(rng, 0.015, 0.08)
        pattern = ndimage.gaussian_filter(rng.standard_normal(rows.shape), width, mode="wrap")
    elif kind == "blocks":
        size = int(rng.integers(3, side // 3 + 1))
        levels: Any = rng.random(rows.shape) if draws.chance(rng, 0.5) else (rows + columns) % 2
        pattern = levels[rows // size, columns // size]
    else:
        pattern = along
    return pattern / (pattern.std() + 1e-9) * height + rng.standard_normal(pixels.shape)


def _cosmic_rays(rng: np.random.Generator, image: Floats) -> None:
    count = 1 + rng.poisson(image.size * draws.log_uniform(rng, 1e-4, 4e-3))
    lengths = np.minimum(rng.lognormal(0.5, 0.8, count), 30)
    steps = np.arange(0, 30, 0.7)
    starts = rng.uniform(0, len(image), 2 * count).view(complex)
    tracks = starts[:, None] + steps * np.exp(2j * np.pi * rng.random((count, 1)))
    is_hit = steps < lengths[:, None]
    charges = rng.lognormal(rng.uniform(3, 5.5), 0.8, (count, 1)) * rng.lognormal(
        0, 0.4, tracks.shape
    )
    hits = np.zeros_like(image)
    at = (own[is_hit].astype(int) % len(image) for own in (tracks.imag, tracks.real))
    np.add.at(hits, tuple(at), charges[is_hit])
    image += ndimage.gaussian_filter(hits, rng.uniform(0.2, 0.7), radius=1)
