import copy
import json
import shutil
from dataclasses import replace

import challenge_peer as peer
import frames
import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from freeform import Delay, Image, Lens, challenge
from freeform.challenge import running
from freeform.challenge.methods import bnn, fermat, free_form, power_law, sie
from freeform.challenge.methods.choices import Choices
from freeform.challenge.methods.results import Context
from freeform.challenge.observation import Observation
from freeform.constraints.dispersion import Dispersion
from freeform.cosmology import Distances
from freeform.formats import challenge_folder, entry, fermat_table, observer_sheet
from freeform.formats.fermat_table import Row
from freeform.imaging.sersic import ellipticity_of
from freeform.kinematics import Kinematics
from freeform.mass import sheared
from freeform.workers import Workers

H0 = 70
SCALE = Distances(0.5, 2, 0.27).delay_scale


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """A cross, a cusp, a fold and a double, all isothermal."""
    folder = tmp_path_factory.mktemp("box")
    challenge.make(1, 4, seed=5, H0=H0, profile="isothermal", output=folder, threads=1)
    return folder


@pytest.fixture(scope="module")
def truths(box):
    return json.loads((box / "rung1_open_box/truth.json").read_text())["lenses"]


@pytest.fixture(scope="module")
def observed(box):
    return list(running.observe_all(box, Workers(1)).values())


def applied(method, observations, **choices):
    context = Context(running.settled(method, choices)[1], Workers(1), 1)
    return running.apply(method, {own.lens.name: own for own in observations}, context)[0]


def pull(estimate):
    return abs(estimate.H0 - H0) / estimate.error


def points_of(truth):
    return np.array([complex(image["x"], image["y"]) for image in truth["images"]])


def vector_of(truth):
    mass = truth["mass"]
    shape = ellipticity_of(mass["axis_ratio"], mass["position_angle"])
    values = mass["theta_E"], mass["slope"], shape.real, shape.imag, *truth["shear"]
    return np.pad(values, (0, sheared.SIZE - len(values)))


def test_the_frames_give_the_letters_the_places_and_the_light(observed, truths):
    for (lens, _, light), truth in zip(observed, truths, strict=True):
        true = {image["name"]: image["delay"] for image in truth["images"]}
        days = [true[image.name] for image in lens.images]
        # Only the noise in the delays may swap two letters.
        assert days == pytest.approx(list(true.values()), abs=2 * lens.delays[0].error)
        assert lens.sources[0].points == pytest.approx(points_of(truth), abs=0.008)
        assert light.r_eff == pytest.approx(truth["light"]["r_eff"], rel=0.25)
        assert light.sersic == pytest.approx(truth["light"]["index"], abs=0.8)


@given(st.integers(0, 3), st.integers(0, 1000))
def test_a_lens_is_predicted_to_second_order_from_displaced_images(truths, at, seed):
    truth, vector, points = truths[at], vector_of(truths[at]), points_of(truths[at])
    model, strengths = peer.mass(truth)
    source = truth["source"]["x"], truth["source"]["y"]
    wanted = model.fermat_potential(points.real, points.imag, strengths, *source)
    magnification = model.magnification(points.real, points.imag, strengths)
    assert sheared.predict(vector, points).magnification == pytest.approx(magnification, rel=1e-3)

    moves = np.random.default_rng(seed).normal(0, 0.002, 2 * points.size).view(complex)
    # Find the source's place in the vector from the offsets, which are linear in it.
    offsets = [sheared.predict(vector + step, points + moves).offsets for step in np.eye(10)[8:]]
    first = sheared.predict(vector, points + moves).offsets
    design = (np.array(offsets) - first).view(float).T
    vector[8:] = np.linalg.lstsq(design, (-moves - first).view(float))[0]
    found = sheared.predict(vector, points + moves)
    assert found.offsets == pytest.approx(-moves, abs=4e-4)
    assert np.diff(found.fermat) == pytest.approx(np.diff(wanted), abs=1e-4)


@pytest.mark.parametrize("slope", [0.8, 1.25])
def test_a_power_law_has_the_dispersion_that_galkin_gives(slope, quad):
    block = Kinematics(
        dispersion=250, sigma=10, aperture=(1, 1), seeing=0.6, r_eff=0.9, r_ani=(1, 1)
    )
    given = Dispersion(replace(quad, kinematics=block))
    found = given.speeds(given.of_power_laws(np.array([1.2]), np.array([slope])), 0)
    wanted = frames.power_law_dispersion(1.2, 1 + slope, 0.9, quad.z_lens, quad.z_source, 0.9)
    assert found == pytest.approx(wanted, rel=0.01)


