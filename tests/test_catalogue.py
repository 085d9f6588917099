"""Tables of images: every form must give the lens that its lens file gives."""

import contextlib
import io
import math
from pathlib import Path

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from hypothesis import given, settings
from hypothesis import strategies as st

import freeform
from freeform.errors import InputError
from freeform.formats.catalogue import Given, drafts
from freeform.formats.draft import finish

EXAMPLES = Path(__file__).parents[1] / "examples"
Z = "# z_lens = 0.729\n# z_source = 2.319\n"
DOUBLE = {"A": 0.965 + 0.5j, "B": -1.936 - 0.832j}
"""HE1104-1805, as west + i north."""
PLAIN = Z + "image,dRA,dDec\nA,-0.965,0.5\nB,1.936,-0.832\n"
SEEDED = settings(max_examples=60, derandomize=True, database=None, deadline=None)


def read_all(text, name="t.csv", **options):
    content = text.encode() if isinstance(text, str) else text
    return drafts(Path(name), content, Given(**options))


def read(text, name="t.csv", **options):
    (draft,) = read_all(text, name, **options)
    return draft


def points(data):
    return {image["name"]: complex(image["x"], image["y"]) for image in data["images"]}


def delays(data):
    return [tuple(delay.values()) for delay in data.get("delays", [])]


def notes(draft):
    return " ".join(draft.notes)


def with_columns(headings, a, b):
    return f"{Z}image,dRA,dDec,{headings}\nA,-0.965,0.5,{a}\nB,1.936,-0.832,{b}\n"


def double_on_the_sky():
    west = np.array([*DOUBLE.values(), 0])
    return SkyCoord(166.6, -18.4, unit="deg").spherical_offsets_by(
        -west.real * u.arcsec, west.imag * u.arcsec
    )


def written(table, format):
    file = io.BytesIO() if format == "fits" else io.StringIO()
    table.write(file, format=format)
    return file.getvalue()


@pytest.mark.parametrize(
    ("table", "files"), [("he0435", ["he0435"]), ("catalogue", ["he0435", "he1104", "q0957"])]
)
def test_examples_give_their_lens_files(table, files):
    found = read_all((EXAMPLES / "tables" / f"{table}.csv").read_bytes())
    for draft, name in zip(found, files, strict=True):
        lens, truth = finish(draft).lens, freeform.read(EXAMPLES / f"{name}.yaml")
        assert (lens.name, lens.z_lens, lens.z_source) == (truth.name, truth.z_lens, truth.z_source)
        assert (set(lens.images), set(lens.delays)) == (set(truth.images), set(truth.delays))
        assert lens.images[0] == truth.images[0]


