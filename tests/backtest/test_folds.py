import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from shelfcast.backtest.cutoffs import cutoffs
from shelfcast.combine.fold import FAILED, FITTED
from shelfcast.models.base import Forecast, Model
from support import attempt, panel


@given(st.integers(1, 500), st.integers(1, 200), st.integers(0, 9))
def test_folds_leave_half_the_history(length, horizon, folds):
    cuts = cutoffs(length, horizon, folds)
    assert list(cuts) == sorted(set(cuts)) and cuts[-1] == length - 1
    assert len(cuts) <= folds + 1 and cuts[0] + 1 >= length / 2
    if length >= max(2 * horizon * folds, 4):
        assert np.diff(cuts).tolist() == [horizon] * folds


class Fragile(Model):
    def predict(self, panel):
        if 1 in panel.ids:
            raise ZeroDivisionError("oh no")
        return Forecast(np.array([11, 0, np.nan, 1e9, 11])[panel.ids, None] * np.ones(7))


def test_a_fault_costs_only_the_series_that_caused_it():
    found = attempt(Fragile(), panel(np.random.default_rng(0).poisson(10, (5, 50))))
    assert found.status.tolist() == [FITTED, FAILED, FAILED, FAILED, FITTED]
    assert found.reasons[1:4].tolist() == [
        "ZeroDivisionError: oh no",
        "its forecast was not finite",
        "its forecast was far beyond the history",
    ]
    assert (np.abs(found.point - 10) < 3).all()


def test_whatever_a_model_says_flat_stays_flat_and_sales_stay_above_zero():
    class Gloomy(Model):
        def predict(self, panel):
            return Forecast(np.full((len(panel), 7), -3.0))

    found = attempt(Gloomy(), panel([[7] * 9, [0] * 9, [5, 6, 7] * 3, [5, -6, 7] * 3]))
    assert found.mean[:, 0].tolist() == found.point[:, 0].tolist() == [7, 0, 0, -3]


@pytest.mark.parametrize("sale", [1, 12, 0.37])
def test_no_model_is_surer_of_a_slow_seller_than_its_sales_allow(sale):
    class Sure(Model):
        def predict(self, panel):
            mean = np.array([[0.001], [0.5], [0.001]]) * np.full(7, sale)
            return Forecast(mean, spread=mean / 100)

    every_seventh = sale * (np.arange(140) % 7 == 0)
    found = attempt(Sure(), panel(np.array([every_seventh, every_seventh, every_seventh + sale])))
    by_its_history, by_its_forecast, never_zero = found.spread[:, 0]
    assert by_its_history == pytest.approx(sale * stats.bernoulli(1 / 7).std())
    assert by_its_forecast == pytest.approx(sale * stats.bernoulli(0.5).std())
    assert never_zero == pytest.approx(sale * 0.001 / 100)
