"""GLASS scripts: the part of Python that is read, and what each command becomes."""

import math

import numpy as np
import pytest
from astropy import units
from astropy.cosmology import FlatLambdaCDM
from conftest import DATA, EXAMPLES
from hypothesis import given
from hypothesis import strategies as st

import freeform
from freeform.formats.glass.interpreter import Interpreter
from freeform.formats.glass.vocabulary import Refusal

QUAD = (EXAMPLES / "classic" / "pg1115.gls").read_text()
LAST = QUAD.splitlines().index("model(1000)") + 1
"""The line of what a test puts before the models."""


@pytest.fixture
def script(tmp_path):
    def write(old="", new="", more="", after=""):
        assert old in QUAD
        text = QUAD.replace(old, new).replace("model(1000)", f"{more}\nmodel(1000)") + after
        (tmp_path / "lens.gls").write_text(text, encoding="utf-8")
        return tmp_path / "lens.gls"

    return write


def evaluated(text):
    def unknown(name):
        raise Refusal(name)

    python = Interpreter(unknown)
    python.run(text)
    return python.variables


def efficiency(z_lens, z_source, Om):
    sky = FlatLambdaCDM(70, Om)
    return float(1 - sky.comoving_distance(z_lens) / sky.comoving_distance(z_source))


def test_a_script_gives_the_numbers_that_glass_used(script):
    lens, used = freeform.read(script()), freeform.read(DATA / "glass" / "pg1115_rp8.yaml")
    assert (lens.images, lens.delays) == (used.images, used.delays)
    assert lens.model.radius / 8.5 == pytest.approx(used.model.tile, rel=1e-5)
    assert lens.model.shear == pytest.approx(used.model.shear, rel=1e-5)
    same = {"tile": 1, "shear": 0, "seed": 1, "symmetric": False}
    assert lens.model.updated(**same) == used.model.updated(**same)


def test_a_script_gives_the_H0_that_glass_gave(script):
    H0 = freeform.model(freeform.read(script()), models=2000).H0
    assert np.percentile(H0, [16, 50, 84]) == pytest.approx([51.4, 54.8, 60.0], abs=1.3)


def test_the_split_centre_and_the_tile_are_those_that_glass_used(script):
    model = freeform.read(script("pixrad(8)", "pixrad(10); hires(1, 5)")).model
    assert (model.rp, model.sp, model.radius / 10.5) == pytest.approx((10, 5, 0.152093), rel=1e-5)
    assert freeform.read(script(more="maprad(2)")).model.radius == 2 / 8 * 8.5


def test_masses_and_floors_are_scaled_to_the_source(script):
    more = "include_prior('min_kappa'); min_kappa(0.1)\n"
    more += "external_mass(PointMass(3, -4, name='G2'), (1, 9))\n"
    more += "external_mass(PointMass((5, 1)), 2)"
    lens, scale = freeform.read(script(more=more)), efficiency(0.31, 1.722, 0.27)
    first, second = lens.perturbers
    assert (first.kind, first.name, first.x, first.y) == ("point", "G2", 3, -4)
    # GLASS's potential is M ln(r) / pi.
    assert np.square(first.theta_E) == pytest.approx(np.array([1, 9]) * scale / math.pi, rel=1e-5)
    assert second.theta_E == pytest.approx([math.sqrt(2 * scale / math.pi)] * 2, rel=1e-5)
    assert lens.model.positivity == pytest.approx(0.1 * scale, rel=1e-5)


def test_the_hubble_time_and_the_age_give_H0(script):
    H0 = freeform.read(script("hubble_constant(50, 90)", "hubble_time(12, 15)")).model.H0
    expected = (1 / ([15, 12] * units.Gyr)).to_value("km / (s Mpc)")
    assert pytest.approx(expected, rel=1e-4) == H0
    H0 = freeform.read(script("hubble_constant(50, 90)", "universe_age(13.7)")).model.H0
    assert FlatLambdaCDM(H0[0], 0.27).age(0).value == pytest.approx(13.7, rel=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("omega(0.27, 0.73)", "", {"Om": 0.28}),
        ("shear(0.1)", "", {"shear": 0}),
        ("shear(0.1)", "shear(-45)", {"shear_angle": -45, "shear": 0.0745566}),
        ("shear(0.1)", "symm()", {"symmetric": True}),
        ("'J3gradient', ", "", {"gradient": None}),
        (", 'PLsmoothness3'", "", {"neighbour": None}),
        ("'magnification', ", "", {"elongation": None}),
        ("'hubble_constant', ", "", {"H0": (20, 200)}),
        ("'time_delay', ", "", {"arrival_order": False}),
        ("steepness(0, None)", "", {"monotonic": None}),
        ("steepness(0, None)", "steepness(0.5, 2)", {"steepness": (0.5, 2), "monotonic": 1}),
        ("gradient(45)", "gradient(60)", {"gradient": 60}),
        ("smooth(2,", "smooth(3,", {"neighbour": 3}),
        ("A1, 'min', None", "A1, 'min', [-1, 14]", {"arrival_order": False}),
        ("model(1000)", "model(300); model(100)", {"models": 400}),
    ],
)
def test_each_setting_follows_the_script(script, old, new, expected):
    model = freeform.read(script(old, new)).model
    assert {key: getattr(model, key) for key in expected} == expected


