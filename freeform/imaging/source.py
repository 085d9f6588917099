"""The host galaxy, as splines on a grid that crowds round the quasar.

Rays are taken from the quasar, and divided by the lens's mean 2 (1 - kappa) on its ring. So the
grid shrinks with a mass sheet, and the source can say nothing of the sheet.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import ndimage, sparse

from freeform.arrays import Complexes, Floats, Integers, Sparse
from freeform.imaging.window import Window

_REACH, _CROWDED = 1.3, 0.15
"""Over the ring's radius: the grid's own, and that within which its knots are evenly spaced."""
_RING_WIDTH = 0.15
_FINEST_RAYS = 0.024
_MOST_RAYS = 4
_HOST_RADIUS = 0.15
_COARSEST, _LEVELS = 10, 4
_SPREAD = 0.7
_FAINTEST, _FINER = 0.02, 0.3
_CONTRAST = 0.5
_SPARSEST = 6
"""A size is used only if this many times the splines allowed would cover the grid."""
_WORTH_FITTING = 0.1


def spline_weights(places: Complexes, side: int, degree: int) -> tuple[Integers, Floats]:
    """On a square of knots, those that each place feels and their weights: (place, knot)."""
    indices, weights = [], []
    for along in (places.imag, places.real):
        left = np.floor(along)
        t = (along - left)[:, None]
        indices.append(left.astype(int)[:, None] + np.arange(degree + 1) - degree // 2)
        u = 1 - t
        cubic = u**3 / 6, 2 / 3 - t**2 + t**3 / 2, 2 / 3 - u**2 + u**3 / 2, t**3 / 6
        weights.append(np.hstack(cubic if degree == 3 else (u, t)))
    index = side * indices[0][:, :, None] + indices[1][:, None]
    shape = places.size, (degree + 1) ** 2
    return index.reshape(shape), (weights[0][:, :, None] * weights[1][:, None]).reshape(shape)


class Sightlines:
    """Where rays are traced: the window's lit pixels, and then the quasar's images."""

    def __init__(
        self,
        window: Window,
        images: Complexes,
        ring: float,
        listed: Callable[[Complexes], Complexes] = np.asarray,
    ) -> None:
        """`listed` takes the frame's coordinates to those in which the images are listed."""
        self.window, self.ring, self.images = window, ring, images
        self.pixels = listed(window.sky[window.lit])
        self.points = np.append(self.pixels, images)
        radii = np.maximum(np.abs(self.pixels), 1e-9)
        across = (radii / ring - 1) / _RING_WIDTH
        annulus = np.exp(-(across**2) / 2)
        # The mean divergence of the rays, by parts, so that it needs no derivative of them.
        self._divergence = annulus * across * self.pixels.conj() / radii
        self._divergence /= _RING_WIDTH * ring * annulus.sum()

    def from_quasar(self, rays: Complexes) -> tuple[Complexes, Floats]:
        """The pixels' rays from the quasar, and their scale; both are linear in `rays`."""
        pixels, images = np.split(rays, [self.pixels.size], axis=-1)
        relative = pixels - images.mean(axis=-1, keepdims=True)
        return relative, (relative @ self._divergence).real

    def scaled(self, rays: Complexes) -> Complexes:
        relative, scale = self.from_quasar(rays)
        return relative / scale[..., None]

    def shifted(self, rays: Complexes, shift: Complexes | complex) -> Complexes:
        """The pixels' rays, if each pixel lay this little farther along the sky."""
        step, (by_column, by_row) = self.window.steps(np.array(shift)), self._slopes(rays)
        return rays + by_column * step.real + by_row * step.imag

    def _slopes(self, rays: Complexes) -> tuple[Complexes, Complexes]:
        """Of the pixels' rays, along the window's columns and rows."""
        lit = self.window.lit
        square = np.zeros(lit.shape, complex)
        square[lit] = rays
        nearest = ndimage.distance_transform_edt(~lit, return_distances=False, return_indices=True)
        by_row, by_column = np.gradient(square[tuple(nearest)])
        return by_column[lit], by_row[lit]

    def within_pixels(self, rays: Complexes) -> Complexes:
        """Several rays for each pixel, shaped (pixel, ray)."""
        count = min(math.ceil(self.window.pixel_scale / (_FINEST_RAYS * self.ring)), _MOST_RAYS)
        steps = (np.arange(count) + 0.5) / count - 0.5
        by_column, by_row = (part[:, None] for part in self._slopes(rays))
        return rays[:, None] + by_column * np.tile(steps, count) + by_row * np.repeat(steps, count)