def test_sie_gives_the_closed_form_of_an_isothermal_sphere():
    outer, inner = 1.5, 0.7
    days = SCALE * (outer**2 - inner**2) / 2 / H0
    images = Image("B", outer, 0, "min"), Image("A", -inner, 0, "saddle")
    lens = Lens(z_lens=0.5, z_source=2, images=images, delays=[Delay("A", "B", -days, days / 20)])
    _, found, error = sie.estimate(Observation(lens, np.array([outer, inner]), None), 1e-4)
    assert found == pytest.approx(H0, rel=1e-3)
    # The shape is known only from the fluxes, so it adds to the delay's 5% and kappa_ext's 2.5%.
    assert np.hypot(0.05, 0.025) < error / H0 < 0.15


def test_the_errors_of_sie_hold_for_the_noise_that_it_assumes(observed, truths):
    rng, pulls = np.random.default_rng(1), []
    for own, truth in [*zip(observed, truths, strict=True)] * 16:
        true, sheet = truth["images"], 1 - rng.normal(0, 0.025)
        seen = points_of(truth) + rng.normal(0, 0.02, 2 * len(true)).view(complex)
        images = [
            Image(one["name"], at.real, at.imag, one["parity"])
            for one, at in zip(true, seen, strict=True)
        ]
        days = {one["name"]: one["delay"] * sheet / (1 - truth["kappa_ext"]) for one in true}
        delays = [
            replace(delay, days=rng.normal(days[delay.to] - days["A"], delay.sigma))
            for delay in own.lens.delays
        ]
        fluxes = [one["flux"] * rng.lognormal(0, 0.2) for one in true]
        noisy = own._replace(
            lens=replace(own.lens, images=images, delays=delays), fluxes=np.array(fluxes)
        )
        pulls += [pull(one) for one in applied("sie", [noisy]).lenses.values() if one.H0]
    assert len(pulls) > 40
    assert 0.4 < np.mean(np.square(pulls)) < 2


def test_sie_fails_a_vague_lens_and_weighs_the_rest(observed):
    errors = sorted(one.error for one in applied("sie", observed, cutoff=1000).lenses.values())
    results = applied("sie", observed, cutoff=np.mean(errors[2:]))
    (note,), kept = results.notes.values(), [one for one in results.lenses.values() if one.H0]
    assert "over the cutoff" in note
    values, weights = np.transpose([(one.H0, one.error**-2) for one in kept])
    assert results.overall[1:] == pytest.approx(
        (values @ weights / sum(weights), sum(weights) ** -0.5)
    )


def test_the_power_law_and_its_fermat_differences_match_the_truth(observed, truths, monkeypatch):
    fit, monkey = power_law.power_law_fit.fit(observed[3]), monkeypatch.setattr
    monkey(power_law.power_law_fit, "fit", lambda _: fit)
    (found,) = applied("powerlaw", observed[3:]).lenses.values()
    assert pull(found) < 2.5
    assert 0.025 < found.error / H0 < 0.08

    monkey(fermat, "PSF_ERRORS", (0.01, 0.3))
    results = applied("fermat", observed[3:])
    true = {image["name"]: image["fermat"] for image in truths[3]["images"]}
    sharp, loose = results.fermat
    for row in sharp, loose:
        assert row.fermat == pytest.approx(true["B"] - true["A"], abs=2.5 * row.error)
    assert sharp.error < loose.error
    assert pull(results.overall) < 2.5


def test_the_power_law_finds_a_quad_and_refuses_another_lens_s_arcs(observed):
    cusp, fold = observed[1:3]
    image = cusp.lens.cutout.image
    mixed = replace(cusp.lens.cutout, image=image + 0.05 * fold.lens.cutout.image.T)
    spoilt = cusp._replace(lens=replace(cusp.lens, name="rung1_spoilt", imaging=mixed))
    results = applied("powerlaw", [cusp, spoilt])
    assert pull(results.lenses[cusp.lens.name]) < 2.5
    assert results.lenses["rung1_spoilt"].H0 is None
    assert results.overall[1:] == results.lenses[cusp.lens.name][1:]


def row(lens, to, fermat, error, days, days_error, fit=""):
    return Row(lens, "A", to, fermat, error, days, days_error, 0.5, 2, fit)


