"""Check the arcs' Gaussian likelihood against Metropolis chains that trace every model's rays.

    python benchmarks/arcs_exact.py [--steps N] [TRUTH.json ...]

The files are public mocks, as arcs.py takes them; two of our own are added. The mixture's walk
proposes each move, and the exact likelihood over the Gaussian accepts it, so the chain is exact.
The prior's shapes grow with a lens's scale exactly, where the product has that to first order.
Both likelihoods keep the fit's splines, weights and foreground columns:

- "loose" is the one that the Gaussian approximates: the least chi^2 under the loosened priors.
- "tuned" marginalises the source under the prior that the evidence chose, determinant included.
"""

import argparse
import copy
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import arcs
import numpy as np
from scipy import linalg
from threadpoolctl import threadpool_limits

import freeform
from freeform.arrays import Floats
from freeform.imaging.alignment import aligned
from freeform.imaging.linearised import LOOSENED
from freeform.imaging.scene import MOST_PIXELS, Scene
from freeform.inference.arc_fit import SmoothDescent
from freeform.inference.arc_problem import ArcProblem, ArcRows
from freeform.inference.arc_rays import RayBasis
from freeform.inference.defaults import resolve
from freeform.sampling import Draws

BATCHES = 10


class Exact:
    def __init__(self, scene: Scene, is_loose: bool) -> None:
        self._scene, self._is_loose, normal = scene, is_loose, scene.normal
        sizes = {
            key: np.reshape(block.sizes, (-1, 1)) * (LOOSENED.get(key, 1) if is_loose else 1)
            for key, block in normal.blocks.items()
        }
        self._sizes = sizes.pop("source")
        front = np.concatenate([normal.blocks[key].columns * sizes[key] for key in sizes])
        _, values, axes = linalg.svd(front * normal.weights, full_matrices=False)
        self._front = axes * (values / np.hypot(values, 1))[:, None]
        data = scene.window.data * normal.weights
        self._left = data - self._front @ data @ self._front

    def log_likelihood(self, rays: Floats) -> float:
        scene = self._scene
        mapping = scene.grid.matrix(scene.within_pixels(rays))
        images = scene.window.blur_lit((mapping @ scene.basis).T.tocsr())
        images = images * self._sizes * scene.normal.weights
        shared = images @ self._front.T
        matrix = images @ images.T - shared @ shared.T + np.eye(len(images))
        root = linalg.cholesky(matrix, lower=True, check_finite=False)
        explained = linalg.solve_triangular(root, images @ self._left, lower=True)
        return explained @ explained / 2 - (not self._is_loose) * np.log(root.diagonal()).sum()


def rescaled_prior(problem: ArcProblem, draws: Draws, scale: float) -> float:
    """The logarithm of what makes the prior's shapes grow with a lens's own scale."""
    sigmas = problem._mixture.sigmas[tuple(draws.places[0, 1:])]
    squares = (draws.z[0] / sigmas)[problem.is_shape] ** 2
    # The positions, less the source and the Einstein radius, must not weigh the scale either.
    power = 2 * problem.lens.all_points.size - 3 - problem.scale_power - squares.size
    return power * np.log(scale) + squares.sum() * (1 - scale**-2) / 2


def chain(case: arcs.Case, is_loose: bool, steps: int) -> list[str]:
    threadpool_limits(1)
    with tempfile.TemporaryDirectory() as folder:
        lens = replace(freeform.read(case(folder)[0]), kinematics=None, kappa_ext=None)
    lens = resolve(lens.with_settings(seed=1, models=4000))
    blind, frame = ArcProblem(lens, (), None, ArcRows.none()), aligned(lens, MOST_PIXELS)
    basis = RayBasis(lens, blind.population, frame.sightlines)
    descent = SmoothDescent(blind, frame, basis, blind.typical(200)[0])
    rows = descent.fit(lambda: None).rows
    problem, exact = ArcProblem(lens, (), None, rows), Exact(descent.scene, is_loose)
    gaussian = problem.sample(1, False).H0

    walker, rng = problem._walk._pilot, np.random.default_rng(0)
    walker._steps, walker._jump_share = 1, 0.3
    kept, weight, H0, trace = None, -np.inf, np.nan, []
    while len(trace) < steps:
        before = walker._state[2].copy()
        draws = Draws.of(problem._mixture, walker.advance(1, 1))
        if kept is None or (walker._state[2] != before).any():
            one = problem._lenses(draws.places[:, 0], draws.z)
            (family,), (traits,) = one
            approximate = rows.log_shares[family] - np.sum((rows.rows[family] @ traits) ** 2) / 2
            (weights,), (scale,) = basis.weights(one)
            true = exact.log_likelihood(basis.rays(weights)) / descent.temper
            usual = descent.unit * problem.population.slopes[family]
            true += rescaled_prior(problem, draws, scale / usual)
            if true - approximate - weight > np.log(rng.random()):
                kept, weight = copy.deepcopy(walker._state), true - approximate
                H0 = draws.x[0, problem._columns["H0"][0]]
            walker._state = copy.deepcopy(kept)
        trace.append(H0)
    settled = np.array(trace[steps // 10 :])
    means = [part.mean() for part in np.array_split(settled, BATCHES)]
    noise, moves = np.std(means, ddof=1) / BATCHES**0.5, np.unique(settled).size
    return [
        lens.name,
        f"{gaussian.mean():.1f} +- {gaussian.std():.1f}",
        f"{settled.mean():.1f} ({noise:.1f}) +- {settled.std():.1f}, {moves} moves",
    ]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("files", nargs="*")
    parser.add_argument("--steps", type=int, default=3000)
    given = parser.parse_args()
    cases = [partial(arcs.mock, kind, 2000) for kind in arcs.frames.KINDS]
    cases += [partial(arcs.public, path) for path in given.files]
    print("| Lens | Gaussian | Exact, loose | Exact, tuned |\n" + "| --- " * 4 + "|")
    with ProcessPoolExecutor() as pool:
        runs = [
            [pool.submit(chain, c, loose, given.steps) for loose in (True, False)] for c in cases
        ]
        for loose, tuned in runs:
            print("| " + " | ".join([*loose.result(), tuned.result()[-1]]) + " |", flush=True)


if __name__ == "__main__":
    main()
