"""The grouped pass: one pandas UDF, through Fugue, that runs every model on a bucket of series."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from shelfcast.data.frames import Stage, from_arrow, sliced
from shelfcast.engine.folds import Contender, as_of, describe, on_the_shelf, run_models
from shelfcast.engine.packing import Layout, outcome_schema, to_table, zero_runs
from shelfcast.engine.staging import Staged
from shelfcast.engine.training import Field
from shelfcast.models.base import Predictor
from shelfcast.models.trees.newcomers import Newcomers
from shelfcast.session.differences import cores, on_own_core, slices

# A bucket's numbers, with the models' working copies, stay well under a gigabyte.
_BUCKET_CELLS = 4_000_000
# Hashing n buckets into n partitions would leave a third of them empty.
_BUCKETS_PER_PARTITION = 3
# With more numbers than this, any model repays the second that worker processes take to start.
_WORTH_WORKERS = 30_000_000


@dataclass(frozen=True)
class BucketJob:
    layout: Layout
    cutoffs: tuple[int, ...]
    contenders: dict[int, Contender]
    described: bool
    newcomers: Predictor | None

    @property
    def schema(self) -> pa.Schema:
        return outcome_schema(self.contenders, self.described)

    @property
    def cells(self) -> int:
        """The numbers that go in and come out for one series."""
        steps = len(self.cutoffs) * self.layout.task.config.horizon
        return self.layout.cells + 3 * len(self.contenders) * steps

    def bucket(self, buckets: int) -> Column:
        """Series go to buckets by their hash, or by their group's if a model needs whole groups."""
        names = list(self.layout.task.config.input.group_columns.values())
        units = [each.model.unit for each in self.contenders.values()]
        owner = next(
            (F.col("groups")[names.index(u)] for u in units if u in names), F.col("series")
        )
        return F.pmod(owner, F.lit(buckets))

    def run(self, bucket: pa.Table) -> pa.Table:
        panel = self.layout.panel(bucket)
        views = [as_of(panel, cutoff) for cutoff in self.cutoffs]
        columns: dict[str, Any] = {"series": panel.ids}
        columns |= run_models(views, self.contenders, self.newcomers)
        if self.described:
            columns |= describe(views) | {"zero_runs": zero_runs(views[-1])}
            stocked = panel.task.config.lead_time
            columns["on_shelf"] = on_the_shelf(views[-1]) if stocked else [None] * len(panel)
        return to_table(columns, self.schema)


def make_job(staged: Staged, field: Field, on_driver: bool) -> BucketJob:
    contenders = enumerate(field.contenders.values())
    chosen = {i: each for i, each in contenders if each.model.on_driver == on_driver}
    models = [each.model for each in chosen.values()] + [Newcomers()] * bool(field.newcomers)
    layout = staged.layout.serving(models)
    return BucketJob(layout, field.cutoffs, chosen, not on_driver, field.newcomers)


def grouped_pass(staged: Staged, job: BucketJob) -> Iterator[DataFrame]:
    """The outcomes, in as many slices as the engine needs."""
    import fugue
    import fugue_spark  # noqa: F401 (registers the engine)

    spark, cells = staged.frame.sparkSession, staged.count * job.cells
    slow = any(contender.model.unit for contender in job.contenders.values())
    work = on_own_core(spark, job.run) if slow or cells > _WORTH_WORKERS else job.run

    def run(bucket: pa.Table) -> pa.Table:
        return work(bucket)

    count = slices(spark, cells)
    needed = math.ceil(cells / count / _BUCKET_CELLS / _BUCKETS_PER_PARTITION)
    partitions = max(cores(spark) * (8 if slow else 2), needed)
    bucket = job.bucket(count * partitions * _BUCKETS_PER_PARTITION).alias("bucket")
    for frame in sliced(staged.frame.select(bucket, *job.layout.columns), "bucket", count):
        # The explicit count stops adaptive execution from merging the work onto one core.
        yield fugue.transform(
            frame,
            run,
            schema=fugue.Schema(job.schema),
            partition={"by": ["bucket"], "num": partitions, "algo": "hash"},
            engine=spark,
        )


def _driver_pass(staged: Staged, job: BucketJob) -> Iterator[DataFrame]:
    """Stream the series through the driver, a slice at a time."""
    count = math.ceil(staged.count * job.cells / (4 * _BUCKET_CELLS))
    for number in range(count):
        rows = staged.frame.where(job.bucket(count) == number)
        if len(bucket := rows.select(job.layout.columns).toArrow()):
            yield from_arrow(staged.frame.sparkSession, job.run(bucket))


def forecast_all(staged: Staged, field: Field, stage: Stage) -> DataFrame:
    """A row per series: its keys and counts, and every model's forecasts from every cut-off."""
    facts = staged.frame.drop(*staged.layout.columns[1:], "lines")
    if (job := make_job(staged, field, on_driver=True)).contenders:
        facts = facts.join(stage(_driver_pass(staged, job)), "series")
    outcomes = grouped_pass(staged, make_job(staged, field, on_driver=False))
    # Sail's threads share our warning filters, and may each restore another's.
    with warnings.catch_warnings(action="ignore"):
        return stage(facts.join(each, "series") for each in outcomes)
