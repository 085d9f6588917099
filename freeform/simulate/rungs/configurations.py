"""Place a quasar so that it makes a cross, a cusp, a fold or a double."""

import numpy as np

from freeform.analysis.finder import solve
from freeform.arrays import Complexes, Floats
from freeform.mass import Grid
from freeform.mass.deflector import Deflector
from freeform.simulate.rungs.rules import classify
from freeform.simulate.truth import TrueImages, source_reach, try_sources

_CLOSEST = 0.5
"""The least distance between two images, in arcsec."""
_DOUBLE_REACH = 0.35
"""How far a double's source may lie from the centre, in Einstein radii."""
_CROSS_REACH = 0.4
"""And a cross's, over the distance to the caustic's farthest cusp."""
_LEAST_CAUSTIC = 0.01
"""In Einstein radii. A smaller one magnifies every quad too much."""
_MOST_BATCHES = 12


def place_quasar(
    rng: np.random.Generator,
    deflector: Deflector,
    theta_E: float,
    configuration: str,
    most_magnified: float,
    zoom: float = 1,
) -> tuple[complex, TrueImages] | None:
    """Evenly over where it makes that configuration. None if there is next to no such place.

    Only the share `zoom` of the caustic's reach is searched.
    """
    multiplicity, reach = 4, source_reach(deflector, theta_E, 4)
    if configuration == "double":
        multiplicity, reach = 2, max(_DOUBLE_REACH * theta_E, reach)
    elif reach < _LEAST_CAUSTIC * theta_E:
        return None
    elif configuration == "cross":
        reach *= _CROSS_REACH
    for _ in range(_MOST_BATCHES):
        for source, images in try_sources(rng, deflector, theta_E, multiplicity, zoom * reach):
            if (
                classify(images.position.tolist()) == configuration
                and _is_typical(configuration, _distances(images.position) / theta_E)
                and _distances(images.position)[0] > _CLOSEST
                and np.abs(images.magnification).max() < most_magnified
            ):
                return source, images
    return None


def central_images(
    deflector: Deflector, theta_E: float, source: complex
) -> tuple[Complexes, Floats]:
    """The positions and magnifications of the maxima, which a steep cusp does not have."""
    _, roots = solve(deflector, np.array([source]), Grid(2, 1, 0.6 * theta_E))
    fields = deflector.at(0, roots)
    is_central = fields.parity == "max"
    return roots[is_central], 1 / fields.determinant[is_central]


def _is_typical(configuration: str, distances: Floats) -> bool:
    """Whether it is well away from the other classes."""
    least, next_least = np.resize(distances, 2).tolist()
    if configuration == "cusp":
        return bool(next_least < min(1.0, 1.25 * least))
    return configuration != "fold" or bool(least < 0.8 and next_least > max(1.15, 1.6 * least))


def _distances(positions: Complexes) -> Floats:
    first, second = np.triu_indices(positions.size, 1)
    return np.sort(np.abs(positions[first] - positions[second]))
