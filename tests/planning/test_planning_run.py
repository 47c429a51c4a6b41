"""One run with everything that a planner asks for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from openpyxl import load_workbook
from scipy import stats

import shelfcast
from shelfcast.output.export import export
from shelfcast.output.store import open_store
from support import config, delta, ordered, sales

DAYS = pd.date_range("2024-01-01", periods=147).date
FORMULA = "=1+1"


@pytest.fixture(scope="module")
def output(spark, tmp_path_factory):
    rows, random = sales(3, 8, days=147).replace({"s2": FORMULA}), np.random.default_rng(0)
    rows["kind"] = np.where(rows["item"] < "i4", "slow", "fast")
    rows["units"] = random.poisson(np.where(rows["kind"] == "slow", 10, 100))
    rows["days"] = np.where(rows["kind"] == "slow", 7, 3)
    rows.loc[(rows["store"] == "s0") & (rows["date"] == DAYS[138]), "units"] = 0
    rows.loc[(rows["item"] == "i5") & rows["date"].between(DAYS[60], DAYS[79]), "units"] = 0
    future = rows["date"] >= DAYS[140]
    like = {"new": "i7", "heir": "i3"}
    launches = [rows[future & (rows["item"] == like[name])].assign(item=name) for name in like]
    settings = config(
        attributes=["kind", "days"],
        models=["ses"],
        totals=["all", "store", ["store", "kind"]],
        lead_time={"periods": "days", "service_level": 0.9},
        predecessors={"heir": "i0"},
    )
    plan, folder = (
        pd.concat([rows[future], *launches]).drop(columns="units"),
        tmp_path_factory.mktemp("plans"),
    )
    shelfcast.run(settings, rows[~future], plan, folder, spark)
    return folder


def test_stock_outs_and_closures_are_listed_and_ignored(output):
    runs = delta(output, "zero_runs")
    empty, closed = (runs[runs["cause"] == cause] for cause in ("stock_out", "closure"))
    assert empty[["item", "first_period", "periods"]].values.tolist() == [["i5", DAYS[60], 20]] * 3
    assert set(zip(closed["store"], closed["first_period"], strict=True)) == {("s0", DAYS[138])}
    means = delta(output, "forecasts").groupby(["item", "store"])["mean"].mean()
    assert_allclose(means[["i4", "i5", "i6"]], 100, rtol=0.05)


def test_a_new_item_is_like_its_kind_and_an_heir_like_its_predecessor(output):
    found = delta(output, "forecasts").assign(width=lambda f: f["p90"] - f["p10"]).set_index("item")
    assert_allclose(found.loc["new", "mean"], 100, rtol=0.15)
    assert found.loc["new", "width"].min() > 2 * found.loc["i7", "width"].max()
    assert set(found.loc["new", "model"]) == {"similar_series"}
    assert set(delta(output, "series").query("life_cycle == 'new'")["item"]) == {"new"}
    assert sorted(found.loc["heir", "mean"]) == sorted(found.loc["i0", "mean"])


def test_lead_time_demand_is_the_quantile_of_the_sum(output):
    found = delta(output, "lead_times").set_index(["store", "item"])
    forecasts = ordered(delta(output, "forecasts")).groupby(["store", "item"])["mean"]
    for (store, item), row in found.drop(["new", "heir"], level="item").iterrows():
        assert row["mean"] == pytest.approx(
            forecasts.get_group((store, item))[: row["lead_time"]].sum()
        )
        assert row["lead_time"] == (7 if item < "i4" else 3)
        exact = stats.poisson.ppf(0.9, row["mean"]) - row["mean"]
        assert row["safety_stock"] == pytest.approx(exact, rel=0.4)


def test_totals_add_up_and_are_narrower_than_summed_quantiles(output):
    totals, forecasts = delta(output, "totals"), delta(output, "forecasts")
    forecasts["kind"] = np.where(forecasts["item"] < "i4", "slow", "fast")
    for level, by in {"all": [], "store": ["store"], "store, kind": ["store", "kind"]}.items():
        own = totals[totals["level"] == level].set_index([*by, "date"]).sort_index()
        summed = forecasts.groupby([*by, "date"])[["mean", "p90"]].sum()
        assert_allclose(own["mean"], summed["mean"])
        assert ((own["mean"] < own["p90"]) & (own["p90"] < summed["p90"])).all()
        assert own["wape"].between(0.001, 0.2).all()


def test_export_long_and_wide_with_formulas_as_text(spark, output, tmp_path):
    store, live = open_store(spark, output), ordered(delta(output, "forecasts"))
    export(store, tmp_path / "long.parquet", "forecasts", None, None)
    assert ordered(pd.read_parquet(tmp_path / "long.parquet")).equals(live)
    assert export(store, tmp_path / "wide.csv", "forecasts", None, "p90") == 30
    wide = pd.read_csv(tmp_path / "wide.csv")
    assert set(wide["store"]) == {"s0", "s1", f"'{FORMULA}"}
    assert_allclose(wide[[str(day) for day in DAYS[140:]]].to_numpy().ravel(), live["p90"])


def test_a_workbook_has_numbers_dates_and_text_that_is_no_formula(spark, output, tmp_path):
    export(open_store(spark, output), tmp_path / "long.xlsx", "forecasts", None, None)
    found, live = pd.read_excel(tmp_path / "long.xlsx"), ordered(delta(output, "forecasts"))
    assert found["store"].equals(live["store"]) and found["date"].dt.date.equals(live["date"])
    assert_allclose(found["mean"], live["mean"])
    first = load_workbook(tmp_path / "long.xlsx").active["A2"]
    assert (first.value, first.data_type) == (FORMULA, "s")


@pytest.mark.sail
def test_slow_sellers_get_about_the_binomial_quantile(spark):
    random, months = np.random.default_rng(1), pd.date_range("2020-01-01", periods=40, freq="MS")
    pack, chance = random.choice([1, 1, 1, 5, 10], 400), random.uniform(0.03, 0.4, 400)
    listed = np.arange(40) >= random.integers(-10, 30, (400, 1))
    sold = listed & (random.random((400, 40)) < chance[:, None])
    units = pd.DataFrame(sold * pack[:, None], columns=months).stack()
    history = units.rename_axis(["item", "date"]).reset_index(name="units")
    settings = {
        "input": {"keys": "item", "time": "date", "target": "units"},
        "horizon": 12,
        "metric": "rmsse",
        "lead_time": {"periods": 6, "service_level": 0.9},
    }
    result = shelfcast.run(settings, history, spark=spark, publish=False, quiet=True)
    packs = result.table("lead_times").orderBy("item").toPandas()["quantile"] / pack
    assert np.abs(packs - stats.binom.ppf(0.9, 6, chance)).mean() < 1
    assert packs.max() < 10
