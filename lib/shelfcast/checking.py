"""What a run would see, with nothing fitted and nothing written."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from shelfcast.combine.classes import CLASSES, classify
from shelfcast.config import Config
from shelfcast.engine.folds import cutoffs
from shelfcast.engine.packing import Layout
from shelfcast.inputs import Inputs
from shelfcast.progress import Progress
from shelfcast.tables.gate import Gate


def inspect(
    spark: SparkSession, config: Config, as_of: str | None, progress: Progress
) -> dict[str, Any]:
    cached: list[DataFrame] = []

    def cache(frame: DataFrame) -> DataFrame:
        if hasattr(spark, "_jsc"):  # Serverless Spark has no cache, and reads again.
            cached.append(frame.cache())
        return frame

    try:
        with progress.step("reading"):
            inputs = Inputs.read(spark, config, cache, as_of=as_of)
            for warning in inputs.sales.warnings:
                progress.warn(warning)
            staged, timeline = inputs.staged(cache, False, progress), inputs.sales.timeline
            layout = staged.layout.serving([])
            codes = staged.frame.select(layout.columns).mapInArrow(
                partial(_classes, layout), "code long"
            )
            classes = sorted(codes.groupBy("code").count().collect())
            faults = Gate(staged, timeline, config, None).history_faults()
    finally:
        for frame in cached:
            frame.unpersist()
    return {
        "first": timeline.name(0),
        "origin": timeline.name(timeline.origin),
        "frequency": timeline.periods.name,
        "seasons": timeline.seasons,
        "folds": len(cutoffs(timeline.length, config.horizon, config.backtest.folds)) - 1,
        "counts": staged.counts | {"periods": timeline.length},
        "classes": {CLASSES[code]: series for code, series in classes},
        "plan_needed": bool(config.input.ahead_columns),
        "warnings": progress.warnings,
        "faults": faults,
    }


def _classes(layout: Layout, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield pa.record_batch({"code": classify(layout.panel(pa.table(batch)).y).code})
