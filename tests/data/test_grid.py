from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shelfcast
from support import config, grid, sales

NAN = np.nan


def table(*rows, columns=("item", "date", "units")):
    return pd.DataFrame(rows, columns=list(columns))


@pytest.mark.parametrize(("gaps", "absent"), [("zero", 0), ("unknown", NAN)])
def test_gaps_are_filled_but_nothing_before_a_launch(spark, gaps, absent):
    history = table(("a", 1, 5), ("a", 3, None), ("a", 4, 6), ("b", 3, 7), ("b", 6, 8))
    rows, _ = grid(spark, config(1, keys=["item"], gaps=gaps), history)
    assert rows["date"].tolist() == [1, 2, 3, 4, 5, 6, 7, 3, 4, 5, 6, 7]
    expected = [5, absent, NAN, 6, absent, absent, NAN, 7, absent, absent, 8, NAN]
    assert_array_equal(rows["units"], expected)


@pytest.mark.parametrize(
    "zone", ["America/Los_Angeles", "Europe/London", "UTC", "Asia/Kolkata", None]
)
def test_no_day_is_lost_when_clocks_change(spark, zone):
    days = pd.date_range("2024-03-01", "2024-11-10", tz=zone)
    history = pd.DataFrame({"date": days[:-14], "units": range(len(days) - 14)})
    rows, _ = grid(spark, config(14, keys=[]), history)
    assert rows["date"].tolist() == days.tolist()
    assert rows["units"].dropna().tolist() == history["units"].tolist()


def test_no_hour_is_lost_when_clocks_change(spark):
    hours = pd.date_range("2024-11-02", periods=60, freq="h", tz="America/Los_Angeles")
    rows, _ = grid(spark, config(2, keys=[]), pd.DataFrame({"date": hours[:-2], "units": 1}))
    assert rows["date"].tolist() == hours.tolist()
    assert rows["units"].dropna().tolist() == [1] * 58


def test_whole_numbers_that_spell_dates_stay_so(spark):
    history = pd.DataFrame({"date": [20240226, 20240227, 20240228], "units": 1})
    rows, _ = grid(spark, config(2, keys=[]), history)
    assert rows["date"].tolist()[-2:] == [20240229, 20240301]


def test_keys_stay_as_typed(spark, tmp_path):
    keys = [
        ("007", "x"),
        ("7", "x"),
        ("1", "11"),
        ("11", "1"),
        ("NA", "null"),
        ("é", "e"),
        ("e", "é"),
    ]
    lines = [f"{store},{item},{day},{i}" for i, (store, item) in enumerate(keys) for day in (1, 2)]
    (path := tmp_path / "sales.csv").write_text("\n".join(["store,item,date,units", *lines]))
    rows, _ = grid(spark, config(1, history=str(path)))
    assert rows.groupby(["store", "item"])["units"].mean().to_dict() == {
        k: i for i, k in enumerate(keys)
    }


def test_transactions_are_summed_and_prices_weighed(spark):
    times = pd.to_datetime(
        [
            "2024-01-01 09:13",
            "2024-01-01 17:40",
            "2024-01-01 17:41",
            "2024-01-02 09:10",
            "2024-01-02 17:55",
        ]
    )
    history = pd.DataFrame({"date": times, "units": [3, 1, -2, 5, 0], "price": [2, 6, 9, 4, 0]})
    rows, _ = grid(spark, config(1, keys=[], price="price", frequency="day"), history)
    assert_array_equal(rows["units"], [2, 5, NAN])
    assert rows["price"].tolist() == [3, 4, 4]
    assert rows["lines"].tolist() == [3, 2, 0]


def test_a_part_week_is_not_a_slump(spark):
    history = sales(1, 1, days=31).assign(units=10)
    rows, inputs = grid(spark, config(1, frequency="week"), history)
    assert_array_equal(rows["units"], [70, 70, 70, 70, NAN])
    assert rows["date"].iloc[-1] == date(2024, 1, 29)
    assert "The last week is incomplete" in inputs.sales.warnings[0]


def test_what_the_plan_lacks_is_filled_by_rule(spark):
    columns = ("item", "date", "units", "price", "promo")
    history = table(("a", 1, 5, 2.0, 0), ("a", 2, 5, None, 0), ("a", 4, 9, 1.5, 1), columns=columns)
    plan = pd.DataFrame({"item": "a", "date": [4, 6, 99], "price": 1.0, "promo": "yes"})
    settings = config(3, keys=["item"], price="price", known=["promo"], season=[1])
    rows, inputs = grid(spark, settings, history, plan)
    assert_allclose(rows["price"], [2, 2, 2, 1.5, 1.875, 1, 1.875])
    assert_array_equal(rows["promo"], [0, 0, 0, 1, 0, 1, 0])
    assert inputs.sales.warnings == ("The plan has 1 row from 4 to 4, before the horizon.",)
    assert "no plan for price, promo" in grid(spark, settings, history)[1].sales.warnings[0]


def test_a_promotion_ends_with_the_history_and_a_rise_does_not(spark):
    prices = {"cut": [3] * 9 + [2], "rise": [3] * 9 + [4], "lasting": [3] * 2 + [2] * 8}
    rows = [(item, t, 5, price) for item in prices for t, price in enumerate(prices[item])]
    history = table(*rows, columns=("item", "date", "units", "price"))
    found, _ = grid(spark, config(2, keys=["item"], price="price", season=[52]), history)
    ahead = found[found["date"] >= 10].groupby("item")["price"].agg(list).to_dict()
    assert ahead == {"cut": [3, 3], "rise": [4, 4], "lasting": [2, 2]}


def test_a_short_plan_is_dated_as_the_history_is_and_a_stray_key_is_named(spark):
    history = sales(days=31).assign(date=lambda f: [f"{day:%d.%m.%Y}" for day in f["date"]])
    history["deal"] = history.index % 9 == 0
    plan = pd.DataFrame({"store": "s0", "item": ["i0", "io"], "date": "02.02.2024", "deal": 1})
    rows, _ = grid(spark, config(known=["deal"]), history, plan)
    assert set(rows[rows["units"].isna() & (rows["deal"] == 1)]["date"]) == {date(2024, 2, 2)}
    warnings = shelfcast.check(config(known=["deal"]), history, plan, spark)["warnings"]
    assert "No sales are known for 1 series, such as store=s0, item=io." in warnings[-1]


def test_stock_outs_are_unknown_and_a_backfill_sees_nothing_later(spark):
    history = table(*[("a", day, 5) for day in range(1, 7)]).assign(
        shelf=[True, False, *[True] * 4]
    )
    rows, _ = grid(spark, config(1, keys=["item"], in_stock="shelf"), history, as_of="4")
    assert_array_equal(rows["units"], [5, NAN, 5, 5, NAN])
    assert rows["lines"].iloc[-1] == 0