@pytest.mark.parametrize(
    "table",
    [
        "Comp;\u0394\u03b1 cos \u03b4 (\u2033);\u0394\u03b4 (\u2033)\r\nA;\u22120,965;0,5\r\n;;\r\n"
        "B;+1,936;\u22120,832\r\n",
        "Positions in RA and Dec\n\nID\tRA_offset [mas]\tDec_offset [mas]\nA\t-965\t500\n"
        "B\t1936\t-832\nNote: measured with HST\n",
        "Name,RA(arcsec),Dec(arcsec)\nA,0,0\nB,2.901±0.003,-1.332±0.003\nG,0.965(4),-0.5(4)\n",
        "# image x_west y\nA 0.965 0.5\nB -1.936 -0.832\n",
        "image dRA (arcsec) dDec (arcsec)\nA -0.965 +/- 0.003 0.5\nB 1.936 -0.832\n",
        "Image   Delta RA   Delta Dec\n   (mas)   (mas)\n-----\nA   -965   500\nB   1936   -832\n",
        "| image | dE | dN |\n|---|---|---|\n| A | -0.965 | 0.5 |\n| B | 1.936 | -0.832 |\n",
        "Image & $\\Delta\\alpha$ & $\\Delta\\delta$ \\\\\n\\hline\nA & $\\equiv 0$ & $\\equiv 0$ "
        "\\\\\nB & $2\\farcs901$ & $-1.332 \\pm 0.003$ \\\\\nLens & 0.965 & $-$0.5 \\\\\n",
        ",A,B,G\nRA (arcsec),0,2.901,0.965\nDec (arcsec),0,-1.332,-0.5\n",
        "image,-dRA,y (south)\nA,0.965,-0.5\nB,-1.936,0.832\nTotal,-0.971,0.332\n",
        "# x_points = east\n# centre = 1, 2\nimage,x,y\nA,0.035,2.5\nB,2.936,1.168\n",
        'image,"dRA\n(mas)","dDec\n(mas)",note\nA,-965,500,"two\nlines"\nB,"1,936.0",-832,\n',
        "image,RA,Dec,dRA,dDec\nA,166.64,-18.36,-0.965,0.5\nB,166.64,-18.36,1.936,-0.832\n",
        "name,dRA,dDec,type\nA,0,0,QSO\nB,2.901,-1.332,QSO\nC,0.965,-0.5,galaxy\nD,5,5,star\n",
        "name,dRA,dDec\nHE1104-1805A,-0.965,0.5\nHE1104-1805 B,1.936,-0.832\n",
        "#RESOURCE=yCat\n#Name: J/A+A/1/2\nComp|oRA|dRA|dDE\n | |mas|mas\n--|--|--|--\n"
        "A|1|-965|500\nB|2|1936|-832\n",
    ],
)
def test_offsets_as_papers_print_them(table):
    draft = read("\ufeff" + Z + table)
    assert points(draft.data) == pytest.approx(DOUBLE)
    assert not draft.is_ordered
    assert "x points west" in notes(draft)


@SEEDED
@given(
    ra=st.floats(0, 360, exclude_max=True),
    dec=st.floats(-89.9, 89.9),
    turn=st.floats(0, 2 * math.pi),
    radius=st.floats(0.3, 40),
    form=st.sampled_from(["degrees", "hours", ":", " ", "letters"]),
    separator=st.sampled_from(",;\t|"),
)
def test_sky_coordinates_come_back_as_astropys_offsets(ra, dec, turn, radius, form, separator):
    truth = radius * np.exp(1j * turn) * np.array([1, -0.6 + 0.1j, 0])
    sky = SkyCoord(ra, dec, unit="deg").spherical_offsets_by(
        -truth.real * u.arcsec, truth.imag * u.arcsec
    )
    if form in ("degrees", "hours"):
        columns = sky.ra.hour if form == "hours" else sky.ra.deg, sky.dec.deg
    else:
        style = {"precision": 7, "sep": "fromunit" if form == "letters" else form}
        columns = sky.ra.to_string(u.hour, **style), sky.dec.to_string(u.deg, **style)
    rows = [("ID", "RA (h)" if form == "hours" else "RAJ2000", "DEJ2000")]
    rows += zip("ABG", *columns, strict=True)
    text = "\n".join(separator.join(map(str, row)) for row in rows)
    found = points(read(Z + (text.replace(".", ",") if separator == ";" else text)).data)
    assert list(found.values()) == pytest.approx(truth[:2], abs=1e-5)


@pytest.mark.parametrize(
    ("extra", "options"),
    [
        ("", {"centre": ("11:06:33.4", "-00:21:24")}),
        ("", {"centre": ("166.639166667", "-0.356666667")}),
        ("# centre = 11 06 33.4 -00 21 24\n", {}),
        ("# ra_lens = 11h06m33.4s, dec_lens = -00d21m24s\n", {}),
    ],
)
def test_the_centre_may_be_given_apart(extra, options):
    table = "image,RA (deg),Dec (deg)\nA,166.6389,-0.3565\nB,166.6397,-0.3569\n"
    centre = SkyCoord("11h06m33.4s -00d21m24s")
    east, north = centre.spherical_offsets_to(SkyCoord(166.6389, -0.3565, unit="deg"))
    draft = read(Z + extra + table, **options)
    assert points(draft.data)["A"] == pytest.approx(-east.arcsec + 1j * north.arcsec, abs=1e-5)
    assert "rounded to 0.36 arcsec" in notes(draft)


