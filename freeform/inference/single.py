"""Model one lens."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from freeform.constraints import Prior, Rows
from freeform.ensemble import Ensemble
from freeform.errors import InputError
from freeform.inference.conflict import diagnose
from freeform.inference.defaults import pose, request, resolve
from freeform.inference.disturbed import DISTURBED_GRADIENT, is_disturbed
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
    with one_blas_thread():
        problem = pose(lens, priors)
        if asked.gradient_is_open and is_disturbed(problem):
            lens = lens.with_settings(gradient=DISTURBED_GRADIENT)
            problem = pose(lens, priors)
        ensemble = _sample(problem, threads, progress)
        if ensemble.converged and (reasons := misfits(lens, ensemble.posterior)):
            raise diagnose(problem, reasons)
    return dataclasses.replace(ensemble, defaulted=asked.defaulted)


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
