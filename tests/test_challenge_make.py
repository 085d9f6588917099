import json
import subprocess
import sys
import warnings

import challenge_peer as peer
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.io import fits
from hypothesis import given, settings
from hypothesis import strategies as st
from lenstronomy.LensModel.lens_model import LensModel
from scipy import ndimage

from freeform import challenge
from freeform.challenge import making
from freeform.cosmology import Distances
from freeform.errors import InputError
from freeform.formats import challenge_folder, observer_sheet
from freeform.formats.rung_folder import truth_of
from freeform.imaging.sersic import Sersic, ellipticity_of
from freeform.kinematics import Kinematics
from freeform.mass.deflector import Deflector
from freeform.mass.jeans import jeans
from freeform.mass.profiles import Hernquist, PowerLaw
from freeform.simulate.rungs import camera, lenses, optics, rays, stamps
from freeform.simulate.rungs.dispersion import dispersion
from freeform.simulate.rungs.mass_map import MassMap
from freeform.simulate.rungs.monitoring import measure
from freeform.simulate.rungs.plan import Plan
from freeform.simulate.rungs.rendering import Sky, integrate, render
from freeform.simulate.rungs.system import draw_system

SEED = 918273645
CORED = {"theta_E": 1.3, "e1": 0.08, "e2": 0.1, "s_scale": 0.1}


def grid(side, scale):
    across = (np.arange(side) - (side - 1) / 2) * scale
    return across + 1j * across[:, None]


def kappa_map(**changes):
    points = grid(141, 0.05)
    return LensModel(["NIE"]).kappa(points.real, points.imag, [CORED | changes])


def galaxy_picture():
    """On a sky, with noise and a neighbour."""
    points = grid(81, 1)
    light = Sersic(3000, 8, 1, 0.2j, 3 - 2j)(points) + Sersic(900, 1.5, 0.5, 0, -30 + 30j)(points)
    return light + np.random.default_rng(1).normal(5, 0.1, points.shape)


def written(path, pixels, **cards):
    fits.writeto(path, np.asarray(pixels, float), fits.Header(cards))
    return path


def truth(made):
    return json.loads(made.truth.read_text())


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def positions(lens):
    return np.array([complex(image["x"], image["y"]) for image in lens["images"]])


def frame_of(sky):
    return camera.drizzled(camera.dithered(sky))


@pytest.fixture(scope="module")
def psf():
    return optics.diffracted(optics.Optics())


@pytest.fixture(scope="module")
def rung1(tmp_path_factory):
    return challenge.make(1, 5, seed=SEED, output=tmp_path_factory.mktemp("rung") / "new" / "box")


@pytest.fixture(scope="module")
def smooth_system():
    plan = Plan(rung=0, seed=1)
    return draw_system(plan.stream(3), plan, 3)


def test_the_layout_is_the_challenges(rung1):
    cases = challenge_folder.find(rung1.folder.parent)
    assert [case.name for case in cases] == rung1.lenses == [f"rung1_seed{n}" for n in range(1, 6)]
    last = rung1.folder / "code2" / "f160w-seed5"
    assert cases[-1].image == last / "drizzled_image" / "lens-image.fits"
    assert len(list(last.glob("non_drizzled-image-?.fits"))) == 8
    assert {fits.getdata(path).shape for path in cases[0][2:]} == {(99, 99)}
    assert {path.name for path in rung1.folder.parent.iterdir()} == {"rung1", "rung1_open_box"}