@pytest.mark.parametrize("format", ["ascii.ecsv", "fits"])
def test_astropys_formats_with_their_units_masks_and_headers(format):
    sky = double_on_the_sky()
    table = Table({"image": list("ABG"), "coord": sky}, meta={"z_lens": 0.729, "z_source": 2.319})
    table["dt"] = MaskedColumn([48, 0, 99], mask=[False, False, True], unit="h")
    table["e_dt"] = [0.5, 0, 0] * u.day
    table["e_RA"] = [3, 3, 8] * u.mas
    table["spectrum"] = np.ones((3, 2))
    draft = read(written(table, format), "t." + format.split(".")[-1])
    assert points(draft.data) == pytest.approx(DOUBLE, abs=1e-6)
    assert delays(draft.data) == [("B", "A", 2, 0.5)]
    sigmas = draft.data["position_sigma"], draft.data["centre_sigma"]
    assert (draft.data["z_lens"], *sigmas) == (0.729, 0.003, 0.008)
    assert "not used: spectrum" in notes(draft)


def test_fits_keywords_and_an_extension_of_delays():
    images = fits.table_to_hdu(Table({"ID": ["A", "B"], "X": [0.965, -1.936], "Y": [0.5, -0.832]}))
    images.header.update(ZLENS=0.729, ZSOURCE=2.319, XPOINTS="west", DELSIGMA=3, OBJECT="HE1104")
    pairs = fits.table_to_hdu(Table({"FROM": ["B"], "TO": ["A"], "DAYS": [152.2]}))
    pairs.name = "DELAYS"
    fits.HDUList([fits.PrimaryHDU(), images, pairs]).writeto(file := io.BytesIO())
    data = read(file.getvalue(), "t.fits").data
    assert (data["name"], points(data), delays(data)) == ("HE1104", DOUBLE, [("B", "A", 152.2, 3)])
    with pytest.raises(InputError, match=r"t\.fits: is a damaged FITS table"):
        read(file.getvalue()[:5770], "t.fits")


def test_a_journals_machine_readable_table():
    table = Table({"ID": list("ABG"), "coord": double_on_the_sky()})
    draft = read(written(table, "ascii.mrt"), "t.txt", z_lens=0.729, z_source=2.319)
    assert points(draft.data) == pytest.approx(DOUBLE, abs=1e-5)


def test_yaml_tags_in_an_ecsv_header_build_nothing(tmp_path):
    marker = tmp_path / "made"
    head = "# %ECSV 1.0\n# ---\n# delimiter: ','\n# datatype: [{name: dRA, unit: arcsec}]\n"
    meta = f"# meta: {{z_lens: 0.7, z_source: 2, a: !!python/object/apply:os.mkdir ['{marker}']}}\n"
    assert points(read(head + meta + PLAIN.removeprefix(Z), "t.ecsv").data) == DOUBLE
    assert not marker.exists()


@pytest.mark.parametrize(
    ("headings", "a", "b", "options"),
    [
        ("delay", "152.2 ± 3", "0", {}),
        ("\u0394t (days)", "$152.2^{+4}_{-2}$", "--", {}),
        ("dt,dt_err_lo,dt_err_hi", "152.2,-2,+4", "0,0,0", {}),
        ("time delay,err", "152.2,3", "0,", {}),
        ("delay from B", "152.2(30)", "", {}),
        ("delay", "-152.2", "0", {"positive_delay": "earlier", "delay_sigma": 3}),
        ("dt_obs,dt_obs_err", "152.2,3", "0,0", {}),
        ("t_i - t_B", "152.2 ± 3", "0", {}),
        ("t_B - t_i (days),err", "-152.2,3", ",", {}),
        ("from,dt", "B,152.2 ± 3", ",0", {}),
        ("from,dt", ",152.2 ± 3", "B,0", {}),
        ("t,e_t", "252.2,3", "100,0", {"delay_from": "b"}),
    ],
)
def test_a_column_of_delays(headings, a, b, options):
    draft = read(with_columns(headings, a, b), **options)
    assert delays(draft.data) == [("B", "A", 152.2, 3)]
    assert "A arrives 152.2 days after B" in notes(draft)


