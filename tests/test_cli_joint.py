"""`freeform joint`, its file, and the commands that read it."""

import dataclasses
import json
import shutil

import arviz
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray
from conftest import DATA, EXAMPLES, RP

import freeform
from freeform.formats import lens_yaml
from freeform_cli.main import main

NAMES = "pg1115", "he1104", "rxj1131"
FILES = [EXAMPLES / f"{name}.yaml" for name in NAMES]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    path = tmp_path_factory.mktemp("joint") / "three.nc"
    options = ["--rp", str(RP), "--models", "200", "--seed", "1", "--Om", "0.1", "0.4"]
    assert main(["joint", *map(str, FILES), *options, "-o", str(path), "--no-cache"]) == 0
    assert [file.name for file in path.parent.iterdir()] == ["three.nc"]
    return path


def test_the_json_is_the_files(shell):
    status, out, _ = shell("joint", *FILES[:2], "--rp", RP, "--json")
    summary, joint = json.loads(out), freeform.load("joint.nc")
    assert status == 0
    assert summary == joint.summary() | {"output": "joint.nc"}
    assert list(summary["H0"].values()) == list(np.percentile(joint.H0, [50, 16, 84]))
    whole, part = (summary[key]["high"] - summary[key]["low"] for key in ("H0", "H0_statistical"))
    assert part < whole
    assert [lens["name"] for lens in summary["lenses"]] == ["PG1115+080", "HE1104-1805"]


def test_the_file_repeats_its_run_and_holds_every_model(result, shell):
    assert shell("joint", result, "-o", "again.nc")[0] == 0
    ours, again = freeform.load(result), freeform.load("again.nc")
    drawn = freeform.joint(FILES, rp=RP, models=200, seed=1, Om=(0.1, 0.4))
    for other in (again, drawn):
        assert other.summary() == ours.summary()
        for name in ours.names:
            np.testing.assert_equal(dict(other[name].posterior), dict(ours[name].posterior))
            assert freeform.summarize(other[name], 0) == freeform.summarize(ours[name], 0)


def test_other_libraries_open_the_file(result):
    joint = freeform.load(result)
    assert np.array_equal(arviz.from_netcdf(result).posterior["H0"], joint.posterior["H0"])
    with xarray.open_datatree(result, engine="netcdf4") as tree:
        assert tuple(tree["lenses"].lens.values) == joint.names
        own = (tree["models"].kappa_lens == 1).values
        kappa = tree["models"].kappa[own].transpose("chain", "draw", ...)
        assert np.array_equal(kappa, joint["HE1104"].posterior["kappa"])
        assert np.array_equal(tree["constant_data"].tile_x[own], joint["HE1104"].grid.x)


def test_a_loaded_result_outlives_its_file(result, tmp_path):
    joint = freeform.load(shutil.copy(result, "mine.nc"))
    kappa = joint["rxj"].kappa
    joint.save("mine.nc")
    freeform.load(DATA / "format1.nc").save("mine.nc")
    assert np.array_equal(joint["rxj"].kappa, kappa)
    assert isinstance(freeform.load("mine.nc"), freeform.Ensemble)


def test_a_joint_file_of_format_3_opens():
    joint = freeform.load(DATA / "format3_joint.nc")
    assert joint.names == ("PG1115+080", "RXJ1131-1231")
    for name in joint.names:
        (delay, *_), ensemble = (
            freeform.summarize(joint[name], 3)["sources"][0]["delays"],
            joint[name],
        )
        assert ensemble.H0[3] == joint.H0[3]
        assert delay["days"]["median"] == pytest.approx(ensemble.delays[3, 0], abs=1e-4)


def test_the_other_commands_take_it(result, shell, tmp_path):
    shutil.copy(result, "j.nc")
    assert "H0_statistical" in shell("summary", "j.nc")[1]
    one = json.loads(shell("summary", "j.nc", "--lens", "he1104", "--json")[1])
    assert (one["name"], one["H0"]) == ("HE1104-1805", freeform.load("j.nc").summary()["H0"])
    farther = json.loads(
        shell("predict", "j.nc", "--lens", "PG1115+080", "--z-source", 1.8, "--json")[1]
    )
    assert max(farther["multiplicity"], key=lambda count: count["share"])["images"] >= 4
    assert shell("plot", "j.nc")[:2] == (0, "j-h0.png\n")
    assert shell("plot", "j.nc", "--lens", "rxj", "--kind", "mass")[:2] == (0, "j-rxj-mass.png\n")
    assert shell("report", "j.nc")[:2] == (0, "j.html\n")
    assert shell("report", "j.nc", "--lens", "pg")[:2] == (0, "j-pg.html\n")
    assert "H0 without it" in (tmp_path / "j.html").read_text()
    assert "Each lens alone, and all together" in (tmp_path / "j-pg.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["predict"], "choose with --lens from PG1115+080, HE1104-1805, RXJ1131-1231"),
        (["plot", "--kind", "mass"], "this needs one lens"),
        (["summary", "--model", "0"], "this needs one lens"),
        (["summary", "--lens", "11"], "lens: 11 fits 3 lenses"),
        (["report", "--lens", "PG1116+080"], "is not among the lenses; choose from PG1115+080\n"),
        (["model", "-o", "x.nc"], "freeform joint repeats it"),
    ],
)
def test_a_command_that_needs_one_lens_says_so(arguments, cause, result, shell):
    status, out, err = shell(arguments[0], result, *arguments[1:])
    assert (status, out) == (2, "")
    assert err.startswith(str(result))
    assert cause in err


