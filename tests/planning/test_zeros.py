import numpy as np
import pytest
from numpy.testing import assert_allclose

from shelfcast.backtest.cutoffs import as_of
from shelfcast.backtest.fitted_model import fit_model
from shelfcast.backtest.folds import Origins
from shelfcast.models.base import Mark
from shelfcast.models.registry import MODELS
from shelfcast.planning.life_cycle import STAGES, LifeCycle
from shelfcast.planning.zeros import screened
from support import WEEK, panel


def demand(series=1, days=300, rate=20, seed=0):
    rates = rate * WEEK[np.arange(days) % 7]
    return np.random.default_rng(seed).poisson(rates, (series, days)).astype(float)


def forecast(name, y, horizon=7, **settings):
    data = panel(y, horizon, (7, 365), features=MODELS[name]().uses_history, **settings)
    live = [data.length - 1]
    return Origins(data, live).run(fit_model(MODELS[name](), data, live)).forecasts[0].mean


def stage(y, **settings):
    return STAGES[LifeCycle(screened(panel(y, seasons=(7, 365), **settings))).stage[0]][0]


@pytest.mark.parametrize("rate", [0.02, 0.2, 1, 5])
def test_chance_zeros_are_left_alone(rate):
    found = screened(panel(demand(200, 700, rate)))
    assert found.hidden.mean() < 0.001


def test_exactly_the_stock_outs_that_ended_are_unknown():
    y = demand()
    y[0, 100:110] = y[0, 120:127] = y[0, 290:] = 0
    found = screened(panel(y))
    assert np.flatnonzero(np.isnan(found.y)).tolist() == [*range(100, 110), *range(120, 127)]
    assert (found.marks[0, 290:] == Mark.SILENT).all()
    assert not screened(panel(y, in_stock="shelf")).hidden.any()


def test_a_fold_inside_a_stock_out_does_not_know_that_it_ends():
    y = demand()
    y[0, 200:230] = 0
    assert (as_of(panel(y), 215).y[0, 200:] == 0).all()


@pytest.mark.parametrize("name", ["ses", "factors", "xgboost"])
def test_a_recent_stock_out_does_not_lower_the_forecast(name):
    clean, emptied = demand(20), demand(20)
    emptied[:4, -24:-3] = 0
    assert forecast(name, emptied)[:4].sum() == pytest.approx(
        forecast(name, clean)[:4].sum(), rel=0.05
    )


def test_nights_are_no_stock_outs():
    hours = np.arange(24 * 60) % 24
    y = demand(days=len(hours)) * ((hours > 8) & (hours < 18))
    assert not screened(panel(y, seasons=(24, 168))).hidden.any()


def test_a_closed_sunday_is_zero_even_for_a_model_with_no_season():
    y = demand(days=294)
    y[0, 6::7] = 0
    found = forecast("ses", y, 14)[0]
    assert (found == 0).tolist() == ([False] * 6 + [True]) * 2


def test_stages_of_life():
    y = demand(days=500)[0]
    assert stage(y) == "active"
    assert stage(np.r_[[np.nan] * 490, y[:10]]) == stage(y * np.nan) == "new"
    assert stage(np.r_[y, [0] * 20]) == stage(0 * y) == "dormant"
    assert stage(np.r_[y, [0] * 90]) == stage(np.r_[y, [np.nan] * 400]) == "ended"
    assert stage(np.r_[y, [np.nan] * 90]) == "active"
    assert stage(np.r_[y, [np.nan] * 400], in_stock="shelf") == "active"


def test_life_cycle_rules_are_their_own_settings():
    silent = np.r_[demand(days=500)[0], [0] * 20]
    assert stage(silent, life_cycle={"ended_after": 14}) == "ended"
    young = np.r_[[np.nan] * 460, silent[:40]]
    assert (stage(young), stage(young, life_cycle={"new_for": 60})) == ("active", "new")


@pytest.mark.parametrize("name", ["croston", "holt_winters"])
def test_an_ended_item_gets_no_phantom_demand(name):
    assert not forecast(name, np.r_[demand()[0], [0] * 90]).any()


def test_a_seasonal_item_comes_back_and_goes_to_sleep_again():
    day = np.arange(1400) % 365
    y = demand(days=1400)[0] * ((day >= 120) & (day < 270))
    assert stage(y[:830]) == "dormant"
    waking = forecast("ses", y[:830], 60)[0]
    assert not waking[:15].any()
    assert_allclose(waking[30:58].mean(), 20, rtol=0.15)
    falling = forecast("ses", y[:980], 60)[0]
    assert falling[:15].all() and not falling[25:].any()


@pytest.mark.parametrize("before", [0, np.nan])
def test_an_item_at_the_end_of_its_second_season_goes_to_sleep(before):
    y = demand(days=730)[0] * (np.arange(730) % 365 >= 305)
    y[:305] = before
    assert not screened(panel(y, seasons=(7, 365))).hidden.any()
    assert not forecast("ses", y, 56).any()


@pytest.mark.parametrize(("sells_every", "zeros"), [(1, 3), (2, 18), (5, 57)])
def test_the_manuals_shortest_stock_outs(sells_every, zeros):
    usual = (np.arange(300) % sells_every == 0) * 1.0
    for length in (zeros - 1, zeros):
        seen = screened(panel(np.r_[usual, 1, np.zeros(length), usual]))
        assert np.isnan(seen.y).sum() == (zeros if length == zeros else 0)
