"""Simulated stamps with their truth, as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from freeform.arrays import Floats, Integers
from freeform.imaging.standard import SIDE
from freeform.neural.designs import DESIGNS, KINDS, SPINS
from freeform.neural.stamps import stamp_of
from freeform.simulate.survey import cutouts, quasars
from freeform.simulate.survey.cutouts import Wanted
from freeform.simulate.survey.deflectors import Deflection, Population
from freeform.workers import Workers

SIMULATORS = {
    "find": cutouts.for_finder,
    "estimate": cutouts.for_estimator,
    "bnn": quasars.for_challenge,
}
_CHUNK, _SOURCES_IN_CHUNK = 500, 40


class Examples(NamedTuple):
    stamps: Floats
    """(example, band, row, column), in half precision."""
    scales: Floats
    """Of the frames' own pixels."""
    kinds: Integers
    targets: Floats
    """(example, number); 0 for what is no lens."""

    @classmethod
    def blank(cls, network: str, count: int) -> Examples:
        design = DESIGNS[network]
        return cls(
            np.zeros((count, design.bands, SIDE, SIDE), np.float16),
            np.zeros(count, np.float32),
            np.zeros(count, np.int64),
            np.zeros((count, design.size), np.float32),
        )


def simulate(
    network: str,
    wanted: Wanted,
    population: Population,
    count: int,
    seed: np.random.SeedSequence,
    workers: Workers,
) -> Examples:
    """The same on any number of workers."""
    rng, tasks = np.random.default_rng(seed), []
    for start in range(0, count, _CHUNK):
        some = rng.permutation(len(wanted.sources))[:_SOURCES_IN_CHUNK]
        own = wanted._replace(sources=[wanted.sources[at] for at in some])
        tasks.append(
            (network, own, population.draw(rng, min(_CHUNK, count - start)), *rng.spawn(1))
        )
    whole = Examples.blank(network, count)
    for at, chunk in workers.each(_chunk, tasks, "Simulating"):
        if not isinstance(chunk, Examples):
            raise chunk
        for array, part in zip(whole, chunk, strict=True):
            array[at * _CHUNK : (at + 1) * _CHUNK] = part
    return whole


def _chunk(
    network: str,
    wanted: Wanted,
    deflections: Sequence[Deflection],
    rng: np.random.Generator,
    _: int,
) -> Examples:
    design, made = DESIGNS[network], Examples.blank(network, len(deflections))
    for at, deflection in enumerate(deflections):
        example = SIMULATORS[network](rng, wanted, deflection)
        made.stamps[at], fault = stamp_of(example.frame, design)
        made.scales[at] = example.frame.scale
        made.kinds[at] = KINDS.index("empty" if fault else example.kind)
        for name, place in design.places.items() if example.truth else ():
            value = example.truth[name]
            made.targets[at, place] = (value.real, value.imag) if SPINS[name] else value
    return made
