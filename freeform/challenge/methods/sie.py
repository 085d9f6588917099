"""An isothermal ellipsoid in a shear, fitted to the point images, as by Kumar & Chand."""

import functools
import math
from dataclasses import replace

import numpy as np
from scipy import optimize

from freeform.arrays import Floats
from freeform.challenge.combining import weighted_mean
from freeform.challenge.methods import sheared
from freeform.challenge.methods.results import Context, Results
from freeform.challenge.methods.sheared import ELLIPTICITY, SHEAR, SLOPE, SOURCE, THETA_E
from freeform.challenge.observation import Observation
from freeform.constraints.dispersion import Dispersion
from freeform.errors import ExplainedError
from freeform.formats.entry import Estimate
from freeform.simulate.rungs.rules import KAPPA_EXT_SIGMA

_FLUX_ERROR = 0.2
_SHAPES = (ELLIPTICITY, SHEAR), (ELLIPTICITY,), (SHEAR,)
"""What is free in the full model, and in the simpler ones."""
_MOST_SHAPE = 0.5
_MOST_CHI2 = 25
"""Beyond one for each degree of freedom."""
_H0_RANGE = 5, 500


def run(observations: list[Observation], context: Context) -> Results:
    found = context.each(estimate, observations, context.choices.position_error)
    results = Results.of(found, lambda own: own).within(context.choices.cutoff)
    return replace(results, overall=weighted_mean(list(results.lenses.values()), ""))


def estimate(observation: Observation, position_error: float, threads: int = 1) -> Estimate:
    """Raises NoModelError."""
    full, *simpler = (_Fit(observation, position_error, shapes) for shapes in _SHAPES)
    # A double has no more numbers than the full model, which would fit them whatever they were.
    fits = [full] if full.freedom > 0 and full.is_sound else [f for f in simpler if f.is_sound]
    if not fits:
        raise ExplainedError(advice="no isothermal lens fits the images, their fluxes and delays")
    best = min(fits, key=lambda fit: fit.chi2)
    low, high = (best.end(way) for way in (-1, 1))
    error = math.hypot((high - low) / 2, KAPPA_EXT_SIGMA * best.H0)
    return Estimate(observation.lens.name, best.H0, error)


class _Fit:
    """The numbers fitted are the free entries of the lens's vector, and then log H0."""

    def __init__(
        self, observation: Observation, position_error: float, shapes: tuple[slice, ...]
    ) -> None:
        lens, self._shapes = observation.lens, shapes
        self._points, self._position_error = lens.sources[0].points, position_error
        self._free = np.r_[THETA_E, *shapes, SOURCE]
        self._rows, self._days, self._errors = observation.delays
        self._scale = lens.distances().delay_scale
        self._parities = np.array([1 if image.parity == "min" else -1 for image in lens.images])
        self._log_fluxes = np.log(observation.fluxes)
        self._dispersion = Dispersion(lens) if lens.kinematics else None
        # H0 and the source's flux are fitted too. The dispersion only repeats the Einstein radius.
        self.freedom = 3 * self._points.size + self._days.size - self._free.size - 2

    @functools.cached_property
    def _best(self) -> optimize.OptimizeResult:
        start = sheared.first_guess(self._points, self._shapes)
        days = self._scale * self._rows @ sheared.predict(start, self._points).fermat / self._errors
        H0 = days @ days / max(days @ (self._days / self._errors), 1e-9)
        values = np.append(start[self._free], np.log(np.clip(H0, *_H0_RANGE)))
        return optimize.least_squares(self._residuals, values, method="lm", ftol=1e-6, max_nfev=60)

    @property
    def H0(self) -> float:
        return math.exp(np.clip(self._best.x[-1], -20, 20))

    @property
    def chi2(self) -> float:
        return float(2 * self._best.cost)

    @property
    def is_sound(self) -> bool:
        vector = self._vector(self._best.x[:-1])
        signs = np.sign(sheared.predict(vector, self._points).magnification)
        return bool(
            self.chi2 < self.freedom + _MOST_CHI2
            and _H0_RANGE[0] < self.H0 < _H0_RANGE[1]
            and all(math.hypot(*vector[part]) < _MOST_SHAPE for part in (ELLIPTICITY, SHEAR))
            and np.array_equal(signs, self._parities)
        )

    def end(self, way: int) -> float:
        """The H0 on this side at which chi^2, with all else fitted again, has risen by 1."""
        best = self._best
        covariance = np.linalg.pinv(best.jac.T @ best.jac)
        step = way * covariance[-1] / math.sqrt(covariance[-1, -1])
        step /= max(abs(step[-1]) / 0.5, 1)

        @functools.cache
        def rise(steps: float) -> float:
            *values, log_H0 = best.x + steps * step
            fit = optimize.least_squares(
                lambda rest: self._residuals(np.append(rest, log_H0)),
                values,
                method="lm",
                ftol=1e-4,
                max_nfev=20,
            )
            return math.sqrt(max(2 * (fit.cost - best.cost), 0)) - 1

        near = 0.0
        for far in (1.2, 2.4, 4.8):
            if rise(far) > 0:
                steps = optimize.brentq(lambda at: rise(at) if at else -1, near, far, xtol=0.01)
                return self.H0 * math.exp(steps * step[-1])
            near = far
        raise ExplainedError(advice="the delays set no limit on H0")

    def _vector(self, values: Floats) -> Floats:
        vector = sheared.sphere(0)
        vector[self._free] = values
        return vector

    def _residuals(self, values: Floats) -> Floats:
        vector = self._vector(values[:-1])
        offsets, fermat, magnification = sheared.predict(vector, self._points)
        days = self._scale * self._rows @ fermat * math.exp(-np.clip(values[-1], -20, 20))
        sources = self._log_fluxes - np.log(np.abs(magnification))
        parts = [
            offsets.view(float) / self._position_error,
            (sources - sources.mean()) / _FLUX_ERROR,
            (days - self._days) / self._errors,
        ]
        if given := self._dispersion:
            squares = given.of_power_laws(np.abs(vector[[THETA_E]]), vector[[SLOPE]])
            parts.append((given.speeds(squares, 0) - given.measured) / given.error)
        return np.concatenate(parts)
