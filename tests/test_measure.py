import json
from dataclasses import replace

import frames
import numpy as np
import pytest
from astropy.io import fits

import freeform
from freeform.imaging.alignment import aligned
from freeform.imaging.noise import estimated_noise
from freeform.measuring import measure

COMMAND = "measure", "image.fits", "--psf", "psf.fits", "-o", "new.yaml", "--pixel-scale", 0.08


@pytest.fixture(scope="module")
def frame():
    return frames.render("power-law", 7001, psf_error=0.05, supersampling=3)


@pytest.fixture
def folder(frame, tmp_path, monkeypatch):
    frame.write(tmp_path, kinematics=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def misses(images, frame):
    places = [complex(image.x, image.y) for image in images]
    return np.abs(places - np.array(frame.truth["positions"]) @ [1, 1j])


def test_a_quad_needs_only_its_redshifts(frame, folder, shell):
    fits.setval("image.fits", "PIXSCALE", value=0.08)
    status, out, _ = shell(*COMMAND[:-2], "--json")
    assert status == 0
    found = json.loads(out)
    fluxes = [image["flux"] for image in found["images"]]
    assert fluxes == pytest.approx(frame.truth["fluxes"], rel=0.2)
    assert found["galaxy"]["axis_ratio"] == pytest.approx(frame.truth["axis_ratio"], abs=0.15)
    status, _, errors = shell("model", "new.yaml")
    assert status == 2
    assert "z_lens: is missing" in errors

    with open("new.yaml", "a") as file:
        file.write("z_lens: 0.5\nz_source: 2\ndelays: [{from: A, to: D, days: 9, sigma: 1}]\n")
    lens = freeform.read("new.yaml")
    assert misses(lens.images, frame).max() < 0.005
    assert [image.parity for image in lens.images] == ["min", "min", "saddle", "saddle"]
    assert lens.cutout.centre == pytest.approx(frame.truth["centre"], abs=0.06)

    edited = (folder / "new.yaml").read_text()
    status, _, errors = shell(*COMMAND)
    assert (status, (folder / "new.yaml").read_text()) == (2, edited)
    assert "--force" in errors
    assert shell(*COMMAND, "--force")[0] == shell(*COMMAND)[0] == 0


def test_a_double_in_a_wide_field_with_a_star_and_a_hot_pixel(tmp_path):
    frame = frames.render("power-law", 7002, images=2, supersampling=3)
    image = np.random.default_rng(1).normal(np.median(frame.image[0]), 0.003, (300, 260))
    image[170:269, 20:119] = frame.image
    image[40:81, 180:221] += 900 * frame.true_psf
    image[222, 74] += 30
    name, odd = 'a: "b" #[c]', tmp_path / "#x: {y}.fits"
    fits.writeto(odd, image)
    fits.writeto(tmp_path / "psf.fits", frame.psf)
    (tmp_path / "out").mkdir()
    output = tmp_path / "out" / "lens.yaml"
    keys = {"pixel_scale": 0.08, "z_lens": 0.5, "z_source": 2, "name": name}
    found = measure(odd, tmp_path / "psf.fits", output, **keys)
    assert found.centre == pytest.approx(np.add(frame.truth["centre"], [20, 170]), abs=0.1)
    assert "(74, 222)" in found.warnings[-1]
    lens = freeform.read(output)
    assert lens.name == name
    assert misses(lens.images, frame).max() < 0.005


@pytest.mark.parametrize(
    ("kind", "seed", "images", "psf_error", "noise"),
    [
        ("stars-halo", 101, 2, 0.05, "noise.fits"),
        ("stars-halo", 6001, 4, 0, None),
        ("power-law", 121, 2, 0, None),
    ],
)
def test_the_galaxy_is_told_from_hosts_and_quasars(kind, seed, images, psf_error, noise, tmp_path):
    frame = frames.render(kind, seed, images=images, psf_error=psf_error, supersampling=3)
    frame.write(tmp_path, kinematics=False)
    files = tmp_path / "image.fits", tmp_path / "psf.fits"
    found = measure(*files, noise=noise and tmp_path / noise, pixel_scale=0.08)
    assert misses(found.images, frame).max() < 0.05


@pytest.mark.parametrize("shown", ["nothing", "star", "galaxy", "quasars"])
def test_frames_without_a_lens(shown, frame, folder, shell):
    star = 300 * np.pad(frame.true_psf, 29)
    light = {"nothing": 0 * star, "star": star, "galaxy": frame.lens_light}.get(
        shown, frame.quasars
    )
    image = np.random.default_rng(2).normal(light, np.sqrt(0.003**2 + light / 9600))
    fits.writeto("image.fits", image, overwrite=True)
    status, _, errors = shell(*COMMAND)
    assert status == 3
    assert "no lensed quasar was found" in errors
    assert not list(folder.glob("new*"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (COMMAND[:-2], "--pixel-scale"),
        ((*COMMAND, "-o", "psf.fits", "--force"), "would replace an input"),
        ((*COMMAND, "-o", "lens.yaml"), "--force"),
        ((*COMMAND, "--images", 3), "2 or 4"),
        ((*COMMAND, "--z-lens", 2, "--z-source", 1), "swapped"),
        ((*COMMAND, "--centre", 500, 3), "outside the frame"),
        ((*COMMAND, "--mask", "noise.fits"), "inverted"),
    ],
)
def test_bad_input(arguments, cause, folder, shell):
    status, _, errors = shell(*arguments)
    assert status == 2
    assert cause in errors


def test_a_noise_map_of_the_users_is_not_replaced(folder, shell):
    (folder / "noise.fits").rename("new-noise.fits")
    assert shell(*COMMAND)[0] == 2
    assert shell(*COMMAND, "--noise", "new-noise.fits")[0] == 0


def test_the_estimated_noise(frame):
    ratios = estimated_noise(frame.image) / frame.noise
    assert np.median(ratios) == pytest.approx(1, abs=0.15)
    assert 0.6 < ratios.min() < ratios.max() < 2.5


def test_alignment_with_a_wrong_centre_and_a_masked_quasar(frame, folder):
    lens, truth = freeform.read("lens.yaml"), np.array(frame.truth["pixels"]) @ [1, 1j]
    cutout = lens.cutout
    is_masked = np.abs(np.arange(99) + 1j * np.arange(99)[:, None] - truth[1]) < 3
    cutout = replace(
        cutout,
        image=np.where(is_masked, 0, cutout.image),
        noise=np.where(is_masked, np.inf, cutout.noise),
        centre=(cutout.centre[0] + 4, cutout.centre[1] - 3),
    )
    _, lights, unseen = aligned(lens.with_cutout(cutout), 5000)
    assert unseen == ["B"]
    offsets = np.abs(lights.quasars - lights.galaxies[0] - truth + complex(*frame.truth["centre"]))
    assert np.delete(offsets, 1).max() < 0.15
    assert offsets[1] < 1
