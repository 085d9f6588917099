"""The stages of a joint run. Each takes what is saved, and hands the rest to the workers."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from freeform.arrays import Floats, Integers, select
from freeform.ensemble import Ensemble
from freeform.errors import ExplainedError, FreeformError, InputError
from freeform.formats.saved_work import SavedWork, key_of
from freeform.inference import tasks
from freeform.inference.ladder import open_range
from freeform.inference.pooling import Pool, SharedDraws, Without, alone_percentiles
from freeform.inference.sample_checks import Entry, settled
from freeform.inference.sharing import amplitude_sets
from freeform.joint_ensemble import ALONE_SHARES, JointEnsemble, Member
from freeform.names import listed
from freeform.sampling.sampler import one_blas_thread
from freeform.schema import plain
from freeform.settings import Shared
from freeform.workers import Workers

_MOST_RUNGS = 12
"""On one side; that is about 20 deviations."""
_FEWEST_TO_REWEIGHT = 20
"""With fewer lenses, drawing every model anew takes only seconds."""
_LEAST_DISTINCT = 0.85


class JointRun:
    def __init__(
        self, entries: Sequence[Entry], shared: Shared, saved: SavedWork, workers: Workers
    ) -> None:
        self._shared, self._saved, self._workers = shared, saved, workers
        # Sorted, so that the result does not depend on the order of the files.
        self._order = np.argsort([entry.lens.name for entry in entries]).tolist()
        self._entries = [entries[at] for at in self._order]
        self._lenses = [settled(entry, shared) for entry in self._entries]
        self._run = key_of(plain(shared))
        self._keys = [
            key_of(self._run, plain(lens), entry.request.gradient_is_open)
            for lens, entry in zip(self._lenses, self._entries, strict=True)
        ]
        self._surveys: dict[int, tasks.Survey] = {}

    def finish(self) -> JointEnsemble:
        with one_blas_thread():
            pool, withouts = self._pool()
            draws, picks, reweighted_from = self._draws(pool)
            keys, checks = self._models(draws)
        shared, entries, saved = self._shared, self._entries, self._saved
        places = np.argsort(self._order).tolist()
        distinct = np.unique(picks).size / picks.size

        def member(at: int) -> Member:
            ess, rhat, converged, shapes = checks[at]
            survey, without = self._surveys[at], withouts[at] if withouts else None
            return Member(
                entries[at].lens.name,
                tuple(alone_percentiles(survey.likelihood, shared, ALONE_SHARES).tolist()),
                without and without.pull,
                without and without.H0,
                ess * distinct,
                rhat,
                converged and all(rung.converged for rung in survey.rungs),
                shapes,
            )

        members = tuple(map(member, places))

        def fetch(place: int) -> Ensemble:
            at, own = places[place], members[place]
            if (drawn := saved.models(keys[at])) is None:
                raise InputError(f"cache: the models of {own.name} are gone; run it again")
            return dataclasses.replace(
                drawn,
                posterior={
                    key: _by_chain(drawn[key][picks], shared) if reweighted_from else values
                    for key, values in drawn.posterior.items()
                },
                ess_min=own.ess_min,
                converged=own.converged,
                defaulted=entries[at].request.defaulted,
                joined=len(entries),
            )

        posterior = self._posterior(select(draws, picks))
        return JointEnsemble(shared, posterior, members, fetch, reweighted_from)

    def _pool(self) -> tuple[Pool, list[Without]]:
        """Lengthen the ladders until each reaches the joint H0, with any one lens left out, too."""
        self._survey(dict.fromkeys(range(len(self._lenses)), (0, 0)))
        pool = Pool(
            self._lenses, [s.likelihood for _, s in sorted(self._surveys.items())], self._shared
        )
        while True:
            needed = np.percentile(pool.marginal.points()[0], [2.5, 97.5])
            withouts = []
            if not (longer := self._longer(pool, needed)) and len(self._lenses) > 1:
                withouts = pool.leave_each_out()
                ends = np.log([(without.H0["low"], without.H0["high"]) for without in withouts])
                longer = self._longer(pool, _of_the_others(ends), is_needed=False)
            if not longer:
                return pool, withouts
            self._survey(longer)
            pool.replace({at: self._surveys[at].likelihood for at in longer})

    def _longer(
        self, pool: Pool, log_H0: Floats, is_needed: bool = True
    ) -> dict[int, tuple[int, int]]:
        """The new extents of the ladders that fall short of these ends, shaped ([lens,] 2)."""
        reaches = np.array([likelihood.reach for likelihood in pool.likelihoods])
        shifts = np.percentile(pool.shifts, [25, 75], axis=1).T
        is_short = (log_H0 + shifts - reaches) * (-1, 1) > 0
        longer, stuck = {}, []
        for at in np.flatnonzero(is_short.any(axis=1)).tolist():
            extent = np.add(self._surveys[at].extent, is_short[at]).tolist()
            if max(extent) <= _MOST_RUNGS:
                longer[at] = tuple(extent)
            elif is_needed:
                stuck.append(at)
        if stuck:
            raise ExplainedError(advice=self._too_far(stuck))
        return longer

    def _too_far(self, stuck: list[int]) -> str:
        wide = dataclasses.replace(self._shared, H0=open_range(self._shared))
        alone = [alone_percentiles(self._surveys[at].likelihood, wide, [0.5])[0] for at in stuck]
        own = [
            f"{self._entries[at].label} (alone {H0:.1f})"
            for at, H0 in zip(stuck, alone, strict=True)
        ]
        low, high = self._shared.H0
        return (
            f"no H0 from {low:g} to {high:g} fits all the lenses. These would have to move by over "
            f"20 times their errors: {listed(own)}. Check their delays and redshifts."
        )

    def _survey(self, extents: dict[int, tuple[int, int]]) -> None:
        keys, missing = {at: key_of(self._keys[at], extents[at]) for at in extents}, {}
        for at, key in keys.items():
            if (found := self._saved.survey(key)) is not None:
                self._surveys[at] = found
            else:
                missing[at] = (
                    self._entries[at].request.gradient_is_open,
                    self._surveys.get(at),
                    extents[at],
                )

        def keep(at: int, survey: tasks.Survey) -> None:
            self._saved.keep_survey(keys[at], survey)
            self._surveys[at] = survey

        doing = (
            "Following tails" if self._surveys and any(map(any, extents.values())) else "Each lens"
        )
        self._work(tasks.survey, missing, keep, doing)

    def _draws(self, pool: Pool) -> tuple[SharedDraws, Integers, int]:
        """The draws to make models at, which to use, and the size of any run that made them.

        A lens more changes the posterior little, so a saved run's draws can be resampled.
        """
        earlier = [
            run
            for run in self._saved.earlier_draws(self._run)
            if len(run[0]) >= _FEWEST_TO_REWEIGHT and set(run[0]) <= set(self._keys)
        ]
        if earlier:
            keys, draws, density = max(earlier, key=lambda run: len(run[0]))
            picks = _resampled(draws.H0, pool.log_density(draws) - density)
            if (
                len(keys) < len(self._keys)
                and np.unique(picks).size >= _LEAST_DISTINCT * picks.size
            ):
                return draws, picks, len(keys)
        draws = pool.draw(np.random.default_rng(self._shared.seed))
        self._saved.keep_draws(self._run, self._keys, draws, pool.log_density(draws))
        return draws, np.arange(draws.H0.size), 0

    def _models(self, draws: SharedDraws) -> tuple[list[str], dict[int, tuple[Any, ...]]]:
        """Where each lens's models are saved, and their checks and shapes."""
        drawn = key_of([part.tolist() for part in draws])
        keys, checks, missing = [key_of(key, drawn) for key in self._keys], {}, {}

        def note(at: int, ensemble: Ensemble) -> None:
            shapes = {key: values.shape[2:] for key, values in ensemble.posterior.items()}
            checks[at] = ensemble.ess_min, ensemble.rhat_max, ensemble.converged, shapes

        def keep(at: int, ensemble: Ensemble) -> None:
            self._saved.keep_models(keys[at], ensemble)
            note(at, ensemble)

        for at, key in enumerate(keys):
            if (found := self._saved.models(key)) is not None:
                note(at, found)
            else:
                missing[at] = self._surveys[at], draws
        self._work(tasks.models_at, missing, keep, "Joint models")
        return keys, checks

    def _work(
        self,
        job: Callable[..., Any],
        arguments: dict[int, tuple[Any, ...]],
        keep: Callable[[int, Any], None],
        doing: str,
    ) -> None:
        """Do every job, and only then report all that failed, so that no work is lost."""
        places, errors = list(arguments), {}
        jobs = [(self._lenses[at], self._shared, *arguments[at]) for at in places]
        for number, outcome in self._workers.each(job, jobs, doing):
            if isinstance(outcome, FreeformError):
                errors[places[number]] = outcome
            else:
                keep(places[number], outcome)
        text = "\n".join(f"{self._entries[at].label}: {errors[at]}" for at in sorted(errors))
        if any(isinstance(error, InputError) for error in errors.values()):
            raise InputError(text)
        if errors:
            raise ExplainedError(advice=text)

    def _posterior(self, draws: SharedDraws) -> dict[str, Floats]:
        shared = self._shared
        flat = {"H0": draws.H0, "H0_statistical": draws.H0_statistical}
        if shared.Om_is_free:
            flat["Om"] = draws.Om
        if shared.prior == "smooth":
            flat["mean_slope_factor"] = np.exp(draws.steepness)
            flat["amplitude"] = amplitude_sets(self._lenses[0].model)[draws.sets]
        return {key: _by_chain(values, shared) for key, values in flat.items()}


def _by_chain(values: Floats, shared: Shared) -> Floats:
    return values.reshape(shared.chains, -1, *values.shape[1:])


def _of_the_others(ends: Floats) -> Floats:
    """For each lens, the lowest low and the highest high among the other rows."""
    signed = ends * (-1, 1)
    second, first = np.sort(signed, axis=0)[-2:]
    return np.where(signed == first, second, first) * (-1, 1)


def _resampled(H0: Floats, log_weights: Floats) -> Integers:
    """Systematic resampling, in order of H0 so that its percentiles gain no noise."""
    order = np.argsort(H0)
    below = np.cumsum(np.exp(log_weights[order] - log_weights.max()))
    return np.sort(order[np.searchsorted(below / below[-1], (np.arange(H0.size) + 0.5) / H0.size)])
