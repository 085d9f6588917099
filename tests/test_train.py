"""Training, which needs the extra `train`."""

import json

import numpy as np
import pytest
import survey_peer as peer
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import freeform
from freeform.imaging.sersic import sersic
from freeform.neural import network, training
from freeform.neural.designs import DESIGNS
from freeform.neural.examples import Examples
from freeform.neural.recipe import Recipe
from freeform.workers import Workers

torch = pytest.importorskip("torch")
descent = pytest.importorskip("freeform.neural.descent")
layers = pytest.importorskip("freeform.neural.layers")

AXIS = (np.arange(64) - 31.5) * 0.168
POINTS = AXIS + 1j * AXIS[:, None]


def test_a_tiny_network_learns_from_the_user_s_galaxies_and_runs(tmp_path, shell, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for at in range(12):
        pixels = rng.normal(sersic(POINTS, 100, 0.8, 2, 0.01 * at), 1)
        peer.write(f"galaxy{at}.fits", pixels, 0.168, Z=0.2, VELDISP=180 + 15 * at)
    sources = [
        fits.ImageHDU(rng.normal(sersic(POINTS, 900, 1, 1, shape), 1)) for shape in (0, 0.2j)
    ]
    fits.HDUList([fits.PrimaryHDU(), *sources]).writeto("sources.fits")
    own = "--galaxies", "galaxy*.fits", "--sources", "sources.fits", "--pixel-scale", 0.168
    size = "--examples", 640, "--epochs", 6, "--threads", 1
    status, out, _ = shell("train", "estimate", *own, *size, "--images", "quads", "--json")
    card = json.loads(out)
    assert status == 0
    assert card["real"] == {"galaxies": 12, "sources": 2}
    assert card["curve"][-1]["training_loss"] < card["curve"][0]["training_loss"] - 1
    assert 0.6 < card["validation"]["targets"]["theta_E"]["coverage"] < 0.76
    assert (tmp_path / "estimate-learning.png").read_bytes().startswith(b"\x89PNG")
    saved = (tmp_path / "estimate.onnx").read_bytes()
    assert len(saved) < 5e6
    assert b"layers.py" not in saved
    assert network.load("estimate", "estimate.onnx").card["curve"] == card["curve"]

    lens = peer.render(rng, peer.CAMERAS["HSC"]).lens
    assert 0 < freeform.estimate(lens, pixel_scale=0.168, weights="estimate.onnx").theta_E < 4
    assert freeform.estimate(lens, pixel_scale=0.05, weights="estimate.onnx").flag == "wrong scale"
    assert (
        "is for estimate, not for find"
        in shell("find", "galaxy0.fits", "--weights", "estimate.onnx")[2]
    )
    assert "estimate.onnx: exists" in shell("train", "estimate")[2]
    assert (tmp_path / "estimate.onnx").read_bytes() == saved


@pytest.mark.parametrize("name", DESIGNS)
def test_a_seed_repeats_the_examples_and_validation_has_others(name):
    (first, held), (again, _) = (
        training.examples_for(Recipe.of(network=name, examples=100), (), (), Workers(1))
        for _ in range(2)
    )
    np.testing.assert_array_equal(first.stamps, again.stamps)
    assert np.isfinite(first.stamps).all()
    assert not {own.tobytes() for own in held.stamps} & {own.tobytes() for own in first.stamps}


def test_training_stops_early_keeps_its_best_and_repeats():
    """The validation set contradicts the training set, so it soon gets worse."""
    design = DESIGNS["find"]._replace(widths=(4, 4, 4, 4, 16))
    taught = Examples.blank("find", 32)
    taught.scales[:], taught.kinds[::2], taught.stamps[::2] = 0.1, 1, 1
    fits = [
        descent.Descent(design, taught, taught._replace(kinds=taught.kinds + 3), 5)
        for _ in range(2)
    ]
    curves = [list(own.run(60, lambda _: None)) for own in fits]
    losses = [epoch.validation_loss for epoch in curves[0]]
    assert curves[0] == curves[1]
    assert len(losses) == np.argmin(losses) + 1 + descent.PATIENCE < 60
    fits[0]._layers = fits[0].best
    assert fits[0]._validation_loss() == pytest.approx(min(losses))


@given(turn=st.integers(0, 7))
def test_the_truth_turns_with_its_stamp(turn):
    design, seen = DESIGNS["estimate"], []
    examples = Examples.blank("estimate", 1)
    examples.stamps[:] = sersic(POINTS, 1, 0.7, 0.5, 0.1 + 0.2j, 0.9 - 0.4j)
    examples.targets[0, 1:3], examples.targets[0, 5:7] = (0.1, 0.2), (0.9, -0.4)
    fit = descent.Descent(design, examples, examples, 0)
    fit.scaling, fit._layers = (
        descent.Scaling(np.zeros(9), np.ones(9)),
        lambda own, _: seen.append(own),
    )
    truth = fit._forward(examples, np.array([0]), turn)[2][0].numpy()
    expected = sersic(POINTS, 1, 0.7, 0.5, complex(*truth[1:3]), complex(*truth[5:7]))
    np.testing.assert_allclose(seen[0][0, 0], expected, atol=1e-3)


def test_the_loss_is_the_density_of_two_full_gaussians():
    rng = np.random.default_rng(1)
    roots, means, point = (
        np.triu(rng.uniform(0.3, 2, (1, 2, 3, 3))),
        rng.normal(size=(1, 2, 3)),
        rng.normal(size=(1, 3)),
    )
    shares = np.array([[0.3, 0.7]])
    answer = layers.Answer(None, *map(torch.tensor, (np.log(shares), means, roots)))
    mixture = network.Answers(None, shares, means, roots, np.ones(3)).mixture()
    parts = zip(*(own[0] for own in mixture), strict=True)
    density = sum(share * stats.multivariate_normal(*rest).pdf(point[0]) for share, *rest in parts)
    assert layers.log_density(answer, torch.tensor(point)).item() == pytest.approx(np.log(density))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["fnid"], "did you mean find"),
        (["estimate", "--examples", 10**6], "examples: must be at most"),
        (["find", "--seeing", 1.2, 0.6], "seeing: the lower limit comes first"),
        (["bnn", "--radii", "natural"], "radii: does not apply to bnn"),
        (["find", "-o", "absent/a.onnx"], "does not exist"),
        (["find", "--sources", "absent.fits"], "sources: absent.fits does not exist"),
    ],
)
def test_bad_choices_are_refused_before_the_work(options, complaint, shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, said = shell("train", *options)
    assert (status, out, list(tmp_path.iterdir())) == (2, "", [])
    assert complaint in said
