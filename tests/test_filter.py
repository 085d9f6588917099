"""The image filter, and the figures of a frame."""

import json
from dataclasses import replace

import frames
import h5py
import numpy as np
import pytest
import xarray
from lenstronomy.LensModel.lens_model import LensModel
from lenstronomy.LightModel.light_model import LightModel
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, ndimage, signal

import freeform
from freeform import Cutout, InputError, plot
from freeform.analysis.rays import rays_through
from freeform.analysis.reconstruction import Reconstruction
from freeform.analysis.sightline import Sightline
from freeform.imaging.alignment import aligned
from freeform.imaging.scoring import MOST_PIXELS, Scorer
from freeform.imaging.source import Sightlines, SourceGrid
from freeform.imaging.window import Window
from freeform.plot import page

MODELS = 200


@pytest.fixture(scope="module")
def frame():
    return frames.render("power-law", 1, pixel_scale=0.11, size=61, supersampling=3)


@pytest.fixture(scope="module")
def lens(frame, tmp_path_factory):
    return freeform.read(frame.write(tmp_path_factory.mktemp("frame"), kinematics=False))


def blind(lens, **settings):
    """Drawn without the pixels, and then given them."""
    drawn = freeform.model(lens.with_cutout(None), seed=1, threads=1, models=MODELS, **settings)
    return replace(drawn, lens=drawn.lens.with_cutout(lens.cutout), converged=True)


@pytest.fixture(scope="module")
def drawn(lens):
    return blind(lens, rp=5)


@pytest.fixture(scope="module")
def best(drawn):
    return freeform.keep_best(drawn, 60)


@pytest.fixture(scope="module")
def scoring(frame, lens, drawn):
    """A scorer, its window, and the scaled rays of the true model and of the blind ones."""
    sightlines, foreground, _ = aligned(lens, MOST_PIXELS)
    rays = sightlines.scaled(np.concatenate(list(rays_through(drawn, sightlines.points))))
    shift = np.mean(np.array(frame.truth["positions"]) @ [1, 1j] - lens.all_points)
    true = sightlines.scaled(true_rays(frame, sightlines.points + shift))
    return Scorer(foreground, sightlines.ring, rays[:16].mean(axis=0)), sightlines, true, rays


def true_rays(frame, points):
    mass = LensModel(frame.models["mass"])
    x, y = mass.ray_shooting(points.real, points.imag, frame.kwargs["mass"])
    return x + 1j * y


def true_host(frame, points):
    light = LightModel(frame.models["source"])
    flat = light.surface_brightness(
        points.real.ravel(), points.imag.ravel(), frame.kwargs["source"]
    )
    return flat.reshape(points.shape)


def test_the_fast_chi2_is_that_of_plain_least_squares(scoring):
    scorer, sightlines, true, rays = scoring
    window, side = sightlines.window, scorer.grid.side
    steps = np.arange(1 - window.side, window.side)
    kernel = window.kernel[np.ix_(steps, steps)].astype(float)
    front = np.concatenate([block.columns for block in scorer.blocks.values()])
    sizes = [np.broadcast_to(sizes, len(columns)) for columns, sizes in scorer.blocks.values()]
    roots = linalg.cholesky(scorer.prior.astype(float)), np.diag(1 / np.concatenate(sizes))
    for own in (true, rays[0]):
        places, images = scorer.grid.places(own), np.zeros((side**2, *window.lit.shape))
        for image, knot in zip(images, np.eye(side**2).reshape(-1, side, side), strict=True):
            image[window.lit] = ndimage.map_coordinates(knot, [places.imag, places.real], order=1)
        arcs = np.array([signal.convolve(image, kernel, "same")[window.used] for image in images])
        design = np.vstack([(np.vstack([arcs, front]) / scorer.sigma).T, linalg.block_diag(*roots)])
        target = np.append(window.data / scorer.sigma, np.zeros(design.shape[1]))
        design /= np.linalg.norm(design, axis=0)
        misses = design @ linalg.lstsq(design, target, lapack_driver="gelsy")[0] - target
        assert scorer.chi2(own[None])[0] == pytest.approx(misses @ misses, abs=1)


