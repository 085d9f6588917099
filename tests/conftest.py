from pathlib import Path

import arviz  # noqa: F401  Its first import of a day writes a file, over which workers would race.
import matplotlib
import pytest
from hypothesis import settings

import freeform
from freeform_cli.main import main

matplotlib.use("agg")
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
DATA = ROOT / "tests" / "data"
RP = 5


def pytest_xdist_setupnodes():
    """Compile before the workers start.

    Two compilations of a kernel can round differently, and tests compare processes bit for bit.
    """
    freeform.joint(EXAMPLES / "he1104.yaml", rp=4, seed=1, threads=1)


def run(lens, **settings):
    """A small, seeded, converged ensemble, by default of bare tiles."""
    ensemble = freeform.model(lens, **{"rp": RP, "seed": 1, "prior": "uniform"} | settings)
    assert ensemble.converged
    return ensemble


@pytest.fixture(scope="session")
def quad():
    return freeform.read(EXAMPLES / "pg1115.yaml")


@pytest.fixture(scope="session")
def ensemble(quad):
    return freeform.model(quad, sp=3, seed=1, prior="uniform")


@pytest.fixture(scope="session")
def smooth(quad):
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


@pytest.fixture(scope="session")
def two_sources():
    """The second source is farther than the first, and no delay gives H0."""
    lens = freeform.read(EXAMPLES / "q0957.yaml")
    return run(
        lens.with_source(0, delays=()).with_source(1, z_source=2, name="knot"), rp=8, models=200
    )


@pytest.fixture
def saved(ensemble, tmp_path):
    ensemble.save(tmp_path / "lens.nc")
    return tmp_path / "lens.nc"


@pytest.fixture
def shell(capsys):
    """Runs the command, and gives its status, output and errors."""

    def run_command(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run_command
