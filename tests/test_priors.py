"""Each prior holds and is reached, measured on a plain image of the tiles."""

import numpy as np
import oracle
import pytest
from astropy import constants, units
from conftest import RP, run
from scipy import ndimage


def maps(ensemble):
    """kappa as (model, x, y), NaN off the grid and at a border around it."""
    grid = ensemble.grid
    i, j = (np.rint(axis / grid.tile).astype(int) + RP + 1 for axis in (grid.x, grid.y))
    image = np.full((len(ensemble), 2 * RP + 3, 2 * RP + 3), np.nan)
    image[:, i, j] = ensemble.kappa
    return image


X, Y = np.mgrid[-RP - 1 : RP + 2, -RP - 1 : RP + 2]
RING = np.rint(np.hypot(X, Y))


def ring_means(ensemble):
    return np.array([maps(ensemble)[:, ring == RING].mean(axis=1) for ring in range(RP + 1)])


def most_over_neighbours(ensemble):
    image, around = maps(ensemble), np.array([[[1, 1, 1], [1, 0, 1], [1, 1, 1]]])
    total = ndimage.convolve(np.nan_to_num(image), around)
    count = ndimage.convolve(1.0 * np.isfinite(image), around)
    return np.nanmax((image * count / total)[:, RING > 0])


def widest_gradient(ensemble):
    _, slope_x, slope_y = np.gradient(maps(ensemble))
    turn = np.angle((slope_x + 1j * slope_y) * -(X - 1j * Y), deg=True)
    return np.nanmax(np.abs(turn[:, RING > 0]))


def most_ring_growth(ensemble):
    means = ring_means(ensemble)
    return (means[1:] / means[:-1]).max()


@pytest.mark.parametrize(
    ("settings", "measure", "limit"),
    [
        ({"positivity": 0.1}, lambda ensemble: -ensemble.kappa.min(), -0.1),
        ({}, most_over_neighbours, 2),
        ({"neighbour": 1.3}, most_over_neighbours, 1.3),
        ({}, widest_gradient, 45),
        ({"gradient": 20}, widest_gradient, 20),
        ({"gradient": False}, most_ring_growth, 1),
        ({"monotonic": 0.7}, most_ring_growth, 0.7),
        ({"shear": 0.03}, lambda ensemble: np.abs(ensemble.shear).max(), 0.03),
    ],
)
def test_prior_is_a_tight_limit(quad, settings, measure, limit):
    assert limit - 0.05 * abs(limit) < measure(run(quad, **settings)) <= limit


def test_priors_turn_off(quad):
    assert run(quad).kappa.min() > 0 > run(quad, positivity=False).kappa.min()
    assert most_over_neighbours(run(quad, neighbour=False)) > 2
    assert widest_gradient(run(quad, gradient=False)) > 90
    cap = [{"radius": 2, "mean_kappa": [None, 1]}]
    assert most_ring_growth(run(quad, gradient=False, monotonic=False, enclosed_mass=cap)) > 1


def test_steepness(quad):
    radii = np.array([np.hypot(X, Y)[ring == RING].mean() for ring in range(1, RP + 1)])
    means = ring_means(run(quad, steepness=(0.9, 1.2)))[1:]
    slopes = -np.diff(np.log(means), axis=0) / np.diff(np.log(radii))[:, None]
    assert 0.9 < slopes.min() < 0.91
    assert 1.19 < slopes.max() < 1.2


def test_enclosed_kappa(quad):
    ensemble = run(quad, enclosed_mass=[{"radius": 0.6, "mean_kappa": [None, 1.6]}])
    mean = ensemble.kappa @ ensemble.grid.area_within(0.6) / (np.pi * 0.36)
    assert 1.59 < mean.max() < 1.6


def test_enclosed_solar_masses(quad):
    ensemble = run(quad, enclosed_mass=[{"radius": 1.1, "solar_masses": [1.6e11, 1.7e11]}])
    to_lens, to_source, between = oracle.distances(quad, quad.z_source, H0=1)
    critical = constants.c**2 / (4 * np.pi * constants.G) * to_source / to_lens / between
    scale = (critical * (to_lens * units.arcsec.to(units.rad)) ** 2).to_value(units.M_sun)
    mass = scale / ensemble.H0 * (ensemble.kappa @ ensemble.grid.area_within(1.1))
    assert 1.6e11 < mass.min() < 1.61e11
    assert 1.69e11 < mass.max() < 1.7e11
