"""H0 from ensembles of tiles: by freeform's defaults, and as by the challenge's free-form team."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from typing import Any

from freeform.analysis.best import keep_best
from freeform.analysis.unseen import makes_unseen
from freeform.arrays import Floats
from freeform.challenge.methods.choices import Choices
from freeform.challenge.methods.results import Context, Results, summarised
from freeform.challenge.observation import Observation
from freeform.ensemble import Ensemble
from freeform.errors import ExplainedError, FreeformError, NoModelError
from freeform.formats.entry import Estimate
from freeform.inference import model
from freeform.joining import joint
from freeform.joint_ensemble import JointEnsemble, Member
from freeform.lens import Lens

_H0, _WITHIN, _GROUP = (50, 90), 0.25, 4
_PRESSED = 1.5
_UNCONVERGED = "the chains did not converge"

type _Found = dict[str, Estimate | FreeformError]


def default(observations: list[Observation], context: Context) -> Results:
    """The smooth prior, with the arcs, the dispersion and kappa_ext; and their joint H0."""
    found: _Found = {}
    choices = context.choices
    lenses = [own.lens.with_settings(rp=choices.rp, sp=choices.sp) for own in observations]
    with tempfile.TemporaryDirectory() as cache:
        how = choices.seed, found, context.threads, context.progress, cache
        result = _joined(lenses, *how)
        members = result.members if result else ()
        found |= {member.name: _own(member) for member in members}
        results = Results.of(found).within(choices.cutoff)
        if len(kept := results.successes) < len(members):
            result = _joined([lens for lens in lenses if lens.name in kept], *how)
    faults = {own.name: own.arc_fault for own in members if own.arc_fault}
    notes = {name: f"by its points alone; in its frame, {fault}" for name, fault in faults.items()}
    overall = Estimate("", *summarised(result.H0, "median")) if result else results.overall
    return replace(results, notes={**notes, **results.notes}, overall=overall)


def single(observations: list[Observation], context: Context) -> Results:
    found = context.each(_alone, observations, context.choices)
    return Results.of(found).within(context.choices.cutoff).averaged()


def groups(observations: list[Observation], context: Context, is_filtered: bool = False) -> Results:
    """Each lens takes the H0 of its group."""
    tasks = [
        (some, context.choices, is_filtered) for some in batched(observations, _GROUP, strict=False)
    ]
    found: _Found = {}
    firsts = []
    for _, own in sorted(context.workers.each(_together, tasks, "Fitting")):
        if isinstance(own, FreeformError):
            raise own
        found |= own
        firsts += [name for name, one in own.items() if isinstance(one, Estimate)][:1]
    return Results.of(found).within(context.choices.cutoff).averaged(firsts)


def filtered(observations: list[Observation], context: Context) -> Results:
    return groups(observations, context, is_filtered=True)


def cleanest(observations: list[Observation], context: Context) -> Results:
    """One group: the lenses whose models least often make an image that nobody saw."""
    shares = context.each(_unclean_share, observations, context.choices)
    known = {name: share for name, share in shares.items() if isinstance(share, float)}
    # A double's few constraints seldom spoil a surface, but that is no merit.
    ranked = sorted(
        (own for own in observations if own.lens.name in known),
        key=lambda own: (not own.lens.sources[0].is_quad, known[own.lens.name]),
    )
    passed = ExplainedError(advice=f"not among the {_GROUP} with the cleanest arrival surfaces")
    rest = {name: own if isinstance(own, FreeformError) else passed for name, own in shares.items()}
    return Results.of(rest).updated(groups(ranked[:_GROUP], context), shares)


def _own(member: Member) -> Estimate | FreeformError:
    if not (member.converged or member.arc_fault):
        return ExplainedError(advice=_UNCONVERGED)
    _, low, median, high, _ = member.H0_alone
    return Estimate("", median, (high - low) / 2)


def _classic(observation: Observation, choices: Choices) -> Lens:
    """With exact positions, hard limits on the delays, and nothing else."""
    lens = observation.lens
    delays = tuple(replace(delay, sigma=None, within=_WITHIN) for delay in lens.delays)
    bare = dict.fromkeys(("position_sigma", "centre_sigma", "kappa_ext", "kinematics"))
    lens = replace(lens, delays=delays, **bare)  # type: ignore[arg-type]
    return lens.with_settings(prior="uniform", H0=_H0, rp=choices.rp, sp=choices.sp)


def _models(observation: Observation, choices: Choices, threads: int, **settings: Any) -> Ensemble:
    ensemble = model(_classic(observation, choices), seed=choices.seed, threads=threads, **settings)
    if not ensemble.converged:
        raise ExplainedError(advice=_UNCONVERGED)
    return ensemble


def _alone(observation: Observation, choices: Choices, threads: int) -> Estimate | FreeformError:
    return _estimate(_models(observation, choices, threads)["H0"], choices.summary)


def _unclean_share(observation: Observation, choices: Choices, threads: int) -> float:
    return float(makes_unseen(_models(observation, choices, threads, models=400)).mean())


def _together(
    observations: Sequence[Observation], choices: Choices, is_filtered: bool, threads: int
) -> _Found:
    found: _Found = {}
    with tempfile.TemporaryDirectory() as cache:
        lenses = [_classic(own, choices) for own in observations]
        if result := _joined(lenses, choices.seed, found, threads, False, cache):
            draws = (keep_best(result) if is_filtered else result).H0
            stuck, value = ExplainedError(advice=_UNCONVERGED), _estimate(draws, choices.summary)
            found |= dict.fromkeys(result.names, value if result.converged else stuck)
    return found


def _joined(
    lenses: list[Lens], seed: int, found: _Found, threads: int | None, progress: bool, cache: str
) -> JointEnsemble | None:
    """Of the lenses that have models. The others' errors go into `found`."""
    while lenses:
        try:
            return joint(lenses, seed=seed, cache=cache, threads=threads, progress=progress)
        except NoModelError as error:
            names = {lens.name for lens in lenses}
            faulty = names.intersection(error.conflict) or names
            found |= dict.fromkeys(faulty, ExplainedError(advice="no model fits"))
            lenses = [lens for lens in lenses if lens.name not in faulty]
    return None


def _estimate(draws: Floats, summary: str) -> Estimate | FreeformError:
    # Models that are pressed against a limit would pass for a precise measurement.
    for limit in _H0:
        if abs(draws.mean() - limit) < _PRESSED:
            return ExplainedError(advice=f"its models pile up at the limit of H0 = {limit}")
    return Estimate("", *summarised(draws, summary))
