"""What the true PSF may add to the given one, as columns of a linear fit to the quasar images."""

import numpy as np
from scipy import ndimage, sparse

from freeform.arrays import Complexes, Floats
from freeform.imaging.blobs import patterns
from freeform.imaging.linear import Block, Normal
from freeform.imaging.source import spline_weights
from freeform.imaging.window import Window

_KNOTS_PER_FWHM = 2.2
_CORE = 2.0
"""Its radius, in FWHM."""
_FIRST_ERRORS = {"core": 0.05, "wings": 0.1}
_ERRORS = (0.005, 0.8)
_BROAD = {0: 1.0, 1: 0.3, 2: 0.3, 4: 0.5}
"""By order: errors that span a whole ring of the wings, over those of one spline."""
_WORTH_FITTING = 0.3


class PsfCorrection:
    """Splines, each uncertain by a share of the PSF thereabouts. The frame sets the two shares."""

    def __init__(self, window: Window) -> None:
        self._window, self.errors = window, dict(_FIRST_ERRORS)
        self._spacing = max(window.fwhm / _KNOTS_PER_FWHM, 1)
        self._middle = int(window.side / self._spacing) + 4
        steps = np.arange(-self._middle, self._middle + 1)
        knots = self._spacing * (steps + 1j * steps[:, None]).astype(complex)
        nearby = ndimage.gaussian_filter(np.abs(window.psf(knots)), 0.7).ravel()
        # A spike may lie at another angle, and the true PSF reach farther than the given one.
        radii = np.abs(knots).ravel() / window.fwhm
        rings = np.rint(radii).astype(int)
        means = np.bincount(rings, nearby) / np.maximum(np.bincount(rings), 1)
        least = 0.01 * nearby.max() / (1 + radii) ** 3
        self._envelope = np.maximum(np.maximum(nearby, means[rings] * (radii > _CORE)), least)
        self._in_core = radii <= _CORE
        self._core_knots = knots.ravel()[self._in_core]

    def blocks(
        self, quasars: Complexes, fluxes: Floats, sigma: Floats, most: int
    ) -> dict[str, Block]:
        """Of the core, and of the `most` splines in the wings that the frame can feel best."""
        window, side = self._window, 2 * self._middle + 1
        pixels = window.places[window.used]
        effects, broad = sparse.csr_array((side**2, pixels.size)), 0 * pixels.real
        for place, flux in zip(quasars, fluxes, strict=True):
            offsets = pixels - place
            places = offsets / self._spacing + self._middle * (1 + 1j)
            index, weights = spline_weights(places, side, 3)
            at = index.ravel(), np.arange(pixels.size).repeat(index.shape[1])
            effects += sparse.csr_array((flux * weights.ravel(), at), effects.shape)
            shapes, sizes = patterns(offsets, 1.5 * window.fwhm, window.side / 2, _BROAD)
            broad = broad + shapes * flux * window.psf(offsets)
        signals = self.errors["wings"] * self._envelope * np.sqrt(effects**2 @ sigma**-2)
        signals[self._in_core] = 0
        wings = np.argsort(-signals)[: min(most, np.count_nonzero(signals > _WORTH_FITTING))]
        columns = effects.astype(np.float32)
        return {
            "core": Block(
                columns[self._in_core].toarray(),
                self.errors["core"] * self._envelope[self._in_core],
            ),
            "wings": Block(
                np.concatenate([columns[wings].toarray(), broad], dtype=np.float32),
                self.errors["wings"] * np.append(self._envelope[wings], sizes),
            ),
        }

    def on_host(self, host: Floats) -> Floats:
        """What each spline of the core does to this light too."""
        waves, spacing = self._window.waves, self._spacing
        cycles = spacing * waves / (2 * np.pi)
        spline = (np.sinc(cycles.real) * np.sinc(cycles.imag)) ** 4 * spacing**2
        moves = np.exp(-1j * (waves * self._core_knots.conj()[:, None, None]).real)
        # The quasars' fluxes take up any change in the PSF's sum, so the host must not feel that.
        usual = spacing**2 * self._window.blur(host[None])
        return self._window.filtered(host, spline * moves, blurs=False) - usual

    def learn(self, normal: Normal) -> None:
        for key, error in self.errors.items():
            self.errors[key] = float(np.clip(error * normal.rescaling(key), *_ERRORS))
