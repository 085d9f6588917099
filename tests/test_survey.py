"""The simulator that trains the networks."""

import numpy as np
import pytest
import survey_peer as peer
from astropy import constants, units
from astropy.cosmology import FlatLambdaCDM
from hypothesis import given
from hypothesis import strategies as st
from lenstronomy.LensModel.lens_model import LensModel
from scipy import stats

from freeform import InputError
from freeform.formats import real_galaxies
from freeform.imaging.sersic import sersic
from freeform.simulate.survey import arcs, cutouts, deflectors, seeing
from freeform.simulate.survey.canvas import Canvas
from freeform.simulate.survey.conditions import Conditions
from freeform.simulate.survey.scene import Scene

SHAPE, CENTRE = 0.12 - 0.08j, 0.2 - 0.1j


def their_lens(lensing):
    shape, shear, centre = lensing.ellipticity, lensing.shear, lensing.centre
    mass = {
        "theta_E": lensing.theta_E,
        "gamma": lensing.slope + 1,
        "e1": shape.real,
        "e2": shape.imag,
    }
    x, y = centre.real, centre.imag
    return [
        mass | {"center_x": x, "center_y": y},
        {"gamma1": shear.real, "gamma2": shear.imag, "ra_0": x, "dec_0": y},
    ]


def gaussian_scene(side, pixel, fwhm):
    canvas = Canvas(side, pixel, (fwhm, fwhm))
    blur = np.exp(-2 * (np.pi * fwhm / 2.3548) ** 2 * (canvas.down**2 + canvas.across**2))
    return Scene(
        np.random.default_rng(0), Conditions(canvas, "i", np.array([fwhm]), np.array([28.0]), blur)
    )


@pytest.mark.parametrize(
    "camera", [peer.Camera(0.08, 75, 0.2, 0, 0), peer.Camera(0.1, 60, 0.29, 0, 0)]
)
def test_arcs_agree_with_lenstronomy(camera):
    scene = gaussian_scene(camera.side, camera.pixel, camera.fwhm)
    lensing = arcs.place_source(scene.rng, 1.4, 1.0, SHAPE, 0.03 + 0.02j, CENTRE, 4, 0.5)
    scene.add(lensing.lensed(scene.canvas, lambda at: sersic(at, 1, 0.25, 1), 2), 20, 0)
    ours = scene.observed()[0]
    (mass, shear), source = their_lens(lensing), lensing.source + CENTRE
    del mass["gamma"]
    light = {"amp": 1, "R_sersic": 0.25, "n_sersic": 1, "e1": 0, "e2": 0}
    light |= {"center_x": source.real, "center_y": source.imag}
    theirs = peer.model_of(camera).source_surface_brightness([light], [mass, shear])
    assert (
        np.abs(ours / ours.sum() - theirs / theirs.sum()).max() < 0.04 * theirs.max() / theirs.sum()
    )


@given(seed=st.integers(0, 1000), fwhm=st.floats(0.5, 1.3), is_space=st.booleans())
def test_a_star_has_its_place_its_flux_and_its_width(seed, fwhm, is_space):
    rng, fwhm = np.random.default_rng(seed), fwhm / (6 if is_space else 1)
    canvas = Canvas(121, fwhm / 8, (fwhm, fwhm))
    blur = (
        seeing.telescope(rng, canvas, fwhm)
        if is_space
        else seeing.atmosphere(rng, canvas, np.array([fwhm]))
    )
    place = np.array([(3 - 5j) * canvas.pixel])
    (star,) = canvas.pixels(canvas.point_spectra(place, np.array([[7.0]])) * blur)
    assert np.unravel_index(star.argmax(), star.shape) == pytest.approx((55, 63), abs=1)
    assert 0.9 * 7 < star.sum() < 7.01
    assert 2 * np.sqrt(np.sum(star > star.max() / 2) / np.pi) == pytest.approx(8, rel=0.2)


