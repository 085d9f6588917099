"""Model one lens."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from freeform.constraints import Prior, Rows
from freeform.ensemble import Ensemble
from freeform.errors import InputError
from freeform.imaging.halves import helped
from freeform.inference.arc_fit import ArcFit, fit_arcs
from freeform.inference.arc_problem import ArcRows
from freeform.inference.conflict import diagnose
from freeform.inference.defaults import pose, request, resolve
from freeform.inference.disturbed import eased
from freeform.inference.misfit import misfits
from freeform.inference.problem import Problem
from freeform.lens import Lens
from freeform.mass import Grid
from freeform.sampling import EmptyPolytopeError, PolytopeError, UnboundedPolytopeError
from freeform.sampling.sampler import one_blas_thread

_MAX_THREADS = 1024


def model(
    lens: Lens | Ensemble,
    *,
    priors: Prior | Sequence[Prior] = (),
    threads: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> Ensemble:
    """Draw an ensemble of models that fit the lens; given an ensemble, repeat its run.

    `settings` are keys of the lens file's `model` block, and win over it. `priors` adds linear
    priors of your own. Check the result's `converged`. Raises InputError or NoModelError.
    """
    priors = [priors] if callable(priors) or isinstance(priors, Rows) else list(priors)
    earlier = lens if isinstance(lens, Ensemble) else None
    if earlier is not None:
        priors, lens = [*earlier.priors, *priors], earlier.lens
    if not isinstance(lens, Lens):
        raise InputError(f"model needs a Lens, not {type(lens).__name__}; use freeform.read first")
    if threads is not None and not 1 <= threads <= _MAX_THREADS:
        raise InputError(f"threads: must be from 1 to {_MAX_THREADS} (found {threads})")
    asked = request(lens, settings, earlier.defaulted if earlier else ())
    lens = resolve(asked.lens)
    if earlier is not None and earlier.priors and earlier.grid != Grid.of(lens.model):
        raise InputError("the grid cannot change: this result has priors written for its own")
    ensemble, _ = sampled(lens, priors, asked.gradient_is_open, threads, progress)
    return dataclasses.replace(ensemble, defaulted=asked.defaulted)


def sampled(
    lens: Lens,
    priors: Sequence[Prior],
    gradient_is_open: bool,
    threads: int | None,
    progress: bool = False,
) -> tuple[Ensemble, ArcFit | None]:
    """Of a resolved lens. The points come first, so that a fault in them is found at once."""

    def posed(arcs: ArcRows | None) -> Problem:
        problem = pose(lens, priors, arcs=arcs)
        return eased(problem, arcs) if gradient_is_open else problem

    with one_blas_thread():
        problem = posed(None)
        ensemble = _sample(problem, threads, progress and not lens.fits_arcs)
        if ensemble.converged and (reasons := misfits(problem.lens, ensemble.posterior)):
            raise diagnose(problem, reasons)
        if not lens.fits_arcs:
            return ensemble, None
        bar = tqdm(
            desc="Fitting the arcs", unit=" steps", leave=False, disable=not progress or None
        )
        with bar, helped(threads != 1):
            fit = fit_arcs(lens, bar.update)
        if not fit.report.fault:
            outcome = _with_arcs(posed(fit.rows), fit, threads, progress)
            if isinstance(outcome, Ensemble):
                return dataclasses.replace(outcome, arcs=fit.report), fit
            fit = fit.failed(f"the lenses that fit the arcs {outcome}")
    return dataclasses.replace(ensemble, arcs=fit.report, converged=False), fit


def _with_arcs(
    problem: Problem, fit: ArcFit, threads: int | None, progress: bool
) -> Ensemble | str:
    """The models; or else what is wrong with them, though not with those of the points alone."""
    try:
        rough = problem.rough_posterior()
        if rough is not None and (doubt := fit.doubts(problem.lens, rough)):
            return doubt
        return problem.sample(threads, progress)
    except EmptyPolytopeError:
        return "break the priors, or the images' parities or order"


def _sample(problem: Problem, threads: int | None, progress: bool) -> Ensemble:
    """Sample, and put any failure in the user's terms."""
    settings = problem.lens.model
    if reasons := problem.contradictions():
        raise diagnose(problem, reasons)
    try:
        return problem.sample(threads, progress)
    except EmptyPolytopeError:
        raise diagnose(problem) from None
    except UnboundedPolytopeError:
        keys = ("positivity", "neighbour", "gradient", "monotonic", "elongation")
        off = [key for key in keys if getattr(settings, key) is None]
        raise InputError(
            f"{', '.join(off) or 'model'}: these settings leave the mass unbounded, so no "
            "ensemble exists; turn on or tighten a prior, or limit enclosed_mass"
        ) from None
    except PolytopeError as error:
        raise InputError(f"model: {error}") from None
