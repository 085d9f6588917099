"""WFC3's infrared camera: eight dithered exposures, their noise, and the drizzled frame.

Images are (row, column), in electrons per second, with +x along the columns and +y along the rows.
"""

from typing import NamedTuple

import numpy as np

from freeform.arrays import Floats

ZEROPOINT = 25.9463
NATIVE_SCALE = 0.13
FRAME_SCALE = 0.08
FRAME_SIDE = 99
SECONDS = 1200
SKY_NOISE = 0.016 / 2**0.5
"""Of one pixel of one exposure, with the read noise."""
DITHERS = (0, 0), (2, 0), (0, 2), (2, 2), (1, 3), (3, 3), (1, 1), (3, 1)
"""Where each exposure starts, as a row and a column of samples."""

_SAMPLES_PER_PIXEL = 4
_EXPOSURE_SIDE = 62
PIXFRAC = 0.8
_AREA_RATIO = (FRAME_SCALE / NATIVE_SCALE) ** 2

SAMPLE = NATIVE_SCALE / _SAMPLES_PER_PIXEL
SKY_SIDE = (_EXPOSURE_SIDE + 1) * _SAMPLES_PER_PIXEL - 1
"""The samples that the exposures span between them. The lens is on the middle one."""


class Frames(NamedTuple):
    """All the pixels that an observer is given."""

    exposures: Floats
    star_exposures: Floats
    image: Floats
    noise: Floats
    psf: Floats


def flux_of(magnitude: float) -> float:
    return float(10 ** (0.4 * (ZEROPOINT - magnitude)))


def photograph(rng: np.random.Generator, sky: Floats, star: Floats) -> Frames:
    """`sky` and `star` are as blurred by the telescope, SKY_SIDE samples across."""
    exposures = with_noise(rng, dithered(sky))
    image, stars = drizzled(exposures), dithered(star)
    psf = drizzled(stars)
    stars /= stars.sum(axis=(1, 2), keepdims=True)
    return Frames(exposures, stars, image, noise_map(image), psf / psf.sum())


def dithered(sky: Floats) -> Floats:
    """The noiseless exposures, shaped (dither, row, column)."""
    step, reach = _SAMPLES_PER_PIXEL, SKY_SIDE - _SAMPLES_PER_PIXEL + 1
    rows = np.sum([sky[start : start + reach] for start in range(step)], axis=0)
    pixels = np.sum([rows[:, start : start + reach] for start in range(step)], axis=0)
    return np.stack([pixels[row::step, column::step] for row, column in DITHERS])


def with_noise(rng: np.random.Generator, exposures: Floats) -> Floats:
    electrons = rng.poisson(exposures.clip(0) * SECONDS)
    return (electrons / SECONDS + rng.normal(0, SKY_NOISE, exposures.shape)).astype(np.float32)


def lens_pixel(dither: tuple[int, int]) -> Floats:
    """The column and the row of the lens in that exposure."""
    samples = (SKY_SIDE - _SAMPLES_PER_PIXEL) / 2 - np.array(dither[::-1])
    return samples / _SAMPLES_PER_PIXEL


def drizzled(exposures: Floats) -> Floats:
    from drizzle.resample import Drizzle

    frame = Drizzle(out_shape=(FRAME_SIDE, FRAME_SIDE), disable_ctx=True)
    pixels = np.indices(exposures.shape[1:]).T
    for exposure, dither in zip(exposures, DITHERS, strict=True):
        places = (pixels - lens_pixel(dither)) * NATIVE_SCALE / FRAME_SCALE + FRAME_SIDE // 2
        frame.add_image(exposure, SECONDS, places, pixfrac=PIXFRAC, iscale=_AREA_RATIO)
    return np.asarray(frame.out_img)


def noise_map(image: Floats) -> Floats:
    """As if the pixels were independent: right for the sum over a patch, and too high for one."""
    variance = SKY_NOISE**2 * _AREA_RATIO + image.clip(0) / SECONDS
    return np.sqrt(variance / len(DITHERS))
