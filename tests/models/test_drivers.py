import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from shelfcast.models.drivers import kernel
from shelfcast.models.drivers.regression import DYNAMICS
from shelfcast.models.registry import MODELS
from support import WEEK, attempt, panel

PERIODS = 30


def covariance_of_the_level(dynamics):
    drift, swing, carried = dynamics
    t = np.arange(PERIODS)
    return 1e4 + drift * np.minimum.outer(t, t) + swing * carried ** np.abs(t[:, None] - t)


@given(st.integers(0, 1000), st.integers(0, len(DYNAMICS) - 1))
def test_the_filters_agree_with_dense_linear_algebra(seed, which):
    random, dynamics = np.random.default_rng(seed), DYNAMICS[[which]]
    columns = random.normal(size=(PERIODS, 4)).astype(np.float32)
    known = random.random(PERIODS) < 0.8
    noise = np.where(known, random.uniform(0.5, 2, PERIODS), np.inf)[None]
    shared, own, target = columns[:, :2].copy(), columns[:, 2].copy(), columns[:, 3].astype(float)
    level = covariance_of_the_level(dynamics[0])
    covariance = level[known][:, known] + np.diag(noise[0, known])
    solved = np.linalg.solve(covariance, columns[known])

    (whitened,) = kernel.whiten(shared, own[None, None], target[None], noise, dynamics)
    assert_allclose(whitened.T @ whitened, columns[known].T @ solved, atol=1e-3)
    (smoothed,) = kernel.smoothed(target[None], noise, dynamics)
    assert_allclose(smoothed[known], (level[:, known] @ solved[:, 3])[known], atol=1e-3)
    *_, squares, logs = kernel.try_dynamics(target[None], noise, dynamics.T.copy()).ravel()
    assert squares == pytest.approx(target[known] @ solved[:, 3], abs=1e-3)
    assert logs == pytest.approx(np.linalg.slogdet(covariance)[1], abs=1e-3)


def retail(size, series=40, days=200):
    """Promotions that lift by half come with price cuts, at an elasticity of -2."""
    random = np.random.default_rng(0)
    shape = series, days + 14
    promo = (random.random(shape) < 0.15) * 1.0
    price = 3 * np.where(random.random(shape) < 0.1 + 0.5 * promo, 0.75, 1)
    rate = size * WEEK[np.arange(shape[1]) % 7] * 1.5**promo * (price / 3) ** -2
    y = random.poisson(rate[:, :days]).astype(float)
    ahead = {"price": price, "known_0": promo}
    return {"y": y, "ahead": ahead, "price": "p", "known": ["promo"], "horizon": 14}, rate[:, days:]


@pytest.mark.parametrize(("size", "error"), [(50, 0.04), (0.3, 0.2)])
def test_price_promotion_and_weekday_are_told_apart(size, error):
    arguments, truth = retail(size)
    found = attempt(MODELS["drivers"](), panel(**arguments)).mean
    assert np.abs(found / truth - 1).mean() < error
    assert found.sum() / truth.sum() == pytest.approx(1, abs=error / 2)


def test_a_series_that_was_never_promoted_takes_the_others_lift():
    arguments, _ = retail(50)
    arguments["y"][0] = np.random.default_rng(1).poisson(50 * WEEK[np.arange(200) % 7])
    arguments["ahead"]["price"][0] = 3
    arguments["ahead"]["known_0"][0] = np.arange(214) == 203
    found = attempt(MODELS["drivers"](), panel(**arguments)).mean[0]
    assert found[3] / found[10] == pytest.approx(1.5, rel=0.1)


def test_the_unit_of_demand_changes_nothing():
    arguments, _ = retail(5, series=8)
    in_grams = arguments | {"y": arguments["y"] * 1000}
    first, second = (attempt(MODELS["drivers"](), panel(**each)) for each in (arguments, in_grams))
    assert_allclose(second.mean, first.mean * 1000, rtol=1e-3)
