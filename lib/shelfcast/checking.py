"""Looking at the data with nothing fitted."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from shelfcast.audit.step import Audited
from shelfcast.combine.classes import CLASSES, classify
from shelfcast.config import Config
from shelfcast.data.frames import each_frame, union
from shelfcast.data.sources import TableLike
from shelfcast.engine.folds import cutoffs
from shelfcast.engine.packing import Layout
from shelfcast.engine.staging import Staged
from shelfcast.inputs import Inputs
from shelfcast.planning.zeros import screened
from shelfcast.progress import Progress
from shelfcast.session.differences import caching
from shelfcast.tables.gate import Gate
from shelfcast.tables.history import list_runs
from shelfcast.tables.schemas import SCORECARD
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
) -> Iterator[tuple[Staged, Audited]]:
    with caching(spark) as cache:

        def stage(frames: DataFrame | Iterable[DataFrame]) -> DataFrame:
            return union(cache(frame) for frame in each_frame(frames))

        with progress.step("reading"):
            inputs = Inputs.read(spark, config, history, plan, as_of, stage)
            for warning in inputs.sales.warnings:
                progress.warn(warning)
            yield inputs.staged(False, progress), inputs.audited


def score(store: Store, config: Config, progress: Progress) -> list[dict[str, Any]]:
    """Score the output's published runs against the config's history, and add that scorecard."""
    list_runs(store)
    with _read(store.spark, config, progress) as (staged, audited):
        rows = scorecard(store, staged, audited.timeline, levels_of(config, staged.frame))
    if rows:
        name = f"score-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        store.write_rows("scorecard", rows, SCORECARD, name)
    return rows


def inspect(
    spark: SparkSession,
    config: Config,
    progress: Progress,
    history: TableLike | None,
    plan: TableLike | None,
    as_of: str | None,
) -> dict[str, Any]:
    with _read(spark, config, progress, history, plan, as_of) as (staged, audited):
        timeline = audited.timeline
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
        "audit": audited.summary(),
        "faults": audited.faults + faults,
    }


def _classes(layout: Layout, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield pa.record_batch({"code": classify(screened(layout.panel(pa.table(batch))).y).code})
