"""The product of many likelihoods, on Gaussians whose answers are known."""

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from freeform.inference.likelihood import Curve, Likelihood
from freeform.inference.pooling import Pool
from freeform.inference.sharing import steepening_nodes
from freeform.lens import Image, Lens
from freeform.settings import Shared

IMAGES = Image("A", 1.5, 0, "min"), Image("B", -0.5, 0, "saddle")
NODES = np.linspace(2, 6.5, 200)
SIGMA = stats.norm.ppf(0.84)


def pool_of(means, sigmas, shared, redshifts=None, response=1, leaning=0):
    """In ln H0. `leaning` has each lens seem to prefer a steep population."""
    steepening = steepening_nodes(shared)
    likelihoods = []
    for mean, sigma in zip(means, sigmas, strict=True):
        logs = -(((NODES[:, None] - mean - response * steepening) / sigma) ** 2) / 2
        table = Curve(NODES[0], NODES[1] - NODES[0], (logs + leaning * steepening)[..., None])
        likelihoods.append(Likelihood(table, table, (0, 9)))
    pairs = redshifts or [(0.5, 2)] * len(means)
    lenses = [Lens(z_lens=near, z_source=far, images=IMAGES) for near, far in pairs]
    return Pool(lenses, likelihoods, shared)


def middle_and_width(H0):
    low, median, high = np.percentile(np.log(H0), [16, 50, 84])
    return median, (high - low) / 2 / SIGMA


@given(
    st.lists(st.tuples(st.floats(3.9, 4.6), st.floats(0.02, 0.15)), min_size=2, max_size=12),
    st.sampled_from(["smooth", "uniform"]),
)
def test_gaussians_multiply_and_the_prior_counts_once(lenses, prior):
    means, sigmas = np.transpose(lenses)
    pool = pool_of(means, sigmas, Shared(prior=prior, mean_slope_sigma=0))
    # A prior that is flat in H0 moves a log-normal up by its variance.
    lift = prior == "uniform"

    def product(these):
        variance = 1 / np.sum(sigmas[these] ** -2)
        return (np.sum(means[these] / sigmas[these] ** 2) + lift) * variance, variance**0.5

    mean, sigma = product(slice(None))
    found = middle_and_width(pool.draw(np.random.default_rng(1)).H0)
    assert found == pytest.approx((mean, sigma), abs=0.03 * sigma)
    for at, without in enumerate(pool.leave_each_out()):
        mean, sigma = product(np.arange(means.size) != at)
        assert np.log(without.H0["median"]) == pytest.approx(mean, abs=0.1 * sigma)
        pull = (product([at])[0] - mean) / np.hypot(sigma, sigmas[at])
        assert without.pull == pytest.approx(pull, abs=0.05, rel=0.02)


@pytest.mark.parametrize("count", [4, 1000])
@pytest.mark.parametrize("response", [1, 0.4])
def test_the_common_error_does_not_fall_with_the_number(count, response):
    pool = pool_of([4.25] * count, [0.16] * count, Shared(), response=response, leaning=2)
    draws, statistical = pool.draw(np.random.default_rng(1)), 0.16 / count**0.5
    whole = np.hypot(statistical, 0.06 * response)
    assert middle_and_width(draws.H0) == pytest.approx((4.25, whole), abs=0.04 * whole)
    assert middle_and_width(draws.H0_statistical) == pytest.approx(
        (4.25, statistical), abs=0.03 * statistical
    )


@pytest.mark.parametrize("common", [0, 0.06])
def test_limits_cut_the_joint_H0(common):
    pool = pool_of([np.log(70)] * 4, [0.16] * 4, Shared(H0=(72, 90), mean_slope_sigma=common))
    H0, sigma = pool.draw(np.random.default_rng(1)).H0, np.hypot(0.08, common)
    cut = stats.truncnorm(*np.log([72 / 70, 90 / 70]) / sigma, np.log(70), sigma)
    assert 72 <= H0.min() < H0.max() <= 90
    assert stats.kstest(np.log(H0), cut.cdf).statistic < 0.025


def test_redshifts_measure_Om():
    def distance(Om, near, far):
        universe = FlatLambdaCDM(70, Om)
        to_lens, to_source = universe.comoving_distance([near, far]).value
        return to_lens * to_source / (to_source - to_lens)

    redshifts = [(0.1, 3), (0.5, 2), (1, 1.5), (2, 2.5)]
    means = [np.log(70 * distance(0.27, *z) / distance(0.4, *z)) for z in redshifts]
    rates = [np.log(distance(0.41, *z) / distance(0.39, *z)) / 0.02 for z in redshifts]
    error = 0.005 / (2 * np.std(rates))
    shared = Shared(Om=(0.25, 0.55), mean_slope_sigma=0)
    draws = pool_of(means, [0.005] * 4, shared, redshifts).draw(np.random.default_rng(1))
    assert np.median(draws.Om) == pytest.approx(0.4, abs=0.015)
    assert draws.Om.std() == pytest.approx(error, rel=0.1)
    assert np.median(draws.H0) == pytest.approx(70, abs=0.3)


@pytest.mark.parametrize("common", [0, 0.06])
@pytest.mark.parametrize("limits", [(72, 72.5), (100, 120)])
def test_limits_neither_pile_up_draws_nor_make_tension(limits, common):
    means, sigmas = np.log([60, 70, 80]), [0.16] * 3
    pool = pool_of(means, sigmas, Shared(H0=limits, mean_slope_sigma=common))
    H0, sigma = pool.draw(np.random.default_rng(1)).H0, np.hypot(0.16 / 3**0.5, common)
    cut = stats.truncnorm(*(np.log(limits) - means.mean()) / sigma, means.mean(), sigma)
    assert stats.kstest(np.log(H0), cut.cdf).statistic < 0.07
    pulls = 1.5 * (means - means.mean()) / (0.16 * 1.5**0.5)
    assert [without.pull for without in pool.leave_each_out()] == pytest.approx(pulls, abs=0.05)