def test_images_and_delays_agree_with_lenstronomy(rung1):
    known = truth(rung1)
    for lens, case in zip(known["lenses"], challenge_folder.find(rung1.folder), strict=True):
        redshifts = {key: lens[key] for key in ("z_lens", "z_source")}
        model, mass = peer.mass(lens, cosmo=FlatLambdaCDM(known["H0"], 0.27), **redshifts)
        at = positions(lens).real, positions(lens).imag, mass
        for landed, key in zip(model.ray_shooting(*at), "xy", strict=True):
            assert landed == pytest.approx(lens["source"][key], abs=1e-6)
        fluxes = np.abs(model.magnification(*at)) * lens["source"]["flux"]
        assert [image["flux"] for image in lens["images"]] == pytest.approx(fluxes, rel=1e-4)
        days = model.arrival_time(*at) * (1 - lens["kappa_ext"])
        delays = [image["delay"] for image in lens["images"]]
        assert delays == pytest.approx(np.sort(days) - days[0], rel=1e-4, abs=1e-4)

        sheet = observer_sheet.read(case.sheet)
        by_letter = days[np.argsort([image["name"] for image in lens["images"]])]
        misses = (by_letter[1:] - by_letter[0] - sheet.delays) / sheet.delay_errors
        assert np.abs(misses).max() < 4
        assert sheet.kappa_ext.sigma == 0.025


def test_the_configurations_look_like_their_names(rung1):
    cross, cusp, fold, double, _ = truth(rung1)["lenses"]

    def gaps(lens):
        angles = np.sort(np.degrees(np.angle(positions(lens))))
        return np.sort(np.diff(angles, append=angles[0] + 360))

    assert gaps(cross)[0] > 65
    assert gaps(cusp)[:2].sum() < 120
    assert gaps(fold)[0] < min(50, gaps(fold)[1] / 1.5)
    assert len(double["images"]) == 2


def test_the_data_do_not_give_the_truth_away(rung1, smooth_system):
    everything = b"".join(contents(rung1.folder).values())
    for secret in (SEED, truth(rung1)["H0"]):
        assert str(secret).encode() not in everything + repr(rung1).encode()
    slow = smooth_system._replace(days=smooth_system.days * 1000)
    draws = [measure(np.random.default_rng(seed), slow) for seed in range(300)]
    assert len({tuple(draw.lettered) for draw in draws}) == 24
    for draw in draws:
        assert draw.dispersion_error == pytest.approx(0.05 * draw.dispersion, abs=0.0051)
        assert draw.delay_errors == pytest.approx(abs(draw.delays / 100).clip(0.25), abs=0.0051)
    speeds = [draw.dispersion / slow.dispersion for draw in draws]
    assert (np.mean(speeds), np.std(speeds)) == pytest.approx((1, 0.05), abs=0.008)
    assert len({Plan(rung=rung, seed=SEED).true_H0 for rung in range(4)}) == 4


def test_a_noiseless_frame_agrees_with_lenstronomy(smooth_system, psf):
    lens = truth_of("", smooth_system, measure(np.random.default_rng(1), smooth_system))
    assert (lens["shear"], lens["kappa_ext"]) == ([0, 0], 0)
    with warnings.catch_warnings(action="ignore"):
        expected = frame_of(peer.careful_sky(lens, psf))
    misses = (frame_of(render(smooth_system.sky, psf)) - expected) / camera.noise_map(expected)
    assert np.abs(misses).max() < 0.1
    assert np.sqrt(np.mean(misses**2)) < 0.005


@settings(max_examples=5)
@given(st.complex_numbers(max_magnitude=2))
def test_a_quasar_keeps_its_flux_and_place_through_the_camera(place):
    spot = np.exp(-(np.abs(grid(camera.SKY_SIDE, camera.SAMPLE) / 0.1) ** 2))
    dark = Sersic(0, 1, 1)
    sky = Sky(dark, dark, np.conj, np.array([place]), np.array([300.0]))
    frame = frame_of(render(sky, spot / spot.sum()))
    assert frame.sum() == pytest.approx(300, rel=5e-3)
    assert np.average(grid(99, 0.08), weights=frame) == pytest.approx(place, abs=3e-4)


