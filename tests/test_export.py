"""Maps and tables, and what every export promises of its files."""

import csv
import json
from dataclasses import replace

import numpy as np
import oracle
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from conftest import DATA, run
from numpy.testing import assert_allclose

import freeform
from freeform.analysis.sightline import Sightline
from freeform.formats.exports.kinds import KINDS
from freeform.formats.fits import read_cutout

COARSE = {"pixel_scale": 0.1}
JOINT = DATA / "format3_joint.nc"


@pytest.fixture(scope="module")
def crowded(quad):
    """With kappa_ext, and a point mass on the centre of a COARSE pixel."""
    bodies = (*quad.perturbers, freeform.Perturber("point", 1.5, 1.2, (0.1, 0.15)))
    lens = replace(quad, perturbers=bodies, kappa_ext={"mean": 0.1, "sigma": 0.04})
    return run(lens, prior="smooth", models=200)


@pytest.fixture
def maps(tmp_path):
    def exported(result, **options):
        (path,) = freeform.export(result, "fits", tmp_path / "maps.fits", **options)
        return fits.HDUList.fromstring(path.read_bytes())

    return exported


@pytest.fixture
def table(tmp_path):
    def exported(result, **options):
        (path,) = freeform.export(result, "csv", tmp_path / "table.csv", **options)
        titles, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
        return dict(zip(titles, np.transpose(rows), strict=True))

    return exported


def sky(hdu):
    """Each pixel's x + iy, by its WCS of offsets."""
    east, north = WCS(hdu.header).pixel_to_world_values(*np.indices(hdu.shape)[::-1])
    return -east + 1j * north


def named(ensemble, name):
    """The lens, and the one image that no delay refers to."""
    images = [replace(im, name=name) if im.name == "A2" else im for im in ensemble.lens.images]
    return replace(ensemble, lens=replace(ensemble.lens, name=name, images=images))


def test_the_pixels_nest_in_the_tiles_and_hold_their_mean_and_spread(two_sources, maps):
    hdus, grid = maps(two_sources), two_sources.grid
    points = sky(hdus[0]).ravel()
    at = [np.abs(points - tile).argmin() for tile in grid.x + 1j * grid.y]
    assert_allclose(hdus["KAPPA"].data.flat[at], two_sources.kappa.mean(axis=0), atol=1e-12)
    assert_allclose(hdus["KAPPA_STD"].data.flat[at], two_sources.kappa.std(axis=0), atol=1e-12)
    mass = hdus["KAPPA"].data.sum() * hdus[0].header["CDELT2"] ** 2
    assert mass == pytest.approx(two_sources.kappa.mean(axis=0) @ grid.size**2)


def test_the_potential_and_deflection_are_the_oracles(ensemble, maps):
    hdus = maps(ensemble, model=7, **COARSE)
    point = sky(hdus[0])[30, 9]
    expected = oracle.fields(ensemble, point.real, point.imag, ensemble.lens.z_source)[:, 7]
    found = [hdus[name].data[30, 9] for name in ("POTENTIAL", "ALPHA_X", "ALPHA_Y")]
    assert_allclose(found, expected, atol=1e-9)


