"""Ensembles do what the lens file asks, as checked by the oracle."""

from dataclasses import replace

import numpy as np
import oracle
import pytest
from conftest import EXAMPLES, run
from lenstronomy.LensModel.lens_model import LensModel
from lenstronomy.LensModel.Solver.lens_equation_solver import LensEquationSolver
from numpy.testing import assert_allclose, assert_array_equal

import freeform
from freeform import Delay, Image, InputError, Lens, NoModelError, Perturber, Rows, Source


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_examples_fit_their_data(path):
    ensemble = run(replace(freeform.read(path), position_sigma=0, kappa_ext=None), rp=8)
    assert oracle.lens_equation_error(ensemble) < 1e-9
    times = oracle.arrival_days(ensemble)
    assert (np.diff(list(times.values()), axis=0) > 0).all()
    for delay, stored in zip(ensemble.lens.delays, ensemble.delays.T, strict=True):
        assert_allclose(stored, times[delay.to] - times[delay.from_], atol=1e-5)
        assert abs(stored.mean() - delay.days) < 2 * delay.sigma


@pytest.mark.parametrize("elongation", [10, 3, False])
def test_parities(quad, elongation):
    ensemble = run(quad, elongation=elongation)
    for image in quad.images:
        low, high = oracle.curvatures(ensemble, image)
        assert (high > 0).all()
        assert ((low > 0) == (image.parity == "min")).all()


def test_a_central_maximum(quad):
    ensemble = run(replace(quad, images=(*quad.images, Image("E", 0.01, -0.03, "max"))), sp=3)
    assert (oracle.curvatures(ensemble, ensemble.lens.images[-1]) < 0).all()
    assert oracle.lens_equation_error(ensemble) < 1e-9


def test_images_on_a_corner_and_an_edge(quad):
    images = (Image("A", 1.25, 0.75, "min"), Image("B", -0.75, -0.4, "saddle"))
    ensemble = run(replace(quad, images=images, delays=()), tile=0.5, rp=4)
    assert oracle.lens_equation_error(ensemble) < 1e-9


@pytest.mark.parametrize("within", [0.25, 1e-6])
def test_hard_delays_between_any_pair(quad, within):
    delays = (Delay("B", "C", -18.8, within=within), Delay("A1", "B", 8.9, within=within))
    ensemble = run(replace(quad, delays=delays))
    times = oracle.arrival_days(ensemble)
    for delay in delays:
        miss = (times[delay.to] - times[delay.from_] - delay.days) / within
        assert miss.max() == pytest.approx(1, abs=0.03)
        assert miss.min() == pytest.approx(-1, abs=0.03)


def test_a_gaussian_delay_is_a_weighted_wide_interval(quad):
    gaussian = run(replace(quad, delays=(Delay("C", "B", 18.8, sigma=3),)), models=20000)
    wide = run(replace(quad, delays=(Delay("C", "B", 18.8, within=12),)), models=40000)
    weights = np.exp(-(((wide.delays[:, 0] - 18.8) / 3) ** 2) / 2)
    for ours, reference in ((gaussian.H0, wide.H0), (gaussian.delays[:, 0], wide.delays[:, 0])):
        mean, variance = np.average(reference, weights=weights), np.cov(reference, aweights=weights)
        assert abs(ours.mean() - mean) < 0.05 * ours.std()
        assert ours.var() == pytest.approx(variance, rel=0.06)


def test_two_sources_and_both_kinds_of_perturber():
    bodies = (Perturber("point", 2.5, 1.5, (0.2, 0.6)), Perturber("sis", -4, 2, 0.3))
    frame = Lens(
        z_lens=0.5, z_source=1.2, images=(Image("a", 1, 0, "min"), Image("b", 0, 1, "saddle"))
    )

    def observe(z_source, x, y):
        ratio = oracle.efficiency(frame, z_source) / oracle.efficiency(frame, frame.z_source)
        truth = [
            {"theta_E": ratio, "e1": 0.12, "e2": 0.05},
            {"theta_E": 0.4 * ratio**0.5, "center_x": 2.5, "center_y": 1.5},
            {"theta_E": 0.3 * ratio, "center_x": -4, "center_y": 2},
        ]
        peer = LensModel(["SIE", "POINT_MASS", "SIS"])
        xs, ys = LensEquationSolver(peer).image_position_from_source(x, y, truth, search_window=4)
        signs = peer.magnification(xs, ys, truth)
        parities = ["min" if sign > 0 else "saddle" for sign in signs]
        return tuple(map(Image, "ABCD"[: len(xs)], xs, ys, parities, strict=True))

    far = Source(3.0, observe(3.0, -0.1, 0.1), (Delay("A", "B", 100, within=60),))
    lens = replace(frame, images=observe(1.2, -0.2, 0.2), perturbers=bodies, more_sources=(far,))
    ensemble = run(lens, rp=8)
    assert ensemble.source.shape == (1000, 2, 2)
    assert oracle.lens_equation_error(ensemble) < 1e-9
    times = oracle.arrival_days(ensemble, 1)
    assert_allclose(ensemble.delays[:, 0], times["B"] - times["A"], atol=1e-5)
    point, sphere = ensemble.perturber_theta_E.T
    assert 0.2 < point.min() < point.max() < 0.6
    assert (sphere == 0.3).all()


