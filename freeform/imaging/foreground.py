"""The light that is not the host's: galaxies, quasar images and sky, as columns of a linear fit.

Places are in a window's pixels. What is not linear is fitted by steps, from columns of derivatives.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, optimize

from freeform.arrays import Complexes, Flags, Floats
from freeform.imaging import blobs
from freeform.imaging.linear import Block, Normal
from freeform.imaging.psf_correction import PsfCorrection
from freeform.imaging.window import Window

_NARROWEST, _WIDTH_STEP = 0.55, 1.6
"""A galaxy is a point and a series of Gaussians, from this many pixels, each this much wider."""
_COMPANION_WIDTH = 0.25
"""Of its widest Gaussian, over the window's radius."""
_UNEVEN = {1: 0.05, 2: 0.1, 3: 0.02, 4: 0.03}
"""By order: how far the lens galaxy's light may stray from its ellipse, at any one radius."""
_OWN_BLUR = 0.005
"""Resampling widens each quasar image by its own amount: about this variance, over FWHM^2."""
_NUDGE = 0.02
_MOST_ELLIPTICITY = 0.55
_LIGHT_ERROR = 0.005
_LEAST_PSF_ERROR = 0.01
_STEPS, _FINE_STEPS, _SETTLED = 10, 5, 0.01
_RING_BLOBS, _CLUMPS, _WING_SPLINES = 100, 300, 150
_OFF = 1e-14
_SEEN = 8
"""A point source's signal over noise."""


class Solution(NamedTuple):
    """A fit without a lens model, with the blocks and the noise of its last step."""

    foreground: Foreground
    blocks: dict[str, Block]
    sigma: Floats
    left: Floats
    """What the foreground leaves of each used pixel: the arcs, and the noise."""
    residuals: Floats


