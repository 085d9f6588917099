"""From a frame to the stamp that a network takes."""

import numpy as np

from freeform.arrays import Floats
from freeform.frame import BANDS, Frame
from freeform.imaging.standard import NO_DATA, SIDE, standardised
from freeform.imaging.stretch import sharpened
from freeform.neural.designs import Design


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
