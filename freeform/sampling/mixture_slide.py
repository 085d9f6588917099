"""The walk on a mixture, for a slice and component shares that change with every draw."""

from dataclasses import replace

import numpy as np
from scipy import special

from freeform.arrays import Floats
from freeform.sampling import mixture_kernels as kernels
from freeform.sampling.mixture import Layout, Mixture
from freeform.sampling.mixture_walk import Draws, MixtureChain
from freeform.sampling.polytope import Polytope
from freeform.sampling.sampler import Samples, one_blas_thread
from freeform.sampling.sliding import sliced, sweep

_HIGH = 90
"""The percentile of the values at which a denominator that follows them is frozen."""


def sample_mixture_slices(
    polytope: Polytope,
    mixture: Mixture,
    variable: int,
    values: Floats,
    log_factors: tuple[Floats, Floats],
    seed: int | None = None,
) -> tuple[Draws, Samples]:
    """For each value, a draw given that the variable has it.

    `log_factors` change each draw's shares, and are shaped (value, family) and (value, width).
    """
    by_family, by_width = (np.exp(part) for part in log_factors)
    usual = (by_family.T @ by_width).reshape(mixture.shares.shape) / values.size
    middle = float(np.median(values))
    layout = Layout(
        sliced(polytope, variable, middle), replace(mixture, shares=mixture.shares * usual)
    )
    with one_blas_thread():
        chain = _SlidingChain(layout, np.random.SeedSequence(seed))
        chain.enter()
        chain.tune()
        chain.prepare(variable, values, np.log(mixture.shares).ravel(), log_factors)
        run = sweep(chain, values, chain.max_thinning)
    return Draws.of(mixture, run.draws), run


class _SlidingChain(MixtureChain):
    value: float

    def prepare(
        self, variable: int, values: Floats, log_shares: Floats, log_factors: tuple[Floats, Floats]
    ) -> None:
        """A Gaussian's log evidence is a parabola in the value, so three surveys fix it."""
        layout = self._layout
        self._middle = self.value = float(layout.polytope.b_eq[-1])
        self._base_shares, self._log_factors = log_shares, log_factors
        # Tuning saw a multiple of the held variable at one value only; the rest stay as tuned.
        ratios = layout.mixture.ratios
        rows, offsets = ratios.terms[ratios.count :].toarray(), ratios.constants[ratios.count :]
        follows = ~np.delete(rows, variable, axis=1).any(axis=1) & (offsets == 0)
        high = np.percentile(rows[:, variable, None] * values, _HIGH, axis=1)
        self._freeze(np.where(follows, high, layout.frozen))

        self._constants = layout.equations[:, layout.polytope.b_eq.size - 1, layout.latents]
        self._at_middle = self._constants.copy()
        steps = self._middle * np.array([-0.1, 0, 0.1])
        surveys = []
        for step in steps:
            self._shift(step)
            surveys.append(np.concatenate(self._survey()))
        self._shift(0)
        self._parabolas = np.linalg.solve(np.vander(steps), surveys)

    def slide(self, value: float) -> bool:
        self._shift(value - self._middle)
        if kernels.slide(self._target(), self._maps, self._layout.all_walls, self._state):
            self.value = value
            return True
        self._shift(self.value - self._middle)
        return False

    def move(self, index: int, thinning: int) -> Floats:
        by_family, by_width = (part[index] for part in self._log_factors)
        self._log_shares = self._base_shares + (by_family[:, None] + by_width).ravel()
        step = self.value - self._middle
        evidence, clearance = (np.array([step**2, step, 1]) @ self._parabolas).reshape(2, -1)
        self._evidence = evidence + self._log_shares
        if self._hardest >= 0:
            self._log_clearing = special.log_ndtr(clearance)
        draws, _, (blamed, _, _) = self._walk(thinning, 0)
        if blamed.max() >= 0:
            self._layout.bring_near(blamed[blamed >= 0])
        return self._with_places(draws[-1:])[0]

    def _shift(self, step: float) -> None:
        """Put the slice's equation this far above the middle value."""
        self._constants[:] = self._at_middle - step