@dataclass(frozen=True, eq=False)
class Foreground:
    """The lens is the first of the `galaxies`. Each has a complex (1 - q) / (1 + q) in `shapes`,
    and in `profiles` the fluxes of its point and its Gaussians."""

    window: Window
    quasars: Complexes
    fluxes: Floats
    galaxies: Complexes
    shapes: Complexes
    profiles: tuple[Floats, ...]
    light: Floats
    """The galaxies', in each used pixel."""
    glare: Floats
    """The quasars'."""

    @classmethod
    def guess(cls, window: Window, quasars: Complexes, galaxies: Complexes) -> Foreground:
        """From their places on the sky."""
        places = window.from_sky(quasars), window.from_sky(galaxies)
        profiles = tuple(np.zeros(_widths(window, at).size + 1) for at in range(galaxies.size))
        dark = np.zeros(window.data.size)
        fluxes, shapes = np.zeros(quasars.size), np.zeros(galaxies.size, complex)
        return cls(window, places[0], fluxes, places[1], shapes, profiles, dark, dark)

    def settled(self) -> Foreground:
        """Fitted with no model of the arcs: smooth blobs stand in for them."""
        return self.solution().foreground

    def solution(self, start: Solution | None = None) -> Solution:
        """That of `settled`. Given it as `start`, a slower one with clumps and a PSF correction."""
        window, fitted = self.window, self
        sigma = start.sigma if start else np.hypot(window.sigma, 0.1 * window.data)
        left, psf = (start.left, PsfCorrection(window)) if start else (0 * window.data, None)
        for step in range(_FINE_STEPS if start else _STEPS):
            blocks = fitted.blocks()
            about = window, left, fitted.galaxies[0], fitted.quasars
            blocks["hosts"] = blobs.under(window, fitted.quasars, self._loose)
            blocks["ring"] = blobs.broad(*about, _RING_BLOBS * (2 if start else 1))
            if psf:
                own = psf.blocks(fitted.quasars, fitted.fluxes, sigma, _WING_SPLINES)
                blocks |= {key: fitted._centred(block, blocks) for key, block in own.items()}
                blocks["clumps"] = blobs.fine(*about, _CLUMPS)
            normal = Normal(blocks, window.data, sigma)
            amounts = _shining(normal, blocks["galaxies"], window.data)
            before, fitted = fitted, fitted.stepped(blocks, amounts)
            parts = {key: amounts[key] @ block.columns for key, block in blocks.items()}
            residuals = window.data - sum(parts.values())
            left = residuals + sum(parts.get(key, 0) for key in ("hosts", "ring", "clumps"))
            if psf:
                psf.learn(normal)
            sigma = widened(window, fitted.sigma(0 if start else 0.03), residuals, 0.5)
            moves = np.append(
                fitted.quasars - before.quasars, (fitted.galaxies - before.galaxies)[0]
            )
            if step > 1 and np.abs(moves).max() < _SETTLED:
                break
        return Solution(fitted, blocks, sigma, left, residuals)

    @property
    def seen(self) -> Flags:
        """Which quasars stand out. One whose core is masked does not, however bright its wings."""
        window = self.window
        offsets = window.places[window.used] - self.quasars[:, None]
        near, core = np.abs(offsets) < window.fwhm / 1.5, np.zeros(offsets.shape)
        core[near] = window.psf(offsets[near])
        return self.fluxes * np.linalg.norm(core / window.sigma, axis=1) > _SEEN

    def sigma(self, psf_error: float = _LEAST_PSF_ERROR) -> Floats:
        """The noise, with what no PSF or smooth galaxy can be trusted to describe."""
        psf_error = max(psf_error, _LEAST_PSF_ERROR)
        own = self.window.sigma**2 + (_LIGHT_ERROR * self.light) ** 2
        return np.sqrt(own + (psf_error * self.glare) ** 2)

    def blocks(self) -> dict[str, Block]:
        """Fluxes, and steps in places and shapes."""
        window = self.window
        pixels, loose = window.places[window.used], self._loose
        points, slopes, curves = _point_sources(window, self.quasars)
        parts, steps = zip(*map(self._galaxy, range(self.galaxies.size)), strict=True)
        across = (pixels - pixels.mean()) / window.side
        return {
            "quasars": Block(points, loose),
            # Where no point source shows, a step would only chase the arcs or the noise.
            "moves": Block(_flat(slopes * (self.fluxes * self.seen)[:, None, None]), window.fwhm),
            "blurs": Block(_flat(curves * self.fluxes[:, None, None]), _OWN_BLUR * window.fwhm**2),
            "galaxies": Block(np.concatenate(parts), loose),
            "steps": Block(np.concatenate(steps), np.tile([1, 1, 0.2, 0.2], len(steps))),
            "sky": Block(np.array([1 + 0 * across.real, across.real, across.imag]), loose),
        }

    def uneven(self) -> Block:
        """What lets the lens galaxy be no ellipse."""
        window = self.window
        offsets = window.places[window.used] - self.galaxies[0]
        patterns, sizes = blobs.patterns(offsets, window.fwhm, window.side / 2, _UNEVEN)
        return Block(patterns * self.light, sizes)

    def stepped(self, blocks: Mapping[str, Block], amounts: Mapping[str, Floats]) -> Foreground:
        moves, steps = amounts["moves"].view(complex), amounts["steps"].view(complex).reshape(-1, 2)
        ends = np.cumsum([profile.size for profile in self.profiles])[:-1]
        limit = self.window.fwhm / 3
        return replace(
            self,
            quasars=self.quasars + _within(moves, limit),
            fluxes=amounts["quasars"],
            galaxies=self.galaxies + _within(steps[:, 0], limit),
            shapes=_within(self.shapes + _within(steps[:, 1], 0.15), _MOST_ELLIPTICITY),
            profiles=tuple(np.split(amounts["galaxies"], ends)),
            light=amounts["galaxies"] @ blocks["galaxies"].columns,
            glare=amounts["quasars"] @ blocks["quasars"].columns,
        )

    def parts(self, galaxy: int) -> Floats:
        """The width of each part in a galaxy's profile; the point's is 0."""
        return np.append(0, _widths(self.window, galaxy))

    @property
    def _loose(self) -> float:
        """The size of a flux that has no prior to speak of."""
        return float(10 * np.sum(np.abs(self.window.data) + self.window.sigma))

    def _galaxy(self, at: int) -> tuple[Floats, Floats]:
        """The images of its parts, and the derivatives of their sum by its place and shape."""
        window, centre, shape = self.window, self.galaxies[at], self.shapes[at]
        profile, widths = self.profiles[at], _widths(window, at)
        nudges = _NUDGE * np.array([[0, 1, 1j, 0, 0], [0, 0, 0, 0.5, 0.5j]])
        gaussians = _gaussians(window, centre + nudges[0], shape + nudges[1], widths)
        sums = np.einsum("g,ngrc->nrc", profile[1:], gaussians)
        slopes = (sums[1:] - sums[0]) / np.abs(nudges.sum(axis=0))[1:, None, None]
        blurred = window.blur(np.concatenate([gaussians[0], slopes]))
        point, moved, _ = _point_sources(window, self.galaxies[at, None])
        blurred[-4:-2] += profile[0] * moved[0]
        return np.concatenate([point, blurred[:-4]]), blurred[-4:]

    def _centred(self, psf: Block, blocks: Mapping[str, Block]) -> Block:
        """A correction that keeps the PSF's centroid, so that quasars and galaxies share it."""
        window = self.window
        offsets = window.places[window.used] - self.quasars[:, None]
        moment = np.sum(offsets * np.exp(-2 * np.abs(offsets / window.fwhm) ** 2), axis=0)
        moments = np.stack([moment.real, moment.imag], axis=1)
        shifts = blocks["moves"].columns.reshape(-1, 2, moment.size).sum(axis=0)
        amounts = psf.columns @ moments @ np.linalg.pinv(shifts @ moments)
        return Block(psf.columns - amounts @ shifts, psf.sizes)


