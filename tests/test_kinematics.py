"""The velocity dispersion: its prediction against lenstronomy and closed forms, and its use."""

import dataclasses
from functools import partial

import numpy as np
import pytest
from astropy import constants
from astropy.cosmology import FlatLambdaCDM
from conftest import RP
from lenstronomy.GalKin.galkin import Galkin
from scipy import integrate, stats

import freeform
from freeform.constraints.dispersion import SHAPE_ERROR, Dispersion
from freeform.inference.likelihood import Curve, Likelihood
from freeform.inference.pooling import Pool
from freeform.inference.sharing import steepening_nodes
from freeform.kinematics import Kinematics
from freeform.lens import ExternalConvergence
from freeform.mass import Grid
from freeform.mass.deprojection import mode_speeds
from freeform.mass.multipoles import Modes
from freeform.mass.profiles import NFW, Hernquist
from freeform.sampling import Mixture, NormalRatios, Polytope, sample_mixture_slices
from freeform.settings import Shared
from freeform.simulate import galaxies
from freeform.simulate.mocks import make_mock
from freeform.simulate.recipe import Profile, Recipe

BLOCK = {"dispersion": 250, "sigma": 10, "aperture": (1.06, 1.0), "seeing": 0.8, "r_eff": 0.53}
TEXT = "kinematics: {dispersion: 250, sigma: 10, aperture: [1.06, 1.0], seeing: 0.8, r_eff: 0.53}"
CIRCLE = {"aperture": None, "aperture_radius": 0.4, "seeing": 0.3}


def observed(lens, **changes):
    return dataclasses.replace(lens, kinematics=Kinematics(**BLOCK | changes))


def power_law(lens, theta_E, slope):
    """Its dispersion, by way of the smooth prior's first mode."""
    given, modes = Dispersion(lens), Modes(np.zeros(1, int), np.zeros(1, complex), theta_E, 0, 9)
    return given.speeds(given.of_modes(modes, np.array([slope]))[0, 0] * (1 - slope / 2), 0)


def distances(lens):
    universe = FlatLambdaCDM(70, lens.model.Om)
    d_d, d_s = universe.angular_diameter_distance([lens.z_lens, lens.z_source]).value
    return {"d_d": d_d, "d_s": d_s, "d_ds": d_s - d_d * (1 + lens.z_lens) / (1 + lens.z_source)}


def galkin(lens, mass):
    """`mass` has lenstronomy's profiles, with their arguments. Its draws leave 0.2% of noise."""
    block, centre = lens.kinematics, {"center_ra": 0, "center_dec": 0}
    aperture = {"aperture_type": "shell", "r_in": 0, "r_out": block.aperture_radius}
    if block.aperture:
        aperture = {
            "aperture_type": "slit",
            "length": block.aperture[0],
            "width": block.aperture[1],
        }
    light = {"HERNQUIST": {"amp": 1, "Rs": 0.551 * block.r_eff}}
    if block.sersic == 0.5:
        light = {"GAUSSIAN": {"amp": 1, "sigma": block.r_eff / np.sqrt(2 * np.log(2))}}
    model = Galkin(
        {"mass_profile_list": [*mass], "light_profile_list": [*light], "anisotropy_model": "OM"},
        aperture | centre,
        {"psf_type": "GAUSSIAN", "fwhm": block.seeing},
        distances(lens),
        {"interpol_grid_num": 500, "max_integrate": 100 if block.sersic is None else 5},
    )
    np.random.seed(1)  # noqa: NPY002
    orbits = {"r_ani": block.r_ani[0] * block.r_eff}
    return model.dispersion([*mass.values()], [*light.values()], orbits, sampling_number=2500)


@pytest.mark.parametrize(
    ("slope", "changes"),
    [(0.7, {"r_ani": 1}), (1.2, {"r_ani": 3, **CIRCLE}), (1, {"r_ani": 2, "sersic": 0.5})],
)
def test_a_power_law_is_as_in_galkin(quad, slope, changes):
    lens = observed(quad, **changes)
    expected = galkin(lens, {"SPP": {"theta_E": 1.2, "gamma": slope + 1}})
    assert power_law(lens, 1.2, slope) == pytest.approx(expected, rel=0.006)


