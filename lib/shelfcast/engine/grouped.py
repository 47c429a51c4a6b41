"""The grouped pass: one pandas UDF, through Fugue, that runs every model on a bucket of series."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.data.frames import from_arrow
from shelfcast.engine.folds import Contender, describe, run_models
from shelfcast.engine.packing import Layout, outcome_schema, to_table
from shelfcast.engine.staging import Staged
from shelfcast.models.base import EACH_SERIES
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

    @property
    def schema(self) -> pa.Schema:
        return outcome_schema(self.contenders, self.described)

    def run(self, bucket: pa.Table) -> pa.Table:
        panel = self.layout.panel(bucket)
        views = [panel.until(cutoff) for cutoff in self.cutoffs]
        columns = {"series": panel.ids} | run_models(views, self.contenders)
        return to_table(columns | (describe(views) if self.described else {}), self.schema)


def _job(
    staged: Staged, cuts: tuple[int, ...], all_: dict[int, Contender], driver: bool
) -> BucketJob:
    contenders = {i: each for i, each in all_.items() if each.model.on_driver == driver}
    layout = staged.layout.serving(each.model for each in contenders.values())
    return BucketJob(layout, cuts, contenders, described=not driver)


def bucketed(staged: Staged, job: BucketJob) -> tuple[DataFrame, int]:
    """The columns that the job needs, with a `bucket`, and how many partitions to spread them on."""
    models = [contender.model for contender in job.contenders.values()]
    outputs = 3 * len(models) * len(job.cutoffs) * job.layout.task.config.horizon
    needed = math.ceil(staged.count * (job.layout.cells + outputs) / _BUCKET_CELLS)
    slow = any(model.unit for model in models)
    partitions = cores(staged.frame.sparkSession) * (8 if slow else 2)
    partitions = max(partitions, math.ceil(needed / _BUCKETS_PER_PARTITION))
    groups = list(job.layout.task.config.input.group_columns.values())
    by = next((model.unit for model in models if model.unit not in (None, EACH_SERIES)), None)
    owner = F.col("groups")[groups.index(by)] if by else F.col("series")
    bucket = F.pmod(owner, F.lit(partitions * _BUCKETS_PER_PARTITION)).alias("bucket")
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
    outputs = 3 * len(job.contenders) * len(job.cutoffs) * job.layout.task.config.horizon
    slices = math.ceil(staged.count * (job.layout.cells + outputs) / (4 * _BUCKET_CELLS))
    for number in range(slices):
        rows = staged.frame.where(F.pmod("series", F.lit(slices)) == number)
        if len(bucket := rows.select(job.layout.columns).toArrow()):
            yield from_arrow(staged.frame.sparkSession, job.run(bucket))


def forecast_all(
    staged: Staged,
    cutoffs: tuple[int, ...],
    contenders: list[Contender],
    stage: Callable[..., DataFrame],
) -> DataFrame:
    """A row per series: its keys and counts, and every model's forecasts from every cut-off."""
    numbered = dict(enumerate(contenders))
    outcomes = grouped_pass(staged, _job(staged, cutoffs, numbered, driver=False))
    if (job := _job(staged, cutoffs, numbered, driver=True)).contenders:
        outcomes = outcomes.join(stage(_driver_pass(staged, job)), "series")
    facts = staged.frame.drop(*staged.layout.columns[1:], "lines")
    return stage(outcomes.join(facts, "series"))
