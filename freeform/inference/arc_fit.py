"""Find the lens that fits the arcs, and their Gaussian likelihood about it, by Gauss-Newton."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from freeform.arc_report import FAINT, ArcReport
from freeform.arrays import Floats, slices
from freeform.imaging import scoring
from freeform.imaging.alignment import Aligned, aligned
from freeform.imaging.linearised import Linearised
from freeform.imaging.scene import MOST_PIXELS, SPLINES, Scene
from freeform.inference.arc_problem import ArcProblem, ArcRows, Lenses
from freeform.inference.arc_rays import RayBasis
from freeform.inference.misfit import misfits
from freeform.inference.population import levels_of
from freeform.lens import Lens
from freeform.names import listed

_TYPICAL, _SEARCHED, _AT_ONCE = 200, 600, 100
"""Numbers of lenses: for a mean, for a search, and in memory."""
_ROUGH_STEPS, _FINE_STEPS, _FULL_STRIDES = 6, 8, 3
_NEAR, _SETTLED = 15, 3
"""A step's length, as a chi^2."""
_LEAST_GAIN = 0.01
_DIRECTIONS = 30
_LEAST_EXCESS, _MOST_ROUGH_EXCESS = 0.4, 3
"""Drizzled frames show no less of a noise map's variance. Early misfit must not stop a fit."""
_BAD_PSF, _WORST_PSF = 0.3, 0.7
_NOISE_RATIOS = (0.05, 3)
_UNEVEN, _EXCESS_IF_UNEVEN = 0.04, 1.3
_MOST_CHI2, _MOST_EXCESS, _MOST_DARKNESS, _MOST_MOVED = 2.5, 6, 0.04, 20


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
        fits.append(Descent(blind, frame, basis, start(blind)).finish(tick))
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


class Descent:
    """From one start, with a source that grows finer as the lens improves."""

    def __init__(self, blind: ArcProblem, frame: Aligned, basis: RayBasis, start: Lenses) -> None:
        self._blind, self._basis, self._unseen = blind, basis, frame.unseen
        self.scene = Scene(frame.sightlines, frame.foreground)
        self._weights, self.unit = basis.mean(start)
        self._shape_cost, self._moved, self._excess = 0.0, np.inf, 1.0

    def finish(self, tick: Callable[[], object]) -> ArcFit:
        *rough, fine = SPLINES
        for _ in range(2):
            self.scene.fit(self._basis.rays(self._weights), rough[0])
        for splines in rough:
            misfit = np.inf
            for _ in range(_ROUGH_STEPS):
                self._step(splines, (1, _MOST_ROUGH_EXCESS))
                tick()
                before, misfit = misfit, self.scene.misfit
                if self._moved < _NEAR or misfit > (1 - _LEAST_GAIN) * before:
                    break
        for number in range(1, _FINE_STEPS + 1):
            # Later on, the choice of splines flickers, and full strides would chase that.
            rows = self._step(
                fine, (self._least_excess, np.inf), 1 if number <= _FULL_STRIDES else 0.5
            )
            tick()
            if number >= _FULL_STRIDES and self._moved < _SETTLED:
                break
        scene = self.scene
        facts = scene.chi2, scene.sigma.size, scene.signal_to_noise, scene.psf_error, self._excess
        fit = ArcFit(rows, ArcReport(*facts, scene.registration.stretch))
        return fit.failed(fault) if (fault := self._fault()) else fit

    def _step(self, splines: int, excesses: tuple[float, float], stride: float = 1) -> ArcRows:
        scene, basis = self.scene, self._basis
        scene.fit(basis.rays(self._weights), splines)
        linear = Linearised(scene, basis.fields)
        information = linear.information
        maps = basis.about(self._weights, self.unit)
        products = maps.swapaxes(1, 2) @ information @ maps
        usual = len(maps) // 2
        directions = maps[usual, :-1, :-1] @ _best_measured(products[usual, :-1, :-1])
        self._excess = linear.excess(directions)
        self.temper = temper = float(np.clip(self._excess, *excesses))
        rough, rows = (
            basis.likelihood(products / temper, self.unit, self._shape_cost - power)
            for power in (0, self._blind.scale_power)
        )
        lenses, self._shape_cost = ArcProblem(self._blind.lens, (), None, rough).typical(_TYPICAL)
        weights, self.unit = basis.mean(lenses)
        change = weights - self._weights
        self._weights = self._weights + stride * change
        self._moved = float(change @ information[:-1, :-1] @ change) / temper
        return rows

    @property
    def _least_excess(self) -> float:
        """A large correction to the PSF hides residuals, and some of it is the host's light."""
        return min(_LEAST_EXCESS * (1 + (self.scene.worst_psf_error / _BAD_PSF) ** 2), 2)

    def _fault(self) -> str:
        scene = self.scene
        is_blank = len(self._unseen) == scene.sightlines.images.size
        checks = {
            "it shows no arcs": is_blank and scene.signal_to_noise < FAINT,
            f"the residuals are {scene.noise_ratio:.2g} times what the noise map says": not (
                _NOISE_RATIOS[0] < scene.noise_ratio < _NOISE_RATIOS[1]
            ),
            "the PSF is unlike the quasars' images": scene.psf_error > _WORST_PSF,
            f"chi^2 is {scene.chi2:.1f} a pixel": scene.chi2 > _MOST_CHI2,
            f"the arcs' residuals are {self._excess**0.5:.1f} times the noise": (
                self._excess > _MOST_EXCESS
            ),
            "the source would need negative light": scene.darkness > _MOST_DARKNESS,
            "the fit does not settle": self._moved > _MOST_MOVED,
        }
        faults = [text for text, is_failed in checks.items() if is_failed]
        if faults and self._unseen:
            faults.append(f"the frame has no point source at {listed(self._unseen)}")
        return ", and ".join(faults)


def _best_measured(information: Floats) -> Floats:
    """The directions that are known best, and better than beforehand, each one error long."""
    values, vectors = np.linalg.eigh(information)
    best = values >= min(max(1, values[-_DIRECTIONS:][0]), values[-1])
    return vectors[:, best] / np.sqrt(values[best].clip(1e-9))
