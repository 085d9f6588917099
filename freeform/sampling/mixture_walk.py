"""Draw from a mixture of Gaussians inside a polytope: find a start, tune the steps, and run."""

import copy
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from freeform.arrays import Flags, Floats, Integers, Sparse
from freeform.sampling import mixture_kernels as kernels
from freeform.sampling.mixture import ROUND_OFF, Layout, Mixture
from freeform.sampling.polytope import EmptyPolytopeError, NormalRatios, Polytope
from freeform.sampling.sampler import (
    MAX_THINNING,
    Samples,
    one_blas_thread,
    run_chains,
    running,
    typical_point,
)

_MOVES_PER_ROUND = 48
_BLIND_ROUNDS = 4
_MOST_ROUNDS = 60
_FEW_UNDONE = 0.05
_JUMPS_LOGGED = 2000
_JUMPS_TAKEN = 3.2
"""In a move; the chance that none is taken is then 4%."""
_FIRST_STEPS, _MOST_STEPS = 8, 800
_USUAL_JUMP_SHARE = 0.9
_IF_PRESSED = 120, 0.3
"""The steps in a move, and the share of them that are jumps, if nearly all jumps hit a wall."""
_MAX_THINNING_IF_PRESSED = 8
_LONG_TAIL, _PAST_TAIL = 2.3, 1.4
"""The largest denominator drawn, over their median; and what they are then frozen at, over that."""
_FAR_INSIDE = 40.0
_HARD = 0.7
"""A wall that stops this share of the jumps is worth clearing by design."""


class Draws(NamedTuple):
    """Shaped (chain, draw, ...). `places` has the component's index along each lattice axis."""

    x: Floats
    z: Floats
    places: Integers

    @classmethod
    def of(cls, mixture: Mixture, stored: Floats) -> Draws:
        x, z, places = np.split(stored, np.cumsum([mixture.maps.shape[1], mixture.flat.size]), -1)
        return cls(x, z, places.astype(int))


class MixtureWalk:
    """The chains of one run. Those that walk raise EmptyPolytopeError if there is no room."""

    def __init__(self, polytope: Polytope, mixture: Mixture, seed: int | None = None) -> None:
        self._mixture, self._seed = mixture, np.random.SeedSequence(seed)
        self._layout = Layout(polytope, mixture)
        self._blind = MixtureChain(self._layout, self._seed)

    def meets(self, A: Sparse, b: Floats, count: int) -> Flags:
        """Whether A x <= b, shaped (draw, row), for rough draws that mind only the equations."""
        families, z = self.scatter(count)
        met = np.empty((count, b.size), bool)
        for family in np.unique(families):
            rows, these = A @ self._mixture.maps[family], families == family
            met[these] = z[these] @ rows[:, :-1].T <= b - rows[:, -1] + ROUND_OFF
        return met

    def scatter(self, count: int) -> tuple[Integers, Floats]:
        """Rough draws that mind only the equations: their families and latents."""
        return self._blind.scatter(count)

    def centres(self, count: int) -> tuple[Integers, Floats, Floats]:
        """The same, each at its own Gaussian's mean; and last those Gaussians' sigmas."""
        layout, shares = self._layout, (np.arange(count) + 0.5) / count
        components = np.searchsorted(self._blind.plan.cumulative, shares)
        families, widths = np.divmod(components, len(layout.sigmas))
        equations, sigmas = layout.equations[families], layout.sigmas[widths]
        rows = equations * sigmas[:, None]
        gram = rows @ rows.swapaxes(1, 2) * (1 + 1e-14 * np.eye(rows.shape[1]))
        forces = np.linalg.solve(gram, equations[..., layout.latents, None])
        z = -sigmas * np.sum(rows * forces, axis=1)
        return families, z[:, : layout.latents], sigmas[:, : layout.latents]

    @cached_property
    def _pilot(self) -> MixtureChain:
        pilot = copy.copy(self._blind)
        with one_blas_thread():
            pilot.enter()
            pilot.tune()
        return pilot

    def rough_draws(self) -> Draws:
        """From the pilot alone, with no check of convergence."""
        return Draws.of(self._mixture, self._pilot.advance(_MOVES_PER_ROUND, 1)[None])

    def sample(
        self, draws: int, chains: int, threads: int | None = None, progress: bool = False
    ) -> tuple[Draws, Samples]:
        """As `sample` does for a polytope alone."""
        pilot = self._pilot
        with running(threads, progress) as (pool, bar):
            while True:
                walkers = [pilot.fork(child) for child in self._seed.spawn(chains)]
                run = run_chains(walkers, draws, pilot.max_thinning, pool, bar, pilot.misses_tail)
                if run.converged or not pilot.take_in_tail():
                    return Draws.of(self._mixture, run.draws), run


