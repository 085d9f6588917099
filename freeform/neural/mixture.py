"""Mixtures of Gaussians, one for each stamp."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from freeform.arrays import Floats
from freeform.neural.designs import SPINS, Design

_ONE_SIGMA = special.ndtr([-1, 0, 1])[:, None, None]
_HALVINGS = 14


class Mixture(NamedTuple):
    shares: Floats
    """(stamp, component)."""
    means: Floats
    """(stamp, component, number)."""
    covariances: Floats

    @property
    def mean(self) -> Floats:
        return np.sum(self.shares[..., None] * self.means, axis=1)

    def summarised(self) -> tuple[Floats, Floats]:
        """Each number's median, and half of its central 68% interval."""
        sigmas = np.sqrt(self.covariances.diagonal(axis1=2, axis2=3))
        # A mixture's quantile lies between those of its components.
        own = self.means + np.reshape([-1, 0, 1], (3, 1, 1, 1)) * sigmas
        place, step = (own.max(axis=2) + own.min(axis=2)) / 2, np.ptp(own, axis=2) / 2
        for _ in range(_HALVINGS):
            below = self.shares[..., None] * special.ndtr((place[:, :, None] - self.means) / sigmas)
            step /= 2
            place += np.copysign(step, _ONE_SIGMA - below.sum(axis=2))
        return place[1], (place[2] - place[0]) / 2

    def widened(self, factors: Floats) -> Mixture:
        """About its mean, by a factor for each number."""
        mean = self.mean[:, None]
        means = mean + (self.means - mean) * factors
        return Mixture(self.shares, means, self.covariances * np.outer(factors, factors))

    def turned(self, design: Design, axes: Sequence[tuple[complex, complex]]) -> Mixture:
        """From each frame's columns and rows to the sky; `axes` are as in `Frame`."""
        across, up = np.array(axes, complex).T
        handedness = np.sign((up * across.conj()).imag)
        matrices = np.tile(np.eye(design.size), (across.size, 1, 1))
        for name, place in design.places.items():
            if spin := SPINS[name]:
                ways = np.column_stack([across**spin, 1j * handedness * across**spin])
                matrices[:, place, place] = np.stack([ways.real, ways.imag], axis=1)
        covariances = matrices[:, None] @ self.covariances @ matrices[:, None].mT
        return Mixture(self.shares, self.means @ matrices.mT, covariances)

    def only(self, stamp: int) -> Mixture:
        return Mixture(*(own[stamp : stamp + 1] for own in self))

    def draws(self, rng: np.random.Generator, count: int) -> Floats:
        """Of the first stamp's."""
        which = rng.choice(self.shares.shape[1], count, p=self.shares[0] / self.shares[0].sum())
        deviates = rng.standard_normal((count, self.means.shape[2], 1))
        return (
            self.means[0, which]
            + (np.linalg.cholesky(self.covariances[0])[which] @ deviates)[..., 0]
        )
