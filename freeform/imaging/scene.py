"""All the light in a window, fitted for one lens model after another."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from freeform.arrays import Complexes, Floats
from freeform.imaging.foreground import Foreground, widened
from freeform.imaging.linear import Block, Normal
from freeform.imaging.psf_correction import PsfCorrection
from freeform.imaging.source import Sightlines, Detail

MOST_PIXELS = 20_000
SPLINES = 250, 500, 1200
"""Of the source: a fit that is given these in turn finds large things before small ones."""

_WINGS = 0.6
"""The PSF's wings get this many splines for each of the source's."""
_LOOSE_PSF = 2
_SEEING = 0.02
"""The host's PSF may differ from the quasar's by this variance, over FWHM^2."""
_HALOS, _HALO_SHARE = (1.0, 3.0), 0.05
"""And by this share of its light in halos, whose widths are this many FWHM."""
_SURE = 0.5
_ROUGHNESS = (0.5, 3)
_LOOSE = 10
_HUBER = 0.25
_WORST = 5
_GLARE_SHARE = 0.3
_NOISE_DRAWS = 4
_PATCH = 0.7
"""Residuals may be correlated over this many FWHM."""


class Scene:
    """Each `fit` is one linear solution, which then improves all that is not linear: the places of
    the lights, the PSF's error, the source's prior and the pixels' weights."""

    def __init__(self, sightlines: Sightlines, foreground: Foreground) -> None:
        self.sightlines, self.window, self.foreground = sightlines, sightlines.window, foreground
        self._psf, self._roughness = PsfCorrection(self.window), 1.0
        self.sigma = foreground.sigma(self.psf_error)
        self._light = foreground.light
        self._host = np.zeros(self.window.used.shape)
        self._detail = Detail(sightlines.ring, float(np.median(self.window.sigma)))
        self.grid = self._detail.grid
        typical = np.percentile(self.window.sigma + np.abs(foreground.light), 70)
        self.source = 3 * typical * self.grid.usual_host()

    @property
    def psf_error(self) -> float:
        """Of the given PSF's core, as a share of it."""
        return self._psf.errors["core"]

    @property
    def chi2(self) -> float:
        """For each pixel. None counts for more than 5 sigma, or a cosmic ray could fail a fit."""
        return float(np.minimum((self.residuals / self._expected) ** 2, _WORST**2).mean())

    @property
    def misfit(self) -> float:
        """A measure of the residuals that no change in the weights affects."""
        return float(np.log1p((self.residuals / self.window.sigma) ** 2).mean())

    @property
    def signal_to_noise(self) -> float:
        return float(np.linalg.norm((self.arcs - np.median(self.arcs)) / self._expected))

    @property
    def darkness(self) -> float:
        """The share of the host's squared signal over noise that lies in negative light."""
        signals = self._host[self.window.used] / self.sigma
        return float(np.sum(signals.clip(None, 0) ** 2) / np.sum(signals**2 + 1))

    def fit(self, rays: Complexes, splines: int) -> None:
        """`rays` are scaled, one for each lit pixel."""
        window, foreground = self.window, self.foreground
        self._rays, self._within = rays, self.sightlines.within_pixels(rays)
        mapping = self.grid.matrix(self._within)
        weights = window.spread(1 / self.sigma)[window.lit] / (2 * window.fwhm)
        light = window.spread(np.abs(window.data - foreground.glare - _SURE * self._light))[window.lit]
        exposure = weights @ mapping
        ceiling = (weights * light) @ mapping / (exposure + 1e-30)
        self.basis, sizes = self._detail.chosen(
            self.source, self._roughness * exposure, ceiling, splines
        )
        source = Block(window.blur_lit((mapping @ self.basis).T.tocsr()), sizes)
        blocks = foreground.blocks() | {"uneven": foreground.corrections(self.psf_error)["uneven"]}
        blocks |= self._psf.blocks(foreground, self.sigma, int(_WINGS * splines))
        blocks |= {"seeing": self._seeing(), "source": source}
        self._normal = normal = Normal(blocks, window.data, self.sigma)
        amounts = normal.solve(source=self._roughness)

        self.source = self.basis @ amounts["source"]
        parts = {key: amounts[key] @ block.columns for key, block in blocks.items()}
        self.arcs = parts["source"] + parts["seeing"]
        self.residuals = window.data - sum(parts.values())
        self._host[window.lit] = mapping @ self.source
        self._roughness = float(np.clip(self._roughness * normal.rescaling("source"), *_ROUGHNESS))
        self._psf.learn(normal)
        self.foreground = foreground.stepped(blocks, amounts)
        # Source and galaxy can trade light, which must not raise the noise.
        self._expected = replace(self.foreground, light=self._light).sigma(_GLARE_SHARE * self.psf_error)
        self.sigma = widened(window, self._expected, self.residuals, _HUBER)

    def responses(self, fields: Complexes) -> Floats:
        """The change in the used pixels for each change in the rays; then for a shift of the lens
        along x and along y; and last the data."""
        window = self.window
        gradient = self.grid.gradient(self.source, self._within).mean(axis=1).astype(np.complex64)
        along = window.steps(np.array([1, 1j]))
        shifts = 1j * (window.waves * along.conj()[:, None, None]).real
        idle = np.array([self._rays, 1 + 0 * self._rays, 1j + 0 * self._rays], np.complex64)
        return np.vstack(
            [
                *(window.blur_lit((part * gradient.conj()).real) for part in (idle, fields)),
                window.blur(self._host, shifts),
                window.data,
            ],
            dtype=np.float32,
        )

    def information(self, responses: Floats) -> Floats:
        self._normal.solve(source=_LOOSE * self._roughness, core=_LOOSE_PSF, wings=_LOOSE_PSF)
        products = self._normal.products(responses)
        idle, rest = products[:3], products[3:, 3:]
        return rest - idle[:, 3:].T @ np.linalg.pinv(idle[:, :3]) @ idle[:, 3:]

    def excess(self, directions: Floats) -> float:
        """How much more the residuals pull along these whitened responses than noise would."""
        window = self.window
        noise = np.random.default_rng(0).normal(0, self.sigma, (_NOISE_DRAWS, self.sigma.size))
        left = self._normal.unexplained(np.vstack([window.data, noise, directions]))
        pulls = np.zeros((len(directions), *window.used.shape), np.float32)
        variances = []
        for residuals in left[: 1 + _NOISE_DRAWS]:
            pulls[:, window.used] = left[1 + _NOISE_DRAWS :] * residuals
            nearby = ndimage.gaussian_filter(pulls, _PATCH * window.fwhm, axes=(1, 2), truncate=2.5)
            variances.append(np.sum(nearby**2) + 1e-30)
        return float(variances[0] / np.mean(variances[1:]))

    def _seeing(self) -> Block:
        window = self.window
        waves = window.waves * window.fwhm
        moments = [waves.real**2 / 2, waves.imag**2 / 2, waves.real * waves.imag]
        halos = [np.exp(-(np.abs(width * waves) ** 2) / 2) - 1 for width in _HALOS]
        sizes = np.array([_SEEING] * len(moments) + [_HALO_SHARE] * len(halos))
        sizes *= max(1, self.psf_error / 0.1)
        return Block(window.blur(self._host, np.array(moments + halos)), sizes)