def test_the_network_s_prior_holds_the_truth_and_gives_H0(observed, truths):
    for own, truth in zip(observed, truths, strict=True):
        mixture = bnn.prior(own.lens)
        (median,), (error,) = mixture.summarised()
        assert mixture.covariances.shape == (1, 2, 11, 11)
        pulls = (
            median
            - np.append(
                vector_of(truth)[:8],
                [truth["source"]["x"], truth["source"]["y"], truth["light"]["r_eff"]],
            )
        ) / error
        assert np.abs(pulls).max() < 4
    results = applied("bnn", observed)
    assert max(map(pull, results.lenses.values())) < 2.5
    assert np.mean([own.error for own in results.lenses.values()]) < 0.11 * H0


def test_bnn_fails_a_frame_that_is_not_its_lens_s(observed):
    cross, cusp = observed[:2]
    wide = tuple(replace(own, x=3 * own.x) for own in cross.lens.images)
    other = cross._replace(lens=replace(cross.lens, images=wide))
    negative = copy.copy(cusp.lens.imaging)
    object.__setattr__(negative, "image", -negative.image)
    notes = applied("bnn", [other, cusp._replace(lens=replace(cusp.lens, imaging=negative))]).notes
    assert "no lens that the network allows" in notes[cross.lens.name]
    assert "unlike the network's training set" in notes[cusp.lens.name]


def test_fermat_integrates_out_the_delays():
    rows = [row("a", "B", 0.1, 0.01, 8, 1), row("a", "C", -0.3, 0.04, -27, 2)]
    rows.append(row("b", "B", 0.5, 0.1, 45, 1))
    results = fermat.from_rows({"a": rows[:2], "b": rows[2:]}, {"a": None, "b": None}, Choices())
    values, days = np.linspace(20, 120, 1001), np.linspace(-60, 60, 1201)[:, None]
    chances = [
        np.sum(
            stats.norm.pdf(one.delay, days, one.delay_error)
            * stats.norm.pdf(one.fermat, values * days / SCALE, one.error),
            axis=0,
        )
        for one in rows
    ]
    for found, own in ((results.lenses["a"], chances[:2]), (results.overall, chances)):
        below = integrate.cumulative_trapezoid(np.prod(own, axis=0), values, initial=0)
        low, median, high = np.interp([0.16, 0.5, 0.84], below / below[-1], values)
        assert found[1:] == pytest.approx((median, (high - low) / 2), rel=0.01)


@pytest.mark.parametrize(
    ("average", "share", "spread"),
    [("plain", 1.02, 0.0158), ("weighted", 1.008, 0.01265), ("scatter", 1.02, 0.0283)],
)
def test_fermat_averages_a_pair_s_fits_and_adds_kappa_ext(average, share, spread):
    one = row("a", "B", 1, 0.01, SCALE / H0, 1e-3)
    other = Row("a", "B", "A", -1.04, 0.02, -one.delay, 1e-3, 0.5, 2, "other")
    found = fermat.from_rows({"a": [one, other]}, {}, Choices(average=average)).overall
    assert pytest.approx(H0 * share, rel=1e-3) == found.H0
    assert found.error == pytest.approx(H0 * np.hypot(spread, 0.025 * share), rel=0.02)


@pytest.mark.parametrize("days", [(8, 24), (-24, 8), (0, 0), (80, -240)])
def test_fermat_fails_pairs_that_no_H0_fits(days):
    rows = [row("a", "B", 0.1, 0.005, days[0], 0.3), row("a", "C", -0.3, 0.01, days[1], 0.3)]
    results = fermat.from_rows({"a": rows}, {}, Choices())
    assert results.overall.H0 is None
    assert "misses by" in results.notes["a"]


def test_models_at_a_limit_are_no_measurement():
    draws = np.random.default_rng(0).exponential(0.5, 1000)
    assert "limit of H0 = 90" in str(free_form._estimate(90 - draws, "mean"))
    assert free_form._estimate(50 + 10 * draws, "mean")[1:] == pytest.approx((55, 5), rel=0.1)


def test_another_code_s_table_takes_its_delays_from_the_sheets(box, truths, tmp_path, shell):
    rows = []
    for truth in truths:
        true = {image["name"]: image["fermat"] for image in truth["images"]}
        sign = -1 if truth is truths[3] else 1
        pairs = [(to, sign * (true[to] - true["A"])) for to in sorted(true)[1:]]
        rows += [Row(truth["name"], "A", to, value, 0.003) for to, value in pairs]
    fermat_table.write(rows, table := tmp_path / "mine.csv")
    made = challenge.run(box, "fermat", table=table)
    assert max(map(pull, made.lenses[:3])) < 3
    assert made.lenses[3].H0 is None
    assert "check the signs" in made.comments[1]
    status, _, said = shell("challenge", "run", "--method", "fermat", "--table", table)
    assert status == 2
    assert "mine.csv, line 2, delay: is missing, and no folder" in said


