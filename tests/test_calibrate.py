import dataclasses
import json
import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure

import freeform
from freeform.formats import lens_yaml
from freeform.formats.calibration import as_report
from freeform.plot.coverage import calibration
from freeform.simulate.scores import Score, summarize_scores

QUICK = {"prior": "uniform", "rp": 4, "models": 200, "threads": 1, "seed": 2}
OPTIONS = [word for key, value in QUICK.items() for word in (f"--{key}", value)]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mocks")
    freeform.make_mocks(3, H0=60, Om=0.4, seed=2, output=folder)
    return folder


@pytest.fixture
def folder(made, tmp_path):
    return shutil.copytree(made, tmp_path / "mocks")


def gaussian_result(offset, stated, count=2000):
    """Medians scatter by 7 about 70 + offset, and each claims an error of `stated`."""
    rng = np.random.default_rng(0)
    scores = [
        Score(f"lens{n}", 2 + n % 2 * 2, "uniform").measured(
            rng.normal(mean, stated, 999), 70, True
        )
        for n, mean in enumerate(rng.normal(70 + offset, 7, count))
    ]
    return summarize_scores(scores, 70)


def test_honest_errors_score_as_ideal():
    result = gaussian_result(0, 7)
    assert result["chi2"] == pytest.approx(1, abs=0.07)
    assert result["precision"] == pytest.approx(0.1, rel=0.01)
    assert result["bias_error"] == pytest.approx(0.1 / 2000**0.5, rel=0.05)
    assert abs(result["bias"]) < 3 * result["bias_error"]
    assert result["log_bias"] == pytest.approx(result["bias"] - 0.1**2 / 2, abs=5e-4)
    assert [result["coverage_68"], result["coverage_95"]] == pytest.approx([0.68, 0.95], abs=0.02)
    assert result["ks_p"] > 0.05
    assert result["quads"]["scored"] == result["doubles"]["scored"] == 1000


def test_narrow_errors_and_a_bias_show():
    narrow, high = gaussian_result(0, 3.5), gaussian_result(7, 7)
    assert [narrow["chi2"], high["chi2"]] == pytest.approx([4, 2], rel=0.08)
    assert narrow["coverage_95"] == pytest.approx(0.67, abs=0.03)
    assert high["bias"] == pytest.approx(0.1, abs=0.007)
    assert np.mean([lens["rank"] for lens in high["lenses"]]) == pytest.approx(0.24, abs=0.02)
    assert max(narrow["ks_p"], high["ks_p"]) < 1e-6


def test_a_folder_scores_as_the_same_mocks_do_in_memory(made, shell):
    status, out, _ = shell("calibrate", made, *OPTIONS, "--json")
    result = json.loads(out)
    assert (status, result["H0_true"], result["scored"]) == (0, 60, 3)
    assert result["lenses"] == freeform.calibrate(count=3, H0=60, Om=0.4, **QUICK)["lenses"]
    assert result["lenses"] != freeform.calibrate(made, Om=0.27, **QUICK)["lenses"]
    assert [lens["images"] for lens in result["lenses"]] == [4, 2, 4]
    pulls = [2 * (one["median"] - 60) / (one["high"] - one["low"]) for one in result["lenses"]]
    assert result["chi2"] == pytest.approx(np.mean(np.square(pulls)))


def test_the_scores_do_not_depend_on_the_cores(monkeypatch):
    monkeypatch.setattr("freeform.workers._FEWEST_FOR_PROCESSES", 1)
    alone, shared = (freeform.calibrate(count=3, **QUICK | {"threads": n}) for n in (1, 2))
    assert alone == shared


def test_H0_range_limits_the_models(made, shell):
    _, out, _ = shell("calibrate", made, "--count", 1, "--H0-range", 75, 80, *OPTIONS, "--json")
    (lens,) = json.loads(out)["lenses"]
    assert 75 < lens["low"] < lens["high"] < 80
    assert lens["rank"] == 0


