"""Run chains on a polytope until their draws are nearly independent."""

import functools
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from freeform.arrays import Floats
from freeform.sampling.billiard import Chain, Table
from freeform.sampling.diagnostics import diagnose
from freeform.sampling.polytope import NormalRatios, Polytope, PolytopeError
from freeform.sampling.reduction import Reduced, reduce
from freeform.sampling.rounding import NoCentreError, round_polytope

ESS_SHARE = 0.6
"""Every variable's effective sample size must reach this share of the draws."""
MAX_RHAT = 1.02
MAX_THINNING = 64
MAX_ROWS = 25_000
"""Of distinct inequalities: the walk stores a number for every pair of them."""

WARM_UP = 6
# With fewer draws than these, the diagnostics are too noisy to judge a run by.
FEWEST_IN_ALL = 1000
_FEWEST_PER_CHAIN = 200


class Walker(Protocol):
    variables: int
    batch: int
    """How many moves take a small fraction of a second."""

    def advance(self, count: int, thinning: int) -> Floats:
        """`count` points, `thinning` moves apart."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Draws, shaped (chain, draw, variable), and each variable's bulk ESS and R-hat."""

    draws: Floats
    ess: Floats
    rhat: Floats
    thinning: int = 1
    """Moves between one draw and the next."""
    converged: bool = True

    @property
    def ess_min(self) -> float:
        return float(self.ess.min())

    @property
    def rhat_max(self) -> float:
        return float(self.rhat.max())

    @property
    def checks(self) -> tuple[float, float, bool]:
        return self.ess_min, self.rhat_max, self.converged


def sample(
    polytope: Polytope,
    draws: int = 1000,
    chains: int = 4,
    seed: int | None = None,
    *,
    weight: NormalRatios | None = None,
    threads: int | None = None,
    max_thinning: int = MAX_THINNING,
    progress: bool = False,
) -> Samples:
    """Make `draws` draws in each chain, uniform on the polytope or in proportion to `weight`.

    The thinning doubles until the draws are nearly independent; if `max_thinning` is not enough,
    the result has `converged` false. The draws depend on the seed, never on `threads` (default:
    all cores). `progress` shows a bar if standard error is a terminal.

    Raises EmptyPolytopeError or UnboundedPolytopeError.
    """
    counts = {"draws": draws, "chains": chains, "threads": threads, "max_thinning": max_thinning}
    for name, count in counts.items():
        if count is not None and count < 1:
            raise ValueError(f"{name} must be at least 1, not {count}")
    with running(threads, progress) as (pool, bar):
        reduced = reduce(polytope)
        if reduced.basis.shape[1] == 0:
            point = np.tile(reduced.origin, (chains, draws, 1))
            ones = np.ones(polytope.variables)
            return Samples(point, chains * draws * ones, ones)
        table = laid_out(polytope, reduced, weight)
        walkers = [Chain(table, child) for child in np.random.SeedSequence(seed).spawn(chains)]
        return run_chains(walkers, draws, max_thinning, pool, bar)


def laid_out(polytope: Polytope, reduced: Reduced, weight: NormalRatios | None) -> Table:
    """Round the polytope, or else say why it has no centre."""
    if reduced.b.size > MAX_ROWS:
        raise PolytopeError(f"the polytope has {reduced.b.size} rows; the limit is {MAX_ROWS}")
    try:
        rounding = round_polytope(reduced, weight)
    except NoCentreError:
        from freeform.sampling.feasibility import explain

        raise explain(reduced) from None
    return Table(polytope.A[reduced.rows], polytope.b[reduced.rows], weight, rounding)


def typical_point(polytope: Polytope, weight: NormalRatios | None = None) -> Floats | None:
    """Roughly the mean, far sooner than sampling gives it; None if there is nothing to sample."""
    try:
        with one_blas_thread():
            return round_polytope(reduce(polytope), weight).centre
    except PolytopeError, NoCentreError:
        return None


@contextmanager
def running(threads: int | None, progress: bool) -> Iterator[tuple[Executor, tqdm[Any]]]:
    """The threads and the progress bar of a run."""
    bar = tqdm(
        desc="Finding the centre",
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}",
        total=1,
        leave=False,
        disable=None if progress else True,
    )
    with one_blas_thread(), bar, ThreadPoolExecutor(threads or _cores()) as pool:
        yield pool, bar


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS rounds differently on more threads, and the walk would amplify the last bit."""
    return _blas().limit(limits=1)


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_chains(
    chains: Sequence[Walker],
    draws: int,
    max_thinning: int,
    pool: Executor,
    bar: tqdm[Any],
    is_hopeless: Callable[[Floats], bool] = lambda _: False,
) -> Samples:
    """Double the thinning until the draws are nearly independent, or show that they will not be."""
    length = WARM_UP + max(draws, _FEWEST_PER_CHAIN, -(-FEWEST_IN_ALL // len(chains)))
    stored = np.empty((len(chains), length, chains[0].variables))
    filled, thinning = 0, 1
    while True:
        bar.set_description_str("Sampling" if thinning == 1 else f"Sampling, 1 in {thinning} kept")
        bar.reset(length - filled)
        # Short batches keep the bar moving and let Ctrl-C through.
        batch = max(1, chains[0].batch // thinning)
        for start in range(filled, length, batch):
            count = min(batch, length - start)
            # If it is interrupted, map cancels the chains that have not started.
            advance = operator.methodcaller("advance", count, thinning)
            stored[:, start : start + count] = list(pool.map(advance, chains))
            bar.update(count)
        run = stored[:, WARM_UP:]
        ess, rhat, converged = judge(run)
        if converged or is_hopeless(run) or 2 * thinning > max_thinning:
            break
        filled, thinning = length // 2, 2 * thinning
        stored[:, :filled] = stored[:, 1::2]
    if draws < run.shape[1]:
        run = run[:, np.linspace(0, run.shape[1] - 1, draws).astype(int)]
        ess = np.minimum(ess, len(chains) * draws)
    return Samples(run, ess, rhat, thinning, converged)


def judge(run: Floats) -> tuple[Floats, Floats, bool]:
    """Each variable's ESS and R-hat, and whether (chain, draw, variable) has converged."""
    ess, rhat = diagnose(run)
    moved = np.ptp(run, axis=1).any(axis=1).all()
    enough = ess.min() >= ESS_SHARE * run.shape[0] * run.shape[1]
    return ess, rhat, bool(moved and enough and rhat.max() <= MAX_RHAT)
