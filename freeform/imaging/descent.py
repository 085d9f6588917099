"""Gauss-Newton steps on the arcs, for any model of the mass, and a verdict on the fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from freeform.arc_report import FAINT, ArcReport
from freeform.arrays import Complexes, Floats
from freeform.imaging.alignment import Aligned
from freeform.imaging.linearised import Linearised
from freeform.imaging.scene import SPLINES, Scene
from freeform.imaging.smooth_galaxy import SmoothGalaxy
from freeform.names import listed

_ROUGH_STEPS, _FINE_STEPS, _FULL_STRIDES = 6, 8, 3
_NEAR, _SETTLED = 15, 3
"""A step's length, as a chi^2."""
_LEAST_GAIN = 0.01
_DIRECTIONS = 30
_LEAST_EXCESS, _MOST_ROUGH_EXCESS = 0.4, 3
"""Drizzled frames show no less of a noise map's variance. Early misfit must not stop a fit."""
_BAD_PSF, _WORST_PSF = 0.3, 0.7
_NOISE_RATIOS = (0.05, 3)
_MOST_CHI2, _MOST_EXCESS, _MOST_DARKNESS, _MOST_MOVED = 2.5, 6, 0.04, 20


class Descent(ABC):
    """From one start, with a source that grows finer as the lens improves."""

    def __init__(self, frame: Aligned, galaxy: SmoothGalaxy | None = None) -> None:
        self.scene, self._unseen = Scene(frame.sightlines, frame.foreground, galaxy), frame.unseen
        self._moved, self._excess = np.inf, 1.0

    @abstractmethod
    def _rays(self) -> Complexes:
        """The present lens's, scaled, for each lit pixel."""

    @abstractmethod
    def _fields(self) -> Complexes:
        """The ways in which those rays may change."""

    @abstractmethod
    def _directions(self, information: Floats) -> Floats:
        """What the arcs measure best, as columns over the fields and a shift of the frame."""

    @abstractmethod
    def _move(self, information: Floats, stride: float) -> Floats:
        """Go this share of the way to the best lens, and return the whole way, as a direction."""

    def finish(self, tick: Callable[[], object] = lambda: None) -> ArcReport:
        """`tick` is called after each step."""
        for _ in range(2):
            self.scene.fit(self._rays(), SPLINES[0])
        for splines in SPLINES[:-1]:
            misfit = np.inf
            for _ in range(_ROUGH_STEPS):
                self._step(splines, (1, _MOST_ROUGH_EXCESS))
                tick()
                before, misfit = misfit, self.scene.misfit
                if self._moved < _NEAR or misfit > (1 - _LEAST_GAIN) * before:
                    break
        return self.settle(_FULL_STRIDES, tick)

    def settle(self, least_steps: int, tick: Callable[[], object] = lambda: None) -> ArcReport:
        """With the finest source."""
        for number in range(1, _FINE_STEPS + 1):
            # Later on, the choice of splines flickers, and full strides would chase that.
            stride = 1 if number <= _FULL_STRIDES else 0.5
            self._step(SPLINES[-1], (self._least_excess, np.inf), stride)
            tick()
            if number >= least_steps and self._moved < _SETTLED:
                break
        scene = self.scene
        facts = scene.chi2, scene.sigma.size, scene.signal_to_noise, scene.psf_error, self._excess
        return ArcReport(*facts, scene.registration.stretch, self._fault())

    def _step(self, splines: int, excesses: tuple[float, float], stride: float = 1) -> None:
        self.scene.fit(self._rays(), splines)
        linear = Linearised(self.scene, self._fields())
        information = linear.information
        self._excess = linear.excess(self._directions(information))
        self.temper = float(np.clip(self._excess, *excesses))
        change = self._move(information / self.temper, stride)
        self._moved = float(change @ information[:-1, :-1] @ change) / self.temper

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


def best_measured(information: Floats) -> Floats:
    """The directions that are known best, and better than beforehand, each one error long."""
    values, vectors = np.linalg.eigh(information)
    best = values >= min(max(1, values[-_DIRECTIONS:][0]), values[-1])
    return vectors[:, best] / np.sqrt(values[best].clip(1e-9))
