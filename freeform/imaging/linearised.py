"""A scene's chi^2 as a quadratic form in small changes to its rays.

The source is marginalised under a far looser prior than the one that estimated it. So only a
disagreement between its images counts, never a preference for one shape of source over another.
"""

import numpy as np
from scipy import ndimage

from freeform.arrays import Complexes, Floats
from freeform.imaging.scene import Scene

LOOSENED = {"source": 10, "core": 2, "wings": 2}
"""Factors on the sizes of these blocks."""
_NOISE_DRAWS = 4
_PATCH = 0.7
"""Residuals are pooled over a Gaussian of this many FWHM, since they may be correlated."""


class Linearised:
    """`information` is over amounts of the `fields`, a shift along x and along y, and the data."""

    def __init__(self, scene: Scene, fields: Complexes) -> None:
        self._scene, window = scene, scene.window
        gradient = scene.grid.gradient(scene.source, scene.rays).mean(axis=1)
        rays = scene.rays.mean(axis=1)
        # Scaling or moving the source changes nothing, though its splines follow that only roughly.
        idle = np.array([rays, 1 + 0 * rays, 1j + 0 * rays], np.complex64)
        along = window.steps(np.array([1, 1j])).conj()[:, None, None]
        images = np.vstack(
            [
                *(window.blur_lit((part * gradient.conj()).real) for part in (idle, fields)),
                window.filtered(scene.host, 1j * (window.waves * along).real),
                window.data,
            ],
            dtype=np.float32,
        )
        scene.normal.solve(**LOOSENED)
        products, count = scene.normal.products(images), len(idle)
        own, mixed = products[:count, :count], products[:count, count:]
        self.information: Floats = products[count:, count:] - mixed.T @ np.linalg.pinv(own) @ mixed
        self._responses = images[count:-1]

    def excess(self, directions: Floats) -> float:
        """The variance of the residuals' pulls along these columns, over what noise alone gives.

        It is a sandwich estimate, so it covers correlated noise, a wrong noise map and misfit.
        """
        scene, window = self._scene, self._scene.window
        noise = np.random.default_rng(0).normal(0, scene.sigma, (_NOISE_DRAWS, scene.sigma.size))
        responses = directions.T.astype(np.float32) @ self._responses
        left = scene.normal.unexplained(np.vstack([window.data, noise, responses]))
        pulls, variances = np.zeros((len(responses), *window.used.shape), np.float32), []
        for residuals in left[: 1 + _NOISE_DRAWS]:
            pulls[:, window.used] = left[1 + _NOISE_DRAWS :] * residuals
            nearby = ndimage.gaussian_filter(pulls, _PATCH * window.fwhm, axes=(1, 2), truncate=2.5)
            variances.append(np.sum(nearby**2) + 1e-30)
        return float(variances[0] / np.mean(variances[1:]))
