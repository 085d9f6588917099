"""Every image that an ensemble's models make of a source, and which of them are real."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from freeform.analysis.finder import solve
from freeform.analysis.sightline import Point, Sightline
from freeform.arrays import Complexes, Flags, Floats, Integers, to_nearest
from freeform.ensemble import Choice, Ensemble
from freeform.lens import Source
from freeform.mass import Grid

_IS_KNOWN_WITHIN = 1e-6
_FARTHEST = 0.5
_SMOOTH_RP = 2
"""A smooth lens has no tiles to search one by one."""


@dataclass(frozen=True, eq=False)
class Images:
    """One entry per image, ordered by model and then by arrival."""

    model: Integers
    position: Complexes
    """x + iy, in arcsec."""
    parity: NDArray[np.str_]
    magnification: Floats
    """Negative at a saddle."""
    delay: Floats
    """Days after the first image of the same model."""
    known: Integers
    """Its place among the images that were observed, or -1."""
    false: Flags
    """Made by the tiles' corners: a lens with the same mass, but smooth, would lack it."""

    def __len__(self) -> int:
        return self.model.size

    def __getitem__(self, which: Flags | Integers) -> Images:
        return Images(**{name: values[which] for name, values in vars(self).items()})


def find_images(
    ensemble: Ensemble,
    source: int | Point | None = None,
    *,
    z_source: float | None = None,
    image: Point | None = None,
    model: Choice = None,
) -> Images:
    """All stationary points of each model's arrival surface. The arguments are `predict`'s."""
    return images_along(Sightline.of(ensemble.choose(model), source, z_source, image))


def images_along(sightline: Sightline) -> Images:
    model, position, known = _roots(sightline)
    days = sightline.fermat(model, position) * sightline.days_per_fermat[model]
    order = np.lexsort((days, model))
    model, position, known, days = model[order], position[order], known[order], days[order]
    fields = sightline.deflector.at(model, position)
    false = np.zeros(model.size, bool)
    if sightline.ensemble.modes is None:
        false = _false(sightline, model, position, fields.determinant < 0, known < 0)
    return Images(
        model,
        position,
        fields.parity,
        sightline.magnification(model, fields),
        days - days[np.searchsorted(model, model)],
        known,
        false,
    )


def _roots(sightline: Sightline) -> tuple[Integers, Complexes, Integers]:
    """The finder's roots, with each known image once; if it is exact, just where it was seen.

    On a tile's edge or corner, such an image can be several roots too close to tell apart.
    """
    ensemble, known = sightline.ensemble, sightline.known
    grid = ensemble.grid
    if ensemble.modes is not None:
        grid = Grid(_SMOOTH_RP, 1, ensemble.lens.ring_radius / _SMOOTH_RP)
    model, position = solve(sightline.deflector, sightline.source, grid)
    if sightline.observed and not ensemble.lens.positions_are_exact:
        return model, position, _nearest(sightline, sightline.observed, model, position)
    within = _IS_KNOWN_WITHIN * grid.radius
    new = to_nearest(position, known) > within
    miss = known[:, None] - sightline.deflector.deflections(known) - sightline.source
    place, maker = np.nonzero(np.abs(miss) < within)
    places = np.append(np.full(new.sum(), -1), place)
    return np.append(model[new], maker), np.append(position[new], known[place]), places


def _nearest(
    sightline: Sightline, observed: Source, model: Integers, position: Complexes
) -> Integers:
    """An observed image is each model's nearest of its parity, unless that is nearer another."""
    parities = np.array([image.parity for image in observed.images])
    is_alike = sightline.deflector.at(model, position).parity[:, None] == parities
    apart = np.where(is_alike, np.abs(position[:, None] - observed.points), np.inf)
    place, least = apart.argmin(axis=1), apart.min(axis=1)
    order = np.lexsort((least, place, model))
    is_first = np.diff((model * parities.size + place)[order], prepend=-1) != 0
    won = order[is_first & (least[order] < _FARTHEST * sightline.ensemble.lens.ring_radius)]
    places = np.full(model.size, -1)
    places[won] = place[won]
    return places


def _false(
    sightline: Sightline, model: Integers, position: Complexes, is_saddle: Flags, eligible: Flags
) -> Flags:
    """A corner makes a saddle and an extremum, less than a tile apart.

    So does a fold, but there the parity still differs a tile away on either side, and with the
    curvature averaged over a tile.
    """
    saddle, extremum = _pairs(model, eligible & is_saddle, eligible & ~is_saddle)
    middle, gap = (position[saddle] + position[extremum]) / 2, position[extremum] - position[saddle]
    # A perturber bends light on the scale of the distance to it, however large the tiles are.
    clear = to_nearest(position, sightline.deflector.singularities) / 2
    side = np.min([sightline.ensemble.grid.size_at(middle), clear[saddle], clear[extremum]], axis=0)
    close = np.flatnonzero(np.abs(gap) < side)
    close = close[np.argsort(np.abs(gap[close]))]
    across = (gap / np.abs(gap) * side)[close]
    before, after = (
        sightline.deflector.mean_determinant(
            model[saddle[close]], middle[close] + step, side[close]
        )
        for step in (-across, across)
    )
    is_fold = (before < 0) & (after > 0)
    false = np.zeros(model.size, bool)
    for pair in np.column_stack([saddle, extremum])[close[~is_fold]]:
        if not false[pair].any():
            false[pair] = True
    return false


def _pairs(model: Integers, first: Flags, second: Flags) -> tuple[Integers, Integers]:
    """Every pair from one model that has one image of each sort."""
    firsts, seconds = np.flatnonzero(first), np.flatnonzero(second)
    start, end = (np.searchsorted(model[seconds], model[firsts], s) for s in ("left", "right"))
    which, step = np.nonzero(np.arange((end - start).max(initial=0)) < (end - start)[:, None])
    return firsts[which], seconds[start[which] + step]