def test_the_figure_has_each_lens_above_the_joint_one_and_names_stay_text(quad, tmp_path):
    odd = dataclasses.replace(quad, name=r"<b>$\x$</b>")
    joint = freeform.joint([odd, FILES[1]], rp=RP, models=100, seed=1)
    ax = freeform.plot.h0(joint, fit=True)
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == [*joint.names, "joint"]
    assert np.all(np.diff(ax.get_yticks()) < 0)
    assert list(ax.lines[0].get_xdata()) == [
        lens["H0"]["median"] for lens in joint.summary()["lenses"]
    ]
    plt.close(ax.figure)
    freeform.report(joint, "page.html")
    assert "<b>$" not in (tmp_path / "page.html").read_text() + joint._repr_html_()


def test_all_faults_are_reported_before_any_work(quad, lens_file, shell, tmp_path):
    def written(name, lens):
        lens_yaml.write(lens, f"{name}.yaml")
        return f"{name}.yaml"

    double, b1608 = freeform.read(FILES[1]), freeform.read(EXAMPLES / "b1608.yaml")
    he0435, rxj = freeform.read(EXAMPLES / "he0435.yaml"), freeform.read(FILES[2])
    minima = [dataclasses.replace(image, parity="min") for image in rxj.images]
    status, out, err = shell(
        "joint",
        FILES[0],
        "missing.yaml",
        lens_file("z_lens: 0.311", "z_lens: near"),
        written("renamed", dataclasses.replace(quad, name="other", images=quad.images[::-1])),
        written("namesake", dataclasses.replace(double, name="pg1115+080")),
        written("flat", b1608.with_settings(Om=0.3, H0=(50, 90), radius=0.5)),
        written("timeless", dataclasses.replace(he0435, delays=())),
        written("minima", dataclasses.replace(rxj, images=minima)),
    )
    assert (status, out) == (2, "")
    for cause in (
        "missing.yaml: cannot read the file",
        "lens.yaml, line 4: z_lens: must be a plain number",
        f"renamed.yaml: is the same lens as {FILES[0]}",
        "namesake.yaml: name: pg1115+080 is that of",
        "Om: must be the same for all lenses, but is 0.27 (the default) in",
        "[50, 90] in flat.yaml",
        "flat.yaml: radius: at rp 8 the map ends",
        "timeless.yaml: delays: there are none",
        "minima.yaml: images: these conflict",
    ):
        assert cause in err
    assert {path.suffix for path in tmp_path.iterdir()} == {".yaml"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([FILES[0]], "is the same lens as"),
        (["--H0", "70"], "a joint run measures it"),
        (["--Om", "0.5", "0.1"], "Om: the lower limit comes first"),
        (["--mean-slope-sigma", "6"], "mean_slope_sigma: must be less than or equal to 0.15"),
        (["--mean-slope-sigma", "0.1", "--prior", "uniform"], "belongs to the smooth prior"),
        (["--rp", "99"], "rp: must be less than or equal to 30"),
        (["--threads", "0"], "threads: must be at least 1"),
        (["--cache", FILES[0]], "cache: cannot make the folder"),
        (["-o", FILES[1]], "would replace the input"),
    ],
)
def test_bad_options_are_refused_once(options, cause, shell):
    status, out, err = shell("joint", *FILES[:2], *options)
    assert (status, out, err.count(cause)) == (2, "", 1)


def test_Om_is_not_freed_where_the_models_depend_on_it(two_sources):
    with pytest.raises(freeform.InputError, match=r"more_sources: .* Om cannot be left free"):
        freeform.joint([two_sources.lens, FILES[0]], Om="free")


def test_every_lens_without_a_model_is_named(lens_file, shell):
    double = freeform.read(FILES[1])
    back = [dataclasses.replace(delay, days=-delay.days) for delay in double.delays]
    lens_yaml.write(dataclasses.replace(double, delays=back), "back.yaml")
    status, _, err = shell("joint", lens_file(" 9.9", " -9.9"), "back.yaml", FILES[2], "--rp", RP)
    assert status == 3
    assert "lens.yaml: no model fits" in err
    assert "back.yaml: no model fits" in err


def test_a_result_brings_its_cosmology_and_imposes_it_on_none(result, shell):
    lens_yaml.write(freeform.read(EXAMPLES / "b1608.yaml").with_settings(Om=0.9), "dense.yaml")
    assert "0.9 in dense.yaml" in shell("joint", result, "dense.yaml")[2]
    status, _, err = shell("joint", result, DATA / "format3_joint.nc")
    assert status == 2
    assert "Om: must be the same for all lenses, but is [0.1, 0.4] in" in err
