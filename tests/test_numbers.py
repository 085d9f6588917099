import json
from dataclasses import replace

import numpy as np
import oracle
import pytest
import smooth
from astropy import constants, units
from conftest import run
from hypothesis import given
from hypothesis import strategies as st
from lenstronomy.Util.param_util import phi_q2_ellipticity
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad as integrate

import freeform
from freeform import InputError, NoModelError, Perturber
from freeform.analysis import profiles
from freeform.intervals import axis_interval, spell
from freeform.mass import Perturbers


def percentiles(values):
    low, median, high = np.percentile(values, [16, 50, 84])
    return pytest.approx({"median": median, "low": low, "high": high}, rel=1e-4, abs=1e-8)


@pytest.fixture(scope="module")
def summary(ensemble):
    return freeform.summarize(ensemble)


@pytest.mark.parametrize("gamma", [1.8, 2.0, 2.2])
def test_a_round_power_law(gamma):
    found = freeform.summarize(smooth.power_law(0, 0, gamma).tiled(rp=14, sp=7))
    radius = found["einstein_radius"]["median"]
    assert radius == pytest.approx(1.1, rel=0.01)
    assert found["slope"]["median"] == pytest.approx(gamma - 1, abs=0.02)
    for at in found["profile"][1:]:
        enclosed = (at["radius"] / 1.1) ** (1 - gamma)
        assert at["enclosed_kappa"]["median"] == pytest.approx(enclosed, rel=0.02)
        assert at["kappa"]["median"] == pytest.approx(enclosed * (3 - gamma) / 2, rel=0.02)
        assert at["slope"]["median"] == pytest.approx(gamma - 1, abs=0.1)
        assert at["ellipticity"]["median"] < 0.03


@pytest.mark.parametrize(("east_of_north", "axis_ratio"), [(30, 0.7), (100, 0.8), (170, 0.6)])
def test_ellipticity_and_position_angle(east_of_north, axis_ratio):
    x, y = -np.sin(np.radians(east_of_north)), np.cos(np.radians(east_of_north))
    lens = smooth.power_law(*phi_q2_ellipticity(np.arctan2(y, x), axis_ratio))
    for at in freeform.summarize(lens.tiled())["profile"][1:6]:
        assert at["ellipticity"]["median"] == pytest.approx(1 - axis_ratio, abs=0.03)
        assert at["position_angle"]["median"] == pytest.approx(east_of_north, abs=3)


def test_the_shear_points_to_the_mass_that_causes_it():
    north_east = {"theta_E": 4, "center_x": -20 * np.sin(0.5), "center_y": 20 * np.cos(0.5)}
    shear = smooth.Smooth(["SIS"], [north_east]).model.gamma(0.0, 0.0, [north_east])
    tiled = smooth.cored().tiled()
    found = freeform.summarize(
        replace(tiled, posterior=tiled.posterior | {"shear": np.reshape(shear, (1, 1, 2))})
    )
    assert found["shear_strength"]["median"] == pytest.approx(0.1)
    assert found["shear_angle"]["median"] == pytest.approx(np.degrees(0.5))


def test_mass_and_distance_against_astropy(ensemble, summary):
    lens, radius = ensemble.lens, profiles.einstein_radius(ensemble)
    to_lens, to_source, between = oracle.distances(lens, lens.z_source)
    length = to_lens * to_source / between * 100 / ensemble.H0
    mass = constants.c**2 / (4 * constants.G) * length * (radius * units.arcsec.to("rad")) ** 2
    assert summary["einstein_mass"] == percentiles(mass.to_value("Msun"))
    assert summary["time_delay_distance"] == percentiles(length.to_value("Mpc") * (1 + lens.z_lens))


def test_the_einstein_radius_by_gauss_theorem(quad):
    bodies = [Perturber("sis", 0.5, 0.3, (0.1, 0.2)), Perturber("point", -0.4, 0.1, (0.1, 0.2))]
    one = run(replace(quad, perturbers=bodies), models=4).choose(0)
    (radius,) = profiles.einstein_radius(one)
    directions = np.exp(2j * np.pi * np.arange(30) / 30)
    alpha = [oracle.fields(one, p.real, p.imag, quad.z_source)[1:, 0] for p in radius * directions]
    assert np.mean(np.array(alpha) @ [1, 1j] / directions).real == pytest.approx(radius, rel=1e-3)


