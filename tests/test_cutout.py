import dataclasses
import gzip
import json
import pickle
import subprocess
import sys

import arviz
import h5py
import numpy as np
import pytest
import xarray
from astropy.io import fits
from astropy.wcs import WCS
from conftest import run
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

import freeform
from freeform import Cutout, InputError
from freeform.formats import lens_yaml
from freeform.formats.fits import read_cutout
from freeform.formats.saved_work import SavedWork
from freeform.schema import plain
from freeform_cli.main import main

pytestmark = pytest.mark.filterwarnings("error::astropy.utils.exceptions.AstropyWarning")

SIGMA = 1.3
IMAGE = np.random.default_rng(1).normal(size=(61, 71))
NOISE = np.random.default_rng(2).uniform(1, 2, IMAGE.shape)
RADII = 0.08 * np.hypot(*(np.indices(IMAGE.shape) - [[[30]], [[35]]]))
BLOCK = {"image": "image.fits", "noise": "noise.fits", "psf": "psf.fits", "pixel_scale": 0.08}


def share(offsets, side=1.0):
    """Of a Gaussian's flux, in square pixels at these offsets from it."""
    across, up = (
        ndtr((part + side / 2) / SIGMA) - ndtr((part - side / 2) / SIGMA)
        for part in (offsets.real, offsets.imag)
    )
    return across * up


def star(size=25, step=1.0, off=0j):
    side = np.arange(size) - (size - 1) / 2
    return share((side + 1j * side[:, None] - off) * step, step)


def changed(values, where, value):
    values = values.copy()
    values[where] = value
    return values


def cutout_of(image=IMAGE, noise=NOISE, psf=None, **options):
    psf = star() if psf is None else psf
    return Cutout.of(image, noise, psf, **{"pixel_scale": 0.08} | options)


@pytest.fixture
def imaged(lens_file, tmp_path):
    """Writes a lens file with pixels. An array, an HDU or bytes for a key becomes its file."""

    def write(**changes):
        block = dict(BLOCK)
        for key, value in ({"image": IMAGE, "noise": NOISE, "psf": star()} | changes).items():
            path = tmp_path / f"{key}.fits"
            if isinstance(value, np.ndarray):
                value = fits.PrimaryHDU(value)
            if isinstance(value, fits.PrimaryHDU):
                value.writeto(path, overwrite=True)
            elif isinstance(value, bytes):
                path.write_bytes(value)
            else:
                block[key] = value
                continue
            block[key] = path.name
        return lens_file(more=f"imaging: {json.dumps(block)}\n")

    return write


def hdu(values, **cards):
    return fits.PrimaryHDU(values, fits.Header(cards))


def header_only(side):
    cards = {"SIMPLE": True, "BITPIX": -64, "NAXIS": 2, "NAXIS1": side, "NAXIS2": side}
    return fits.Header(cards).tostring().encode()


@given(
    step=st.just(1.0) | st.floats(0.15, 0.9),
    extra=st.integers(0, 3),
    off=st.complex_numbers(max_magnitude=2.5),
    flux=st.floats(1e-6, 1e6),
)
def test_any_sampling_of_a_gaussian_gives_its_closed_form(step, extra, off, flux):
    samples = flux * star(int(24 / step) + extra, step, off / step)
    psf = cutout_of(psf=samples, psf_pixel_scale=0.08 * step).psf
    offsets = np.random.default_rng(0).uniform(-6, 6, (7, 30, 2)) @ [1, 1j]
    assert psf.at(offsets) == pytest.approx(share(offsets), abs=3e-4)
    assert len(psf.kernel) % 2 == 1
    assert psf.kernel == pytest.approx(star(len(psf.kernel)), abs=3e-4)
    assert psf.kernel.sum() == pytest.approx(1)
    assert psf.fwhm == pytest.approx(2.355 * np.sqrt(SIGMA**2 + 1 / 12), rel=0.01)
    assert not psf.at(np.array([20, -20j])).any()


def test_a_psf_keeps_its_axes_and_its_wings_do_not_move_it():
    samples = star()
    samples[12, 22], samples[3, 12], samples[0] = 0.01, -0.002, np.nan
    psf = cutout_of(psf=samples).psf
    expected = np.array([share(0j), 0.01, -0.002]) / 1.008
    assert psf.at(np.array([0, 10, -9j])) == pytest.approx(expected, rel=1e-4)


