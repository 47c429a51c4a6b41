"""Scoring the forecasts that were really published, against the actuals that have come since."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from shelfcast.config import Config
from shelfcast.data.frames import code, column, divide, union
from shelfcast.data.grid import unpacked
from shelfcast.data.timeline import Timeline
from shelfcast.output.runs import records
from shelfcast.output.store import Store
from shelfcast.output.subject import subject
from shelfcast.preparing.prepare import Prepared
from shelfcast.session.arrow import from_arrow, to_arrow

_ORIGINS = 30
_WORST = 10


def scorecard(store: Store, prepared: Prepared) -> list[dict[str, Any]]:
    """For each level a row for all steps and one for each. Then the worst series and overrides."""
    timeline, levels = prepared.timeline, prepared.levels
    runs = _published(store, prepared.config, timeline)
    if not runs:
        return []
    cells = _series_cells(store, prepared, runs)
    known = cells.where(F.col("actual").isNotNull())
    scored = [
        known.select(
            F.lit("series").alias("level"), "step", "forecast", "actual", "naive", "inside"
        )
    ]
    scored += [_total_cells(store, prepared, runs, cells, *each) for each in levels.items()]
    by_step = union(scored).rollup("level", "step").agg(*_scores())
    rows = to_arrow(by_step.where(F.col("level").isNotNull())).to_pylist()
    order = ["series", *levels]
    rows.sort(key=lambda row: (order.index(row["level"]), row["step"] or 0))
    keys = prepared.config.input.key_columns
    name = F.concat_ws(", ", *(F.col(key).cast("string") for key in keys)).alias("series")
    worst = known.groupBy(name).agg(*_scores()).orderBy(F.desc("missed"), "series").limit(_WORST)
    rows += [row | {"level": "worst"} for row in to_arrow(worst).to_pylist()]
    rows += _overrides(store, prepared, runs)
    return [row | {"through": timeline.name(timeline.origin)} for row in rows]


def _overrides(store: Store, prepared: Prepared, runs: dict[str, str]) -> list[dict[str, Any]]:
    """Each override's error, beside that of the models' own number."""
    table, given = store.find("overrides"), prepared.config.input
    if table is None:
        return []
    own = table.withColumn("origin", column(given.time))
    also = {"model_mean": "model_mean", "override": "override"}
    cells = _stored(own, prepared, runs, given.key_columns | also)
    actuals = unpacked(prepared.series.frame, ["series"], "y").where(~F.isnan("y"))
    met = cells.withColumn("series", code(given.key_columns)).join(actuals, ["series", "period"])
    ours, models = (F.col(name) - F.col("y") for name in ("mean", "model_mean"))
    sold = F.sum(F.abs("y"))
    scored = met.groupBy(F.col("override").alias("series")).agg(
        F.count("*").alias("rows"),
        F.sum(F.abs(ours)).alias("missed"),
        divide(F.sum(F.abs(ours)), sold).alias("wape"),
        divide(F.sum(F.abs(models)), sold).alias("model_wape"),
        divide(F.sum(ours), sold).alias("bias"),
    )
    return [row | {"level": "override"} for row in to_arrow(scored.orderBy("series")).to_pylist()]


def _scores() -> list[Column]:
    actual, miss = F.col("actual"), F.col("forecast") - F.col("actual")
    compared = F.sum(F.when(F.col("naive").isNotNull(), F.abs(actual)))
    return [
        F.count("*").alias("rows"),
        F.sum(F.abs(miss)).alias("missed"),
        divide(F.sum(F.abs(miss)), F.sum(F.abs(actual))).alias("wape"),
        divide(F.sum(F.abs(F.col("naive") - actual)), compared).alias("naive_wape"),
        divide(F.sum(miss), F.sum(F.abs(actual))).alias("bias"),
        F.avg(F.col("inside").cast("double")).alias("coverage"),
    ]


def _published(store: Store, config: Config, timeline: Timeline) -> dict[str, str]:
    """The last run published at each recent origin before this history's, with that origin."""
    table = store.find("runs") if "forecasts" in store.names() else None
    found = [] if table is None else records(table.where("outcome = 'published'"))
    frequency = timeline.periods.name
    mine = subject(config.model_dump(), frequency)
    found = [run for run in found if subject(json.loads(run["config"]), run["frequency"]) == mine]
    earlier = set(timeline.names()[: timeline.origin]) if found else ()
    latest = {run["origin"]: run["run_id"] for run in reversed(found) if run["origin"] in earlier}
    return {run_id: origin for origin, run_id in list(latest.items())[-_ORIGINS:]}


