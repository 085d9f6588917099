import arviz
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from freeform.sampling import (
    EmptyPolytopeError,
    NormalRatios,
    Polytope,
    UnboundedPolytopeError,
    sample,
)
from freeform.sampling.diagnostics import diagnose
from freeform.sampling.feasibility import conflict


def box(axes, low, high):
    """low <= axes @ x <= high."""
    low, high = (np.broadcast_to(end, len(axes)) for end in (low, high))
    return Polytope(np.vstack([axes, -axes]), np.append(high, -low))


def simplex(count):
    return Polytope(-sparse.eye_array(count), np.zeros(count), np.ones(count), [1])


def points(polytope, draws=1000, **options):
    result = sample(polytope, draws, seed=1, **options)
    assert result.converged
    return result.draws.reshape(-1, polytope.variables)


def assert_follows(columns, distribution):
    """Kolmogorov's test on every column, allowing for their number and slight autocorrelation."""
    columns = columns.reshape(len(columns), -1)
    distances = [stats.kstest(column, distribution.cdf).statistic for column in columns.T]
    assert max(distances) < 2.7 / np.sqrt(len(columns))
    assert columns.var() == pytest.approx(distribution.var(), rel=9 / np.sqrt(columns.size))


@pytest.mark.parametrize("count", [1, 2, 60])
def test_cube(count):
    assert_follows(points(box(np.eye(count), 0, 1)), stats.uniform())


@pytest.mark.parametrize("count", [3, 50])
def test_simplex(count):
    x = points(simplex(count))
    assert_allclose(x.sum(axis=1), 1, atol=1e-12)
    assert_follows(x, stats.beta(1, count - 1))


@pytest.mark.parametrize("ratio", [1e6, 1e-6, 1e9])
def test_tilted_needle_and_pancake(ratio):
    axes, sides = stats.ortho_group.rvs(30, random_state=0), np.append(ratio, np.ones(29))
    x = points(box(axes, 5, 5 + sides))
    assert_follows((x @ axes.T - 5) / sides, stats.uniform())


def test_needle_whose_walls_are_all_nearly_parallel():
    turn = stats.ortho_group.rvs(20, size=2, random_state=1)
    squeeze = turn[0] @ np.diag(np.append(1e-6, np.ones(19))) @ turn[1]
    x = points(Polytope(np.vstack([-squeeze, squeeze.sum(axis=0)]), np.append(np.zeros(20), 1)))
    assert_follows(x @ squeeze.T, stats.beta(1, 20))


def test_disc_of_many_walls():
    angles = np.linspace(0, 2 * np.pi, 3000, endpoint=False)
    x = points(Polytope(np.column_stack([np.cos(angles), np.sin(angles)]), np.ones(3000)))
    assert_follows((x**2).sum(axis=1), stats.uniform())


@pytest.mark.parametrize("huge", [1e20, 1e30, 1e99])
def test_a_huge_number_that_stands_for_no_limit(huge):
    cube = box(np.eye(5), 0, 1)
    loose = Polytope(sparse.vstack([cube.A, np.ones((1, 5))]), np.append(cube.b, huge))
    assert_follows(points(loose), stats.uniform())


@given(st.integers(1, 8), st.integers(0, 10**6), st.floats(-5, 5))
def test_any_parallelepiped(count, seed, log_size):
    random = np.random.default_rng(seed)
    axes = random.normal(size=(count, count)) * 10 ** random.uniform(-3, 3, count)
    low, sides = random.normal(size=count), 10 ** (log_size + random.uniform(-1, 1, count))
    x = points(box(axes, low, low + sides), 250)
    assert_follows((x @ axes.T - low) / sides, stats.uniform())


def test_repeated_and_empty_rows_change_nothing():
    A = [[1, 0, 0], [3, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1]]
    x = points(Polytope(A, [5, 3, 1, 0, 0, 1, 0, 2], [[0, 0, 1], [0, 0, 2]], [2, 4]))
    assert_follows(x[:, :2], stats.uniform())
    assert_allclose(x[:, 2], 2)


