"""All the light in a window, fitted for one lens model after another."""

from dataclasses import replace

import numpy as np
from scipy import special

from freeform.arrays import Complexes, Floats, Sparse
from freeform.imaging.foreground import Foreground, widened
from freeform.imaging.linear import Block, Normal
from freeform.imaging.psf_correction import PsfCorrection
from freeform.imaging.registration import Registration
from freeform.imaging.smooth_galaxy import Limits, SmoothGalaxy
from freeform.imaging.source import Detail, Sightlines

MOST_PIXELS = 20_000
SPLINES = 250, 500, 1200
"""Of the source: a fit that is given these in turn finds large things before small ones."""

_WINGS = 0.6
"""The PSF's wings get this many splines for each of the source's."""
_SEEING = 0.02
"""The host's PSF may differ from the quasar's by this variance, over FWHM^2."""
_HALOS, _HALO_SHARE = (1.0, 3.0), 0.05
"""And by this share of its light in halos, whose widths are this many FWHM."""
_SURELY_GALAXY = 0.5
"""This share of the galaxy, as first fitted, cannot be the host's light."""
_SOURCE_SIZES = Limits(1, 0.5, 3)
_GLARE_SHARE = 0.3
"""Of the PSF's error, this much differs from one quasar image to the next."""
_POOR_PSF = 0.1
_HUBER = 0.25
"""Weights that fall no faster leave the misfit convex, so no clump is ever written off."""
_WORST = 5
_DARK_SHARE = 0.25


