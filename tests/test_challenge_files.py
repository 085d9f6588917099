import pytest
from hypothesis import given
from hypothesis import strategies as st

from freeform.errors import InputError
from freeform.formats import challenge_folder, observer_sheet
from freeform.formats.observer_sheet import NAME, Sheet

SHEET = """Pixel size is 0.13'' and 0.08'' before and after drizzle
Zeropoint of filter (AB system): \t25.9463
Lens/Source redshift:\t[0.5, 2.25]
External Convergence: Kext= 0 +/- 0.025
Measured velocity dispersion: 
\t280.5km/s, error level: 14.km/s
Time delay of BCD - A :
\tarray([-10.5, -14.25,   2.  ])days, error level: array([ 0.25,  0.3 ,  0.25])days"""  # noqa: W291


def read(tmp_path, text):
    (tmp_path / NAME).write_bytes(text.encode())
    return observer_sheet.read(tmp_path / NAME)


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.upper,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: "My lens # 3\n" + text.replace("-1", "\u22121").replace("km/s", " km/s"),
        lambda text: text.replace("array(", "").replace("])", "] ").replace("+/-", "±"),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(change, tmp_path):
    sheet = read(tmp_path, change(SHEET))
    assert (sheet.pixel_scale, sheet.z_lens, sheet.z_source) == (0.08, 0.5, 2.25)
    assert (sheet.kappa_ext.sigma, sheet.dispersion, sheet.dispersion_error) == (0.025, 280.5, 14)
    assert (sheet.delays, sheet.delay_errors) == ((-10.5, -14.25, 2), (0.25, 0.3, 0.25))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("[0.5, 2.25]", "[2.25, 0.5]", "z_source: must be above z_lens"),
        ("[0.5, 2.25]", "[0,5, 2,25]", "redshift: is missing, or is not in the form"),
        ("280.5km/s", "280,5km/s", "dispersion: is missing, or"),
        ("External Convergence: Kext", "Kappa_ext", "Convergence: is missing, or"),
        ("0 +/- 0.025", "0", "Convergence: is missing, or"),
        ("-14.25,", "", "delays: a double has 1 and a quad 3"),
        ("-14.25", "-14.2x", "delays#2: must be a plain number"),
        ("0.3 ", "0 ", "delay_errors#2"),
        ("BCD - A", "BCD - B", "Time delay: is missing"),
        ("Zeropoint", "Redshift: [0.4, 2]\n", "more than once"),
    ],
)
def test_a_faulty_sheet_names_the_file_and_the_field(old, new, complaint, tmp_path):
    with pytest.raises(InputError, match=f"{NAME}: .*{complaint}"):
        read(tmp_path, SHEET.replace(old, new))


@given(st.lists(st.floats(-1e4, 1e4), min_size=3, max_size=3), st.floats(1e-6, 5), st.booleans())
def test_a_written_sheet_reads_back(tmp_path_factory, days, error, is_double):
    days = days[:1] if is_double else days
    sheet = Sheet(z_lens=0.3, z_source=1.5, delays=days, delay_errors=[error] * len(days))
    assert read(tmp_path_factory.getbasetemp(), observer_sheet.spell(sheet)) == sheet


def lens_at(folder, frames="."):
    (folder / frames).mkdir(parents=True)
    (folder / NAME).touch()


def test_both_layouts_are_found_from_any_level(tmp_path, monkeypatch):
    for number in (10, 9):
        lens_at(tmp_path / f"rung1/code3/f160w-seed{number}", "drizzled_image")
    lens_at(tmp_path / "flat/rung0_seed3")
    lens_at(tmp_path / "__MACOSX/rung0_seed3")
    flat, ninth, tenth = challenge_folder.find(tmp_path)
    assert [flat.name, ninth.name, tenth.name] == ["rung0_seed3", "rung1_seed9", "rung1_seed10"]
    assert flat.psf == tmp_path / "flat/rung0_seed3/psf.fits"
    assert ninth.noise == ninth.sheet.parent / "drizzled_image/noise_map.fits"
    monkeypatch.chdir(ninth.sheet.parent)
    assert [case.name for case in challenge_folder.find(".")] == ["rung1_seed9"]


def test_a_folder_that_would_lose_a_lens_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no lens"):
        challenge_folder.find(tmp_path)
    for copy in "ab":
        lens_at(tmp_path / copy / "rung0_seed3", "drizzled_image")
    with pytest.raises(InputError, match="are both rung0_seed3"):
        challenge_folder.find(tmp_path)
    (tmp_path / "b/rung0_seed3" / NAME).unlink()
    with pytest.raises(InputError, match=f"but no {NAME}"):
        challenge_folder.find(tmp_path)
