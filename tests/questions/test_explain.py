import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import shelfcast
from shelfcast.cli import app
from support import WEEK, config, delta, ordered, quick, sales


@pytest.mark.parametrize("named", [{"store": "s2", "item": "i1"}, {"item": "i0"}, {}], ids=str)
def test_the_parts_add_up_to_the_forecast_and_match_the_true_ones(shop, named):
    def summed(rows):
        chosen = (rows[list(named)] == pd.Series(named, dtype=object)).all(axis=1)
        return rows[chosen].groupby("date").sum(numeric_only=True)

    found, truth = shop.result.explain(**named).set_index("date"), summed(shop.truth)
    assert_allclose(found["mean"], summed(delta(shop.output, "forecasts"))["mean"])
    assert_allclose(found.drop(columns="mean").sum(axis=1), found["mean"])
    assert (found["events"] == 0).all()
    misses = (found[list(truth)] - truth).abs().mean()
    assert (misses < 0.05 * truth["baseline"].mean()).all()


def test_effects_are_near_the_true_ones_and_their_ranges_hold_them(shop):
    found = delta(shop.output, "effects").set_index(["store", "item", "driver"]).sort_index()
    fixed = found.xs(("i7", "price"), level=[1, 2])
    assert fixed["effect"].isna().all() and set(fixed["basis"]) == {"cannot tell"}
    found = found.dropna(subset="effect")
    truth = shop.effects.stack().reindex(found.index)
    assert ((found["effect"] / truth - 1).abs() < 0.1).mean() > 0.9
    assert 0.82 < truth.between(found["low"], found["high"]).mean() < 0.97
    assert (found["basis"] == "own data").mean() > 0.9


def test_the_command_takes_keys_and_names(shop):
    def explain(*words):
        return CliRunner().invoke(app, ["explain", *words, "-o", str(shop.output)])

    assert "a baseline of" in explain("s2", "i1").stdout
    by_store = json.loads(explain("s2", "kind=drinks", "--json").stdout)["periods"]
    assert [row["mean"] for row in by_store] == pytest.approx(shop.result.explain("s2")["mean"])
    assert "There is no series s2, i9" in explain("s2", "i9").stderr


@pytest.mark.sail
def test_a_model_with_no_drivers_has_a_season_and_says_what_changed(spark, tmp_path):
    settings, history = quick(models=["holt_winters"]), sales(days=86)
    shelfcast.run(settings, history[history.index % 86 < 84], output=tmp_path, spark=spark)
    result = shelfcast.run(
        settings, history.assign(units=2 * history["units"]), None, tmp_path, spark
    )
    found = result.explain("s0", "i2")
    assert_allclose(found["season"], 120 * (np.roll(WEEK, -2) - 1), atol=12)
    by_run = delta(tmp_path, "archive").query("store == 's0' and item == 'i2'")
    both = by_run.pivot(index="date", columns="origin", values="mean").dropna().sum()
    assert (
        f"5 days that the last run also covered, it has risen by {both.diff().iloc[1]:.0f} "
        in found.attrs["summary"]
    )


@pytest.mark.sail
def test_words_events_and_closures_are_explained_for_trees_too(spark):
    rows, random = sales(4, 3, days=210), np.random.default_rng(0)
    fairs = list(rows["date"].unique()[[20, 65, 110, 155, 205]])
    rows["offer"] = random.choice(["none", "end cap"], len(rows), p=[0.8, 0.2])
    rows["open"] = (rows.index % 210 % 23 != 0) * 1
    lifts = np.where(rows["offer"] == "none", 1, 2) * np.where(rows["date"].isin(fairs), 1.5, 1)
    rows["units"] = (rows["units"] * lifts * rows["open"]).round()
    future, events = rows.index % 210 >= 203, {"events": {"Fair": fairs}}
    settings = config(
        models=["xgboost"], known=["offer", "open"], features=events, backtest={"folds": 0}
    )
    result = shelfcast.run(settings, rows[~future], rows[future].drop(columns="units"), spark=spark)
    effects = result.table("effects").toPandas().groupby("driver")["effect"].mean()
    assert effects.to_dict() == pytest.approx({"Fair": 1.5, "offer: end cap": 2}, rel=0.08)
    found = result.explain()
    assert (found["events"] > 0.3 * found["baseline"]).tolist() == [day == 2 for day in range(7)]
    assert found["mean"][4] == 0 and found["open"][4] < -0.9 * found["baseline"][4] < 0
    assert_allclose(
        found["mean"], ordered(result.forecasts.toPandas()).groupby("date")["mean"].sum()
    )
