"""Other tools on the same local Spark, each as a whole process: peers.py NAME ARGUMENTS..."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from shelfcast.session.spark import local


def _long(spark: SparkSession, folder: str) -> DataFrame:
    series = F.xxhash64("store", "item").alias("unique_id")
    values = F.col("date").cast("timestamp").alias("ds"), F.col("units").cast("double").alias("y")
    return spark.read.parquet(f"{folder}/sales").select(series, *values)


def statsforecast_on_spark(folder: str, model: str, season: str, offset: str, horizon: str) -> None:
    """Warms up on the panel in `first`, and goes on to `sample` and `double`. Prints each time."""
    import statsforecast.models

    spark = local({"spark.sql.adaptive.coalescePartitions.enabled": "false"})
    engine = statsforecast.StatsForecast(
        [getattr(statsforecast.models, model)(int(season))], offset
    )
    for part in ("first", "sample", "double"):
        started = time.perf_counter()
        forecasts = engine.forecast(df=_long(spark, f"{folder}/{part}"), h=int(horizon))
        forecasts.write.format("delta").save(f"{folder}/{part}/peer")
        print(time.perf_counter() - started)


def mlforecast_on_spark(task: str, output: str) -> None:
    """For food_demand: a log target, lags, rolling means, attributes and known-ahead columns."""
    from mlforecast.distributed import DistributedMLForecast
    from mlforecast.distributed.models.spark.xgb import SparkXGBForecast
    from mlforecast.lag_transforms import RollingMean

    config = yaml.safe_load(Path(task, "config.yaml").read_text())
    given, horizon = config["input"], config["horizon"]
    keys, when, ahead = (
        given["keys"],
        given["time"],
        [given["price"], given["base_price"], *given["known"]],
    )
    history, plan = (pd.read_parquet(f"{task}/{name}.parquet") for name in ("history", "plan"))
    last = history[when].max()
    # mlforecast needs every period, so absent ones repeat the last.
    series = (
        history.groupby(keys)[when].min().rename("first").reset_index().rename_axis("unique_id")
    )
    grid = series.reset_index().merge(pd.DataFrame({when: range(1, last + horizon + 1)}), "cross")
    rows = grid.merge(pd.concat([history, plan]), "left", [*keys, when]).query(f"{when} >= first")
    rows = rows.fillna(rows.groupby("unique_id").ffill())
    static = [*keys, *given["attributes"]]
    rows = rows.assign(
        **{name: pd.factorize(rows[name])[0] for name in static},
        ds=pd.to_datetime(rows[when], unit="W"),
    )
    rows["discount"] = 1 - rows[given["price"]] / rows[given["base_price"]]
    settings = {"spark.sql.session.timeZone": "UTC", "spark.driver.memory": "10g"}
    spark, dynamic = local(settings), ["unique_id", "ds", *ahead, "discount"]
    past = rows.loc[rows[when] <= last, [*dynamic, *static, given["target"]]]
    past = past.assign(y=np.log1p(past.pop(given["target"])), ds=past["ds"].dt.tz_localize("UTC"))
    past.to_parquet(f"{task}/long.parquet", index=False, coerce_timestamps="us")
    frame = spark.read.parquet(f"{task}/long.parquet")
    engine = DistributedMLForecast(
        [SparkXGBForecast(n_estimators=300, learning_rate=0.08, max_depth=6, num_workers=2)],
        freq="7D",
        lags=[1, 2, 4, 12],
        lag_transforms={1: [RollingMean(width, min_samples=1) for width in (4, 8, 26)]},
        engine=spark,
        num_partitions=4,
    )
    engine.fit(frame, static_features=static, dropna=False)
    found = engine.predict(horizon, X_df=rows.loc[rows[when] > last, dynamic])
    named = found.join(spark.createDataFrame(series.reset_index()), "unique_id")
    forecast = F.expm1("SparkXGBForecast").alias("forecast")
    named.select(
        *keys, (F.unix_date(F.to_date("ds")) / 7).cast("int").alias(when), forecast
    ).write.format("delta").save(output)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
