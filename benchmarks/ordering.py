"""Shuffle each lens's images, hide their parities, and count how often both are inferred again.

    python benchmarks/ordering.py [--first SEED] [--count N] [--odd N] ['NAME=PATTERN' ...]

There are N mocks of each profile of freeform.simulate, and `--odd` of each kind in
tests/odd_lenses.py. A pattern matches lens files, or JSON files whose `lenses` each have name,
redshifts, images in order of arrival, and either true `delays` after the first image or
observed_delays (from, to, value, error); they may have perturbers and extra_sources.
"""

import argparse
import glob
import json
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from real_lenses import lens_file

import freeform
from freeform.lens import Lens
from freeform.ordering import ordered
from freeform.schema import FieldError, build
from freeform.simulate.mocks import make_mock
from freeform.simulate.recipe import PROFILES, Recipe

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import odd_lenses

OUTCOMES = ("Right", "Left open", "Asked", "Refused", "Wrong order", "Wrong parity")
Case = tuple[Lens, Any]
"""A lens in its true order, and its true arrivals if they are known."""


def public(pattern: str) -> Iterator[Case]:
    for path in sorted(glob.glob(pattern, recursive=True)):
        if not path.endswith(".json"):
            yield freeform.read(path), None
            continue
        for entry in json.loads(Path(path).read_text(encoding="utf-8"))["lenses"]:
            images = [{k: one[k] for k in ("name", "x", "y", "parity")} for one in entry["images"]]
            kept = {"observed_delays": []} | entry | {"images": images, "kappa_ext": None}
            yield build(Lens, yaml.safe_load(lens_file(kept))), entry.get("delays")


def simulated(first: int, count: int, images: str) -> Iterator[Case]:
    for seed, profile in enumerate(PROFILES, first):
        recipe = Recipe(profile=profile, images=images, seed=seed)
        for index in range(count // 2):
            mock = make_mock(recipe, index)
            yield mock.lens, mock.days


def variants(case: Case, rng: np.random.Generator) -> Iterator[tuple[str, Lens]]:
    lens, days = case
    timed = lens if days is None else odd_lenses.with_delays(lens, days, rng)
    yield "given", timed
    if days is not None:
        yield "noisy", odd_lenses.with_delays(lens, days, rng, share=0.1, least=2, kept=0.7)
    yield "none", replace(lens, delays=(), delay_covariance=())
    yield "reversed", replace(timed, delays=tuple(replace(d, days=-d.days) for d in timed.delays))


def outcome(lens: Lens, index: int, rng: np.random.Generator) -> tuple[str, float]:
    """One of OUTCOMES, and the seconds that it took."""
    truth, asked = lens.sources[index].images, odd_lenses.hidden(lens, rng, index)
    start = time.process_time()
    try:
        found, _ = ordered(asked, index, [True] * len(truth))
    except FieldError as error:
        return "Refused" if error.location == ("delays",) else "Asked", time.process_time() - start
    seconds, images = time.process_time() - start, found.sources[index].images
    if set(images) != set(truth):
        return "Wrong parity", seconds
    if not found.model.arrival_order:
        return "Left open", seconds
    return "Right" if images == truth else "Wrong order", seconds


def report(name: str, cases: list[Case]) -> list[float]:
    rng, seconds = np.random.default_rng(1), []
    counts: dict[str, Counter[str]] = {}
    for case in cases:
        for delays, lens in variants(case, rng):
            for index in range(len(lens.sources)):
                word, took = outcome(lens, index, rng)
                counts.setdefault(delays, Counter())[word] += 1
                seconds.append(took)
    for delays, count in counts.items():
        cells = " | ".join(str(count[word]) for word in OUTCOMES)
        print(f"| {name}, {count.total()} | {delays} | {cells} |", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--first", type=int, default=5000)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--odd", type=int, default=100)
    given = parser.parse_args()
    print(f"| Sources | Delays | {' | '.join(OUTCOMES)} |\n" + "| --- " * 8 + "|")
    seconds = []
    for name, pattern in (text.split("=", 1) for text in given.sets):
        seconds += report(name, list(public(pattern)))
    for images in ("doubles", "quads"):
        seconds += report(f"Mock {images}", list(simulated(given.first, given.count, images)))
    for kind in odd_lenses.KINDS:
        report(
            kind.capitalize(), [odd_lenses.make(kind, given.first + n) for n in range(given.odd)]
        )
    median, mean, worst = (1e3 * of(seconds) for of in (np.median, np.mean, np.max))
    print(f"\nms for a double or quad: median {median:.1f}, mean {mean:.1f}, worst {worst:.0f}")


if __name__ == "__main__":
    main()
