import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from shelfcast.combine.blend import learn_blends

SHAPE = 4, 600, 10
STEPS = np.arange(1, 11)


def live(folds, levels=(0.5,)):
    *backtest, fold = folds
    return learn_blends(backtest, "rmsse", "blend", levels)[-1].model_forecast(fold, 0)


def test_quantiles_find_the_true_width_whatever_the_model_claims(folds):
    deviation = 3 * np.sqrt(STEPS)
    actual = 100 + deviation * np.random.default_rng(0).normal(size=SHAPE)
    low, middle, high = live(folds(actual, 100.0)).quantiles([0.05, 0.5, 0.95])[:, 0]
    assert_allclose(high - low, 2 * 1.645 * deviation, rtol=0.08)
    assert_allclose(middle, 100, atol=0.5)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_quantiles_of_counts_are_near_the_poisson_ones(folds, level):
    rate = np.geomspace(0.05, 50, 600)[:, None] * np.ones(SHAPE)
    actual = np.random.default_rng(0).poisson(rate) * 1.0
    found = live(folds(actual, rate, spread=np.sqrt(rate), whole=True), [level]).quantile(level)
    miss = np.abs(found[:, 0] - stats.poisson.ppf(level, rate[0, :, 0]))
    assert found.min() == 0 and miss.max() <= 1 and miss.mean() < 0.2


@pytest.mark.parametrize("shared", [0, 0.3, 0.8])
def test_sums_and_paths_have_the_variance_of_correlated_errors(folds, shared):
    random = np.random.default_rng(1)
    errors = np.sqrt(shared) * random.normal(size=(4, 600, 1))
    errors = 4 * (errors + np.sqrt(1 - shared) * random.normal(size=SHAPE))
    forecast = live(folds(100 + errors, 100.0, spread=4.0))
    deviation = 4 * np.sqrt(STEPS + shared * STEPS * (STEPS - 1))

    total = forecast.cumulative()
    assert_allclose(total.mean[0], 100 * STEPS)
    assert_allclose(total.quantile(0.9)[0] - 100 * STEPS, 1.2816 * deviation, rtol=0.15)
    paths = forecast.paths(1000)[:, 0]
    assert_allclose(paths.mean(axis=0), 100, atol=0.6)
    assert_allclose(paths.cumsum(axis=1).std(axis=0), deviation, rtol=0.12)


def test_each_series_may_have_a_level_of_its_own(folds):
    forecast = live(folds(100 + np.random.default_rng(2).normal(size=SHAPE), 100.0))
    levels = np.linspace(0.05, 0.95, 600)[:, None]
    assert_allclose(forecast.quantile(levels)[:, :1], 100 + stats.norm.ppf(levels), atol=0.12)
