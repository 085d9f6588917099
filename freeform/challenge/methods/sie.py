"""An isothermal ellipsoid in a shear, fitted to the point images, as by Kumar & Chand."""

import functools
import math

import numpy as np
from scipy import optimize

from freeform.arrays import Complexes, Floats
from freeform.challenge.methods.results import Context, Results
from freeform.challenge.observation import Observation
from freeform.constraints.dispersion import Dispersion
from freeform.errors import ExplainedError
from freeform.formats.entry import Estimate
from freeform.mass import sheared
from freeform.mass.sheared import ELLIPTICITY, SHEAR, SOURCE, THETA_E
from freeform.simulate.rungs.rules import KAPPA_EXT_SIGMA

_FLUX_ERROR = 0.2
_SHAPES = (ELLIPTICITY, SHEAR), (ELLIPTICITY,), (SHEAR,)
"""What is free in the full model, and in the simpler ones."""
_MOST_SHAPE = 0.5
_MOST_CHI2 = 25
"""Beyond one for each degree of freedom."""
_LEFT_OVER, _AS_GOOD = 0.25, 6
"""The share of a quadrupole below which it has cancelled; and the chi^2 of two more numbers."""
_H0_RANGE, _LOG_USUAL_H0 = (5, 500), math.log(70)
_LEAST_MISS, _SLACK = 0.002, 0.2
_STEPS = 0.005, 0.3
"""The limits on a step in log H0, along the profile."""


def run(observations: list[Observation], context: Context) -> Results:
    found = context.each(estimate, observations, context.choices.position_error)
    return Results.of(found).within(context.choices.cutoff).averaged()


def estimate(observation: Observation, position_error: float, threads: int = 1) -> Estimate:
    """Raises NoModelError."""
    full, *simpler = (_Fit(observation, position_error, shapes) for shapes in _SHAPES)
    # A double has no more numbers than the full model, which would fit them whatever they were.
    fits = [full] if full.freedom > 0 and full.is_sound else []
    if not fits or full.cancels_itself:
        worst = full.chi2 + _AS_GOOD if fits else math.inf
        fits = [fit for fit in simpler if fit.is_sound and fit.chi2 < worst] or fits
    if not fits:
        raise ExplainedError(advice="no isothermal lens fits the images, their fluxes and delays")
    best = min(fits, key=lambda fit: fit.chi2)
    low, high = (best.end(way) for way in (-1, 1))
    error = math.hypot((high - low) / 2, KAPPA_EXT_SIGMA * best.H0)
    return Estimate(observation.lens.name, best.H0, error)


class _Fit:
    """It fits the free entries of the lens's vector, a move for each image, and then log H0.

    Near a critical curve, a lens cannot be linearised over the images' errors. So it is linearised
    about the moved places, which are held to within a small share of an error of its own images.
    """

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
        miss = math.hypot(self._position_error, _LEAST_MISS)
        start = sheared.first_guess(self._points, miss, self._shapes)
        values = np.r_[start[self._free], np.zeros(2 * self._points.size), _LOG_USUAL_H0]
        return sheared.least_squares(self._residuals, values, 1e-5)

    @property
    def H0(self) -> float:
        return float(_H0(self._best.x)[0])

    @property
    def chi2(self) -> float:
        return float(2 * self._best.cost)

    @property
    def is_sound(self) -> bool:
        vector, moves = self._parts(self._best.x)
        signs = np.sign(sheared.predict(vector, self._points + moves).magnification)
        return bool(
            self.chi2 < self.freedom + _MOST_CHI2
            and _H0_RANGE[0] < self.H0 < _H0_RANGE[1]
            and all(math.hypot(*vector[part]) < _MOST_SHAPE for part in (ELLIPTICITY, SHEAR))
            and np.array_equal(signs, self._parities)
        )

    @property
    def cancels_itself(self) -> bool:
        """Whether the shear undoes the ellipticity. Such a lens can fit any noise in a cross."""
        vector, _ = self._parts(self._best.x)
        own, shear = 2 / 3 * complex(*vector[ELLIPTICITY]), complex(*vector[SHEAR])
        return abs(own - shear) < _LEFT_OVER * abs(own)

    def end(self, way: int) -> float:
        """The H0 on this side at which chi^2, with all else fitted again, has risen by 1."""
        best = self._best
        error = math.sqrt(np.linalg.pinv(best.jac.T @ best.jac)[-1, -1])
        step, rest = way * min(max(error, _STEPS[0]), _STEPS[1]), best.x[:-1]

        @functools.cache
        def rise(log_H0: float) -> float:
            nonlocal rest
            fit = sheared.least_squares(functools.partial(self._at, log_H0), rest, 1e-3)
            rest = fit.x
            return math.sqrt(max(2 * (fit.cost - best.cost), 0)) - 1

        near = float(best.x[-1])
        while _H0_RANGE[0] < math.exp(near) < _H0_RANGE[1]:
            if rise(near) < 0 < rise(near + step):
                return math.exp(optimize.brentq(rise, near, near + step, xtol=abs(step) / 100))
            near += step
        raise ExplainedError(advice="the images and the delays set no limit on H0")

    def _parts(self, values: Floats) -> tuple[Floats, Complexes]:
        own, moves = np.split(values[..., :-1], [self._free.size], axis=-1)
        return sheared.filled(sheared.sphere(0), self._free, own), moves.copy().view(complex)

    def _at(self, log_H0: float, rest: Floats) -> Floats:
        return self._residuals(np.insert(rest, rest.shape[-1], log_H0, axis=-1))

    def _residuals(self, values: Floats) -> Floats:
        vectors, moves = self._parts(values)
        offsets, fermat, magnification, _ = sheared.predict(vectors, self._points + moves)
        sources = self._log_fluxes - np.log(np.abs(magnification))
        parts = [
            (moves + offsets).view(float) / self._position_error,
            offsets.view(float) / (_SLACK * self._position_error),
            (sources - sources.mean(axis=-1, keepdims=True)) / _FLUX_ERROR,
            (self._scale * fermat @ self._rows.T / _H0(values) - self._days) / self._errors,
        ]
        if given := self._dispersion:
            squares = self._isothermal * np.abs(vectors[..., [THETA_E]])
            parts.append((given.speeds(squares, 0) - given.measured) / given.error)
        return np.hstack(parts)

    @functools.cached_property
    def _isothermal(self) -> Floats:
        """The dispersion's square, for an Einstein radius of 1."""
        assert self._dispersion
        return self._dispersion.of_power_laws(np.ones(1), np.ones(1))


def _H0(values: Floats) -> Floats:
    return np.exp(np.clip(values[..., -1:], -20, 20))
