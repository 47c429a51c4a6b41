"""Predicting again from a stored fit."""

import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import shelfcast
from shelfcast import pipeline
from shelfcast.models.base import Forecast, Model
from shelfcast.models.registry import MODELS
from shelfcast.output import fits, past_runs
from shelfcast.output.store import open_store
from support import WEEK, config, delta, ordered, quick, sales

SETTINGS = config(
    price="price",
    known=["promo"],
    models=["xgboost", "factors", "elasticity"],
    combine="best_per_series",
    lead_time={"periods": 3},
)
ROWS = sales(2, 4, days=170)
ROWS["promo"] = (np.random.default_rng(0).random(len(ROWS)) < 0.15) * 1
ROWS["price"] = 2 - ROWS["promo"] / 2
ROWS["rate"] = 20 * (1 + ROWS["item"].str[1].astype(int)) * (1 + ROWS["promo"])
ROWS["rate"] *= WEEK[pd.to_datetime(ROWS["date"]).dt.weekday]
ROWS["units"] = np.random.default_rng(1).poisson(ROWS["rate"])
DAY = ROWS.groupby(["store", "item"]).cumcount()


def until(days):
    """The history and the plan."""
    return ROWS[days > DAY], ROWS[DAY.between(days, days + 6)].drop(columns="units")


