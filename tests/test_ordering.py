"""Inferred parities and orders, against lenstronomy's lenses and published ones."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import odd_lenses
import pytest
from conftest import EXAMPLES
from hypothesis import given
from hypothesis import strategies as st

import freeform
from freeform.constraints.topology import parity_conflict
from freeform.lens import Delay, Image, Lens
from freeform.ordering import ordered
from freeform.ordering.by_position import arrivals
from freeform.schema import FieldError

CROSS = {"A": 1.2, "B": -1.2, "C": 0.9j, "D": -0.9j}
"""By symmetry A and B are minima that arrive together, and C and D saddles that do."""
RING = {"A": 1, "B": -1, "C": 1j, "D": -1j}
IN_A_ROW = {"A": 3, "B": 2, "C": 1.2, "D": 0.7}


def lens_of(places, *delays, **more):
    images = [Image(name, complex(z).real, complex(z).imag, "max") for name, z in places.items()]
    return Lens(z_lens=0.5, z_source=2, images=images, delays=delays, **more)


def infer(lens, index=0, **parities):
    images = [replace(i, parity=parities.get(i.name, "max")) for i in lens.sources[index].images]
    is_blank = [image.name not in parities for image in images]
    return ordered(lens.with_source(index, images=tuple(images)), index, is_blank)


def answer(lens, **parities):
    """Names in order of arrival, with minima in capitals and maxima starred; and if it is sure."""
    found, _ = infer(lens, **parities)
    spell = {"min": str.upper, "saddle": str.lower, "max": "{}*".format}
    return "".join(spell[i.parity](i.name) for i in found.images), found.model.arrival_order


def attempt(lens):
    """The lens and its notes, or else None and the question."""
    try:
        return infer(lens)
    except FieldError as error:
        return None, error.cause


def refusal(lens, location, **parities):
    with pytest.raises(FieldError) as caught:
        infer(lens, **parities)
    assert caught.value.location == (location,)
    return caught.value.cause


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*/*.yaml")), ids=lambda path: path.stem)
def test_real_lenses_come_back_from_a_shuffle(path):
    lens, rng = freeform.read(path), np.random.default_rng(0)
    for index, source in enumerate(lens.sources):
        found, notes = infer(odd_lenses.hidden(lens, rng, index), index)
        assert set(found.sources[index].images) == set(source.images)
        assert found == lens or "arrival_order is false" in notes[-1]
    reversed_delays = tuple(replace(delay, days=-delay.days) for delay in lens.delays)
    assert "every sign reversed" in refusal(replace(lens, delays=reversed_delays), "delays")


@pytest.mark.parametrize("kind", odd_lenses.KINDS)
def test_mocks_are_mostly_settled_and_never_wrong(kind):
    rng, answered = np.random.default_rng(0), 0
    for seed in range(100, 103 if kind == "six images" else 108):
        truth, days = odd_lenses.make(kind, seed)
        for lens in (truth, odd_lenses.with_delays(truth, days, rng)):
            found, said = attempt(odd_lenses.hidden(lens, rng))
            if found is None:
                assert "more than one choice" in said
                continue
            assert set(found.images) == set(truth.images)
            assert found.images == truth.images or not found.model.arrival_order
            answered += 1
    assert answered >= {"naked cusp": 2, "quad less one": 4, "six images": 5}.get(kind, 13)


@given(
    st.sampled_from(["double", "quad", "satellite", "naked cusp", "quad and maximum"]),
    st.integers(0, 1000),
    st.floats(0, 7),
    st.floats(0.2, 30),
    st.booleans(),
)
def test_no_answer_depends_on_the_listing_or_the_frame(kind, seed, angle, scale, is_mirrored):
    def moved(body, **more):
        z = complex(body.x, -body.y if is_mirrored else body.y) * scale * np.exp(1j * angle)
        return replace(body, x=z.real, y=z.imag, **more)

    rng = np.random.default_rng(seed)
    lens = odd_lenses.with_delays(*odd_lenses.make(kind, seed), rng, least=3, kept=0.5)
    bodies = [moved(b, theta_E=(0, b.theta_E[1] * scale)) for b in lens.perturbers]
    other = replace(lens, images=tuple(map(moved, lens.images)), perturbers=bodies)
    assert attempt(odd_lenses.hidden(other, rng))[1] == attempt(lens)[1]


@given(
    st.lists(st.integers(0, 440), min_size=2, max_size=9, unique=True),
    st.lists(st.integers(-50, 50), max_size=3),
)
def test_any_points_give_a_possible_lens_or_a_question(cells, days):
    places = {f"i{n}": complex(*divmod(cell, 21)) / 5 - 2 - 2j for n, cell in enumerate(cells)}
    delays = [Delay("i0", name, lag, 1) for name, lag in zip([*places][1:], days, strict=False)]
    found, said = attempt(lens_of(places, *delays))
    assert not parity_conflict(found) if found else "parit" in said


def test_an_order_in_doubt_is_left_open_until_delays_settle_it():
    lens = lens_of(CROSS)
    found, notes = infer(lens)
    assert [image.parity for image in found.images] == ["min", "min", "saddle", "saddle"]
    assert found.model == lens.with_settings(arrival_order=False).model
    assert "judging by their positions." in notes[0]
    vague = Delay("A", "B", -1, 1.5), Delay("C", "D", -1, 1.5)
    assert answer(lens_of(CROSS, *vague)) == ("BAdc", False)
    hard = Delay("A", "B", -1, within=0.99), Delay("C", "D", 1, within=0.99)
    assert answer(lens_of(CROSS, *hard)) == ("BAcd", True)


def test_delays_compare_images_that_no_one_delay_joins():
    delays = Delay("A", "B", 9, 1), Delay("A", "C", 31, 2), Delay("A", "D", 30, 2)
    assert answer(lens_of(CROSS, *delays)) == ("ABdc", False)
    covariance = ((1, 0, 0), (0, 4, 3.99), (0, 3.99, 4))
    assert answer(lens_of(CROSS, *delays, delay_covariance=covariance)) == ("ABdc", True)
    chain = delays[0], Delay("A", "C", 32.1, within=1), Delay("A", "D", 30, within=1)
    assert answer(lens_of(CROSS, *chain)) == ("ABdc", True)


def test_parities_in_doubt_are_asked_for_and_one_parity_or_delay_settles_them():
    cause = refusal(lens_of(RING), "images")
    assert all(f"{name} (min)" in cause and f"{name} (saddle)" in cause for name in RING)
    assert sorted(answer(lens_of(RING), C="min")[0]) == list("CDab")
    found, notes = infer(lens_of(RING, Delay("A", "C", 5, 0.1)))
    assert {image.name for image in found.images[:2]} == {"A", "B"}
    assert "cannot confirm the delays' signs" in notes[1]


def test_the_users_parities_are_kept_even_against_the_positions():
    double = lens_of({"A": 1.7, "B": -0.4})
    assert answer(double, A="saddle") == answer(double, A="saddle", B="min") == ("Ba", True)
    assert "look like A (min), B (saddle)" in infer(double, A="saddle")[1][1]
    timed = replace(double, delays=(Delay("A", "B", 30, 1),))
    assert "first image" in refusal(timed, "delays", A="saddle", B="min")


def test_delays_that_no_reversal_mends_are_told_apart(quad):
    mixed = Delay("C", "A1", -9.9, 1), Delay("C", "B", 18.8, 1)
    cause = refusal(replace(quad, delays=mixed), "delays")
    assert "put A1 before C" in cause
    assert "would not fit either" in cause
    circle = Delay("A", "B", 9, 1), Delay("B", "C", 9, 1), Delay("C", "A", 9, 1)
    assert "contradict each other" in refusal(lens_of(CROSS, *circle), "delays")


def test_a_weak_delay_of_the_wrong_sign_is_overruled_aloud():
    found, notes = infer(lens_of({"A": 1.7, "B": -0.4}, Delay("A", "B", -5, 2)))
    assert found.images[0].name == "A"
    assert "only by 2.5 sigma" in notes[-1]


def test_beyond_any_simple_lens_only_delays_and_topology_count():
    assert "no simple lens" in refusal(lens_of(IN_A_ROW), "images")
    delays = [Delay("C", name, days, 1) for name, days in zip("ADB", (10, 20, 30), strict=True)]
    assert answer(lens_of(IN_A_ROW, *delays)) == ("CAdb", True)
    assert "positions were not used" in infer(lens_of(IN_A_ROW, *delays))[1][1]


def test_an_image_at_the_origin_is_a_maximum_only_in_a_full_set(quad):
    from_C = {
        image.name: z - quad.all_points[0]
        for image, z in zip(quad.images, quad.all_points, strict=True)
    }
    for places in (from_C, {"C": 0, "B": 2}):
        assert "C is at (0, 0)" in refusal(lens_of(places), "images")
    assert answer(lens_of({"E": 0} | CROSS))[0].endswith("E*")


def test_any_two_or_four_points_have_an_order_for_measure(quad):
    order, close = arrivals(quad.all_points[::-1])
    assert (order.tolist(), close) == ([3, 2, 1, 0], [])
    assert arrivals(np.array([*CROSS.values()]))[1] == [(0, 1), (2, 3)]
    assert arrivals(np.array([1, -1.01 + 0j]))[1] == [(0, 1)]
    assert sorted(arrivals(np.array([*IN_A_ROW.values()], complex))[0]) == [0, 1, 2, 3]


def test_it_waits_for_no_slow_import():
    slow = "{'numba', 'scipy.sparse', 'astropy'}"
    code = f"import sys, freeform.ordering; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