def test_pixels_that_are_left_out(imaged):
    image, noise = changed(IMAGE, (1, 2), np.nan), changed(NOISE, (3, 4), np.inf)
    noise[1, 2] = noise[5, 6] = 0
    mask = changed(np.zeros(IMAGE.shape, np.int16), (5, 6), 4)
    cutout = freeform.read(imaged(image=image, noise=noise, mask=mask)).cutout
    out = np.isinf(cutout.noise)
    assert np.argwhere(out).tolist() == [[1, 2], [3, 4], [5, 6]]
    assert np.array_equal(cutout.image, np.where(out, 0, IMAGE))
    assert cutout.sky(np.array([36 + 32j])) == pytest.approx([0.08 + 0.16j])


def test_masking_the_quasars_alone_is_allowed(quad):
    row, column = np.indices(IMAGE.shape)
    near = np.abs(0.08 * (column - 35 + 1j * (row - 30))[..., None] - quad.all_points) < 0.4
    assert quad.with_cutout(cutout_of(mask=near.any(axis=-1) | (RADII < 0.5))).cutout


@pytest.mark.parametrize("axes", [("RA---TAN", "DEC--TAN"), ("GLON-SIN", "GLAT-SIN")])
@pytest.mark.parametrize("flip", [1, -1])
def test_a_celestial_wcs_against_astropy(imaged, axes, flip, capsys):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval, wcs.wcs.crpix = axes, (359.99, 80), (-900, 1500)
    wcs.wcs.cd = np.array([[0.6 * flip, 0.8], [-0.8 * flip, 0.6]]) * 0.08 / 3600
    header = wcs.to_header()
    header.update(A_ORDER=2, B_ORDER=2, A_2_0=1e-4)  # Left behind by drizzling.
    path = imaged(image=fits.PrimaryHDU(IMAGE, header), pixel_scale=None, centre=[33.2, 29.5])
    cutout, pixels = freeform.read(path).cutout, np.array([0, 70, 60j, 40 + 20j])
    lens, places = wcs.pixel_to_world(33.2, 29.5), wcs.pixel_to_world(pixels.real, pixels.imag)
    east_of_north = lens.icrs.position_angle(places.icrs).rad
    expected = 1j * lens.separation(places).arcsec * np.exp(1j * east_of_north)
    assert cutout.sky(pixels) == pytest.approx(expected, abs=1e-4)
    assert cutout.pixels(expected) == pytest.approx(pixels, abs=1e-3)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "cards",
    [
        {"CD1_1": 0.048, "CD1_2": 0.064, "CD2_1": 0.064, "CD2_2": -0.048, "CRVAL1": 0.1},
        {"CDELT1": -0.08, "CDELT2": 0.08, "PC1_1": 0.6, "PC1_2": 0.8, "PC2_1": -0.8, "PC2_2": 0.6},
    ],
)
def test_a_wcs_of_offsets_against_astropy(imaged, cards):
    image = hdu(IMAGE, CTYPE1="DEAST", CTYPE2="DNORTH", CRPIX1=35.3, CRPIX2=30.1, **cards)
    pixels = np.array([0, 70, 60j])
    east, north = WCS(image.header).pixel_to_world_values(pixels.real, pixels.imag)
    assert freeform.read(imaged(image=image)).cutout.sky(pixels) == pytest.approx(1j * north - east)


@pytest.mark.parametrize(
    "cards",
    [
        {"PIXSCALE": 0.02, "OVERSAMP": 2},
        {"OVERSAMP": 4},
        {"CUNIT1": "mas", "CUNIT2": "mas", "CDELT1": 20, "CDELT2": 20},
    ],
)
def test_scales_from_headers(imaged, cards):
    files = {"image": hdu(IMAGE, PIXSCALE=0.08), "psf": hdu(star(96, 0.25), **cards)}
    cutout = freeform.read(imaged(**files, pixel_scale=None)).cutout
    assert cutout.psf.at(np.array([0j, 2])) == pytest.approx(share(np.array([0j, 2])), rel=1e-4)
    assert freeform.read(imaged(**files, psf_pixel_scale=0.04)).cutout.psf.step == 0.5


def test_hdus_are_chosen_by_name_or_number(tmp_path):
    planes = {"SCI": IMAGE, "ERR": NOISE, "PSF": star()}
    hdus = [fits.ImageHDU(values, name=name) for name, values in planes.items()]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(path := tmp_path / "all.fits.gz")
    for noise in ("[err]", "[2]", "[ERR, 1]"):
        assert read_cutout(path, f"{path}{noise}", f"{path}[3]", pixel_scale=0.08) == cutout_of()
    with pytest.raises(InputError, match="noise: is the same HDU"):
        read_cutout(path, f"{path}[SCI]", f"{path}[3]", pixel_scale=0.08)


