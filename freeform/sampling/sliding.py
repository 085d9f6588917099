"""One draw from each of many parallel slices, by a chain that slides from one to the next."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from freeform.arrays import Floats
from freeform.sampling.billiard import SlidingChain
from freeform.sampling.polytope import EmptyPolytopeError, NormalRatios, Polytope
from freeform.sampling.reduction import reduce
from freeform.sampling.sampler import (
    FEWEST_IN_ALL,
    MAX_THINNING,
    WARM_UP,
    Samples,
    judge,
    laid_out,
    one_blas_thread,
)

_SWEEPS = 8
_PATIENCE = 3000


class Slider(Protocol):
    value: float
    """Of the variable that is held."""

    def slide(self, value: float) -> bool:
        """Carry the point to this slice; if it would cross a wall, stay and say so."""

    def move(self, index: int, thinning: int) -> Floats:
        """Walk within the slice, under the weight of draw number `index`."""


def sliced(polytope: Polytope, variable: int, value: float) -> Polytope:
    """Its last equality holds the variable at the value."""
    row = sparse.eye_array(1, polytope.variables, k=variable)
    A_eq = sparse.vstack([polytope.A_eq, row])
    return Polytope(polytope.A, polytope.b, A_eq, np.append(polytope.b_eq, value))


def sample_slices(
    polytope: Polytope,
    variable: int,
    values: Floats,
    seed: int | None = None,
    weight: NormalRatios | None = None,
) -> Samples:
    """For each value, a draw given that the variable has it. The draws are shaped (value, x)."""
    middle = float(np.median(values))
    with one_blas_thread():
        first = sliced(polytope, variable, middle)
        table = laid_out(first, reduce(first), weight)
        chain = SlidingChain(table, np.random.SeedSequence(seed), first.A_eq, middle)
        return sweep(chain, values, MAX_THINNING)


def sweep(slider: Slider, values: Floats, max_thinning: int) -> Samples:
    """Visit the values in order, so that each slide is tiny; thin until draws are independent."""
    count = -(-max(values.size, FEWEST_IN_ALL) // _SWEEPS) * _SWEEPS
    wanted = np.arange(count) % values.size
    neighbours = wanted[np.argsort(values[wanted], kind="stable")].reshape(-1, _SWEEPS)
    # Dealt out in order, one sweep's values would always lie above another's.
    route = _turned(np.random.default_rng(0).permuted(neighbours, axis=1).T).ravel()
    slider.move(route[0], WARM_UP)
    thinning = 1
    while True:
        draws = np.array([_draw(slider, values[at], at, thinning) for at in route.tolist()])
        contrasts = _contrasts(draws, values[route])
        ess, rhat, converged = judge(contrasts)
        if converged or 2 * thinning > max_thinning:
            first_visits = np.unique(route, return_index=True)[1]
            ess = np.minimum(ess * count / contrasts[..., 0].size, values.size)
            return Samples(draws[first_visits], ess, rhat, thinning, converged)
        thinning *= 2


def _draw(slider: Slider, value: float, index: int, thinning: int) -> Floats:
    """Where a wall is in the way, creep: slide part of the way, walk clear, and go on."""
    stride = np.inf
    for _ in range(_PATIENCE):
        gap = value - slider.value
        stride = min(stride, abs(gap))
        arrives = stride == abs(gap)
        if not slider.slide(value if arrives else slider.value + np.copysign(stride, gap)):
            stride /= 2
        elif arrives:
            return slider.move(index, thinning)
        else:
            stride *= 2
        slider.move(index, 1)
    raise EmptyPolytopeError(f"the slice at {value:g} has no room")


def _contrasts(draws: Floats, values: Floats) -> Floats:
    """Sums and differences of the sweeps, in which any trend cancels: (chain, draw, variable).

    A chain is one up and one down, so that its halves are alike, as R-hat needs.
    """
    line = np.linalg.qr(np.vander(values, 2))[0]
    rest = draws - line @ (line.T @ draws)
    # What is left of a variable that the value fixes is round-off.
    rest = rest[:, rest.std(axis=0) > 1e-9 * np.abs(draws).max(axis=0)]
    sweeps = _turned(rest.reshape(_SWEEPS, -1, rest.shape[1]))
    contrasts = _turned(np.tensordot(linalg.hadamard(_SWEEPS)[2:], sweeps, 1))
    return contrasts.reshape(len(contrasts) // 2, -1, rest.shape[1])


def _turned(sweeps: NDArray[Any]) -> NDArray[Any]:
    """With every second one reversed."""
    turned = sweeps.copy()
    turned[1::2] = sweeps[1::2, ::-1]
    return turned