@given(seed=st.integers(0, 10**6), slope=st.floats(0.7, 1.3), count=st.sampled_from([2, 4]))
def test_images_and_magnifications_agree_with_lenstronomy(seed, slope, count):
    lensing = arcs.place_source(
        np.random.default_rng(seed), 1.2, slope, SHAPE, 0.02j, 0j, count, 0.4
    )
    model, at = LensModel(["EPL", "SHEAR"]), (lensing.images.real, lensing.images.imag)
    x, y = model.ray_shooting(*at, their_lens(lensing))
    assert np.abs(x + 1j * y - lensing.source).max() < 1e-3
    assert sorted(np.sign(lensing.magnifications)) == [-1] * (count // 2) + [1] * (count // 2)
    inverse = 1 / model.magnification(*at, their_lens(lensing))
    np.testing.assert_allclose(1 / lensing.magnifications, inverse, atol=3e-3, rtol=0.01)


def test_the_einstein_radius_follows_from_the_redshifts_and_the_dispersion():
    cosmology = FlatLambdaCDM(70, 0.27)
    for own in deflectors.Population((), 0.5, "natural").draw(np.random.default_rng(0), 5):
        far, between = (
            cosmology.comoving_distance(own.z_source),
            cosmology.comoving_distance(own.z_lens),
        )
        bend = 4 * np.pi * (own.dispersion * units.km / units.s / constants.c) ** 2 * units.rad
        assert own.theta_E == pytest.approx(
            (bend * (1 - between / far)).to_value("arcsec"), rel=1e-5
        )


@pytest.mark.parametrize("least", [0.5, 1.2])
def test_radii_are_uniform_or_natural_above_their_limit(least):
    uniform, natural = (
        np.array(
            [
                own.theta_E
                for own in deflectors.Population((), least, radii).draw(
                    np.random.default_rng(1), 3000
                )
            ]
        )
        for radii in ("uniform", "natural")
    )
    assert stats.kstest(uniform, stats.uniform(least, 3 - least).cdf).pvalue > 0.01
    assert least <= natural.min() < np.median(natural) < least + 0.6


@pytest.mark.parametrize("count", [2, 4])
def test_doubles_or_quads_can_be_selected(count):
    rng = np.random.default_rng(2)
    for own in deflectors.Population((), 0.5, "uniform").draw(rng, 5):
        assert (
            f"{count} images"
            in cutouts.for_estimator(rng, cutouts.Wanted(images=count), own, "lens").detail
        )


@pytest.fixture
def galaxy_file(tmp_path):
    axis = (np.arange(64) - 31.5) * 0.168
    light = sersic(axis + 1j * axis[:, None], 400, 1, 1.5, SHAPE, CENTRE)
    pixels = np.random.default_rng(3).normal(5 + light, 0.2, (3, 64, 64))
    return peer.write(tmp_path / "galaxy.fits", pixels, 0.168, BANDS="gri", Z=0.3, VELDISP=280)


def test_a_lens_is_painted_on_a_real_galaxy_with_its_mass(galaxy_file):
    (real,) = real_galaxies.read([galaxy_file], None, None)
    assert (real.centre, real.shape) == (
        pytest.approx(CENTRE, abs=0.02),
        pytest.approx(SHAPE, abs=0.02),
    )
    rng = np.random.default_rng(4)
    drawn = deflectors.Population([real], 0.5, "natural").draw(rng, 12)
    assert {(own.z_lens, own.dispersion) for own in drawn} == {(0.3, 280)}
    lenses = [cutouts.for_estimator(rng, cutouts.Wanted(), own, "lens") for own in drawn]
    whole = [own for own in lenses if own.frame.bands == "gri"]
    assert whole
    for own in whole:
        _, rows, columns = own.frame.pixels.shape
        added = (own.frame.pixels - real.pixels[:, -rows:, -columns:]).sum(axis=0).clip(0) ** 2
        x, y = ((np.arange(n) - (n - 1) / 2) * 0.168 for n in (columns, rows))
        radius = np.abs(x + 1j * y[:, None] - own.truth["centre"])
        assert np.average(radius, weights=added) == pytest.approx(
            1.25 * own.truth["theta_E"], rel=0.35
        )


@pytest.mark.parametrize(
    "text",
    [
        "file,redshift,dispersion,seeing\ngalaxy.fits,0.4,250,0.8\n",
        "\ufeffMy galaxies\r\n\r\nSigma (km/s);Z;FWHM;Filename\r\n250;0,4;0,8;galaxy.fits\r\n",
    ],
)
def test_a_table_lists_the_galaxies_and_wins_over_their_headers(text, galaxy_file, tmp_path):
    (tmp_path / "list.csv").write_text(text, encoding="utf-8")
    (real,) = real_galaxies.read([tmp_path / "list.csv"], None, None)
    assert (real.redshift, real.dispersion, real.fwhm, real.bands) == (0.4, 250, 0.8, "gri")


def test_a_galaxy_s_missing_or_wrong_numbers_are_named(galaxy_file, tmp_path):
    bare = peer.write(tmp_path / "bare.fits", np.ones((64, 64)), 0.168, Z=0.3)
    with pytest.raises(
        InputError, match=r"bare\.fits: has no dispersion in its header; add VELDISP"
    ):
        real_galaxies.read([galaxy_file, bare], None, None)
    (tmp_path / "list.csv").write_text("file,z,sigma\ngalaxy.fits,0.4,250000\n")
    with pytest.raises(InputError, match="line 2, dispersion: must be from 30 to 700 km/s"):
        real_galaxies.read([tmp_path / "list.csv"], None, None)
