import numpy as np
import pytest
from numpy.testing import assert_allclose

import shelfcast
from shelfcast.engine import grouped
from shelfcast.engine.features import with_history_from
from support import (
    checkpointed,
    config,
    delta,
    ordered,
    prepared,
    quick,
    sales,
    slow_history_features,
)


def test_a_packed_series_has_its_rows_counts_and_features(spark):
    history = sales(1, 2, days=30).iloc[5:].drop(index=[10, 59])
    history.loc[20, "units"], history.loc[21, "units"] = np.nan, -4
    found = prepared(spark, config(), history.sample(frac=1, random_state=0), stage=checkpointed)
    counts = {"series": 2, "rows": 53, "gaps": 2, "unknown": 1, "returns": 1, "zeros": 2}
    assert {name: found.counts[name] for name in counts} == counts
    assert sorted(row.last_seen for row in found.series.frame.collect()) == [28, 29]

    panel = with_history_from(found.series, None).collect()
    late = panel.starts.argmax()
    y = history["units"].reindex(range(5, 30), fill_value=0).to_numpy()
    assert_allclose(panel.y[late], [*[np.nan] * 5, *y])
    expected = slow_history_features(y, panel.task.features, {})
    for name, values in panel.history.items():
        assert_allclose(values[late, 5:], expected[name], rtol=1e-5, err_msg=name)


@pytest.mark.core
def test_features_for_a_cutoff_reach_back_to_the_last_known_period(spark):
    history = sales(1, 2, days=500).eval("price = 2 + units / 100")
    history.loc[470:489, "units"] = np.nan
    series = prepared(spark, config(price="price"), history, stage=checkpointed).series
    whole, trimmed = (with_history_from(series, cutoff).collect() for cutoff in (None, 480))
    first = np.where(np.isnan(whole.y[:, 480]), 469, 480)
    needed = np.arange(500) >= first[:, None]
    assert sorted(first) == [469, 480]
    for name, values in whole.history.items():
        assert_allclose(trimmed.history[name], np.where(needed, values, np.nan), rtol=1e-6)


def test_a_sample_and_the_rest_make_the_whole(spark):
    series = prepared(spark, config(), sales(20, 20, days=5), stage=checkpointed).series
    sample = series.sample(200).sample(100)
    ids, others = set(sample.collect().ids), set(series.besides(sample).collect().ids)
    assert 70 < len(ids) < 130 and len(ids | others) == len(ids) + len(others) == 400
    assert ids < set(series.sample(200).collect().ids)
    assert series.besides(series.sample(400)) is None


@pytest.mark.sail
@pytest.mark.full
def test_the_driver_gives_the_same_forecasts_a_bucket_at_a_time(spark, tmp_path, monkeypatch):
    network = {"name": "mlp", "epochs": 1}
    whole = shelfcast.run(quick(models=[network]), sales(), output=tmp_path, spark=spark)
    monkeypatch.setattr(grouped, "_BUCKET_CELLS", 100)
    shelfcast.predict(quick(models=[network]), sales(), output=tmp_path, spark=spark)
    found = ordered(delta(tmp_path, "forecasts"))
    assert_allclose(found["mean"], ordered(whole.forecasts.toPandas())["mean"], rtol=1e-5)