def test_the_forward_image_is_lenstronomys(lens):
    """On pixels that sample the PSF; with under two to its FWHM, a sharp peak is 5% off."""
    frame = frames.render("power-law", 1, pixel_scale=0.06, size=81, supersampling=3)
    arrays = frame.image, frame.noise, frame.true_psf
    cutout = Cutout.of(*arrays, pixel_scale=0.06, centre=frame.truth["centre"])
    window, ring = Window(cutout, 2.2, 10_000), lens.ring_radius
    sightlines = Sightlines(window, np.array(frame.truth["positions"]) @ [1, 1j], ring)
    rays, _ = sightlines.from_quasar(true_rays(frame, sightlines.points))
    within, grid = sightlines.within_pixels(rays), SourceGrid(ring, 240, 1)
    # Each knot takes the host's mean over the rays that feel it.
    host = true_host(frame, within.ravel() + complex(*frame.truth["source"])) * 0.06**2
    each = grid.matrix(within.reshape(-1, 1))
    amounts = host @ each / np.maximum(each.sum(axis=0), 1e-9)
    ours = window.blur_lit((grid.matrix(within) @ amounts)[None])[0]
    theirs = Window(replace(cutout, image=frame.arcs), 2.2, 10_000).data
    assert np.abs(ours - theirs).max() < 0.02 * theirs.max()
    assert ours.sum() == pytest.approx(theirs.sum(), rel=0.01)


def test_the_true_model_beats_blind_ones(scoring, best):
    scorer, _, true, rays = scoring
    chi2, (truth,) = scorer.chi2(rays), scorer.chi2(true[None])
    assert_allclose(best.ranking.chi2, chi2, rtol=1e-4)
    assert np.mean(chi2 < truth) <= 0.02
    assert 0.6 < truth / scorer.pixels < 1.4


def test_a_mass_sheet_changes_no_chi2(frame, scoring):
    scorer, sightlines, *_ = scoring
    rays = true_rays(frame, sightlines.points) * np.array([[1], [0.6]])
    assert np.ptp(scorer.chi2(sightlines.scaled(rays))) < 0.5


@pytest.mark.parametrize("fixture", ["ensemble", "smooth"])
@pytest.mark.parametrize("model", [None, "mean", 3])
def test_rays_are_those_of_the_exact_fields(request, fixture, model):
    chosen = request.getfixturevalue(fixture).choose(model)
    points = np.linspace(0.4, 2.5, 30) * np.exp(1j * np.arange(30))
    moves = chosen["offset"].mean(axis=1) @ [1, 1j] if chosen.modes else np.zeros(len(chosen))
    at = points + moves[:, None]
    exact = at - Sightline.of(chosen).deflector.at(np.arange(len(chosen))[:, None], at).deflection
    misses = np.abs(np.concatenate(list(rays_through(chosen, points))) - exact)
    assert np.median(misses) < 2e-5
    assert misses.max() < 3e-3


def test_the_best_are_kept_and_every_chi2_is_saved(drawn, best, tmp_path):
    best.save(tmp_path / "best.nc")
    loaded = freeform.load(tmp_path / "best.nc")
    chi2, kept, pixels, _ = loaded.ranking
    assert (chi2.size, kept.sum(), pixels) == (MODELS, 60, best.ranking.pixels)
    assert chi2[kept].max() < chi2[~kept].min()
    assert_array_equal(loaded.image_chi2, chi2[kept])
    assert_array_equal(loaded.kappa, drawn.kappa[kept])
    with xarray.open_datatree(tmp_path / "best.nc") as tree:
        assert_array_equal(tree["ranking"]["image_chi2"], chi2)
    fewer = loaded.keep(np.arange(60) % 2 == 0, "every other")
    assert_array_equal(chi2[fewer.ranking.kept], fewer.image_chi2)
    assert loaded.choose("mean").image_chi2 is None
    with h5py.File(tmp_path / "best.nc", "r+") as file:
        file["posterior/image_chi2"][0, 0] = np.nan
    with pytest.raises(InputError, match="image_chi2 has values that are not numbers"):
        freeform.load(tmp_path / "best.nc")


