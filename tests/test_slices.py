"""One draw from each of many slices, against closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from freeform.sampling import (
    EmptyPolytopeError,
    Mixture,
    NormalRatios,
    Polytope,
    sample_mixture_slices,
    sample_slices,
)


def simplex(size):
    return Polytope(-np.eye(size), np.zeros(size), np.ones((1, size)), [1])


@settings(max_examples=8)
@given(st.integers(4, 40), st.floats(0.05, 0.9), st.integers(0, 1000))
def test_a_slice_of_a_simplex_is_a_smaller_simplex(size, highest, seed):
    # Most of these values are far out in the tail, where no free chain would ever go.
    values = np.random.default_rng(seed).uniform(0.01, highest, 1000)
    run = sample_slices(simplex(size), 0, values, seed)
    assert run.converged
    np.testing.assert_allclose(run.draws[:, 0], values, atol=1e-12)
    np.testing.assert_allclose(run.draws.sum(axis=1), 1, atol=1e-12)
    shares = run.draws[:, 1:] / (1 - values[:, None])
    assert stats.kstest(shares[:, -1], stats.beta(1, size - 2).cdf).statistic < 0.08


def test_a_weight_follows_the_slice():
    box = Polytope(np.vstack([np.eye(3), -np.eye(3)]), np.full(6, 10))
    values = np.random.default_rng(1).normal(0, 2, 2000)
    run = sample_slices(box, 0, values, 1, NormalRatios([[-50, 100, 0]], [0]))
    assert stats.kstest(100 * run.draws[:, 1] - 50 * values, "norm").statistic < 0.05


def test_a_few_values_are_enough_and_one_outside_is_refused():
    assert sample_slices(simplex(5), 0, np.array([0.3, 0.1]), 1).draws[:, 0] == pytest.approx(
        [0.3, 0.1]
    )
    with pytest.raises(EmptyPolytopeError):
        sample_slices(simplex(5), 0, np.array([0.1, 0.3, 1.2]), 1)


def test_a_mixture_takes_each_draws_own_shares():
    """x = (z0 + family, z0 + z1), with x1 >= 0; the second width doubles z0's."""
    maps = np.array([[[1.0, 0, family], [1, 1, 0]] for family in range(3)])
    sigmas = np.array([[1.0, 1], [2, 1]])
    nothing = NormalRatios(np.empty((0, 2)), ())
    mixture = Mixture(
        maps, np.full((3, 2), 1 / 6), sigmas, np.zeros(2, bool), nothing, np.empty(0, bool),
        np.empty((0, 3, 3)), np.empty(0), np.zeros(3),
    )  # fmt: skip
    random = np.random.default_rng(1)
    values, factors = random.uniform(0.5, 3, 4000), [random.normal(size=(4000, n)) for n in (3, 2)]
    draws, run = sample_mixture_slices(Polytope([[0, -1]], [0]), mixture, 0, values, factors, 1)
    assert run.converged
    np.testing.assert_allclose(draws.x[:, 0], values)

    z0 = values[:, None, None] - np.arange(3)[:, None]
    chances = stats.norm.pdf(z0, 0, sigmas[:, 0]) * stats.norm.cdf(z0)
    chances *= np.exp(factors[0][:, :, None] + factors[1][:, None])
    chances /= chances.sum(axis=(1, 2), keepdims=True)
    taken = chances[np.arange(values.size), *draws.places.T]
    assert taken.mean() == pytest.approx((chances**2).sum(axis=(1, 2)).mean(), abs=0.015)
    assert np.bincount(draws.places[:, 0]) / 4000 == pytest.approx(chances.sum(2).mean(0), abs=0.03)
    z0 = draws.z[:, 0]
    assert (
        stats.kstest(stats.norm.sf(draws.z[:, 1]) / stats.norm.cdf(z0), "uniform").statistic < 0.04
    )
