"""Prices and known columns: what fills a period with no row, and what a plan may say."""

from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shelfcast
from shelfcast.data.ahead import quantile_known
from support import config, quick, sales

ROWS = sales(stores=2, items=4, days=147)
DAY = np.arange(len(ROWS)) % 147
PAST, RANDOM = DAY < 140, np.random.default_rng(0).random(len(ROWS))


def split(rows):
    return rows[PAST], rows[~PAST].drop(columns="units")


def test_a_plan_must_have_its_columns_or_say_that_it_does_not(spark):
    history, plan = split(ROWS.assign(promo=RANDOM < 0.2, price=2.0))
    misspelt = plan.rename(columns={"promo": "promotion"})
    with pytest.raises(shelfcast.InputError, match=r"'promo'. Did you mean 'promotion'.*unplanned"):
        shelfcast.check(quick(known=["promo"]), history, misspelt, spark)
    with pytest.raises(shelfcast.InputError, match=r"derive\.deal does not work on the plan"):
        shelfcast.check(quick(known=["deal"], derive={"deal": "promo"}), history, misspelt, spark)
    settings = quick(price="price", known=["promo"], unplanned=["promo"])
    assert not shelfcast.check(settings, history, misspelt, spark)["faults"]


def test_an_unlisted_period_is_not_promoted_and_is_open(seen):
    rows = ROWS.assign(promo=(RANDOM < 0.7) * 1, open=(DAY % 3 == 0) * 1, heat=DAY % 3 + 20)
    history, plan = split(rows.assign(units=rows["units"] * rows["open"]))
    future = seen(history, plan[:0], known=["promo", "open", "heat"]).future
    assert future[["promo", "open", "heat"]].drop_duplicates().to_numpy().tolist() == [[0, 1, 21]]


def test_a_promotion_does_not_run_on_over_days_with_no_row(seen):
    promo = RANDOM < 0.1
    rows = ROWS.assign(promo=promo * 1, price=np.where(promo, 3.0, 4.0))
    sold = PAST & (promo | (DAY % 3 == 0))
    found = seen(rows[sold & ~(promo & (DAY == 0))], price="price", known=["promo"])
    both = found.past.merge(rows, on=["store", "item", "date"], suffixes=("", "_true"))
    assert_array_equal(both["promo"], both["promo_true"])
    assert (both["price"] == both["price_true"]).mean() > 0.99


def test_a_weeks_promotion_and_a_shared_holiday_hold_on_days_with_no_row(seen):
    week = np.arange(len(ROWS)) // 7
    rows = ROWS.assign(promo=(week % 4 == 1) * 1, holiday=(DAY % 20 == 3) * 1)
    absent = (DAY % 7 == 3) & (rows["item"] == "i0")
    found = seen(rows[PAST & ~absent], known=["promo", "holiday"])
    assert_array_equal(found.past[["promo", "holiday"]], rows[PAST][["promo", "holiday"]])


def test_a_few_far_prices_are_held_and_most_stop_the_run(seen):
    history, plan = split(ROWS.assign(price=np.where(DAY % 2, 4.0, 5.0)))
    slipped = plan.assign(price=plan["price"].mask(plan.index < 147, plan["price"] / 10))
    found = seen(history, slipped, price="price")
    assert found.verdicts == {("planned_price", "held near its range")}
    assert_allclose(found.future["price"], [4 / 1.25] * 7 + plan["price"][7:].tolist())
    assert "planned price" in seen(history, plan.assign(price=400), price="price").faults
    assert not seen(history, plan.assign(price=2), price="price").verdicts


def test_an_absurd_last_price_does_not_become_the_regular_one(seen):
    history = ROWS.assign(price=np.where(DAY == 139, 399, 3.99))[PAST]
    found = seen(history, price="price")
    assert found.verdicts == {("absurd_price", "set aside")}
    assert set(found.future["price"]) == {3.99}


