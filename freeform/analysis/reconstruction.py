"""One model's best account of its frame, and the source that it takes."""

from dataclasses import dataclass

import numpy as np

from freeform.analysis.rays import frame_of, rays_through
from freeform.arrays import Complexes, Floats
from freeform.ensemble import Choice, Ensemble
from freeform.imaging.scene import MOST_PIXELS, SPLINES, Scene

_DARK_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """`quasar` and the lit pixels' `rays` are in the source plane, in arcsec."""

    model: Choice
    scene: Scene
    quasar: complex
    rays: Complexes
    scale: float
    """The arcsec in one unit of the scene's scaled rays."""

    @classmethod
    def of(cls, ensemble: Ensemble, model: Choice, purpose: str) -> Reconstruction:
        """By default of the best model, if they have been compared, and else of the mean."""
        if model is None:
            chi2 = ensemble.image_chi2
            usual: Choice = "mean" if len(ensemble) > 1 else 0
            model = usual if chi2 is None else int(chi2.argmin())
        chosen = ensemble.choose(model)
        sightlines, foreground, _ = frame_of(ensemble.lens, MOST_PIXELS, purpose)
        rays = next(rays_through(chosen, sightlines.points))[0].astype(complex)
        scene = Scene(sightlines, foreground)
        for splines in (*SPLINES, SPLINES[-1], SPLINES[-1]):
            scene.fit(sightlines.scaled(rays), splines)
        relative, scale = sightlines.from_quasar(rays)
        return cls(
            model, scene, complex(rays[0] - relative[0]), rays[: relative.size], float(scale)
        )

    @property
    def arcs(self) -> Floats:
        """The host's light in each used pixel."""
        return self.scene.arcs - _pedestal(self.scene.arcs)

    def brightness(self, points: Complexes) -> Floats:
        """The host's at these points of the source plane, in the frame's units per arcsec^2."""
        scene, window = self.scene, self.scene.window
        values = scene.grid.brightness(scene.source, (points - self.quasar) / self.scale)
        return (values - _pedestal(scene.host[window.used])) / window.pixel_scale**2


def _pedestal(light: Floats) -> float:
    """An even source cannot be told from sky, so the host is counted from its faintest part."""
    return float(np.quantile(light, _DARK_SHARE))
