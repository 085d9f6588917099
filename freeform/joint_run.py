"""The stages of a joint run. Each takes what is saved, and hands the rest to the workers."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from freeform.arrays import Floats, Integers, select
from freeform.ensemble import Ensemble
from freeform.errors import ExplainedError, FreeformError, InputError
from freeform.formats.saved_work import Outline, SavedWork, key_of
from freeform.inference import tasks
from freeform.inference.membership import Entry, settled
from freeform.inference.pooling import Pool, SharedDraws, Without, alone_percentiles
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
_LEAST_DISTINCT = 0.6


@dataclasses.dataclass(frozen=True)
class _Draws:
    """The models are `made` at these draws, and the result takes the `picks` among them."""

    made: SharedDraws
    picks: Integers
    reweighted_from: int = 0

    @functools.cached_property
    def key(self) -> str:
        return key_of([part.tolist() for part in self.made])

    @property
    def distinct_share(self) -> float:
        return np.unique(self.picks).size / self.picks.size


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
            draws = self._draws(pool)
            outlines = self._outlines(draws)
        places = np.argsort(self._order).tolist()
        share = draws.distinct_share
        members = tuple(self._member(at, outlines[at], withouts.get(at), share) for at in places)

        def fetch(place: int) -> Ensemble:
            return self._models(places[place], members[place], draws)

        posterior = self._posterior(select(draws.made, draws.picks))
        return JointEnsemble(self._shared, posterior, members, fetch, draws.reweighted_from)

    def _member(self, at: int, outline: Outline, without: Without | None, share: float) -> Member:
        survey = self._surveys[at]
        return Member(
            self._lenses[at].name,
            self._alone(at),
            without and without.pull,
            without and without.H0,
            min(
                outline.ess_min * share,
                *(rung.ess_share * self._shared.draws for rung in survey.rungs),
            ),
            max(outline.rhat_max, *(rung.rhat_max for rung in survey.rungs)),
            outline.converged and all(rung.converged for rung in survey.rungs),
            outline.shapes,
            survey.arcs.report.fault if survey.arcs else None,
        )

    def _alone(self, at: int) -> list[float]:
        return alone_percentiles(self._surveys[at].likelihood, self._shared, ALONE_SHARES).tolist()

    def _models(self, at: int, member: Member, draws: _Draws) -> Ensemble:
        """One lens's part of the result. If its saved models are gone, they are drawn again."""
        made = self._saved.models(key_of(self._keys[at], draws.key)) or tasks.models_at(
            self._lenses[at], self._shared, self._surveys[at], draws.made
        )
        picks = draws.picks if draws.reweighted_from else slice(None)
        return dataclasses.replace(
            made,
            posterior=tasks.by_chain(
                {key: made[key][picks] for key in made.posterior}, self._shared
            ),
            ess_min=member.ess_min,
            rhat_max=member.rhat_max,
            converged=member.converged,
            defaulted=self._entries[at].request.defaulted,
            joined=len(self._entries),
        )

    def _pool(self) -> tuple[Pool, dict[int, Without]]:
        """Lengthen the ladders until each reaches the joint H0, with any one lens left out, too."""
        self._survey(dict.fromkeys(range(len(self._lenses)), (0, 0)), "Each lens")
        pool = Pool(
            self._lenses, [s.likelihood for _, s in sorted(self._surveys.items())], self._shared
        )
        while True:
            needed = pool.marginal.ends((0.025, 0.975))
            withouts = []
            if not (longer := self._longer(pool, needed)) and len(self._lenses) > 1:
                withouts = pool.leave_each_out()
                ends = np.log([(without.H0["low"], without.H0["high"]) for without in withouts])
                longer = self._longer(pool, _of_the_others(ends), is_needed=False)
            if not longer:
                return pool, dict(enumerate(withouts))
            self._survey(longer, "Following tails")
            pool.replace({at: self._surveys[at].likelihood for at in longer})

    def _longer(
        self, pool: Pool, log_H0: Floats, is_needed: bool = True
    ) -> dict[int, tuple[int, int]]:
        """The new extents of the ladders that fall short of these ends, shaped ([lens,] 2)."""
        reaches = np.array([likelihood.reach for likelihood in pool.likelihoods])
        shifts = np.percentile(pool.shifts, [25, 75], axis=1).T
        is_short = (log_H0 + shifts - reaches) * (-1, 1) > 0
        longer = {}
        for at in np.flatnonzero(is_short.any(axis=1)).tolist():
            extent = np.add(self._surveys[at].extent, is_short[at]).tolist()
            if max(extent) <= _MOST_RUNGS:
                longer[at] = tuple(extent)
            elif is_needed:
                raise self._too_far()
        return longer

    def _too_far(self) -> ExplainedError:
        far = [
            at for at, own in sorted(self._surveys.items()) if 2 * max(own.extent) >= _MOST_RUNGS
        ]
        own = [f"{self._entries[at].label} (alone {self._alone(at)[2]:.1f})" for at in far]
        low, high = self._shared.H0
        advice = (
            f"no H0 from {low:g} to {high:g} fits all the lenses. These would have to move far "
            f"beyond their errors: {listed(own)}. Check their delays and redshifts."
        )
        return ExplainedError([self._lenses[at].name for at in far], advice=advice)

    def _survey(self, extents: dict[int, tuple[int, int]], doing: str) -> None:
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

        self._work(tasks.survey, missing, keep, doing)

    def _draws(self, pool: Pool) -> _Draws:
        """A lens more changes the posterior little, so a saved run's draws can be resampled."""
        own = set(self._keys)
        earlier = [
            run
            for run in self._saved.earlier_draws(self._run)
            if len(run[0]) >= _FEWEST_TO_REWEIGHT and own.issuperset(run[0])
        ]
        if earlier:
            keys, made, density = max(earlier, key=lambda run: len(run[0]))
            draws = _Draws(made, _resampled(made.H0, pool.log_density(made) - density), len(keys))
            if len(keys) < len(own) and draws.distinct_share >= _LEAST_DISTINCT:
                return draws
        made = pool.draw(np.random.default_rng(self._shared.seed))
        self._saved.keep_draws(self._run, self._keys, made, pool.log_density(made))
        return _Draws(made, np.arange(made.H0.size))

    def _outlines(self, draws: _Draws) -> dict[int, Outline]:
        """Draw and save the models that are missing."""
        keys = [key_of(key, draws.key) for key in self._keys]
        outlines = {at: found for at, key in enumerate(keys) if (found := self._saved.outline(key))}

        def keep(at: int, ensemble: Ensemble) -> None:
            self._saved.keep_models(keys[at], ensemble)
            outlines[at] = Outline.of(ensemble)

        missing = {at: (own, draws.made) for at, own in self._surveys.items() if at not in outlines}
        self._work(tasks.models_at, missing, keep, "Joint models")
        return outlines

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
            raise ExplainedError([self._lenses[at].name for at in sorted(errors)], advice=text)

    def _posterior(self, draws: SharedDraws) -> dict[str, Floats]:
        shared = self._shared
        flat = {"H0": draws.H0, "H0_statistical": draws.H0_statistical}
        if shared.Om_is_free:
            flat["Om"] = draws.Om
        if shared.prior == "smooth":
            flat["mean_slope_factor"] = np.exp(draws.steepening)
            flat["amplitude"] = amplitude_sets(self._lenses[0].model)[draws.sets]
        return tasks.by_chain(flat, shared)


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
