"""How each model's mass is spread in radius, and its shape."""

import numpy as np

from freeform.arrays import Floats, slices
from freeform.ensemble import Ensemble
from freeform.mass import Grid

_STEP_IN_LOG_RADIUS = 0.01
_VALUES_AT_ONCE = 2**18


def mass_within(ensemble: Ensemble, radii: Floats) -> Floats:
    """The integral of kappa, perturbers included, in arcsec^2 and shaped (model, radius)."""
    mass = ensemble.kappa @ ensemble.grid.area_within(radii).T
    for bodies, strengths in ensemble.perturbing_parts():
        mass += strengths @ bodies.mass_within(radii).T
    return mass


def enclosed_kappa(ensemble: Ensemble, radii: Floats) -> Floats:
    """The mean kappa inside each radius, shaped (model, radius)."""
    return mass_within(ensemble, radii) / (np.pi * radii**2)


def annulus_kappa(ensemble: Ensemble, radii: Floats) -> Floats:
    """The mean kappa round each radius, in a ring as wide as the tiles there."""
    inner, outer = _annuli(ensemble.grid, radii)
    mass = mass_within(ensemble, outer) - mass_within(ensemble, inner)
    return mass / (np.pi * (outer**2 - inner**2))


def einstein_radius(ensemble: Ensemble) -> Floats:
    """The outermost radius inside which the mean kappa is 1; NaN if it never is."""
    grid = ensemble.grid
    log_radii = np.arange(np.log(grid.size[0] / 2), np.log(4 * grid.radius), _STEP_IN_LOG_RADIUS)
    excess = enclosed_kappa(ensemble, np.exp(log_radii)) - 1
    falls = (excess[:, :-1] >= 0) & (excess[:, 1:] < 0)
    model = np.flatnonzero(falls.any(axis=1))
    last = falls.shape[1] - 1 - falls[model, ::-1].argmax(axis=1)
    above, below = excess[model, last], excess[model, last + 1]
    radius = np.full(len(ensemble), np.nan)
    radius[model] = np.exp(log_radii[last] + _STEP_IN_LOG_RADIUS * above / (above - below))
    return radius


def slope_range(ensemble: Ensemble) -> list[float]:
    """The radii that the images span, widened to a factor of two."""
    reach = np.abs(ensemble.lens.all_points)
    return [float(min(reach.max() / 2, max(reach.min(), ensemble.grid.tile))), float(reach.max())]


def slope(ensemble: Ensemble, inner: float, outer: float) -> Floats:
    """-dln(kappa)/dln(r) of the tiles, fitted between two radii; isothermal is 1."""
    grid, log_radii = ensemble.grid, np.linspace(np.log(inner), np.log(outer), 9)
    low, high = _annuli(grid, np.exp(log_radii))
    # Where a ring runs off the map, the part that is on it gives the mean.
    areas = grid.area_within(high) - grid.area_within(low)
    kappa = ensemble.kappa @ (areas.T / areas.sum(axis=1))
    offsets = log_radii - log_radii.mean()
    return -np.log(np.where(kappa > 0, kappa, np.nan)) @ offsets / (offsets @ offsets)


def shapes(ensemble: Ensemble, radii: Floats) -> tuple[Floats, Floats]:
    """1 - b/a, and the major axis's position angle, each shaped (model, radius).

    They are those of the density contours that enclose about the same area as the radius: the
    second moments of the densest tiles. Unlike a circular aperture, that makes no lens rounder.
    """
    grid = ensemble.grid
    area, place = grid.size**2, grid.x + 1j * grid.y
    moments = np.column_stack([area**0, place, place**2, np.abs(place) ** 2]) * area[:, None]
    ellipse = np.empty((len(ensemble), radii.size), complex)
    for some in slices(len(ensemble), _VALUES_AT_ONCE // len(grid)):
        order = np.argsort(-ensemble.kappa[some], axis=1)
        denser = np.empty(order.shape)
        np.put_along_axis(denser, order, np.cumsum(area[order], axis=1) - area[order] / 2, axis=1)
        contour_radius = np.sqrt(denser / np.pi)
        for column, radius in enumerate(radii):
            # A sharp edge would jump from tile to tile.
            inside = np.clip((radius + grid.tile - contour_radius) / (2 * grid.tile), 0, 1)
            sums = (inside @ moments.view(float)).view(complex).T
            centre, squared, size = sums[1:] / sums[0]
            ellipse[some, column] = (squared - centre**2) / (size.real - np.abs(centre) ** 2)
    axis_ratio = np.sqrt((1 - np.abs(ellipse)) / (1 + np.abs(ellipse)))
    return 1 - axis_ratio, position_angle(np.angle(ellipse) / 2)


def position_angle(from_x_axis: Floats) -> Floats:
    """Degrees east of north, for an axis given in radians from west towards north."""
    return (np.degrees(from_x_axis) - 90) % 180


def _annuli(grid: Grid, radii: Floats) -> tuple[Floats, Floats]:
    half = np.clip(radii / 2, grid.size[0] / 2, grid.tile / 2)
    return np.maximum(radii - half, 1e-9 * grid.tile), radii + half