def test_the_noise_map_is_right_for_patches_and_high_for_pixels():
    rng, sky = np.random.default_rng(1), np.full((camera.SKY_SIDE,) * 2, 0.01)
    exposures, mean = camera.dithered(sky), frame_of(sky)
    noisy = np.array([camera.drizzled(camera.with_noise(rng, exposures)) for _ in range(12)])
    scores = (noisy - mean) / camera.noise_map(mean)
    assert scores.var() == pytest.approx(0.33, abs=0.02)
    patches = scores.reshape(-1, 9, 11, 9, 11).sum(axis=(2, 4)) / 11
    assert patches.var() == pytest.approx(0.95, abs=0.12)


def test_only_the_later_rungs_hand_out_a_wrong_psf(psf):
    assert frame_of(psf).max() == pytest.approx(0.105, rel=0.05)
    for own in (None, psf):
        assert np.array_equal(*optics.psfs(np.random.default_rng(1), own, is_known=True))
        true, star = map(frame_of, optics.psfs(np.random.default_rng(1), own, is_known=False))
        assert 0.02 < np.abs(star - true).max() / true.max() < 0.15


@settings(max_examples=10)
@given(st.floats(0.7, 1.3), st.floats(0.6, 1), st.floats(0, 180))
def test_tables_of_rays_agree_with_the_profile(slope, axis_ratio, angle):
    mass = PowerLaw(1.2, slope, axis_ratio=axis_ratio, position_angle=angle)
    deflector = Deflector([(mass, np.ones((1, 1)))])
    points = np.append(grid(12, 0.7), [-1, complex(-1, -0.0), 0.01j])
    expected = points - deflector.at(0, points).deflection
    for traced in (rays.through_power_law(mass, 0), rays.through_ellipsoids(deflector)):
        assert traced(points.astype(np.complex64)) == pytest.approx(expected, abs=3e-5)


def test_the_dispersion_is_that_of_the_sphere_in_closed_form():
    distances, stars = Distances(0.5, 2, 0.27), Hernquist(0.8)
    seen = {"aperture": (1, 1), "seeing": 0.6, "r_eff": 0.9, "sersic": 3, "r_ani": (1, 1)}
    radii, weights, _ = jeans(Kinematics(dispersion=200, sigma=10, **seen))
    hernquist = stars.scale**2 * radii / (radii + stars.scale) ** 2 / 2
    for mass, speeds in ((PowerLaw(1.2), 1.2 / (2 * np.pi)), (stars, hernquist)):
        expected = np.sqrt(np.sum(weights * speeds) * distances.speed_scale)
        found = dispersion(Deflector([(mass, np.ones((1, 1)))]), 0.9, 3, distances)
        assert found == pytest.approx(expected, rel=2e-3)


def test_the_light_of_a_twisted_galaxy_follows_its_stars():
    galaxy = lenses.twisted(np.random.default_rng(1))
    points = grid(6, 0.6)
    stars = Deflector(galaxy.deflector.parts[:2]).at(0, points).kappa
    expected = stars * galaxy.light["flux"] / galaxy.mass["stars_strength"]
    assert galaxy.shine(points) == pytest.approx(expected)
    ring = galaxy.mass["theta_E"] * np.exp(2j * np.pi * np.arange(31) / 31)
    assert np.mean(galaxy.deflector.at(0, ring).deflection / ring) == pytest.approx(1, abs=0.03)


def test_a_map_bends_light_as_the_mass_that_it_samples():
    points, model = grid(200, 0.04), LensModel(["GAUSSIAN_ELLIPSE_KAPPA"])
    blob = {"amp": 9, "sigma": 0.5, "e1": 0.08, "e2": 0.1}
    moved = blob | {"center_x": 0.31, "center_y": -0.2}
    kappa = model.kappa(points.real.ravel(), points.imag.ravel(), [moved]).reshape(points.shape)
    mass, turn, at = MassMap.of("", kappa, 0.04, "").turned(30), np.exp(np.pi / 6 * 1j), grid(4, 1)
    at = at.ravel()
    x, y = model.alpha(at.real, at.imag, [blob])
    assert mass.rays(at * turn) == pytest.approx((at - x - 1j * y) * turn, abs=2e-3)
    fields = Deflector([(mass, np.ones((1, 1)))]).at(0, at * turn)
    first, second = model.gamma(at.real, at.imag, [blob])
    assert fields.shear == pytest.approx((first + 1j * second) * turn**2, abs=3e-3)


