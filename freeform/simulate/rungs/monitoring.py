"""The delays and the dispersion as an observer measures them."""

from typing import NamedTuple

import numpy as np

from freeform.arrays import Floats, Integers
from freeform.simulate.mocks import delay_sigmas
from freeform.simulate.rungs.system import System

_DISPERSION_SHARE = 0.05


class Measured(NamedTuple):
    lettered: Integers
    """The places in the order of arrival of A, B and so on."""
    delays: Floats
    delay_errors: Floats
    dispersion: float
    dispersion_error: float


def measure(rng: np.random.Generator, system: System) -> Measured:
    """The stated errors come from the noisy values: a share of the truth would give it away."""
    lettered = rng.permutation(system.days.size)
    true = system.days[lettered[1:]] - system.days[lettered[0]]
    delays = rng.normal(true, delay_sigmas(true)).round(3)
    speed = round(system.dispersion * rng.normal(1, _DISPERSION_SHARE), 3)
    errors = delay_sigmas(delays).round(2)
    return Measured(lettered, delays, errors, speed, round(_DISPERSION_SHARE * speed, 2))