@pytest.mark.parametrize("changes", [{"aperture": (2, 0.7)}, CIRCLE])
def test_tiles_of_stars_in_a_halo_are_as_in_galkin(quad, changes):
    lens, grid = observed(quad, r_ani=1.5, r_eff=1, **changes), Grid(20, 5, 0.12)
    stars, halo, steps = Hernquist(1), NFW(8), (np.arange(20) - 9.5) / 20
    points = grid.x + 1j * grid.y + grid.size * (steps + 1j * steps[:, None]).reshape(-1, 1)
    kappa = (2 * stars.kappa(np.abs(points)) + 0.1 * halo.kappa(np.abs(points))).mean(axis=0)
    mass = {
        "HERNQUIST": {"sigma0": 2, "Rs": stars.scale},
        "NFW": {"Rs": 8, "alpha_Rs": 4 * 0.1 * 8 * (1 + np.log(0.5))},
    }
    found = Dispersion(lens).of_models({"kappa": kappa}, grid, None)
    assert found == pytest.approx(galkin(lens, mass), rel=0.01)


@pytest.mark.parametrize("changes", [{"r_ani": 1000}, {"r_ani": 0.5, "sersic": 3}])
def test_all_the_stars_in_an_isothermal_sphere_obey_the_virial_theorem(quad, changes):
    lens, far = (
        observed(quad, **CIRCLE | changes | {"aperture_radius": 60, "r_eff": 0.05}),
        distances(quad),
    )
    square = constants.c.to_value("km/s") ** 2 * np.radians(1.2 / 3600) * far["d_s"] / far["d_ds"]
    assert power_law(lens, 1.2, 1) == pytest.approx(np.sqrt(square / (6 * np.pi)), rel=0.001)


def test_cored_waves_project_to_their_deflections_and_a_sheet_pulls_on_nothing():
    modes = Modes(np.array([0, 0, 3]), np.array([0.25 + 1.8j, -2, 0]), 1.1, 0.2, 3)
    slopes, R = np.array([1.1]), 0.6

    def pull(u):
        return mode_speeds(modes, slopes, np.array([R * np.cosh(u)]))[0, :, 0] / np.cosh(u)

    deflections = modes.fields(slopes, np.array(R + 0j))[1, 0] * [1, 1, 1, 1, 0, 0]
    assert 4 * integrate.quad_vec(pull, 0, 40)[0] == pytest.approx(deflections, abs=1e-7)
    assert not mode_speeds(
        dataclasses.replace(modes, tilts=np.ones(3, complex)), np.ones(1), np.ones(1)
    ).any()


def test_the_posterior_is_the_prior_times_the_likelihood_summed_over_anisotropy(quad):
    quad = dataclasses.replace(quad, kappa_ext=ExternalConvergence(0.1, 0.05))
    lens, without = observed(quad, dispersion=225), freeform.model(quad, rp=RP, models=8000, seed=1)
    weights = 0
    for r_ani in np.geomspace(0.5, 5, 25)[1::2]:
        fixed = Dispersion(observed(quad, r_ani=r_ani))
        speeds = fixed.of_models(without.posterior, without.grid, without.modes).ravel()
        weights += stats.norm.pdf(speeds, 225, np.hypot(10, SHAPE_ERROR * 225))
    speeds = Dispersion(lens).of_models(without.posterior, without.grid, without.modes).ravel()
    ensemble = freeform.model(lens, rp=RP, models=4000, seed=2)
    assert ensemble.converged
    for key, values in (
        ("H0", without.H0),
        ("kappa_ext", without.kappa_ext),
        ("dispersion", speeds),
    ):
        mean, spread = np.average(values, weights=weights), np.cov(values, aweights=weights) ** 0.5
        assert ensemble[key].mean() == pytest.approx(mean, abs=0.08 * spread)
        assert ensemble[key].std() == pytest.approx(spread, rel=0.06)