class SourceGrid:
    """Splines of degree 1 or 3, on a square whose disc is `cells` across."""

    def __init__(self, ring: float, cells: int, degree: int) -> None:
        self._ring, self.cells, self._degree = ring, cells, degree
        self.side = cells + degree
        self._middle = (self.side - 1) / 2

    def places(self, rays: Complexes) -> Complexes:
        """Among the knots. A ray beyond the grid gets the brightness at its edge."""
        radii = np.abs(rays) / self._ring
        warp = np.sqrt((_REACH + _CROWDED) / (np.minimum(radii, _REACH) + _CROWDED))
        stretch = (self.cells / 2 - 1e-3) * warp / (np.maximum(radii, _REACH) * self._ring)
        return rays * stretch + self._middle * (1 + 1j)

    def weights(self, rays: Complexes) -> tuple[Integers, Floats]:
        return spline_weights(self.places(rays.ravel()), self.side, self._degree)

    def matrix(self, rays: Complexes) -> Sparse:
        """From the splines' amounts to the mean brightness over each row of rays."""
        index, weights = self.weights(rays)
        starts = np.arange(len(rays) + 1) * (index.size // len(rays))
        values = (weights.ravel() / rays.shape[1]).astype(np.float32)
        return sparse.csr_array((values, index.ravel(), starts), (len(rays), self.side**2))

    def brightness(self, amounts: Floats, rays: Complexes) -> Floats:
        places, square = self.places(rays), amounts.reshape(self.side, self.side)
        return ndimage.map_coordinates(
            square, [places.imag, places.real], order=self._degree, prefilter=False
        )

    def gradient(self, amounts: Floats, rays: Complexes) -> Complexes:
        step = 1e-4 * self._ring
        here, right, up = (self.brightness(amounts, rays + step * way) for way in (0, 1, 1j))
        return (right - here + 1j * (up - here)).astype(np.complex64) / step

    def usual_host(self) -> Floats:
        """How bright one is at each knot, over its peak, before anything is known of it."""
        steps = (np.arange(self.side) - self._middle) / (self.cells / 2)
        u = np.hypot(steps, steps[:, None]).ravel() * _REACH / math.sqrt(_REACH + _CROWDED)
        radii = u**2 / 2 + u * np.sqrt(u**2 / 4 + _CROWDED)
        return (1 + radii / _HOST_RADIUS) ** -2


class Detail:
    """Splines of several sizes, each half the last, chosen where the host has such detail."""

    def __init__(self, ring: float, noise: float) -> None:
        self._noise = noise
        self.grid = SourceGrid(ring, _COARSEST * 2 ** (_LEVELS - 1), 3)
        line, self._lines = sparse.eye_array(self.grid.side, format="csr"), []
        for _ in range(_LEVELS):
            self._lines.append(line)
            fine = np.arange(line.shape[1]) - 1
            gaps = np.abs(fine[:, None] - 2 * (np.arange((fine.size + 3) // 2) - 1))
            line = line @ sparse.csr_array(np.array([6, 4, 1, 0])[np.minimum(gaps, 3)] / 8)
        self._splines = sparse.hstack([sparse.kron(one, one) for one in self._lines], "csc")

    def chosen(
        self, host: Floats, exposure: Floats, ceiling: Floats, most: int
    ) -> tuple[Sparse, Floats]:
        """The splines that would stand highest above the noise, and their likely sizes.

        For each of the grid's own splines, `host` is an estimate of its amount, `exposure` its
        signal over noise, and `ceiling` the brightness of the pixels that it reaches.
        """
        smooth, weights, ceiling = (
            part.reshape(self.grid.side, -1) for part in (host, exposure, ceiling)
        )
        peak = max(_FAINTEST * float(host.max()), self._noise)
        floor = peak * self.grid.usual_host().reshape(smooth.shape)
        sizes = []
        for level, line in enumerate(self._lines):
            spacing, coarser = 2**level, _LEVELS - 1 - level
            smoother = ndimage.gaussian_filter(smooth, spacing)
            power = ndimage.gaussian_filter(
                (smooth - bool(coarser) * smoother) ** 2, _SPREAD * spacing
            )
            # Light is positive, so no detail far outshines its surroundings. Else a wrong lens
            # would be hidden by ripples that cancel in all images but one.
            size = np.minimum(np.sqrt(power), _CONTRAST * smoother.clip(0))
            if not coarser:
                seen = ndimage.gaussian_filter([weights * ceiling, weights], spacing, axes=(1, 2))
                size = np.minimum(size, seen[0] / (seen[1] + 1e-30))
            mean = sparse.diags_array(1 / line.sum(axis=0)) @ line.T
            size = (mean @ (mean @ (size + floor * _FINER**coarser)).T).T.ravel()
            sizes.append(size * (size.size < _SPARSEST * most))
            smooth = smoother
        size = np.concatenate(sizes)
        signals = size * (exposure @ self._splines)
        count = np.clip(np.count_nonzero(signals > _WORTH_FITTING), _COARSEST, most)
        best = np.argsort(-signals)[:count]
        return self._splines[:, best].astype(np.float32).tocsr(), size[best]
