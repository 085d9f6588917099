"""Fit an elliptical power law in a shear to a frame's arcs and the quasar's places."""

import functools
from collections.abc import Iterator

import numpy as np

from freeform.arrays import Complexes, Floats
from freeform.challenge.observation import Observation
from freeform.errors import ExplainedError
from freeform.imaging import scoring
from freeform.imaging.alignment import Aligned, aligned
from freeform.imaging.descent import Descent, best_measured
from freeform.imaging.scene import MOST_PIXELS
from freeform.imaging.sersic_galaxy import SersicGalaxy
from freeform.imaging.source import Sightlines
from freeform.lens import Lens
from freeform.mass import sheared
from freeform.mass.sheared import CENTRE, SIZE, SOURCE
from freeform.ordering.draws import normals

_SLOPE_SIGMA = 0.13
_OFFSET_SIGMA = 0.002
"""In arcsec: how far the quasar's images may lie from where a smooth lens puts them."""
_NUDGE = 1e-4
_PAIRS, _SEARCHED = 128, 150
_MOST_OFFSET = 5
"""The images' rms offset, in its errors."""


class PowerLawDescent(Descent):
    """The posterior is the Gaussian about `vector` whose `root` times a normal draw is a step."""

    def __init__(self, observation: Observation, frame: Aligned, start: Floats) -> None:
        super().__init__(frame, SersicGalaxy(frame.foreground, observation.light))
        self._points, self.vector = _Points(observation.lens), start
        self.root: Floats = np.zeros((SIZE, SIZE))

    @property
    def images(self) -> Complexes:
        return self._points.images

    @property
    def offset(self) -> float:
        offsets = sheared.predict(self.vector, self.images).offsets
        return float(np.mean(np.abs(offsets) ** 2 / 2) ** 0.5 / self._points.sigma)

    def draws(self) -> tuple[Floats, Floats, Floats]:
        """Vectors; their images' Fermat potentials; and for each, one more normal deviate."""
        deviates = balanced(SIZE + 1)
        vectors = self.vector + deviates[:, :SIZE] @ self.root.T
        return vectors, sheared.predict(vectors, self.images).fermat, deviates[:, SIZE]

    def _rays(self) -> Complexes:
        return _rays(self.scene.sightlines, self.vector)

    def _fields(self) -> Complexes:
        return _slopes(self.scene.sightlines, self.vector)

    def _directions(self, information: Floats) -> Floats:
        widths = self._points.widths
        return widths[:, None] * best_measured(information[:-1, :-1] * np.outer(widths, widths))

    def _move(self, information: Floats, stride: float) -> Floats:
        scene = self.scene
        # With the host in the fit, the lights' places are known better than they were at first.
        if scene.registration.seen.all():
            lights = np.append(scene.foreground.quasars, scene.foreground.galaxies[0])
            self._points.place(scene.registration.listed(scene.window.to_sky(lights)))
        best, self.root = self._points.fit(self.vector, information)
        change = best - self.vector
        self.vector = self.vector + stride * change
        return np.append(change[: SOURCE.start], [0, 0])


def fit(observation: Observation) -> PowerLawDescent:
    """From the frame alone. Raises NoModelError."""
    frame = aligned(observation.lens, MOST_PIXELS)
    for start in _starts(observation.lens):
        descent = PowerLawDescent(observation, frame, start)
        fault = descent.finish().fault
        if not fault and descent.offset < _MOST_OFFSET:
            return descent
    fault = fault or f"it misses the images by {descent.offset:.0f} errors"
    raise ExplainedError(advice=f"no power law describes the frame: {fault}")


def place_errors(lens: Lens) -> tuple[float, float]:
    """Of each image and of the centre, from where a smooth lens has them."""
    images, centre = np.hypot([lens.position_sigma or 0, lens.centre_sigma or 0], _OFFSET_SIGMA)
    return float(images), float(centre)


class _Points:
    """The prior, and the places of the quasar's images and of the galaxy."""

    def __init__(self, lens: Lens) -> None:
        self.images: Complexes = lens.sources[0].points
        self._means = sheared.sphere(lens.ring_radius)
        self.sigma, centre = place_errors(lens)
        pairs = *sheared.SHAPE_SIGMAS, centre, self.sigma / self.images.size**0.5
        self.widths = np.append([lens.ring_radius, _SLOPE_SIGMA], np.repeat(pairs, 2))
        """Of the mass, and then of a shift of the arcs from the quasars."""

    def place(self, lights: Complexes) -> None:
        """The images, and then the galaxy."""
        self.images, self._means[CENTRE] = lights[:-1], (lights[-1].real, lights[-1].imag)

    def fit(self, start: Floats, information: Floats | None = None) -> tuple[Floats, Floats]:
        """The best vector, and the root of its covariance. `information` is about `start`."""
        mass = ..., slice(SOURCE.start)
        none = np.empty((0, SOURCE.start)), np.empty(0)
        rows, wanted = none if information is None else self._arcs(information)

        def residuals(vectors: Floats) -> Floats:
            offsets = sheared.predict(vectors, self.images).offsets.view(float) / self.sigma
            prior = ((vectors - self._means) / self.widths)[mass]
            return np.hstack([offsets, prior, (vectors - start)[mass] @ rows.T - wanted])

        found = sheared.least_squares(residuals, start, 1e-5)
        _, values, axes = np.linalg.svd(found.jac, full_matrices=False)
        return found.x, axes.T / values

    def _arcs(self, information: Floats) -> tuple[Floats, Floats]:
        """Rows over a change in the mass, and what they should give, with the shift summed over."""
        shift = np.arange(SOURCE.start, SIZE)
        rest = np.delete(np.arange(SIZE + 1), shift)
        own = information[np.ix_(shift, shift)] + np.diag(self.widths[shift] ** -2)
        mixed = information[np.ix_(shift, rest)]
        products = information[np.ix_(rest, rest)] - mixed.T @ np.linalg.solve(own, mixed)
        values, vectors = np.linalg.eigh(products[:-1, :-1])
        roots = np.sqrt(values.clip(1e-3))
        return (vectors * roots).T, products[-1, :-1] @ vectors / roots


def _starts(lens: Lens) -> Iterator[Floats]:
    """The lens that best fits the points; then, of many that fit them, the best for the arcs."""
    points = _Points(lens)
    best, root = points.fit(sheared.first_guess(points.images, points.sigma))
    yield best
    sightlines, foreground, _ = aligned(lens, scoring.MOST_PIXELS)
    rays, steps = _rays(sightlines, best), (root @ normals(SIZE, _SEARCHED)).T
    tried = rays + steps[:, : SOURCE.start] @ _slopes(sightlines, best)
    yield best + steps[scoring.Scorer(foreground, sightlines.ring, rays).chi2(tried).argmin()]


def _rays(sightlines: Sightlines, vector: Floats) -> Complexes:
    points = sightlines.points
    return sightlines.scaled(points - sheared.fields(vector, points).deflection)


def _slopes(sightlines: Sightlines, vector: Floats) -> Complexes:
    """Of the rays, by each of the mass's numbers."""
    nudges = _NUDGE * np.eye(SOURCE.start + 1, SIZE, -1)
    rays = np.array([_rays(sightlines, vector + nudge) for nudge in nudges])
    return ((rays[1:] - rays[0]) / _NUDGE).astype(np.complex64)


@functools.cache
def balanced(size: int) -> Floats:
    """Normal deviates whose mean and covariance are exact, so that a few hundred serve."""
    half = normals(size, _PAIRS)
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / _PAIRS), half).T
    return np.concatenate([half, -half])
