import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import frames
import manual
import numpy as np
import pytest
import survey_peer
import yaml
from conftest import EXAMPLES, ROOT
from manual import Block
from matplotlib import pyplot

import freeform

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(EXAMPLES.glob("*.ipynb"))]
PAGES = {page.name: page for page in PAGES if manual.blocks(page)}
# These have a test of their own, which runs them and checks more.
APART = ["joint.md", "lens-file.md", "real-lenses.md", "simulate.md", "worked-lens.md"]


@pytest.fixture(scope="module")
def frame():
    return frames.render("power-law", 1, size=69, supersampling=2)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    pyplot.close("all")


@pytest.fixture
def follow(folder, request):
    """Runs a page, and gives the names that its Python made."""

    def run(page, **names):
        examples = manual.blocks(PAGES[page])
        if any(word in block.code for block in examples for word in ("cutout.fits", "hst.yaml")):
            request.getfixturevalue("frame").write(folder, kinematics=False).rename("hst.yaml")
            shutil.copy("image.fits", "cutout.fits")
        if any("stamps" in block.code.replace("--stamps", "") for block in examples):
            survey_peer.write_stamps(folder / "stamps")
        manual.run(examples, page, names)
        return names

    return run


def unnamed(keys, page):
    return [key for key in keys if f"`{key}`" not in PAGES[page].read_text(encoding="utf-8")]


@pytest.mark.parametrize("page", [page for page in PAGES if page not in APART])
def test_the_examples_run_and_print_what_is_shown(page, follow):
    names = follow(page)
    assert all(made.converged for made in names.values() if isinstance(made, freeform.Ensemble))


def test_the_joint_page_runs_and_has_every_key(follow, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask_jobqueue", MagicMock())
    summary = follow("joint.md", input=print)["joint"].summary()
    assert summary["converged"]
    assert unnamed([*summary, *summary["lenses"][0]], "joint.md") == []


def test_the_page_on_mocks_runs_and_has_every_key(follow):
    result = follow("simulate.md")["result"]
    truth = json.loads(Path("mocks/truth.json").read_text())
    lens = truth["lenses"][0]
    keys = [*result, *result["lenses"][0], *truth, *lens, *lens["parameters"], *lens["images"][0]]
    assert unnamed(keys, "simulate.md") == []


def test_the_published_inputs_give_the_published_H0(follow):
    """Denzel et al. 2021 found 71.8 +3.9 -3.3."""
    follow("real-lenses.md")
    H0 = freeform.load("denzel.nc").summary()["H0"]
    assert list(H0.values()) == pytest.approx([71.8, 68.5, 75.7], abs=1.8)


def test_the_lens_file_page_is_a_lens(follow):
    follow("lens-file.md")
    Path("first.yaml").write_text(manual.blocks(PAGES["lens-file.md"])[0].code)
    assert freeform.model(freeform.read("first.yaml"), seed=1).converged


def test_the_worked_lens_recovers_the_H0_of_a_simulated_frame(folder, monkeypatch):
    """The mock takes the place of the pixels and, once they have been read, of the real numbers."""
    mock = frames.render("power-law", 20, pixel_scale=0.05, supersampling=2)
    light = 3 * mock.noiseless
    pixels = np.random.default_rng(1).normal(light, np.sqrt(0.0075**2 + light / 1980))
    data = SimpleNamespace(image_data=pixels, psf_model=mock.psf)
    monkeypatch.setitem(sys.modules, "rxj1131_f814W", data)
    examples = [block._replace(shown="") for block in manual.blocks(PAGES["worked-lens.md"])]
    first = next(k for k, block in enumerate(examples) if "freeform model" in block.code)
    manual.run(examples[:first], "worked-lens.md", {})

    path = Path("rxj1131.yaml")
    assert freeform.read(path).kinematics.dispersion == 303
    keys = yaml.safe_load(path.read_text())
    del keys["perturbers"], keys["kappa_ext"]
    keys |= {key: mock.lens[key] for key in ("z_lens", "z_source", "delays")}
    path.write_text(yaml.safe_dump(keys | {"kinematics": mock.kinematics}))
    manual.run(examples[first:], "worked-lens.md", {})

    points, arcs = (freeform.load(name).H0 for name in ("points.nc", "rxj1131.nc"))
    assert arcs.std() < points.std()
    assert abs(arcs.mean() - mock.truth["H0"]) < 2 * arcs.std()


def test_every_kind_and_key_is_in_the_manual(two_sources):
    text = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    keys = [*freeform.summarize(two_sources), *freeform.predict(two_sources), *freeform.plot.KINDS]
    assert [key for key in keys if f"`{key}`" not in text] == []


def test_the_citation_is_of_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == freeform.__version__


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        (Block("sh", "freeform model missing.yaml"), "missing.yaml: 2"),
        (Block("sh", "freeform model --no-such-option"), "option: 2"),
        (Block("sh", "pip install . && freeform --version  # exits 3"), "3: 0"),
        (Block("sh", "false | cat"), "cat: 1"),
        (Block("yaml", "kappa_ext: 7"), "kappa_ext"),
        (Block("python", "print('H0 64 +9 -8')", shown="H0 70 +9 -8"), "not printed"),
        (Block("python", "print('H0 70 +4 -8')", shown="H0 70 +9 -8"), "not printed"),
        (Block("python", "print('Saved a.nc')", shown="Wrote ..."), "not printed"),
    ],
)
def test_a_stale_example_fails(block, complaint, folder):
    with pytest.raises((AssertionError, freeform.InputError), match=complaint):
        manual.run([block], "page.md", {})