OFFSETS = {"CTYPE1": "DEAST", "CTYPE2": "DNORTH", "CRPIX1": 36, "CRPIX2": 31}
FAULTS = [
    ({"noise": NOISE[1:]}, "noise: has the shape 71 x 60, but the image has 71 x 61"),
    ({"mask": np.zeros((9, 9))}, "mask: has the shape 9 x 9"),
    ({"noise": changed(NOISE, (3, 4), 0)}, "the first at (column, row) = (4, 3)"),
    ({"noise": -NOISE}, "noise: must be above 0"),
    ({"image": IMAGE * np.nan}, "image: has no pixel"),
    ({"centre": [35, 55]}, "image: image C falls at (column, row) = (39.8, 71.8), outside"),
    ({"centre": [35, 555]}, "centre: (35, 555) is outside"),
    ({"centre": 35}, "centre: must be two numbers"),
    ({"mask": 1.0 * (np.abs(RADII - 1.15) < 0.4)}, "inverted"),
    ({"mask": np.ones(IMAGE.shape)}, "inverted"),
    ({"pixel_scale": None}, "pixel_scale: is needed"),
    ({"pixel_scale": -1}, "pixel_scale: must be greater than 0"),
    ({"image": hdu(IMAGE, **OFFSETS, CDELT1=0.083, CDELT2=0.083)}, "WCS has 0.083"),
    ({"image": hdu(IMAGE, CTYPE1="RA---XYZ", CTYPE2="DEC--XYZ", CDELT1=1e-5)}, "XYZ"),
    ({"image": hdu(IMAGE, PIXSCALE="fine"), "pixel_scale": None}, "PIXSCALE = 'fine'"),
    ({"psf_pixel_scale": 4}, "psf_pixel_scale: must be from"),
    ({"psf": np.zeros((9, 9))}, "psf: must have a sum above 0"),
    ({"psf": changed(star(), (0, 3), 1)}, "psf: is brightest at its edge"),
    ({"psf": changed(star(), (12, 12), np.nan)}, "psf: has pixels in its core"),
    ({"psf": None}, "psf: has no value"),
    ({"sigma": 1}, "sigma: unknown key"),
    ({"image": "absent.fits"}, "absent.fits cannot be read: No such file"),
    ({"image": "."}, "it is a folder"),
    ({"noise": "image.fits"}, "noise: is the same HDU"),
    ({"noise": "image.fits[ERR]"}, "holds no such image; the file's HDUs are [0] PRIMARY"),
    ({"image": fits.PrimaryHDU()}, "holds no such image"),
    ({"image": np.ones((3, 8, 9))}, "must be one 2-D image, but has the shape 9 x 8 x 3"),
    ({"image": b""}, "is not a FITS file"),
    ({"image": b"text" * 1000}, "is not a FITS file"),
    ({"image": header_only(99) + bytes(5000)}, "is truncated"),
    ({"image": gzip.compress(header_only(61) + IMAGE.tobytes())[:9000]}, "image.fits is"),
    ({"image": header_only(50_000)}, "the limit is 2048 x 2048"),
    ({"psf": header_only(1025)}, "the limit is 1024 x 1024"),
]


