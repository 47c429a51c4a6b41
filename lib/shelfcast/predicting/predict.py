"""One grouped pass runs the models on each bucket, and finishes the rows of every table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import IntegralType

from shelfcast.backtest.model_set import ModelSet
from shelfcast.combine.blend import Blend
from shelfcast.config import Config
from shelfcast.data.frames import code, quoted, with_columns
from shelfcast.engine.grouped import grouped_pass, stage_passes
from shelfcast.engine.model_runs import with_driver_models
from shelfcast.engine.packing import unpack_run
from shelfcast.engine.series import Layout, SeriesTable
from shelfcast.errors import InputError, count
from shelfcast.fitting.fitted_run import FittedRun
from shelfcast.output.fits import BacktestScores
from shelfcast.output.schemas import KEPT_SCORES, Schemas
from shelfcast.predicting import metrics
from shelfcast.predicting.arrow import as_table, chunk_schema, from_chunks, to_chunks
from shelfcast.predicting.bucket import BLEND, Bucket
from shelfcast.predicting.rows import TABLES
from shelfcast.predicting.totals import Totals
from shelfcast.preparing.prepare import Prepared
from shelfcast.progress import Progress

_SUMS, _PARTS = "metric_sums", "total_parts"


@dataclass(frozen=True)
class Prediction:
    tables: dict[str, DataFrame]
    """Under the user's names for the keys and the time."""
    metrics: metrics.Rows


def predict(
    prepared: Prepared,
    fitted: FittedRun,
    progress: Progress,
    sample: SeriesTable | None = None,
    earlier: BacktestScores | None = None,
) -> Prediction:
    """`sample` has series whose forecasts `fit` made. `earlier` comes with a stored fit."""
    if earlier and not fitted.has_backtest:
        earlier = replace(earlier, series=None, totals=None)
    finisher = _finisher(prepared, fitted, reused=earlier is not None)
    with progress.step("forecasting"):
        passes = [
            _pass(series, finisher, prepared, earlier)
            for series in _series(prepared, fitted.models, sample)
        ]
        chunks = stage_passes(chain.from_iterable(passes), prepared.stage)
        frames = {name: from_chunks(chunks, name, kind) for name, kind in finisher.tables.items()}
        seconds = {label: each.seconds for label, each in fitted.models.by_label.items()}
        rows = metrics.metric_rows(frames.pop(_SUMS), [*seconds], prepared.config.metric, seconds)
    _judge_models(rows, progress)
    if finisher.totals:
        sums = finisher.totals.summed(frames.pop(_PARTS), earlier.totals if earlier else None)
        frames["totals"] = finisher.totals.calibrated(sums)
        if fitted.has_backtest:
            frames["fit_totals"] = finisher.totals.backtest(sums)
    tables = {name: _as_named(frame, prepared) for name, frame in frames.items()}
    if earlier:
        rows = metrics.with_earlier_scores(rows, earlier.metrics)
        if earlier.series is not None:  # Whole, since a series that is absent today may be back.
            tables["fit_series"] = earlier.series
    return Prediction(tables, rows)


@dataclass(frozen=True)
class _Finisher:
    """The work on each bucket."""

    models: ModelSet
    """Those whose forecasts the bucket does not have yet."""
    labels: Sequence[str]
    blends: list[Blend]
    config: Config
    times: pa.Array
    totals: Totals | None
    tables: dict[str, pa.Schema]

    @property
    def schema(self) -> pa.Schema:
        return chunk_schema(self.tables)

    def __call__(self, rows: pa.Table, layout: Layout) -> pa.Table:
        bucket = self._bucket(rows, layout)
        tables = {name: self._rows(name, bucket) for name in self.tables if name in TABLES}
        tables[_SUMS] = metrics.bucket_sums(bucket)
        if self.totals:
            tables[_PARTS] = self.totals.bucket_parts(bucket)
        return to_chunks(tables)

    def _bucket(self, rows: pa.Table, layout: Layout) -> Bucket:
        origins = self.models.origins(layout.panel(rows))
        runs = {}
        for label in self.labels:
            if label in layout.done:
                runs[label] = unpack_run(rows, layout.done[label], layout.task.horizon)
            else:
                runs[label] = origins.run(self.models.by_label[label])
        folds = origins.folds(runs.values())
        life_cycle = origins.life_cycles[-1]
        return Bucket(rows, self.config, self.times, runs, folds, self.blends, life_cycle)

    def _rows(self, table: str, bucket: Bucket) -> pa.Table:
        parts = []
        for columns in TABLES[table](bucket):
            row = columns["row"]
            keys = {key: bucket.rows[key].take(row) for key in self.config.input.key_columns}
            parts.append(as_table(columns | keys, self.tables[table], len(row)))
        return pa.concat_tables(parts)


