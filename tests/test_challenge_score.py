"""Entries, tables of Fermat differences, scores, their panels, and combined entries."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
from conftest import EXAMPLES
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from freeform.challenge import Entry, Estimate, combine, score
from freeform.challenge.combining import METHODS, combine_in_detail, weighted_mean
from freeform.errors import InputError
from freeform.formats import entry, fermat_table
from freeform.plot.challenge import panels
from freeform.simulate.rungs.rules import classify

SAMPLES = EXAMPLES / "challenge"
CLEAN = "rung1_seed1 77.0 3.5\nrung1_seed2 66.5 7.0\nrung1_seed3 -99 -99\nrung1_overall 71.4 0.7\n"
ENTRY = Entry(
    (("rung1_seed1", 77, 3.5), ("rung1_seed2", 66.5, 7), ("rung1_seed3", None, None)),
    (("rung1_overall", 71.4, 0.7),),
)
FERMAT = "lens,from,to,fermat,error\nrung1_seed1,A,B,-0.125,0.01\nrung1_seed1,A,C,1.5,0.02\n"
NUMBERS = st.floats(1e-9, 1e9)
COMMENTS = st.lists(st.sampled_from([*'\n\r\0\x85\u2028#"', "a 70 3"])).map("".join)


@pytest.fixture
def file(tmp_path):
    def write(text, name="a.h0"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return write


def one_lens(*pairs):
    return [Entry((("a", *pair),), origin=str(at)) for at, pair in enumerate(pairs)]


def truth_text(H0, rung, configurations):
    lenses = [
        {"name": f"rung{rung}_seed{at}", "configuration": kind, "bright_central_image": at == 2}
        for at, kind in enumerate(configurations, 1)
    ]
    return json.dumps({"H0": H0, "rung": rung, "lenses": lenses})


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(" ", "\t").replace("\n", "\t\r\n\r\n"),
        "\ufeffdataID,H0,H0_error\n" + CLEAN.replace(" ", ",") + ",,\n",
        "ID;H0 (km/s/Mpc);error\n" + CLEAN.replace(" ", ";").replace(".", ","),
        "Rung 1 results\n\ndata ID H0 H0 error\n" + CLEAN.upper(),
        "name H0 sigma\n- km/s/Mpc km/s/Mpc\n" + CLEAN.replace("-99", "\u221299.0"),
        CLEAN.replace("\n", "  # checked, 2 times\n").replace("77.0 ", "77.0 +/- "),
        CLEAN.replace(" ", ", "),
        CLEAN.replace(".", ","),
        "error,note,dataID,H0\n3.5,a b,rung1_seed1,77\n7,,rung1_seed2,66.5\n"
        "-99,,rung1_seed3,-99\n.7,,rung1_overall,71.4",
    ],
)
def test_an_entry_reads_the_same_however_it_is_typed(file, text):
    assert entry.read(file(text)) == ENTRY


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rung1_seed1 7O 3\nb 70 3", "line 1, H0: must be a number"),
        ("first 7O 3\nb 70 3", "line 1, H0: must be a number"),
        ("first 70\nb 70 3", "line 1: has 2 fields"),
        ("my first lens 70.1 3\nb 70 3", "line 1: has 5 fields"),
        ("a 70 3\nb failed", "line 2: has 2 fields"),
        ("a 70 0", "line 1, H0_error: must be above 0"),
        ("a 70 -1", "line 1, H0_error: must be above 0"),
        ("a 70 nan", "line 1, H0_error: is no number"),
        ("a 1e999 1", "line 1, H0: must be from"),
        ("a -99 3", "line 1, H0: marks a failure, but"),
        ("a 70 3\nA 71 3", "line 2, dataID: A is also on line 1"),
        ("a,70,5,3,1", "write decimals with a point"),
        ("a 70 3\nTotal 70 3", "line 2, dataID: Total would count as a lens"),
        ("id,H0 (1/Gyr),error\na,0.07,0.003", "line 1, H0: must be in km/s/Mpc"),
        ("# nothing\n", "has no table"),
        pytest.param("a 70 3\n" * 20_001, "over 10,000 rows", id="rows"),
        pytest.param("#" * 2_000_001, "over 2,000,000 bytes", id="bytes"),
    ],
)
def test_a_faulty_entry_is_refused_by_line_and_field(file, text, message):
    with pytest.raises(InputError, match=f"a.h0.*{message}"):
        entry.read(file(text))


def test_a_title_is_never_skipped_in_silence(file, caplog):
    assert entry.read(file("Our best run\n" + CLEAN)) == ENTRY
    assert "line 1: taken for a title (Our best run)" in caplog.text


@given(st.lists(st.tuples(NUMBERS, NUMBERS) | st.just((None, None)), min_size=1), COMMENTS)
def test_an_entry_loses_nothing_in_its_file(tmp_path_factory, pairs, comment):
    made = Entry(tuple((f"lens{at}", *pair) for at, pair in enumerate(pairs)), (), (comment,))
    (path := tmp_path_factory.getbasetemp() / "round.h0").write_text(made.text(), "utf-8")
    assert entry.read(path).lenses == made.lenses
    json.dumps(score(made, 70), allow_nan=False)


def test_an_output_replaces_only_an_entry_that_is_no_input(file):
    old, notes = file(CLEAN), file("my notes\n", "notes.txt")
    entry.check_replaceable(old)
    for path, message in ((old, "also an input"), (notes, "not an entry"), (old / "b", "cannot")):
        with pytest.raises(InputError, match=message):
            combine([old], output=path)
    assert (old.read_text(), notes.read_text()) == (CLEAN, "my notes\n")


@pytest.mark.parametrize(
    "text",
    [
        FERMAT,
        "Our fits\n" + FERMAT.replace(",", ";").replace(".", ",").lower(),
        "# " + FERMAT.replace(",", "  ").upper(),
        "ID\tpair\tdphi (arcsec^2)\tsigma\nrung1_seed1\tab\t-.125\t1e-2\n"
        "rung1_seed1\tA->C\t1.5\t0.02 # good",
    ],
)
def test_a_fermat_table_reads_the_same_however_it_is_typed(file, text):
    assert [row[:-1] for row in fermat_table.read(file(text))] == [
        ("rung1_seed1", "A", "B", -0.125, 0.01, None, None, None, None, ""),
        ("rung1_seed1", "A", "C", 1.5, 0.02, None, None, None, None, ""),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FERMAT + "rung1_seed1,B,A,0.1,0.01", "line 4: rung1_seed1 BA is also on line 2"),
        (FERMAT + "a,B,B,0.1,0.01", "line 4, to: a pair needs two images"),
        (FERMAT + "a,A,B,0.1,0", "line 4, error: must be above 0"),
        (FERMAT.replace("fermat", "fermat (rad^2)"), "line 1, fermat: must be in arcsec"),
        (FERMAT.partition("\n")[2], "line 1: a header above this line"),
        ("lens pair fermat error\na B-A 0.1 0.01", "or B minus A"),
        ("lens pair fermat error delay\na AB 0.1 0.01 3", "delay_error: is missing"),
        ("lens pair fermat error zl zs\na AB 0.1 0.01 2 0.5", "z_source: must be above z_lens"),
        ("lens,pair,fermat,error,dt,dt_err,fit\na,AB,0,11,0,02", "decimals with a point"),
    ],
)
def test_a_faulty_fermat_table_is_refused(file, text, message):
    with pytest.raises(InputError, match=message):
        fermat_table.read(file(text))


def test_a_fermat_table_loses_nothing_in_its_file(tmp_path):
    rows = fermat_table.read(SAMPLES / "fermat.csv")
    rows += [fermat_table.Row("rung1_seed1", "A", "B", 0.0, 1 / 3, fit="#2, 5%")]
    fermat_table.write(rows, tmp_path / "f.csv")
    assert [row[:-1] for row in fermat_table.read(tmp_path / "f.csv")] == [r[:-1] for r in rows]


def test_scores_match_those_worked_by_hand(file, shell):
    status, out, _ = shell("challenge", "score", file(CLEAN), "--truth=70", "--total=16", "--json")
    result = json.loads(out)
    assert (status, result) == (0, score(file(CLEAN), 70, 16))
    expected = {"f": 2 / 16, "chi2": (4 + 0.25) / 2, "P": 0.075, "A": 0.025, "N": 2, "failed": 1}
    assert {key: result[key] for key in expected} == pytest.approx(expected)
    assert not any(result["targets_met"].values())
    assert [result["overall"][key] for key in ("chi2", "P", "A")] == pytest.approx([4, 0.01, 0.02])
    assert result["overall"]["targets_met"] == {"chi2": False, "P": True, "A": False, "all": False}
    assert score(ENTRY, 70)["f"] == 2 / 3


def test_an_entry_with_no_success_has_no_scores(file, shell):
    result = score(path := file("a -99 -99"), 70)
    assert [result[key] for key in ("f", "chi2", "P", "A", "overall")] == [0, *[None] * 4]
    assert "0 of 1" in shell("challenge", "score", path, path, "--truth", 70)[1]


def test_a_folder_gives_each_rung_its_truth_total_and_configurations(file, tmp_path):
    file(truth_text(70, 1, ["cross", "fold", "fold", "double"]), "rung1_open_box/truth.json")
    file(truth_text(50, 2, ["cusp"]), "rung2_open_box/truth.json")
    result = score(ENTRY, tmp_path, by_configuration=True)
    assert (result["total"], result["bright_central_image"]) == (4, ["rung1_seed2"])
    found = {kind: (one["f"], one["chi2"]) for kind, one in result["configurations"].items()}
    assert found == {"cross": (1, 4), "fold": (0.5, 0.25), "double": (0, None)}
    both = score(file(CLEAN + "rung2_seed1 55 5"), tmp_path)
    assert (both["total"], both["H0_true"], both["A"]) == (5, None, pytest.approx(0.05))


def test_configurations_follow_from_positions():
    angles = [0, 90, 180, 270], [-40, 0, 40, 180], [0, 20, 120, 240], [0, 180], [0, 90, 180]
    found = [classify(list(np.exp(1j * np.radians(one)))) for one in angles]
    assert found == ["cross", "cusp", "fold", "double", None]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {"truth": 70, "total": 2}, "has 3 lenses, failures included, but the total is 2"),
        (CLEAN, {"truth": 70, "total": 0}, "total: must be"),
        (CLEAN, {"truth": "-70"}, "truth: must be an H0 above 0"),
        (CLEAN, {"truth": "7O"}, "is no number, and no file"),
        (CLEAN, {"truth": 70, "by_configuration": True}, "H0 alone"),
        (CLEAN, {"truth": 70, "output": "a.h0"}, "must end in"),
        (CLEAN + "rung2_seed1 70 3", {"truth": 70}, "line 5, dataID: rung2 and rung1"),
        (CLEAN + "rung1_seed9 70 3", {"truth": SAMPLES}, "line 5, dataID: rung1_seed9 is not in"),
        (CLEAN + "rung2_overall 70 3", {"truth": SAMPLES}, "line 5, .* that the truth lacks"),
    ],
)
def test_what_cannot_be_scored_is_refused(file, text, options, message):
    with pytest.raises(InputError, match=message):
        score(file(text), **options)


def test_the_panels_show_every_point_and_its_label_as_typed():
    usual = {"f": 1, "chi2": 1, "P": 0.05, "A": 0, "rung": 1}
    far = {"f": 0.5, "chi2": 1e12, "P": 0.9, "A": 50, "rung": 2}
    points = [("_a $\\b$", usual), ("_a $\\b$", far), ("c", usual | {"chi2": None})]
    panels(points, figure := Figure())
    *frames, corner = figure.axes
    texts = [text.get_text() for text in corner.get_legend().get_texts()]
    assert texts == [
        "_a $\\b$",
        "c (no lens scored)",
        "rung 1",
        "rung 2",
        "target",
        "off the scale",
    ]
    assert len(frames) == 6
    for frame in frames:
        marks = [line.get_xydata()[0] for line in frame.lines if line.get_marker() != "None"]
        assert len(marks) >= 2
        assert all(frame.viewLim.contains(*mark) for mark in marks)


def test_scoring_and_combining_import_nothing_slow():
    code = (
        "import sys; from freeform.challenge import combine, score\n"
        "score(combine(sys.argv[1:], 'reject-width'), 70)\n"
        "assert not {'scipy', 'matplotlib', 'astropy', 'numba', 'pydantic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, *SAMPLES.glob("*.h0")], check=True)


def test_the_weighted_mean_leaves_out_failures():
    assert weighted_mean(ENTRY.lenses, "x")[1:] == pytest.approx((74.9, 7 / 5**0.5))
    assert weighted_mean(ENTRY.lenses[2:], "x") == Estimate("x")


def test_average_and_bagging_match_those_worked_by_hand():
    entries = one_lens((66, 2), (74, 4), (None, None))
    assert combine(entries, "direct average").lenses == (("a", 70, 3),)
    assert combine(entries, "Bagging").lenses[0][1:] == pytest.approx((70, math.sqrt(9 + 16 / 2)))


@pytest.mark.parametrize("by", METHODS[2:])
def test_an_outlier_is_rejected_and_sets_no_error(by):
    entries = one_lens((69, 3), (70, 3), (71, 3), (72, 3), (68, 3), (100, 3))
    (lens,) = combine_in_detail(entries, by)[1]["lenses"]
    assert (lens["H0"], lens["rejected"]) == (pytest.approx(70), ["5"])
    assert lens["error"] == pytest.approx(math.sqrt(9 + 2 / 5), rel=0.02)


@pytest.mark.parametrize("by", METHODS)
def test_copies_gain_nothing_and_a_clash_is_not_hidden(by):
    stated = Entry(
        ENTRY.lenses, (("team_overall" if by == "average" else "rung1_overall", 74.9, 5),)
    )
    for copies in (1, 4):
        combined = combine([stated] * copies, by)
        assert combined.lenses == stated.lenses
        assert combined.overall[0][1:] == pytest.approx((74.9, 5))
    clash = combine(one_lens((50, 1), (90, 1)), by).overall[0]
    assert (clash.name, clash.H0) == ("all_overall", 70)
    assert clash.error > 14


def test_an_entrys_bias_does_not_average_down_over_lenses():
    entries = [Entry(tuple((f"l{at}", H0, 1) for at in range(50))) for H0 in (66, 74)]
    assert combine(entries).overall[0].error == pytest.approx(math.sqrt(8 + 9 / 50))


@given(
    st.lists(
        st.dictionaries(
            st.sampled_from(["rung1_seed2", "rung1_seed10", "rung2_seed1", "x"]),
            st.tuples(NUMBERS, NUMBERS) | st.sampled_from([(None, None), (70, 3)]),
            min_size=1,
        ),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(METHODS),
)
def test_a_combination_ignores_order_and_stays_among_its_entries(tables, by):
    lines = [[(name, *pair) for name, pair in table.items()] for table in tables]
    combined = combine([Entry(one) for one in lines], by, draws=100)
    assert combined == combine([Entry(one[::-1]) for one in lines[::-1]], by, draws=100)
    assert {lens.name for lens in combined.lenses} == set().union(*tables)
    for name, H0, error in combined.lenses:
        found = np.array([table[name] for table in tables if table.get(name, [None])[0]])
        assert (H0 is None) == (found.size == 0)
        if H0 is not None:
            assert found[:, 0].min() * 0.999 <= H0 <= found[:, 0].max() * 1.001
            assert error >= found[:, 1].min() * 0.999


def test_the_command_prints_or_saves_the_same_entry(shell, tmp_path):
    command = "challenge", "combine", *SAMPLES.glob("*.h0"), "--by", "reject_median"
    _, printed, _ = shell(*command)
    _, out, _ = shell(*command, "-o", tmp_path / "c.h0", "--json")
    assert (tmp_path / "c.h0").read_text() == printed
    assert json.loads(out)["lenses"][2]["rejected"] == [str(SAMPLES / "hasty.h0")]
    for more, message in (
        (["--by", "baging"], "did you mean bagging"),
        (["--draws", 1], "draws: must be"),
        (["--seed", -1], "seed: must be"),
    ):
        status, _, error = shell(*command, *more)
        assert (status, message in error) == (2, True)
    with pytest.raises(InputError, match="given twice"):
        combine([tmp_path / "c.h0"] * 2)
