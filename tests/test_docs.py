import re
import shutil

from conftest import EXAMPLES, ROOT

import freeform


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(f"(?s)```{language}\n(.*?)```", text)


def test_the_python_page_runs(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("python.md", "python")), names)
    assert len(names["ensemble"]) == 1000


def test_the_lens_file_page_is_a_lens(tmp_path):
    (tmp_path / "lens.yaml").write_text(blocks("lens-file.md", "yaml")[0])
    assert freeform.model(freeform.read(tmp_path / "lens.yaml"), seed=1).converged
