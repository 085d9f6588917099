"""H0 from a power law that is fitted to the arcs, as by the EPFL team."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from freeform.arrays import Floats
from freeform.challenge.methods import power_law_fit
from freeform.challenge.methods.results import Context, Results, even_draws, summarised
from freeform.challenge.observation import Observation
from freeform.constraints.dispersion import Dispersion
from freeform.errors import ExplainedError, FreeformError
from freeform.formats.entry import Estimate
from freeform.imaging.halves import helped
from freeform.mass.sheared import SLOPE, THETA_E
from freeform.settings import WIDE_H0

_H0 = np.geomspace(*WIDE_H0, 4000)
_MOST_CHI2 = 30


def run(observations: list[Observation], context: Context) -> Results:
    return joined(context.each(log_likelihood, observations), context)


def joined(found: Mapping[str, Floats | FreeformError], context: Context) -> Results:
    """From each lens's log likelihood of H0."""
    results = Results.of(found, _estimate).within(context.choices.cutoff)
    kept = [own for name in results.successes if not isinstance(own := found[name], FreeformError)]
    return replace(results, overall=_estimate(np.sum(kept, axis=0))) if kept else results


def log_likelihood(observation: Observation, threads: int = 1) -> Floats:
    """Of the delays and the dispersion, given the frame, at each H0. Raises NoModelError."""
    with helped(threads != 1):
        vectors, fermat, deviates = power_law_fit.fit(observation).draws()
    squares = None
    if observation.lens.kinematics:
        squares = Dispersion(observation.lens).of_power_laws(vectors[:, THETA_E], vectors[:, SLOPE])
    return given_draws(observation, fermat, squares, deviates)


def given_draws(
    observation: Observation, fermat: Floats, squares: Floats | None, deviates: Floats
) -> Floats:
    """The same, for draws of one Gaussian: their Fermat potentials, and their `Dispersion`'s
    squares. `deviates` are normal, and stand for kappa_ext.
    """
    lens, (rows, measured, errors) = observation.lens, observation.delays
    kappa_ext = lens.kappa_ext.mean + lens.kappa_ext.sigma * deviates if lens.kappa_ext else 0.0
    predicted = rows @ fermat.T * (1 - kappa_ext) * lens.distances().delay_scale
    factors = np.ones((_H0.size, measured.size)) / _H0[:, None]
    if squares is not None:
        given = Dispersion(lens)
        predicted = np.vstack([predicted, given.speeds(squares, kappa_ext)])
        measured, errors = np.append(measured, given.measured), np.append(errors, given.error)
        factors = np.column_stack([factors, np.ones(_H0.size)])
    # The predictions are as good as Gaussian, so the lens is integrated out in closed form.
    covariance = np.cov(predicted, bias=True) * factors[:, None] * factors[..., None]
    covariance += np.diag(errors**2)
    misses = (measured - factors * predicted.mean(axis=1))[..., None]
    chi2 = np.sum(misses * np.linalg.solve(covariance, misses), axis=(1, 2))
    if chi2.min() > _MOST_CHI2:
        cause = f"misses the delays or the dispersion, with a chi^2 of {chi2.min():.0f}"
        raise ExplainedError(advice=f"the power law that fits the frame {cause}")
    return -(chi2 + np.linalg.slogdet(covariance)[1]) / 2


def _estimate(log_likelihood: Floats) -> Estimate:
    return Estimate("", *summarised(even_draws(_H0, log_likelihood), "median"))
