import math

import numpy as np
import pytest
from conftest import EXAMPLES
from hypothesis import given
from hypothesis import strategies as st
from test_glass_script import efficiency

import freeform
from freeform.formats import pixelens

QUAD = """object PG1115+080
redshifts 0.311 1.722
pixrad 10
quad
 0.381  1.344
-0.947 -0.690 9.9
-1.096 -0.232 0
 0.722 -0.617 8.9
"""


@pytest.fixture
def read(tmp_path):
    def write_and_read(text):
        (tmp_path / "lens.txt").write_text(text, encoding="utf-8", newline="")
        return freeform.read(tmp_path / "lens.txt")

    return write_and_read


def test_a_quad_has_its_images_delays_and_defaults(read, quad):
    lens = read(QUAD)
    assert list(lens.all_points) == list(quad.all_points)
    assert [image.parity for image in lens.images] == ["min", "min", "saddle", "saddle"]
    assert [(d.from_, d.to, d.days) for d in lens.delays] == [("1", "2", 9.9), ("3", "4", 8.9)]
    model, radii = lens.model, sorted(abs(quad.all_points))
    assert (model.prior, model.Om, model.steepness, model.shear) == ("uniform", 0.3, (0.5, None), 0)
    assert model.radius / 10.5 == pytest.approx((2 * radii[-1] - radii[0]) * 11 / 100, rel=1e-5)


def test_each_keyword_becomes_its_setting(read):
    more = "symm g 14 cosm 0.27 0.73 maprad 2 shear -45 minsteep 0 maxsteep 2 dgcone 60 models 200"
    lens = read(f"{QUAD}{more} random 3 subdiv 3 verbose ptmass 9 -4 1 12")
    model = lens.model
    assert (model.symmetric, model.Om, model.radius, model.shear) == (True, 0.27, 2.1, 0.1)
    assert (model.steepness, model.gradient, model.models, model.seed) == ((0, 2), 60, 200, 3)
    assert pytest.approx([69.84] * 2, abs=0.01) == model.H0
    assert [math.pi * r**2 for r in lens.perturbers[0].theta_E] == pytest.approx([1, 12], rel=1e-4)


@pytest.mark.parametrize("prior", ["uniform", "smooth"])
@pytest.mark.parametrize("angle", [-30, 70])
def test_shear_fills_the_wedge_of_a_mass_in_its_direction(read, angle, prior):
    lens = read(f"object A redshifts 0.5 2 symm pixrad 5 shear {angle} double 1.4 0.2 -0.6 0 0")
    shear = freeform.model(lens, seed=1, prior=prior).shear @ [1, 1j]
    # A point mass stretches images across the line to it, so its shear is -exp(2i angle).
    off = np.angle(-shear * np.exp(-2j * np.radians(angle)), deg=True) / 2
    assert -22.5 <= off.min() < -5 < 5 < off.max() <= 22.5
    assert 0.1 < np.abs(shear).max() <= 0.1 * math.sqrt(2)


def test_after_zlens_sources_have_redshifts_and_units_are_scaled(read):
    text = "object A zlens 0.3 pixrad 6 shear 0 ptmass 20 0 0 50\n"
    lens = read(text + "multi 3 1 9 1 1 -5 0 2 -1 0 3\ndouble 2.5 12 3 -7 -2")
    assert [source.z_source for source in lens.sources] == [1, 2.5]
    assert [image.parity for image in lens.images] == ["min", "saddle", "max"]
    assert lens.all_delays == []
    scale = efficiency(0.3, 1, 0.3)
    assert lens.model.shear == pytest.approx(0.1 * scale, rel=1e-5)
    assert lens.perturbers[0].theta_E[1] ** 2 == pytest.approx(50 * scale / math.pi, rel=1e-4)


def test_objects_share_H0_and_join(tmp_path):
    path = EXAMPLES / "classic" / "doubles.txt"
    joint = freeform.joint(path, rp=5, seed=1)
    assert joint.converged
    assert list(joint.names) == ["HE1104-1805", "Q0957+561"]
    (tmp_path / "fixed").write_text(path.read_text() + "g 13.7")
    assert [lens.model.H0_is_fixed for lens in freeform.read_all(tmp_path / "fixed")] == [True] * 2


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffThe quad of 1997\n" + QUAD.replace("\n", "\r\n\r\n"),
        QUAD.upper().replace("-", "\u2212"),
        QUAD.replace("4\n", "4, # first\n").replace(" -", ",\t-"),
        f"#BEGIN INPUT\n{QUAD}#END INPUT\n#BEGIN MODEL\n" + "0.125\n" * 100_000,
    ],
    ids=["windows", "capitals", "commas", "ensemble"],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == read(QUAD)


@given(st.lists(st.sampled_from([" ", "\n", "\t", " # note\n"]), min_size=20, max_size=20))
def test_line_breaks_mean_nothing(gaps):
    text = "".join(word + gap for word, gap in zip(QUAD.split(), gaps, strict=False))
    assert pixelens.is_input(text)
    assert pixelens.drafts(text, "")[0].data == pixelens.drafts(QUAD, "")[0].data


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "pixrad 10",
            "pixrad 10 kann 0.5\nvdisp 1 200 300",
            "line 3: kann: has no eq.*\n.*4: vdisp",
        ),
        ("pixrad 10", "pixrad 10 cosm 0.3 0", "line 3: cosm: a curved universe has no equivalent"),
        ("pixrad 10", "pixrd 10", "line 3: pixrd: is not a keyword.*did you mean pixrad"),
        ("pixrad 10", "pixrad 50", "line 3: model.rp: must be less than or equal to 30"),
        ("8.9", "1200", "line 4: quad: a delay with one limit has no equivalent"),
        ("8.9", "", "line 8: quad: the file ends too soon"),
        ("8.9", "8.9 1.1", "line 8: 1.1: is one number too many"),
        ("9.9", "9,9", "line 6: quad: needs a number.*decimals with a point"),
        ("quad", "multi 4", "line 6: multi: a parity is 1, 2 or 3"),
        ("redshifts 0.311 1.722", "", "line 4: quad: redshifts or zlens must come first"),
        ("object", "g 14\nobject", "line 1: g: belongs to a lens"),
        ("object PG1115+080", "", "line 2: redshifts: belongs to a lens"),
    ],
)
def test_a_fault_names_its_line(read, old, new, message):
    with pytest.raises(freeform.InputError, match=f"lens.txt, {message}"):
        read(QUAD.replace(old, new))
