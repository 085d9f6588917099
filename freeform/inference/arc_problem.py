"""The smooth prior's problem, with a Gaussian likelihood of the arcs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from freeform.arrays import Flags, Floats, Integers
from freeform.constraints import Prior
from freeform.inference.problem import Ratios, Tether
from freeform.inference.smooth import SmoothProblem
from freeform.lens import Lens
from freeform.sampling import Mixture

_LEAST_LOG_SHARE = -200


class ArcRows(NamedTuple):
    """The log likelihood is log_shares[slope] - |rows[slope] @ traits|^2 / 2.

    A lens's traits are the population's latents, the perturbers' strengths, the shift of the frame
    from the lens centre, and 1. So the rows hold for any grid, delays, kinematics or limits.
    """

    rows: Floats
    log_shares: Floats

    @classmethod
    def none(cls) -> ArcRows:
        return cls(np.empty((1, 0, 1)), np.zeros(1))


class Lenses(NamedTuple):
    """Each one's slope, by number, and its traits."""

    families: Integers
    traits: Floats


class ArcProblem(SmoothProblem):
    def __init__(
        self, lens: Lens, user_priors: Sequence[Prior], tether: Tether | None, arcs: ArcRows
    ) -> None:
        super().__init__(lens, user_priors, tether)
        self.arcs, count = arcs, arcs.rows.shape[1]
        self._columns["arcs"] = self.variables + np.arange(count)
        self.variables += count

    def typical(self, count: int) -> tuple[Lenses, float]:
        """The best fits of this many of the prior's Gaussians, picked by their weights; and what
        their shapes and offsets cost in chi^2."""
        families, z, sigmas = self._walk.centres(count)
        cost = np.mean(np.sum((z / sigmas)[:, self.is_shape] ** 2, axis=1))
        return self._lenses(families, z), float(cost)

    @property
    def is_shape(self) -> Flags:
        """Which latents a mass sheet should scale: the angular ones, and the images' offsets."""
        is_shape = ~self._mixture.flat
        is_shape[: self._free.size] = self.population.is_angular[self._free]
        return is_shape

    @property
    def scale_power(self) -> float:
        """The images' determinants, which `typical` ignores, weigh a lens by its scale to this."""
        return float(2 * self._selection()[2].clip(0).sum())

    def scattered(self, count: int) -> Lenses:
        return self._lenses(*self._walk.scatter(count))

    def _lenses(self, families: Integers, z: Floats) -> Lenses:
        rows = self._traits(self._mixture.maps)[families]
        return Lenses(families, np.einsum("ptz,pz->pt", rows[..., :-1], z) + rows[..., -1])

    def _traits(self, maps: Floats) -> Floats:
        """As rows over the latents and 1, for each slope."""
        slopes, _, width = maps.shape
        same, shift = np.tile(np.eye(width), (slopes, 1, 1)), np.zeros((slopes, 2, width))
        if not self.lens.positions_are_exact:
            root, images = self._offset_root, self.lens.sources[0].is_outer
            shift[..., -1 - len(root) : -1] = root.reshape(-1, 2, len(root))[images.nonzero()].mean(
                0
            )
        parts = same[:, : self._free.size], maps[:, self._columns["perturber"]], shift, same[:, -1:]
        return np.concatenate(parts, axis=1)

    def _ratios(self) -> list[Ratios]:
        rows = self._dense({"arcs": np.eye(self._columns["arcs"].size)})
        return [
            *super()._ratios(),
            Ratios(rows, 0 * rows + np.eye(1, rows.shape[1], self.variables)),
        ]

    @cached_property
    def _mixture(self) -> Mixture:
        mixture, (rows, log_shares) = super()._mixture, self.arcs
        if rows.size:
            mixture.maps[:, self._columns["arcs"]] = rows @ self._traits(mixture.maps)
        shares = np.exp(np.maximum(log_shares - log_shares.max(), _LEAST_LOG_SHARE))
        return replace(mixture, shares=mixture.shares * shares[:, None, None, None])