def test_a_table_of_delays_beside_the_images(tmp_path):
    pairs, name = tmp_path / "pairs.csv", tmp_path / "t.csv"
    pairs.write_text("lens,from,to,days,sigma\nHE 1104,B,A,152.2,3\nother,A,B,1,1\n")
    draft = read("# delays = pairs.csv\n# name = HE1104\n" + PLAIN, name)
    assert delays(draft.data) == [("B", "A", 152.2, 3)]
    assert "no images are not used: other" in notes(draft)
    pairs.write_text("pair,delay\nAB,152.2 ± 3\n")
    with pytest.raises(InputError, match="sign of a delay AB is not evident"):
        read(PLAIN, delays=str(pairs))
    draft = read(PLAIN, delays=str(pairs), positive_delay="earlier")
    assert delays(draft.data) == [("A", "B", -152.2, 3)]
    pairs.write_text("from,to,days\nB,A,1 ± 1\nB,C,2 ± 1\n")
    with pytest.raises(InputError, match=r"pairs\.csv, line 3, column from: B to C is no pair"):
        read(PLAIN, delays=str(pairs))


@pytest.mark.parametrize(
    ("a", "b", "parities"),
    [
        ("-", "+", ["saddle", "min"]),
        ("-1", "1", ["saddle", "min"]),
        ("II", "Minimum", ["saddle", "min"]),
        ("-", "min", [None, "min"]),
    ],
)
def test_parities(a, b, parities):
    images = read(with_columns("parity", a, b)).data["images"]
    assert [image.get("parity") for image in images] == parities


def test_a_central_positive_image_is_not_called_a_minimum():
    images = read(with_columns("parity", "-", "+") + "C,-0.05,0.02,+\n").data["images"]
    assert [image.get("parity") for image in images] == ["saddle", "min", None]


def test_the_users_order_stands_even_against_the_geometry():
    lens = finish(read(with_columns("order", "1", "2"))).lens
    assert [(image.name, image.parity) for image in lens.images] == [("A", "min"), ("B", "saddle")]


def test_an_image_named_g_and_companions():
    rows = "".join(f"{name},{math.cos(n)},{math.sin(n)}\n" for n, name in enumerate("ABCDEFG"))
    table = Z + "image,dRA,dDec\n" + rows
    with pytest.raises(InputError, match="line 10, column image: G may be an image or the lens"):
        read(table)
    assert "G" in points(read(table, galaxy="none").data)
    assert "G" in points(read(table + "lens,0,0\n").data)
    assert "G" not in points(read(table, galaxy="G").data)
    draft = read(PLAIN + "G2,3,1\nG1,0,0\nX,-1,2\n")
    assert points(draft.data) == DOUBLE
    assert "left out: G2 (x -3.000, y 1.000), X (x 1.000, y 2.000)" in notes(draft)


def test_a_clusters_list_has_a_source_for_each_number():
    rows = "1.1,9,1,2.5\n1.2,-6,0,\n2.1,1,8,3\n2.10,0,-5,3\n3.1,4,4,-\n3.2,-3,-3,-\nBCG,0,0,0.4\n"
    draft = read("ID,dRA,dDec,z\n" + rows)
    (second,) = draft.data["more_sources"]
    assert (draft.data["z_lens"], draft.data["z_source"], second["z_source"]) == (0.4, 2.5, 3)
    assert points(second) == {"2.1": -1 + 8j, "2.10": -5j}
    assert "one image are left out: 3" in notes(draft)


