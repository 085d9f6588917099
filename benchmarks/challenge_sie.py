"""Score and time the challenge's `sie` method on isothermal lenses of rung 1.

    python benchmarks/challenge_sie.py [--seed S] [--count N]

The frames give positions to about 0.002 arcsec and fluxes to a few percent, far better than the
method assumes. So they are also fitted with its own noise added, and with a smaller assumed error.
"""

import argparse
import tempfile
import time
from dataclasses import replace

import numpy as np

from freeform import challenge
from freeform.challenge import running
from freeform.challenge.methods.results import Context
from freeform.challenge.observation import Observation
from freeform.workers import Workers

H0 = 70


def noisier(own: Observation, rng: np.random.Generator) -> Observation:
    images = [replace(i, x=rng.normal(i.x, 0.02), y=rng.normal(i.y, 0.02)) for i in own.lens.images]
    fluxes = own.fluxes * rng.lognormal(0, 0.2, len(images))
    return own._replace(lens=replace(own.lens, images=tuple(images)), fluxes=fluxes)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=200)
    parser.add_argument("--count", type=int, default=192)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        challenge.make(1, given.count, seed=given.seed, H0=H0, profile="isothermal", output=folder)
        start = time.perf_counter()
        observed = running.observe_all(folder, Workers(1))
        measuring = (time.perf_counter() - start) / given.count
    rng = np.random.default_rng(given.seed)
    noisy = {k: noisier(o, rng) if isinstance(o, Observation) else o for k, o in observed.items()}
    cases = {
        "With the noise that it assumes": (noisy, {}),
        "As measured": (observed, {}),
        "As measured, `--position-error 0.002`": (observed, {"position_error": 0.002}),
    }
    print("| Positions and fluxes | f | chi2 | P | A | Seconds a lens |\n" + "| --- " * 6 + "|")
    for name, (lenses, choices) in cases.items():
        _, chosen = running.settled("sie", choices)
        start = time.perf_counter()
        results = running.apply("sie", lenses, Context(chosen, Workers(1)))
        fitting = (time.perf_counter() - start) / given.count
        own = challenge.score(running.as_entry("sie", chosen, results), H0)
        print(
            f"| {name} | {own['f']:.2f} | {own['chi2']:.2f} | {own['P']:.1%} | {own['A']:+.1%} "
            f"| {measuring:.2f} + {fitting:.2f} |"
        )


if __name__ == "__main__":
    main()
