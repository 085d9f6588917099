"""When no model fits: name what conflicts, and find single changes that would let models exist."""

import dataclasses
import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from freeform.constraints.equations import image_labels
from freeform.constraints.topology import parity_conflict
from freeform.errors import InputError, NoModelError
from freeform.inference.defaults import pose, resolve
from freeform.inference.misfit import misfits
from freeform.inference.problem import Problem
from freeform.lens import SAME_PLACE, Lens
from freeform.sampling import PolytopeError
from freeform.settings import Settings

type _Change = tuple[str, Lens]
# A problem with more tiles times images than this takes over a few seconds.
_SIZE_OF_A_WAIT = 2000
_SOURCES_TRIED = 4
DISPERSION_ADVICE = (
    "Check the redshifts, any limits on H0, that the dispersion is the lens galaxy's, and that "
    "aperture, seeing and r_eff are in arcsec. If a group or a companion does part of the lensing, "
    "give it as kappa_ext or in perturbers."
)


def diagnose(problem: Problem, known: Sequence[str] = ()) -> NoModelError:
    """The error for a lens that no model fits. `known` is its conflict, if that needs no search."""
    images = sum(len(source.images) for source in problem.lens.sources)
    if images * len(problem.grid) > _SIZE_OF_A_WAIT:
        logging.getLogger("freeform").warning("Looking for what conflicts; this can take a while.")
    culprits = list(known) or _conflicting_rows(problem)

    def helps(changed: Lens) -> bool:
        if parity_conflict(changed):
            return False
        try:
            trial = pose(resolve(changed), problem.user_priors)
        except InputError:  # For one, the user's rows may be tied to the old grid.
            return False
        # A change that leaves all of the conflict in place is not worth a solve.
        same_terms = (
            trial.variables == problem.variables
            and trial.grid.tile == problem.grid.tile
            and changed.position_sigma == problem.lens.position_sigma
        )
        if same_terms and culprits and set(culprits) <= {rows.name for rows in trial.rows}:
            return False
        posterior = None if trial.contradictions() else trial.rough_posterior()
        return posterior is not None and not misfits(trial.lens, posterior)

    fixes = []
    by_stars = any(name.startswith("the dispersion") for name in culprits)
    for ladder in (_dispersion_ladders if by_stars else _ladders)(problem.lens):
        fixes += next(([text] for text, changed in ladder if helps(changed)), [])
    advice = (
        "Check too that the positions are measured from the lens centre, that the map suits them, "
        "and that any galaxy near the images is in perturbers."
    )
    if by_stars:
        return NoModelError(culprits, fixes, DISPERSION_ADVICE)
    by_position = any(name.startswith("the position") for name in culprits)
    by_misfit = known and not parity_conflict(problem.lens)
    return NoModelError(culprits, fixes, advice if by_position or by_misfit else "")


def _conflicting_rows(problem: Problem) -> list[str]:
    """Observations are named first."""
    from freeform.sampling.feasibility import conflict

    polytope, runs = problem.region()
    names = list(dict.fromkeys([*(rows.name for rows in problem.rows), *dict(runs)]))
    groups = np.repeat([names.index(name) for name, _ in runs], [count for _, count in runs])
    try:
        return [names[group] for group in reversed(conflict(polytope, groups))]
    except PolytopeError:
        return []


def _ladders(lens: Lens) -> Iterator[list[_Change]]:
    """Lists of changes, each list from mild to drastic; likely slips in the data come first."""
    for index in range(min(len(lens.sources), _SOURCES_TRIED)):
        yield from ([change] for change in _image_changes(lens, index))
        yield from _delay_ladders(lens, index)
    for place, body in enumerate(lens.perturbers):
        high = min(1000.0, 3 * body.theta_E[1])
        bodies = list(lens.perturbers)
        bodies[place] = dataclasses.replace(body, theta_E=(0.0, high))
        text = f"theta_E: [0, {high:g}] for {lens.perturber_labels[place]}"
        yield [(text, dataclasses.replace(lens, perturbers=tuple(bodies)))]
    yield [("the default radius, with no radius or tile given", lens.with_settings(radius=None))]
    if not lens.positions_are_exact:
        errors = (sigma for sigma in (0.01, 0.03) if sigma > (lens.position_sigma or 0))
        yield [
            (
                f"position_sigma: {sigma}",
                dataclasses.replace(lens, position_sigma=sigma, centre_sigma=None),
            )
            for sigma in errors
        ]
    for key, values in _looser_settings(lens.model).items():
        yield [
            (f"{key}: {str(value).lower()}", lens.with_settings(**{key: value})) for value in values
        ]