@pytest.fixture(scope="module")
def published(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    shelfcast.run(SETTINGS, *until(140), folder, spark, run_id="fit")
    return folder


@pytest.fixture
def output(published, tmp_path):
    return shutil.copytree(published, tmp_path / "out")


def by_run(output, table):
    rows = delta(output, table)
    labels = [name for name in ("level", "store", "item", "date") if name in rows]
    return {run: ordered(own.drop(columns="run_id"), labels) for run, own in rows.groupby("run_id")}


def test_on_unchanged_input_the_tables_are_the_runs_own(spark, output):
    # With no history named, the output's own copy serves.
    result = shelfcast.predict(SETTINGS, output=output, spark=spark, run_id="again")
    assert set(delta(output, "forecasts")["run_id"]) == {"again"}
    assert not [step for step in result.summary["seconds"] if step.startswith(("train", "backt"))]
    for table in ("archive", "series", "lead_times", "totals"):
        found = by_run(output, table)
        assert_frame_equal(found["again"], found["fit"], check_exact=table != "totals")
    assert set(delta(output, "backtests")["run_id"]) == {"fit"}
    errors = delta(output, "metrics").groupby("run_id")["error"].sum()
    assert errors["again"] == pytest.approx(errors["fit"])


@pytest.mark.sail
def test_newer_history_with_a_later_start_and_a_launch(spark, output):
    history, plan = until(163)
    launch = plan[plan["item"] == "i3"].assign(item="new")
    tables = history[DAY[history.index] >= 30], pd.concat([plan, launch])
    result = shelfcast.predict(SETTINGS, *tables, output, spark)
    found = ordered(delta(output, "forecasts"))
    assert set(found.query("item == 'new'")["model"]) == {"similar_series"}
    assert np.abs(found.query("item != 'new'")["mean"] / plan["rate"].values - 1).mean() < 0.08
    assert result.summary["fit"]["age"] == 23 and "23 days old" in repr(result)
    assert set(delta(output, "inputs")["run_id"]) == {result.run_id}

    # The fit outlives the run that made it.
    assert past_runs.prune(open_store(spark, output), keep=1) == ["fit"]
    shelfcast.predict(SETTINGS, *tables, output, spark)
    assert_allclose(ordered(delta(output, "forecasts"))["p90"], found["p90"], rtol=0)
    assert set(delta(output, "runs")["fit"]) == {"fit"}


@pytest.mark.sail
def test_a_prediction_passes_the_gate(spark, output):
    history, plan = until(141)
    half_loaded = history[(DAY[history.index] < 140) | (history["item"] == "i0")]
    with pytest.raises(shelfcast.InputError, match="half loaded"):
        shelfcast.predict(SETTINGS, half_loaded, plan, output, spark)
    assert set(delta(output, "forecasts")["run_id"]) == {"fit"}
    assert set(delta(output, "inputs")["run_id"]) == {"fit"}


@pytest.mark.sail
@pytest.mark.parametrize(
    ("settings", "tables", "reason"),
    [
        (SETTINGS | {"horizon": 5}, until(140), "`horizon` was 7, and is now 5"),
        (SETTINGS | {"models": ["ets"]}, until(140), "`models` was"),
        (SETTINGS, until(130), "this history ends earlier"),
        (SETTINGS, (until(140)[0], None), "rest on a plan for 'price'"),
        (SETTINGS, (until(160)[0], until(140)[1]), "ends before the horizon"),
        (SETTINGS | {"features": {"events": {"fair": "2024-03-01"}}}, until(140), "had no events"),
        (SETTINGS | {"predecessors": {"i0": "i1"}}, (None, None), "name the history"),
        (SETTINGS, (ROWS[DAY.between(140, 142)], until(143)[1]), "only 3 days, where it had 140"),
        (SETTINGS, (ROWS[DAY % 7 == 0], None), "this history is by week"),
    ],
)
def test_a_fit_that_cannot_serve_is_refused_with_the_reason(
    spark, output, settings, tables, reason
):
    with pytest.raises(shelfcast.InputError, match=reason):
        shelfcast.predict(settings, *tables, output, spark, force=True)
    assert set(delta(output, "forecasts")["run_id"]) == {"fit"}


def test_a_fit_of_another_version_is_refused(spark, output, monkeypatch):
    monkeypatch.setattr(fits, "_FIT_FORMAT", 0)
    with pytest.raises(shelfcast.InputError, match=r"fit format \d+, and this is .* format 0"):
        shelfcast.predict(SETTINGS, output=output, spark=spark)


def closure_model():
    """Made in a function, so that it travels to the workers by value."""

    class Closure(Model):
        def fit(self, sample):
            level = np.nanmean(sample.y)

            class Fitted:
                def predict(self, panel):
                    return Forecast(np.full((len(panel), 7), level))

            return Fitted()

    return Closure


@pytest.mark.sail
def test_a_model_that_cannot_be_stored_still_runs(spark, tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, "closure", closure_model())
    result = shelfcast.run(quick(models=["closure"]), sales(), output=tmp_path, spark=spark)
    assert_allclose(result.forecasts.toPandas()["mean"], sales()["units"].mean())
    with pytest.raises(shelfcast.InputError, match="cannot be used: it holds a Closure"):
        shelfcast.predict(quick(models=["closure"]), output=tmp_path, spark=spark)


def test_fit_publishes_nothing_and_predicts_another_plan_with_no_file(spark, tmp_path):
    history, plan = until(140)
    history.to_csv(tmp_path / "sales.csv", index=False)
    settings = quick(history=str(tmp_path / "sales.csv"), known=["promo"], models=["elasticity"])
    fitted = shelfcast.fit(settings, plan=plan, output=tmp_path / "out", spark=spark)
    (tmp_path / "sales.csv").unlink()
    promoted = fitted.predict(plan=plan.assign(promo=1))
    assert promoted.columns == fitted.forecasts.columns
    lift = ordered(promoted.toPandas())["mean"] / ordered(fitted.forecasts.toPandas())["mean"]
    assert_allclose(lift, 2 - plan["promo"], rtol=0.1)
    assert not (tmp_path / "out" / "forecasts").exists()


@pytest.mark.sail
def test_rollback_brings_back_the_runs_inputs(spark, output):
    shelfcast.predict(SETTINGS, *until(141), output, spark)
    past_runs.rollback(open_store(spark, output))
    inputs = delta(output, "inputs")
    assert set(inputs["run_id"]) == {"fit"}
    assert inputs["y"].sum() == until(140)[0]["units"].sum()


@pytest.mark.sail
def test_a_rolling_extract_leaves_out_its_part_period(spark, tmp_path):
    settings, history = quick(frequency="week", horizon=2), sales().assign(units=10)
    fitted = shelfcast.fit(settings, history, output=tmp_path, spark=spark)
    from_a_sunday = history[history["date"].astype(str) >= "2024-02-25"]
    assert set(fitted.predict(from_a_sunday).toPandas()["p10"]) == {70}


@pytest.mark.sail
def test_a_fit_never_takes_another_history_for_its_own(spark, tmp_path):
    settings, out = quick(history=str(tmp_path / "sales.csv")), tmp_path / "out"
    sales().to_csv(tmp_path / "sales.csv", index=False)
    first = shelfcast.fit(settings, output=out, spark=spark)
    shelfcast.fit(settings, output=out, spark=spark)
    assert first.predict().count() == 42
    sales(days=90).to_csv(tmp_path / "sales.csv", index=False)
    with pytest.raises(shelfcast.InputError, match="history has changed"):
        first.predict()


@pytest.mark.sail
def test_an_heir_inherits_only_once(spark, tmp_path):
    history, plan = until(140)
    heirs = [plan[plan["item"] == "i0"].assign(item=name) for name in ("heir", "next")]
    settings, plan = quick(predecessors={"next": "heir", "heir": "i0"}), pd.concat([plan, *heirs])
    fitted = shelfcast.fit(settings, history, plan, tmp_path, spark)
    again, first = fitted.predict(plan=plan), fitted.forecasts
    assert_allclose(ordered(again.toPandas())["mean"], ordered(first.toPandas())["mean"], rtol=0)


@pytest.mark.sail
def test_a_prediction_does_not_undo_a_fit_that_overtook_it(spark, output, monkeypatch):
    real = pipeline.forecast_again

    def overtaken(*arguments):
        shelfcast.run(quick(), sales(2, 4, days=140), output=output, spark=spark, run_id="refit")
        return real(*arguments)

    monkeypatch.setattr(pipeline, "forecast_again", overtaken)
    with pytest.raises(shelfcast.InputError, match="Run refit went live"):
        shelfcast.predict(SETTINGS, *until(140), output, spark)
    assert set(delta(output, "forecasts")["run_id"]) == {"refit"}


@pytest.mark.sail
def test_a_plan_may_be_empty(spark, output):
    history, plan = until(141)
    plan.head(0).to_csv(output.parent / "plan.csv", index=False)
    settings = shelfcast.load(SETTINGS, [f"input.plan={output.parent / 'plan.csv'}"])
    assert shelfcast.predict(settings, history, None, output, spark).forecasts.count() == 56
