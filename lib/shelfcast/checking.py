"""Jobs that look at the data, and publish nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from shelfcast.backtest.cutoffs import cutoffs
from shelfcast.combine.classes import CLASSES, classify
from shelfcast.config import Config
from shelfcast.data.frames import cached_stage
from shelfcast.data.read import Reader
from shelfcast.engine.series import Layout
from shelfcast.models.base import Model
from shelfcast.ordering.replaying import replay_orders
from shelfcast.ordering.stock import stock_reader
from shelfcast.output.past_runs import list_runs
from shelfcast.output.schemas import SCORECARD
from shelfcast.output.store import Store
from shelfcast.planning.zeros import screened
from shelfcast.preparing.inputs import Sources
from shelfcast.preparing.overrides import read_overrides
from shelfcast.preparing.prepare import Prepared, prepare
from shelfcast.progress import Progress
from shelfcast.publishing.gate import Gate
from shelfcast.publishing.scorecard import scorecard
from shelfcast.session.differences import caching


@contextmanager
def _prepared(
    spark: SparkSession, config: Config, sources: Sources, progress: Progress
) -> Iterator[Prepared]:
    """With no output to stage in, what is read twice is cached."""
    with caching(spark) as cache:
        stage = cached_stage(cache)
        with progress.step("reading"):
            inputs = sources.read(Reader(spark, config.input, stage), config)
        yield prepare(config, inputs, stage, progress)


def score(store: Store, config: Config, progress: Progress) -> list[dict[str, Any]]:
    """Score the output's published runs against the config's history, and add that scorecard."""
    list_runs(store)
    with _prepared(store.spark, config, Sources(), progress) as prepared:
        rows = scorecard(store, prepared)
    if rows:
        name = f"score-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        store.write_rows("scorecard", rows, SCORECARD, name)
    return rows


def replay(
    spark: SparkSession,
    config: Config,
    sources: Sources,
    models: dict[str, Model],
    progress: Progress,
) -> dict[str, Any]:
    with _prepared(spark, config, sources, progress) as prepared:
        return replay_orders(prepared, models, progress)


def inspect(
    spark: SparkSession, config: Config, sources: Sources, progress: Progress
) -> dict[str, Any]:
    with _prepared(spark, config, sources, progress) as prepared:
        timeline = prepared.timeline
        layout = prepared.series.layout.serving([])
        packed = prepared.series.frame.select(layout.columns)
        codes = packed.mapInArrow(partial(_classes, layout), "code long")
        classes = sorted(codes.groupBy("code").count().collect())
        if config.orders:
            stock_reader(prepared, progress).positions()
        read_overrides(prepared, progress)
        faults = Gate(prepared, None, progress.warn).history_faults()
    return {
        "first": timeline.name(0),
        "origin": timeline.name(timeline.origin),
        "frequency": timeline.periods.name,
        "seasons": timeline.seasons,
        "folds": len(cutoffs(timeline.length, config.horizon, config.backtest.folds)) - 1,
        "counts": prepared.counts | {"periods": timeline.length},
        "classes": {CLASSES[code]: series for code, series in classes},
        "plan_needed": bool(config.input.ahead_columns),
        "warnings": progress.warnings,
        "audit": prepared.audited.summary(),
        "faults": faults,
    }


def _classes(layout: Layout, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield pa.record_batch({"code": classify(screened(layout.panel(pa.table(batch))).y).code})