@given(st.floats(0, 3), st.floats(0.1, 3))
def test_a_spheres_mass_in_a_circle(distance, radius):
    def flux(angle):
        offset = radius * np.exp(1j * angle) - distance
        return radius * (offset * np.exp(-1j * angle)).real / abs(offset)

    mass = Perturbers((Perturber("sis", 0, distance, (0, 1)),)).mass_within(np.array([radius]))
    assert mass.item() == pytest.approx(integrate(flux, 0, np.pi)[0], rel=1e-6, abs=1e-7)


def test_magnifications_and_delays_by_quadrature(ensemble, summary):
    (source,), days = summary["sources"], oracle.arrival_days(ensemble)
    for image, found in zip(ensemble.lens.images, source["images"], strict=True):
        assert found["magnification"] == percentiles(1 / oracle.curvatures(ensemble, image).prod(0))
    assert len(source["delays"]) == 6
    scale = oracle.days_per_fermat(ensemble, ensemble.lens.z_source)
    for lag in source["delays"]:
        expected = days[lag["to"]] - days[lag["from"]]
        assert lag["days"] == percentiles(expected)
        assert lag["fermat_potential"] == percentiles(expected / scale)
    assert source["x"] == percentiles(ensemble.source[:, 0, 0])


def test_a_second_source_and_no_H0(two_sources):
    found = freeform.summarize(two_sources)
    assert (found["H0"], found["time_delay_distance"], found["H0_assumed"]) == (None, None, 70)
    at_70 = replace(two_sources, posterior=two_sources.posterior | {"H0": np.full((4, 50), 70)})
    days = oracle.arrival_days(at_70, 1)
    assert found["sources"][1]["delays"][0]["days"] == percentiles(days["B"] - days["A"])
    lags = freeform.predict(two_sources, 2)["delays"]
    (lag,) = [lag for lag in lags if (lag["from"], lag["to"]) == ("A", "B")]
    assert lag["days"] == percentiles(days["B"] - days["A"])


def test_the_mean_model_fits_the_data(quad):
    ensemble = run(replace(quad, perturbers=[Perturber("point", 3, -2, (0, 1))]))
    mean = ensemble.choose("mean")
    days = oracle.arrival_days(mean)
    assert oracle.lens_equation_error(mean) < 1e-9
    assert_allclose(mean.delays[0], np.ravel([days["A1"] - days["C"], days["B"] - days["C"]]))


def test_prediction_gives_the_unmeasured_delays_and_the_central_image(ensemble):
    found, days = freeform.predict(ensemble), oracle.arrival_days(ensemble)
    usual = [image for image in found["images"] if image["share"] > 0.9]
    assert [image["name"] for image in usual[:4]] == ["C", "A1", "A2", "B"]
    assert [image["parity"] for image in usual] == ["min", "min", "saddle", "saddle", "max"]
    assert usual[2]["delay"] == percentiles(days["A2"] - days["C"])
    assert sum(count["share"] for count in found["multiplicity"]) == pytest.approx(1)
    json.dumps(found, allow_nan=False)


def test_one_image_predicts_the_others(ensemble):
    found, days = freeform.predict(ensemble, image=(0.722, -0.617)), oracle.arrival_days(ensemble)
    first = found["images"][0]
    assert (found["delays_from"], first["share"]) == ("given", 1)
    assert (first["x"]["median"], first["y"]["median"]) == pytest.approx((0.381, 1.344))
    assert first["delay"] == percentiles(days["C"] - days["B"])