def widened(window: Window, sigma: Floats, residuals: Floats, power: float) -> Floats:
    """The noise, raised where a patch or a single pixel is far off, so that neither leads a fit."""
    squares = window.spread((residuals / sigma) ** 2)
    patches = ndimage.gaussian_filter(squares, 0.7 * window.fwhm)
    excess = np.maximum(patches / 2, squares / 12)[window.used]
    return sigma * np.maximum(excess, 1) ** power


def _shining(normal: Normal, galaxies: Block, data: Floats) -> dict[str, Floats]:
    """The likeliest amounts with no galaxy's part below 0, since such parts would mimic a ring."""
    normal.solve(galaxies=_OFF)
    products = normal.products(np.vstack([galaxies.columns, data]))
    norms = np.sqrt(np.maximum(products.diagonal()[:-1], galaxies.sizes**-2))
    values, vectors = np.linalg.eigh(products[:-1, :-1] / np.outer(norms, norms))
    roots = np.sqrt(np.maximum(values, 1e-9))
    pulls = products[-1, :-1] / norms @ vectors / roots
    parts = optimize.nnls((vectors * roots).T, pulls, maxiter=50 * norms.size)[0]
    scales: Any = np.where(parts > 0, 1, _OFF)
    return normal.solve(galaxies=scales)


def _widths(window: Window, galaxy: int) -> Floats:
    widest = window.side / 2 * (_COMPANION_WIDTH if galaxy else 1.5)
    narrowest = _NARROWEST * max(window.fwhm / 2.5, 1)
    return narrowest * _WIDTH_STEP ** np.arange(np.log(widest / narrowest) / np.log(_WIDTH_STEP))


def _gaussians(window: Window, centres: Complexes, shapes: Complexes, widths: Floats) -> Floats:
    """Of unit flux, averaged over pixels, shaped (centre and shape, width, row, column)."""
    w, e = window.places - centres[:, None, None], shapes[:, None, None]
    squared = np.abs(w - e * w.conj()) ** 2 / (1 - np.abs(e) ** 2)
    variances = (widths**2 + 1 / 12)[:, None, None].astype(np.float32)
    return np.exp(squared[:, None].astype(np.float32) / (-2 * variances)) / (2 * np.pi * variances)


def _point_sources(window: Window, places: Complexes) -> tuple[Floats, Floats, Floats]:
    """Each one's image, its derivatives by x and y, and its second derivatives."""
    offsets = window.places[window.used] - places[:, None]
    here = window.psf(offsets)
    near, step = np.abs(offsets) < 6 * window.fwhm, window.fwhm / 20
    left, right, down, up, aslant = around = np.tile(here, (5, 1, 1))
    around[:, near] = window.psf(offsets[near] + step * np.array([-1, 1, -1j, 1j, 1 + 1j])[:, None])
    slopes = np.stack([left - right, down - up], axis=1) / (2 * step)
    curves = [left + right - 2 * here, down + up - 2 * here, aslant - right - up + here]
    return here, slopes, np.stack(curves, axis=1) / step**2


def _flat(columns: Floats) -> Floats:
    return columns.reshape(-1, columns.shape[-1])


def _within(values: Complexes, limit: float) -> Complexes:
    return values / np.maximum(np.abs(values) / limit, 1)
