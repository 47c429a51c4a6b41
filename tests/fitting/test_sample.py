"""What is chosen and learned from a sample, when there are more series than it holds."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import shelfcast
from shelfcast.fitting import fit
from shelfcast.models.defaults import default_models
from shelfcast.models.registry import MODELS
from support import config, delta, ordered, panel, promoted, sales

STEADY = np.random.default_rng(0).poisson(30, (4, 60))
SPARSE = np.random.default_rng(0).poisson(0.3, (4, 60))


@pytest.mark.parametrize(
    ("sample", "series", "expected"),
    [
        (panel(STEADY), 5000, "xgboost drivers autoregression"),
        (panel(**promoted()[0]), 5000, "xgboost drivers"),
        (panel(**promoted()[0]), 12, "xgboost drivers ets autoregression"),
        (panel(SPARSE), 5000, "xgboost drivers"),
        (panel(SPARSE, seasons=(12,)), 5000, "xgboost drivers ets"),
    ],
)
def test_the_default_models_follow_the_data(sample, series, expected):
    assert list(default_models(sample, series)) == expected.split()


@pytest.mark.sail
def test_series_outside_the_samples_are_forecast_as_those_inside(spark, tmp_path, monkeypatch):
    history, settings = sales(10, 10), config(models=["xgboost", "ses"])
    monkeypatch.setattr(fit, "_SAMPLE_CELLS", 100_000)
    monkeypatch.setattr(fit, "_BLEND_CELLS", 30 * 7 * 4)
    result = shelfcast.run(settings, history, output=tmp_path, spark=spark)
    assert len(delta(tmp_path, "backtests")) == 100 * 21 * 3
    # `predict` takes every series by the way that the run took only those outside its sample.
    again, first = (
        ordered(each.drop("run_id").toPandas()) for each in (result.predict(), result.forecasts)
    )
    assert_frame_equal(again, first, check_exact=True)
    assert len(first) == 700


@pytest.mark.sail
def test_the_default_leaves_out_a_model_that_adds_nothing(spark, tmp_path, monkeypatch):
    models = {name: MODELS[name]() for name in ("drift", "factors")}
    monkeypatch.setattr(fit, "default_models", lambda *_: models)
    monkeypatch.setattr(fit, "_BLEND_CELLS", 150 * 7 * 4)
    result = shelfcast.run(config(), sales(30, 10), output=tmp_path, spark=spark)
    assert [row["model"] for row in result.summary["models"]] == ["factors"]
    assert result.summary["warnings"][0].endswith("series: drift.")
    assert set(delta(tmp_path, "forecasts")["model"]) == {"factors"}
