"""Settle the settings that depend on the lens, and refuse those that do not suit it."""

import dataclasses
import math
import secrets
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from freeform.constraints import Prior
from freeform.errors import InputError
from freeform.inference.arc_problem import ArcProblem, ArcRows
from freeform.inference.population import slopes_for
from freeform.inference.problem import Problem, Tether
from freeform.inference.smooth import SmoothProblem
from freeform.inference.uniform import UniformProblem
from freeform.lens import Lens
from freeform.mass import Grid
from freeform.settings import BY_PRIOR

_MOST_IF_SMOOTH = {"images": 60, "perturbers": 30}
_ERRORS = ("position_sigma", "centre_sigma")
_POSITION_SIGMA, _CENTRE_SIGMA = 0.003, 0.005
_MOST_ERROR = 0.2
"""Over the ring's radius; errors in positions are carried to first order."""
_MOST_R_EFF = 10
"""Over the ring's radius."""
MAP_OVER_IMAGES = 1.2
_MAX_TILE_VALUES = 10**8


class Request(NamedTuple):
    """A lens with the caller's settings, and the keys that are left to its prior."""

    lens: Lens
    defaulted: tuple[str, ...]

    @property
    def gradient_is_open(self) -> bool:
        return str(self.lens.model.gradient) == "auto"


def request(lens: Lens, settings: dict[str, Any], defaulted: Collection[str] = ()) -> Request:
    """`defaulted` are keys that an earlier run left to its prior; another sets them anew."""
    asked = lens.with_settings(**settings)
    keys = {*_left_to_prior(asked), *defaulted} - settings.keys()
    if asked.model.prior != lens.model.prior:
        asked = _reopened(asked, keys)
    return Request(asked, tuple(sorted(keys)))


def resolve(lens: Lens) -> Lens:
    """The lens with no setting left open, so that its run can be repeated."""
    settings = lens.model
    if not lens.has_H0 and any(limits.solar_masses for limits in settings.enclosed_mass):
        raise InputError(
            "enclosed_mass: solar_masses needs a distance; fix H0, give a delay, or use mean_kappa"
        )
    if lens.kinematics and lens.kinematics.r_eff > _MOST_R_EFF * lens.ring_radius:
        raise InputError(
            f"kinematics.r_eff: is over {_MOST_R_EFF} times the images' mean radius (found "
            f"{lens.kinematics.r_eff:g}); give it in arcsec, not pixels"
        )
    images = [image for source in lens.sources for image in source.images]
    reach = max(math.hypot(image.x, image.y) for image in images)
    defaults: dict[str, float | None] = {
        **BY_PRIOR[settings.prior],
        "symmetric": not any(source.is_quad for source in lens.sources),
        "chains": settings.usual_chains,
        "seed": secrets.randbelow(2**31),
    }
    if settings.tile is None:
        defaults["radius"] = MAP_OVER_IMAGES * reach
    if settings.prior == "smooth":
        defaults |= slopes_for(lens.ring_radius)
    is_open = {key: getattr(settings, key) is None for key in defaults}
    is_open |= {key: getattr(settings, key) == "auto" for key in BY_PRIOR[settings.prior]}
    lens = _with_position_errors(lens)
    lens = lens.with_settings(**{key: value for key, value in defaults.items() if is_open[key]})
    grid = Grid.of(lens.model)
    if settings.models * len(grid) > _MAX_TILE_VALUES:
        most = _MAX_TILE_VALUES // len(grid)
        raise InputError(f"models: the limit is {most} with {len(grid)} tiles; ask for fewer")
    if grid.radius <= reach:
        key = "radius" if settings.tile is None else "tile"
        raise InputError(
            f"{key}: at rp {settings.rp} the map ends at {grid.radius:.3g} arcsec, but an image "
            f"lies at {reach:.3g}; raise {key}, or leave it out"
        )
    counts = {"images": len(images), "perturbers": len(lens.perturbers)}
    for key, most in _MOST_IF_SMOOTH.items():
        if settings.prior == "smooth" and counts[key] > most:
            raise InputError(
                f"{key}: the smooth prior takes up to {most} in all (found {counts[key]}); "
                "leave out the least important, or use prior: uniform"
            )
    return lens


def pose(
    lens: Lens,
    priors: Sequence[Prior] = (),
    tether: Tether | None = None,
    arcs: ArcRows | None = None,
) -> Problem:
    """The problem of a resolved lens, under its prior."""
    if arcs is not None:
        return ArcProblem(lens, priors, tether, arcs)
    return (SmoothProblem if lens.model.prior == "smooth" else UniformProblem)(lens, priors, tether)


def _left_to_prior(lens: Lens) -> set[str]:
    """The keys that are still open, and whose defaults depend on the prior."""
    errors = {key for key in _ERRORS if getattr(lens, key) is None}
    return errors | {key for key in BY_PRIOR["smooth"] if getattr(lens.model, key) == "auto"}


def _reopened(lens: Lens, keys: Collection[str]) -> Lens:
    """A resolved lens, with these of `_left_to_prior` open again."""
    errors: dict[str, Any] = {key: None for key in _ERRORS if key in keys}
    settings = {key: "auto" for key in BY_PRIOR["smooth"] if key in keys}
    return dataclasses.replace(lens, **errors).with_settings(**settings)


def _with_position_errors(lens: Lens) -> Lens:
    most = _MOST_ERROR * lens.ring_radius
    for key in _ERRORS:
        if (getattr(lens, key) or 0) > most:
            raise InputError(
                f"{key}: is in arcsec, and the limit is {most:.2g}, a fifth of the images' mean "
                f"radius (found {getattr(lens, key):g})"
            )
    own, centre = lens.position_sigma, lens.centre_sigma
    if own is None and lens.model.prior == "smooth":
        own = min(_POSITION_SIGMA, most / 8)
    if centre is None and own:
        centre = max(own, min(_CENTRE_SIGMA, most / 4))
    return dataclasses.replace(lens, position_sigma=own, centre_sigma=centre)
