"""The shipped finder and estimator, on frames that they have never seen."""

import json
import subprocess
import sys

import numpy as np
import pytest
import survey_peer as peer
from astropy.cosmology import FlatLambdaCDM
from astropy.wcs import WCS
from hypothesis import given
from hypothesis import strategies as st
from lenstronomy.LensModel.lens_model import LensModel
from lenstronomy.LensModel.Solver.lens_equation_solver import LensEquationSolver
from scipy import stats

import freeform
from freeform.neural import extras, network, scores
from freeform.neural.designs import DESIGNS
from freeform.neural.examples import simulate
from freeform.neural.mixture import Mixture
from freeform.simulate.survey.cutouts import Wanted
from freeform.simulate.survey.deflectors import Population
from freeform.workers import Workers

HSC, HUBBLE = peer.CAMERAS["HSC"], peer.CAMERAS["Hubble"]
NUMBERS = "theta_E", "x", "y", "e1", "e2"


def sky(scale, turn=0.0, parity=-1):
    cosine, sine = np.cos(turn) * scale / 3600, np.sin(turn) * scale / 3600
    cards = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 30.0, "CRVAL2": -40.0}
    return cards | {
        "CD1_1": parity * cosine,
        "CD1_2": sine,
        "CD2_1": -parity * sine,
        "CD2_2": cosine,
    }


@pytest.fixture(scope="module")
def pairs():
    rng = np.random.default_rng(11)
    return {name: [peer.render(rng, own) for _ in range(40)] for name, own in peer.CAMERAS.items()}


@pytest.fixture(scope="module")
def coloured():
    rng = np.random.default_rng(12)
    return [peer.render(rng, HSC, in_colour=True) for _ in range(100)]


@pytest.fixture(scope="module")
def clearest(coloured):
    return min(coloured[:20], key=lambda own: freeform.estimate(own.lens).theta_E_sigma or 1)


def star(flux, fwhm=4.0):
    across = np.arange(64) - 31.5
    return flux * (1 + (across**2 + across[:, None] ** 2) / fwhm**2) ** -3


def fresh(name, radii, count):
    seed, population = np.random.SeedSequence(99), Population((), 0.5, radii)
    return scores.scores(
        network.load(name), simulate(name, Wanted(), population, count, seed, Workers(1))
    )


@pytest.mark.parametrize("name", DESIGNS)
def test_each_shipped_network_is_small_and_follows_the_default_recipe(name):
    card = network.load(name).card
    assert (network.SHIPPED / f"{name}.onnx").stat().st_size < 5e6
    assert card["recipe"]["examples"] == DESIGNS[name].examples
    assert card["recipe"]["epochs"] == DESIGNS[name].epochs


def test_the_finder_on_fresh_simulations():
    """Of so few stars, 97% may show as 94%."""
    right = fresh("find", "logarithmic", 1000)["right"]
    assert min(right["star"], right["galaxy"], right["lens"]) > 0.94


def test_the_estimator_on_fresh_simulations():
    found = fresh("estimate", "uniform", 500)["targets"]
    assert found["theta_E"]["close"] > 0.68
    assert all(0.6 < own["coverage"] < 0.76 for own in found.values())


def test_the_finder_on_lenstronomy_s_frames(pairs):
    found, flagged = (
        np.mean(
            [
                own.lens > 0.5
                for name, some in pairs.items()
                for own in freeform.find(
                    [pair[at] for pair in some], pixel_scale=peer.CAMERAS[name].pixel
                )
            ]
        )
        for at in (0, 1)
    )
    assert found >= 0.9
    assert flagged <= 0.05


def test_the_estimator_on_lenstronomy_s_frames(coloured):
    found = list(freeform.estimate_each([own.lens for own in coloured]))
    misses = np.array(
        [
            [(getattr(one, key) or 9) - own.truth[key] for key in NUMBERS]
            for one, own in zip(found, coloured, strict=True)
        ]
    )
    errors = np.array([[getattr(one, f"{key}_sigma") or 0 for key in NUMBERS] for one in found])
    assert np.mean(np.abs(misses[:, 0]) < 0.1) > 0.68
    assert np.all(np.mean(np.abs(misses) < errors, axis=0) > 0.55)


def test_missing_bands_widen_the_errors(coloured):
    whole, some = (
        np.median(
            [
                one.theta_E_sigma or 1
                for one in freeform.estimate_each([own.lens for own in coloured], bands=bands)
            ]
        )
        for bands in ("grizy", "----y")
    )
    assert some > 1.05 * whole
    blanked = coloured[0].lens * np.array([1, np.nan, 1, 0, 1])[:, None, None]
    assert (
        freeform.estimate(blanked)[:-1] == freeform.estimate(coloured[0].lens, bands="g-i-y")[:-1]
    )