def test_what_wins_is_said():
    draft = read(with_columns("z_lens", "0.7", ""), z_source=3)
    assert (draft.data["z_lens"], draft.data["z_source"]) == (0.7, 3)
    assert "z_lens is 0.7 (line 4, column z_lens), not 0.729 (line 1)" in notes(draft)
    assert "z_source is 3.0 (the option), not 2.319 (line 2)" in notes(draft)
    rows = "P,0.3,A,1,0\nQ,,A,2,0\nP,,B,-0.5,0\nQ,,B,-1,0\n"
    found = read_all("system,zl,comp,dRA,dDec\n" + rows, z_lens=0.5, z_source=2)
    assert [(one.data["name"], one.data["z_lens"]) for one in found] == [("P", 0.3), ("Q", 0.5)]


def test_credits_are_not_keywords_and_a_misspelt_keyword_is_named():
    draft = read("# Delays: Ofek & Maoz 2003\n# Galaxy: CASTLES\n# z_lense = 1\n" + PLAIN)
    assert points(draft.data) == DOUBLE
    assert "Keywords not used: z_lense" in notes(draft)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (PLAIN.replace("dRA,dDec", "x,y"), "column x: may point east or west.*x_points = east"),
        ("# Offsets are positive to the west.\n" + PLAIN, "remarks speak of west"),
        ("# x_points = east\n" + PLAIN.replace("dRA", "x_west"), "points west, but x_points"),
        (PLAIN.replace("dRA", "dRA (s)"), "column dRA .s.: is in units of time"),
        (PLAIN.replace("dRA", "dRA (pix)"), "pix is not an angle"),
        (PLAIN.replace("dRA,dDec", "RA,Dec"), "if these are offsets.*unit = arcsec"),
        (Z + "ID,RA,Dec\nA,0,0\nB,0.307,0.126\nG,0.25,0.12\n", "if these are offsets"),
        (Z + "ID,dRA,dDec\nA,-965,500\nB,1936,-832\n", "has no unit.*unit = mas"),
        (Z + "ID,dRA,dDec\nA,-3e-4,1e-4\nB,5e-4,-2e-4\n", "has no unit.*unit = deg"),
        (Z + 'ID,dRA (mas),dDec\nA,-965,500\nB,"1,936",-832\n', "decimals or thousands"),
        (Z + "ID,dRA,dDec\nA,0,0\nB,2.9,-1.3\n", "line 4: the offsets are from image A"),
        (Z + "ID,RA,Dec\nA,166.6389,-18.3565\nB,166.6397,-18.3569\n", "centre is missing"),
        (Z + "ID,RA (deg),Dec\nA,11:06:33,-18:21:24\nB,11:06:34,-18:21:24\n", "may be hours"),
        (Z + "ID,RA,Dec\nA,11:66:33,-18:21:24\nB,11:06:34,-18:21:24\n", "line 4, column RA: 11"),
        (Z + "ID,RA,Dec,e_RA\nA,166.6,-18.3,3\nB,166.6,-18.3001,3\n", "column e_RA: may be in"),
        ("# centre = 166.6 -18.3\n" + PLAIN, "line 1: the lens centre is 167 arcsec from"),
        (PLAIN.replace("0.5", "0.5^{2}"), "line 4, column dDec: must be a number"),
        (PLAIN.replace("0.5", "0,5"), "line 4: has 4 cells, and the header 3"),
        (PLAIN.removeprefix(Z), "z_lens is missing.*\n.*z_source is missing"),
        (PLAIN.replace("0.729", "high"), "line 1: z_lens: must be a number"),
        ("# z_lens = 0.5\n" + PLAIN, r"z_lens is 0.729 \(line 2\) and 0.5 \(line 1\)"),
        (with_columns("zs", "2", "3"), "line 5, column zs: 3 differs from 2"),
        (with_columns("delay", "152", "0"), "line 4, column delay: the delay has no error"),
        (with_columns("delay", "152±3", "9±3"), "from which image the delays count"),
        (with_columns("delay,dt", "1,1", "0,0"), "columns delay and dt mean the same"),
        (with_columns("parity", "1", "0"), "line 4, column parity: 1 is no parity"),
        (with_columns("order", "1", "1"), "line 5, column order: 1 is also on line 4"),
        (with_columns("order", "1", "2") + "C,1,1,3\n", "leaves this image's parity open"),
        (PLAIN + "G,0,0\nG,1,1\n", "line 7, column image: G is a second lens galaxy"),
        (PLAIN + "G,--,--\n", "line 6, column dRA: is blank"),
        (with_columns("e_RA,e_Dec", "0.003,3", "0.003,3"), "column e_Dec: an error of 3 arcsec"),
        ("# positions in pixels of 0.05 arcsec\n" + PLAIN, "column dRA: .*speak of pixels"),
        ("# delays are in hours\n" + with_columns("dt", "9±1", "0"), "column dt: .*of hours"),
        ("# Errors in mas\n" + with_columns("e_RA", "0.3", "0.3"), "column e_RA: .*of mas"),
        ("# RA in hours\n" + Z + "ID,RA,Dec\nA,4.6,1\nB,4.6,1.001\n", "speak of hours"),
        ("# RA offsets are positive to the W\n" + PLAIN, "speak of west.*x_points = east"),
        ("# Offsets west and north of the lens\n" + PLAIN, "speak of west"),
        ("# Dec increases to the south\n" + PLAIN, "column dDec: .*speak of south"),
        (with_columns("dt_B", "-152±3", "0"), "column dt_B: may hold delays.*t_i - t_A"),
        (with_columns("\u0394t_Bi (days)", "152±3", "0"), "may hold delays"),
        ("# positive_delay = later\n" + with_columns("t_B - t_i", "9±1", "0"), "means earlier"),
        (with_columns("order,dt", "2,-30±1", "1,0"), "A arrives 30 days before B, against"),
        (with_columns("from,dt", ",", "C,7±1") + "C,1,1,,\nD,1,-1,,9±1\n", "7, column from: is"),
        (with_columns("from,dt", "B,1±1", "C,7±1") + "C,1,1,,2±1\n", "column from: is blank"),
        ("a,b\n1,2\n", "line 1: the header must name dRA and dDec"),
        (PLAIN.encode("utf-16"), "is not plain UTF-8"),
        ("", "has no rows"),
    ],
)
def test_refusals_name_the_place_and_the_cause(table, message):
    with pytest.raises(InputError, match=rf"^t\.csv.*{message}"):
        read_all(table)


