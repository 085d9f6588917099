"""Find the lens that fits the arcs, and their Gaussian likelihood about it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from freeform.arrays import Floats
from freeform.imaging.alignment import aligned
from freeform.imaging.scene import Scene
from freeform.inference.arc_problem import ArcProblem, ArcRows, Lenses
from freeform.inference.arc_rays import RayBasis
from freeform.lens import Lens

MOST_PIXELS = 20_000
_FIRST, _ROUGH, _FINE = 250, 500, 1200
"""Numbers of splines in the source."""
_TYPICAL = 200
_DIRECTIONS = 30
_LEAST_EXCESS = 0.6
_NEAR, _SETTLED = 30, 3
V=False


class Step(NamedTuple):
    arcs: ArcRows
    weights: Floats
    moved: float
    excess: float


class ArcFitter:
    def __init__(self, lens: Lens) -> None:
        self._lens = replace(lens, kinematics=None, kappa_ext=None)
        self.blind = ArcProblem(self._lens, (), None, ArcRows.none())
        self._aligned = aligned(lens, MOST_PIXELS)
        self.basis = RayBasis(lens, self.blind.population, self._aligned.sightlines)

    def start(self, lenses: Lenses) -> None:
        self.scene = Scene(self._aligned.sightlines, self._aligned.foreground)
        self.weights, self._unit = self.basis.mean(lenses)
        self._cost = 0.0
        for _ in range(2):
            self.scene.fit(self.basis.rays(self.weights, 0), _FIRST)

    def step(self, splines: int, pace: float = 1) -> Step:
        scene, basis = self.scene, self.basis
        scene.fit(basis.rays(self.weights, 0), splines)
        responses = scene.responses(basis.fields)
        information = scene.information(responses)
        maps = basis.about(self.weights, self._unit)
        products = maps.swapaxes(1, 2) @ information @ maps
        usual = len(maps) // 2
        values, vectors = np.linalg.eigh(products[usual, :-1, :-1])
        best = values >= min(max(1, values[-_DIRECTIONS:][0]), values[-1])
        directions = maps[usual, :-1, :-1] @ vectors[:, best] / np.sqrt(values[best].clip(1e-9))
        excess = scene.excess(directions.T.astype(np.float32) @ responses[3:-1])
        temper = max(excess, _LEAST_EXCESS) if splines == _FINE else min(max(excess, 1), 3)
        arcs = basis.likelihood(products / temper, self._unit, self._cost)
        lenses, self._cost = ArcProblem(self._lens, (), None, arcs).typical(_TYPICAL)
        before, (self.weights, self._unit) = self.weights, basis.mean(lenses)
        change = self.weights - before
        self.weights = before + pace * change
        moved = change @ information[:-1, :-1] @ change / temper
        if V: print(splines, f"moved {moved:.1f} ex {excess:.2f} chi2 {np.mean((scene.residuals/scene.foreground.sigma(.3*scene.psf_error))**2):.3f} psf {scene.psf_error:.3f} s {np.mean(self.blind.population.slopes[lenses.families]):.2f} cost {self._cost:.1f}")
        return Step(arcs, before, moved, excess)

    def run(self):
        self.start(self.blind.typical(_TYPICAL)[0])
        for k in range(8):
            step = self.step(_FIRST)
            if step.moved < 10:
                break
        for n in range(8):
            if self.step(_ROUGH).moved < _NEAR:
                break
        for m in range(8):
            step = self.step(_FINE, 1 if m < 3 else 0.5)
            if step.moved < _SETTLED and m > 1:
                break
        self.steps = k + 1, n + 1, m + 1
        return step
