"""Find the lens that fits the arcs, and their Gaussian likelihood about it, by Gauss-Newton."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from freeform.arc_report import ArcReport
from freeform.arrays import Complexes, Floats, slices
from freeform.imaging import scoring
from freeform.imaging.alignment import Aligned, aligned
from freeform.imaging.descent import Descent, best_measured
from freeform.imaging.scene import MOST_PIXELS
from freeform.inference.arc_problem import ArcProblem, ArcRows, Lenses
from freeform.inference.arc_rays import RayBasis
from freeform.inference.misfit import misfits
from freeform.inference.population import levels_of
from freeform.lens import Lens

_TYPICAL, _SEARCHED, _AT_ONCE = 200, 600, 100
"""Numbers of lenses: for a mean, for a search, and in memory."""
_UNEVEN, _EXCESS_IF_UNEVEN = 0.04, 1.3


class ArcFit(NamedTuple):
    rows: ArcRows
    report: ArcReport

    def doubts(self, lens: Lens, posterior: Mapping[str, Floats]) -> str:
        """What is wrong with these models of it, if anything."""
        if reasons := misfits(lens, posterior):
            return f"miss {reasons[0]}"
        # Some contortion nearly fits almost any arcs, and gives a tight, wrong H0.
        usual, (_, levels, _) = np.median(posterior["amplitude"][..., 1]), levels_of(lens.model)
        is_strained = usual == levels[-1] or self.report.excess > _EXCESS_IF_UNEVEN
        if levels.size > 1 and usual > _UNEVEN and is_strained:
            return f"are contorted, with multipoles of {usual:.0%} or more"
        return ""

    def failed(self, fault: str) -> ArcFit:
        return ArcFit(ArcRows.none(), self.report._replace(fault=fault))


def fit_arcs(lens: Lens, tick: Callable[[], object] = lambda: None) -> ArcFit:
    """Of a resolved lens that fits its arcs. `tick` is called after each step."""
    blind = ArcProblem(replace(lens, kinematics=None, kappa_ext=None), (), None, ArcRows.none())
    frame = aligned(lens, MOST_PIXELS)
    basis = RayBasis(lens, blind.population, frame.sightlines)
    # A quad's points put its mean model near the truth. A double's do not.
    starts = [_mean, _searched] if lens.sources[0].is_quad else [_searched, _mean]
    fits = []
    for start in starts:
        fits.append(SmoothDescent(blind, frame, basis, start(blind)).fit(tick))
        if not fits[-1].report.fault:
            return fits[-1]
    return min(fits, key=lambda fit: fit.report.chi2)


def _mean(blind: ArcProblem) -> Lenses:
    return blind.typical(_TYPICAL)[0]


def _searched(blind: ArcProblem) -> Lenses:
    """Of many lenses that fit the points, the one with the least chi^2 for a coarse source."""
    sightlines, foreground, _ = aligned(blind.lens, scoring.MOST_PIXELS)
    basis, lenses = RayBasis(blind.lens, blind.population, sightlines), blind.scattered(_SEARCHED)
    weights = basis.weights(lenses)[0][:, :-2].astype(np.float32)
    scorer = scoring.Scorer(foreground, sightlines.ring, weights.mean(axis=0) @ basis.fields)
    chi2 = [scorer.chi2(weights[some] @ basis.fields) for some in slices(_SEARCHED, _AT_ONCE)]
    best = np.concatenate(chi2).argmin()
    return Lenses._make(part[best, None] for part in lenses)


class SmoothDescent(Descent):
    """Among the lenses of the smooth prior."""

    def __init__(self, blind: ArcProblem, frame: Aligned, basis: RayBasis, start: Lenses) -> None:
        super().__init__(frame)
        self._blind, self._basis, self._shape_cost = blind, basis, 0.0
        self._weights, self.unit = basis.mean(start)
        self._rows = ArcRows.none()

    def fit(self, tick: Callable[[], object]) -> ArcFit:
        report = self.finish(tick)
        return ArcFit(ArcRows.none() if report.fault else self._rows, report)

    def _rays(self) -> Complexes:
        return self._basis.rays(self._weights)

    def _fields(self) -> Complexes:
        return self._basis.fields

    def _directions(self, information: Floats) -> Floats:
        maps = self._basis.about(self._weights, self.unit)
        usual = maps[len(maps) // 2, :-1, :-1]
        return usual @ best_measured(usual.T @ information[:-1, :-1] @ usual)

    def _move(self, information: Floats, stride: float) -> Floats:
        basis = self._basis
        maps = basis.about(self._weights, self.unit)
        products = maps.swapaxes(1, 2) @ information @ maps
        rough, self._rows = (
            basis.likelihood(products, self.unit, self._shape_cost - power)
            for power in (0, self._blind.scale_power)
        )
        lenses, self._shape_cost = ArcProblem(self._blind.lens, (), None, rough).typical(_TYPICAL)
        weights, self.unit = basis.mean(lenses)
        change = weights - self._weights
        self._weights = self._weights + stride * change
        return change
