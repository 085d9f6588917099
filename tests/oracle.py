"""Slow, obvious lensing that shares no formula with the library.

Tiles are integrated numerically round their edges (Gauss's theorem); lenstronomy and astropy do
the rest.
"""

import numpy as np
from astropy import constants, units
from astropy.cosmology import FlatLambdaCDM
from lenstronomy.LensModel.lens_model import LensModel
from scipy.integrate import quad_vec


def tile_fields(grid, x, y):
    """Each tile's potential, and its two components of deflection, at one point."""

    def round_edges(t):
        total = 0
        for nx, ny in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            u = grid.x + grid.size * (nx / 2 + ny * t) - x
            v = grid.y + grid.size * (ny / 2 + nx * t) - y
            log_r = np.log(np.maximum(np.hypot(u, v), 1e-300))
            flux = (u * nx + v * ny) * (log_r / 2 - 1 / 4)
            total = total + np.array([flux, -nx * log_r, -ny * log_r])
        return total * grid.size / np.pi

    return quad_vec(round_edges, -0.5, 0.5, epsabs=1e-12, epsrel=1e-12)[0]


def fields(ensemble, x, y, z_source):
    """Every model's potential and deflection at one point, shaped (3, model)."""
    lens = ensemble.lens
    total = tile_fields(ensemble.grid, x, y) @ ensemble.kappa.T

    def add(profile, strengths, **arguments):
        model = LensModel([profile])
        unit = [model.potential(x, y, [arguments]), *model.alpha(x, y, [arguments])]
        total[:] += np.outer(unit, strengths)

    add("SHEAR", ensemble.shear[:, 0], gamma1=1, gamma2=0)
    add("SHEAR", ensemble.shear[:, 1], gamma1=0, gamma2=1)
    for body, theta_E in zip(lens.perturbers, ensemble.perturber_theta_E.T, strict=True):
        profile, strengths = ("SIS", theta_E) if body.kind == "sis" else ("POINT_MASS", theta_E**2)
        add(profile, strengths, theta_E=1, center_x=body.x, center_y=body.y)
    return total * efficiency(lens, z_source) / efficiency(lens, lens.z_source)


def distances(lens, z_source, H0=100):
    universe = FlatLambdaCDM(H0=H0, Om0=lens.model.Om)
    to_lens, to_source = universe.angular_diameter_distance([lens.z_lens, z_source])
    between = to_source - to_lens * (1 + lens.z_lens) / (1 + z_source)
    return to_lens, to_source, between


def efficiency(lens, z_source):
    _, to_source, between = distances(lens, z_source)
    return float(between / to_source)


def lens_equation_error(ensemble):
    """The worst miss of any model at any image, in arcsec."""
    misses = []
    for index, source in enumerate(ensemble.lens.sources):
        for image in source.images:
            _, *alpha = fields(ensemble, image.x, image.y, source.z_source)
            ray = np.array([image.x, image.y]) - np.transpose(alpha)
            misses.append(np.abs(ray - ensemble.source[:, index]).max())
    return max(misses)


def days_per_fermat(ensemble, z_source):
    to_lens, to_source, between = distances(ensemble.lens, z_source)
    scale = (1 + ensemble.lens.z_lens) * to_lens * to_source / between / constants.c
    return scale.to_value(units.day) * units.arcsec.to(units.rad) ** 2 * 100 / ensemble.H0


def arrival_days(ensemble, index=0):
    """Each image's arrival time by name, for every model."""
    source = ensemble.lens.sources[index]
    scale = days_per_fermat(ensemble, source.z_source)
    times = {}
    for image in source.images:
        path = np.sum(((image.x, image.y) - ensemble.source[:, index]) ** 2, axis=1) / 2
        times[image.name] = scale * (path - fields(ensemble, image.x, image.y, source.z_source)[0])
    return times


def curvatures(ensemble, image, step=1e-5):
    """The eigenvalues, low then high, of every model's arrival surface at an image."""

    def alpha(dx, dy):
        return fields(ensemble, image.x + dx, image.y + dy, ensemble.lens.z_source)[1:]

    slopes = np.array([alpha(step, 0) - alpha(-step, 0), alpha(0, step) - alpha(0, -step)])
    return np.linalg.eigvalsh(np.eye(2) - slopes.T / (2 * step)).T
