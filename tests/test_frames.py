"""Reading survey cutouts, and putting them on a network's grid."""

import gzip
import io

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from survey_peer import write

from freeform import InputError
from freeform.formats import frame_names, frames, plain_fits, wcs
from freeform.frame import Frame
from freeform.imaging.standard import noise_of, standardised
from freeform.imaging.stretch import sharpened, stretch
from freeform.neural.inputs import Objects

NOISE = np.random.default_rng(0).normal(size=(5, 40, 48))
TAN = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 150.0, "CRPIX1": 9.0, "CRPIX2": 9.0}


def in_hdus(path, names, **cards):
    hdus = [
        fits.ImageHDU(own, fits.Header(cards), name)
        for own, name in zip(NOISE, names, strict=False)
    ]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(path)
    return str(path)


def one(path, scale=None, bands=None):
    return frames.in_bands(str(path), str(path), scale, bands).frame


@given(
    kind=st.sampled_from(["u1", "i2", "u2", "i4", "i8", "f4", "f8", "scaled"]),
    text=st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=30),
    number=st.floats(-1e30, 1e30) | st.integers(-(10**9), 10**9) | st.booleans(),
    padding=st.integers(0, 80),
)
def test_the_quick_reader_agrees_with_astropy(kind, text, number, padding, tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "a.fits"
    hdu = fits.ImageHDU((NOISE[:2] * 9 + 60).astype("f4" if kind == "scaled" else kind), name="SCI")
    if kind == "scaled":
        hdu.scale("int16", bscale=0.25, bzero=7)
        hdu.header["BLANK"] = int(hdu.data[0, 0, 0])
    hdu.header.update(TEXT=(text, "a / remark"), NUMBER=number)
    hdu.header.extend([("COMMENT", "END     of a remark")] * padding)
    table = fits.BinTableHDU.from_columns([fits.Column("a", "PJ()", array=[[1, 2], [3]])])
    fits.HDUList([fits.PrimaryHDU(), table, hdu]).writeto(path)
    with path.open("rb") as stream, fits.open(path) as theirs:
        ours = plain_fits.hdus_of(stream)
        assert [(own.name, own.is_image) for own in ours] == [(h.name, h.is_image) for h in theirs]
        np.testing.assert_array_equal(ours[2].data, theirs[2].data)
        for key in ("TEXT", "NUMBER", "ABSENT"):
            assert ours[2].header.get(key) == theirs[2].header.get(key)


@given(
    declination=st.floats(-88, 88),
    turn=st.floats(0, 6.3),
    parity=st.sampled_from([-1, 1]),
    pixel=st.tuples(*[st.floats(-2e4, 2e4)] * 2),
)
def test_the_closed_form_of_a_projection_agrees_with_astropy(declination, turn, parity, pixel):
    cosine, sine = np.cos(turn) * 5e-5, np.sin(turn) * 5e-5
    matrix = {"CD1_1": parity * cosine, "CD1_2": -sine, "CD2_1": parity * sine, "CD2_2": cosine}
    header = fits.Header(TAN | matrix | {"CRVAL2": declination})
    np.testing.assert_allclose(
        wcs._gnomonic(header, *pixel), wcs._celestial(header, None, *pixel), atol=1e-6
    )


def test_compressed_and_large_files_give_the_same_pixels(tmp_path):
    pixels = np.tile(NOISE[0], (15, 15)).astype(np.float32)
    plain = write(tmp_path / "a.fits", pixels, 0.1)
    (tmp_path / "a.fits.gz").write_bytes(gzip.compress((tmp_path / "a.fits").read_bytes(), 1))
    packed = fits.CompImageHDU(
        pixels, fits.Header({"PIXSCALE": 0.1}), compression_type="GZIP_1", quantize_level=0
    )
    packed.writeto(tmp_path / "a.fits.fz")
    for path in (plain, f"{plain}.gz", f"{plain}.fz"):
        (source,) = frames.each_object(path, None)
        np.testing.assert_array_equal(source.frame.pixels[0], pixels)
        assert source.frame.scale == pytest.approx(0.1)


def test_a_file_holds_bands_or_objects_and_maps_that_are_neither(tmp_path):
    def shapes(*names):
        path = in_hdus(tmp_path / f"{len(list(tmp_path.iterdir()))}.fits", names, PIXSCALE=0.2)
        return [
            (own.name.partition(".fits")[2], len(own.frame.pixels))
            for own in frames.each_object(path, None)
        ]

    assert shapes("SCI", "ERR", "DQ", "WGT") == [("", 1)]
    assert shapes("G", "G_VAR", "HSC-I2") == [("", 2)]
    assert shapes("", "", "MASK") == [("[1]", 1), ("[2]", 1)]


def test_bands_come_from_names_headers_or_the_user(tmp_path):
    named = one(in_hdus(tmp_path / "a.fits", ["z", "F606W", "g_SCI"], PIXSCALE=0.2))
    assert named.bands == "grz"
    np.testing.assert_array_equal(named.pixels, NOISE[[2, 1, 0]])
    assert one(write(tmp_path / "b.fits", NOISE, 0.2)).bands == "grizy"
    assert one(write(tmp_path / "c.fits", NOISE[:3], 0.2, BANDS="grz")).bands == "grz"
    assert (
        one(write(tmp_path / "d.fits", NOISE[0], 0.1, FILTER1="CLEAR1L", FILTER2="F160W")).bands
        == "y"
    )
    unnamed = in_hdus(tmp_path / "e.fits", [""] * 4, PIXSCALE=0.2)
    np.testing.assert_array_equal(one(unnamed, bands="i-g-").pixels, NOISE[[2, 0]])
    with pytest.raises(InputError, match=r"e\.fits: has 4 images, and does not say their bands"):
        one(unnamed)


@pytest.mark.parametrize(
    ("cards", "band"),
    [
        ({"FILTER": "F444W"}, "y"),
        ({"FILTER": "F410M", "TELESCOP": "JWST"}, "y"),
        ({"FILTER": "F410M"}, "g"),
        ({"FILTER": "g DECam SDSS c0001"}, "g"),
        ({"FILTER": "Ks"}, "y"),
        ({}, "r"),
    ],
)
def test_a_filter_goes_with_the_nearest_band(cards, band, tmp_path):
    assert one(write(tmp_path / "a_F606W.fits", NOISE[0], 0.1, **cards)).bands == band


def test_files_that_differ_in_a_band_s_letter_are_one_object():
    names = ["g/a_g.fits", "g/b-R.fits", "g/a_i.fits", "g/ring.fits", "h/a_r.fits", "g/a_G.fits"]
    objects = frame_names.by_object([*names, "g/a_u.fits"])
    assert objects == [{"g": names[0], "i": names[2]}, names[1], *names[3:]]
    assert frame_names.name_of(objects[0]) == "g/a_*.fits"


def test_bands_may_name_files_in_their_order_but_not_against_their_names(tmp_path):
    odd, lettered = (
        [write(tmp_path / f"{own}.fits", NOISE[0]) for own in names] for names in ("123", "gir")
    )
    assert Objects.of(odd, "r-g") == ([{"r": odd[0], "g": odd[2]}], None)
    assert Objects.of(lettered, "gri") == ([dict(zip("gir", lettered, strict=True))], None)
    assert Objects.of(lettered, "r") == (lettered, "r")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"CRPIX1": 12.0}, "differ in position"),
        ({"CRVAL1": 190.0}, "differ in position"),
        ({"CD1_1": 5e-5}, "differ in orientation"),
        ({"CD1_1": -9e-5, "CD2_2": 9e-5}, "differ in pixel scale"),
        ({"FILTER": "z"}, "is taken as band r, but its header says z"),
    ],
)
def test_bands_that_are_not_one_picture_are_refused(change, complaint, tmp_path):
    cards = TAN | {"CD1_1": -5e-5, "CD2_2": 5e-5, "CRVAL2": 60.0}
    files = {"g": write(tmp_path / "g.fits", NOISE[0], **cards)}
    # Another reference pixel, for the same place.
    moved = cards | {"CRPIX1": 19.0, "CRVAL1": 150 - 1e-3}
    files["r"] = write(tmp_path / "r.fits", NOISE[1], **moved)
    assert frames.in_bands("a", files, None).frame.bands == "gr"
    write(files["r"], NOISE[1], **cards | change)
    with pytest.raises(InputError, match=complaint):
        frames.in_bands("a", files, None)