def _dispersion_ladders(lens: Lens) -> Iterator[list[_Change]]:
    """A looser prior would only let the mass contort to meet it."""
    yield [("no kinematics", dataclasses.replace(lens, kinematics=None))]
    if lens.model.prior == "uniform":
        text = "prior: smooth, since most uniform models are shallower than galaxies are"
        yield [(text, lens.with_settings(prior="smooth"))]


def _looser_settings(settings: Settings) -> dict[str, list[Any]]:
    def above(current: float | None, *values: float) -> list[Any]:
        return [value for value in values if current is not None and value > current]

    return {
        "symmetric": [False],
        "shear": above(settings.shear, 0.1, 0.2, 0.3, 0.5),
        "shear_angle": [False],
        "H0": [[20, 200], [1, 1000]],
        "sp": above(settings.sp, 5),
        "rp": above(settings.rp, 8, 12) if settings.tile is None else [],
        "steepness": [False],
        "enclosed_mass": [[]],
        "elongation": [False],
        "gradient": [*above(settings.gradient, 45, 60, 75, 90), False],
        "neighbour": [*above(settings.neighbour, 2, 4), False],
        "monotonic": [True, False],
        "positivity": [0],
        "missing_images": [True],
    }


def _image_changes(lens: Lens, index: int) -> Iterator[_Change]:
    images, names = lens.sources[index].images, image_labels(lens, index)
    parities = [image.parity for image in images]
    # Minima and saddles are equally many, so a change of parity must bring them nearer to that.
    surplus = parities.count("min") - parities.count("saddle")
    for i, image in enumerate(images):
        spare = {"min": surplus > 0, "saddle": surplus < 0, "max": True}[image.parity]
        if spare and math.hypot(image.x, image.y) >= SAME_PLACE:
            parity: Literal["min", "saddle"] = "min" if surplus < 0 else "saddle"
            changed = (*images[:i], dataclasses.replace(image, parity=parity), *images[i + 1 :])
            yield f"image {names[i]} as a {parity}", lens.with_source(index, images=changed)
    if len(images) == 2:
        first, second = images
        traded = (
            dataclasses.replace(first, x=second.x, y=second.y),
            dataclasses.replace(second, x=first.x, y=first.y),
        )
        if "max" not in parities:
            yield (
                f"the positions of {names[0]} and {names[1]} swapped",
                lens.with_source(index, images=traded),
            )
    else:
        yield (
            f"the images in reverse order, {names[-1]} first",
            lens.with_source(index, images=images[::-1]),
        )
    for i in range(len(images) - 1):
        first, second = images[i : i + 2]
        swapped = (*images[:i], second, first, *images[i + 2 :])
        text = f"image {names[i + 1]} listed before {names[i]}"
        yield text, lens.with_source(index, images=swapped)
        if {first.parity, second.parity} == {"min", "saddle"}:
            pair = (
                dataclasses.replace(first, parity=second.parity),
                dataclasses.replace(second, parity=first.parity),
            )
            text = f"image {names[i]} as a {second.parity} and {names[i + 1]} as a {first.parity}"
            yield text, lens.with_source(index, images=(*images[:i], *pair, *images[i + 2 :]))


def _delay_ladders(lens: Lens, index: int) -> Iterator[list[_Change]]:
    source, names = lens.sources[index], image_labels(lens, index)
    for i, delay in enumerate(source.delays):
        before, after = source.delays[:i], source.delays[i + 1 :]
        start, end = (names[place] for place in source.ends(delay))
        without = lens.with_source(index, delays=before + after, delay_covariance=())
        flipped = (*before, dataclasses.replace(delay, days=-delay.days), *after)
        yield [
            (
                f"{-delay.days:g} days from {start} to {end}: a delay is t(to) - t(from)",
                lens.with_source(index, delays=flipped),
            ),
            (f"no delay from {start} to {end}", without),
        ]