@pytest.mark.parametrize(("changes", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_faults_name_the_file_the_field_and_the_cause(imaged, changes, cause, capsys):
    path = imaged(**changes)
    assert main(["model", str(path)]) == 2
    line = len(path.read_text().splitlines())
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith(f"{path}, line {line}: imaging.")
    assert cause in message


def test_an_unquoted_hdu_gets_a_hint(lens_file):
    with pytest.raises(InputError, match="needs its quotes"):
        freeform.read(lens_file(more="imaging: {image: all.fits[SCI]}"))


def test_a_wide_frame_is_trimmed_in_place(quad):
    image = np.arange(300.0 * 400).reshape(300, 400)
    whole = cutout_of(image, np.ones(image.shape), centre=(250.3, 40))
    cutout = quad.with_cutout(whole).cutout
    assert cutout.image.shape == (40 + 71, 141)  # Four times 1.397 arcsec is 70 pixels.
    shift = whole.pixels(0j) - cutout.pixels(0j)
    assert cutout.image[0, 0] == image[round(shift.imag), round(shift.real)]


def test_a_lens_carries_its_pixels(imaged, quad, tmp_path):
    lens = freeform.read(imaged())
    for path in tmp_path.glob("*.fits"):
        path.unlink()
    assert pickle.loads(pickle.dumps(lens)) == lens == quad.with_cutout(cutout_of())
    assert lens.with_settings(rp=6).cutout is dataclasses.replace(lens, name="a").cutout
    assert lens.with_cutout(None) == quad
    others = [
        cutout_of(image=changed(IMAGE, (0, 0), 1)),
        cutout_of(noise=changed(NOISE, (0, 0), 1)),
        cutout_of(psf=star(27)),
        cutout_of(psf_pixel_scale=0.04),
        cutout_of(pixel_scale=0.081),
        cutout_of(centre=(35, 30.1)),
    ]
    keys = {json.dumps(plain(one)) for one in (lens, *map(lens.with_cutout, others))}
    assert len(keys) == 7
    assert max(map(len, keys)) < 2000
    with pytest.raises(ValueError, match=r"must be a freeform\.Cutout"):
        dataclasses.replace(lens, imaging=BLOCK)


def test_a_written_lens_finds_its_files(imaged, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lens = freeform.read(imaged(noise=NOISE, mask=1.0 * (RADII > 2)).name)
    (folder := tmp_path / "deeper").mkdir()
    monkeypatch.chdir(folder)
    lens_yaml.write(lens, "copy.yaml")
    assert "../image.fits" in (folder / "copy.yaml").read_text()
    assert freeform.read(folder / "copy.yaml") == lens


def test_pixels_from_no_file_are_written_beside_the_lens(quad, tmp_path):
    to_sky = np.array([[np.cos(1), np.sin(1)], [-np.sin(1), np.cos(1)]]) * 0.08
    lens = quad.with_cutout(cutout_of(to_sky=to_sky, mask=RADII > 2, psf_pixel_scale=0.033))
    lens_yaml.write(lens, tmp_path / "own.yaml")
    assert freeform.read(tmp_path / "own.yaml") == lens


@pytest.fixture(scope="module")
def with_pixels(quad):
    return run(quad.with_cutout(cutout_of(mask=RADII > 2, psf_pixel_scale=0.05)), models=400)


def test_a_result_holds_the_pixels_and_opens_without_astropy(with_pixels, tmp_path):
    with_pixels.save(path := tmp_path / "lens.nc")
    assert freeform.load(path).lens == with_pixels.lens
    assert "H0" in arviz.from_netcdf(path).posterior
    with xarray.open_dataset(path, group="imaging", engine="netcdf4") as stored:
        assert np.array_equal(stored["image"], np.where(RADII > 2, 0, IMAGE))
    code = "import sys, freeform; freeform.load(sys.argv[1]).lens.cutout.psf.kernel; "
    subprocess.run(
        [sys.executable, "-c", code + "assert 'astropy' not in sys.modules", path], check=True
    )


def test_changed_pixels_in_a_result_are_noticed(with_pixels, tmp_path):
    with_pixels.save(path := tmp_path / "lens.nc")
    with h5py.File(path, "r+") as file:
        file["imaging/image"][30, 30] = 0
    with pytest.raises(InputError, match="not those of the run"):
        freeform.load(path)


def test_kept_models_hold_the_pixels(with_pixels, tmp_path):
    SavedWork(tmp_path).keep_models("key", with_pixels)
    kept = SavedWork(tmp_path).models("key")
    assert (kept.lens, kept.posterior.keys()) == (with_pixels.lens, with_pixels.posterior.keys())


def test_a_joint_result_holds_each_lens_s_pixels(quad, tmp_path):
    cutouts = [cutout_of(), None, cutout_of(IMAGE[1:], NOISE[1:])]
    lenses = [
        dataclasses.replace(quad.with_cutout(cutout), name=name, z_source=z_source)
        for cutout, name, z_source in zip(cutouts, "cab", (1.7, 1.8, 1.9), strict=True)
    ]
    joint = freeform.joint(lenses, prior="uniform", rp=5, models=200, seed=1, threads=1)
    joint.save(path := tmp_path / "joint.nc")
    loaded = freeform.load(path)
    assert [loaded[name].lens.cutout for name in "cab"] == cutouts
    assert loaded[-1].lens == joint[-1].lens
    with xarray.open_datatree(path, engine="netcdf4") as tree:
        assert sum(name.startswith("imaging") for name in tree) == 2


def test_astropy_wcs_loads_only_for_a_celestial_header(imaged):
    path = imaged(image=hdu(IMAGE, **OFFSETS, CDELT1=-0.08, CDELT2=0.08))
    code = (
        "import sys, freeform; freeform.read(sys.argv[1]); assert 'astropy.wcs' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)