def test_the_default_uses_the_frame_and_has_the_common_error(observed):
    results = applied("freeform", observed[3:], rp=5)
    (found,) = results.lenses.values()
    assert not results.notes
    assert pull(found) < 2
    assert 0.06 < found.error / H0 < 0.12
    assert results.overall[1:] == pytest.approx(found[1:], rel=0.12)


def test_the_classic_variants_leave_out_a_lens_with_no_model(observed):
    lens = observed[3].lens
    late = replace(
        lens, name="rung1_late", delays=[replace(lens.delays[0], days=lens.delays[0].days * 50)]
    )
    some, small = [observed[3]._replace(lens=late), *observed[2:]], {"rp": 4, "sp": 1}
    single, cleanest = (applied(f"freeform-{m}", some, **small) for m in ("single", "cleanest"))
    filtered = applied("freeform-filtered", some, **small)
    for results in single, cleanest, filtered:
        assert list(results.notes) == ["rung1_late"]
        assert all(50 < results.lenses[name].H0 < 90 for name in results.successes)
    first, second = (cleanest.lenses[name] for name in cleanest.successes)
    assert first[1:] == second[1:] == pytest.approx(cleanest.overall[1:])
    assert first.error < max(single.lenses[name].error for name in single.successes)
    assert filtered.overall.H0 != first.H0


@pytest.fixture
def flat(box, tmp_path):
    """The double, in the flat layout and with no truth in reach."""
    case, folder = challenge_folder.find(box)[3], tmp_path / "data" / "rung1_seed4"
    shutil.copytree(case.image.parent, folder)
    shutil.copy(case.sheet, folder)
    return folder


def test_the_command_writes_an_entry_with_its_failures(flat, shell, tmp_path):
    blank = shutil.copytree(flat, flat.with_name("rung2_seed1"))
    noise = np.random.default_rng(0).normal(0, 0.002, (99, 99))
    fits.writeto(blank / "lens-image.fits", noise, overwrite=True)
    path = tmp_path / "entry.h0"
    status, out, _ = shell("challenge", "run", flat.parent, "--method", "SIE", "-o", path, "--json")
    written = entry.read(path)
    assert status == 0
    assert [one._asdict() for one in written.lenses] == json.loads(out)["lenses"]
    assert [one.name for one in written.overall] == ["rung1_overall", "rung2_overall"]
    assert pull(written.lenses[0]) < 3
    assert "rung2_seed1\t-99\t-99" in path.read_text()
    assert "rung2_seed1: no lensed quasar" in path.read_text()
    assert shell("challenge", "run", blank, "--method", "sie")[0] == 3


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--method", "powerlow"], "did you mean powerlaw"),
        (["--method", "sie", "--rp", 10], "rp: does not apply to sie"),
        (["--cutoff", 0], "cutoff: must be greater than 0"),
        (["--table", "x.csv"], "table: is for the method fermat"),
        (["-o", f"data/rung1_seed4/{observer_sheet.NAME}"], "is not an entry"),
        (["--method", "sie"], "psf.fits"),
    ],
)
def test_bad_input_is_named(options, complaint, flat, shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (flat / "psf.fits").unlink()
    status, out, said = shell("challenge", "run", "data", *options)
    assert (status, out) == (2, "")
    assert complaint in said


def test_one_command_makes_the_table(tmp_path, shell):
    command = "challenge", "table", tmp_path, "--rungs", 0, "--methods", "sie", "--count", 1
    status, out, _ = shell(*command, "--seed", 2, "--json")
    (own,) = json.loads(out)["entries"]
    assert status == 0
    assert own["A"] == challenge.score(tmp_path / "entries/rung0_sie.h0", tmp_path)["A"]
    assert f"| 0 | `sie` | {own['f']:.2f} |" in (tmp_path / "table.md").read_text()
    assert (tmp_path / "panels.png").read_bytes().startswith(b"\x89PNG")
    again = challenge.table(tmp_path, rungs=[0], methods=["freeform-single"], threads=1)["entries"]
    assert [one["method"] for one in again] == ["freeform-single", "sie"]
    assert again[1] == own
    status, _, said = shell(*command, "--seed", 3)
    assert status == 2
    assert "holds rung 0 already, with another seed" in said
