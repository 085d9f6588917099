import dataclasses
import json

import numpy as np
import oracle
import pytest
from conftest import EXAMPLES
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from smooth import cored, power_law

import freeform
from freeform import Delay, Image, InputError, Lens, NoModelError, Source, plot
from freeform.constraints import priors

ISOTHERMAL = {
    "slope_sigma": 0,
    "radial_sigma": 0,
    "twist_sigma": 0,
    "multipole_sigma": 1e-4,
    "shear_sigma": 1e-4,
}


def example(name):
    return freeform.read(EXAMPLES / f"{name}.yaml")


def median(lens, **changes):
    ensemble = freeform.model(lens, **{"seed": 1, "models": 4000} | changes)
    assert ensemble.converged
    return np.median(ensemble.H0)


def observed(peer, source, H0=70):
    """A lens from lenstronomy's images and Fermat potentials."""
    points = peer.their_images(source, min_distance=0.01, search_window=4)
    fermat = peer.model.fermat_potential(points.real, points.imag, peer.arguments)
    points, fermat = points[fermat.argsort()], np.sort(fermat)
    kappa = peer.model.kappa(points.real, points.imag, peer.arguments)
    parities = np.select([peer.magnification(points) < 0, kappa < 1], ["saddle", "min"], "max")
    images = [
        Image(*entry)
        for entry in zip("ABCDE", points.real, points.imag, parities.tolist(), strict=False)
    ]
    lens = Lens(z_lens=0.5, z_source=2, images=images)
    days = (fermat - fermat[0]) * lens.distances().delay_scale / H0
    delays = [Delay("A", im.name, lag, 0.1) for im, lag in zip(images[1:4], days[1:], strict=False)]
    return dataclasses.replace(lens, delays=delays), peer.magnification(points)


def test_it_is_the_default(smooth):
    used = smooth.lens.model
    assert (used.prior, used.H0, used.elongation, used.gradient) == ("smooth", (20, 200), None, 45)
    assert (smooth.lens.position_sigma, smooth.lens.centre_sigma) == (0.003, 0.005)
    assert smooth.converged


@pytest.mark.parametrize("name", ["b1608", "he1104", "q0957", "j1004", "rxj1131"])
def test_every_model_meets_the_four_priors(name):
    ensemble = freeform.model(example(name), sp=3, seed=1)
    walls = list(priors.chosen(ensemble.grid, ensemble.lens.model, ensemble.lens.distances()))
    assert ensemble.converged
    assert len(walls) == 4
    assert max((rows.terms["kappa"] @ ensemble.kappa.T).max() for rows in walls) <= 1e-12


def test_the_tiles_alone_nearly_solve_the_lens_equation(quad):
    exact = dataclasses.replace(quad, perturbers=(), position_sigma=0)
    ensemble = freeform.model(exact, rp=12, sp=3, radius=2.2, seed=1)
    assert oracle.lens_equation_error(ensemble.choose("mean")) < 0.005
    times = oracle.arrival_days(ensemble)
    assert np.median(np.abs(times["B"] - times["C"] - ensemble.delays[:, 1])) < 0.1


@pytest.mark.parametrize("slope", [0.8, 1, 1.2])
def test_given_the_true_slope_a_quad_gives_the_true_H0(slope):
    lens, magnifications = observed(power_law(0.08, 0.03, slope + 1, (0.02, -0.05)), 0.05 + 0.03j)
    known = ISOTHERMAL | {"slope": slope, "shear_sigma": 0.05}
    ensemble = freeform.model(
        dataclasses.replace(lens, position_sigma=1e-4, centre_sigma=0), seed=1, **known
    )
    summary = freeform.summarize(ensemble)
    found = [image["magnification"]["median"] for image in summary["sources"][0]["images"]]
    assert summary["H0"]["median"] == pytest.approx(70, rel=0.03)
    assert summary["shear_strength"]["median"] == pytest.approx(np.hypot(0.02, 0.05), abs=0.008)
    assert_allclose(found, magnifications, rtol=0.1)


def test_an_isothermal_doubles_delay_depends_on_its_radii_alone():
    """Witt, Mao & Keeton 2000."""
    lens = dataclasses.replace(example("he1104"), position_sigma=0)
    ensemble = freeform.model(lens, seed=1, **ISOTHERMAL)
    outer, inner = np.abs(lens.all_points)
    days = oracle.days_per_fermat(ensemble, lens.z_source) * (outer**2 - inner**2) / 2
    assert_allclose(ensemble.delays[:, 0], days, rtol=2e-3)


def test_a_doubles_images_say_little_of_the_slope():
    slopes = freeform.model(example("he1104"), seed=1, models=4000)["slope"]
    assert slopes.mean() == pytest.approx(1, abs=0.02)
    assert slopes.std() == pytest.approx(0.13, rel=0.12)


