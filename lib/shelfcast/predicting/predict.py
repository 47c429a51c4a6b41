"""One grouped pass runs the models on each bucket, and finishes the rows of every table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import IntegralType

from shelfcast.backtest.model_set import ModelSet
from shelfcast.data.frames import with_columns
from shelfcast.data.grid import text_code
from shelfcast.engine.grouped import grouped_pass, stage_passes
from shelfcast.engine.model_runs import with_driver_models
from shelfcast.engine.packing import to_bytes
from shelfcast.engine.series import SeriesTable
from shelfcast.errors import InputError, count
from shelfcast.explaining.effects import Words
from shelfcast.fitting.fitted_run import FittedRun
from shelfcast.models.arrays import codes_in
from shelfcast.models.drivers.model import FittedDrivers
from shelfcast.output.distributions import by_number
from shelfcast.output.fits import BacktestScores
from shelfcast.output.schemas import KEPT_SCORES, Schemas
from shelfcast.planning.overrides import changes
from shelfcast.predicting import metrics
from shelfcast.predicting.arrow import from_chunks
from shelfcast.predicting.bucket import BLEND
from shelfcast.predicting.finisher import PARTS, SUMS, Finisher
from shelfcast.predicting.means import model_means
from shelfcast.predicting.totals import Totals
from shelfcast.preparing.overrides import Overrides
from shelfcast.preparing.prepare import Prepared
from shelfcast.progress import Progress
from shelfcast.session.arrow import from_arrow


@dataclass(frozen=True)
class Prediction:
    tables: dict[str, DataFrame]
    """Under the user's names for the keys and the time."""
    metrics: metrics.Rows


def predict(
    prepared: Prepared,
    fitted: FittedRun,
    overrides: Overrides,
    progress: Progress,
    sample: SeriesTable | None = None,
    earlier: BacktestScores | None = None,
) -> Prediction:
    """`sample` has series whose forecasts `fit` made. `earlier` comes with a stored fit."""
    if earlier and not fitted.has_backtest:
        earlier = replace(earlier, series=None, totals=None)
    finisher = _finisher(prepared, fitted, overrides, reused=earlier is not None)
    with progress.step("forecasting"):
        parts = _series(prepared, fitted.models, sample)
        if overrides.rows:
            changed = _changes(overrides, parts, prepared, fitted, earlier)
            parts = [series.joined(changed, series.layout) for series in parts]
        passes = [_pass(series, finisher, prepared, earlier) for series in parts]
        chunks = stage_passes(chain.from_iterable(passes), prepared.stage)
        frames = {name: from_chunks(chunks, name, kind) for name, kind in finisher.tables.items()}
        seconds = {label: each.seconds for label, each in fitted.models.by_label.items()}
        rows = metrics.metric_rows(frames.pop(SUMS), [*seconds], prepared.config.metric, seconds)
    _judge_models(rows, progress)
    if finisher.totals:
        sums = finisher.totals.summed(frames.pop(PARTS), earlier.totals if earlier else None)
        frames["totals"] = finisher.totals.calibrated(sums)
        if fitted.has_backtest:
            frames["fit_totals"] = finisher.totals.backtest(sums)
    tables = {name: _as_named(frame, prepared) for name, frame in frames.items()}
    if earlier:
        rows = metrics.with_earlier_scores(rows, earlier.metrics)
        if earlier.series is not None:  # Whole, since a series that is absent today may be back.
            tables["fit_series"] = earlier.series
    return Prediction(tables, rows)


def _finisher(
    prepared: Prepared, fitted: FittedRun, overrides: Overrides, reused: bool
) -> Finisher:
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
        "overrides": bool(overrides.rows),
        "effects": models.explainer is not None and not reused,
    }
    schemas = Schemas(config, times.type)
    tables = {name: pa.schema(keys | schemas.columns(name)) for name in wanted if wanted[name]}
    tables[SUMS] = metrics.SUMS
    totals = None
    if prepared.levels:
        cutoffs = (*fitted.provenance.cutoffs[:-1], prepared.timeline.origin)
        totals = Totals(config, prepared.levels, groups, times, cutoffs)
        tables[PARTS] = totals.parts_schema
    words = _words(prepared, models.explainer) if models.explainer and not reused else None
    described = [(row.title, row.reason) for row in overrides.rows]
    labels = list(models.by_label)
    return Finisher(models, labels, fitted.blends, config, times, tables, totals, words, described)


def _words(prepared: Prepared, explainer: FittedDrivers) -> Words:
    found = {}
    for name, codes in explainer.terms.words.items():
        coded = prepared.inputs.sales.rows.select(text_code(name).alias("code"), name)
        spellings = coded.where(F.col("code").isin(codes.tolist())).groupBy("code").agg(F.min(name))
        found[name] = dict(map(tuple, spellings.collect()))
    return found


def _changes(
    overrides: Overrides,
    parts: list[SeriesTable],
    prepared: Prepared,
    fitted: FittedRun,
    earlier: BacktestScores | None,
) -> DataFrame:
    """A row for each series that is overridden. A total is shared out by the models' means."""
    config, named = prepared.config, overrides.series
    mean = np.zeros((len(named), config.horizon))
    if any(row.is_shared_out for row in overrides.rows):
        for series in parts:
            series = series if fitted.models.needs_whole_groups else series.only(named)
            numbers, means = model_means(series, fitted, config, earlier, prepared.stage)
            position = codes_in(named, numbers)
            mean[position[position >= 0]] = means[position >= 0]
    packed = to_bytes(changes(overrides.rows, mean), np.arange(len(named) + 1))
    table = pa.table({"series": named, "changes": packed})
    return from_arrow(prepared.series.frame.sparkSession, table)


def _series(prepared: Prepared, models: ModelSet, sample: SeriesTable | None) -> list[SeriesTable]:
    """All series: those that `fit` backtested, and the others."""
    if sample is None:
        return [prepared.series_for(models.models)]
    others = prepared.series_for(models.models).besides(sample)
    return [sample] if others is None else [sample, others]


def _pass(
    series: SeriesTable, finisher: Finisher, prepared: Prepared, earlier: BacktestScores | None
) -> Iterator[DataFrame]:
    series = with_driver_models(series, finisher.models, prepared.stage)
    carried = [F.col("last_seen"), F.col("unplanned")]
    carried += [_travelling(prepared, name) for name in prepared.task.groups]
    if finisher.overrides:
        carried.append(F.col("changes"))
    if earlier and earlier.series is not None:
        kept = "best_model", *KEPT_SCORES
        scores = by_number(earlier.series, prepared.config.input, *kept)
        series = series.joined(scores, series.layout)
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
    """With the user's names, and the keys' own types. A column of ours makes way for a key."""
    given, types = prepared.config.input, prepared.series.frame.schema
    keys = [key for key in given.key_columns if key in frame.columns]
    typed = with_columns(frame, {key: F.col(key).cast(types[key].dataType) for key in keys})
    theirs = given.group_columns | {"time": given.time}
    taken = {name.casefold() for ours, name in theirs.items() if ours in frame.columns}
    ours = {name: f"{name}_" for name in frame.columns if name in taken}
    return typed.toDF(*((ours | theirs).get(name, name) for name in frame.columns))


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
