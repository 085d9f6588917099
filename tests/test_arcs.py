"""Arcs in the fit, on frames that lenstronomy renders."""

import json
from dataclasses import replace

import frames
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lenstronomy.LensModel.lens_model import LensModel
from numpy.testing import assert_allclose, assert_array_equal

import freeform
from freeform.analysis.rays import rays_through
from freeform.imaging.alignment import aligned
from freeform.imaging.halves import helped, in_halves
from freeform.imaging.linear import Block, Normal
from freeform.imaging.source import Detail
from freeform.inference.arc_problem import ArcProblem, ArcRows
from freeform.inference.arc_rays import RayBasis
from freeform.inference.defaults import resolve
from freeform.sampling import Draws

QUICK = {"seed": 1, "models": 400, "rp": 5}
SMALL = {"pixel_scale": 0.11, "size": 61, "supersampling": 3}


@pytest.fixture(scope="module")
def frame():
    """Its slope is 1.28, two deviations from the prior's."""
    return frames.render("power-law", 1, psf_error=0.05, **SMALL)


@pytest.fixture(scope="module")
def path(frame, tmp_path_factory):
    return frame.write(tmp_path_factory.mktemp("arcs"), kinematics=False)


@pytest.fixture(scope="module")
def lens(path):
    return freeform.read(path)


@pytest.fixture(scope="module")
def fitted(lens):
    return freeform.model(lens, **QUICK)


@pytest.fixture(scope="module")
def points(lens):
    return freeform.model(lens, arcs=False, **QUICK)


def with_image(lens, image):
    return lens.with_cutout(replace(lens.cutout, image=np.ascontiguousarray(image)))


def ray_errors(ensemble, frame):
    """Each model's rms miss on the ring, in arcsec, but for a shift and a mass sheet."""
    ring = (
        ensemble.lens.ring_radius * np.outer([0.8, 1, 1.2], np.exp(1j * np.arange(12) / 2)).ravel()
    )
    true_ring = (
        ring + complex(*np.mean(frame.truth["positions"], axis=0)) - ensemble.lens.all_points.mean()
    )
    mass = LensModel(frame.models["mass"])
    true = np.dot([1, 1j], mass.ray_shooting(true_ring.real, true_ring.imag, frame.kwargs["mass"]))
    rays = np.concatenate(list(rays_through(ensemble, ring)))
    true, rays = true - true.mean(), rays - rays.mean(axis=1, keepdims=True)
    scales = (rays @ true.conj()).real / np.vdot(true, true).real
    return np.sqrt(np.mean(np.abs(rays / scales[:, None] - true) ** 2, axis=1))


def test_the_arcs_find_the_true_rays_and_a_slope_that_the_points_cannot(fitted, points, frame):
    assert fitted.converged
    assert 0.5 < fitted.arcs.chi2 < 1.2
    with_arcs, without = (np.median(ray_errors(one, frame)) for one in (fitted, points))
    assert with_arcs < min(0.008, without / 2)
    assert fitted["slope"].mean() > 1.12 > 1.05 > points["slope"].mean()
    assert abs(np.log(fitted.H0 / 70).mean()) < 2 * np.log(fitted.H0).std()
    assert 0.07 < np.log(fitted.H0).std() < 0.8 * np.log(points.H0).std()


def test_the_four_priors_still_hold(fitted):
    for rows in freeform.constraints.priors.chosen(
        fitted.grid, fitted.lens.model, fitted.distances()
    ):
        assert (rows.terms["kappa"] @ fitted.kappa.T <= rows.limit[:, None] + 1e-9).all(), rows.name


def test_a_double_with_clumps_is_found_from_afar(tmp_path):
    frame = frames.render("power-law", 113, images=2, **SMALL)
    fitted = freeform.model(freeform.read(frame.write(tmp_path, kinematics=False)), **QUICK)
    assert fitted.converged
    assert np.median(ray_errors(fitted, frame)) < 0.01


def test_a_frame_with_no_host_adds_nothing(lens, frame, points):
    bare = freeform.model(with_image(lens, frame.image - frame.arcs), **QUICK)
    assert bare.converged
    assert "almost no arcs" in bare.summary()["notes"][0]
    assert np.log(bare.H0).std() == pytest.approx(np.log(points.H0).std(), rel=0.2)
    assert np.median(bare.H0) == pytest.approx(np.median(points.H0), rel=0.05)


def test_a_pixel_scale_that_is_slightly_off_changes_nothing(lens, fitted):
    frame = replace(lens.cutout, to_sky=0.98 * lens.cutout.to_sky)
    stretched = freeform.model(lens.with_cutout(frame), **QUICK)
    assert stretched.arcs.stretch - fitted.arcs.stretch == pytest.approx(0.0204, abs=0.002)
    assert stretched["slope"].mean() == pytest.approx(fitted["slope"].mean(), abs=0.025)
    assert "stretched by +2" in stretched.summary()["notes"][0]


def test_a_blank_frame_is_a_failure_that_names_the_images(lens):
    blank = freeform.model(with_image(lens, 0 * lens.cutout.image), **QUICK)
    assert not blank.converged
    assert "no point source at A, B, C, D" in blank.arcs.fault


def test_a_run_repeats_from_its_file_on_any_number_of_threads(fitted, tmp_path):
    fitted.save(tmp_path / "lens.nc")
    loaded = freeform.load(tmp_path / "lens.nc")
    assert loaded.arcs == fitted.arcs
    assert_array_equal(freeform.model(loaded, threads=1).H0, fitted.H0)


