"""What the stars' velocity dispersion demands of the mass. Its square is linear in the mass."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from freeform.arrays import Floats
from freeform.constraints.equations import SIGMA_LIMIT
from freeform.constraints.rows import Rows
from freeform.lens import Lens
from freeform.mass import Grid
from freeform.mass.deprojection import mode_speeds, power_law_speeds, tile_speeds
from freeform.mass.jeans import jeans
from freeform.mass.multipoles import Modes

SHAPE_ERROR = 0.04
"""Of a prediction: galaxies are no spheres, nor power laws far inside their images."""

_Form = tuple[dict[str, Floats], float]
"""A row's terms, and its constant."""


class Dispersion:
    """Of a lens that has kinematics. A `square` is a model's dispersion over the measured one,
    squared, as if there were no kappa_ext; it is at the mean over the anisotropy.
    """

    def __init__(self, lens: Lens) -> None:
        block = lens.kinematics
        assert block is not None
        self.measured, self.sigma = block.dispersion, block.sigma
        self.name = f"the dispersion ({self.measured:g} +- {self.sigma:g} km/s)"
        self._has_sheet = lens.kappa_ext is not None
        self._radii, weights, by_anisotropy = jeans(block)
        self.spread = math.hypot(by_anisotropy, SHAPE_ERROR)
        self._weights = weights * lens.distances().speed_scale / self.measured**2
        self.error = math.hypot(self.sigma, self.spread * self.measured)

    def of_tiles(self, grid: Grid) -> Floats:
        """The square's row over the tiles."""
        return tile_speeds(grid, self._radii) @ self._weights

    def of_modes(self, modes: Modes, slopes: Floats) -> Floats:
        """The square's rows, shaped (slope, shape)."""
        return mode_speeds(modes, slopes, self._radii) @ self._weights

    def of_power_laws(self, theta_E: Floats, slopes: Floats) -> Floats:
        """The square of each."""
        return power_law_speeds(theta_E, slopes, self._radii) @ self._weights

    def speeds(self, squares: Floats, kappa_ext: Floats | float) -> Floats:
        """In km/s."""
        return self.measured * np.sqrt(np.maximum(squares * (1 - kappa_ext), 0))

    def of_models(self, posterior: Mapping[str, Floats], grid: Grid, modes: Modes | None) -> Floats:
        """In km/s, for models that were drawn without it."""
        if modes is None:
            squares = posterior["kappa"] @ self.of_tiles(grid)
        else:
            slopes, family = np.unique(posterior["slope"], return_inverse=True)
            rows = self.of_modes(modes, slopes)[family.reshape(posterior["slope"].shape)]
            squares = (rows * posterior["multipole"]).sum(axis=(-2, -1))
        return self.speeds(squares, posterior.get("kappa_ext", 0))

    def sigmas_from(self, speed: float, scatter: float = 0.0) -> float:
        """How far a prediction, give or take its scatter, is from the measurement."""
        return abs(speed - self.measured) / math.hypot(self.error, scatter)

    def limits(self, square: Mapping[str, Floats]) -> Iterator[Rows]:
        """Given the square's terms. They also keep the divisor of `miss` positive."""
        reach = SIGMA_LIMIT * self.error / self.measured
        for make, end in ((Rows.at_least, max(1 - reach, 0)), (Rows.at_most, 1 + reach)):
            terms, constant = self._plus(square, -(end**2))
            yield make(self.name, -constant, **terms)

    def miss(self, square: Mapping[str, Floats]) -> tuple[_Form, _Form]:
        """In errors, as a row and its divisor: sqrt(u) - 1 is 2 (u - 1) / (u + 3), to 1% of it
        while the speed is within a fifth of the measured one.
        """
        terms, constant = self._plus(square, -1)
        scale = 2 * self.measured / self.error
        scaled = {key: scale * values for key, values in terms.items()}
        return (scaled, scale * constant), self._plus(square, 3)

    def _plus(self, square: Mapping[str, Floats], number: float) -> _Form:
        """u + number, multiplied through by 1 / (1 - kappa_ext)."""
        if self._has_sheet:
            return {**square, "sheet": np.array([number], float)}, 0.0
        return dict(square), number
