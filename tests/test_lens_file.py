import contextlib
import re

import pytest
from conftest import EXAMPLES, ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

import freeform
from freeform import InputError, Settings
from freeform.schema import field_keys

TEXT = (EXAMPLES / "pg1115.yaml").read_text()


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n\r\n").encode(),
        TEXT.replace("z_lens", "Z_Lens").replace("x:", "X:").replace("theta_E", "theta_e").encode(),
        TEXT.replace("min}", "Minimum}").replace("sis", "SIS").replace("to: B", "to: b").encode(),
        TEXT.replace(" -0.", " \u22120.").replace("1.344", "1344e-3").encode(),
        TEXT.replace("z_lens: ", "z_lens:\t").replace(", ", ",\t").encode(),
        f"```yaml\n{TEXT}```\n".replace(": ", ":\xa0").replace("\n  ", "\n\t").encode(),
        f"---\n{TEXT}\nmodel:\nmore_sources: null\n".encode(),
    ],
    ids=["BOM", "UTF-16", "CRLF", "key case", "value case", "numbers", "tabs", "pasted", "blank"],
)
def test_files_as_people_save_them(tmp_path, quad, content):
    (tmp_path / "lens.yaml").write_bytes(content)
    lens = freeform.read(tmp_path / "lens.yaml")
    assert (lens.z_lens, lens.images, lens.perturbers) == (0.311, quad.images, quad.perturbers)
    assert [lens.sources[0].ends(delay) for delay in lens.delays] == [(0, 1), (0, 3)]


@pytest.mark.parametrize("name", ["010", "no", "1e3", "2027-01-04", "<b>$x$", "透镜"])
def test_names_stay_as_typed(lens_file, name):
    assert freeform.read(lens_file("PG1115+080", name)).name == name


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("z_lens", "z_lense", "line 4: z_lense: unknown key; did you mean z_lens?"),
        ("z_lens: 0.311", "", "z_lens: is missing"),
        ("z_lens: 0.311", "z_lens:", "line 4: z_lens: has no value"),
        ("z_source", "Z_LENS", "line 5: Z_LENS: is given twice (first on line 4)"),
        ("1.722", "0.2", "line 5: z_source: must be above z_lens"),
        ("-0.947", "nan", "line 8: images#2.x: must be a finite number"),
        ("-0.947", ".nan", "images#2.x: must be a plain number"),
        ("-0.947", "-0,947", "write a point, not a comma"),
        ("x: -0.947", "x:-0.947", "a space after the colon"),
        ("parity: saddle", "parity: sadle", "images#3.parity: 'sadle' is not known; did you mean"),
        ("name: A2", "name: A1", "images#3.name: A1 is used twice"),
        ("-1.096, y: -0.232", "-0.947, y: -0.69", "images#3: A1 and A2 are at the same place"),
        ("to: B", "to: D", "line 13: delays#2.to: no image is named D; choose from C, A1, A2, B"),
        ("-1.096, y: -0.232", "0, y: 0", "images#3: is at (0, 0); measure positions from the lens"),
        ("to: B", "to: C", "from and to are both C"),
        ("to: B", "to: A1", "C and A1 have a delay already"),
        ("sigma: 1.1", "sigma: 1.1, within: 1", "delays#1: give either sigma"),
        ("sigma: 1.1", "sigma: 0", "delays#1.sigma: must be greater"),
        ("[0, 3]", "[3, 0]", "theta_E: the lower limit comes first"),
        ("9.2, y: -3.9", "0.381, y: 1.344", "perturbers#1: lies on image C"),
        ("perturbers:", "rp: 9\nperturbers:", "rp: belongs in the model block"),
        ("perturbers:", "imaging: 0\nperturbers:", "imaging: must be a set of key: value pairs"),
        (
            "perturbers:",
            "model: {rp: 31}\nperturbers:",
            "model.rp: must be less than or equal to 30",
        ),
        ("perturbers:", "model: {tile: 1, radius: 3}\nperturbers:", "either tile or radius"),
        ("PG1115+080", '"\\e[2J"', "name: must be one line"),
        ("name: PG", "My lens\nname: PG", "start a title line with #"),
        ("0.311", "!!python/object/apply:os.getpid []", "z_lens: must be a valid number"),
        (TEXT, "# nothing\n", "the file is empty"),
        (TEXT, "- 1\n", "must be a set of key: value pairs"),
        (TEXT, "a: &a [*a]", "too deeply nested"),
        (TEXT, "[" * 5000, "nested too deeply"),
        (TEXT, "#" * 600_000, "too large"),
        (TEXT, "\0", "not plain UTF-8 text"),
    ],
    ids=lambda text: re.sub(r"\W+", " ", text[:24]),
)
def test_faults_are_named(lens_file, old, new, message):
    path = lens_file(old, new)
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        freeform.read(path)
    assert str(caught.value).startswith(str(path))


@settings(max_examples=300)
@given(
    st.integers(200, len(TEXT)), st.integers(0, 30), st.text("{}[]:,-&*?!'\"\t\n 0.ex", max_size=4)
)
def test_a_damaged_file_is_valid_or_refused(tmp_path_factory, start, cut, insert):
    path = tmp_path_factory.getbasetemp() / "damaged.yaml"
    path.write_text(TEXT[:start] + insert + TEXT[start + cut :])
    with contextlib.suppress(InputError):
        lens = freeform.read(path)
        assert lens.z_source > lens.z_lens > 0
        assert len(lens.images) >= 2


def test_priors_take_a_number_or_a_switch(lens_file):
    block = "model: {gradient: off, neighbour: 3, monotonic: Yes, shear: false, h0: 70}"
    used = freeform.read(lens_file(more=block)).model
    assert used == Settings(gradient=None, neighbour=3, monotonic=1, shear=0, H0=(70, 70))


def test_every_setting_is_in_the_manual():
    pages = ROOT / "docs" / "lens-file.md", ROOT / "docs" / "smooth-prior.md"
    manual = "".join(page.read_text(encoding="utf-8") for page in pages)
    assert [key for key in field_keys(Settings) if f"| `{key}` |" not in manual] == []
