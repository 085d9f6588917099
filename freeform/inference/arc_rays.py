"""The rays of every lens in the population, as sums of a few hundred fields."""

import numpy as np

from freeform.arrays import Complexes, Floats
from freeform.imaging.source import Sightlines
from freeform.inference.arc_problem import ArcRows, Lenses
from freeform.inference.population import Population
from freeform.lens import Lens
from freeform.mass import Component, Perturbers, Shear
from freeform.mass.multipoles import Distortions

_SLOPE_NODES = 6
"""A polynomial through this many slopes gives the rest's rays to 0.1 milliarcsec."""
_FAINT = 0.05
"""A direction in which the arcs say less than this, over the widest prior's own, is dropped."""
_SHEET_ROOM = 2
_LEAST_SCALE = 0.1


class RayBasis:
    """A lens is given by its `weights`: of the `fields`, then of a shift along x and along y."""

    def __init__(self, lens: Lens, population: Population, sightlines: Sightlines) -> None:
        self._sightlines, self._slopes = sightlines, population.slopes
        slopes, points, bodies = population.slopes, sightlines.points, Perturbers(lens.perturbers)
        free = np.flatnonzero(population.sigmas[0, 0, 0])
        crowded = (1 - np.cos(np.linspace(0, np.pi, _SLOPE_NODES))) / 2
        nodes = np.unique(np.rint(crowded * (slopes.size - 1)).astype(int))

        shear = _deflections(Shear(), points)
        distortions = _deflections(Distortions(bodies.centres, lens.all_points), points)
        fields = np.empty((nodes.size, free.size + 1, points.size), np.complex64)
        for own, node in zip(fields, nodes, strict=True):
            galaxy = population.modes.deflections(slopes[node, None], points)[0]
            beyond = population.modes.shear_beyond(slopes[node, None])[0].T @ shear
            shapes = np.concatenate([galaxy + beyond, shear, distortions])
            own[:-1] = -(population.units[node, :, None] * shapes)[free]
            own[-1] = points - population.means[node] @ shapes
        rays = np.vstack([*fields, -_deflections(bodies, points)], dtype=np.complex64)
        self.fields, scales = sightlines.from_quasar(rays)

        # From traits to weights, for each slope. The last row is for the data.
        count, others = nodes.size * (free.size + 1), len(lens.perturbers) + 2
        self._maps = np.zeros((slopes.size, count + others + 1, free.size + others + 1))
        between = np.vander(slopes, nodes.size) @ np.linalg.inv(np.vander(slopes[nodes]))
        own_traits = np.delete(np.eye(self._maps.shape[2]), slice(free.size, -1), axis=0)
        self._maps[:, :count] = np.kron(between[..., None], own_traits)
        self._maps[:, count:-1, free.size : -1] = np.eye(others)
        self._scales = scales @ self._maps[:, :-3]
        spans = [body.theta_E[1] ** n for body, n in zip(bodies.bodies, bodies.powers, strict=True)]
        shift = [lens.centre_sigma or lens.position_sigma or 1] * 2
        self._widest = np.concatenate([population.sigmas[-1, -1, -1, free], spans, shift]) + 1e-9

    def weights(self, lenses: Lenses) -> tuple[Floats, Floats]:
        """Of each one's scaled rays; and its scale."""
        weights = np.empty((lenses.families.size, self._maps.shape[1] - 1))
        scales = np.maximum(np.sum(self._scales[lenses.families] * lenses.traits, 1), _LEAST_SCALE)
        for family in np.unique(lenses.families):
            these = lenses.families == family
            weights[these] = lenses.traits[these] @ self._maps[family, :-1].T
        weights[:, :-2] /= scales[:, None]
        return weights, scales

    def mean(self, lenses: Lenses) -> tuple[Floats, float]:
        """Of their weights, and of their scales over their slopes."""
        weights, scales = self.weights(lenses)
        return weights.mean(axis=0), float(np.mean(scales / self._slopes[lenses.families]))

    def rays(self, weights: Floats) -> Complexes:
        rays = weights[:-2].astype(np.float32) @ self.fields
        return self._sightlines.shifted(rays, complex(*weights[-2:]))

    def about(self, weights: Floats, unit: float) -> Floats:
        """From traits to the residual's weights, shaped (slope, weight + 1, trait), to first order
        about a lens. Traits are over their widest priors, and each slope has its usual scale."""
        maps = self._maps.copy()
        maps[:, :-3] /= unit * self._slopes[:, None, None]
        maps[:, -3:, -1] = -np.append(weights[-2:], 1)
        maps[..., :-1] *= self._widest
        return maps

    def likelihood(self, products: Floats, unit: float, power: float) -> ArcRows:
        """From chi^2 as a quadratic form in the traits that `about` takes, for each slope.

        The prior's multipoles grow with the slope, but not with a lens's own sheet. Left so, every
        measured multipole would favour more sheet. To cancel that, a last row weighs a lens by
        about its scale to this `power`.
        """
        values, vectors = np.linalg.eigh(products[:, :-1, :-1])
        kept = slice(values.shape[1] - (values > _FAINT).sum(axis=1).max(), None)
        roots, axes = np.sqrt(values[:, kept, None].clip(1e-6)), vectors[..., kept].swapaxes(1, 2)
        misses = axes @ products[:, :-1, -1:] / roots
        rows = np.concatenate([roots * axes / self._widest, misses], axis=2)
        sheet = self._scales / (unit * self._slopes[:, None] * _SHEET_ROOM)
        sheet[:, -1] -= 1 / _SHEET_ROOM + power * _SHEET_ROOM
        least = products[:, -1, -1] - np.sum(misses**2, axis=(1, 2))
        return ArcRows(np.concatenate([rows, sheet[:, None]], axis=1), -least / 2)


def _deflections(mass: Component, points: Complexes) -> Complexes:
    """Shaped (shape, point). A pixel may lie on a point mass."""
    x, y = mass.deflection(points.real + 1e-7, points.imag)
    return (x + 1j * y).T
