"""One source, seen through every model of an ensemble."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from freeform.arrays import Complexes, Floats, Sparse, scale_rows
from freeform.cosmology import Distances
from freeform.ensemble import Choice, Ensemble
from freeform.errors import InputError
from freeform.lens import MAX_OFFSET, MAX_REDSHIFT, MIN_REDSHIFT_GAP, SAME_PLACE, Source
from freeform.mass import Component, Perturbers, Shear, Tiles
from freeform.mass.deflector import Deflector, Fields
from freeform.mass.multipoles import Multipoles

ASSUMED_H0 = 70.0
"""Gives days and solar masses to a lens that has no H0 of its own."""

type Point = tuple[float, float] | complex


@dataclass(frozen=True, eq=False)
class Sightline:
    """`source` is each model's source position, and `known` the images that they were made to fit.

    Both are x + iy. `observed` is the lens file's entry, if the source is one of those.
    """

    ensemble: Ensemble
    deflector: Deflector
    distances: Distances
    source: Complexes
    known: Complexes
    observed: Source | None = None

    @classmethod
    def of(
        cls,
        ensemble: Ensemble,
        source: int | Point | None = None,
        z_source: float | None = None,
        image: Point | None = None,
    ) -> Sightline:
        """The arguments are those of `predict`."""
        lens = ensemble.lens
        is_number = isinstance(source, int | np.integer)
        if image is not None and source is not None and not is_number:
            raise InputError("image: give either an image or the source's position, not both")
        index = int(np.asarray(source)) - 1 if is_number else 0
        if not 0 <= index < len(lens.sources):
            count = len(lens.sources)
            raise InputError(f"source: must be a number from 1 to {count} (found {source})")
        listed = lens.sources[index]
        z_source = listed.z_source if z_source is None else z_source
        if not lens.z_lens + MIN_REDSHIFT_GAP <= z_source <= MAX_REDSHIFT:
            raise InputError(
                f"z_source: must lie between z_lens, {lens.z_lens:g}, and {MAX_REDSHIFT} "
                f"(found {z_source:g})"
            )
        deflector = _deflector(ensemble, ensemble.distances().strength_at(z_source))
        positions: Complexes = ensemble.source[:, index] @ np.array([1, 1j])
        known = np.empty(0, complex)
        observed = None
        if image is not None:
            known = np.array([_point("image", image)])
            if np.any(np.abs(deflector.singularities - known) < SAME_PLACE):
                raise InputError(
                    "image: lies on a perturber or on the lens centre; check its x and y"
                )
            positions = known - deflector.deflections(known)[0]
        elif source is not None and not is_number:
            positions = np.full(len(ensemble), _point("source", source))
        elif z_source == listed.z_source:
            known, observed = listed.points, listed
        return cls(ensemble, deflector, ensemble.distances(z_source), positions, known, observed)

    @property
    def days_per_fermat(self) -> Floats:
        """Each model's delay in days for 1 arcsec^2 of Fermat potential."""
        return self.distances.delay_scale / apparent_H0(self.ensemble)

    def magnification(self, model: ArrayLike, fields: Fields) -> Floats:
        return 1 / (fields.determinant * (1 - self.ensemble.kappa_ext[np.asarray(model)]) ** 2)

    def fermat(self, model: ArrayLike, points: Complexes) -> Floats:
        """The Fermat potential in arcsec^2; the two arrays broadcast."""
        geometric = np.abs(points - self.source[np.asarray(model)]) ** 2 / 2
        return geometric - self.deflector.at(model, points).potential


def apparent_H0(ensemble: Ensemble) -> Floats:
    """H0 / (1 - kappa_ext), which turns a model's own fields into days and solar masses."""
    return (ASSUMED_H0 if ensemble.H0 is None else ensemble.H0) / (1 - ensemble.kappa_ext)


def days_unit(ensemble: Ensemble) -> str:
    """For an axis label, with any H0 that the days assume."""
    return f"days, if $H_0$ = {ASSUMED_H0:g}" if ensemble.H0 is None else "days"


def assumptions(ensemble: Ensemble, model: Choice) -> dict[str, Any]:
    """The model that some numbers are for, and any H0 that they assume, as plain data."""
    return {
        "model": int(model) if isinstance(model, np.integer) else model,
        "H0_assumed": ASSUMED_H0 if ensemble.H0 is None else None,
    }


def _deflector(ensemble: Ensemble, strength: Floats | float) -> Deflector:
    singularities = Perturbers(ensemble.lens.perturbers).centres
    parts: list[tuple[Component, Floats | Sparse]]
    if ensemble.modes is None:
        parts = [(Tiles(ensemble.grid), ensemble.kappa)]
    else:
        parts = [Multipoles.of(ensemble.modes, ensemble["slope"], ensemble["multipole"])]
        singularities = np.append(singularities, 0)
    parts += [(Shear(), ensemble.shear), *ensemble.perturbing_parts()]
    by_model = np.full(len(ensemble), strength)
    scaled = [
        (
            part,
            own * by_model[:, None] if isinstance(own, np.ndarray) else scale_rows(own, by_model),
        )
        for part, own in parts
    ]
    return Deflector(scaled, singularities)


def _point(name: str, given: ArrayLike) -> complex:
    values = np.ravel((given.real, given.imag) if isinstance(given, complex) else given)
    if values.size != 2 or not all(math.fabs(value) <= MAX_OFFSET for value in values):
        raise InputError(f"{name}: must be x and y, within {MAX_OFFSET} arcsec of the lens")
    return complex(*values)
