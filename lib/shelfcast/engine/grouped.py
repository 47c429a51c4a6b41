"""The grouped pass: one pandas UDF, through Fugue, that runs models on a bucket of series."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from shelfcast.backtest.model_set import ModelSet
from shelfcast.data.frames import Stage, sliced
from shelfcast.engine.features import with_history_from
from shelfcast.engine.series import Layout, SeriesTable
from shelfcast.session.arrow import from_arrow, to_arrow
from shelfcast.session.differences import on_own_core, slices, tasks

# A bucket's numbers, with the models' working copies, stay well under a gigabyte.
_BUCKET_CELLS = 4_000_000
# Hashing n buckets into n partitions would leave a third of them empty.
_BUCKETS_PER_PARTITION = 3
# With more numbers than this, any model repays the second that worker processes take to start.
_WORTH_WORKERS = 30_000_000
# The numbers that a forecast takes for each step, with its quantiles and its row.
_NUMBERS_A_STEP = 8


class BucketWork(Protocol):
    """What is done with each bucket. It travels to the executors."""

    @property
    def models(self) -> ModelSet:
        """Those that it will run."""

    @property
    def schema(self) -> pa.Schema: ...

    def __call__(self, rows: pa.Table, layout: Layout) -> pa.Table: ...


def grouped_pass(
    series: SeriesTable, work: BucketWork, carried: Sequence[Column] = ()
) -> Iterator[DataFrame]:
    """The work's rows, in as many slices as the engine needs. Buckets also get `carried`."""
    spark, models = series.frame.sparkSession, work.models
    series = series.serving(models.models)
    cells = series.count * _cells(series.layout, models)
    slow = any(model.unit for model in models.models)
    count = slices(spark, cells)
    needed = math.ceil(cells / count / _BUCKET_CELLS / _BUCKETS_PER_PARTITION)
    partitions = max(tasks(spark, series.count, slow), needed)
    bucket = _bucket(series.layout, models, count * partitions * _BUCKETS_PER_PARTITION)
    for frame in sliced(series.frame.withColumn("bucket", bucket), "bucket", count):
        part = _with_features(replace(series, frame=frame, count=series.count // count), models)
        rows = part.frame.select("bucket", *part.layout.columns, *carried)
        yield _transform(rows, work, part.layout, partitions, slow or cells > _WORTH_WORKERS)


def stage_passes(passes: Iterable[DataFrame], stage: Stage) -> DataFrame:
    # Sail's threads share our warning filters, and may each restore another's.
    with warnings.catch_warnings(action="ignore"):
        return stage(passes)


def collected_pass(series: SeriesTable, work: BucketWork, carried: Sequence[Column]) -> pa.Table:
    """The work's rows on the driver, which does the work itself if it is one bucket's."""
    series = series.serving(work.models.models)
    if series.count * _cells(series.layout, work.models) > _BUCKET_CELLS:
        with warnings.catch_warnings(action="ignore"):
            return pa.concat_tables(to_arrow(part) for part in grouped_pass(series, work, carried))
    series = _with_features(series, work.models)
    rows = to_arrow(series.frame.select(*series.layout.columns, *carried))
    return work(rows.sort_by("series"), series.layout) if len(rows) else work.schema.empty_table()


def driver_pass(series: SeriesTable, work: BucketWork) -> Iterator[DataFrame]:
    """The same on the driver, a bucket at a time."""
    series = _with_features(series.serving(work.models.models), work.models)
    count = math.ceil(series.count * _cells(series.layout, work.models) / (4 * _BUCKET_CELLS))
    for number in range(count):
        bucket = series.frame.where(_bucket(series.layout, work.models, count) == number)
        rows = to_arrow(bucket.select(series.layout.columns)).sort_by("series")
        if len(rows):
            yield from_arrow(series.frame.sparkSession, work(rows, series.layout))


def _with_features(series: SeriesTable, models: ModelSet) -> SeriesTable:
    """With the history features that the models need and the rows lack."""
    users = [model for model in models.models if model.uses_history]
    if not users or series.layout.history:
        return series
    trained_already = all(model.pooled for model in users)
    return with_history_from(series, models.cutoffs[0] if trained_already else None)


def _cells(layout: Layout, models: ModelSet) -> int:
    """The numbers that go in and come out for one series."""
    forecasts = len(models.cutoffs) * (len(models.by_label) + len(layout.done))
    cells = layout.cells + _NUMBERS_A_STEP * forecasts * layout.task.horizon
    if not layout.history and any(model.uses_history for model in models.models):
        cells += layout.length * len(layout.task.features.at_origin)
    return cells


def _bucket(layout: Layout, models: ModelSet, buckets: int) -> Column:
    """Series go to buckets by their hash, or by their group's if a model needs whole groups."""
    names, owner = list(layout.task.groups.values()), F.col("series")
    for model in models.models:
        if model.unit in names:
            owner = F.col("groups")[names.index(model.unit)]
    return F.pmod(owner, F.lit(buckets))


def _transform(
    rows: DataFrame, work: BucketWork, layout: Layout, partitions: int, heavy: bool
) -> DataFrame:
    import fugue
    import fugue_spark  # noqa: F401 (registers the engine)

    def in_order(bucket: pa.Table) -> pa.Table:
        return work(bucket.sort_by("series"), layout)

    function = on_own_core(rows.sparkSession, in_order) if heavy else in_order

    def run(bucket: pa.Table) -> pa.Table:  # Fugue reads these annotations.
        return function(bucket)

    # The explicit count stops adaptive execution from merging the work onto one core.
    by_bucket = {"by": ["bucket"], "num": partitions, "algo": "hash"}
    schema = fugue.Schema(work.schema)
    return fugue.transform(rows, run, schema=schema, partition=by_bucket, engine=rows.sparkSession)