def test_a_cored_map_is_flagged_and_a_cuspy_galaxy_is_not(tmp_path, shell):
    core = written(tmp_path / "core.fits", kappa_map(), PIXSCALE=0.05)
    command = "challenge", "make", "--rung", 3, "--count", 1, "--seed", 1
    status, text, _ = shell(*command, "--kappa-map", core, "-o", tmp_path)
    assert status == 0
    assert "bright central image" in text
    assert "rung3_seed1" in text
    (lens,) = json.loads((tmp_path / "rung3_open_box" / "truth.json").read_text())["lenses"]
    centre = LensModel(["NIE"]).magnification(1e-3, 0, [CORED])
    assert lens["central_magnification"] == pytest.approx(centre, rel=0.15)
    turned = ellipticity_of(lens["light"]["axis_ratio"], lens["light"]["position_angle"])
    unturned = turned * np.exp(-2j * np.radians(lens["mass"]["turn"]))
    assert unturned == pytest.approx(0.08 + 0.1j, abs=0.03)

    status, text, _ = shell(*command, "--json", "-o", tmp_path / "cuspy")
    assert (status, json.loads(text)["bright_central_images"]) == (0, [])


def test_a_stamp_is_cleaned_and_rescaled():
    stamp = stamps.cleaned("", galaxy_picture(), "")
    flux = integrate(stamp.light(100, 0.35, 40, 0.5j))
    points = grid(len(flux), camera.SAMPLE) - 0.5j
    assert flux.sum() == pytest.approx(100, rel=2e-3)
    assert flux[np.abs(points) < 0.35].sum() == pytest.approx(50, rel=0.04)
    assert flux[np.abs(points) > 1.7].sum() < 0.1
    assert abs(points.flat[ndimage.gaussian_filter(flux, 1).argmax()]) < camera.SAMPLE


def test_the_users_stamps_psf_slope_and_H0_are_used(tmp_path, psf, caplog):
    hdus = [
        fits.PrimaryHDU(np.zeros((40, 40))),
        *(fits.ImageHDU(galaxy_picture()) for _ in range(2)),
    ]
    fits.HDUList(hdus).writeto(tmp_path / "two.fits")
    wide = ndimage.gaussian_filter(psf, 2)
    own = written(tmp_path / "psf.fits", 7 * wide[40:-30, 20:-45], PIXSCALE=0.0325)
    choices = {"stamps": tmp_path / "two.fits", "psf": own, "profile": "isothermal", "H0": 61}
    made = challenge.make(1, 2, seed=1, output=tmp_path, **choices)
    known = truth(made)
    assert "two.fits[0] shows no galaxy" in caplog.text
    assert [lens["host"]["kind"] for lens in known["lenses"]] == ["two.fits[1]", "two.fits[2]"]
    assert (known["H0"], {lens["mass"]["slope"] for lens in known["lenses"]}) == (61, {1})
    given = fits.getdata(challenge_folder.find(made.folder)[0].psf)
    assert given == pytest.approx(frame_of(wide), abs=1e-3)


def test_another_process_with_more_threads_and_fewer_lenses_writes_the_same(rung1, tmp_path):
    command = f"-m freeform_cli challenge make --rung 1 --count 1 --seed {SEED} --threads 2 -o"
    subprocess.run([sys.executable, *command.split(), tmp_path], check=True, capture_output=True)
    again = contents(tmp_path / "rung1")
    assert len(again) == 20
    assert again.items() <= contents(rung1.folder).items()


def test_a_rung_is_never_replaced(rung1):
    with pytest.raises(InputError, match="rung1_open_box exists"):
        challenge.make(1, 1, output=rung1.folder.parent)


