"""The order of a double or a quad of which nothing is known but its positions."""

import numpy as np

from freeform.ordering import topology
from freeform.ordering.draws import MIN, PARITY_DOUBT, SADDLE, Complexes, Integers
from freeform.ordering.geometry import Geometry

_DRAWS = 8000
_NOT_A_FULL_SET = 1e-30
"""Above zero, so that there is an answer for points that no lens makes."""


def arrivals(points: Complexes) -> tuple[Integers, list[tuple[int, int]]]:
    """The likeliest order, whose later half are saddles; and places in it that could be swapped."""
    listing = np.argsort(-np.abs(points))
    geometry = Geometry(points[listing])
    draws = geometry.draws(_DRAWS)
    draws = topology.plausible(draws._replace(weights=draws.weights + 1e-300), geometry.points)
    halves = [2 * np.sum(draws.parities == kind, axis=0) == points.size for kind in (MIN, SADDLE)]
    best = draws.weighted(np.where(np.all(halves, axis=0), 1, _NOT_A_FULL_SET)).choices(1)[0]
    if points.size == 2:
        return listing[best.order], [(0, 1)] * (best.probability < 1 - PARITY_DOUBT)
    order = best.order[np.argsort(best.parities[best.order], kind="stable")]
    return listing[order], [pair for pair in ((0, 1), (2, 3)) if pair in best.close]