def test_ra_under_24_is_hours_only_if_the_quad_is_squeezed():
    west = np.array([-1.165 + 0.573j, 0.311 + 1.126j, 1.311 - 0.03j, -0.226 - 1.041j, 0])
    sky = SkyCoord(15, -12, unit="deg").spherical_offsets_by(
        -west.real * u.arcsec, west.imag * u.arcsec
    )
    degrees, hours = (
        Z + written(Table({"ID": list("ABCDG"), "RA": ra, "Dec": sky.dec.deg}), "ascii.csv")
        for ra in (sky.ra.deg, sky.ra.hour)
    )
    with pytest.raises(InputError, match=r"column RA: may be in hours.*unit = hours"):
        read(hours)
    for draft in read(degrees), read(hours, unit="hours"):
        assert list(points(draft.data).values()) == pytest.approx(west[:4], abs=1e-5)


def test_an_error_takes_its_partners_unit():
    assert read(with_columns("e_RA (mas),e_Dec", "3,3", "3,3")).data["position_sigma"] == 0.003


@pytest.mark.parametrize(
    "remark",
    [
        "Data from Northwestern; galaxy G22 lies 4 arcsec south-west of the lens",
        "G2 is offset to the west of A",
        "Offsets from W. Keel, positive to the east and negative to the west",
        "Offsets in arcsec, position angles in degrees, errors in mas",
        "Errors on the positions are in mas",
        "Positions measured on frames with 0.05 arcsec pixels",
        "Delays from 13 years of monitoring, in years 2003 to 2016",
    ],
)
def test_innocent_remarks(remark):
    assert points(read(f"# {remark}\n" + with_columns("dt", "9±1", "0")).data) == DOUBLE