def test_the_maps_agree_with_each_other_and_with_the_images(crowded, maps):
    step = 0.02
    hdus = maps(crowded, model=3, pixel_scale=step, field=3.6)
    points, of = sky(hdus[0]), {hdu.name: hdu.data for hdu in hdus}
    clear = (np.abs(points) > 0.5) & (np.abs(points) < 1.5)
    psi_y, psi_x = np.gradient(of["POTENTIAL"], step)
    (psi_xy, psi_xx), psi_yy = np.gradient(psi_x, step), np.gradient(psi_y, step, axis=0)
    for name, expected in {
        "ALPHA_X": psi_x,
        "ALPHA_Y": psi_y,
        "KAPPA": (psi_xx + psi_yy) / 2,
        "GAMMA1": (psi_xx - psi_yy) / 2,
        "GAMMA2": psi_xy,
    }.items():
        assert_allclose(of[name][clear], expected[clear], atol=3e-3, err_msg=name)
    determinant = (1 - of["KAPPA"]) ** 2 - of["GAMMA1"] ** 2 - of["GAMMA2"] ** 2
    assert_allclose(1 / of["MAGNIFICATION"][clear], determinant[clear], atol=1e-9)

    (model,), ours = of["MODELS"], freeform.find_images(crowded, model=3)
    ours = ours[ours.known >= 0]
    at = [np.abs(points - image).argmin() for image in ours.position]
    source = complex(model["SOURCE_X"], model["SOURCE_Y"])
    fermat = (np.abs(points - source) ** 2 / 2 - of["POTENTIAL"]).flat[at]
    days = fermat * oracle.days_per_fermat(crowded, crowded.lens.z_source)[3]
    assert_allclose(days - days[0], ours.delay, atol=0.02)
    assert (model["H0"], model["KAPPA_EXT"]) == (crowded.H0[3], crowded.kappa_ext[3])


def test_kappa_holds_the_mass_of_a_cusp_and_of_a_point(crowded, maps):
    hdus = maps(crowded, model=0, **COARSE)
    assert all(np.isfinite(hdu.data).all() for hdu in hdus if hdu.is_image)
    x, y, kappa = (hdus[name].data for name in ("ALPHA_X", "ALPHA_Y", "KAPPA"))
    flux = np.trapezoid(x[:, -1] - x[:, 0] + y[-1] - y[0], dx=0.1)
    mass = np.trapezoid(np.trapezoid(kappa, dx=0.1), dx=0.1)
    assert mass == pytest.approx(flux / 2, rel=1.5e-3)
    row, column = np.array(kappa.shape) // 2 + (12, 15)
    excess = kappa[row, column] - kappa[row, [column - 1, column + 1]].mean()
    point = np.pi * crowded.perturber_theta_E[0, 1] ** 2 * (1 - crowded.kappa_ext[0])
    assert excess * 0.1**2 == pytest.approx(point, rel=3e-3)


def test_a_cube_of_every_model_has_the_spread(crowded, maps):
    few = crowded.keep(np.arange(200) < 12, "the first")
    hdus = maps(few, models=12, **COARSE)
    assert hdus["MODELS"].data["MODEL"].tolist() == list(map(str, range(12)))
    assert_allclose(hdus["KAPPA"].data.std(axis=0), hdus["KAPPA_STD"].data, rtol=1e-9)
    assert_allclose(hdus["POTENTIAL"].data[5], maps(few, model=5, **COARSE)["POTENTIAL"].data)


@pytest.mark.parametrize("model", [None, "mean"])
@pytest.mark.parametrize("prior", ["ensemble", "smooth"])
def test_the_quick_kappa_is_half_the_hessians_trace(prior, model, request):
    result = request.getfixturevalue(prior)
    deflector, half = Sightline.of(result.choose(model)).deflector, result.grid.tile / 2
    points = np.array([0.3 - 0.9j, 0.002j, half + 0.7j, half * (3 + 5j), 4 + 1j])
    expected = deflector.at(np.arange(len(deflector))[:, None], points).kappa
    assert_allclose(deflector.kappas(points), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    "centre", [(169.5, -67.25), ("11:18:00", "-67:15:00"), ("11h18m", "\N{MINUS SIGN}67d15m")]
)
def test_the_sky_puts_positive_x_to_the_west(crowded, maps, centre):
    hdus = maps(crowded, centre=centre, **COARSE)
    place = SkyCoord(169.5, -67.25, unit="deg").spherical_offsets_by(*[-1.5, 1.2] * units.arcsec)
    row, column = WCS(hdus[0].header).world_to_array_index(place)
    kappa = hdus["KAPPA"].data
    assert kappa[row, column] > 5 * kappa[row, -1 - column]