def _finisher(prepared: Prepared, fitted: FittedRun, reused: bool) -> _Finisher:
    config, times, models = prepared.config, prepared.timeline.labels(), fitted.models
    groups = {name: _travel_type(prepared, name) for name in config.input.group_columns}
    keys = {name: groups[name] for name in config.input.key_columns}
    wanted = {
        "archive": True,
        "series": True,
        "distributions": True,
        "backtests": fitted.has_backtest and not reused,
        "model_forecasts": not reused,
        "series_metrics": not reused,
        "fit_series": fitted.has_backtest and not reused,
        "zero_runs": prepared.counts["zeros"] > 0,
        "lead_times": config.lead_time is not None,
    }
    schemas = Schemas(config, times.type)
    tables = {name: pa.schema(keys | schemas.columns(name)) for name in wanted if wanted[name]}
    tables[_SUMS] = metrics.SUMS
    totals = None
    if prepared.levels:
        cutoffs = (*fitted.provenance.cutoffs[:-1], prepared.timeline.origin)
        totals = Totals(config, prepared.levels, groups, times, cutoffs)
        tables[_PARTS] = totals.parts_schema
    return _Finisher(models, list(models.by_label), fitted.blends, config, times, totals, tables)


def _series(prepared: Prepared, models: ModelSet, sample: SeriesTable | None) -> list[SeriesTable]:
    """All series: those that `fit` backtested, and the others."""
    if sample is None:
        return [prepared.series_for(models.models)]
    others = prepared.series_for(models.models).besides(sample)
    return [sample] if others is None else [sample, others]


def _pass(
    series: SeriesTable, finisher: _Finisher, prepared: Prepared, earlier: BacktestScores | None
) -> Iterator[DataFrame]:
    series = with_driver_models(series, finisher.models, prepared.stage)
    carried = [F.col("last_seen"), F.col("unplanned")]
    carried += [_travelling(prepared, name) for name in prepared.task.groups]
    if earlier and earlier.series is not None:
        kept = "best_model", *KEPT_SCORES
        number = code(map(quoted, prepared.config.input.keys)).alias("series")
        series = series.joined(earlier.series.select(number, *kept), series.layout)
        carried += map(F.col, kept)
    pending = finisher.models.without(series.layout.done)
    return grouped_pass(series, replace(finisher, models=pending), carried)


def _travel_type(prepared: Prepared, name: str) -> pa.DataType:
    """Keys pass through pandas as whole numbers or as text, which it cannot alter."""
    is_whole = isinstance(prepared.series.frame.schema[name].dataType, IntegralType)
    return pa.int64() if is_whole else pa.string()


def _travelling(prepared: Prepared, name: str) -> Column:
    kind = "long" if _travel_type(prepared, name) == pa.int64() else "string"
    return F.col(name).cast(kind).alias(name)


def _as_named(frame: DataFrame, prepared: Prepared) -> DataFrame:
    """With the user's names, and the keys' own types."""
    given, types = prepared.config.input, prepared.series.frame.schema
    keys = [key for key in given.key_columns if key in frame.columns]
    typed = with_columns(frame, {key: F.col(key).cast(types[key].dataType) for key in keys})
    theirs = given.group_columns | {"time": given.time}
    return typed.toDF(*(theirs.get(name, name) for name in frame.columns))


def _judge_models(rows: metrics.Rows, progress: Progress) -> None:
    """Say which models failed, and stop if every one failed on most series."""
    overall = [row for row in rows if row["demand_class"] == "all" and row["model"] != BLEND]
    reports = [
        f"{row['model']} failed on {count(row['failures'], 'series')}, most often with: "
        f"{next(iter(row['failure_messages']))}"
        for row in overall
        if row["failures"]
    ]
    if all(2 * row["failures"] > row["series"] for row in overall):
        raise InputError("\n".join(["Every model failed on most series.", *reports]))
    for report in reports:
        progress.warn(report)
