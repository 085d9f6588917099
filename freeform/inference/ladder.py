"""Follow one lens's H0 into its tails, by a ladder of ensembles that each overlap the last.

This is umbrella sampling. A rung depends on the lens and on the rungs before it, never on other
lenses, so it can be saved. The lens is taken without its kappa_ext, and under the smooth prior
without its kinematics.
"""

import dataclasses
import zlib
from typing import Any, NamedTuple

import numpy as np

from freeform.arrays import Floats, Integers
from freeform.constraints.dispersion import Dispersion
from freeform.ensemble import Ensemble
from freeform.errors import NoModelError
from freeform.inference.arc_fit import ArcFit
from freeform.inference.arc_problem import ArcRows
from freeform.inference.conflict import DISPERSION_ADVICE
from freeform.inference.defaults import pose, resolve
from freeform.inference.misfit import misfits, unlikely_dispersion
from freeform.inference.problem import Tether, kappa_ext_range
from freeform.inference.sharing import Sharing
from freeform.inference.single import sampled
from freeform.kinematics import Kinematics
from freeform.lens import Lens
from freeform.settings import WIDE_H0, Shared

_MEASURED = 2.3
"""A rung measures the likelihood out to this many of its deviations."""
_TETHER_WIDTH = 1.5
_PUSHES = (2.2, 1.1, 0.5, 0.2)
_WIDEST_GAP = 1.5
"""Between two rungs' means, over the sum of their deviations."""
_FEWEST_MODELS, _MOST_MODELS = 2000, 20_000
_MARGIN = 1.5
_NO_TETHER = Tether(0.0, np.inf)


class Rung(NamedTuple):
    """Each model's ln H0, slope, set of amplitudes and, if that is weighed later, dispersion."""

    log_H0: Floats
    slopes: Integers
    sets: Integers
    speeds: Floats
    tether: Tether
    ess_share: float
    rhat_max: float
    converged: bool

    def log_tether(self, log_H0: Floats) -> Floats:
        return -(((np.exp(log_H0) - self.tether.centre) / self.tether.width) ** 2) / 2

    def end(self, side: int, deviations: float = _MEASURED) -> float:
        """In ln H0; `side` is -1 or 1."""
        return float(self.log_H0.mean() + side * deviations * self.log_H0.std())


def open_range(shared: Shared) -> tuple[float, float]:
    """H0's limits belong to the joint H0 alone, so a lens is followed well past them."""
    both = *shared.H0, *WIDE_H0
    return max(round(min(both) / _MARGIN), 1), min(round(max(both) * _MARGIN), 1000)


def weighed_later(lens: Lens) -> Dispersion | None:
    """A dispersion that measures the steepening must be kept apart from the images."""
    return Dispersion(lens) if lens.kinematics and lens.model.prior == "smooth" else None


def bare_kinematics(lens: Lens) -> Kinematics | None:
    """As they would be without kappa_ext."""
    if lens.kinematics is None or lens.kappa_ext is None:
        return lens.kinematics
    return lens.kinematics.without_sheet(lens.kappa_ext.mean, lens.kappa_ext.sigma)


def bare(lens: Lens, shared: Shared, *purpose: int) -> Lens:
    """The resolved lens as it is sampled, with a seed of its own for each purpose."""
    seeds = np.random.SeedSequence(
        lens.model.seed, spawn_key=(zlib.crc32(lens.name.encode()), *purpose)
    )
    settings = Sharing(lens, shared).broad.updated(
        H0=open_range(shared),
        models=int(np.clip(2 * shared.models, _FEWEST_MODELS, _MOST_MODELS)),
        chains=4,
        seed=int(seeds.generate_state(1)[0]),
    )
    kinematics = None if weighed_later(lens) else bare_kinematics(lens)
    return dataclasses.replace(lens, kappa_ext=None, kinematics=kinematics, model=settings)


def first_rung(
    lens: Lens, shared: Shared, gradient_is_open: bool, threads: int
) -> tuple[Rung, float | None, ArcFit | None]:
    """The lens's own ensemble, the gradient limit that suits it, and any fit to its arcs.

    Raises as `model` does.
    """
    changes: dict[str, Any] = {"gradient": "auto"} if gradient_is_open else {}
    asked = resolve(bare(lens, shared, 0).with_settings(**changes))
    ensemble, arcs = sampled(asked, (), gradient_is_open, threads)
    # `model` gives chains that did not converge the benefit of the doubt. A ladder on them is slow.
    if not ensemble.converged and (reasons := misfits(ensemble.lens, ensemble.posterior)):
        raise NoModelError(reasons)
    rung = _rung(lens, shared, ensemble, _NO_TETHER)
    if given := weighed_later(lens):
        speeds = rung.speeds * np.sqrt(1 - _some_kappa_ext(lens, rung.speeds.size))
        if reasons := unlikely_dispersion(given, speeds):
            raise NoModelError(reasons, advice=DISPERSION_ADVICE)
    return rung, ensemble.lens.model.gradient, arcs


def next_rung(
    lens: Lens, shared: Shared, last: Rung, number: int, arcs: ArcRows | None, threads: int
) -> Rung:
    """Rungs are numbered outwards from 0: negative below the lens's own H0, and positive above."""
    side, mean, spread = int(np.sign(number)), last.log_H0.mean(), last.log_H0.std()
    for push in _PUSHES:
        # The tether cancels the slope that the density would have there if it were a Gaussian.
        aim = np.exp(last.end(side, push))
        slope = -side * push / (spread * aim) + (aim - last.tether.centre) / last.tether.width**2
        width = _TETHER_WIDTH * spread * aim
        tether = Tether(float(aim - slope * width**2), float(width))
        ensemble = pose(bare(lens, shared, abs(number), side + 1), (), tether, arcs).sample(
            threads, False
        )
        rung = _rung(lens, shared, ensemble, tether)
        if abs(rung.log_H0.mean() - mean) <= _WIDEST_GAP * (spread + rung.log_H0.std()):
            return rung
    return rung._replace(converged=False)


def _rung(lens: Lens, shared: Shared, ensemble: Ensemble, tether: Tether) -> Rung:
    slopes, sets = Sharing(lens, shared).places(ensemble)
    checks = ensemble.ess_min / len(ensemble), ensemble.rhat_max, ensemble.converged
    speeds: Floats = np.empty(0)
    if given := weighed_later(lens):
        speeds = given.of_models(ensemble.posterior, ensemble.grid, ensemble.modes).ravel()
    return Rung(np.log(ensemble["H0"]), slopes, sets, speeds, tether, *checks)


def _some_kappa_ext(lens: Lens, count: int) -> Floats | float:
    if lens.kappa_ext is None:
        return 0
    draws = np.random.default_rng(0).normal(lens.kappa_ext.mean, lens.kappa_ext.sigma, count)
    return draws.clip(*kappa_ext_range(lens))
