"""Plans whose rows hold for several series, or for a range of days."""

import numpy as np
import pytest

import shelfcast
from shelfcast.data.ahead import Ahead
from support import config, grid, prepared, sales

HISTORY = sales().assign(price=2.0, promo=lambda f: (f.index % 9 == 0) * 1)
HISTORY["kind"] = HISTORY["item"].map({"i0": "tea", "i1": "tea", "i2": "cake"})
SETTINGS = config(price="price", known=["promo"], attributes=["kind"])


def saved(folder, text):
    (folder / "plan.csv").write_text(text)
    return str(folder / "plan.csv")


def planned(spark, plan, column):
    rows, _ = grid(spark, SETTINGS, HISTORY, plan)
    return (
        rows.groupby(["store", "item"])[column].agg(lambda values: values.tolist()[-7:]).to_dict()
    )


@pytest.mark.core
def test_the_narrowest_row_that_gives_a_value_wins(spark, tmp_path):
    plan = saved(
        tmp_path,
        "store,item,kind,date,until,price,promo\n"
        ",,,2024-03-01,2024-03-27,,1\n"
        ",,Tea,2024-03-26,2024-03-30,1.5,\n"
        ",,tea,2024-03-29,,1.4,\n"
        ",i0,,2024-03-27,2024-12-31,1.2,\n"
        "s1,i0,,2024-03-27,,1.0,0\n"
        "s1,new,tea,2024-03-25,,3,\n",
    )
    prices, promos = (planned(spark, plan, name) for name in ("price", "promo"))
    assert prices["s0", "i2"] == [2] * 7
    assert prices["s0", "i1"] == [2, 1.5, 1.5, 1.5, 1.4, 1.5, 2]
    assert prices["s1", "i0"] == [2, 1.5, 1.0, 1.2, 1.2, 1.2, 1.2]
    assert prices["s1", "new"][:2] == [3, 1.5]
    assert (promos["s0", "i0"], promos["s1", "i0"]) == (
        [1, 1, 1, 0, 0, 0, 0],
        [1, 1, 0, 0, 0, 0, 0],
    )


def test_a_key_may_be_left_out_and_such_a_row_keeps_no_series_alive(spark, tmp_path):
    plan = saved(tmp_path, "item,date,price,promo\ni2,2024-03-26,1,1\n")
    promos = planned(spark, plan, "promo")
    assert {key for key in promos if any(promos[key])} == {("s0", "i2"), ("s1", "i2")}
    assert not prepared(spark, SETTINGS, HISTORY, plan).series.collect().planned.any()


@pytest.mark.sail
@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("kind,date,price,promo\ncoffee,2024-03-26,1,1\n", "kind=coffee. There is no such series"),
        ("stor,item,date,price,promo\ns0,i0,2024-03-26,1,1\n", "no column 'store'"),
        (
            "item,date,price,promo\ni0,2024-03-26,1,1\ni0,2024-03-26,2,1\n",
            "name the store",
        ),
        ("item,date,untill,price,promo\ni0,2024-03-26,2024-03-28,1,1\n", "Should that be 'until'"),
        ("item,date,until,price,promo\ni0,,2024-03-28,1,1\n", "no value in column 'date'"),
    ],
)
def test_a_row_that_may_be_a_slip_is_an_error(spark, tmp_path, text, error):
    with pytest.raises(shelfcast.InputError, match=error):
        prepared(spark, SETTINGS, HISTORY, saved(tmp_path, text))


@pytest.mark.sail
def test_features_are_built_from_such_a_plan(spark, tmp_path):
    plan = saved(tmp_path, "kind,date,until,price,promo\ncake,2024-03-26,2024-03-27,1,1\n")
    features = shelfcast.build_features(SETTINGS, HISTORY, plan, spark)
    assert features.where("price = 1").count() == 4


@pytest.mark.parametrize("planned_steps", [0, 7])
def test_frequent_promotions_are_no_weekly_habit_but_closed_sundays_are(planned_steps):
    promos = (np.random.default_rng(0).random((500, 84)) < 0.6) * 1.0
    assert Ahead("number", planned_steps, 0.0).usual_ahead(promos, 28, 7, 7).mean() < 0.002
    six_days = (np.arange(84)[None] % 7 < 6) * 1.0
    assert Ahead("number", planned_steps, 1.0).usual_ahead(six_days, 28, 7, 7).tolist() == [
        [1] * 6 + [0]
    ]
