"""A joint ensemble, against samplers that take all lenses at once."""

import dataclasses

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from conftest import EXAMPLES, RP
from scipy import sparse, stats

import freeform
from freeform.analysis.delays import lags
from freeform.analysis.sightline import Sightline
from freeform.inference.defaults import pose, resolve
from freeform.sampling import Polytope, sample

PERCENTILES = [5, 16, 50, 84, 95]
ONE_POPULATION = {"ellipticity_sigma": 0.1, "multipole_sigma": 0.02, "shear_sigma": 0.08}


def stretched(name, factor=1, hard=False):
    """An example with its delays, and so 1 / H0, multiplied by a factor."""
    lens, kind = freeform.read(EXAMPLES / f"{name}.yaml"), "within" if hard else "sigma"
    delays = [
        freeform.Delay(d.from_, d.to, factor * d.days, **{kind: factor * d.sigma})
        for d in lens.delays
    ]
    return dataclasses.replace(lens, delays=delays)


def stacked(lenses, **settings):
    """As GLASS does it: one polytope, with the lenses' H0 tied together."""
    problems = [pose(resolve(lens.with_settings(**settings))) for lens in lenses]
    parts = [problem.polytope for problem in problems]
    starts = np.cumsum([0, *(part.variables for part in parts)])
    # H0 is each lens's last unknown.
    ties = np.diff(np.eye(starts[-1])[starts[1:] - 1], axis=0)
    whole = Polytope(
        sparse.block_diag([part.A for part in parts]),
        np.concatenate([part.b for part in parts]),
        np.vstack([sparse.block_diag([part.A_eq for part in parts]).toarray(), ties]),
        np.concatenate([*(part.b_eq for part in parts), np.zeros(len(ties))]),
    )
    draws = sample(whole, 1500, seed=1).draws
    return [
        p.posterior(own) for p, own in zip(problems, np.split(draws, starts[1:-1], -1), strict=True)
    ]


def assert_alike(ours, theirs, weights=None, within=0.2):
    """Means, spreads and correlations with H0, of every quantity in both."""
    for key in (ours.keys() & theirs.keys()) - {"amplitude"}:
        found = []
        for posterior, own in ((ours, None), (theirs, weights)):
            H0 = posterior["H0"].ravel()
            values = posterior[key].reshape(H0.size, -1)
            values = values[:, np.ptp(ours[key].reshape(-1, values.shape[1]), axis=0) > 1e-9]
            covariance = np.cov(H0, values.T, aweights=own)
            spread = covariance.diagonal() ** 0.5
            found.append((np.average(values, 0, own), spread[1:], covariance[0, 1:] / spread[0]))
        for mine, other in zip(*found, strict=True):
            assert np.all(np.abs(mine - other) < within * found[1][1]), key


@pytest.mark.parametrize(
    ("factors", "limits"),
    [((1, 1), (20, 200)), ((1, 1, 1), (50, 80)), ((0.55, 2.2), (20, 200))],
    ids=["two", "three, with limits", "far apart"],
)
def test_it_is_the_stacked_polytope(factors, limits):
    names = "pg1115", "he1104", "he0435"
    lenses = [stretched(name, factor, True) for name, factor in zip(names, factors, strict=False)]
    settings = {"prior": "uniform", "rp": RP, "H0": limits}
    joint, truth = (
        freeform.joint(lenses, seed=1, models=2000, **settings),
        stacked(lenses, **settings),
    )
    H0 = truth[0]["H0"]
    assert joint.converged
    assert np.percentile(joint.H0, PERCENTILES) == pytest.approx(
        np.percentile(H0, PERCENTILES), abs=0.15 * H0.std()
    )
    assert np.array_equal(joint.H0, joint.H0_statistical)
    for lens, theirs in zip(lenses, truth, strict=True):
        ensemble = joint[lens.name]
        assert np.array_equal(ensemble.H0, joint.H0)
        assert_alike(ensemble.posterior, theirs)
        days, reach = np.transpose([(delay.days, delay.within) for delay in lens.delays])
        assert np.all(np.abs(ensemble.delays - days) <= reach)
    if factors[0] != 1:
        first, second = (freeform.model(lens, seed=1, **settings).H0 for lens in lenses)
        assert np.percentile(second, 99.9) < np.percentile(first, 0.1)
        assert joint.summary()["tension"] == [lens.name for lens in lenses]


@pytest.mark.parametrize("factors", [(1, 1), (1.35, 1)], ids=["overlapping", "far apart"])
def test_the_smooth_one_is_a_product_of_very_large_ensembles(factors):
    lenses = [stretched(name, k) for name, k in zip(("pg1115", "he1104"), factors, strict=True)]
    settings = {"rp": 3, "seed": 1, **ONE_POPULATION}
    joint = freeform.joint(lenses, mean_slope_sigma=0, models=4000, **settings)
    alone = [freeform.model(lens, models=100_000, **settings) for lens in lenses]
    edges = np.geomspace(20, 200, 121)
    counts = [np.histogram(ensemble.H0, edges)[0] for ensemble in alone]
    below = np.append(0, np.cumsum(counts[0] * counts[1]))
    expected = np.interp(np.divide(PERCENTILES, 100), below / below[-1], edges)
    assert np.percentile(joint.H0, PERCENTILES) == pytest.approx(expected, abs=0.2 * joint.H0.std())
    for ensemble, other in zip(alone, counts[::-1], strict=True):
        weights = other[np.searchsorted(edges, ensemble.H0) - 1]
        assert_alike(joint[ensemble.lens.name].posterior, ensemble.posterior, weights, 0.3)