def test_the_uniform_prior_is_weighed_too(quad):
    settings = {"prior": "uniform", "rp": RP, "models": 3000, "seed": 1}
    lens, without = observed(quad, dispersion=175), freeform.model(quad, **settings)
    given = Dispersion(lens)
    speeds = given.of_models(without.posterior, without.grid, None).ravel()
    expected = np.average(speeds, weights=stats.norm.pdf(speeds, 175, given.error))
    assert freeform.model(lens, **settings).dispersion.mean() == pytest.approx(expected, abs=1)


def test_it_is_shown_and_saved(shell, lens_file, tmp_path):
    status, output, _ = shell("model", lens_file(more=TEXT), "--seed", 1, "-o", tmp_path / "a.nc")
    assert status == 0
    assert "km/s (measured 250 +- 10)" in output
    ensemble = freeform.load(tmp_path / "a.nc")
    assert ensemble.lens.kinematics == Kinematics(**BLOCK)
    assert ensemble.summary()["dispersion"]["median"] == pytest.approx(245, abs=10)
    mean = ensemble.choose("mean")
    again = Dispersion(mean.lens).of_models(mean.posterior, mean.grid, mean.modes)
    assert mean.dispersion == pytest.approx(again.ravel())
    missed = dataclasses.replace(ensemble, lens=observed(ensemble.lens, dispersion=290))
    assert "sigma from the measured 290" in missed.summary()["notes"][-1]


@pytest.mark.parametrize("prior", ["smooth", "uniform"])
@pytest.mark.parametrize("speed", ["60", "600"])
def test_an_impossible_dispersion_is_named(shell, lens_file, tmp_path, prior, speed):
    path = lens_file(more=TEXT.replace("250", speed).replace("10", "3"))
    status, _, errors = shell(
        "model", path, "--prior", prior, "--rp", RP, "--seed", 1, "-o", tmp_path / "a.nc"
    )
    assert status == 3
    assert f"the dispersion ({speed} +- 3 km/s)" in errors


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("250", "250000", "is it in m/s?"),
        ("sigma: 10", "sigma: 0.05", "error in km/s"),
        ("[1.06, 1.0]", "1", "give aperture_radius"),
        ("aperture: [1.06, 1.0],", "", "give either"),
        ("seeing: 0.8", "seeing: 0.8, aperture_radius: 1", "give either"),
        ("0.8", "16", "is it in pixels"),
        ("0.53", "13", "not pixels"),
        ("0.53", "0.53, r_ani: [5, 1]", "lower limit comes first"),
    ],
)
def test_slips_are_named(shell, lens_file, tmp_path, old, new, message):
    path = lens_file(more=TEXT.replace(old, new))
    status, _, errors = shell("model", path, "-o", tmp_path / "a.nc")
    assert status == 2
    assert message in errors


@pytest.mark.parametrize(("prior", "speed", "common"), [("smooth", 225, 0.03), ("uniform", 170, 0)])
def test_a_joint_run_of_one_lens_is_that_lens(quad, tmp_path, prior, speed, common):
    quad = dataclasses.replace(quad, kappa_ext=ExternalConvergence(0.1, 0.04))
    settings = {"prior": prior, "rp": RP, "seed": 1, "models": 2000}
    lens, wider = (
        observed(quad, dispersion=speed, sigma=np.hypot(10, extra * speed)) for extra in (0, common)
    )
    alone = freeform.model(wider, **settings)
    joint, again = (
        freeform.joint([lens], mean_slope_sigma=0, cache=tmp_path, threads=1, **settings)
        for _ in range(2)
    )
    assert joint.converged
    assert again.summary() == joint.summary()
    assert joint.summary()["lenses"][0]["H0"] == pytest.approx(alone.summary()["H0"], rel=0.03)
    # Under the uniform prior kappa_ext only widens the measurement, and learns nothing from it.
    for key in ("H0", "dispersion", *["kappa_ext"] * (prior == "smooth")):
        assert joint[0][key].mean() == pytest.approx(alone[key].mean(), abs=0.25 * alone[key].std())
        assert joint[0][key].std() == pytest.approx(alone[key].std(), rel=0.15)