def test_no_delays_means_no_H0(quad):
    ensemble = run(replace(quad, delays=()))
    assert ensemble.H0 is None
    assert ensemble.summary()["H0"] is None
    assert oracle.lens_equation_error(ensemble) < 1e-9


def test_fixed_values(quad):
    ensemble = run(quad, H0=70, shear=0)
    assert (ensemble.H0 == 70).all()
    assert not ensemble.shear.any()
    assert not ensemble.summary()["H0_measured"]
    assert oracle.lens_equation_error(ensemble) < 1e-9


def test_limits_that_shape_the_result_are_noted(quad, ensemble):
    (note,) = ensemble.summary()["notes"]
    assert "theta_E = 0 for perturber group" in note
    assert "H0 = 60" in " ".join(run(quad, H0=(30, 60)).summary()["notes"])


def test_doubles_are_symmetric_unless_told(quad):
    def is_symmetric(ensemble):
        return np.array_equal(ensemble.kappa, ensemble.kappa[:, ensemble.grid.opposite()])

    double = freeform.read(EXAMPLES / "he1104.yaml")
    assert is_symmetric(run(double, sp=2))
    assert is_symmetric(run(freeform.read(EXAMPLES / "q0957.yaml"), rp=8))
    assert is_symmetric(run(quad, symmetric=True))
    assert not is_symmetric(run(double, symmetric=False))
    assert not is_symmetric(run(quad))


def test_the_radius_does_not_change_with_rp(quad, ensemble):
    assert run(quad, rp=4).grid.radius == pytest.approx(ensemble.grid.radius)


def test_the_seed_alone_decides(quad):
    first = freeform.model(quad, threads=1)
    again = freeform.model(quad, threads=4, seed=first.lens.model.seed)
    assert_array_equal(first.kappa, again.kappa)


@pytest.mark.parametrize("models", [1, 10, 50, 1001])
def test_number_of_models(quad, models):
    assert len(run(quad, rp=3, models=models)) == (4 if models == 1 else models)


def test_a_prior_of_the_users_own(quad):
    def heavy_west(grid):
        return Rows.at_least("heavy west", kappa=np.sign(grid.x) * grid.size**2, limit=0.1)

    ensemble = run(quad, priors=[heavy_west])
    assert (ensemble.kappa @ (np.sign(ensemble.grid.x) * ensemble.grid.size**2)).min() > 0.1
    with pytest.raises(NoModelError, match="empty centre"):
        run(quad, priors=lambda grid: Rows.at_most("empty centre", -1, kappa=grid.ring == 0))
    with pytest.raises(InputError, match="short: the kappa term has 3 columns"):
        run(quad, priors=[Rows.at_most("short", 1, kappa=np.ones(3))])


def test_conflicts_are_named_with_a_fix(quad):
    with pytest.raises(NoModelError) as caught:
        run(replace(quad, delays=(Delay("A1", "C", 9.9, sigma=1.1),)))
    assert caught.value.conflict == (
        "the delay from A1 to C (9.9 days +- 1.1)",
        "the order of images C and A1",
    )
    assert any(fix.startswith("-9.9 days from A1 to C") for fix in caught.value.fixes)
    with pytest.raises(NoModelError, match=r"(?s)H0 \(900 to 1000\).*H0: \[20, 200\]"):
        run(quad, H0=(900, 1000))


def test_parities_that_no_lens_can_make(quad):
    C, A1, A2, B = quad.images
    three_minima = replace(quad, images=(C, A1, replace(A2, parity="min"), B))
    with pytest.raises(NoModelError, match=r"(?s)A2 \(min\).*image A2 as a saddle"):
        run(three_minima)
    assert len(run(three_minima, missing_images=True)) == 1000
    with pytest.raises(NoModelError, match="reverse order"):
        run(replace(quad, images=quad.images[::-1]))


@pytest.mark.parametrize("parities", ["saddle max", "min max", "max max", "min max saddle saddle"])
def test_maxima_that_no_lens_can_make(quad, parities):
    images = [
        replace(image, parity=p) for image, p in zip(quad.images, parities.split(), strict=False)
    ]
    with pytest.raises(NoModelError, match="parity"):
        run(replace(quad, images=images, delays=()))


def test_models_that_only_scrape_past_the_limits_do_not_fit(quad):
    with pytest.raises(NoModelError, match=r"(?s)delay from C to A1.*models give.*lens centre"):
        run(replace(quad, delays=(Delay("C", "A1", -4.4, sigma=1), quad.delays[1])))
    slow = tuple(replace(delay, days=7 * delay.days) for delay in quad.delays)
    with pytest.raises(NoModelError, match="an end of its range"):
        run(replace(quad, delays=slow))
    assert np.median(run(replace(quad, delays=slow), H0=(1, 200)).H0) < 20


def test_unbounded_mass_is_refused(quad):
    with pytest.raises(InputError, match=r"positivity, neighbour, gradient: .* unbounded"):
        run(quad, positivity=False, neighbour=False, gradient=False)
    # This one is open in so few directions that round-off can seem to close it.
    with pytest.raises(InputError, match="unbounded"):
        run(quad, gradient=False, monotonic=False)
