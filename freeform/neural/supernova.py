"""Where and when a point source behind an estimated lens appears."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from pydantic.dataclasses import dataclass

from freeform.analysis.images import Images
from freeform.analysis.prediction import families
from freeform.arrays import Complexes, Floats
from freeform.cosmology import Distances
from freeform.errors import ExplainedError, InputError
from freeform.formats import signed, starting_yaml
from freeform.formats.output import check_suffix
from freeform.lens import MAX_REDSHIFT, MIN_REDSHIFT_GAP
from freeform.mass import sheared
from freeform.neural.designs import DESIGNS
from freeform.neural.mixture import Mixture
from freeform.schema import CONFIG, FieldError, Number, Record
from freeform.simulate.rungs.plan import OM
from freeform.simulate.rungs.rays import outer_images, through_power_law

DRAWS = 400
_LEAST_THETA_E = 0.05
_SAME_IMAGE = 0.3
"""Images of different draws may be one if they are this near, in arcsec."""
_Redshift = Annotated[Number, Field(gt=0, le=MAX_REDSHIFT)]
_Offset = Annotated[Number, Field(ge=-15, le=15)]


@dataclass(frozen=True, config=CONFIG, kw_only=True)
class Event(Record):
    """Places are in arcsec, west and north of the frame's middle, or of its given centre."""

    z_lens: _Redshift | None = None
    z_source: _Redshift | None = None
    image: tuple[_Offset, _Offset] | None = None
    source: tuple[_Offset, _Offset] | None = None
    H0: Annotated[Number, Field(ge=10, le=500)] = 70

    def __post_init__(self) -> None:
        if self.image and self.source:
            raise FieldError("source", cause="give either this or image")
        if self.z_lens and self.z_source and self.z_source < self.z_lens + MIN_REDSHIFT_GAP:
            raise FieldError("z_source", cause=f"must be above z_lens (found {self.z_source:g})")

    @property
    def days_per_fermat(self) -> float | None:
        if self.z_lens is None or self.z_source is None:
            return None
        return float(Distances(self.z_lens, self.z_source, OM).delay_scale / self.H0)


def predict(mixture: Mixture, event: Event) -> dict[str, Any]:
    if event.days_per_fermat is None:
        key = "z_source" if event.z_lens else "z_lens"
        raise InputError(f"{key}: is missing; the delays need both redshifts")
    vectors = mixture.draws(np.random.default_rng(0), DRAWS)
    images = _images(vectors, event)
    given = {key: getattr(event, key) for key in ("z_lens", "z_source", "H0")}
    found = families(images, DRAWS, _SAME_IMAGE, ["seen"] * bool(event.image))
    return {**given, "Om": OM, "models": DRAWS, **found}


def write(
    mixture: Mixture, event: Event, origin: str, path: str | os.PathLike[str], force: bool
) -> None:
    check_suffix(path, (".yaml", ".yml"))
    if not force:
        signed.check_unchanged(Path(path), "estimate")
    medians, errors = (own[0] for own in mixture.summarised())
    images = _images(medians[None], event)
    if len(images) < 2:
        raise ExplainedError(
            advice=f"{origin}: the likeliest lens makes only one image of that source"
        )
    places = DESIGNS["estimate"].places
    others = _images(mixture.draws(np.random.default_rng(0), DRAWS // 4), event)
    nearest = np.full((DRAWS // 4, len(images)), np.inf)
    np.minimum.at(nearest, others.model, np.abs(others.position[:, None] - images.position))
    starting_yaml.write_estimated(
        replace(images, position=images.position - complex(*medians[places["centre"]])),
        {"name": None, "z_lens": event.z_lens, "z_source": event.z_source},
        # Half of a round Gaussian lies within 1.18 sigma.
        (float(np.median(nearest, axis=0).mean() / 1.18), float(errors[places["centre"]].mean())),
        origin,
        event.days_per_fermat and event.H0,
        path,
    )


def _images(vectors: Floats, event: Event) -> Images:
    """`vectors` are the network's."""
    each = [_of_one(vector, event) for vector in vectors]
    model = np.repeat(np.arange(len(each)), [own[0].size for own in each])
    position, magnification, fermat, known = map(np.concatenate, zip(*each, strict=True))
    parity = np.where(magnification > 0, "min", "saddle")
    delay = fermat * (event.days_per_fermat or 1)
    return Images(model, position, parity, magnification, delay, known, np.zeros(model.size, bool))


def _of_one(vector: Floats, event: Event) -> tuple[Complexes, Floats, Floats, Floats]:
    theta_E = max(vector[0], _LEAST_THETA_E)
    shape, shear, centre, source = vector[1:].copy().view(complex).tolist()
    galaxy = replace(sheared.unit_galaxy(1, shape.real, shape.imag), theta_E=theta_E)
    rays = through_power_law(galaxy, shear)
    if event.source:
        source = complex(*event.source) - centre
    elif event.image:
        seen = np.array([complex(*event.image) - centre])
        source = rays(seen).item()
    places, _ = outer_images(rays, theta_E, source)
    if event.image:
        # Beside the critical curve the search may miss it, and its twin.
        apart = np.abs(places - seen)
        is_found = apart == min(apart.min(initial=np.inf), 0.03 * max(theta_E, 1))
        places = np.append(seen, places[~is_found])
    fields = sheared.fields(np.array([theta_E, 1, *vector[1:5], 0, 0, 0, 0]), places)
    fermat = np.abs(places - source) ** 2 / 2 - fields.potential
    order = fermat.argsort()
    known = np.where(order == 0, 0 if event.image else -1, -1)
    return (
        places[order] + centre,
        1 / fields.determinant[order],
        fermat[order] - fermat.min(initial=np.inf),
        known,
    )
