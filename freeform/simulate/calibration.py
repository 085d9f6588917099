"""Model many lenses, a process to a core, and keep only each one's score."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from freeform.errors import FreeformError, InputError, NoModelError
from freeform.inference import model
from freeform.lens import Lens
from freeform.simulate.scores import Score
from freeform.workers import Workers


class Trial(NamedTuple):
    """A lens, or the means for a worker to make it, and the file that it came from."""

    lens: Lens | Callable[[], Lens]
    path: str | None = None


def run_trials(
    trials: Sequence[Trial],
    truth: float,
    seed: int,
    settings: dict[str, Any],
    threads: int | None = None,
    progress: bool = False,
) -> list[Score]:
    """The scores depend on the seed, never on `threads` (default: all cores)."""
    for lens, path in trials:
        if isinstance(lens, Lens) and not lens.all_delays:
            raise InputError(f"{path or lens.name}: delays: there are none, so H0 is not measured")
    seeds = np.random.default_rng(seed).integers(2**31, size=len(trials)).tolist()
    runs = [(one, truth, settings | {"seed": own}) for one, own in zip(trials, seeds, strict=True)]
    scores = {}
    with Workers(threads, progress=progress) as workers:
        for at, outcome in workers.each(_score, runs, "Modelling"):
            if isinstance(outcome, FreeformError):
                raise outcome
            scores[at] = outcome
    return [scores[at] for at in range(len(runs))]


def _score(trial: Trial, truth: float, settings: dict[str, Any], threads: int) -> Score:
    lens = trial.lens if isinstance(trial.lens, Lens) else trial.lens()
    images = int(lens.sources[0].is_outer.sum())
    prior = lens.model.updated(prior=settings.get("prior", lens.model.prior)).prior
    score = Score(lens.name, images, prior)
    try:
        ensemble = model(lens, threads=threads, **settings)
        assert ensemble.H0 is not None
        return score.measured(ensemble.H0, truth, ensemble.converged)
    except NoModelError:
        return score
    except InputError as error:
        raise InputError(f"{trial.path or lens.name}: {error}") from None