@pytest.mark.sail
def test_a_column_that_never_varied_moves_no_forecast(spark):
    history, plan = split(ROWS.assign(display=0))
    settings = quick(known=["display"], models=["elasticity", "xgboost"], totals=[])
    usual, displayed = (
        shelfcast.run(settings, history, plan.assign(display=value), spark=spark)
        for value in (0, 1)
    )
    means = (sorted(each.forecasts.toPandas()["mean"]) for each in (usual, displayed))
    assert_allclose(*means)
    assert "its effect cannot be known" in displayed.summary["warnings"][0]
    assert not usual.summary["audit"]


def test_codes_among_zeros_are_text_and_a_stray_word_among_amounts_is_not(seen):
    history, plan = split(ROWS.assign(holiday=np.where(DAY == 50, "a", "0")))
    found = seen(history, plan.assign(holiday=0), known=["holiday"])
    assert_array_equal(found.past["holiday"] != 0, DAY[PAST] == 50)
    assert not found.future["holiday"].any()
    amounts = history.assign(holiday=np.where(DAY == 50, "oops", DAY / 4)[PAST])
    with pytest.raises(shelfcast.InputError, match="such as 'oops'"):
        seen(amounts, known=["holiday"])


@pytest.mark.sail
def test_without_a_plan_the_backtest_does_not_see_prices(spark):
    promo = RANDOM < 0.2
    rows = ROWS.assign(price=np.where(promo, 3.0, 4.0), units=ROWS["units"] * (1 + 2 * promo))
    history, plan = split(rows)
    settings = quick(price="price", models=["xgboost"], backtest={"folds": 3}, totals=[])
    errors = [
        shelfcast.run(settings, history, each, spark=spark).summary["models"][0]["wape"]
        for each in (plan, None)
    ]
    # Blind to them, a forecast misses two thirds of each promoted day, which is 29% of sales.
    assert errors[0] < 0.18 and errors[1] > 0.29


@pytest.mark.sail
@pytest.mark.full
def test_stock_is_sized_for_an_item_that_is_out_of_stock_now(spark):
    gone = (ROWS.index < 147) & (ROWS["date"] > ROWS["date"].max() - timedelta(21))
    history = ROWS.assign(units=ROWS["units"].mask(gone, 0))
    result = shelfcast.run(quick(lead_time={"periods": 7}, totals=[]), history, spark=spark)
    stock = result.table("lead_times").toPandas().set_index(["store", "item"]).loc["s0", "i0"]
    assert stock["mean"] == pytest.approx(140, rel=0.1) and stock["quantile"] > 140
    (listed,) = result.table("audit").collect()
    assert (listed.item, listed.rule, listed.cells) == ("i0", "out_of_stock_now", 21)
    assert listed.value == pytest.approx(140, rel=0.1)


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("level", [0.1, 0.5, 0.75])
def test_quantiles_of_rows_equal_numpys(level):
    values = np.random.default_rng(1).normal(size=(200, 6))
    values[values > -0.3] = np.nan
    assert_allclose(quantile_known(values, level), np.nanquantile(values, level, axis=1))


@pytest.mark.sail
def test_a_rare_event_that_no_fold_has_is_not_watered_down(spark):
    rows = sales(2, 4, days=207)
    day = rows.groupby(["store", "item"]).cumcount()
    rows["fair"] = np.where(day.isin([20, 51, 82, 113, 144, 203]), "yes", "0")
    rows["units"] *= np.where(rows["fair"] == "yes", 3, 1)
    settings = config(known=["fair"], models=["xgboost", "ets", "seasonal_naive"])
    plan = rows[day >= 200]
    result = shelfcast.run(settings, rows[day < 200], plan.drop(columns="units"), spark=spark)
    found = result.forecasts.toPandas().groupby("date")["mean"].sum()
    assert found.iloc[3] == pytest.approx(rows[day == 203]["units"].sum(), rel=0.15)


def test_a_planned_flag_of_ten_is_held_at_one(seen):
    rows = sales(days=91).assign(promo=lambda f: (f.index % 5 == 0) * 1)
    future = rows["date"].astype(str) > "2024-03-24"
    rows.loc[85, "promo"] = 10
    found = seen(rows[~future], rows[future].drop(columns="units"), known=["promo"])
    assert found.verdicts == {("planned_value", "held near its range")}
    assert found.future["promo"].tolist() == rows[future]["promo"].clip(upper=1).tolist()
