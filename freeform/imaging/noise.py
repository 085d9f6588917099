"""A frame's noise and its bad pixels, from the frame itself."""

import numpy as np
from scipy import ndimage

from freeform.arrays import Flags, Floats
from freeform.cutout import Cutout, CutoutError

_MAD = 1.4826
_SMOOTH = 1.0
_FEWEST = 40
"""Pixels in a band of brightness."""
_BRIGHT = 5
"""Photon noise is sought this many of the sky's deviations above it, and beyond."""
_CORRELATED = 3
"""The noise of pixels this far apart is independent, even in a drizzled frame."""
_FAR_OFF = 10
_HOLE = 0.1
"""A cold pixel has less than this share of its faintest neighbour's light."""
_SHARPER = 5
"""A hot pixel falls to its neighbours by at least this many times the PSF's factor."""


def estimated_noise(image: Floats) -> Floats:
    """The sky's deviation, and photon noise whose variance grows with the light above the sky."""
    known = np.isfinite(image)
    filled = np.where(known, image, np.median(image[known]) if known.any() else 0)
    smooth = ndimage.gaussian_filter(filled, _SMOOTH)
    near, far = (_roughness(np.where(known, image, np.nan), lag) for lag in (1, _CORRELATED))
    # Padding is constant, and has no noise to measure.
    usable = np.isfinite(near + far) & (near > 0)
    if usable.sum() < _FEWEST:
        raise CutoutError("image", "is blank, or too small to show its noise; give a noise map")
    light, near, far = smooth[usable], near[usable], far[usable]
    faint = light <= np.quantile(light, 0.3)
    sky, level = np.median(light[faint]), _MAD * np.median(far[faint])
    least = _MAD * np.median(near[faint])
    # Fine structure only ever adds to the roughness, so the quieter bands give the gain.
    bands = np.floor(np.log2(np.maximum((light - sky) / (_BRIGHT * least), 0.5))).astype(int)
    gains = [
        ((_MAD * np.median(near[bands == band]) / least) ** 2 - 1)
        / np.median(light[bands == band] - sky)
        for band in np.flatnonzero(np.bincount(bands[bands >= 0]) >= _FEWEST)
    ]
    gain = max(np.quantile(gains, 0.3), 0) if gains else 0
    above = np.maximum(np.maximum(smooth, filled - 3 * level) - sky, 0)
    padding = ndimage.maximum_filter(filled, 3) == ndimage.minimum_filter(filled, 3)
    noise = max(level, least) * np.sqrt(1 + gain * above)
    return np.where(padding & (filled == 0), np.nan, noise)


def bad_pixels(cutout: Cutout) -> Flags:
    """Those far below all their neighbours, or above them more sharply than any star could be."""
    image, used = cutout.image, np.isfinite(cutout.noise)
    around = np.ones((3, 3), bool)
    around[1, 1] = False
    floor = np.median(image[used])
    lowest = ndimage.minimum_filter(np.where(used, image, np.inf), footprint=around, mode="mirror")
    highest = ndimage.maximum_filter(np.where(used, image, np.inf), footprint=around, mode="mirror")
    sky_noise = np.median(cutout.noise[used])
    cold = (
        image - floor < np.minimum(lowest - floor, _HOLE * (lowest - floor)) - _FAR_OFF * sky_noise
    )
    centre, *beside = cutout.psf.at(np.array([0, 1, -1, 1j, -1j]))
    fall = _SHARPER * centre / max(*beside, 1e-3 * centre)
    hot = image - floor > fall * np.maximum(highest - floor, 0) + _FAR_OFF * cutout.noise
    return (cold | hot) & used


def _roughness(image: Floats, lag: int) -> Floats:
    """The size of second differences along both axes, scaled to one pixel's noise."""
    values = np.pad(image, lag, constant_values=np.nan)
    for _ in range(2):
        values = (values[: -2 * lag] - 2 * values[lag:-lag] + values[2 * lag :]).T
    return np.abs(values) / 6
