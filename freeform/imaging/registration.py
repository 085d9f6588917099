"""The shift, turn and stretch that take a frame's quasars on to the listed images.

The arcs and the points must agree on the Einstein radius to a part in a thousand, or the radial
profile takes up the difference. A typed pixel scale is seldom that good.
"""

import numpy as np

from freeform.arrays import Complexes
from freeform.imaging.foreground import Foreground

_LEAST_SPAN = 0.1
"""Over the images' mean radius. A closer pair says nothing of the scale."""


class Registration:
    """It goes by the images that are `seen`; with none, it moves nothing."""

    def __init__(self, foreground: Foreground, images: Complexes) -> None:
        window = foreground.window
        places = window.to_sky(foreground.quasars)
        self._misses = images - places
        self.seen = foreground.seen & (np.abs(self._misses) < window.fwhm * window.pixel_scale)
        self._shares = self.seen / max(float(self.seen.sum()), 1)
        self._middle = self._shares @ places
        arms = (places - self._middle) * self.seen
        span = np.vdot(arms, arms).real + (_LEAST_SPAN * np.abs(images).mean()) ** 2
        self._levers = arms.conj() / span

    @property
    def stretch(self) -> float:
        """The listed images' scale over the frame's, less 1."""
        return float(abs(1 + self._levers @ self._misses) - 1)

    def weights(self, points: Complexes) -> Complexes:
        """How far each of these points on the frame's sky follows each quasar: (quasar, point)."""
        return self._shares[:, None] + self._levers[:, None] * (points - self._middle)

    def listed(self, points: Complexes) -> Complexes:
        return points + self._misses @ self.weights(points)