def test_an_estimate_is_on_the_sky_however_the_frame_lies(clearest, tmp_path):
    def found(pixels, **cards):
        return freeform.estimate(peer.write(tmp_path / "a.fits", pixels, **cards))

    usual = found(clearest.lens, **sky(0.168))
    centre, shape = complex(usual.x, usual.y), complex(usual.e1, usual.e2)
    assert usual[3:-1] == pytest.approx(freeform.estimate(clearest.lens)[3:-1], abs=2e-3)
    # The same pixels, which a header turns or mirrors.
    turned, mirrored = (found(clearest.lens, **sky(0.168, *own)) for own in ((0.5,), (0, 1)))
    way = np.exp(0.5j)
    assert complex(turned.x, turned.y) == pytest.approx(centre * way, abs=2e-3)
    assert complex(turned.e1, turned.e2) == pytest.approx(shape * way**2, abs=2e-3)
    assert (mirrored.x, mirrored.y, mirrored.e2) == pytest.approx(
        (-usual.x, usual.y, -usual.e2), abs=2e-3
    )


def test_places_count_from_a_given_centre(clearest):
    wide = np.pad(clearest.lens, ((0, 0), (30, 0), (0, 50)), "symmetric")
    found = freeform.estimate(wide, pixel_scale=0.168, centre=(31.5, 61.5))
    assert found[3:-1] == pytest.approx(freeform.estimate(clearest.lens)[3:-1], abs=2e-3)


def odd_frames():
    rng = np.random.default_rng(5)
    noise, holed = rng.normal(size=(64, 64)), star(300) + rng.normal(size=(64, 64))
    holed[20:44, 20:44] = np.nan
    return [
        (np.zeros((64, 64)), 0.168, "empty"),
        (np.full((64, 64), np.nan), 0.168, "empty"),
        (noise, 0.168, "empty"),
        (np.minimum(star(1e6) + noise, 6e4), 0.168, "saturated"),
        (np.minimum(star(1e6) + noise, 6e4) * rng.normal(1, 0.002, (64, 64)), 0.168, "saturated"),
        (holed, 0.168, "masked"),
        (star(300) + noise, 2.0, "wrong scale"),
        (star(300) + noise, 0.005, "wrong scale"),
        (noise - star(300), 0.168, "strange"),
        (noise + 50 * np.sin(np.arange(64) / 2), 0.168, "strange"),
    ]


@pytest.mark.parametrize(("pixels", "scale", "flag"), odd_frames(), ids=range(10))
def test_what_is_unlike_the_training_set_gets_no_answer(pixels, scale, flag):
    (own,), estimate = (
        freeform.find(pixels, pixel_scale=scale),
        freeform.estimate(pixels, pixel_scale=scale),
    )
    assert own.flag == flag
    assert own[1:4] == pytest.approx([1 / 3] * 3)
    assert estimate.flag
    assert estimate.theta_E is None


def test_a_galaxy_with_no_arcs_gets_no_estimate(coloured):
    flags = [own.flag for own in freeform.estimate_each([own.plain for own in coloured])]
    assert flags.count("no lens") >= 90


def test_a_frame_that_cannot_hold_a_ring_gets_no_estimate(clearest):
    assert freeform.estimate(clearest.lens[:, 27:38, 27:38], pixel_scale=0.168).flag == "too small"


def test_the_command_ranks_a_pile_and_goes_on_past_bad_files(pairs, shell, tmp_path, caplog):
    brightest = max(pairs["Hubble"], key=lambda own: (own.lens - own.plain).sum())
    noise = np.random.default_rng(0).normal(size=(64, 64))
    peer.write(tmp_path / "a $x^$ star.fits", (star(300) + noise) * 1e-18, 0.168)
    peer.write(tmp_path / "b.fits", brightest.plain + 1000, **sky(HUBBLE.pixel))
    peer.write(tmp_path / "c.fits", noise, 0.168)
    peer.write(tmp_path / "d.fits", brightest.lens, HUBBLE.pixel)
    (tmp_path / "bad.fits").write_text("<html>")
    status, out, _ = shell("find", tmp_path, "--json", "--sheet", tmp_path / "sheet.png")
    rows = json.loads(out)
    best = {
        row["file"][-6]: row["flag"] or max(("star", "galaxy", "lens"), key=row.get) for row in rows
    }
    assert status == 2
    assert "bad.fits: is not a FITS file" in caplog.text
    assert best == {"d": "lens", "b": "galaxy", "r": "star", "c": "empty"}
    assert [row["file"][-6] for row in rows[::3]] == ["d", "c"]
    assert [row["star"] + row["galaxy"] + row["lens"] for row in rows] == pytest.approx([1] * 4)
    assert (tmp_path / "sheet.png").read_bytes().startswith(b"\x89PNG")
    status, out, _ = shell("find", *tmp_path.glob("?.fits"), "--top", 1, "--threads", 1)
    assert status == 0
    assert out.splitlines()[1].split()[::5] == ["1", str(tmp_path / "d.fits")]
    assert freeform.find(tmp_path / "d.fits", pixel_scale=0.2)[0].flag == "wrong scale"


