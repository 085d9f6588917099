"""H0 with a network's posterior as the prior of a fit to the points, after H0rton."""

import math
from dataclasses import replace

import numpy as np

from freeform.arrays import Floats
from freeform.challenge.methods import power_law
from freeform.challenge.methods.power_law_fit import balanced, place_errors
from freeform.challenge.methods.results import Context, Results
from freeform.challenge.observation import Observation
from freeform.constraints.dispersion import Dispersion
from freeform.errors import ExplainedError, FreeformError, NoModelError
from freeform.frame import Frame
from freeform.lens import Lens
from freeform.mass import sheared
from freeform.mass.sheared import CENTRE, SIZE, SLOPE, SOURCE, THETA_E
from freeform.neural import network
from freeform.neural.mixture import Mixture
from freeform.neural.stamps import stamp_of

_MOST_CHI2 = 50
"""Of the places and the prior together, which leave a quad 10 degrees of freedom."""
_R_EFF = SIZE
"""Its place in the network's vector, after those of `sheared`."""


def run(observations: list[Observation], context: Context) -> Results:
    # A lens takes less time than a process would to start.
    found: dict[str, Floats | FreeformError] = {}
    for own in observations:
        try:
            found[own.lens.name] = log_likelihood(own, prior(own.lens, context.choices.weights))
        except NoModelError as error:
            found[own.lens.name] = error
    return power_law.joined(found, context)


def prior(lens: Lens, weights: str | None = None) -> Mixture:
    """From the frame alone, about the lens's own centre. Raises NoModelError."""
    net, cutout = network.load("bnn", weights), lens.imaging
    assert cutout is not None
    steps = cutout.to_sky[0] + 1j * cutout.to_sky[1]
    pixels = np.where(np.isfinite(cutout.noise), cutout.image, np.nan)[None]
    frame = Frame(pixels, tuple(np.abs(steps)), axes=tuple(steps / np.abs(steps)))
    # About a pixel's corner, nothing need be interpolated.
    corner = np.floor(cutout.centre) + 0.5
    stamp, fault = stamp_of(frame, net.design, tuple(corner))
    answers = net.answer(stamp[None], np.array([frame.scale]))
    if flag := net.scale_fault(frame.scale) or fault or answers.flags(needs_lens=True)[0]:
        raise ExplainedError(advice=f"its frame is unlike the network's training set ({flag})")
    mixture = answers.mixture().turned(net.design, [frame.axes])
    mixture.means[..., CENTRE] += cutout.to_sky @ (corner - cutout.centre)
    return mixture


def log_likelihood(observation: Observation, mixture: Mixture) -> Floats:
    """Of the places, the delays and the dispersion, at each H0. Raises NoModelError."""
    parts, fault = [], ExplainedError(advice="no lens that the network allows has these images")
    for share, mean, covariance in zip(*(own[0] for own in mixture), strict=True):
        try:
            if share > 1e-6 and (part := _of_gaussian(observation, mean, covariance)) is not None:
                parts.append(math.log(share) + part)
        except ExplainedError as error:
            fault = error
    if not parts:
        raise fault
    return np.logaddexp.reduce(parts)


def _of_gaussian(observation: Observation, mean: Floats, covariance: Floats) -> Floats | None:
    lens = observation.lens
    images, (sigma, centre_sigma) = lens.sources[0].points, place_errors(lens)
    root = np.linalg.cholesky(covariance)
    whiten = np.linalg.inv(root)

    def residuals(vectors: Floats) -> Floats:
        predicted, own = sheared.predict(vectors[..., :SIZE], images), vectors.copy()
        own[..., SOURCE] = predicted.source.view(float) - vectors[..., CENTRE]
        places = predicted.offsets.view(float) / sigma, vectors[..., CENTRE] / centre_sigma
        return np.hstack([*places, (own - mean) @ whiten.T])

    guess = sheared.first_guess(images, sigma)
    starts = np.append(mean[: SOURCE.start], [0, 0, mean[_R_EFF]]), np.append(guess, mean[_R_EFF])
    fits = [sheared.least_squares(residuals, start, 1e-6) for start in starts]
    best = min(fits, key=lambda fit: np.nan_to_num(fit.cost, nan=np.inf))
    # Far out in the network's tails, the frame is not one that it knows.
    if not 2 * best.cost < _MOST_CHI2:
        return None
    _, values, axes = np.linalg.svd(best.jac, full_matrices=False)
    evidence = -best.cost - np.log(values).sum() - np.log(root.diagonal()).sum()

    deviates = balanced(mean.size + 1)
    vectors = best.x + deviates[:, :-1] @ (axes / values[:, None])
    fermat = sheared.predict(vectors[:, :SIZE], images).fermat
    squares = _squares(lens, vectors) if lens.kinematics else None
    return evidence + power_law.given_draws(observation, fermat, squares, deviates[:, -1])


def _squares(lens: Lens, vectors: Floats) -> Floats:
    """Of the dispersion, which is as good as linear in r_eff between two solutions."""
    assert lens.kinematics is not None
    radii = vectors[:, _R_EFF]
    low, high = np.array([0.95, 1.05]) * max(radii.mean(), 0.1)
    at_low, at_high = (
        Dispersion(replace(lens, kinematics=replace(lens.kinematics, r_eff=r_eff))).of_power_laws(
            vectors[:, THETA_E], vectors[:, SLOPE]
        )
        for r_eff in (low, high)
    )
    return at_low + (at_high - at_low) * (radii - low) / (high - low)
