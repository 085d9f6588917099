import functools
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import freeform
from freeform.inference import single
from freeform.sampling import mixture_walk, sampler

COMMAND = [sys.executable, "-m", "freeform_cli", "model"]


@pytest.fixture
def command(shell):
    return functools.partial(shell, "model")


def test_json_matches_the_file_and_the_library(lens_file, command, smooth):
    path = lens_file()
    status, out, _ = command(path, "--sp", 3, "--seed", 1, "--json")
    report = json.loads(out)
    assert status == 0
    assert report["output"] == str(path.with_suffix(".nc"))
    assert report["ess_min"] >= 600
    assert report["rhat_max"] <= 1.02
    np.testing.assert_array_equal(freeform.load(report["output"]).H0, smooth.H0)
    assert report["H0"]["low"] == np.percentile(smooth.H0, 16)


def test_options_win_over_the_file(lens_file, command):
    path = lens_file(more="model: {rp: 9, tile: 0.2, H0: 70, prior: smooth, neighbour: 3}")
    options = "--rp 4 --radius 2 --H0 50 90 --prior uniform --no-gradient --steepness 0.2 null"
    assert command(path, *options.split(), "--symmetric")[0] == 0
    used = freeform.load(path.with_suffix(".nc")).lens.model
    assert (used.rp, used.tile, used.radius, used.H0) == (4, None, 2, (50, 90))
    assert (used.gradient, used.neighbour, used.steepness) == (None, 3, (0.2, None))
    assert used.symmetric


def test_a_result_repeats_its_run(lens_file, command, tmp_path):
    _, first, _ = command(lens_file(), "--rp", 4)
    _, again, _ = command(tmp_path / "lens.nc", "-o", tmp_path / "again.nc")
    assert "km/s/Mpc" in first
    assert again.replace("again.nc", "lens.nc") == first


@pytest.mark.parametrize(
    ("options", "expected", "message"),
    [
        ("--rp 99", 2, "rp: must be less than or equal to 30"),
        ("--rp 8.5", 2, "rp: must be a whole number"),
        ("--H0 90 50", 2, "H0: the lower limit comes first"),
        ("--prior flat", 2, "prior: 'flat' is not known"),
        ("--slope 2.08", 2, "slope: must be less than or equal to 1.8"),
        ("--tile 0.01", 2, "tile: at rp 8 the map ends at"),
        ("--threads 0", 2, "threads: must be"),
        ("--rp 30 --models 100000", 2, "models: the limit is"),
        ("--rp 4 --H0 900 1000", 3, "no model fits. These conflict"),
    ],
)
def test_failures_leave_an_older_output(lens_file, command, options, expected, message):
    path = lens_file()
    path.with_suffix(".nc").write_text("older")
    status, out, err = command(path, "--json", *options.split())
    assert (status, out) == (expected, "")
    assert f"{path}: {message}" in err
    assert path.with_suffix(".nc").read_text() == "older"
    assert len(list(path.parent.iterdir())) == 2


@pytest.mark.parametrize("output", ["absent/lens.nc", ".", "lens.yaml", "notes.txt", "pipe"])
def test_a_bad_output_is_found_before_sampling(lens_file, command, monkeypatch, output):
    path = lens_file()
    (path.parent / "notes.txt").write_text("keep me")
    os.mkfifo(path.parent / "pipe")
    monkeypatch.setattr(single, "pose", lambda *_, **__: pytest.fail("sampling began"))
    status, _, err = command(path, "-o", path.parent / output)
    assert status == 2
    assert "output" in err


def test_no_convergence_is_saved_and_marked(lens_file, command, monkeypatch):
    monkeypatch.setattr(sampler, "ESS_SHARE", 5)
    monkeypatch.setattr(mixture_walk, "MAX_THINNING", 2)
    status, out, err = command(lens_file(), "--rp", 4, "--json")
    assert status == 4
    assert "did not converge" in err
    assert not freeform.load(json.loads(out)["output"]).converged


def test_progress_bar_and_ctrl_c(lens_file):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    path = lens_file()
    path.with_suffix(".nc").write_text("older")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    process = subprocess.Popen(
        [*COMMAND, path, "--prior", "uniform", "--rp", "12", "--models", "100000"],
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    shown = b""
    while b"Sampling   1%" not in shown:
        shown += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert b"Traceback" not in os.read(screen, 65536)
    os.close(screen)
    assert path.with_suffix(".nc").read_text() == "older"
    assert len(list(path.parent.iterdir())) == 2


def test_only_the_first_run_compiles_and_says_so(lens_file, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPROFILEIMPORTTIME": "1"}
    first, second = (
        subprocess.run([*COMMAND, lens_file()], env=environment, capture_output=True, text=True)
        for _ in range(2)
    )
    assert "Compiling" in first.stderr
    assert second.returncode == 0
    for slow in ("Compiling", "cvxpy", "xarray", "astropy", "matplotlib", "jinja2"):
        assert slow not in second.stderr