def test_our_own_reader_takes_the_offsets(smooth, maps, tmp_path):
    middle = maps(smooth, **COARSE)[0].shape[0] // 2
    fits.writeto(tmp_path / "psf.fits", np.exp(-np.sum((np.indices((9, 9)) - 4) ** 2, 0) / 3))
    file = tmp_path / "maps.fits"
    cutout = read_cutout(file, f"{file}[KAPPA_STD]", tmp_path / "psf.fits")
    assert cutout.centre == (middle, middle)
    assert_allclose(cutout.to_sky, np.eye(2) / 10)


@pytest.mark.parametrize(
    "name", ["Réf 十字 \\n", "Huchra's lens", "a' / b''", "lens: 1", "é&" * 100, "=1+1"]
)
def test_names_stay_text(smooth, maps, table, name):
    result = named(smooth.choose(0), name)
    hdus = maps(result, pixel_scale=1)
    for text in (hdus[0].header["OBJECT"], hdus["IMAGES"].data["NAME"][2]):
        assert text.encode().decode("unicode_escape") == name
    columns = table(result)
    assert columns["lens"][0] == ("'=1+1" if name == "=1+1" else name)
    assert f"magnification_{name}" in columns


def test_the_table_has_the_summarys_numbers(crowded, table):
    columns, summary = table(crowded), freeform.summarize(crowded)
    assert columns["H0"].astype(float).tolist() == crowded.H0.tolist()
    keys = ("time_delay_distance", "kappa_ext", "einstein_radius", "einstein_mass", "slope")
    source = summary["sources"][0]
    expected = {key: summary[key] for key in keys} | {
        "source_y": source["y"],
        "perturber2_theta_E": summary["perturber_theta_E"][1],
        "magnification_A2": source["images"][2]["magnification"],
        "delay_C_to_B": source["delays"][2]["days"],
    }
    for key, value in expected.items():
        assert np.median(columns[key].astype(float)) == pytest.approx(value["median"]), key
    some = table(crowded, models=4)
    assert some["model"].tolist() == ["0", "50", "100", "150"]
    assert some["H0"].tolist() == columns["H0"][::50].tolist()
    assert float(*table(crowded, model="mean")["H0"]) == pytest.approx(crowded.H0.mean())


def test_the_table_of_two_sources_and_no_H0(two_sources, table):
    columns = table(two_sources, model=2)
    assert "H0" not in columns
    assert float(*columns["H0_assumed"]) == 70
    assert float(*columns["source2_x"]) == two_sources.source[2, 1, 0]
    assert "source2_delay_A_to_B" in columns


def test_the_table_of_a_joint_result(table):
    joint = freeform.load(JOINT)
    assert table(joint)["Om"].astype(float).tolist() == joint.Om.tolist()
    assert float(*table(joint, model=2)["H0"]) == joint.H0[2]
    assert float(*table(joint, model="mean")["H0"]) == pytest.approx(joint.H0.mean())
    assert table(joint, lens="rxj")["gamma1"].astype(float).tolist() == list(joint[1].shear[:, 0])


@pytest.mark.parametrize("to", KINDS)
@pytest.mark.parametrize("old", ["format1", "format2", "format3_joint", "format4"])
def test_old_results_export(old, to, shell, tmp_path):
    lens = ["--lens", "pg"] * ("joint" in old)
    status, out, err = shell("export", DATA / f"{old}.nc", "--to", to, "-o", tmp_path / "a", *lens)
    if lens and to == "hierarc":
        assert (status, list(tmp_path.iterdir())) == (2, [])
        assert "that of all 2 lenses" in err
    else:
        assert status == (0 if freeform.load(DATA / f"{old}.nc").converged else 4)
        assert sorted(out.split()) == sorted(map(str, tmp_path.iterdir()))


