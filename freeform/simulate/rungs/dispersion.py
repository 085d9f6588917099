"""The velocity dispersion that the challenge's aperture sees."""

import math

import numpy as np

from freeform.arrays import Floats
from freeform.cosmology import Distances
from freeform.kinematics import Kinematics
from freeform.mass.deflector import Deflector
from freeform.mass.jeans import jeans
from freeform.simulate.rungs.rules import APERTURE, SEEING

_RADII = np.geomspace(1e-4, 4.5, 120)
_RING = np.exp(2j * np.pi * (np.arange(23) + 0.5) / 23)
_STEP = 0.1


def dispersion(deflector: Deflector, r_eff: float, index: float, distances: Distances) -> float:
    """In km/s, of Sersic light with r_ani = r_eff, in the sphere of the mass's round part."""
    # The weights do not depend on the measured speed, for which any will do.
    block = Kinematics(
        dispersion=250,
        sigma=10,
        aperture=APERTURE,
        seeing=SEEING,
        r_eff=r_eff,
        sersic=index,
        r_ani=(1, 1),
    )
    radii, weights, _ = jeans(block)
    return math.sqrt(max(weights @ _speeds(deflector, radii), 0) * distances.speed_scale)


def _speeds(deflector: Deflector, radii: Floats) -> Floats:
    """Squared circular speeds: Abel's integral of the mean tangential shear, over R = r cosh u."""
    shear = -(deflector.at(0, _RADII[:, None] * _RING).shear / _RING**2).real.mean(axis=1)
    R = radii[:, None] * np.cosh(np.arange(_STEP / 2, 12, _STEP))
    # Beyond the frame the shear goes on falling as it did, but no faster than a point mass's.
    with np.errstate(divide="ignore", invalid="ignore"):
        fall = np.log(shear[-5] / shear[-1]) / np.log(_RADII[-1] / _RADII[-5])
    beyond = np.maximum(R / _RADII[-1], 1) ** (1 - np.clip(np.nan_to_num(fall, nan=2), 0.3, 2))
    times_radius = np.interp(np.log(R), np.log(_RADII), shear * _RADII) * beyond
    return radii**2 / np.pi * _STEP * (times_radius / R**2).sum(axis=1)
