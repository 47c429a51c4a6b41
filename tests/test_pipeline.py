"""Whole runs, with the tables read back by delta-rs."""

import json
import os
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import shelfcast
from shelfcast.errors import SetupError
from shelfcast.models.base import Forecast, PerSeries
from shelfcast.models.registry import MODELS
from shelfcast.session.differences import cores
from support import WEEK, config, delta, ordered, quick, sales

COMPARED = ["seasonal_naive", {"name": "holt_winters", "label": "hw_m", "form": "multiplicative"}]


def awkward():
    good, days = sales(), pd.date_range("2024-01-01", periods=84).date
    odd = {
        "one": [4],
        "five": [3, 4, 5, 4, 3],
        "flat": [7] * 84,
        "zeros": [0] * 84,
        "single": [0] * 40 + [1] + [0] * 43,
        "sparse": np.random.default_rng(0).choice([0, 0, 0, 1, 50], 84),
        "falling": np.linspace(40, 0.3, 84),
        "profit": np.linspace(10, -30, 84),
    }
    rows = [
        pd.DataFrame({"store": "odd", "item": name, "date": days[-len(y) :], "units": y})
        for name, y in odd.items()
    ]
    return pd.concat([good, *rows], ignore_index=True)


@pytest.fixture(scope="module")
def output(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    shelfcast.run(config(models=COMPARED, metric="mae"), awkward(), output=folder, spark=spark)
    return folder


def test_forecasts_have_the_contracts_columns_and_sound_values(output):
    found = ordered(delta(output, "forecasts"))
    assert " ".join(found) == "store item date forecast mean p10 p50 p90 model origin run_id"
    assert len(found) == 14 * 7 and found.notna().all(axis=None)
    assert set(found["date"]) == set(pd.date_range("2024-03-25", periods=7).date)
    assert set(found["origin"].astype(str)) == {"2024-03-24"}
    values = found.set_index("item")[["forecast", "mean", "p10", "p50", "p90"]]
    assert (values.loc["flat"] == 7).all(axis=None) and (values.loc["zeros"] == 0).all(axis=None)
    assert (values.drop("profit") >= 0).all(axis=None) and (values.loc["profit", "mean"] < 0).all()
    assert (np.diff(values[["p10", "p50", "p90"]]) >= 0).all()
    assert values.loc["sparse", "forecast"].max() <= 50


def test_series_says_what_fell_back_and_why(output):
    series = delta(output, "series").query("store == 'odd'").set_index("item")
    assert series.loc[["one", "five"], "status"].tolist() == ["fallback", "fallback"]
    assert "hw_m: fewer than 14 known periods" in series.loc["five", "reason"]
    assert series.loc["sparse", "reason"] == "hw_m: zero or negative values"
    assert series.loc[["one", "zeros", "sparse"], "demand_class"].tolist() == [
        "too_short",
        "no_sales",
        "lumpy",
    ]


def test_backtests_and_metrics_equal_a_pandas_calculation(output):
    history = awkward().set_index(["store", "item", "date"])["units"]
    rows = delta(output, "backtests").set_index(["store", "item", "date"]).sort_index()
    assert_allclose(rows["actual"], history[rows.index])
    naive = rows.query("model == 'seasonal_naive'").drop("odd")
    assert len(naive) == 6 * 21
    assert_allclose(naive["forecast"], history.groupby(["store", "item"]).shift(7)[naive.index])
    rows["miss"] = (rows["forecast"] - rows["actual"]).abs()
    rows["inside"] = rows["actual"].between(rows["p10"], rows["p90"])
    metrics = delta(output, "metrics")
    overall = metrics.query("demand_class == 'all'").set_index("model").sort_index()
    assert_allclose(
        overall[["error", "coverage"]], rows.groupby("model")[["miss", "inside"]].mean()
    )
    assert not np.isinf(metrics.select_dtypes("number")).any(axis=None)
    each = delta(output, "series_metrics").set_index(["store", "item", "model"])["mae"].dropna()
    assert_allclose(each, rows.groupby(["store", "item", "model"])["miss"].mean()[each.index])


def test_the_run_is_recorded_and_nothing_staged_is_left(output):
    (run,) = delta(output, "runs").to_dict("records")
    assert (run["outcome"], run["origin"]) == ("published", "2024-03-24")
    assert json.loads(run["config"])["metric"] == "mae"
    assert (
        json.loads(run["counts"])["series"] == 14 and json.loads(run["seconds"])["forecasting"] > 0
    )
    assert not list(output.glob("_stage*"))


def test_the_default_follows_the_plan_however_the_rows_arrive(spark, tmp_path):
    rows, random = sales(3, 4, days=147), np.random.default_rng(1)
    rows["promo"] = random.random(len(rows)) < 0.15
    rows["price"] = np.where(rows["promo"], 1.5, 2)
    rate = (
        20 * (1 + rows["item"].str[1].astype(int)) * WEEK[pd.to_datetime(rows["date"]).dt.weekday]
    )
    rows["units"] = random.poisson(rate := rate * (1 + rows["promo"]))
    future = rows["date"] >= rows["date"].iloc[140]
    settings = config(price="price", known=["promo"], features={"keep": True})
    plan, found = rows[future].drop(columns="units"), []
    for partitions in (1, 17):
        shuffled = spark.createDataFrame(rows[~future].sample(frac=1, random_state=partitions))
        out = tmp_path / str(partitions)
        result = shelfcast.run(settings, shuffled.repartition(partitions), plan, out, spark)
        found.append(ordered(result.forecasts.drop("run_id").toPandas()))
    assert_frame_equal(*found, atol=1e-6, rtol=0)
    assert np.abs(found[0]["forecast"] / rate[future].to_numpy() - 1).mean() < 0.06
    assert {"promo", "weekday"} < set(delta(out, "importances")["feature"])
    assert len(delta(out, "features")) == len(rows)


def test_odd_column_names_and_a_changing_attribute(spark, tmp_path):
    names = {"store": "Store ID", "item": "y", "date": "the.day", "units": "sales.qty"}
    history = sales().rename(columns=names).assign(model=["old"] + ["new"] * 503)
    settings = quick(
        keys=["Store ID", "y"], time="the.day", target="sales.qty", attributes=["model"]
    )
    result = shelfcast.run(settings, history, output=tmp_path, spark=spark)
    assert result.forecasts.columns[:3] == ["Store ID", "y", "the.day"]
    assert delta(tmp_path, "forecasts")["Store ID"].value_counts().to_dict() == {"s0": 21, "s1": 21}
    assert (
        "model changed within 1 series, such as Store ID=s0, y=i0" in result.summary["warnings"][0]
    )


def slow_model():
    """Made in a function, so that it travels to the workers by value."""

    class Slow(PerSeries):
        def predict(self, panel):
            time.sleep(0.1)
            if panel.y.mean() > 70:
                raise ValueError("too large")
            return Forecast(np.full((1, 7), os.getpid() / 1e7))

    return Slow


@pytest.mark.core
def test_slow_models_use_every_core_and_failures_are_counted(spark, tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, "slow", slow_model())
    result = shelfcast.run(quick(models=["slow"]), sales(5, 4), output=tmp_path, spark=spark)
    (row,) = result.summary["models"]
    assert row["failure_messages"] == {"ValueError: too large": 5}
    workers = delta(tmp_path, "forecasts").query("model == 'slow'")["forecast"].nunique()
    assert workers >= min(cores(spark), 2)
    with pytest.raises(shelfcast.InputError, match="Every model failed on most series"):
        shelfcast.run(quick(models=["slow"]), sales(1, 9), output=tmp_path, spark=spark)
    assert set(delta(tmp_path, "forecasts")["run_id"]) == {result.run_id}


def test_networks_groups_and_tuning_then_a_reused_network(spark, tmp_path):
    network = {"name": "mlp", "epochs": 3}
    models = [
        network,
        {"name": "xgboost", "scope": "group", "by": "store"},
        {"name": "moving_average", "tune": 3},
    ]
    first = shelfcast.run(
        config(models=models, backtest={"folds": 1}), sales(), output=tmp_path, spark=spark
    )
    errors = {row["model"]: row["error"] for row in first.summary["models"]}
    assert max(errors["mlp"], errors["xgboost"]) < errors["moving_average"]
    assert first.summary["devices"]["mlp"] in ("cpu", "gpu")
    assert delta(tmp_path, "trials")["winner"].sum() == 1
    reused = quick(models=[network | {"reuse": first.run_id}])
    second = shelfcast.run(reused, sales(), output=tmp_path, spark=spark)
    assert "training mlp" not in second.summary["seconds"]
    both = ordered(delta(tmp_path, "model_forecasts").query("model == 'mlp'"))
    assert_allclose(*(own["forecast"] for _, own in both.groupby("run_id")), rtol=1e-6)


def test_an_old_spark_is_refused_before_any_work():
    with pytest.raises(SetupError, match=r"needs Spark 3.5 or later, and this is 3\.4"):
        shelfcast.run(config(), sales(), spark=SimpleNamespace(version="3.4.2"))


@pytest.mark.sail
def test_a_gpu_that_cannot_be_used_is_named(spark, monkeypatch):
    monkeypatch.setattr("shelfcast.fitting.devices.has_gpu_driver", lambda: True)
    settings = config(models=["xgboost"], backtest={"folds": 0})
    result = shelfcast.run(settings, sales(), spark=spark)
    if result.summary["devices"] == {"xgboost": "cpu"}:
        assert any("xgboost ran on the CPU" in note for note in result.summary["warnings"])
    else:
        assert "On the GPU: xgboost" in repr(result)