def test_H0_is_even_in_its_logarithm(quad):
    lens = quad.with_source(0, delays=[Delay("C", "B", 0, sigma=1e5)])
    H0 = freeform.model(lens, seed=1, models=4000).H0
    assert_allclose(np.quantile(np.log10(H0 / 20), [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.03)


@pytest.mark.parametrize("name", ["pg1115", "he1104"])
def test_H0_does_not_depend_on_the_grid(name):
    lens = example(name)
    reach = np.abs(lens.all_points).max()
    coarse, fine = median(lens, rp=6, radius=1.6 * reach), median(lens, rp=16, sp=5)
    assert coarse == pytest.approx(fine, rel=0.015)


@settings(max_examples=6)
@given(st.floats(0, 2 * np.pi), st.booleans(), st.floats(0.7, 1.5))
def test_H0_ignores_the_frame_and_goes_as_one_over_the_delays(angle, mirrored, factor):
    lens = dataclasses.replace(example("pg1115"), perturbers=())
    points = (lens.all_points.conj() if mirrored else lens.all_points) * np.exp(1j * angle)
    images = [
        dataclasses.replace(i, x=p.real, y=p.imag) for i, p in zip(lens.images, points, strict=True)
    ]
    delays = [Delay(d.from_, d.to, factor * d.days, factor * d.sigma) for d in lens.delays]
    changed = lens.with_source(0, images=images, delays=delays)
    assert factor * median(changed) == pytest.approx(median(lens), rel=0.02)


@pytest.mark.parametrize("profile", ["prior", "power-law"])
def test_the_errors_cover_the_truth(profile):
    result = freeform.calibrate(count=60, profile=profile, seed=1, threads=1)
    assert not result["no_model"]
    assert 0.5 < result["chi2"] < 1.7
    assert result["ks_p"] > 0.01


def test_a_merger_gets_wide_errors_and_not_a_wrong_answer():
    """Suyu et al. 2010 find 71, which is 79 without kappa_ext."""
    lens = dataclasses.replace(example("b1608"), perturbers=())
    ensemble = freeform.model(lens, seed=1)
    low, high = np.percentile(ensemble.H0, [5, 95])
    assert low < 71 < 79 < high
    assert ensemble.lens.model.gradient == 90
    assert any("90 degrees" in note for note in ensemble.summary()["notes"])
    assert_array_equal(freeform.model(ensemble).H0, ensemble.H0)


def test_the_einstein_radius_counts_a_perturbers_whole_mass(smooth):
    radius = freeform.summarize(smooth)["einstein_radius"]
    assert radius["median"] == pytest.approx(1.14, abs=0.02)
    assert radius["high"] - radius["low"] < 0.02


def test_a_cluster_is_not_taken_for_a_galaxy():
    used = freeform.model(example("j1004"), seed=1).lens.model
    assert (used.slope, used.slope_sigma) == (0.64, 0.25)


def test_a_central_image():
    lens, _ = observed(cored(core=0.2), 0.06 + 0.04j)
    ensemble = freeform.model(lens, seed=1)
    assert ensemble.converged
    assert [image["share"] > 0.95 for image in freeform.predict(ensemble)["images"]] == [True] * 5


def test_a_range_that_cuts_is_named(quad, smooth):
    def blames(ensemble):
        return [note for note in ensemble.summary()["notes"] if "H0 =" in note]

    (note,) = blames(freeform.model(quad, H0=(70, 200), seed=1))
    assert "H0 = 70: that limit, not the lens, sets the result" in note
    assert not blames(smooth)


def test_swapped_parities_are_no_fit(quad):
    first, second, third, last = quad.images
    swapped = dataclasses.replace(second, parity="saddle"), dataclasses.replace(third, parity="min")
    with pytest.raises(NoModelError) as caught:
        freeform.model(quad.with_source(0, images=(first, *swapped, last)), seed=1)
    assert "the parity of image A2 (min)" in caught.value.conflict
    assert "image A1 as a min and A2 as a saddle" in caught.value.fixes


def test_delays_in_the_wrong_unit_are_no_fit():
    lens = example("he1104").with_source(0, delays=[Delay("B", "A", 152 / 30, 0.1)])
    with pytest.raises(NoModelError, match="H0 \\(20 to 200\\)"):
        freeform.model(lens, seed=1)


def test_too_many_images(quad):
    more = [Source(2, quad.images)] * 15
    with pytest.raises(InputError, match=r"images: .* up to 60 in all \(found 64\)"):
        freeform.model(dataclasses.replace(quad, more_sources=more))


def test_another_prior_on_a_result_takes_its_own_defaults(smooth, ensemble):
    assert_array_equal(freeform.model(smooth, prior="uniform").H0, ensemble.H0)
    assert_array_equal(freeform.model(ensemble, prior="smooth").H0, smooth.H0)


@pytest.mark.parametrize("model", [None, "mean"])
def test_the_file_holds_the_whole_lens(smooth, tmp_path, model):
    chosen = smooth.choose(model).keep(np.arange(1 if model else 1000) < 50, "the first")
    chosen.save(tmp_path / "lens.nc")
    loaded = freeform.load(tmp_path / "lens.nc")
    assert loaded.lens == chosen.lens
    assert json.dumps(freeform.summarize(loaded)) == json.dumps(freeform.summarize(chosen))


@pytest.mark.parametrize("model", [7, "mean"])
def test_a_models_images_lie_at_its_offsets(smooth, model):
    chosen = smooth.choose(model)
    images = freeform.find_images(chosen)
    seen = images[images.known >= 0]
    offsets = chosen["offset"][0] @ [1, 1j]
    assert seen.known.tolist() == [0, 1, 2, 3]
    # To first order; a highly magnified image slides farther along its arc.
    error = np.abs(seen.position - chosen.lens.all_points - offsets)
    assert np.all(error < 4e-4 * np.abs(seen.magnification))
    assert_allclose(seen.delay[[1, 3]], chosen.delays[0], atol=0.02)
    assert sum(images.parity != "saddle") - sum(images.parity == "saddle") == 1


@pytest.mark.parametrize("kind", sorted({*plot.KINDS} - {*plot.PIXEL_KINDS}))
def test_every_figure_draws(smooth, tmp_path, kind):
    plot.save(smooth, tmp_path / "figure.svg", kind)
    assert "<path" in (tmp_path / "figure.svg").read_text()
