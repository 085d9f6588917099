"""Decide which image of one model is the same as which of another."""

import numpy as np

from freeform.analysis.images import Images
from freeform.arrays import Complexes, Flags, Integers

RARE = 0.02
"""An image that a smaller share of the models make is not listed."""
_SEEDS_TRIED = 200


def match(images: Images, models: int, tile: float) -> Integers:
    """A table (family, model) of places in `images`, with -1 where the model lacks that image.

    The observed images come first, in the order listed.
    """
    known = np.flatnonzero(images.known >= 0)
    table = np.full((images.known.max(initial=-1) + 1, models), -1)
    table[images.known[known], images.model[known]] = known
    families = list(table)
    for parity in ("min", "saddle", "max"):
        free = (images.known < 0) & (images.parity == parity)
        families += _usual(images, free, models)
        while (family := _commonest(images, free, models, tile)) is not None:
            families.append(family)
    return np.array(families, int).reshape(-1, models)


def _usual(images: Images, free: Flags, models: int) -> list[Integers]:
    """As many families as the median model has free images, however far those wander."""
    counts = np.bincount(images.model[free], minlength=models)
    usual = np.sort(counts)[models // 2]
    if not usual:
        return []
    examples = images.position[free & (counts[images.model] == usual)].reshape(-1, usual)
    examples = examples[:: len(examples) // _SEEDS_TRIED + 1]
    apart = np.abs(examples[:, None, :, None] - examples[:, None]).min(axis=3).sum(axis=(1, 2))
    return _claim(images, free, models, examples[apart.argmin()], np.inf)


def _commonest(images: Images, free: Flags, models: int, tile: float) -> Integers | None:
    """The family round the place where the free images are densest, unless it is rare."""
    places = images.position[free]
    if not places.size:
        return None
    seeds = places[:: places.size // _SEEDS_TRIED + 1]
    reach = np.maximum(np.abs(seeds) / 3, tile)
    best = (np.abs(seeds[:, None] - seeds) < reach[:, None]).sum(axis=1).argmax()
    (family,) = _claim(images, free, models, seeds[[best]], reach[best])
    return family if np.mean(family >= 0) >= RARE else None


def _claim(
    images: Images, free: Flags, models: int, centres: Complexes, reach: float
) -> list[Integers]:
    """Give each centre one free image of each model, nearest first, and clear it in `free`."""
    table = np.full((centres.size, models), -1)
    for _ in centres:
        places = np.flatnonzero(free)
        model = images.model[places]
        apart = np.abs(images.position[places] - centres[:, None])
        apart[table[:, model] >= 0] = np.inf
        family, least = apart.argmin(axis=0), apart.min(axis=0)
        order = np.lexsort((least, model))
        won = order[(np.diff(model[order], prepend=-1) > 0) & (least[order] < reach)]
        table[family[won], model[won]] = places[won]
        free[places[won]] = False
    return list(table)