def test_pixels_once_their_size_is_given():
    table = f"# positions in pixels\n{Z}image,x_west,y\nA,30,4\nB,-10,0\n"
    assert points(read(table, unit="0.05arcsec").data) == {"A": 1.5 + 0.2j, "B": -0.5}


def test_a_round_centre_is_not_a_rounded_one():
    table = "image,RA,Dec\nA,150.000417,2.000056\nB,149.999861,2.0\nG,150.0,2.0\n"
    assert "rounded" not in notes(read(Z + table))


def test_an_uncertain_delay_may_go_against_the_order():
    assert delays(read(with_columns("order,dt", "2,-1±1", "1,0")).data) == [("B", "A", -1, 1)]


def test_some_lens_of_a_catalogue_must_have_the_galaxy():
    table = Z + "lens,image,dRA,dDec\nP,A,2,0\nP,B,-1,0\nP,G,0.5,0\nR,A,2,0\nR,B,-1,0\n"
    with pytest.raises(InputError, match="galaxy: no row is Q; choose from A, B"):
        read_all(table, galaxy="Q")
    found = read_all(table + "R,Q,1,0\n", galaxy="Q")
    assert [points(draft.data)["A"] for draft in found] == [-1.5, -1]


def test_astropys_csv_of_a_skycoord():
    table = Table({"image": list("ABG"), "coord": double_on_the_sky()})
    assert points(read(Z + written(table, "ascii.csv")).data) == pytest.approx(DOUBLE, abs=1e-6)


@pytest.mark.parametrize("heading", ["sigma (km/s)", "sigma", "dt_pred"])
def test_columns_that_are_neither_errors_nor_delays(heading):
    assert f"not used: {heading}" in notes(read(with_columns(heading, "", "") + "G,0,0,222\n"))


@pytest.mark.parametrize("rows", ["LG,1,0", "Ga,1,0\nGb,3,2", "Ga,3,2\nG,1,0", "source,0,1\nG,1,0"])
def test_names_of_rows_that_are_no_images(rows):
    assert points(read(PLAIN + rows).data) == pytest.approx({k: v + 1 for k, v in DOUBLE.items()})


def test_the_notes_name_each_unit():
    draft = read(Z + "ID,dRA (mas),dDec (arcsec)\nA,-965,0.5\nB,1936,-0.832\n")
    assert "as mas on the sky to the east, and dDec (arcsec) as arcsec to the north" in notes(draft)
    draft = read(Z + "ID,RA (rad),Dec (rad)\nA,1.000005,0\nB,0.999997,0\nG,1,0\n")
    assert "RA in radians" in notes(draft)


def test_the_schemas_faults_name_the_row_and_the_users_column():
    with pytest.raises(InputError, match=r"t\.csv, line 5, column Comp: images#2\.name: A is used"):
        finish(read(PLAIN.replace("image", "Comp").replace("B,", "A,")))


def test_a_catalogue_lists_its_faults_and_has_a_limit():
    def catalogue(count, x):
        rows = "".join(f"L{n},A,{x},0\n,B,-0.5,0\n" for n in range(count))
        return Z + "lens,image,dRA,dDec\n" + rows

    with pytest.raises(InputError, match=r"line 4, (.*\n){20}and 10 more faults$"):
        read_all(catalogue(30, "one"))
    with pytest.raises(InputError, match="has 5,001 lenses; the limit is 5,000"):
        read_all(catalogue(5001, 1))


@settings(SEEDED, max_examples=200)
@given(st.integers(0, 400), st.integers(0, 8), st.text(',;"\n #=±-+.()09eAG:\t', max_size=4))
def test_a_damaged_table_gives_lenses_or_an_input_error(start, length, patch):
    text = (EXAMPLES / "tables" / "he0435.csv").read_text(encoding="utf-8")
    start = len(text) - start // 2
    with contextlib.suppress(InputError):
        for draft in read_all(text[:start] + patch + text[start + length :]):
            assert np.isfinite(list(points(draft.data).values())).all()