def test_no_arcs_is_as_if_there_were_no_frame(path, lens, points, shell, tmp_path):
    options = [f"--{key}={value}" for key, value in QUICK.items()]
    status, out, _ = shell("model", path, "--no-arcs", *options, "--json", "-o", tmp_path / "a.nc")
    assert status == 0
    assert json.loads(out)["arcs"] is None
    assert_array_equal(points.H0, freeform.model(lens.with_cutout(None), **QUICK).H0)
    assert_array_equal(points.H0, freeform.load(tmp_path / "a.nc").H0)


def test_a_frame_that_no_model_describes_exits_4_with_a_wide_H0(lens, points, shell, tmp_path):
    mirrored = with_image(lens, lens.cutout.image[:, ::-1])
    replace(points, lens=points.lens.with_cutout(mirrored.cutout)).save(tmp_path / "in.nc")
    status, out, err = shell(
        "model", tmp_path / "in.nc", "--arcs", "--json", "-o", tmp_path / "a.nc"
    )
    report = json.loads(out)
    assert status == 4
    assert "no model describes the image" in err
    assert not report["converged"]
    assert report["arcs"]["fault"] in report["notes"][0]
    assert report["H0"]["high"] - report["H0"]["low"] > 1.6 * points.H0.std()
    assert shell("summary", tmp_path / "a.nc")[0] == 4


def test_filtering_fitted_models_is_said_to_use_the_pixels_twice(fitted, points):
    some = np.arange(len(fitted)) < 40
    notes = [freeform.keep_best(one.keep(some, "x"), 20).filters[-1] for one in (fitted, points)]
    assert "counts the image twice" in notes[0]
    assert "twice" not in notes[1]


def test_a_joint_run_uses_the_arcs_and_keeps_the_common_error(lens, fitted, tmp_path, monkeypatch):
    joint = freeform.joint([lens], cache=tmp_path, threads=1, **QUICK)
    alone, common = np.log(joint.H0_statistical), np.log(joint.H0)
    assert joint.converged
    assert joint.summary()["with_arcs"] == 1
    assert alone.mean() == pytest.approx(np.log(fitted.H0).mean(), abs=0.03)
    assert alone.std() == pytest.approx(np.log(fitted.H0).std(), rel=0.2)
    assert np.sqrt(common.var() - alone.var()) == pytest.approx(0.06, abs=0.01)
    assert joint[0].arcs.chi2 == pytest.approx(fitted.arcs.chi2, rel=0.1)
    assert joint[0]["slope"].mean() == pytest.approx(fitted["slope"].mean(), abs=0.05)

    monkeypatch.setattr("freeform.inference.single.fit_arcs", None)
    for saved in tmp_path.glob("models-*"):
        saved.unlink()
    again = freeform.joint([lens], cache=tmp_path, threads=1, **QUICK)
    assert_array_equal(again[0].kappa, joint[0].kappa)


def test_the_basis_of_rays_matches_each_model_traced_alone(lens):
    body = freeform.Perturber(kind="sis", x=3.5, y=1, theta_E=(0.1, 0.3))
    lens = resolve(replace(lens, perturbers=(body,)).with_settings(**QUICK))
    problem, sightlines = ArcProblem(lens, (), None, ArcRows.none()), aligned(lens, 3000).sightlines
    draws, run = problem._walk.sample(10, 4, 1)
    flat = Draws._make(part.reshape(40, -1) for part in draws)
    basis = RayBasis(lens, problem.population, sightlines)
    weights, _ = basis.weights(problem._lenses(flat.places[:, 0], flat.z))
    traced = np.concatenate(list(rays_through(problem._ensemble(draws, run), sightlines.points)))
    away = np.abs(sightlines.pixels) > 0.6 * lens.ring_radius
    for own, rays in zip(weights, sightlines.scaled(traced), strict=True):
        misses = (basis.rays(own) - rays)[away]
        assert np.median(np.abs(misses - misses.mean())) < 5e-4


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 2**31), st.integers(1, 5000))
def test_marginal_products_match_the_dense_covariance(seed, pixels):
    rng = np.random.default_rng(seed)
    columns, images = rng.normal(size=(2, 4, pixels))
    sigma, sizes = rng.uniform(0.5, 2, pixels), rng.uniform(0.01, 1, 4)
    normal = Normal(
        {"a": Block(columns[:1], sizes[0]), "b": Block(columns[1:], sizes[1:])}, images[0], sigma
    )
    normal.solve()
    # As ridge regression: the products of what least squares leaves, penalties included.
    design = np.hstack([columns / sigma, np.diag(1 / sizes)]).T
    targets = np.hstack([images / sigma, np.zeros((4, 4))]).T
    left = targets - design @ np.linalg.lstsq(design, targets)[0]
    assert_allclose(normal.products(images), left.T @ left, atol=1e-7 * pixels)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(0, 40), st.booleans())
def test_halves_cover_an_axis_once(length, step, has_helper):
    with helped(has_helper):
        parts = in_halves(lambda pieces: [range(length)[some] for some in pieces], length, step)
    assert [at for half in parts for piece in half for at in piece] == list(range(length))
    assert all(len(piece) <= max(step, 1) for half in parts for piece in half)


def test_a_coarse_spline_is_exactly_a_sum_of_fine_ones():
    detail = Detail(1.0, 1.0)
    fine = detail._lines[-1].toarray()[:, 6]
    x = np.abs(np.linspace(-2.5, 2.5, 21))
    cubic = (np.maximum(2 - x, 0) ** 3 - 4 * np.maximum(1 - x, 0) ** 3) / 6
    at_knots = np.convolve(fine, [1 / 6, 2 / 3, 1 / 6], "same")
    assert_allclose(at_knots[21:62:2], cubic, atol=1e-12)
