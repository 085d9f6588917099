"""A prior under which the lens galaxy's light falls smoothly.

Left free, its Gaussians could make any faint ring, and a ring is what a change of slope leaves.
"""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.imaging.foreground import Foreground
from freeform.imaging.linear import Block

_LENGTH = 2.0
"""The Gaussians' fluxes vary smoothly over this range in the logarithm of their width."""
_LOOSE = 3
_LEAST_SPREAD = 1.2
_FREE_INSIDE = 2
"""The point and the narrowest Gaussian make the nucleus. The widest, with the sky, is free too."""


class Limits(NamedTuple):
    """Of the factor that the evidence puts on the sizes of a block."""

    first: float
    low: float
    high: float


class SmoothGalaxy:
    limits: ClassVar[Mapping[str, Limits]] = {
        "uneven": Limits(0.5, 0.1, 1),
        "ripples": Limits(0.1, 0.03, 0.3),
    }

    def __init__(self, foreground: Foreground) -> None:
        """`foreground` gives the rough shape of the profile."""
        logs = np.log(foreground.parts(0)[_FREE_INSIDE:-1])
        fluxes = foreground.profiles[0][_FREE_INSIDE:-1].clip(0) + 1e-30
        middle = np.average(logs, weights=fluxes)
        spread = max(np.average((logs - middle) ** 2, weights=fluxes) ** 0.5, _LEAST_SPREAD)
        usual = np.exp(-(((logs - middle) / spread) ** 2) / 2)
        self._usual = usual * fluxes.sum() / usual.sum()
        values, vectors = np.linalg.eigh(np.exp(-(((logs - logs[:, None]) / _LENGTH) ** 2) / 2))
        self._curves = _LOOSE * (vectors * np.sqrt(values.clip(0))).T * self._usual
        self._tied = slice(_FREE_INSIDE, _FREE_INSIDE + logs.size)

    def blocks(self, galaxies: Block) -> dict[str, Block]:
        """To stand in for this block of free parts; `ripples` are of unit size."""
        tied, sizes = galaxies.columns[self._tied], np.full(len(galaxies.columns), galaxies.sizes)
        sizes[self._tied] = 1e-9 * self._usual
        return {
            "galaxies": Block(galaxies.columns, sizes),
            "profile": Block(self._curves @ tied, 1.0),
            "ripples": Block(tied, self._usual),
        }

    def parts(self, amounts: Mapping[str, Floats]) -> Floats:
        """The amounts of the free parts that make the same light."""
        parts = amounts["galaxies"].copy()
        parts[self._tied] += amounts["profile"] @ self._curves + amounts["ripples"]
        return parts
