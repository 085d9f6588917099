"""Worst effective samples per second on one core, beside hopsy's walks, as ArviZ counts them.

    python benchmarks/against_hopsy.py POLYTOPE.npz ...

Each file holds A, b, Aeq and beq. Our time includes the set-up and the convergence checks. hopsy
walks on our rounding. The first ratios give it that free of charge; the last charges it the time
that its own rounding takes, for a run with the same ESS as our 4,000 draws.
"""

import os
import sys
import time
from pathlib import Path

import arviz
import hopsy
import numpy as np
from scipy.linalg import null_space

from freeform.arrays import Floats
from freeform.sampling import Polytope, sample
from freeform.sampling.reduction import reduce
from freeform.sampling.rounding import round_polytope
from freeform.sampling.sampler import one_blas_thread

SEEDS = range(1, 6)


def worst_ess(draws: Floats) -> float:
    return float(min(arviz.ess(series) for series in np.moveaxis(draws, -1, 0)))


def our_run(polytope: Polytope, draws: int) -> tuple[float, float]:
    """The mean worst ESS, and the mean seconds."""
    ess = seconds = 0.0
    for seed in SEEDS:
        start = time.perf_counter()
        result = sample(polytope, draws, chains=4, seed=seed, threads=1)
        seconds += time.perf_counter() - start
        ess += worst_ess(result.draws)
    return ess / len(SEEDS), seconds / len(SEEDS)


def hopsy_set_up(polytope: Polytope) -> float:
    """Seconds to round, leaving out the slow search for redundant rows."""
    reduced = reduce(polytope)
    start_point, basis = round_polytope(reduced, None).centre, null_space(polytope.A_eq.toarray())
    A, b = polytope.A[reduced.rows], polytope.b[reduced.rows]
    start = time.perf_counter()
    try:
        hopsy.round(hopsy.Problem(A @ basis, b - A @ start_point), simplify=False)
    except ValueError:  # Its ellipsoid can overflow.
        return np.nan
    return time.perf_counter() - start


def hopsy_rates(polytope: Polytope) -> dict[str, float]:
    reduced = reduce(polytope)
    rounding = round_polytope(reduced, None)
    A, b = polytope.A[reduced.rows], polytope.b[reduced.rows]
    problem = hopsy.Problem(A @ rounding.axes, b - A @ rounding.centre)
    dimension = rounding.axes.shape[1]
    # Draws, thinning and path length. The walks that lose by far get fewer draws.
    walks = {
        "coordinate": (hopsy.UniformCoordinateHitAndRunProposal, 8000, dimension**2 // 32, None),
        "hit-and-run": (hopsy.UniformHitAndRunProposal, 600, dimension // 2, None),
        "short billiard": (hopsy.BilliardWalkProposal, 1000, 1, 1.5 * dimension**0.5),
        "long billiard": (hopsy.BilliardWalkProposal, 600, 1, 3 * dimension**0.5),
    }
    rates = {}
    for name, (proposal, count, thinning, length) in walks.items():
        chain = hopsy.MarkovChain(problem, proposal, starting_point=np.zeros(dimension))
        if length:
            chain.proposal.stepsize = length
        start = time.perf_counter()
        _, draws = hopsy.sample(chain, hopsy.RandomNumberGenerator(1), count, thinning)
        seconds = time.perf_counter() - start
        rates[name] = worst_ess(draws @ rounding.axes.T) / seconds
    return rates


def main(paths: list[str]) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    sample(Polytope([[1], [-1]], [1, 1]))  # Loads the compiled walk.
    print("| Polytope | hopsy's best walk | 1,000 draws | 4,000 draws | With hopsy's set-up |")
    print("| --- | --- | --- | --- | --- |")
    for path in paths:
        with np.load(path) as stored:
            polytope = Polytope(*(stored[key] for key in ("A", "b", "Aeq", "beq")))
        with one_blas_thread():
            walk, peer = max(hopsy_rates(polytope).items(), key=lambda entry: entry[1])
            set_up = hopsy_set_up(polytope)
        cells = [Path(path).stem, f"{peer:.0f} ({walk})"]
        for draws in (250, 1000):
            ess, seconds = our_run(polytope, draws)
            cells.append(f"{ess / seconds:,.0f} ({ess / seconds / peer:.0f}x)")
        cells.append(f"{(set_up + ess / peer) / seconds:,.0f}x ({set_up:.0f} s)")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