@pytest.mark.parametrize(
    ("lenses", "count"),
    [({}, 3), ({"lenses": ["mock00002.yaml"]}, 1), ({"lenses": [{"file": "mock00002.yaml"}]}, 1)],
)
def test_other_peoples_mocks_need_only_H0(lenses, count, folder):
    (folder / "truth.json").write_text(json.dumps({"H0": 61, **lenses}))
    result = freeform.calibrate(folder, **QUICK)
    assert (result["H0_true"], result["count"]) == (61, count)


def test_a_lens_with_no_model_is_named(folder, shell, tmp_path):
    path = folder / "mock00001.yaml"
    lens = freeform.read(path)
    backwards = [dataclasses.replace(delay, days=-100) for delay in lens.delays]
    lens_yaml.write(lens.with_source(0, delays=backwards), path)
    status, out, _ = shell("calibrate", folder, *OPTIONS, "-o", tmp_path / "coverage.png")
    assert status == 0
    assert "1 of 3 had no model, and could not be scored: mock00001." in out
    assert (tmp_path / "coverage.png").read_bytes().startswith(b"\x89PNG")
    assert shell("calibrate", folder, "--count", 1, *OPTIONS)[0] == 3


def test_the_report_and_the_figure_show_every_lens():
    scores = [
        Score("good", 4, "uniform", 72, 65, 80, 0.4, True),
        Score("stuck", 3, "uniform", 50, 45, 60, 0.97, False),
        Score("none", 2, "uniform"),
    ]
    result = summarize_scores(scores, 70) | {"folder": r"$\bad{$", "seed": 1, "output": None}
    assert (result["scored"], result["doubles"], result["quads"]["bias_error"]) == (2, None, None)
    assert "1 of 3 did not converge, but went into the scores: stuck." in as_report(result)
    figure = Figure()
    calibration(result, figure)
    figure.draw_without_rendering()
    assert r"$\bad{$" in figure.get_suptitle()
    marks = {line.get_label(): line for line in figure.axes[1].lines}
    assert marks["not converged"].get_xydata().tolist() == [[2, 50]]
    assert list(marks["no model"].get_xdata()) == [3]
    assert list(marks["truth"].get_ydata()) == [70, 70]


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (None, "truth.json: cannot be read"),
        ("{", "truth.json: is not valid JSON"),
        ("[" * 100_000, "truth.json: is not valid JSON"),
        ("[70]", "truth.json: H0: is missing"),
        ('{"H0": NaN}', "truth.json: H0: must be a finite number"),
        ('{"H0": 70, "lenses": []}', "lenses: from 1 to"),
        ('{"H0": 70, "lenses": 3}', "lenses: must be a list"),
        ('{"H0": 70, "lenses": [{}]}', "lenses#1.file: must be the name"),
        ('{"H0": 70, "lenses": ["../a.yaml"]}', "must be inside the folder"),
        ('{"H0": 70, "lenses": ["a.yaml", "a.yaml"]}', "listed twice"),
        ('{"H0": 70, "lenses": ["gone.yaml"]}', "gone.yaml: cannot read"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_truth_is_named(truth, message, folder, shell):
    (folder / "truth.json").unlink()
    if truth is not None:
        (folder / "truth.json").write_text(truth)
    status, out, errors = shell("calibrate", folder)
    assert (status, out) == (2, "")
    assert message in errors


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--H0", 70], "gives as 60"),
        (["--profile", "sie"], "profile: chooses new mocks"),
        (["--H0-range", 70], "H0-range: needs two different limits"),
        (["--H0-range", 90, 50], "H0-range: the lower limit comes first"),
        (["--rp", 1], "rp: must be"),
        (["--radius", 0.1], "mock00001.yaml: radius:"),
        (["--models", 1, "--chains", 1], "draw more models"),
        (["--threads", 0], "threads: must be at least 1"),
        (["-o", "figure.txt"], "must end in one of"),
    ],
)
def test_bad_options_are_named(options, message, made, shell):
    status, out, errors = shell("calibrate", made, *OPTIONS, *options)
    assert (status, out) == (2, "")
    assert message in errors


def test_a_lens_without_delays_is_refused(folder):
    path = folder / "mock00003.yaml"
    lens_yaml.write(freeform.read(path).with_source(0, delays=()), path)
    with pytest.raises(freeform.InputError, match=r"mock00003\.yaml: delays: there are none"):
        freeform.calibrate(folder)
