from pathlib import Path

import pytest
from hypothesis import settings

import freeform

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
DATA = ROOT / "tests" / "data"
RP = 5


def run(lens, **settings):
    """A small, seeded, converged ensemble."""
    ensemble = freeform.model(lens, **{"rp": RP, "seed": 1} | settings)
    assert ensemble.converged
    return ensemble


@pytest.fixture(scope="session")
def quad():
    return freeform.read(EXAMPLES / "pg1115.yaml")


@pytest.fixture(scope="session")
def ensemble(quad):
    return freeform.model(quad, sp=3, seed=1)


@pytest.fixture
def lens_file(tmp_path):
    """Writes the PG1115 example, with one piece of its text replaced."""

    def write(old="", new="", more=""):
        text = (EXAMPLES / "pg1115.yaml").read_text()
        assert old in text
        path = tmp_path / "lens.yaml"
        path.write_text(text.replace(old, new) + more, encoding="utf-8")
        return path

    return write