def test_delays_are_limits_and_all_of_a_pairs_hold(script):
    lens = freeform.read(script("A2, 'sad', None", "A2, 'sad', 0.5", "delay(A1, C, (-20, -13.3))"))
    spans = {(d.from_, d.to): (d.days - d.within, d.days + d.within) for d in lens.delays}
    assert spans["A1", "A2"] == pytest.approx((0.5, 0.5), abs=0.002)
    assert spans["C", "A1"] == pytest.approx((13.3, 13.55))


def test_a_second_source_shares_the_lens(script):
    lens = freeform.read(script(more="source(3, [2, 0], 'min', [-0.5, 0.1], 'sad', (40, 50))"))
    (second,) = lens.more_sources
    assert (second.z_source, second.delays) == (3, (freeform.Delay("1", "2", 45, within=5),))
    assert lens.model.radius == pytest.approx(2 / 7 * 8.5, rel=1e-5)


@pytest.mark.parametrize(
    ("more", "note"),
    [
        ("maprad(0.5)", "a map that leaves out an image"),
        ("smooth(2, include_central_pixel=True)", "GLASS holds the central tile"),
        ("post_process(len)", "post_process was skipped"),
        ("import my_priors", "the import of my_priors was skipped"),
        ("min_kappa(0.2)", "has no effect, here or in GLASS"),
    ],
)
def test_what_is_approximated_is_named_with_its_line(script, more, note):
    (lens,), _, notes = freeform.convert(script(more=more))
    assert any(one.startswith(f"Line {LAST}: {note}") for one in notes)
    assert lens.model == freeform.read(script()).model


def test_all_that_has_no_equivalent_is_named(script):
    commands = [
        "leier_grid('stars.dat', 3)",
        "post_filter(len)",
        "kann(0.5)",
        "hires(2, 3)",
        "maprad(9, 'kpc')",
        "include_prior('ring_smoothness')",
        "omega(0.3, 0)",
        "delay(C, B, [20, None])",
        "external_mass(PointMass(4, 4))",
        "source(2, (1, 1), 'min', (0, -1), 'sad', None, position=[0, 0, 1])",
    ]
    with pytest.raises(freeform.InputError) as caught:
        freeform.read(script(more="\n".join(commands)))
    faults = str(caught.value).splitlines()
    for line, (command, fault) in enumerate(zip(commands, faults, strict=True), LAST):
        assert f"lens.gls, line {line}: {command.partition('(')[0]}: " in fault
        assert "has no equivalent" in fault


