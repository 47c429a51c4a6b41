from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from shelfcast.combine.blend import learn_blends
from shelfcast.combine.fold import FELL_BACK


def noise(seed):
    return np.random.default_rng(seed).normal(size=(4, 600, 10))


def live_weights(folds, combine="blend"):
    *backtest, live = folds
    return learn_blends(backtest, "rmsse", combine, [0.5])[-1].weights.of(live, backtest)


def test_weights_lie_between_inverse_variance_and_the_best_model_alone(folds):
    actual = 100 + noise(0)
    sample = folds(actual, actual + noise(1), actual + 2 * noise(2), actual + 30)
    best, second, biased = live_weights(sample)[0]
    assert 0.8 < best < 0.9 and 0.1 < second < 0.2 and biased < 1e-6
    assert_allclose(live_weights(sample, "best_overall")[0], [1, 0, 0], atol=1e-6)


def test_each_series_can_pick_its_best_and_a_fallback_never_counts(folds):
    actual, odd = 100 + noise(0), np.arange(600)[:, None] % 2
    sample = folds(actual, actual + 5 * odd, actual + 5 * (1 - odd))
    assert_array_equal(live_weights(sample, "best_per_series")[:, 1], odd.ravel())
    sample[-1].forecasts[0].status[0] = FELL_BACK
    assert live_weights(sample)[0].tolist() == [0, 1]
    assert live_weights(sample, "best_per_series")[0].tolist() == [0, 1]


def test_a_folds_weights_and_quantiles_are_blind_to_its_actuals(folds):
    first, middle, last, _ = folds(100 + noise(0), 100 + noise(1), 100 + noise(2))
    flattering = replace(middle, facts=replace(middle.facts, actual=middle.forecasts[0].point))

    def quantiles(backtest, fold):
        blend = learn_blends(backtest, "rmsse", "blend", [0.1, 0.9])[fold]
        weights = blend.weights.of(backtest[fold], backtest)
        return blend.forecast(backtest[fold], weights).quantiles([0.1, 0.9])

    honest, tempted = [first, middle, last], [first, flattering, last]
    assert_array_equal(quantiles(honest, 1), quantiles(tempted, 1))
    assert not np.allclose(quantiles(honest, 2), quantiles(tempted, 2))


def test_one_hard_fold_barely_widens_the_quantiles(folds):
    def width(hardness):
        errors = noise(0) * np.array([1, hardness, 1, 1])[:, None, None]
        *backtest, live = folds(100 + errors, 100 + 0 * errors)
        blend = learn_blends(backtest, "rmsse", "blend", [0.1, 0.9])[-1]
        low, high = blend.forecast(live, np.ones((600, 1))).quantiles([0.1, 0.9])
        return (high - low).mean()

    assert_allclose(width(1), 2 * 1.2816, rtol=0.03)
    assert width(3) < 1.1 * width(1)
