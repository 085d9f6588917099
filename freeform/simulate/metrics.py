"""The Time Delay Lens Modelling Challenge's measures of estimates of H0, and its targets."""

import math
from collections.abc import Iterable
from typing import NamedTuple

TARGETS = {"chi2": (0.4, 2.0), "P": (0.0, 0.06), "A": (-0.02, 0.02)}
"""A value must lie strictly between the two."""


class Metrics(NamedTuple):
    chi2: float
    P: float
    """Precision: the mean error, as a share of the truth."""
    A: float
    """Accuracy: the mean bias, as a share of the truth."""

    def targets_met(self) -> dict[str, bool]:
        return {key: _is_inside(value, *TARGETS[key]) for key, value in self._asdict().items()}


def metrics(measured: Iterable[tuple[float, float, float]]) -> Metrics:
    """Of one or more lenses, each with its H0, its error and the true H0."""
    terms = [
        (((H0 - truth) / error) ** 2, error / truth, (H0 - truth) / truth)
        for H0, error, truth in measured
    ]
    return Metrics(*(math.fsum(column) / len(terms) for column in zip(*terms, strict=True)))


def _is_inside(value: float, low: float, high: float) -> bool:
    # Rounding must not decide for a value such as 4.2 / 70, which is on the limit.
    return low < value < high and not (math.isclose(value, low) or math.isclose(value, high))
