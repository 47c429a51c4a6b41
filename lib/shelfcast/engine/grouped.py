"""The grouped pass: one pandas UDF, through Fugue, that runs every model on a bucket of series."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from shelfcast.data.frames import from_arrow
from shelfcast.engine.folds import Contender, as_of, describe, run_models
from shelfcast.engine.packing import Layout, outcome_schema, to_table, zero_runs
from shelfcast.engine.staging import Staged
from shelfcast.engine.training import Field
from shelfcast.models.base import Predictor
from shelfcast.models.trees.newcomers import Newcomers
from shelfcast.session import cores

# A bucket's numbers, with the models' working copies, stay well under a gigabyte.
_BUCKET_CELLS = 4_000_000
# Hashing n buckets into n partitions would leave a third of them empty.
_BUCKETS_PER_PARTITION = 3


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
        columns = {"series": panel.ids} | run_models(views, self.contenders, self.newcomers)
        if self.described:
            columns |= describe(views) | {"zero_runs": zero_runs(views[-1])}
        return to_table(columns, self.schema)


def make_job(staged: Staged, field: Field, on_driver: bool) -> BucketJob:
    contenders = enumerate(field.contenders.values())
    chosen = {i: each for i, each in contenders if each.model.on_driver == on_driver}
    models = [each.model for each in chosen.values()] + [Newcomers()] * bool(field.newcomers)
    layout = staged.layout.serving(models)
    return BucketJob(layout, field.cutoffs, chosen, not on_driver, field.newcomers)


def bucketed(staged: Staged, job: BucketJob) -> tuple[DataFrame, int]:
    """The columns that the job needs, with a `bucket`, and the partitions to spread them over."""
    slow = any(contender.model.unit for contender in job.contenders.values())
    partitions = cores(staged.frame.sparkSession) * (8 if slow else 2)
    needed = staged.count * job.cells / _BUCKET_CELLS / _BUCKETS_PER_PARTITION
    partitions = max(partitions, math.ceil(needed))
    bucket = job.bucket(partitions * _BUCKETS_PER_PARTITION).alias("bucket")
    return staged.frame.select(bucket, *job.layout.columns), partitions


def grouped_pass(staged: Staged, job: BucketJob) -> DataFrame:
    import fugue
    import fugue_spark  # noqa: F401 (registers the engine)

    frame, partitions = bucketed(staged, job)

    def run(bucket: pa.Table) -> pa.Table:
        return job.run(bucket)

    # The explicit count stops adaptive execution from merging the work onto one core.
    return fugue.transform(
        frame,
        run,
        schema=fugue.Schema(job.schema),
        partition={"by": ["bucket"], "num": partitions, "algo": "hash"},
        engine=frame.sparkSession,
    )


def _driver_pass(staged: Staged, job: BucketJob) -> Iterator[DataFrame]:
    """Stream the series through the driver, a slice at a time."""
    slices = math.ceil(staged.count * job.cells / (4 * _BUCKET_CELLS))
    for number in range(slices):
        rows = staged.frame.where(job.bucket(slices) == number)
        if len(bucket := rows.select(job.layout.columns).toArrow()):
            yield from_arrow(staged.frame.sparkSession, job.run(bucket))


def forecast_all(staged: Staged, field: Field, stage: Callable[..., DataFrame]) -> DataFrame:
    """A row per series: its keys and counts, and every model's forecasts from every cut-off."""
    outcomes = grouped_pass(staged, make_job(staged, field, on_driver=False))
    if (job := make_job(staged, field, on_driver=True)).contenders:
        outcomes = outcomes.join(stage(_driver_pass(staged, job)), "series")
    facts = staged.frame.drop(*staged.layout.columns[1:], "lines")
    return stage(outcomes.join(facts, "series"))
