"""A frame as a network sees it: on a fixed grid, less its sky, in units of its noise."""

import functools
import math
from typing import NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.frame import Frame
from freeform.imaging.stretch import stretch

SIDE = 64
_MAD_OF_SECOND_DIFFERENCES = 0.6745 * 6**0.5
_NOISE_SAMPLES, _FEWEST_SAMPLES = 1200, 12
_SKY, _OUTSKIRTS = 0.1, 0.4
"""Quantiles. The stretch is linear up to their difference, or to a few times the noise."""
_SOFTENING = 2.5
_LEAST_COVER = 0.3
_MOST_ZEROS = 0.02
"""More exact zeros than this share are padding."""
_FLAT_TOP, _BRIGHT = 5, 15
"""A source is saturated if so many pixels equal its peak, so many times the noise above the sky."""
_RIPPLE, _BROAD = 0.04, 0.3
"""Or if, of those above half of its height, the second share lies within the first of its peak."""
_CLEANEST = 1e6
_CORE = slice(SIDE // 2 - 2, SIDE // 2 + 2)

NO_DATA, NO_NOISE, SATURATED, MASKED = "empty", "noiseless", "saturated", "masked"


class Standard(NamedTuple):
    stamps: Floats
    """(band, SIDE, SIDE); 0 where there are no data, and in a band with a fault."""
    faults: list[str]
    """Of each band; empty for a sound one."""


def standardised(frame: Frame, pixel: float, centre: tuple[float, float] | None = None) -> Standard:
    """On pixels of `pixel` arcsec about `centre`, which is (column, row)."""
    column, row = centre or frame.middle
    rows, down = _weights(frame.pixels.shape[1], pixel / frame.scales[1], row)
    columns, across = _weights(frame.pixels.shape[2], pixel / frame.scales[0], column)
    crop = frame.pixels[:, rows, columns].astype(np.float32, order="C")
    with np.errstate(all="ignore"):
        known = np.isfinite(crop)
        if np.count_nonzero(crop == 0) > _MOST_ZEROS * crop[0].size:
            known &= crop != 0
        if known.all():
            is_on_grid = _is_identity(down) and _is_identity(across)
            stamps = crop.copy() if is_on_grid else down @ crop @ across.T
        else:
            cover = down @ known.astype(np.float32) @ across.T
            stamps = down @ np.where(known, crop, 0) @ across.T / cover
            stamps[cover < _LEAST_COVER] = np.nan
            crop[~known] = np.nan
        noise = noise_of(crop)
        sky, outskirts = _quantiles(stamps[:, ::2, ::2], (_SKY, _OUTSKIRTS))
        faults = _faults(crop, stamps, sky, noise)
        linear = np.hypot(_SOFTENING * min(frame.scale / pixel, 1) * noise, outskirts - sky)
        stretch(stamps, sky, linear)
    if any(faults):
        stamps[[bool(fault) for fault in faults]] = 0
    return Standard(stamps, faults)


def noise_of(pixels: Floats) -> Floats:
    """One pixel's deviation in each band, from second differences; NaN if too few are known."""
    some = pixels[:, :: max(1, pixels[0].size // _NOISE_SAMPLES)]
    # Neighbours' noise is correlated in a resampled frame.
    bends = np.abs(some[..., :-4] + some[..., 4:] - 2 * some[..., 2:-2])
    return _quantiles(bends, (0.5,), _FEWEST_SAMPLES)[0] / np.float32(_MAD_OF_SECOND_DIFFERENCES)


def _quantiles(values: Floats, shares: tuple[float, ...], fewest: int = 1) -> Floats:
    """Shaped (share, band), without the NaN. np.nanquantile takes ten times as long."""
    ordered = np.sort(values.reshape(len(values), -1))
    count = ordered.shape[1]
    if count >= fewest and not math.isnan(ordered[:, -1].max()):
        return ordered.take([int(share * count) for share in shares], axis=1).T
    found = np.full((len(shares), len(values)), np.nan, np.float32)
    for band, own in enumerate(ordered):
        if (count := int(own.searchsorted(np.float32("nan")))) >= fewest:
            found[:, band] = [own[int(share * count)] for share in shares]
    return found


def _faults(crop: Floats, stamps: Floats, sky: Floats, noise: Floats) -> list[str]:
    _, rows, columns = crop.shape
    # A saturated star at the edge does no harm.
    inner = crop[:, rows // 6 : rows - rows // 6, columns // 6 : columns - columns // 6]
    peaks = np.fmax.reduce(inner, axis=(1, 2), initial=-np.inf)
    holes = np.isnan(np.fmax.reduce(stamps[:, _CORE, _CORE], axis=(1, 2)))
    faults = []
    for pixels, peak, height, deviation, hole in zip(
        inner, peaks, (peaks - sky).tolist(), noise.tolist(), holes.tolist(), strict=True
    ):
        if not (height > abs(peak) / _CLEANEST and deviation >= 0):
            faults.append(MASKED if hole and deviation > 0 else NO_DATA)
        elif height > _BRIGHT * deviation and _is_clipped(pixels, peak, height):
            faults.append(SATURATED)
        elif height > _CLEANEST * deviation:
            faults.append(NO_NOISE)
        else:
            faults.append(MASKED if hole else "")
    return faults


def _is_clipped(pixels: Floats, peak: float, height: float) -> bool:
    """A flat field ripples a flat top, which is then still far broader than any smooth peak's."""
    top = np.count_nonzero(pixels > peak - _RIPPLE * height)
    return bool(
        top >= _FLAT_TOP
        and (
            top > _BROAD * np.count_nonzero(pixels > peak - height / 2)
            or np.count_nonzero(pixels == peak) >= _FLAT_TOP
        )
    )


def _is_identity(weights: Floats) -> bool:
    return bool(weights.shape[1] == SIDE and weights.trace() > SIDE - 0.3)


@functools.lru_cache(maxsize=64)
def _weights(length: int, ratio: float, centre: float) -> tuple[slice, Floats]:
    """Which pixels of an axis are used, and their shares in each new one; NaN beyond the frame.

    It averages over each new pixel, or interpolates if those are the smaller.
    """
    middles, half = centre + ratio * (np.arange(SIDE) - (SIDE - 1) / 2)[:, None], max(ratio, 1) / 2
    first = min(max(math.floor(middles[0, 0] - half + 0.501), 0), length - 1)
    old = np.arange(first, min(max(math.ceil(middles[-1, 0] + half + 0.499), first + 1), length))
    shares = (np.minimum(middles + half, old + 0.5) - np.maximum(middles - half, old - 0.5)).clip(0)
    totals = shares.sum(axis=1, keepdims=True)
    shares /= np.where(totals > 0.9 * half, totals, np.nan)
    # Tiny shares are rounding errors, and slow to multiply.
    shares[shares < 1e-6] = 0
    return slice(first, first + old.size), shares.astype(np.float32)
