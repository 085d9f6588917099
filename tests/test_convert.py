"""`freeform convert`, and the commands that take its inputs directly."""

import json
import re
import shutil

import pytest
from conftest import EXAMPLES

import freeform


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES / "classic", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_converted_file_is_the_same_lens(shell):
    status, output, _ = shell("convert", "pg1115.gls")
    assert status == 0
    assert "C (min), A1 (min), A2 (saddle), B (saddle)" in output
    assert freeform.read("pg1115.yaml") == freeform.read("pg1115.gls")


def test_several_lenses_become_a_folder(shell, folder):
    status, output, _ = shell("convert", "doubles.txt", "--json")
    files = [entry["output"] for entry in json.loads(output)["lenses"]]
    assert (status, files) == (0, ["doubles/HE1104-1805.yaml", "doubles/Q0957+561.yaml"])
    assert list(map(freeform.read, files)) == freeform.read_all("doubles.txt")
    assert "Lines 7, 14: an exact delay" in output
    assert "Line 4: shear is an angle" in (folder / files[0]).read_text()
    (folder / "doubles" / "old.yaml").touch()
    assert "holds other lens files too: old.yaml" in shell("convert", "doubles.txt")[1]


def test_names_stay_text_and_inside_the_folder(folder):
    lens = "globject({!r}); zlens(0.5); source(2, (1, 0), 'min', (-0.5, 0), 'sad', None)\n"
    names = ["../../up", "a: [b", "Twin", "twin", "010"]
    (folder / "odd\n.gls").write_text("".join(map(lens.format, names)))
    files = freeform.convert("odd\n.gls", "out").files
    assert {file.parent.name for file in files} == {"out"}
    assert len({file.name.lower() for file in files}) == 5
    assert [freeform.read(file).name for file in files] == names


def test_an_edited_file_is_kept(shell, folder):
    assert [shell("convert", "doubles.txt")[0] for _ in range(2)] == [0, 0]
    first, second = sorted((folder / "doubles").iterdir())
    first.unlink()
    second.write_text(edited := second.read_text() + "kappa_ext: 0.05\n")
    status, _, errors = shell("convert", "doubles.txt")
    assert (status, first.exists(), second.read_text()) == (2, False, edited)
    assert "--force" in errors
    assert shell("convert", "doubles.txt", "--force")[0] == 0
    assert freeform.read(second).kappa_ext is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["convert", "doubles.txt", "-o", "one.yaml"], "holds 2 lenses, so -o must name a folder"),
        (["convert", "doubles.txt", "-o", "pg1115.gls"], "must end in .yaml, or name a folder"),
        (["convert", "doubles.txt", "--lens", "B1608"], "choose from HE1104-1805, Q0957+561"),
        (["convert", "pg1115.gls", "--z-lens", "0.4"], "z_lens: is for tables"),
        (["convert", "pg1115.gls", "-o", "no/such.yaml"], "the folder no does not exist"),
        (["convert", "absent.gls"], "absent.gls: cannot read the file"),
        (["model", "doubles.txt"], "holds 2 lenses; model them together with freeform joint"),
    ],
)
def test_refusals_leave_nothing(shell, folder, arguments, message):
    before = sorted(folder.iterdir())
    status, _, errors = shell(*arguments)
    assert (status, sorted(folder.iterdir())) == (2, before)
    assert message in errors


def test_model_takes_one_lens_of_a_file(shell, caplog):
    status, output, _ = shell("model", "doubles.txt", "--lens", "q09", "--rp", 5, "--json")
    assert (status, json.loads(output)["output"]) == (0, "doubles-q09.nc")
    assert freeform.load("doubles-q09.nc").lens.name == "Q0957+561"
    assert "doubles.txt: Line 11: shear is an angle" in caplog.text


def test_a_lens_file_without_parities_is_completed(shell, folder, quad):
    lines = re.sub(r", parity: \w+", "", (EXAMPLES / "pg1115.yaml").read_text()).splitlines()
    lines[6:10] = lines[6:10][::-1]
    (folder / "bare.yaml").write_text("\n".join(lines))
    assert freeform.read("bare.yaml") == quad
    assert "would replace the input" in shell("convert", "bare.yaml")[2]
    assert shell("convert", "bare.yaml", "-o", "whole.yaml")[0] == 0
    assert freeform.read("whole.yaml") == quad


@pytest.mark.parametrize("example", ["pg1115.yaml", "classic/pg1115.gls"])
def test_the_format_shows_under_another_suffix(folder, example):
    shutil.copy(EXAMPLES / example, folder / "input.txt")
    assert freeform.read("input.txt") == freeform.read(EXAMPLES / example)


def test_a_title_that_mentions_images_is_no_lens_file(folder):
    title = "# Positions of the images:\nThe images:\n" + "#" * 80 + "\n"
    (folder / "titled.txt").write_text(title + (folder / "doubles.txt").read_text())
    assert freeform.read_all("titled.txt") == freeform.read_all("doubles.txt")
