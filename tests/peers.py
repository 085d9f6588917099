"""Exports as lenstronomy, COOLEST and hierArc read them, and how far that is from our own."""

import json
from typing import NamedTuple

import numpy as np
from astropy.cosmology import FlatLambdaCDM
from coolest.api import util
from coolest.api.composable_models import ComposableMassModel
from hierarc.Likelihood.cosmo_likelihood import CosmoLikelihood
from lenstronomy.Cosmo.lens_cosmo import LensCosmo
from lenstronomy.LensModel.lens_model import LensModel
from lenstronomy.LensModel.Solver.lens_equation_solver import LensEquationSolver
from scipy.interpolate import RectBivariateSpline

import freeform
from freeform.analysis.sightline import Sightline


class Misses(NamedTuple):
    """The worst of the observed images: in arcsec, over the longest delay, and as a fraction."""

    position: float
    delay: float
    magnification: float


def our_images(ensemble, model, number):
    images = freeform.find_images(ensemble, number, model=model)
    return images[images.known >= 0]


def misses(ours, position, days, magnification):
    return Misses(
        np.abs(position - ours.position).max(),
        np.abs(days - days[0] - (ours.delay - ours.delay[0])).max() / np.ptp(ours.delay),
        np.abs(magnification / ours.magnification - 1).max(),
    )


def lens_model(data, model, source):
    return LensModel(
        data["lens_model_list"],
        profile_kwargs_list=data["profile_kwargs_list"],
        z_lens=data["z_lens"],
        z_source=source["z_source"],
        z_source_convention=data["z_source"],
        cosmo=FlatLambdaCDM(model["H0"], model["Om0"]),
    )


def lenstronomy_misses(ensemble, path, **search):
    """Of its own solver, which is told nothing of the images: one for each model and source."""
    data, found = json.loads(path.read_text()), []
    for model in data["models"]:
        kwargs, kappa_ext = model["kwargs_lens"], model["kappa_ext"]
        for number, source in enumerate(model["sources"], 1):
            mass = lens_model(data, model, source)
            x, y = LensEquationSolver(mass).image_position_from_source(
                source["x"], source["y"], kwargs, **data["kwargs_solver"] | search
            )
            ours = our_images(ensemble, model["model"], number)
            nearest = np.abs(ours.position[:, None] - (x + 1j * y)).argmin(axis=1)
            x, y = x[nearest], y[nearest]
            days = mass.arrival_time(x, y, kwargs, kappa_ext=kappa_ext)
            fluxes = mass.magnification(x, y, kwargs) / (1 - kappa_ext) ** 2
            found.append(misses(ours, x + 1j * y, days, fluxes))
    return found


def lenstronomy_ray_miss(ensemble, path):
    """The first model's rms error of deflection in arcsec, anywhere about the Einstein ring."""
    data, rng = json.loads(path.read_text()), np.random.default_rng(0)
    model = data["models"][0]
    points = ensemble.lens.ring_radius * rng.uniform(0.5, 1.5, 1000)
    points = points * np.exp(2j * np.pi * rng.random(points.size))
    mass = lens_model(data, model, model["sources"][0])
    x, y = mass.alpha(points.real, points.imag, model["kwargs_lens"])
    ours = Sightline.of(ensemble.choose(model["model"])).deflector.at(0, points).deflection
    return np.sqrt(np.mean(np.abs(x + 1j * y - ours) ** 2))


def read_coolest(path):
    return util.get_coolest_object(str(path.with_suffix("")))


def coolest_misses(ensemble, path):
    """Its API has no pixelated mass, so a spline joins the pixels at the places that it gives."""
    template = read_coolest(path)
    grid = template.lensing_entities[0].mass_model[0].parameters["pixels"]
    axes = util.get_coordinates_from_regular_grid(
        grid.field_of_view_x, grid.field_of_view_y, *grid.shape
    ).pixel_axes
    spline = RectBivariateSpline(*axes, grid.get_pixels().T)
    rest = ComposableMassModel(template, str(path.parent), entity_selection=[1])
    source = template.meta["source_positions"][0]
    ours = our_images(ensemble, template.meta["model"], 1)
    x, y = ours.position.real, ours.position.imag
    for _ in range(10):
        slopes = [spline.ev(x, y, 1, 0), spline.ev(x, y, 0, 1)]
        miss = np.subtract(rest.ray_shooting(x, y), slopes).T - source
        curves = [[spline.ev(x, y, 2 - i - j, i + j) for j in (0, 1)] for i in (0, 1)]
        jacobian = (rest.evaluate_jacobian(x, y) - curves).T
        x, y = (x, y) - np.linalg.solve(jacobian, miss[..., None])[..., 0].T
    fermat = rest.fermat_potential(x, y, *source) - spline.ev(x, y)
    universe = FlatLambdaCDM(template.cosmology.H0, template.cosmology.Om0)
    z_lens, _, z_source = (entity.redshift for entity in template.lensing_entities[:3])
    days = LensCosmo(z_lens, z_source, universe).time_delay_units(fermat)
    return misses(ours, x + 1j * y, days, 1 / np.linalg.det(jacobian))


def hierarc_H0(path, powers):
    """The 16th, 50th and 84th percentiles, under each prior H0^power, within the limits."""
    data = json.loads(path.read_text())
    low, high = data["H0_limits"]
    bounds = {
        "kwargs_lower_cosmo": {"h0": low},
        "kwargs_upper_cosmo": {"h0": high},
        "kwargs_fixed_cosmo": {"om": data["Om"]},
    }
    likelihood = CosmoLikelihood([data["kwargs_likelihood"]], "FLCDM", {}, bounds)
    edges = np.geomspace(low, high, 101)
    H0 = np.sqrt(edges[1:] * edges[:-1])
    # Left to itself, it would integrate the distances again for each H0.
    z = np.array([0, *(data["kwargs_likelihood"][key] for key in ("z_lens", "z_source"))])
    unit = FlatLambdaCDM(1, data["Om"]).angular_diameter_distance(z).value
    flat = {"redshifts": z, "K": 0}
    logs = [
        likelihood.likelihood([value], flat | {"ang_diameter_distances": unit / value})
        for value in H0
    ]
    mass = np.exp(logs) * np.diff(edges)
    sums = (np.append(0, np.cumsum(mass * H0**power)) for power in powers)
    return [np.interp([0.16, 0.5, 0.84], below / below[-1], edges) for below in sums]