def test_the_command(lens, shell, tmp_path):
    blind(lens, rp=5, prior="uniform").save(path := tmp_path / "lens.nc")
    status, out, _ = shell("filter", path, "--json")
    report, kept = json.loads(out), freeform.load(tmp_path / "lens-best.nc")
    assert (status, report["kept"], report["models_before"]) == (0, MODELS, MODELS)
    assert report["pixels"] == kept.ranking.pixels
    assert report["image_chi2"]["median"] == pytest.approx(np.median(kept.image_chi2))
    assert (kept.posterior["image_chi2"].shape, kept.filters) == ((4, MODELS // 4), ())

    _, out, _ = shell("filter", path, "--clean", "--keep", 5)
    kept = freeform.load(tmp_path / "lens-best.nc")
    assert (len(kept), kept.ranking.chi2.size) == (5, len(freeform.clean(freeform.load(path))))
    assert "Image chi^2" in out
    assert "twice" not in out
    for options, cause in [("--keep 0", "keep: must be"), ("--bright 1", "only with --clean")]:
        status, _, errors = shell("filter", path, *options.split())
        assert (status, cause in errors) == (2, True)


@pytest.mark.parametrize("command", ["filter", "plot --kind synthetic", "plot --kind source"])
def test_a_lens_without_imaging_is_refused(saved, shell, command):
    status, _, errors = shell(*command.split(), saved)
    assert (status, "has no imaging" in errors) == (2, True)


def test_joint_draws_are_ranked_by_the_sum(lens, quad, shell, tmp_path):
    lenses = [lens, quad, replace(lens, name="twin", z_source=lens.z_source + 0.1)]
    joint = freeform.joint(lenses, seed=1, threads=1, models=MODELS, rp=5, prior="uniform")
    joint.save(tmp_path / "joint.nc")
    _, out, _ = shell("filter", tmp_path / "joint.nc", "--keep", 50, "--json")
    best = freeform.load(json.loads(out)["output"])
    chi2, kept, pixels, by_lens = best.ranking
    alone = freeform.keep_best(joint["twin"]).ranking
    assert_allclose(by_lens[joint.names.index("twin")], alone.chi2)
    assert_allclose(np.nansum(by_lens, axis=0), chi2)
    assert (len(best), pixels) == (50, 2 * alone.pixels)
    assert chi2[kept].max() < chi2[~kept].min()
    assert_array_equal(best.H0, joint.H0[kept])
    for name in joint.names:
        assert_array_equal(best[name].kappa, joint[name].kappa[kept])
    assert_array_equal(best["twin"].image_chi2, alone.chi2[kept])
    assert best[quad.name].image_chi2 is None
    assert best.summary()["notes"][0].startswith(f"50 of {MODELS} models were kept")


def test_a_turned_and_mirrored_frame_is_drawn_on_the_sky(frame, lens, best):
    old = lens.cutout
    turned = Cutout.of(
        *(pixels.T[::-1, ::-1] for pixels in (old.image, old.noise, old.psf.samples)),
        to_sky=-old.to_sky[:, ::-1],
        centre=60 - np.array(old.centre[::-1]),
    )
    shown = replace(best, lens=best.lens.with_cutout(turned))
    fitted = Reconstruction.of(shown, None, "test")
    ax = plot.synthetic(shown, Figure().add_subplot(), reconstruction=fitted)
    assert f"model {best.image_chi2.argmin()}" in ax.get_title()
    mesh = ax.child_axes[0].collections[0]
    brightest = lens.all_points[np.argmax(frame.truth["fluxes"])]
    assert abs(centres(mesh).flat[mesh.get_array().argmax()] - brightest) < 0.11

    mesh = plot.source(shown, Figure().add_subplot(), reconstruction=fitted).collections[0]
    rays, images = true_rays(frame, fitted.scene.sightlines.points), len(lens.images)
    _, true_scale = fitted.scene.sightlines.from_quasar(rays)
    # Less the mass sheet and the uniform deflection, which no frame shows.
    at = (centres(mesh) - fitted.quasar) * true_scale / fitted.scale + rays[-images:].mean()
    ours, truth = (
        ndimage.gaussian_filter(values, 6)
        for values in (mesh.get_array().filled(0), true_host(frame, at))
    )
    assert np.corrcoef(ours.ravel(), truth.ravel())[0, 1] > 0.9
    assert ours.sum() == pytest.approx(truth.sum(), rel=0.35)


def test_the_report_fits_the_frame_once(best, tmp_path, monkeypatch):
    calls = {}
    monkeypatch.setattr(Reconstruction, "of", lambda *_: object())
    monkeypatch.setattr(
        page, "render", lambda _, kind, *__, **own: calls.update({kind: own}) or b""
    )
    freeform.report(best, tmp_path / "lens.html")
    assert calls.keys() == set(plot.KINDS)
    assert calls["source"]["reconstruction"] is calls["synthetic"]["reconstruction"]


def centres(mesh):
    corners = mesh.get_coordinates() @ [1, 1j]
    return (corners[1:, 1:] + corners[:-1, :-1]) / 2