def test_each_format_has_a_name_of_its_own_and_marks_an_unconverged_result(smooth, shell, tmp_path):
    replace(smooth.keep(np.arange(1000) < 9, "nine"), converged=False).save(tmp_path / "a.nc")
    for to in KINDS:
        status, _, err = shell("export", tmp_path / "a.nc", "--to", to.upper())
        assert status == 4
        assert "did not converge" in err
    for name in ("a.fits", "a-coolest-potential.fits"):
        assert fits.getval(tmp_path / name, "CONVERGE") is False
    assert "PG1115+080,0,0," in (tmp_path / "a.csv").read_text()
    for to in ("lenstronomy", "coolest", "hierarc"):
        data = json.loads((tmp_path / f"a-{to}.json").read_text())
        assert data.get("meta", data)["converged"] is False
        assert data.get("meta", data)["notes"][0].startswith("NOT CONVERGED")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "to: name the format with --to; choose from fits, csv, lenstronomy"),
        ("-o a.json", "choose from lenstronomy, coolest, hierarc"),
        ("--to lenstronomi", "did you mean lenstronomy?"),
        ("--to fits -o a.csv", "must end in one of .fits"),
        ("--to coolest -o a.JSON", "in lower case"),
        ("--to fits -o lens.nc", "would replace the input"),
        ("--to fits -o .", "it is a folder"),
        ("-o no/a.fits", "does not exist"),
        ("--to fits --model 1000", "lens.nc: model: must be mean, or from 0 to 999"),
        ("--to fits --model 1 --models 2", "not both"),
        ("--to csv --models 0", "models: must be greater than or equal to 1"),
        ("--to csv --models 1001", "models: the result has only 1000"),
        ("--to fits --models 1000", "models: the limit is"),
        ("--to lenstronomy --models 1000", "models: the limit is"),
        ("--to coolest --models 2", "models: does not apply to coolest"),
        ("--to hierarc --model mean", "model: does not apply to hierarc"),
        ("--to csv --field 3", "field: does not apply to csv, only to fits, coolest"),
        ("--to fits --field nan", "field: must be"),
        ("--to fits --pixel-scale -0.1", "pixel_scale: must be"),
        ("--to fits --pixel-scale 1e-5", "the limits are 3 and 2001"),
        ("--to coolest --pixel-scale 80", "the limits are 3 and 2001"),
        ("--to fits --centre 7 169", "centre: must be RA from 0 to 360"),
        ("--to fits --centre 11:18 north", "centre: must be in degrees, or as"),
        ("--to fits --lens other", "lens: other is not"),
    ],
)
def test_bad_options_write_nothing(arguments, message, saved, shell, monkeypatch):
    monkeypatch.chdir(saved.parent)
    status, out, err = shell("export", "lens.nc", *arguments.split())
    assert (status, out, list(saved.parent.iterdir())) == (2, "", [saved])
    assert message in err


def test_maps_of_a_joint_result_need_a_lens(shell, tmp_path):
    status, _, err = shell("export", JOINT, "-o", tmp_path / "a.fits")
    assert status == 2
    assert "choose with --lens from PG1115+080" in err


def test_only_an_export_of_the_same_format_is_replaced(smooth, tmp_path):
    one = smooth.choose(0)
    for name in ("a.FITS", "a.csv", "a-lenstronomy.json", "a-coolest.json") * 2:
        freeform.export(one, None, tmp_path / name)
    fits.writeto(tmp_path / "b-frame.fits", np.ones((3, 3)))
    (tmp_path / "images.csv").write_text("name,x,y\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for to, name in [
        ("fits", "b-frame.fits"),
        ("coolest", "b.json"),
        ("csv", "images.csv"),
        ("fits", "a-coolest-potential.fits"),
        ("coolest", "a-lenstronomy.json"),
    ]:
        with pytest.raises(freeform.InputError, match=f"only an earlier {to} export is replaced"):
            freeform.export(one, to, tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("failing", range(3))
def test_a_full_disk_leaves_all_of_a_templates_files_as_they_were(
    smooth, tmp_path, monkeypatch, failing
):
    freeform.export(smooth, "coolest", tmp_path / "a.json", **COARSE)
    before, calls = {path: path.read_bytes() for path in tmp_path.iterdir()}, iter(range(9))

    def sync(_):
        if next(calls) == failing:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", sync)
    with pytest.raises(freeform.InputError, match="No space left"):
        freeform.export(smooth, "coolest", tmp_path / "a.json", model=1, **COARSE)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