def test_a_wide_field_is_searched_and_each_lens_is_listed_once(coloured, tmp_path):
    """One lies on the seam between two tiles."""
    rng = np.random.default_rng(3)
    field = rng.normal(size=(200, 1200))
    lenses = sorted(coloured, key=lambda own: (own.plain[2] - own.lens[2]).sum())[:3]
    fade = np.outer(*[np.sin(np.linspace(0, np.pi, 64)) ** 0.5] * 2)
    stamps = [own.lens[2] for own in lenses] + [lenses[0].plain[2], star(200) + field[:64, :64]]
    places = [(100, 50), (1024, 130), (600, 100), (300, 150), (800, 40)]
    for (column, row), stamp in zip(places, stamps, strict=True):
        window = field[row - 32 : row + 32, column - 32 : column + 32]
        window[:] = stamp * fade + window * np.sqrt(1 - fade**2)
    field[:, 1150:] = np.nan
    path = peer.write(tmp_path / "field.fits", field + np.linspace(50, 60, 1200), **sky(0.168))
    found = freeform.find(path, sheet=tmp_path / "sheet.pdf")

    def nearest(place):
        own = min(found, key=lambda own: np.hypot(own.column - place[0], own.row - place[1]))
        assert (own.column, own.row) == pytest.approx(np.subtract(place, 0.5), abs=2.5)
        return max(("star", "galaxy", "lens"), key=lambda kind: getattr(own, kind))

    assert list(map(nearest, places)) == ["lens"] * 3 + ["galaxy", "star"]
    assert sum(own.lens > 0.5 for own in found) == 3
    assert len(found) < 8
    first = found[0]
    assert (first.ra, first.dec) == pytest.approx(
        np.array(WCS(sky(0.168)).pixel_to_world_values(first.column, first.row)), abs=2e-5
    )
    assert [own.flag for own in freeform.find(rng.normal(size=(300, 300)), pixel_scale=0.2)] == [
        "empty"
    ]


def test_a_supernova_s_images_and_delays_are_lenstronomy_s():
    vector = np.array([1.3, 0.1, -0.12, 0.03, 0.02, 0.2, -0.1, 0.06, 0.04])
    sharp = Mixture(np.ones((1, 1)), vector[None, None], 1e-12 * np.eye(9)[None, None])
    estimate = freeform.Estimate("a", "i", None, mixture=sharp)
    model = LensModel(["SIE", "SHEAR"], z_lens=0.4, z_source=1.5, cosmo=FlatLambdaCDM(65, 0.27))
    mass = [
        {"theta_E": 1.3, "e1": 0.1, "e2": -0.12, "center_x": 0.2, "center_y": -0.1},
        {"gamma1": 0.03, "gamma2": 0.02, "ra_0": 0.2, "dec_0": -0.1},
    ]
    x, y = LensEquationSolver(model).image_position_from_source(0.26, -0.06, mass)
    days = model.arrival_time(x, y, mass)
    for choice, since in (({}, 0), ({"source": (0.26, -0.06)}, 0), ({"image": (x[2], y[2])}, 2)):
        images = estimate.predict(0.4, 1.5, H0=65, **choice)["images"]
        ours = [
            [own[key]["median"] for own in images] for key in ("x", "y", "delay", "magnification")
        ]
        np.testing.assert_allclose(ours[:2], [x, y], atol=2e-3)
        np.testing.assert_allclose(ours[2], days - days[since], atol=0.01)
        np.testing.assert_allclose(ours[3], model.magnification(x, y, mass), rtol=0.02)


