"""Model one lens."""

import math
from collections.abc import Sequence
from typing import Any

from freeform.constraints import Prior
from freeform.ensemble import Ensemble
from freeform.errors import InputError
from freeform.inference.defaults import resolve
from freeform.inference.problem import Problem
from freeform.lens import Lens
from freeform.sampling import EmptyPolytopeError, UnboundedPolytopeError, sample
from freeform.sampling.sampler import one_blas_thread


def model(
    lens: Lens | Ensemble,
    *,
    priors: Sequence[Prior] = (),
    threads: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> Ensemble:
    """Draw an ensemble of models that fit the lens; given an ensemble, repeat its run.

    `settings` are keys of the lens file's `model` block, and win over it. `priors` adds linear
    priors of your own. Check the result's `converged`. Raises InputError or NoModelError.
    """
    if isinstance(lens, Ensemble):
        lens, priors = lens.lens, [*lens.priors, *priors]
    if not isinstance(lens, Lens):
        raise InputError(f"model needs a Lens, not {type(lens).__name__}; use freeform.read first")
    if threads is not None and threads < 1:
        raise InputError(f"threads: must be at least 1 (found {threads})")
    lens = resolve(lens.with_settings(**settings))
    chains = lens.model.chains or 1
    with one_blas_thread():
        problem = Problem(lens, priors)
        try:
            samples = sample(
                problem.polytope,
                draws=math.ceil(lens.model.models / chains),
                chains=chains,
                seed=lens.model.seed,
                weight=problem.weight(),
                threads=threads,
                progress=progress,
            )
        except EmptyPolytopeError:
            from freeform.inference.conflict import diagnose

            raise diagnose(problem, priors) from None
        except UnboundedPolytopeError:
            keys = ("positivity", "neighbour", "gradient", "monotonic", "elongation")
            off = [key for key in keys if getattr(lens.model, key) is None]
            raise InputError(
                f"{', '.join(off) or 'model'}: these settings leave the mass unbounded, so no "
                "ensemble exists; turn on or tighten a prior, or limit enclosed_mass"
            ) from None
        posterior = problem.posterior(samples.draws)
    return Ensemble(
        lens, posterior, samples.ess_min, samples.rhat_max, samples.converged, problem.user_rows
    )
