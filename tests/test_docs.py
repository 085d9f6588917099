import re
import shutil

import pytest
from conftest import EXAMPLES, ROOT

import freeform


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(f"(?s)```{language}\n(.*?)```", text)


@pytest.mark.parametrize("page", ["python.md", "figures.md", "numbers.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert len(names["ensemble"]) == 1000


def test_the_joint_page_runs_and_has_every_key(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names, page = {}, (ROOT / "docs" / "joint.md").read_text(encoding="utf-8")
    exec(blocks("joint.md", "python")[0], names)
    summary = names["joint"].summary()
    assert summary["converged"]
    assert [key for key in [*summary, *summary["lenses"][0]] if f"`{key}`" not in page] == []


def test_the_published_inputs_give_the_published_H0():
    """Denzel et al. 2021 found 71.8 +3.9 -3.3."""
    H0 = freeform.joint(EXAMPLES / "denzel2021", seed=1).summary()["H0"]
    assert list(H0.values()) == pytest.approx([71.8, 68.5, 75.7], abs=1.8)


def test_the_lens_file_page_is_a_lens(tmp_path):
    (tmp_path / "lens.yaml").write_text(blocks("lens-file.md", "yaml")[0])
    assert freeform.model(freeform.read(tmp_path / "lens.yaml"), seed=1).converged


def test_every_kind_and_key_is_in_the_manual(two_sources):
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    keys = [*freeform.summarize(two_sources), *freeform.predict(two_sources), *freeform.plot.KINDS]
    assert [key for key in keys if f"`{key}`" not in manual] == []
