"""From a frame to the stamp that a network takes."""

import numpy as np
from scipy import ndimage

from freeform.arrays import Floats
from freeform.frame import BANDS, Frame
from freeform.imaging.standard import NO_DATA, SIDE, standardised
from freeform.neural.designs import Design

_SMOOTHING = 2
"""In pixels."""
_BLUR = ndimage.gaussian_filter1d(np.eye(SIDE, dtype=np.float32), _SMOOTHING, 0)
_BLUR_ACROSS = _BLUR.T.copy()


def stamp_of(
    frame: Frame, design: Design, centre: tuple[float, float] | None = None
) -> tuple[Floats, str]:
    """Shaped (band, row, column), and its fault if it has one. A blank band counts as missing."""
    own, faults = standardised(frame, design.pixel, centre)
    fault = next((fault for fault in faults if fault not in ("", NO_DATA)), "")
    fault = fault or ("" if "" in faults else NO_DATA)
    own = sharpened(own)
    if design.bands == 1 or frame.bands == BANDS:
        return own, fault
    stamp = np.zeros((design.bands, SIDE, SIDE), np.float32)
    stamp[[BANDS.index(band) for band in frame.bands]] = own
    return stamp, fault


def sharpened(stamps: Floats) -> Floats:
    """Arcs are faint ripples on a galaxy, which a network would be slow to learn to see.

    The gain rises where the stretch has damped the noise.
    """
    smooth = _BLUR @ (stamps.reshape(-1, SIDE) @ _BLUR_ACROSS).reshape(stamps.shape)
    return stamps / 2 + np.tanh(1.5 * (1 + smooth.clip(0, 3)) * (stamps - smooth))