@pytest.mark.parametrize("prior", ["smooth", "uniform"])
def test_one_lens_is_its_own_ensemble_with_every_error(prior):
    lens = dataclasses.replace(
        stretched("pg1115"), position_sigma=0.005, kappa_ext={"mean": 0.1, "sigma": 0.08}
    )
    settings = {"prior": prior, "rp": RP, "seed": 1, "models": 4000, **ONE_POPULATION}
    joint, alone = (
        freeform.joint(lens, mean_slope_sigma=0, **settings),
        freeform.model(lens, **settings),
    )
    assert joint.members[0].pull is None
    assert_alike(joint[lens.name].posterior, alone.posterior, within=0.15)


@pytest.fixture(scope="module")
def mocks():
    return freeform.make_mocks(12, seed=3, H0=65).lenses


@pytest.fixture(scope="module")
def twelve(mocks):
    return freeform.joint(mocks, seed=1, rp=RP, threads=1)


def test_the_mean_slope_moves_H0_as_the_slope_setting_does(mocks, twelve):
    assert abs(np.median(twelve.H0) - 65) < 2.5 * twelve.H0_statistical.std()
    steeper = freeform.joint(mocks, seed=1, rp=RP, threads=1, slope=1.1, slope_sigma=0.143)
    steepening = np.log(twelve.posterior["mean_slope_factor"].ravel())
    response = np.polyfit(steepening, np.log(twelve.H0), 1)[0]
    assert 1.1**response == pytest.approx(np.median(steeper.H0) / np.median(twelve.H0), abs=0.012)
    assert stats.kstest(steepening / 0.06, "norm").statistic < 0.02
    slopes = np.mean([twelve[name]["slope"][:, 0] for name in twelve.names], axis=0)
    assert np.polyfit(steepening, slopes, 1)[0] == pytest.approx(1, abs=0.2)


def test_smooth_lenses_teach_each_other_that_they_are(mocks, twelve):
    alone = np.mean(
        [np.log(freeform.model(lens, seed=1, rp=RP)["amplitude"][:, 1]) for lens in mocks[1::2]]
    )
    together = np.mean([np.log(twelve[lens.name]["amplitude"][:, 1]) for lens in mocks[1::2]])
    assert twelve.summary()["amplitudes"]["multipole_sigma"]["median"] < 0.006
    assert together < alone - 0.7


def test_a_wrong_lens_is_named_and_kept(mocks, twelve):
    # The delays of the ninth hardly measure H0, which tries the sampler.
    assert twelve.converged
    assert twelve.summary()["tension"] == []
    wrong = [dataclasses.replace(d, days=d.days / 2.2) for d in mocks[1].delays]
    lenses = [mocks[0], dataclasses.replace(mocks[1], delays=wrong), *mocks[2:]]
    summary = freeform.joint(lenses, seed=1, rp=RP, threads=1).summary()
    others = freeform.joint([mocks[0], *mocks[2:]], seed=1, rp=RP, threads=1).summary()
    assert summary["tension"] == [mocks[1].name]
    assert mocks[1].name in summary["notes"][0]
    assert summary["lenses"][1]["pull"] > 3
    assert summary["lenses"][1]["H0_without"] == pytest.approx(others["H0"], rel=0.005)
    assert summary["H0"]["median"] > 1.03 * others["H0"]["median"]


def test_with_Om_free_each_model_fits_in_its_own_universe(mocks):
    joint = freeform.joint(mocks[:3], seed=1, rp=RP, Om="free", models=20)
    Om, ensemble = joint.posterior["Om"].ravel(), joint[mocks[0].name]
    assert 0.05 <= Om.min() < 0.2 < 0.35 < Om.max() <= 0.5
    lens, (lag, *_) = mocks[0], lags(Sightline.of(ensemble))
    np.testing.assert_allclose(lag.days, ensemble.delays[:, 0], rtol=1e-6)
    assert np.abs(lag.days - lens.delays[0].days).max() < 5 * lens.delays[0].sigma
    for H0, own, fermat, days in zip(joint.H0, Om, lag.fermat, lag.days, strict=True):
        near, far = (
            FlatLambdaCDM(H0, own).comoving_distance([lens.z_lens, lens.z_source]).to_value("lyr")
        )
        assert days == pytest.approx(365.25 * near * far / (far - near) * fermat / 206264.806**2)


def test_lenses_with_no_H0_in_common_are_named(monkeypatch):
    # They meet after two or three rungs, as the draws fall, but never after one.
    monkeypatch.setattr("freeform.joint_run._MOST_RUNGS", 1)
    lenses = [stretched("pg1115", 0.5, True), stretched("he1104", 3, True)]
    with pytest.raises(freeform.NoModelError, match=r"no H0 from 20 to 200 fits.*HE1104"):
        freeform.joint(lenses, prior="uniform", rp=RP, seed=1)


def test_a_lens_that_hardly_measures_H0_reaches_its_limit():
    vague = dataclasses.replace(
        stretched("pg1115"),
        delays=[freeform.Delay("C", "B", 18.8, 12)],
        kappa_ext={"mean": 0.1, "sigma": 0.05},
    )
    settings = {"rp": RP, "seed": 1, "models": 4000, **ONE_POPULATION}
    joint, alone = (
        freeform.joint(vague, mean_slope_sigma=0, **settings),
        freeform.model(vague, **settings),
    )
    assert np.percentile(joint.H0, PERCENTILES) == pytest.approx(
        np.percentile(alone.H0, PERCENTILES), rel=0.05
    )
