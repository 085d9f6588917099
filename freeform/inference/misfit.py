"""Models can meet every limit and still not fit, by crowding into a far corner of them."""

from collections.abc import Mapping

import numpy as np

from freeform.arrays import Floats
from freeform.constraints import astrometry
from freeform.constraints.dispersion import Dispersion
from freeform.constraints.equations import image_labels
from freeform.lens import Lens

_MOST_SIGMAS = 4
_EDGE_OF_H0 = 0.1


def misfits(lens: Lens, posterior: Mapping[str, Floats]) -> list[str]:
    """Why these models do not describe the lens; nothing if they do."""
    reasons = _misplaced(lens, posterior["offset"]) if "offset" in posterior else []
    if lens.kinematics:
        dispersion, speed = Dispersion(lens), float(np.median(posterior["dispersion"]))
        if dispersion.sigmas_from(speed) > _MOST_SIGMAS:
            reasons.append(f"{dispersion.name}, and the {speed:.0f} km/s that the models give")
    if not lens.all_delays:
        return reasons
    for delay, days in zip(lens.all_delays, np.median(posterior["delay"], (0, 1)), strict=True):
        if delay.sigmas_from(days) > _MOST_SIGMAS:
            reasons.append(
                f"the delay from {delay.from_} to {delay.to} ({delay.days:g} days +- "
                f"{delay.sigma:g}), and the {days:.4g} days that the models give"
            )
    H0 = float(np.median(posterior["H0"]))
    if lens.model.H0_is_open and any(abs(H0 / end - 1) < _EDGE_OF_H0 for end in lens.model.H0):
        reasons.append(
            f"the delays and any likely H0: the models crowd at {H0:.0f}, an end of its range"
        )
    return reasons


def unlikely_dispersion(dispersion: Dispersion, speeds: Floats) -> list[str]:
    """Why the measurement is none of these speeds, which models give that do not heed it."""
    mean, scatter = float(speeds.mean()), float(speeds.std())
    if dispersion.sigmas_from(mean, scatter) <= _MOST_SIGMAS:
        return []
    return [f"{dispersion.name}, and the {mean:.0f} +- {scatter:.0f} km/s that the images imply"]


def _misplaced(lens: Lens, offsets: Floats) -> list[str]:
    """Each image is judged given the others, so that a shift of the centre does not count."""
    precision = np.linalg.inv(astrometry.covariance(lens))
    typical = np.median(offsets, axis=(0, 1))
    sigmas = (precision @ typical.ravel() / np.sqrt(precision.diagonal())).reshape(-1, 2)
    names = [name for index in range(len(lens.sources)) for name in image_labels(lens, index)]
    return [
        f"the position of image {name}, and the models' image {np.hypot(*offset):.2g} arcsec away"
        for name, offset, miss in zip(names, typical, sigmas, strict=True)
        if np.abs(miss).max() > _MOST_SIGMAS + 1
    ]