def test_a_single_point():
    assert_allclose(points(Polytope([[1, 0]], [9], np.eye(2), [1, 2]), 3), [[1, 2]] * 12)


@pytest.mark.parametrize("mean", [0.5, -4.0])
def test_gaussian_weight(mean):
    x = points(box(np.eye(3), 0, 3), weight=NormalRatios([1, 0, 0], -mean))
    assert_follows(x[:, 0], stats.truncnorm(-mean, 3 - mean, loc=mean))
    assert_follows(x[:, 1:], stats.uniform(0, 3))


def test_weight_on_a_ratio():
    # x / h is 2 +- 0.01, so the room for x, and with it the density of h, grows as h.
    weight = NormalRatios([100, -200], 0, divisor=[0, 1], divisor_offset=0)
    x, h = points(box(np.eye(2), [0, 1e-3], [9, 1]), weight=weight).T
    assert_follows(x / h, stats.norm(2, 0.01))
    assert_follows(h, stats.beta(2, 1))


@pytest.mark.parametrize(
    "polytope",
    [
        box(np.eye(3), 1, 0),
        box(np.eye(3), 0, [1, 1, 0]),
        Polytope([[0, 0]], [-1]),
        Polytope(-np.eye(2), [0, 0], [[1, 1]], [-1]),
        Polytope(-np.eye(2), [0, 0], [[1, 1], [1, 1]], [1, 2]),
        Polytope([[1, 0], [-1, 0]], [0, -1]),
    ],
    ids=["crossed", "flat", "constant row", "off the plane", "equalities", "and open"],
)
def test_empty(polytope):
    with pytest.raises(EmptyPolytopeError, match="empty"):
        sample(polytope)


@pytest.mark.parametrize(
    "polytope",
    [
        Polytope(-np.eye(3), np.zeros(3)),
        Polytope(-np.eye(3), np.ones(3)),
        box(np.array([[1.0, 0.3]]), 0, 1),
        Polytope([[1, 0], [-1, 0], [0, 1]], [1, 1, 1]),
        Polytope(np.empty((0, 2)), []),
    ],
    ids=["cone", "shifted cone", "slab", "half slab", "no rows"],
)
def test_unbounded(polytope):
    with pytest.raises(UnboundedPolytopeError, match="unbounded"):
        sample(polytope)


def test_malformed_polytopes():
    with pytest.raises(ValueError, match="2 rows, but b has 3"):
        Polytope(np.eye(2), [1, 1, 1])
    with pytest.raises(ValueError, match="NaN"):
        Polytope(np.eye(2), [1, np.nan])
    with pytest.raises(ValueError, match="columns"):
        Polytope(np.eye(2), [1, 1], [[1, 1, 1]], [1])


def test_conflict_is_minimal():
    # x <= 1, y <= 1 and x + y >= 3 conflict; the other rows are bystanders.
    polytope = Polytope([[1, 0], [1, 0], [0, 1], [0, -1], [-1, -1]], [9, 1, 1, 0, -3])
    assert conflict(polytope, np.arange(5)) == [1, 2, 4]
    assert conflict(box(np.eye(2), 0, 1), np.arange(4)) == []


def test_draws_depend_on_the_seed_alone():
    first, again, other = (
        sample(simplex(40), 300, 3, seed, threads=threads).draws
        for seed, threads in ((1, 1), (1, 3), (2, 1))
    )
    assert first.shape == (3, 300, 40)
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_thins_until_independent_or_says_so():
    assert sample(simplex(100), 250, seed=1).ess_min >= 600
    assert not sample(simplex(100), 250, seed=1, max_thinning=1).converged


def test_diagnostics_match_arviz():
    x = np.random.default_rng(0).standard_exponential((4, 251, 30))
    x[:, 1:] += np.linspace(-0.5, 0.9, 30) * x[:, :-1]
    x[0, :, :5] += 0.5
    x[:, 10] = x[:, 9]
    ess, rhat = diagnose(x)
    series = np.moveaxis(x, -1, 0)
    assert_allclose(ess, [arviz.ess(one) for one in series], rtol=1e-3)
    assert_allclose(rhat, [arviz.rhat(one) for one in series], rtol=1e-4)
