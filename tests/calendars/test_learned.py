"""What is found in sales, from 1 January 2024, with no calendar named."""

import holidays
import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter
from numpy.testing import assert_allclose

from shelfcast.backtest.cutoffs import learn_calendars
from shelfcast.backtest.fitted_model import fit_model
from shelfcast.backtest.folds import Origins
from shelfcast.calendars.described import findings
from shelfcast.models.registry import MODELS
from support import WEEK, panel

HORIZON = 28


def forecast(lift, until, series=30, seed=0, **settings):
    """The forecast as a share of the truth or, where that is zero, in units. And the calendar."""
    days = pd.date_range("2024-01-01", pd.Timestamp(until) + pd.offsets.Day(HORIZON))
    random = np.random.default_rng(seed)
    shared = np.exp(random.normal(0, 0.03, len(days)))
    truth = 40 * WEEK[days.weekday] * lift(days) * np.ones((series, 1))
    y = random.poisson(truth * shared)[:, :-HORIZON]
    data = panel(y, HORIZON, (7, 365), dated=True, **settings)
    cutoffs = [data.length - 1]
    calendars = learn_calendars(data, cutoffs)
    fitted = fit_model(MODELS["drivers"](), data, cutoffs, calendars=calendars)
    (found,) = Origins(data, cutoffs, None, calendars).run(fitted).forecasts
    future = truth[:, -HORIZON:]
    share = found.mean / np.where(future > 0, future, 1)
    return pd.DataFrame(share, columns=days[-HORIZON:]), findings(calendars[cutoffs[0]], data.task)


def before_easter(days):
    ahead = np.array([(easter(day.year) - day.date()).days for day in days])
    return np.where((ahead >= 1) & (ahead <= 3), 1.8, 1)


def black_friday(days):
    return np.where((days.month == 11) & (days.weekday == 4) & days.day.isin(range(23, 30)), 3, 1)


def month_end(days):
    return np.where(days.is_month_end, 1.5, 1)


@pytest.mark.parametrize(
    ("lift", "until"),
    [(before_easter, "2027-03-10"), (black_friday, "2026-11-10"), (month_end, "2025-02-10")],
)
def test_days_that_move_are_forecast(lift, until):
    share, notes = forecast(lift, until)
    assert_allclose(share.mean(), 1, atol=0.12)
    assert len(notes) == 1


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_found_where_there_is_nothing(seed):
    def season(days):
        return 1 + 0.3 * np.sin(2 * np.pi * days.day_of_year.to_numpy() / 365)

    assert forecast(season, "2026-06-30", seed=seed)[1] == []


def test_one_storm_is_no_event():
    share, notes = forecast(lambda days: np.where(days == "2025-02-12", 0.3, 1), "2026-02-01")
    assert_allclose(share.mean(), 1, atol=0.1)
    assert notes == []


def test_a_countrys_holidays_are_found_and_only_the_stores_that_close_get_zero():
    def closed(days):
        listed = holidays.country_holidays("FR", years=range(2024, 2027))
        return 1 - np.outer(np.arange(30) < 20, [day in listed for day in days])

    share, notes = forecast(closed, "2026-04-30")
    assert "holidays of FR" in notes[0]
    ascension = share["2026-05-14"]
    assert (ascension[:20] == 0).all()
    assert_allclose(ascension[20:], 1, atol=0.15)


def test_a_sunday_that_the_plan_opens_sells_and_a_weekday_that_it_shuts_does_not():
    days = pd.date_range("2024-01-01", "2024-10-28")
    is_open = (days.weekday < 6) | (days.day <= 7)
    is_open &= days != "2024-10-16"
    ahead = {"known_0": np.tile(is_open, (30, 1))}
    share, notes = forecast(lambda _: is_open, "2024-09-30", ahead=ahead, known=["open"])
    assert_allclose(share.mean(), is_open[-HORIZON:], atol=0.1)
    assert notes == ["Nothing sells when 'open' is 0, so the forecast is then zero."]
