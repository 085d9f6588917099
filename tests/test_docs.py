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


def test_the_lens_file_page_is_a_lens(tmp_path):
    (tmp_path / "lens.yaml").write_text(blocks("lens-file.md", "yaml")[0])
    assert freeform.model(freeform.read(tmp_path / "lens.yaml"), seed=1).converged


def test_every_kind_and_key_is_in_the_manual(two_sources):
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    keys = [*freeform.summarize(two_sources), *freeform.predict(two_sources), *freeform.plot.KINDS]
    assert [key for key in keys if f"`{key}`" not in manual] == []
