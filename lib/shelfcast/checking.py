"""Looking at the data with nothing fitted and nothing written."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from shelfcast.combine.classes import CLASSES, classify
from shelfcast.config import Config
from shelfcast.data.frames import each_frame, union
from shelfcast.data.sources import TableLike
from shelfcast.data.timeline import Timeline
from shelfcast.engine.folds import cutoffs
from shelfcast.engine.packing import Layout
from shelfcast.engine.staging import Staged
from shelfcast.inputs import Inputs
from shelfcast.planning.zeros import screened
from shelfcast.progress import Progress
from shelfcast.session.differences import caching
from shelfcast.tables.gate import Gate
from shelfcast.tables.history import list_runs
from shelfcast.tables.scorecard import scorecard
from shelfcast.tables.store import Store
from shelfcast.tables.totals import levels_of


@contextmanager
def _read(
    spark: SparkSession,
    config: Config,
    progress: Progress,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    as_of: str | None = None,
) -> Iterator[tuple[Staged, Timeline]]:
    with caching(spark) as cache:

        def stage(frames: DataFrame | Iterable[DataFrame]) -> DataFrame:
            return union(cache(frame) for frame in each_frame(frames))

        with progress.step("reading"):
            inputs = Inputs.read(spark, config, history, plan, as_of, stage)
            for warning in inputs.sales.warnings:
                progress.warn(warning)
            yield inputs.staged(False, progress), inputs.sales.timeline


def score(store: Store, config: Config, progress: Progress) -> list[dict[str, Any]]:
    """The scorecard of the output's published runs, against the config's history."""
    list_runs(store)
    with _read(store.spark, config, progress) as (staged, timeline):
        return scorecard(store, staged, timeline, levels_of(config, staged.frame))


def inspect(
    spark: SparkSession,
    config: Config,
    progress: Progress,
    history: TableLike | None,
    plan: TableLike | None,
    as_of: str | None,
) -> dict[str, Any]:
    with _read(spark, config, progress, history, plan, as_of) as (staged, timeline):
        layout = staged.layout.serving([])
        packed = staged.frame.select(layout.columns)
        codes = packed.mapInArrow(partial(_classes, layout), "code long")
        classes = sorted(codes.groupBy("code").count().collect())
        faults = Gate(staged, timeline, config, None, progress.warn).history_faults()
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
        yield pa.record_batch({"code": classify(screened(layout.panel(pa.table(batch))).y).code})