def test_a_supernova_in_a_tiled_lens_against_lenstronomy():
    lens, source = smooth.cored(), 0.04 + 0.02j
    tiled = lens.tiled(rp=20, sp=3)
    found = freeform.predict(tiled, (source.real, source.imag))["images"]
    theirs = lens.their_images(source, search_window=4, min_distance=0.02)
    fermat = lens.model.fermat_potential(theirs.real, theirs.imag, lens.arguments)
    assert_allclose([complex(i["x"]["median"], i["y"]["median"]) for i in found], theirs, atol=0.03)
    days = oracle.days_per_fermat(tiled, 2) * (fermat - fermat[0])
    assert_allclose([image["delay"]["median"] for image in found], days, rtol=0.05)
    flux = [image["magnification"]["median"] for image in found]
    assert_allclose(flux, lens.magnification(theirs), rtol=0.3)


def test_families_when_only_some_models_make_a_pair():
    lens = smooth.cored(0.15, 0)
    sources = np.linspace(0.02, 0.2, 50) * np.exp(0.7j)
    found = freeform.predict(lens.tiled(sources), z_source=2.000001)
    share = np.mean([images.size == 5 for images in lens.our_images(sources)])
    assert 0.2 < share < 0.8
    shares = sorted(image["share"] for image in found["images"])
    assert shares == pytest.approx([share, share, 1, 1, 1], abs=0.05)


def test_clean_keeps_the_models_with_only_the_observed_images(ensemble, summary):
    kept = freeform.clean(ensemble)
    assert 0 < len(kept) == round(len(ensemble) * (1 - summary["unseen_share"])) < len(ensemble)
    assert freeform.clean(kept) is kept
    assert_array_equal(kept.H0, ensemble.H0[~freeform.makes_unseen(ensemble)[0]])
    assert oracle.lens_equation_error(kept) < 1e-9
    images = freeform.find_images(kept)
    assert set(np.bincount(images.model[~images.false & (images.parity != "max")])) == {4}
    assert len(freeform.clean(ensemble, bright=1000)) > 0.99 * len(ensemble)


def test_an_image_left_out_of_the_input_is_found(quad):
    ensemble = run(replace(quad, images=[quad.images[i] for i in (0, 1, 3)]), rp=8, models=200)
    found = freeform.predict(ensemble)
    assert found["unseen_share"] == 1
    new = [i["parity"] for i in found["images"] if i["share"] > 0.9 and not i["observed"]]
    assert new == ["saddle", "max"]
    with pytest.raises(NoModelError, match="no model is clean"):
        freeform.clean(ensemble)


def test_swapped_parities_of_a_close_pair_show_as_unseen_images(quad):
    first, a1, a2, last = quad.images
    swapped = [first, replace(a2, parity="min"), replace(a1, parity="saddle"), last]
    assert freeform.makes_unseen(run(replace(quad, images=swapped), rp=8, models=200)).mean() > 0.9


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"source": 2}, "source: must be a number from 1 to 1"),
        ({"source": (np.nan, 0)}, "source: must be x and y"),
        ({"source": (1, 2, 3)}, "source: must be x and y"),
        ({"source": (0, 0), "image": (1, 1)}, "not both"),
        ({"image": (9.2, -3.9)}, "image: lies on a perturber"),
        ({"z_source": 0.2}, "z_source: must lie between z_lens"),
        ({"model": 1000}, "model: must be mean, or from 0 to 999"),
    ],
)
def test_bad_choices(ensemble, choices, cause):
    with pytest.raises(InputError, match=cause):
        freeform.predict(ensemble, **choices)


@given(st.floats(0, 180))
def test_angles_wrap(centre):
    found = axis_interval((centre + np.linspace(-10, 10, 101)) % 180)
    assert 0 <= found["median"] <= 180
    assert abs((found["median"] - centre + 90) % 180 - 90) < 1e-9
    assert found["high"] - found["low"] == pytest.approx(13.6)


@pytest.mark.parametrize(
    ("low", "median", "high", "text"),
    [
        (70.2, 80.8, 91.4, "81 +11 -11"),
        (-0.074, -0.062, -0.05, "-0.062 +0.012 -0.012"),
        (1.7e11, 1.94e11, 2.2e11, "(1.94 +0.26 -0.24)e11"),
        (1e-7, 3e-7, 6e-7, "(3.0 +3.0 -2.0)e-7"),
        (0.381, 0.381, 0.381, "0.381"),
    ],
)
def test_intervals_in_words(low, median, high, text):
    assert spell({"median": median, "low": low, "high": high}) == text
