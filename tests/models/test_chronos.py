"""These need PyTorch, so `test_environments.py` runs them in an environment of their own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shelfcast
from shelfcast.models.registry import MODELS
from support import attempt, config, delta, ordered, panel, promoted, sales

chronos = pytest.importorskip("chronos")
SMALLEST = "amazon/chronos-bolt-tiny"


def test_its_point_forecast_is_the_makers_median():
    import torch

    y = promoted()[0]["y"]
    found = attempt(MODELS["chronos"](source=SMALLEST), panel(y, metric="wape")).point
    pipeline = chronos.BaseChronosPipeline.from_pretrained(SMALLEST)
    theirs, _ = pipeline.predict_quantiles(torch.tensor(y, dtype=torch.float32), 7, [0.5])
    assert_allclose(found, theirs[..., 0], rtol=1e-3)


def test_chronos_2_follows_the_plan():
    arguments, truth = promoted(series=4)
    found = attempt(MODELS["chronos"](), panel(**arguments))
    assert not found.status.any() and np.abs(found.mean / truth - 1).mean() < 0.12


def test_beside_the_default_it_serves_the_largest_series_and_is_stored(spark, tmp_path):
    settings = config(models=["default", {"name": "chronos", "source": SMALLEST, "series": 2}])
    result = shelfcast.run(settings, sales(), output=tmp_path, spark=spark)
    served = delta(tmp_path, "series_metrics").query("status == 'ok'").groupby("model")["item"]
    assert served.unique()["chronos"].tolist() == ["i2"] and served.size()["drivers"] == 6
    again, first = (ordered(each.toPandas()) for each in (result.predict(), result.forecasts))
    assert_allclose(again["mean"], first["mean"], rtol=1e-5)


def test_a_folder_with_no_model_is_an_error_before_any_work(tmp_path):
    with pytest.raises(shelfcast.InputError, match="chronos cannot load"):
        shelfcast.run(config(models=[{"name": "chronos", "source": str(tmp_path)}]))
    with pytest.raises(shelfcast.InputError, match="no such folder"):
        shelfcast.run(config(models=[{"name": "chronos", "source": str(tmp_path / "typo")}]))
