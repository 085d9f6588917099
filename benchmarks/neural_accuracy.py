"""Score the shipped finder and estimator on fresh simulations, and on lenstronomy's frames.

python benchmarks/neural_accuracy.py [--seed S] [--count N]
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import freeform
from freeform.neural import network
from freeform.neural.designs import KINDS, LENS
from freeform.neural.examples import simulate
from freeform.neural.scores import CLOSE, scores
from freeform.simulate.survey.cutouts import Wanted
from freeform.simulate.survey.deflectors import Population
from freeform.workers import Workers

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import survey_peer as peer

NUMBERS = "theta_E", "x", "y", "e1", "e2"


def finder(seed: int, count: int, workers: Workers) -> None:
    population, net = Population((), 0.5, "logarithmic"), network.load("find")
    examples = simulate("find", Wanted(), population, count, np.random.SeedSequence(seed), workers)
    answers = net.answer(examples.stamps, examples.scales)
    is_flagged = np.array(answers.flags(needs_lens=False)) != ""
    named = np.where(is_flagged, LENS + 1, answers.chances[:, : LENS + 1].argmax(axis=1))
    print("| Truth | Stamps | Star | Galaxy | Lens | Flagged |")
    for kind, name in enumerate(KINDS):
        own = named[examples.kinds == kind]
        print(f"| {name} | {own.size:,} |", *(f"{np.mean(own == at):.1%} |" for at in range(4)))

    rng = np.random.default_rng(seed)
    print("| Camera | Lenses found | Plain galaxies taken for lenses |")
    for name, camera in peer.CAMERAS.items():
        pairs = [peer.render(rng, camera) for _ in range(count // 40)]
        each = (
            freeform.find([own[at] for own in pairs], pixel_scale=camera.pixel) for at in (0, 1)
        )
        print(
            f"| {name} |",
            *(f"{np.mean([own.lens > 0.5 for own in found]):.1%} |" for found in each),
        )


def estimator(seed: int, count: int, workers: Workers) -> None:
    net = network.load("estimate")
    print("| Lenses | Within 0.1 | No answer | 68% of misses, and coverage, of each target |")
    for radii, images, share in (
        ("uniform", None, 2),
        ("natural", None, 8),
        ("uniform", 2, 8),
        ("uniform", 4, 8),
    ):
        population, own_seed = Population((), 0.5, radii), np.random.SeedSequence(seed)
        examples = simulate(
            "estimate", Wanted(images=images), population, count // share, own_seed, workers
        )
        found = scores(net, examples)["targets"]
        answers = net.answer(examples.stamps, examples.scales)
        is_flagged = np.array(answers.flags(needs_lens=True)) != ""
        is_close = np.abs(answers.mixture().summarised()[0] - examples.targets)[:, 0] < CLOSE
        answered = is_close[(examples.kinds == LENS) & ~is_flagged].mean()
        cells = (
            f"{name} {own['miss']:.3f}, {own['coverage']:.0%} |" for name, own in found.items()
        )
        refused = [f"{is_flagged[examples.kinds == kind].mean():.1%}" for kind in (LENS, LENS - 1)]
        close = f"{found['theta_E']['close']:.1%} (of those answered: {answered:.1%}) |"
        close += f" {refused[0]} (galaxies: {refused[1]}) |"
        print(f"| {radii}, {images or 'any'} |", close, *cells)

    rng = np.random.default_rng(seed)
    pairs = [peer.render(rng, peer.CAMERAS["HSC"], in_colour=True) for _ in range(count // 40)]
    truths = np.array([[own.truth[key] for key in NUMBERS] for own in pairs])
    for bands in ("grizy", "gri--", "--i--"):
        found = [
            own.plain()
            for own in freeform.estimate_each(
                [own.lens for own in pairs], bands=bands, pixel_scale=0.168
            )
        ]
        values, errors = (
            np.array([[own[key + end] for key in NUMBERS] for own in found], float)
            for end in ("", "_sigma")
        )
        misses, has_answer = np.abs(values - truths), np.isfinite(values[:, 0])
        cells = (
            f"{name} {np.quantile(misses[has_answer, at], 0.68):.3f},"
            f" {np.mean((misses < errors)[has_answer, at]):.0%} |"
            for name, at in (("theta_E", 0), ("ellipticity", slice(3, 5)), ("centre", slice(1, 3)))
        )
        print(
            f"| lenstronomy, {bands} | {np.mean(misses[:, 0] < CLOSE):.1%} |",
            f"{1 - has_answer.mean():.1%} |",
            *cells,
        )
    plain = [own.flag is not None for own in freeform.estimate_each([own.plain for own in pairs])]
    print(f"lenstronomy's plain galaxies with no answer: {np.mean(plain):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--only", choices=["find", "estimate"])
    given = parser.parse_args()
    with Workers() as workers:
        for name, part in (("find", finder), ("estimate", estimator)):
            if given.only in (None, name):
                part(given.seed, given.count, workers)


if __name__ == "__main__":
    main()
