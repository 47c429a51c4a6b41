from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from shelfcast.combine.blend import learn
from shelfcast.combine.outcomes import FELL_BACK, Outcomes
from shelfcast.config_file import load
from support import config

CUTOFFS, HORIZON = (70, 80, 90, 100), 10


def outcomes(actual, *means, spread=1.0, whole=False):
    """From arrays (series, origin, step)."""
    mean, facts = (
        np.stack(np.broadcast_arrays(actual, *means)[1:], axis=1),
        np.ones(actual.shape[:2]),
    )
    actual = np.where(np.arange(4)[:, None] < 3, actual, np.nan)
    level = mean[:, 0].mean(axis=-1)
    models = mean, mean, 0 * mean + spread, np.zeros(mean.shape[:3], int)
    series = facts, facts, 0 * facts.astype(int), level, facts, facts < 0, (facts > 0) & whole
    return Outcomes(*models, actual, mean[:, 0], *series)


def learned(sample, **settings):
    return learn(sample, load(config(HORIZON, **settings)), CUTOFFS)


def noise(seed):
    return np.random.default_rng(seed).normal(size=(600, 4, HORIZON))


def test_weights_follow_inverse_variance():
    actual = 100 + noise(0)
    sample = outcomes(actual, actual + noise(1), actual + 2 * noise(2), actual + 30)
    assert_allclose(learned(sample).weights(sample, 3)[0], [0.8, 0.2, 0], atol=0.04)
    assert_allclose(
        learned(sample, combine="best_overall").weights(sample, 3)[0], [1, 0, 0], atol=1e-6
    )


def test_each_series_can_pick_its_best_and_a_fallback_never_counts():
    actual, odd = 100 + noise(0), (np.arange(600) % 2)[:, None, None]
    sample = outcomes(actual, actual + 5 * odd, actual + 5 * (1 - odd))
    picks = learned(sample, combine="best_per_series").weights(sample, 3)
    assert_array_equal(picks[:, 1], odd.ravel())
    sample.status[0, 0] = FELL_BACK
    assert learned(sample).weights(sample, 3)[0].tolist() == [0, 1]


def test_a_folds_weights_and_quantiles_are_blind_to_its_actuals():
    sample = outcomes(100 + noise(0), 100 + noise(1), 100 + noise(2))
    changed = replace(
        sample, actual=np.where(np.arange(4)[:, None] == 1, sample.point[:, 0], sample.actual)
    )
    before, after = (learned(each).forecast(each, 1, 2) for each in (sample, changed))
    assert_array_equal(before[0].point, after[0].point)
    assert_array_equal(before[1], after[1])


def test_quantiles_find_the_true_width_whatever_the_model_claims():
    deviation = 3 * np.sqrt(np.arange(1, HORIZON + 1))
    sample = outcomes(100 + deviation * noise(0), 100.0, spread=1.0)
    low, middle, high = learned(sample, quantiles=[0.05, 0.5, 0.95]).forecast(sample, 3, 0)[1][
        :, 0, 0
    ]
    assert_allclose(high - low, 2 * 1.645 * deviation, rtol=0.08)
    assert_allclose(middle, 100, atol=0.5)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_quantiles_of_counts_are_near_the_poisson_ones(level):
    rate = np.geomspace(0.05, 50, 600)[:, None, None] * np.ones((4, HORIZON))
    sample = outcomes(
        np.random.default_rng(0).poisson(rate) * 1.0,
        rate,
        spread=np.sqrt(rate)[:, None],
        whole=True,
    )
    found = learned(sample, quantiles=[level]).forecast(sample, 3, 0)[1][0, :, 0, 0]
    miss = np.abs(found - stats.poisson.ppf(level, rate[:, 0, 0]))
    assert found.min() == 0 and miss.max() <= 1 and miss.mean() < 0.2