def test_housekeeping_is_skipped(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    more = """
import os, sys, pylab as pl
from glass.exmass import PointMass
try:
    from Cocoa import NSSound
    chime = NSSound.alloc()
except ImportError, error:
    chime = None
folder = os.path.join(os.getcwd(), 'run_%03d' % 7)
if not os.path.exists(folder):
\tos.makedirs(folder)
print 'writing to', folder
print >>sys.stderr, "%s" % (folder,)
setup_log(folder + '/{}.log'.format('a'))
"""
    after = """
if chime and folder: chime.play()
found = []
for one in env().models:
    found.append(one['obj,data'][0][1]['H0'] * 2)
H0_plot(); pl.hist(found); pl.savefig('H0.png')
"""
    assert freeform.read(script(more=more, after=after)) == freeform.read(script())
    assert [path.name for path in tmp_path.iterdir()] == ["lens.gls"]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("import os; os.system('touch made')", "`os.system` is outside"),
        ("from subprocess import call; call(['touch', 'made'])", "calling `call` is outside"),
        ("open('made', 'w')", "open is not defined"),
        ("__import__('os')", "__import__ is not defined"),
        ("try: eval('1')\nexcept: pass", "eval is not defined"),
        ("exec 'x = 1'", "is not valid Python"),
        ("x = ().__class__", "`().__class__` is outside"),
        ("x = '{0.real}'.format(1)", "a format that is not read"),
        ("x = '%999999999d' % 1", "a format that is not read"),
        ("import numpy; numpy.load('x')", "`numpy.load` is outside"),
        ("import numpy; numpy.ndarray(10**12)", "calling `numpy.ndarray` is outside"),
        ("while True: pass", "`while True:` is outside"),
        ("x = [0] * 10**10", "over 20,000 items"),
        ("x = range(10**10)", "over 20,000 items"),
        ("x = 9 ** 9 ** 9", "cannot be evaluated"),
        ("x = [1]; x.append(x); y = x == [2]", "over 20,000 items"),
        ("x = [0 for i in range(999) for j in range(999)]", "steps, which is the limit"),
        ("def f(): f()\nf()", "nested too deeply"),
        ("import time; zlens(time.time())", "depends on time"),
        ("import os; os.path.exists('x') and symm()", "depends on os.path.exists"),
        ("env().omega_matter = 0.3", "setting `env().omega_matter` is outside"),
        ("env().hubble_time(13.7)", "skipped only after model()"),
        ("import sys; x = {}; x[sys.argv[1]] = 5", "depends on sys.argv"),
        ("from mine import z; zlens(z)", "depends on mine.z"),
        ("for i in range(2000): globject('x')", "the limit is 1,000 lenses"),
        ("zlens(0.5)", "a second redshift"),
        ("hubble_time(13)", "holds for all lenses"),
        ("delay(B, C, [20, 30])", "contradicts the order"),
        ("exclude_prior('J3gradiant')", "not among the priors"),
        ("pixrd(9)", "did you mean pixrad?"),
        ("pixrad(8.5)", "pixrad: needs a whole number"),
        ("pixrad(99)", "model.rp: must be less than or equal to 30"),
        ("zlens()", "zlens: missing a required argument"),
        ("zlens(0, 31)", "zlens: too many positional arguments"),
        ("delay(C, (1, 1), 3)", "(1, 1) is not an image"),
        ("delay(C, A1, 20)", "contradicts the delay between the same images"),
        ("source(2, C, 'min', B, 'sad')", "needs a position, a parity, and a delay"),
        ("source(0.2, (1, 1), 'min', (0, -1), 'sad', None)", "z_source: must be above z_lens"),
        ("globject('next')", "this lens has no zlens"),
    ],
)
def test_a_refusal_names_the_line_and_does_nothing(shell, script, more, cause, monkeypatch):
    path = script(more=more)
    monkeypatch.chdir(path.parent)
    status, output, errors = shell("convert", path)
    assert (status, output) == (2, "")
    assert errors.startswith(f"{path}, line {LAST}: ")
    assert cause in errors
    assert list(path.parent.iterdir()) == [path]


def test_a_change_after_the_models_is_refused(script):
    with pytest.raises(freeform.InputError, match="shear: comes after the models"):
        freeform.read(script(after="shear(0.3)\nmodel(10)"))


@pytest.mark.parametrize(
    "text",
    [
        "a = [[1, 2], 'min', [3, 4], 'sad', None]\nx = a[0:1] + a[2:-1:3]",
        "a = [1]; b = a; b += [2]; a.extend((3,)); a[0] = 5; x = a, b",
        "x = []\nfor i, (a, b) in enumerate(zip('abc', [0, 2, 4])):\n"
        "    if not b: continue\n    elif b > 3: break\n    x.append((i, a))\nelse: x = 0",
        "def f(x, y=2, *z): return x * y + len(z)\n"
        "x = [f(x + 1) for x in range(3) if x], f(*[1, 3], 9)",
        "def f(a):\n    def g(): return a\n    return g()\na = 1; x = f(2), f(a=3)",
        "x = 0 or [] or 3, 1 and None, 1 < 2 < 2, 2 in (1, 2), 'a' if '' else 'b'",
        "d = {'A': (1, 2)}; d['B'] = d.get('C', 7); x = sorted(d.items()), sum(i for i in [1, 2])",
        "from math import *; x = 7 / 2, 7 // 2, -7 % 3, 2 ** -1, cos(pi), '%s-%.1f' % ('a', 2)",
        "import numpy as np; a = np.array([[1, 2], [3, 5]]) - [1, 1]\n"
        "x = (0.5 * a[1]).tolist(), isinstance(a, (list, np.ndarray)), np.hypot(3, 4)",
    ],
)
def test_the_subset_means_what_python_means(text):
    expected = {}
    exec(text, expected)
    assert evaluated(text)["x"] == expected["x"]


def _combined(parts):
    signs = st.sampled_from(["+", "-", "*", "/", "//", "%", "<", "==", "and", "or"])
    return st.builds("({} {} {})".format, parts, signs, parts)


@given(st.recursive(st.integers(-9, 9).map(str) | st.just("2.5"), _combined, max_leaves=8))
def test_any_arithmetic_agrees_with_python(expression):
    try:
        expected = eval(expression)
    except ZeroDivisionError:
        with pytest.raises(Refusal, match="ZeroDivisionError"):
            evaluated(expression)
    else:
        assert evaluated(f"x = {expression}")["x"] == expected