def test_folders_and_patterns_stand_for_their_frames(tmp_path, caplog):
    (tmp_path / "deep").mkdir()
    for name in ("b.FITS", "deep/a.fits.gz", "b_var.fits", "notes.txt", "._b.fits"):
        (tmp_path / name).touch()
    found = frame_names.expanded([tmp_path, tmp_path / "b_*.fits[1]", tmp_path / "none*"])
    names = [own[len(str(tmp_path)) + 1 :] for own in found]
    assert names == ["b.FITS", "deep/a.fits.gz", "b_var.fits[1]", "none*"]
    assert "passed over 1 named as weights" in caplog.text


def content(pixels, **cards):
    fits.writeto(file := io.BytesIO(), pixels, fits.Header(cards))
    return file.getvalue()


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        (b"", "is not a FITS file"),
        (b"<html>404</html>", "is not a FITS file"),
        (content(NOISE[0], PIXSCALE=0.1)[:4000], "is truncated"),
        (content(NOISE[0]), "has no pixel scale.*--pixel-scale"),
        (content(NOISE[0], PIXSCALE="fine"), "has PIXSCALE = 'fine'"),
        (content(NOISE[0, 0], PIXSCALE=0.1), "holds no image"),
        (content(NOISE.T, PIXSCALE=0.1), "is 5 x 40 pixels.*bands must come first"),
        (
            content(NOISE[0], **TAN, CD1_1=1e-5, CD1_2=1e-5, CD2_2=1e-5),
            "has pixels that are far from",
        ),
        (content(NOISE[0], **TAN, CD1_1=0.0, CD1_2=1e-5, CD2_2=1e-5), "has a WCS that"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_fault(saved, complaint, tmp_path):
    (tmp_path / "bad.fits").write_bytes(saved)
    with pytest.raises(InputError, match=rf"bad\.fits: {complaint}"):
        frames.each_object(str(tmp_path / "bad.fits"), None)


def blob(scales, shape, noise=0.0, seed=0):
    """A Gaussian of 0.5 arcsec, at (1, -0.5) from the middle."""
    rows, columns = (
        (np.arange(n) - (n - 1) / 2) * own for n, own in zip(shape, scales[::-1], strict=True)
    )
    light = np.exp(-2 * ((columns - 1) ** 2 + (rows[:, None] + 0.5) ** 2))
    return Frame(np.random.default_rng(seed).normal(light, noise)[None], scales)


@given(width=st.floats(0.03, 0.3), stretch=st.floats(0.8, 1.25), extra=st.integers(0, 30))
def test_resampling_keeps_a_source_s_place_and_size(width, stretch, extra):
    frame = blob((width, width * stretch), (int(7 / width), int(7 / width) + extra), 1e-4)
    (stamp,), faults = standardised(frame, 0.125)
    light, axis = np.sinh(stamp.astype(float)), (np.arange(64) - 31.5) * 0.125
    x, y = np.average(axis, weights=light.sum(axis=0)), np.average(axis, weights=light.sum(axis=1))
    assert faults == [""]
    assert (x, y) == pytest.approx((1, -0.5), abs=0.02)
    assert np.average((axis - x) ** 2, weights=light.sum(axis=0)) == pytest.approx(0.25, abs=0.06)


@given(gain=st.sampled_from([1e-19, 1e-3, 1e12]), sky=st.floats(-30, 30))
def test_a_stamp_is_the_same_in_any_units(gain, sky):
    frame = blob((0.1, 0.1), (70, 70), 0.02)
    other = frame._replace(pixels=(frame.pixels + sky) * gain)
    np.testing.assert_allclose(
        standardised(other, 0.125).stamps, standardised(frame, 0.125).stamps, atol=2e-3
    )


@given(seed=st.integers(0, 1000), size=st.floats(0.1, 1e4))
def test_the_compiled_stretch_is_its_formula(seed, size):
    pixels = np.random.default_rng(seed).exponential(size, (2, 64, 64)).astype(np.float32)
    pixels[0, 3, :9] = np.nan
    sky, unit = np.array([[0.1, 0.3], [1, 2]], np.float32)
    plain = np.nan_to_num(np.arcsinh((pixels - sky[:, None, None]) / unit[:, None, None]))
    smooth = ndimage.gaussian_filter(plain, (0, 2, 2))
    stretch(pixels, sky, unit)
    wanted = plain / 2 + np.tanh(1.5 * (1 + smooth.clip(0, 3)) * (plain - smooth))
    np.testing.assert_allclose(sharpened(pixels), wanted, atol=2e-4)


def test_the_noise_is_measured_under_a_galaxy_and_beside_padding():
    pixels = 30 * blob((0.05, 0.05), (200, 200), 0.01).pixels
    pixels[:, :, :60] = np.nan
    assert noise_of(pixels) == pytest.approx([0.3], rel=0.1)
