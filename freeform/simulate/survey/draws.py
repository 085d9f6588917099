"""Short names for the random draws that every scene makes."""

import cmath
import math
from collections.abc import Mapping

import numpy as np


def chance(rng: np.random.Generator, share: float) -> bool:
    return rng.random() < share


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def any_way(rng: np.random.Generator, length: float = 1) -> complex:
    return cmath.rect(length, rng.uniform(0, math.tau))


def scatter(rng: np.random.Generator, sigma: float) -> complex:
    return complex(rng.normal(0, sigma), rng.normal(0, sigma))


def shape(rng: np.random.Generator, least: float, most: float = 1) -> complex:
    """An ellipticity whose axis ratio is between these."""
    axis_ratio = rng.uniform(least, most)
    return any_way(rng, (1 - axis_ratio) / (1 + axis_ratio))


def one_of[Choice](rng: np.random.Generator, shares: Mapping[Choice, float]) -> Choice:
    left = rng.random() * sum(shares.values())
    for choice, share in shares.items():
        if (left := left - share) < 0:
            return choice
    return choice
