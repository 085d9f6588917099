"""lenstronomy, COOLEST and hierArc read our exports, and give our numbers back."""

import json
from dataclasses import replace

import numpy as np
import oracle
import peers
import pytest
from astropy.coordinates import SkyCoord
from conftest import DATA, EXAMPLES, run
from numpy.testing import assert_allclose

import freeform


@pytest.fixture(scope="module")
def cluttered():
    """A double and a farther source, with kappa_ext and both kinds of perturber."""
    lens = freeform.read(EXAMPLES / "q0957.yaml").with_source(1, z_source=2)
    bodies = [
        freeform.Perturber("sis", -3, 4, (0.3, 0.6)),
        freeform.Perturber("point", 4, -3, (0.2, 0.5)),
    ]
    lens = replace(lens, perturbers=bodies, kappa_ext={"mean": 0.1, "sigma": 0.04})
    return run(lens, prior="smooth", models=200)


@pytest.fixture(scope="module")
def cored():
    lens = freeform.read(EXAMPLES / "he1104.yaml")
    central = freeform.Image("C", 0.05, 0.025, "max")
    return run(replace(lens, images=[*lens.images, central]), prior="smooth", models=200)


@pytest.fixture(scope="module")
def arcs():
    ensemble = freeform.load(DATA / "format4.nc")
    assert ensemble.arcs
    return ensemble


@pytest.fixture(scope="module")
def free_Om():
    return freeform.load(DATA / "format3_joint.nc")[1]


@pytest.mark.parametrize(
    ("name", "choice"),
    [
        ("smooth", {}),
        ("cluttered", {"models": 2}),
        ("cored", {}),
        ("arcs", {"model": 1}),
        ("free_Om", {"model": 2}),
        ("ensemble", {}),
        ("two_sources", {}),
    ],
)
def test_lenstronomy_solves_for_our_images_and_delays(name, choice, request, tmp_path):
    ensemble = request.getfixturevalue(name)
    (path,) = freeform.export(ensemble, "lenstronomy", tmp_path / "a.json", **choice)
    found = peers.lenstronomy_misses(ensemble, path, min_distance=ensemble.grid.radius / 50)
    assert len(found) == choice.get("models", 1) * len(ensemble.lens.sources)
    position, delay, magnification = np.max(found, axis=0)
    assert position < 1e-6
    assert delay < 1e-6
    # The magnification jumps at a tile's edge, where the splines round it off.
    assert magnification < 1e-4 or ensemble.modes is None
    limit = (1e-5 if ensemble.modes else 3e-4) * ensemble.lens.ring_radius
    assert peers.lenstronomy_ray_miss(ensemble, path) < limit


@pytest.mark.parametrize(("name", "model"), [("smooth", None), ("cluttered", 5), ("ensemble", 0)])
def test_coolest_reads_a_lens_with_our_images_and_delays(name, model, request, tmp_path):
    ensemble = request.getfixturevalue(name)
    (tmp_path / "made").mkdir()
    freeform.export(ensemble, "coolest", tmp_path / "made" / "a.json", model=model)
    moved = (tmp_path / "made").rename(tmp_path / "moved")
    found = peers.coolest_misses(ensemble, moved / "a.json")
    assert found.position < (1e-5 if ensemble.modes else 2e-3)
    assert found.delay < 1e-5


def test_lenstronomy_has_the_magnification_of_an_image_beside_a_tiles_edge(quad, tmp_path):
    ensemble = run(quad, rp=8, models=200)
    assert abs(quad.images[1].y / ensemble.grid.tile % 1 - 0.5) < 0.005
    ensemble.save(tmp_path / "lens.nc")
    (path,) = freeform.export(tmp_path / "lens.nc", "lenstronomy", tmp_path / "v1.2", model=0)
    data = json.loads(path.read_text())
    (model,) = data["models"]
    mass = peers.lens_model(data, model, model["sources"][0])
    ours = peers.our_images(ensemble, 0, 1)
    theirs = mass.magnification(ours.position.real, ours.position.imag, model["kwargs_lens"])
    assert_allclose(theirs, ours.magnification, rtol=1e-3)


def test_coolest_gives_the_values_back(two_sources, tmp_path):
    options = {"model": 3, "pixel_scale": 0.5, "field": 4.5, "centre": (150.3, -0.25)}
    path, *_ = freeform.export(two_sources, "coolest", tmp_path / "a", **options)
    template = peers.read_coolest(path)
    galaxy, environment, _, knot = template.lensing_entities
    x, y = peers.util.get_coordinates(template).pixel_coordinates
    assert (x[2, 7], y[2, 7]) == (1.5, -1)
    rest = peers.ComposableMassModel(template, str(tmp_path), entity_selection=[1])
    potential = galaxy.mass_model[0].parameters["pixels"].get_pixels()
    expected = oracle.fields(two_sources, 1.5, -1, two_sources.lens.z_source)[0, 3]
    assert (potential + rest.evaluate_potential(x, y))[2, 7] == pytest.approx(expected, abs=1e-9)
    assert (knot.name, knot.redshift, environment.redshift) == ("knot", 2, 0.356)
    assert knot.light_model[0].parameters["ra_list"].point_estimate.value == [2.86, -1.54]
    origin = SkyCoord(template.coordinates_origin.ra, template.coordinates_origin.dec)
    assert_allclose([origin.ra.deg, origin.dec.deg], options["centre"], atol=1e-9)
    assert template.cosmology is None


@pytest.mark.parametrize(("name", "power"), [("smooth", -1), ("ensemble", 0)])
def test_hierarc_gives_our_H0_under_our_prior_and_no_other(name, power, request, tmp_path):
    ensemble = request.getfixturevalue(name)
    (path,) = freeform.export(ensemble, "hierarc", tmp_path / "a.json")
    ours, shift = np.percentile(ensemble.H0, [16, 50, 84]), np.log(ensemble.H0).var()
    theirs, tilted = peers.hierarc_H0(path, [power, power + 1])
    assert_allclose(theirs, ours, rtol=0.015)
    assert abs(np.log(theirs[1] / ours[1])) < shift / 3 < np.log(tilted[1] / ours[1])


def test_hierarc_gives_our_H0_with_kappa_ext_between_tight_limits(quad, tmp_path, caplog):
    lens = replace(quad, kappa_ext={"mean": 0.1, "sigma": 0.04})
    ensemble = run(lens, prior="smooth", H0=(60, 80))
    (path,) = freeform.export(ensemble, "hierarc", tmp_path / "a.json")
    (theirs,) = peers.hierarc_H0(path, [-1])
    assert_allclose(theirs, np.percentile(ensemble.H0, [16, 50, 84]), rtol=0.004)
    assert "cut off by the limits on H0, 60 and 80" in caplog.text
    assert json.loads(path.read_text())["includes_kappa_ext"]


def test_hierarc_is_told_of_kinematics(arcs, tmp_path):
    (path,) = freeform.export(arcs, "hierarc", tmp_path / "a.json")
    data = json.loads(path.read_text())
    assert data["includes_kinematics"]
    assert any("no kinematics for this lens" in note for note in data["notes"])


def test_hierarc_gets_no_distance_that_was_not_measured(smooth, two_sources, tmp_path):
    fixed = replace(smooth, lens=smooth.lens.with_settings(H0=70))
    for result, cause in [
        (two_sources, "has no delays"),
        (fixed, "H0 was fixed at 70"),
        (smooth.choose("mean"), "only one model"),
    ]:
        with pytest.raises(freeform.InputError, match=cause):
            freeform.export(result, "hierarc", tmp_path / "a.json")
    assert not list(tmp_path.iterdir())
