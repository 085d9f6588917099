"""The commands that read a result."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import arviz
import h5netcdf
import numpy as np
import pytest
import xarray
from conftest import DATA, EXAMPLES
from numpy.testing import assert_array_equal

import freeform

COMMANDS = ["summary", "predict", "plot", "report", "filter --clean"]
BODY = {"kind": "sis", "x": 5, "y": 5, "theta_E": 1}


@pytest.fixture
def small(ensemble, tmp_path):
    ensemble.keep(np.arange(len(ensemble)) < 30, "the first").save(tmp_path / "small.nc")
    return tmp_path / "small.nc"


def test_json_is_what_the_library_gives(small, shell):
    ensemble, output = freeform.load(small), {"output": str(small)}
    assert json.loads(shell("summary", small, "--json")[1]) == freeform.summarize(ensemble) | output
    for options, choices in {
        "--source -1e-2 0.1 --z-source 3": {"source": (-0.01, 0.1), "z_source": 3},
        "--image 1 -0.5 --model 2": {"image": (1, -0.5), "model": 2},
        "--source-number 1 --model Mean": {"model": "mean"},
    }.items():
        status, out, _ = shell("predict", small, "--json", *options.split())
        assert (status, json.loads(out)) == (0, freeform.predict(ensemble, **choices) | output)


def test_text(small, shell):
    _, summary, _ = shell("summary", small)
    for label in ("Einstein radius", "solar masses", "Time-delay distance", "Unseen", "1 - b/a"):
        assert label in summary
    assert "Days after C" in shell("predict", small)[1]


def test_filter_writes_a_result_that_says_what_it_is(saved, shell, ensemble):
    status, out, _ = shell("filter", saved, "--clean", "--json")
    report = json.loads(out)
    kept = freeform.load(saved.with_name("lens-clean.nc"))
    assert status == 0
    assert (report["kept"], report["models_before"]) == (len(kept), 1000)
    assert_array_equal(kept.kappa, freeform.clean(ensemble).kappa)
    assert kept.summary()["notes"][0].startswith(f"{len(kept)} of 1000 models were kept")
    assert arviz.from_netcdf(report["output"]).posterior["H0"].shape == (1, len(kept))


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", b"<?x")]
)
def test_figure_formats(small, shell, suffix, start):
    output = small.with_name(f"figure.{suffix}")
    assert shell("plot", small, "--kind", "H0", "--fit", "-o", output)[:2] == (0, f"{output}\n")
    assert output.read_bytes().startswith(start)
    assert b"/Type3" not in output.read_bytes()


def test_plot_needs_no_display_and_no_slow_library(small):
    environment = os.environ | {
        "MPLBACKEND": "TkAgg",
        "DISPLAY": "",
        "PYTHONPROFILEIMPORTTIME": "1",
    }
    command = [sys.executable, "-m", "freeform_cli", "plot", small]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert small.with_name("small-arrival.png").stat().st_size > 10_000
    for slow in ("cvxpy", "xarray", "astropy", "pyplot"):
        assert slow not in done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_results_exit_2_with_the_cause(small, shell, command):
    folder, whole = small.parent, small.read_bytes()
    (folder / "cut.nc").write_bytes(whole[: len(whole) // 2])
    xarray.Dataset({"x": np.arange(3)}).to_netcdf(folder / "other.nc", engine="h5netcdf")
    (folder / "more.nc").write_bytes(whole)
    with h5netcdf.File(folder / "more.nc", "a") as file:
        file.attrs["input"] = json.dumps(
            json.loads(file.attrs["input"]) | {"perturbers": 2 * [BODY]}
        )
    with h5netcdf.File(small, "a") as file:
        file["posterior/kappa"][0, 0, 0] = np.nan
    before = set(folder.iterdir())
    for path, cause in {
        folder / "absent.nc": "No such file",
        folder / "cut.nc": "truncated",
        folder / "other.nc": "not a freeform result",
        folder / "more.nc": "perturber_theta_E is missing, or does not match",
        small: "kappa has values that are not numbers",
        EXAMPLES / "pg1115.yaml": "not a freeform result",
    }.items():
        status, out, err = shell(*command.split(), path)
        assert (status, out) == (2, "")
        assert err.startswith(f"{path}: ")
        assert cause in err
    assert set(folder.iterdir()) == before


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("plot --model 30", "model: must be mean, or from 0 to 29"),
        ("plot --model -1", "model: must be mean"),
        ("plot --kind mass --fit", "fit: does not apply to the mass figure"),
        ("plot -o a.jpg", "must end in one of .png"),
        ("plot -o small.nc", "would replace the input"),
        ("plot -o notes.txt", "exists"),
        ("report -o notes.txt", "exists"),
        ("report -o page.pdf", "must end in one of .html"),
        ("report -o absent/a.html", "does not exist"),
        ("filter --clean -o small.nc", "would replace the input"),
        ("filter --clean --bright -1", "bright: must be"),
        ("predict --z-source 0.1", "z_source: must lie between"),
        ("predict --source 1e9 0", "source: must be x and y"),
    ],
)
def test_bad_options(small, shell, monkeypatch, command, cause):
    monkeypatch.chdir(small.parent)
    (small.parent / "notes.txt").write_text("keep me")
    before = {path: path.read_bytes() for path in small.parent.iterdir()}
    status, out, err = shell(*command.split(), "small.nc")
    assert (status, out) == (2, "")
    assert cause in err
    assert {path: path.read_bytes() for path in small.parent.iterdir()} == before


@pytest.mark.parametrize("command", COMMANDS)
def test_an_old_result_that_did_not_converge_is_served_with_status_4(tmp_path, shell, command):
    replace(freeform.load(DATA / "format1.nc"), converged=False).save(tmp_path / "old.nc")
    status, out, err = shell(*command.split(), tmp_path / "old.nc")
    assert status == 4
    assert out
    assert "did not converge" in err
