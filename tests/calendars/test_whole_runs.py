import holidays
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shelfcast
from shelfcast.data.fiscal import fiscal_periods
from shelfcast.session.arrow import to_arrow
from support import config, ordered, sales

pytestmark = pytest.mark.sail


def forecasts(spark, history, plan=None, **settings):
    settings = config(**{"models": ["drivers"], "backtest": {"folds": 1}} | settings)
    return ordered(shelfcast.run(settings, history, plan, spark=spark).forecasts.toPandas())


def retail_calendar(pattern):
    """The first day of each period. Years end on the Saturday nearest to the end of January."""
    years = pd.date_range("2016-01-01", periods=10, freq=pd.offsets.FY5253(1, False, 5, 1))
    weeks = np.cumsum([0, *pattern[:-1]])
    return pd.DatetimeIndex([end + pd.offsets.Day(1 + 7 * w) for end in years for w in weeks])


@pytest.mark.parametrize("pattern", [(4, 5, 4) * 4, (4, 4, 5) * 4, (4,) * 13], ids=str)
@pytest.mark.parametrize("by_end", [False, True])
def test_fiscal_periods_go_on_through_a_53rd_week(pattern, by_end):
    starts = retail_calendar(pattern).to_numpy("M8[s]")
    labels = starts[1:] - np.timedelta64(1, "D") if by_end else starts[:-1]
    seen = 7 * len(pattern)
    periods = fiscal_periods(labels[:seen], np.diff(starts)[:seen].astype(float))
    first = periods.index(labels[:1])
    assert (periods.labels(first + np.arange(len(labels))) == labels).all()


def test_a_five_week_period_sells_a_quarter_more(spark):
    starts = retail_calendar((4, 4, 5) * 4)[:73]
    weeks = np.diff(starts).astype("m8[W]").astype(int)
    rows = pd.DataFrame({"store": "s", "date": starts[:-1].date, "weeks": weeks})
    rows = rows.merge(pd.DataFrame({"item": list("abcd")}), how="cross")
    rows["units"] = np.random.default_rng(0).poisson(500 * rows["weeks"])
    future = rows["date"] >= starts[-7].date()
    found, truth = forecasts(spark, rows[~future], horizon=6), ordered(rows[future])
    assert found["date"].equals(truth["date"])
    assert_allclose(found["mean"], 500 * truth["weeks"], rtol=0.06)


def test_each_store_has_its_own_regions_holidays(spark):
    rows = sales(2, 5, days=900, start="2023-01-01")
    rows["state"] = rows["store"].map({"s0": "BY", "s1": "HH"})
    for state in ("BY", "HH"):
        listed = holidays.country_holidays("DE", subdiv=state, years=range(2023, 2026))
        rows.loc[(rows["state"] == state) & rows["date"].isin(listed), "units"] = 0
    features = {"holidays": [{"country": "DE", "by": "state"}]}
    found = forecasts(spark, rows, attributes=["state"], features=features)
    corpus_christi = found[found["date"].astype(str) == "2025-06-19"].groupby("store")["mean"].sum()
    assert_allclose(corpus_christi, [0, 300], rtol=0.1)


def test_the_lunch_peak_keeps_its_local_hour_when_the_clocks_change(spark):
    hours = pd.date_range("2024-02-19", "2024-03-29 23:00", freq="h", tz="Europe/Berlin")
    rows = pd.DataFrame({"store": "s", "item": "i", "date": hours})
    rows["units"] = np.random.default_rng(0).poisson(np.where(hours.hour == 12, 200, 20))
    settings = config(96, models=["ets"], timezone="Europe/Berlin", backtest={"folds": 0})
    found = to_arrow(shelfcast.run(settings, rows, spark=spark).forecasts).to_pandas()
    peaks = found.nlargest(4, "mean")["date"].dt.tz_convert("Europe/Berlin")
    assert peaks.dt.hour.tolist() == [12] * 4


def test_a_blank_open_flag_with_no_sales_is_a_closed_day(spark):
    rows = sales(4, 1, days=147).assign(open=1.0)
    sundays = pd.to_datetime(rows["date"]).dt.weekday == 6
    rows.loc[sundays, ["open", "units"]] = 0
    refit = (rows["store"] == "s0") & rows.index.isin(range(110, 140))
    rows.loc[refit, ["open", "units"]] = np.nan, 0
    future = rows.index % 147 >= 140
    found = forecasts(spark, rows[~future], rows[future].drop(columns="units"), known=["open"])
    assert_allclose(found.groupby("store")["mean"].sum(), 124, rtol=0.12)