def test_the_command_predicts_and_writes_a_lens_that_can_be_modelled(clearest, shell, tmp_path):
    for band, pixels in zip("grizy", clearest.lens, strict=True):
        peer.write(tmp_path / f"J1_{band}.fits", pixels, 0.168)
    model, source = LensModel(["SIE", "SHEAR"]), clearest.truth["source"]
    x, y = LensEquationSolver(model).image_position_from_source(
        source["center_x"], source["center_y"], clearest.truth["mass"]
    )
    path = tmp_path / "lens.yaml"
    command = (
        "estimate",
        *tmp_path.glob("*.fits"),
        "--z-lens",
        0.5,
        "--z-source",
        2,
        "--image",
        x[0],
        y[0],
    )
    status, out, _ = shell(*command, "-o", path, "--json")
    result = json.loads(out)
    assert (status, result["bands"]) == (0, "grizy")
    assert result["theta_E"] == pytest.approx(clearest.truth["theta_E"], abs=0.1)
    last = result["prediction"]["images"][-1]
    assert np.hypot(x - last["x"]["median"], y - last["y"]["median"]).min() < 0.5
    assert last["delay"]["low"] > 0
    lens = freeform.read(path)
    assert not lens.sources[0].delays
    assert freeform.model(lens, rp=5, models=100, seed=1).H0 is None

    path.write_text(edited := path.read_text() + "kappa_ext: 0.02\n")
    status, _, said = shell(*command, "-o", path)
    assert (status, path.read_text()) == (2, edited)
    assert "--force" in said
    assert "Days after seen" in shell(*command)[1]


@pytest.mark.parametrize(
    ("options", "status", "complaint"),
    [
        (["lens.fits", "--image", 1, 1], 2, "z_lens: is missing"),
        (["lens.fits", "--z-lens", 1, "--z-source", 0.5], 2, "z_source: must be above z_lens"),
        (["lens.fits", "--bands", "gg"], 2, "bands: must be different letters"),
        (["lens.fits", "--bands", "gri"], 2, "has 5 images, but bands names 3"),
        (["lens.fits", "--centre", 70, 3], 2, "centre must be a column and a row"),
        (["lens.fits", "--weights", "lens.fits"], 2, "is no network"),
        (["lens.fits", "-o", "lens.fits"], 2, "must end in one of .yaml"),
        (["lens.fits", "blank.fits", "-o", "a.yaml"], 2, "is for one lens"),
        (["lens.fits", "--source", 5, 5, "-o", "a.yaml"], 3, "only one image"),
        (["blank.fits", "-o", "a.yaml"], 3, "blank.fits: no estimate"),
    ],
)
def test_estimate_says_what_is_wrong(
    options, status, complaint, clearest, shell, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    peer.write("lens.fits", clearest.lens)
    peer.write("blank.fits", 0 * clearest.lens)
    found, out, said = shell("estimate", *options)
    assert (found, out, len(list(tmp_path.iterdir()))) == (status, "", 2)
    assert complaint in said


@given(seed=st.integers(0, 10**6))
def test_a_mixture_s_median_and_error_are_its_quantiles(seed):
    rng = np.random.default_rng(seed)
    shares, means, sigmas = rng.dirichlet([1, 1]), rng.normal(size=2), rng.uniform(0.2, 2, 2)
    mixture = Mixture(shares[None], means[None, :, None], sigmas[None, :, None, None] ** 2)
    whole = stats.Mixture(
        [stats.Normal(mu=m, sigma=s) for m, s in zip(means, sigmas, strict=True)], weights=shares
    )
    low, median, high = whole.icdf(stats.norm.cdf([-1, 0, 1]))
    assert np.ravel(mixture.summarised()) == pytest.approx([median, (high - low) / 2], abs=1e-3)


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        (["find", "a.fits"], "neural"),
        (["estimate", "a.fits"], "neural"),
        (["challenge", "run", ".", "--method", "bnn"], "neural"),
        (["train", "find"], "train"),
    ],
)
def test_a_missing_extra_gets_one_line(command, extra, shell, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    status, _, said = shell(*command)
    assert status == 2
    assert said.endswith(f"is not installed; run pip install 'freeform-lens[{extra}]'\n")
    assert said.count("\n") == 1


def test_the_core_imports_no_extra_and_running_needs_no_torch():
    code = (
        "import sys, numpy, freeform, freeform.challenge.tabulating\n"
        "[getattr(freeform, name) for name in freeform.__all__]\n"
        "assert not {'torch', 'onnx', 'onnxruntime'} & set(sys.modules)\n"
        "freeform.find(numpy.ones((9, 9)), pixel_scale=0.1)\n"
        "assert not {'torch', 'onnx'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
