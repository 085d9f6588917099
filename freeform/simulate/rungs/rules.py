"""What the challenge's rules tell every team."""

import itertools

APERTURE, SEEING = (1.0, 1.0), 0.6
"""Of the dispersion, in arcsec."""
KAPPA_EXT_SIGMA = 0.025
CONFIGURATIONS = "cross", "cusp", "fold", "double"
_CROSS_SEPARATION = 1.2
_FOLD_RATIO = 1.5


def classify(positions: list[complex]) -> str | None:
    """The configuration of two or four images, which are counted from the lens's centre."""
    if len(positions) != 4:
        return "double" if len(positions) == 2 else None
    radius = sum(map(abs, positions)) / 4
    closest, next_closest, *_ = sorted(abs(a - b) for a, b in itertools.combinations(positions, 2))
    if closest > _CROSS_SEPARATION * radius:
        return "cross"
    return "fold" if next_closest > _FOLD_RATIO * closest else "cusp"
