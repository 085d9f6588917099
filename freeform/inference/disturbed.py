"""Tell a lens that the gradient prior does not describe, such as a merger.

Forced into that prior, its models agree on a contorted shape, and H0 comes out tight and wrong.
"""

from freeform.constraints import priors
from freeform.inference.arc_problem import ArcRows
from freeform.inference.defaults import pose, resolve
from freeform.inference.problem import Problem
from freeform.inference.smooth import QUICK_LOOK, SmoothProblem

DISTURBED_GRADIENT = 90
_CLEARLY_ENOUGH, _TOO_FEW = 0.1, 0.02
_DRAWS = 2000


def eased(problem: Problem, arcs: ArcRows | None = None) -> Problem:
    """The same problem, with a wider limit if nearly all lenses that fit break the gradient's."""
    lens = problem.lens
    if not isinstance(problem, SmoothProblem) or lens.model.symmetric:
        return problem
    if _share(problem, QUICK_LOOK) > _CLEARLY_ENOUGH:
        return problem
    # On one grid, so that the answer does not depend on the user's.
    usual = pose(resolve(lens.with_settings(rp=8, sp=1, radius=None, models=1)), arcs=arcs)
    assert isinstance(usual, SmoothProblem)
    if _share(usual, _DRAWS) >= _TOO_FEW:
        return problem
    return pose(lens.with_settings(gradient=DISTURBED_GRADIENT), problem.user_priors, arcs=arcs)


def _share(problem: SmoothProblem, count: int) -> float:
    rows = priors.gradient(problem.grid, problem.lens.model.gradient or DISTURBED_GRADIENT)
    return float(problem.meets([rows], count).mean())