def _stored(
    table: DataFrame,
    prepared: Prepared,
    runs: dict[str, str],
    groups: dict[str, str],
) -> DataFrame:
    """Those runs' rows under our names, with `period`, `step`, and the outermost quantiles."""
    config, timeline = prepared.config, prepared.timeline
    lookup = pa.table({"_time": timeline.labels(), "period": np.arange(timeline.end)})
    periods = F.broadcast(from_arrow(table.sparkSession, lookup[: timeline.length]))
    bounds = [name for name in config.quantile_columns if name in table.columns] or [""]
    low, high = (F.col(name) if name else F.lit(None) for name in (bounds[0], bounds[-1]))
    rows = table.where(F.col("run_id").isin(list(runs))).select(
        *(column(name).alias(ours) for ours, name in groups.items()),
        *(name for name in ("forecast", "mean", "origin") if name in table.columns),
        column(config.input.time).alias("_time"),
        low.alias("low"),
        high.alias("high"),
    )
    starts = periods.toDF("origin", "start")
    steps = rows.join(periods, "_time").join(starts, "origin")
    return steps.withColumn("step", F.col("period") - F.col("start")).drop(
        "_time", "origin", "start"
    )


def _series_cells(store: Store, prepared: Prepared, runs: dict[str, str]) -> DataFrame:
    timeline = prepared.timeline
    given, season = prepared.config.input, timeline.seasons[0]
    forecasts = _stored(store.read("archive"), prepared, runs, given.key_columns)
    forecasts = forecasts.withColumn("series", code(given.key_columns)).drop(*given.key_columns)
    earliest = min(map(timeline.names().index, runs.values())) - season
    actuals = unpacked(prepared.series.frame, ["series"], "y")
    actuals = actuals.where(~F.isnan("y") & F.col("period").between(earliest, timeline.origin))
    same = F.col("period") - season * F.ceil(F.col("step") / season)
    return (
        forecasts.withColumn("same", same)
        .join(prepared.series.frame.select("series", *given.group_columns), "series")
        .join(actuals.toDF("series", "period", "actual"), ["series", "period"], "left")
        .join(actuals.toDF("series", "same", "naive"), ["series", "same"], "left")
        .withColumn("inside", F.col("actual").between(F.col("low"), F.col("high")))
    )


def _total_cells(
    store: Store,
    prepared: Prepared,
    runs: dict[str, str],
    cells: DataFrame,
    title: str,
    level: tuple[str, ...],
) -> DataFrame:
    """Totals are scored on the series whose demand is known. For coverage, forecasts fill in."""
    actual = F.col("actual")
    sums = cells.groupBy(*level, "period", "step").agg(
        F.sum(F.when(actual.isNotNull(), F.col("mean"))).alias("forecast"),
        F.sum(actual).alias("actual"),
        F.sum(F.when(actual.isNotNull(), F.coalesce("naive", "mean"))).alias("naive"),
        F.sum(F.coalesce(actual, "mean")).alias("filled"),
    )
    names = {ours: prepared.config.input.group_columns[ours] for ours in level}
    inside, totals = F.lit(None).cast("boolean"), store.find("totals")
    if totals is not None and set(names.values()) <= set(totals.columns):
        bands = _stored(totals.where(F.col("level") == title), prepared, runs, names)
        sums = sums.join(bands, [*level, "period", "step"], "left")
        inside = F.col("filled").between(F.col("low"), F.col("high"))
    values = "step", "forecast", "actual", "naive", inside.alias("inside")
    return sums.where(actual.isNotNull()).select(F.lit(title).alias("level"), *values)