def test_an_interrupted_run_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(*_):
        assert list(tmp_path.rglob("lens-image.fits"))
        raise KeyboardInterrupt

    monkeypatch.setattr(making.rung_folder, "write_truth", interrupt)
    with pytest.raises(KeyboardInterrupt):
        challenge.make(2, 1, seed=1, output=tmp_path / "new" / "box")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--rung 4", "rung: "),
        ("--rung 0 --count 1001", "count: must be at most 1,000"),
        ("--rung 0 --H0 nan", "H0: "),
        ("--rung 3 --profile isothermal", "profile: is for rungs 0 to 2"),
        ("--rung 0 --stamps a.fits", "stamps: are for rungs 1 to 3"),
        ("--rung 2 --kappa-map a.fits", "kappa_maps: are for rung 3"),
        ("--rung 3 --kappa-scale 0.05", "kappa_scale: "),
        ("--rung 1 --stamps none.fits", "stamps: none.fits does not exist"),
        ("--rung 1 --stamps text", "stamps: text is not a FITS file"),
        ("--rung 0 -o text/box", "text/box: cannot write the output"),
    ],
)
def test_bad_options_are_refused(options, cause, shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text("no image")
    status, text, errors = shell("challenge", "make", *options.split())
    assert (status, text) == (2, "")
    assert cause in errors
    assert [path.name for path in tmp_path.iterdir()] == ["text"]


@pytest.mark.parametrize(
    ("key", "pixels", "scale", "cause"),
    [
        ("stamps", lambda: np.random.default_rng(1).normal(size=(40, 40)), None, "shows no galaxy"),
        ("stamps", lambda: np.zeros((40, 40)), None, "shows no galaxy"),
        ("stamps", lambda: np.pad([[1]], 20), None, "shows a point"),
        ("stamps", lambda: np.ones((5, 40)), None, "too small"),
        ("stamps", lambda: np.ones((3, 40, 40)), None, "must be one 2-D image"),
        ("stamps", lambda: np.pad([[np.nan]], 20), None, "NaN or infinity in 1 of"),
        ("psf", lambda: np.pad([[1]], 20), None, "too narrow a core"),
        ("psf", lambda: np.ones((9, 9)), 0.08, "must be 0.0325"),
        ("psf", lambda: np.ones((9, 9)), None, "bright at its edge"),
        ("psf", lambda: np.zeros((9, 9)), None, "is no PSF"),
        ("kappa_maps", kappa_map, None, "no pixel scale"),
        ("kappa_maps", kappa_map, 1.0, "must be from 0.01 to 0.2"),
        ("kappa_maps", lambda: 1e9 * kappa_map(), 0.05, "has an Einstein radius of"),
        ("kappa_maps", lambda: -kappa_map(), 0.05, "nowhere above 1"),
        ("kappa_maps", lambda: kappa_map()[45:], 0.05, "must reach 1.5 Einstein radii"),
        ("kappa_maps", lambda: kappa_map(e1=0, e2=0), 0.05, "makes no cross"),
    ],
)
def test_bad_files_are_refused(key, pixels, scale, cause, tmp_path):
    path = written(tmp_path / "bad.fits", pixels(), **{"PIXSCALE": scale} if scale else {})
    with pytest.raises(InputError, match=rf"^{key}: .*bad\.fits.*{cause}"):
        challenge.make(3, 1, seed=1, output=tmp_path / "box", **{key: path})
    assert not (tmp_path / "box").exists()


def test_a_map_with_oblong_pixels_and_a_mistyped_name_are_refused(tmp_path):
    cards = {"CDELT1": 0.05, "CDELT2": 0.07, "CUNIT1": "arcsec", "CUNIT2": "arcsec"}
    path = written(tmp_path / "map.fits", kappa_map(), **cards)
    with pytest.raises(InputError, match=r"map\.fits has pixels that are not square"):
        challenge.make(3, 1, kappa_maps=path, output=tmp_path)
    with pytest.raises(InputError, match=r"typo\.fits does not exist"):
        challenge.make(3, 1, kappa_maps=[path, "typo.fits"], output=tmp_path)