class MixtureChain:
    def __init__(self, layout: Layout, seed: np.random.SeedSequence) -> None:
        mixture = layout.mixture
        self._layout, self._random = layout, np.random.default_rng(seed)
        self._maps, self._lattice = np.ascontiguousarray(mixture.maps), mixture.shares.shape
        self._places = np.indices(self._lattice).reshape(len(self._lattice), -1).T
        stored = self._maps.shape[1] + layout.latents
        self._state = np.full(1, -1), np.zeros(layout.width), np.zeros(stored + 1)
        self.variables, self.batch = stored + len(self._lattice), 256
        self._steps, self._jump_share, self._hardest = _FIRST_STEPS, 1.0, -1
        self._log_shares = np.log(mixture.shares).ravel()
        self._leanings = np.repeat(mixture.leanings, len(layout.sigmas))
        self._tail: Floats = np.zeros(1)
        self._favour: Floats = np.zeros(mixture.shares.size)
        self._weigh_components()

    @property
    def plan(self) -> kernels.Plan:
        # A little too broad, since a jump leaves slowly from where it seldom lands.
        log_chance = 0.9 * (self._evidence + self._leanings) + self._favour
        clearing = log_chance + self._log_clearing
        cumulative = np.cumsum(np.exp(clearing - clearing.max()))
        return kernels.Plan(
            self._log_shares,
            self._evidence,
            cumulative / cumulative[-1],
            self._evidence - log_chance,
            np.array(self._lattice),
            self._steps,
            self._jump_share,
            self._hardest,
        )

    @property
    def max_thinning(self) -> int:
        """A pressed chain's moves cost a hundred times more, so it gives up sooner."""
        is_pressed = (self._steps, self._jump_share) == _IF_PRESSED
        return _MAX_THINNING_IF_PRESSED if is_pressed else MAX_THINNING

    def advance(self, count: int, thinning: int) -> Floats:
        return self._with_places(self._walk(count * thinning, 0)[0][thinning - 1 :: thinning])

    def fork(self, seed: np.random.SeedSequence) -> MixtureChain:
        chain = copy.copy(self)
        chain._random, chain._state = np.random.default_rng(seed), copy.deepcopy(self._state)
        return chain

    def scatter(self, count: int) -> tuple[Integers, Floats]:
        """Where jumps land: families and latents. It leaves the chain's random numbers alone."""
        layout = self._layout
        components, v = np.empty(count, int), np.empty((count, layout.width))
        kernels.scatter(self._target(), self.plan, np.random.default_rng(0), components, v)
        families, widths = np.divmod(components, len(layout.sigmas))
        return families, (v * layout.sigmas[widths])[:, : layout.latents]

    def enter(self) -> None:
        """Jump until a point is inside; failing that, solve for one, family by family."""
        for _ in range(_BLIND_ROUNDS):
            self._round()
            if self._state[0][0] >= 0:
                return
        layout, mixture = self._layout, self._layout.mixture
        by_family = np.logaddexp.reduce(self._evidence.reshape(len(self._maps), -1), axis=1)
        unit = NormalRatios(np.eye(layout.latents), np.zeros(layout.latents))
        for family in np.argsort(-by_family).tolist():
            v = typical_point(mixture.region(layout.polytope, family), unit)
            if v is not None:
                # The last component of a family is its widest.
                self._move_to((family + 1) * len(layout.sigmas) - 1, v * mixture.widest)
                self._steps, self._jump_share = _IF_PRESSED
                return
        raise EmptyPolytopeError("the mixture has no room in the polytope")

    def tune(self, refreezes: bool = True) -> None:
        """Go on until few moves are undone, and the steps have stopped changing."""
        for _ in range(_MOST_ROUNDS):
            before = self._steps
            draws, undone, acceptance = self._round()
            steps = math.ceil(_JUMPS_TAKEN / max(acceptance, 1e-9))
            self._steps, self._jump_share = (
                (steps, _USUAL_JUMP_SHARE) if steps < _MOST_STEPS else _IF_PRESSED
            )
            changed = refreezes and self._refreeze(draws)
            changed = changed or (acceptance < 1 - _HARD and self._find_hardest())
            if undone <= _FEW_UNDONE and abs(self._steps / before - 1) < 0.3 and not changed:
                break
        self.batch = int(np.clip(5e8 / (self._steps * self._cost()), 2, 256))

    def misses_tail(self, stored: Floats) -> bool:
        """Whether these draws' denominators have a long tail, in which a chain will stick."""
        draws = Draws.of(self._layout.mixture, np.concatenate(stored))
        divisors = self._layout.divisors(draws.places[:, 0], draws.z)
        top = divisors.max(axis=0)
        is_missed = (top > _LONG_TAIL * np.median(divisors, axis=0)) & (top > self._layout.frozen)
        self._tail = np.where(is_missed, _PAST_TAIL * top, 0)
        return bool(is_missed.any())

    def take_in_tail(self) -> bool:
        """Freeze the denominators past any tail that `misses_tail` last found."""
        if not self._tail.any():
            return False
        self._freeze(np.maximum(self._tail, self._layout.frozen))
        self.tune(refreezes=False)
        return True

    def _round(self) -> tuple[Floats, float, float]:
        """Walk, and learn. Returns the draws, and the shares of moves undone and of jumps taken."""
        draws, taken, (blamed, tried, weights) = self._walk(_MOVES_PER_ROUND, _JUMPS_LOGGED)
        self._layout.bring_near(blamed[blamed >= 0])
        self._aim_jumps(tried[tried >= 0], weights[tried >= 0])
        jumps = _MOVES_PER_ROUND * self._steps * self._jump_share
        return draws, float(np.mean(blamed >= 0)), taken / jumps

    def _aim_jumps(self, tried: Integers, weights: Floats) -> None:
        """Along each axis in turn, favour the places where jumps found most weight."""
        if not (weights > kernels.NOWHERE).any():
            return
        weights = weights + self.plan.surplus[tried]
        worth = np.exp(weights - weights.max())
        # Few good jumps are weak evidence: each place is credited with four of them beforehand.
        credit = 4 * tried.size * (worth**2).sum() / worth.sum() ** 2
        for size, place in zip(self._lattice, self._places.T, strict=True):
            found = np.bincount(place[tried], worth / worth.mean(), size)
            factor = (found + credit) / (np.bincount(place[tried], minlength=size) + credit)
            self._favour = self._favour + np.log(factor)[place]
            worth = worth / factor[place[tried]]

    def _find_hardest(self) -> bool:
        """Once at most, find a wall that stops most jumps, and have them clear it."""
        layout = self._layout
        if self._hardest >= 0 or not layout.near.size:
            return False
        families, z = self.scatter(4 * _MOVES_PER_ROUND)
        slack = np.einsum("pwz,pz->pw", layout.walls[families, :, : z.shape[1]], z)
        stopped = np.mean(slack + layout.walls[families, :, z.shape[1]] < 0, axis=0)
        if stopped.max() < _HARD:
            return False
        self._hardest, self._favour = int(stopped.argmax()), 0 * self._favour
        self._steps, self._jump_share = _FIRST_STEPS, _USUAL_JUMP_SHARE
        self._weigh_components()
        return True

    def _refreeze(self, draws: Floats) -> bool:
        """Hold the denominators near the top of their range, if they are not there yet.

        Too low, and a chain sticks wherever they are high; too high costs only a few jumps.
        """
        layout, components = self._layout, draws[:, -1].astype(int)
        families, z = components // len(layout.sigmas), draws[:, self._maps.shape[1] : -1]
        logs = np.log(layout.divisors(families, z))
        step = logs.mean(axis=0) + 2 * logs.std(axis=0) - np.log(layout.frozen)
        if np.all((step > -0.2) & (step < 0.1)):
            return False
        # A pilot that has hardly moved must not drag them far down.
        self._freeze(layout.frozen * np.exp(np.maximum(step, -0.4)))
        return True

    def _freeze(self, divisors: Floats) -> None:
        place, _, draw = self._state
        self._layout.freeze(divisors)
        self._weigh_components()
        self._move_to(place[0], draw[self._maps.shape[1] : -1])

    def _with_places(self, draws: Floats) -> Floats:
        """With the component's number replaced by its place along each axis."""
        return np.concatenate([draws[:, :-1], self._places[draws[:, -1].astype(int)]], axis=1)

    def _survey(self) -> tuple[Floats, Floats]:
        evidence, clearance = np.full((2, self._log_shares.size), _FAR_INSIDE)
        kernels.survey(self._target(), self._hardest, evidence, clearance)
        return evidence, clearance

    def _weigh_components(self) -> None:
        evidence, clearance = self._survey()
        evidence += self._log_shares
        self._evidence, self._log_clearing = evidence - evidence.max(), special.log_ndtr(clearance)

    def _move_to(self, component: int, z: Floats) -> None:
        place, v, draw = self._state
        place[0], v[:] = component, self._layout.state(component, z)
        rows = self._maps[component // len(self._layout.sigmas)]
        draw[:] = np.concatenate([rows @ np.append(z, 1), z, place])

    def _walk(
        self, moves: int, logged: int
    ) -> tuple[Floats, int, tuple[Integers, Integers, Floats]]:
        draws = np.empty((moves, self._state[2].size))
        log = np.empty(moves, int), np.full(logged, -1), np.empty(logged)
        walls, random = self._layout.all_walls, self._random
        taken = kernels.walk(
            self._target(), self.plan, self._maps, walls, self._state, random, draws, log
        )
        return draws, taken, log

    def _target(self) -> kernels.Target:
        layout = self._layout
        rows = layout.equations, layout.factors, layout.walls
        return kernels.Target(
            *rows, layout.sigmas, layout.flat, layout.mixture.powers, layout.latents
        )

    def _cost(self) -> int:
        """Of a step, roughly, in multiplications."""
        _, equations, width = self._layout.equations.shape
        return int(width * (equations**2 + 20 * self._layout.near.size + 1))
