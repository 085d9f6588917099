"""Light in several colours, gathered for one frame."""

import numpy as np

from freeform.arrays import Complexes, Floats
from freeform.simulate.survey.canvas import Window
from freeform.simulate.survey.conditions import Conditions

_WHOLE = slice(None), slice(None)


class Scene:
    def __init__(self, rng: np.random.Generator, conditions: Conditions) -> None:
        self.rng, self.conditions, self.canvas = rng, conditions, conditions.canvas
        self._light = np.zeros((len(conditions.bands), *self.canvas.points.shape), np.float32)
        self._places: list[complex] = []
        self._fluxes: list[Floats] = []

    def add(self, light: Floats, magnitude: float, colour: float, window: Window = _WHOLE) -> None:
        """`light` has unit flux."""
        fluxes = self.conditions.fluxes(self.rng, magnitude, colour)
        self._light[:, *window] += fluxes[:, None, None] * light

    def add_points(
        self, places: Complexes, shares: Floats, magnitude: float, colour: float
    ) -> None:
        fluxes = self.conditions.fluxes(self.rng, magnitude, colour)
        inside = np.maximum(np.abs(places.real), np.abs(places.imag)) < self.conditions.half_width
        self._places += places[inside].tolist()
        self._fluxes += [fluxes * share for share in shares[inside]]

    def add_star(self, place: complex, magnitude: float, colour: float) -> None:
        self.add_points(np.array([place]), np.ones(1), magnitude, colour)

    def observed(self) -> Floats:
        """Without noise, in units of one pixel's sky noise; shaped (band, row, column)."""
        spectra = self.canvas.spectrum(self._light)
        if self._places:
            spectra += self.canvas.point_spectra(np.array(self._places), np.transpose(self._fluxes))
        return self.canvas.pixels(spectra * self.conditions.blur) / self.canvas.pixel
