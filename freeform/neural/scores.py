"""How well a network does on examples whose truth is known."""

from typing import Any

import numpy as np

from freeform.arrays import Floats
from freeform.neural.designs import KINDS, LENS
from freeform.neural.examples import Examples
from freeform.neural.network import Answers, Network

CLOSE = 0.1
"""An Einstein radius within this, in arcsec, counts as right."""
_ONE_SIGMA = 0.6827


def scores(network: Network, examples: Examples) -> dict[str, Any]:
    """The share of each kind that it names rightly, and each target's errors over all the lenses.

    `miss` holds 68% of them, and `coverage` is the share that lie within the quoted error.
    """
    answers = network.answer(examples.stamps, examples.scales)
    is_right = answers.chances.argmax(axis=1) == examples.kinds
    kinds = np.unique(examples.kinds)
    found: dict[str, Any] = {
        "examples": examples.kinds.size,
        "right": {KINDS[kind]: float(is_right[examples.kinds == kind].mean()) for kind in kinds},
        "targets": {},
    }
    misses, errors = _misses(answers, examples)
    for name, place in network.design.places.items() if misses.size else ():
        own = misses[:, place]
        found["targets"][name] = {
            "miss": float(np.quantile(own, _ONE_SIGMA)),
            "coverage": float(np.mean(own < errors[:, place])),
            **({"close": float(np.mean(own < CLOSE))} if name == "theta_E" else {}),
        }
    return found


def calibration(network: Network, examples: Examples) -> Floats:
    """The factors on its errors with which they hold 68% of these truths."""
    misses, errors = _misses(network.answer(examples.stamps, examples.scales), examples)
    widths = network.widths.copy()
    for place in network.design.places.values() if misses.size else ():
        widths[place] *= np.quantile((misses / errors)[:, place], _ONE_SIGMA)
    return widths


def _misses(answers: Answers, examples: Examples) -> tuple[Floats, Floats]:
    medians, errors = answers.mixture().summarised()
    is_lens = examples.kinds == LENS
    return np.abs(medians - examples.targets)[is_lens], errors[is_lens]