class Scene:
    """Each `fit` is one linear solution, which then improves all that is not linear: the places of
    the lights, the PSF's error, the source's prior and the pixels' weights.

    It leaves the `source` on its `grid`, the unblurred `host` in the window's square, and the
    `arcs` and `residuals` in the used pixels.
    """

    def __init__(
        self, sightlines: Sightlines, foreground: Foreground, galaxy: SmoothGalaxy | None = None
    ) -> None:
        self.sightlines, self.window, self.foreground = sightlines, sightlines.window, foreground
        self._psf, self._galaxy = PsfCorrection(self.window), galaxy or SmoothGalaxy(foreground)
        self._limits = {"source": _SOURCE_SIZES, **self._galaxy.limits}
        self._scales = {key: limits.first for key, limits in self._limits.items()}
        self.sigma, self._added_glare = foreground.sigma(self.psf_error), 0.0
        self._first_light = foreground.light
        self.host = np.zeros(self.window.used.shape)
        self._detail = Detail(sightlines.ring, float(np.median(self.window.sigma)))
        self.grid = self._detail.grid
        typical = np.percentile(self.window.sigma + np.abs(foreground.light), 70)
        self.source = 3 * typical * self.grid.usual_host()

    @property
    def psf_error(self) -> float:
        """Of the given PSF's core, as a share of it."""
        return self._psf.errors["core"]

    @property
    def worst_psf_error(self) -> float:
        """In its core or its wings."""
        return max(self._psf.errors.values())

    @property
    def chi2(self) -> float:
        """For each pixel. None counts for more than 5 sigma, or a cosmic ray could fail a fit."""
        return float(np.minimum((self.residuals / self._expected) ** 2, _WORST**2).mean())

    @property
    def noise_ratio(self) -> float:
        """The typical residual, over what the noise map alone would give."""
        return float(np.median(np.abs(self.residuals) / self.window.sigma) / special.ndtri(0.75))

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
        host = self.host[self.window.used]
        # An even source cannot be told from sky.
        signals = (host - min(np.quantile(host, _DARK_SHARE), 0)) / self.sigma
        return float(np.sum(signals.clip(None, 0) ** 2) / np.sum(signals**2 + 1))

    def fit(self, rays: Complexes, splines: int) -> None:
        """`rays` are scaled, one for each lit pixel."""
        window, foreground = self.window, self.foreground
        vars(self).pop("normal", None)  # Two at once would nearly double the memory.
        # With the host in the fit, the quasars' places are known better than they were at first.
        self.registration = Registration(foreground, self.sightlines.images)
        self.rays = self.within_pixels(rays)
        mapping = self.grid.matrix(self.rays)
        self.basis, sizes = self._chosen(mapping, splines)
        blocks = foreground.blocks() | {"uneven": foreground.uneven(), "seeing": self._seeing()}
        quasars = foreground.quasars, foreground.fluxes
        blocks |= self._psf.blocks(*quasars, self.sigma, int(_WINGS * splines))
        # The arcs are placed by the quasars, and seen through the same PSF.
        on_arcs = {"core": self._psf.on_host(self.host), "moves": self._carried()}
        for key, columns in on_arcs.items():
            blocks[key].columns[:] += columns
        columns = window.blur_lit((mapping @ self.basis).T.tocsr())
        blocks |= self._galaxy.blocks(blocks["galaxies"]) | {"source": Block(columns, sizes)}
        for key, scale in self._scales.items():
            blocks[key] = Block(blocks[key].columns, scale * blocks[key].sizes)
        self.normal = normal = Normal(blocks, window.data, self.sigma)
        amounts = normal.solve()

        self.source = self.basis @ amounts["source"]
        self.host[window.lit] = mapping @ self.source
        parts = {key: amounts[key].astype(np.float32) @ blocks[key].columns for key in blocks}
        self.arcs = parts["source"] + parts["seeing"]
        self.arcs += sum(amounts[key] @ columns for key, columns in on_arcs.items())
        self.residuals = window.data - sum(parts.values())
        for key, (_, low, high) in self._limits.items():
            self._scales[key] = min(max(self._scales[key] * normal.rescaling(key), low), high)
        self._psf.learn(normal)
        self.foreground = foreground.stepped(
            blocks, amounts | {"galaxies": self._galaxy.parts(amounts)}
        )
        self.weigh(self._added_glare)

    def weigh(self, added_glare: float) -> None:
        """Set the noise of later fits, raised by this share of the quasars' light."""
        self._added_glare = added_glare
        # Source and galaxy can trade light, which must not raise the noise.
        steady = replace(self.foreground, light=self._first_light)
        expected = steady.sigma(_GLARE_SHARE * self.psf_error)
        self._expected = np.hypot(expected, added_glare * steady.glare)
        self.sigma = widened(self.window, self._expected, self.residuals, _HUBER)

    def within_pixels(self, rays: Complexes) -> Complexes:
        """Several for each lit pixel, where the last fit's registration puts it."""
        sightlines, places = self.sightlines, self.window.sky[self.window.lit]
        drift = self.registration.listed(places) - sightlines.pixels
        return sightlines.within_pixels(sightlines.shifted(rays, drift))

    def _carried(self) -> Floats:
        """The change in the arcs, as each quasar moves along a row and along a column."""
        window = self.window
        slopes = window.filtered(self.host, -1j * np.array([window.waves.real, window.waves.imag]))
        moves = window.to_sky(np.array([1, 1j])) - window.to_sky(np.zeros(1, complex))
        weights = self.registration.weights(window.sky[window.used])
        steps = window.steps(weights[:, None] * moves[:, None]).reshape(-1, window.data.size)
        return steps.real * slopes[0] + steps.imag * slopes[1]

    def _chosen(self, mapping: Sparse, splines: int) -> tuple[Sparse, Floats]:
        window = self.window
        left = window.data - self.foreground.glare - _SURELY_GALAXY * self._first_light
        weights = window.spread(1 / self.sigma)[window.lit] / (2 * window.fwhm)
        exposure = weights @ mapping
        ceiling = (weights * window.spread(np.abs(left))[window.lit]) @ mapping / (exposure + 1e-30)
        return self._detail.chosen(self.source, self._scales["source"] * exposure, ceiling, splines)

    def _seeing(self) -> Block:
        window = self.window
        waves = window.waves * window.fwhm
        moments = [waves.real**2 / 2, waves.imag**2 / 2, waves.real * waves.imag]
        halos = [np.exp(-(np.abs(width * waves) ** 2) / 2) - 1 for width in _HALOS]
        sizes = np.array([_SEEING] * len(moments) + [_HALO_SHARE] * len(halos))
        sizes *= max(1, self.psf_error / _POOR_PSF)
        return Block(window.filtered(self.host, np.array(moments + halos)), sizes)
