"""Times AutoGluon on an arena task with no plan, where autogluon.timeseries is installed."""

import sys
import tempfile
import time

import pandas as pd
import yaml
from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor

with open(f"{sys.argv[1]}/config.yaml") as file:
    config = yaml.safe_load(file)
given, rows = config["input"], pd.read_parquet(f"{sys.argv[1]}/history.parquet")
numbered = pd.api.types.is_integer_dtype(rows[given["time"]])
long = {
    "item_id": rows.groupby(given["keys"]).ngroup(),
    "timestamp": pd.to_datetime(rows[given["time"]], unit="h" if numbered else None),
    "target": rows[given["target"]].astype(float),
}
models = {
    name: {} for name in ("SeasonalNaive", "ETS", "Theta", "RecursiveTabular", "DirectTabular")
}
models["Chronos2"] = {"model_path": "amazon/chronos-2", "context_length": 1024}
started, data = time.perf_counter(), TimeSeriesDataFrame(pd.DataFrame(long))
with tempfile.TemporaryDirectory() as folder:
    settings = {"prediction_length": config["horizon"], "eval_metric": config["metric"].upper()}
    TimeSeriesPredictor(path=folder, **settings).fit(data, hyperparameters=models).predict(data)
print(f"{time.perf_counter() - started:.0f} s")