def test_dispersions_find_a_steep_population():
    slopes = galaxies.CutNormal(1.15, 0.05, 0.9, 1.4)
    profile = Profile(partial(galaxies.draw, partial(galaxies.power_law, slopes=slopes)))
    lenses = []
    for index in range(1, 16, 2):
        lens, truth, _ = make_mock(Recipe(H0=70, seed=1), index, profile)
        speed = power_law(observed(lens, r_ani=2), *map(truth.parameters.get, ("theta_E", "slope")))
        lenses.append(observed(lens, r_ani=2, dispersion=speed, sigma=0.03 * speed))
    joint = freeform.joint(lenses, rp=4, models=400, seed=1, threads=1)
    assert joint.summary()["with_kinematics"] == 8
    assert 1.04 < np.median(joint.mean_slope_factor) < 1.15
    assert np.log(joint.H0).std() < 0.045
    assert np.median(joint.H0) == pytest.approx(70, abs=4)


def test_a_joint_run_refuses_an_impossible_dispersion_and_a_free_Om(quad):
    with pytest.raises(freeform.NoModelError, match="the dispersion"):
        freeform.joint([observed(quad, dispersion=600)], rp=RP, seed=1, threads=1)
    with pytest.raises(freeform.InputError, match=r"kinematics: .* depends on Om"):
        freeform.joint([observed(quad)], Om="free")


@pytest.mark.parametrize("count", [4, 1000])
def test_the_common_error_falls_to_a_floor(quad, count):
    """Each lens measures the steepening as 0.08 +- 0.1, but for a common 0.03; its images lean."""
    shared, nodes = Shared(), np.linspace(2, 6.5, 200)
    m = steepening_nodes(shared)
    images = -(((nodes[:, None] - 4.2 - m) / 0.16) ** 2) / 2 - 2 * m
    stars = np.stack([0 * images - ((m - 0.08) / 0.1) ** 2 / 2, 0 * images + 0.3**2], axis=-1)
    given, stars = (Curve(2, nodes[1] - 2, part) for part in (images[..., None], stars))
    pool = Pool([quad] * count, [Likelihood(given, given, (0, 9), stars)] * count, shared)
    draws, measured = pool.draw(np.random.default_rng(1)), 0.1**2 / count + 0.03**2
    variance = 1 / (1 / measured + 0.06**-2)
    log_H0 = np.log(draws.H0)
    assert log_H0.mean() == pytest.approx(4.2 + 0.08 * variance / measured, abs=0.002)
    assert log_H0.std() == pytest.approx(np.sqrt(variance + 0.16**2 / count), rel=0.04)
    # Saved draws are resampled by this, so it must hold what the dispersions say of the slope.
    blind = Pool([quad] * count, [Likelihood(given, given, (0, 9))] * count, shared)
    gain = pool.log_density(draws) - blind.log_density(draws)
    assert np.std(gain + (draws.steepening - 0.08) ** 2 / measured / 2) < 0.1


def test_a_slice_may_have_ratios_over_other_denominators():
    """x0 is held; x1 / x0 is 0.1 +- 0.01, and x2 / 0.01 is 3 +- 1."""
    ratios = NormalRatios([[-10, 100, 0], [0, 0, 1]], [0, -0.03], [[1, 0, 0], [0, 0, 0]], [0, 0.01])
    maps = np.array([np.column_stack([np.diag([50, 50, 1]), [70, 0, 0]])], float)
    mixture = Mixture(
        maps, np.ones((1, 1)), np.ones((1, 3)), np.ones(3, bool), ratios, np.zeros(2, bool),
        np.empty((0, 3, 4)), np.empty(0), np.zeros(1),
    )  # fmt: skip
    values, factors = np.random.default_rng(1).uniform(50, 90, 2000), [np.zeros((2000, 1))] * 2
    draws, run = sample_mixture_slices(Polytope([[-1, 0, 0]], [0]), mixture, 0, values, factors, 1)
    assert run.thinning <= 2
    for miss in (100 * draws.x[:, 1] / values - 10, 100 * draws.x[:, 2] - 3):
        assert stats.kstest(miss, "norm").statistic < 0.04
