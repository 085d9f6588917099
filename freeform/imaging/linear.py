"""Linear least squares with Gaussian priors, for unknowns that come in named blocks."""

import functools
import itertools
import operator
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import linalg

from freeform.arrays import Floats, slices
from freeform.imaging.halves import in_halves

_PIXELS_AT_ONCE = 2048
_PROBES = 12


class Block(NamedTuple):
    """Images of the used pixels, shaped (unknown, pixel), and their amounts' deviations about 0."""

    columns: Floats
    sizes: Floats | float


class Normal:
    """The normal equations of these blocks. `solve` may scale any block's sizes."""

    def __init__(self, blocks: Mapping[str, Block], data: Floats, sigma: Floats) -> None:
        self.blocks, self.weights = dict(blocks), 1 / sigma
        ends = np.cumsum([0, *(len(block.columns) for block in blocks.values())]).tolist()
        self._places = {
            key: slice(*pair) for key, pair in zip(blocks, itertools.pairwise(ends), strict=True)
        }
        self._gram = self._summed(lambda some: _squared(self._whitened(some))).T
        self._pulls = self._against(data[None])[:, 0]

    def solve(self, **scales: float) -> dict[str, Floats]:
        """The likeliest amounts, by block."""
        self._sizes = np.empty(len(self._gram))
        for key, place in self._places.items():
            self._sizes[place] = scales.get(key, 1) * self.blocks[key].sizes
        matrix = self._gram.copy(order="F")
        # Columns that repeat each other must not leave round-off to decide between them.
        np.fill_diagonal(matrix, (1 + 1e-12) * matrix.diagonal() + self._sizes**-2)
        self._root = linalg.cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)
        self._amounts = linalg.cho_solve(self._root, self._pulls, check_finite=False)
        return {key: self._amounts[place] for key, place in self._places.items()}

    def rescaling(self, key: str) -> float:
        """After `solve`: the factor on a block's sizes that brings the evidence nearer its peak.

        There the prior's penalty equals the number of unknowns that the data set (MacKay 1992).
        """
        place = self._places[key]
        sizes, probes = self._sizes[place], np.zeros((self._sizes.size, _PROBES))
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (sizes.size, _PROBES))
        probes[place] = signs / sizes[:, None]
        unset = np.sum(probes * linalg.cho_solve(self._root, probes, check_finite=False)) / _PROBES
        penalty = np.sum((self._amounts[place] / sizes) ** 2)
        return float(np.clip(np.sqrt(penalty / max(sizes.size - unset, 1)), 0.2, 5))

    def products(self, images: Floats) -> Floats:
        """After `solve`: the images' weighted products, with the blocks' amounts marginalised."""
        root, pulls = self._root[0], self._against(images)
        explained = linalg.solve_triangular(root, pulls, lower=True, check_finite=False)
        own = self._summed(lambda some: _squared(images[:, some] * self.weights[some]))
        return own - _squared(explained.T)

    def unexplained(self, images: Floats) -> Floats:
        """After `solve`: what the blocks leave of each image, in sigmas."""
        amounts = linalg.cho_solve(self._root, self._against(images), check_finite=False)
        left = images * self.weights
        for some in slices(images.shape[1], _PIXELS_AT_ONCE):
            left[:, some] -= amounts.T @ self._whitened(some)
        return left

    def _against(self, images: Floats) -> Floats:
        return self._summed(
            lambda some: self._whitened(some) @ (images[:, some] * self.weights[some]).T
        )

    def _summed(self, term: Callable[[slice], Floats]) -> Floats:
        """Over the pixels, a few at a time."""

        def total(pieces: list[slice]) -> Floats:
            return functools.reduce(operator.iadd, map(term, pieces or [slice(0)]))

        first, second = in_halves(total, self.weights.size, _PIXELS_AT_ONCE)
        first += second
        return first

    def _whitened(self, pixels: slice) -> Floats:
        parts = [block.columns[:, pixels] for block in self.blocks.values()]
        whitened = np.concatenate(parts, dtype=float)
        whitened *= self.weights[pixels]
        return whitened


def _squared(rows: Floats) -> Floats:
    return rows @ rows.T
