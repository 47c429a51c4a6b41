"""The grid and its features, packed to a row per series and staged for every later step."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.config import Input
from shelfcast.data.frames import code
from shelfcast.data.timeline import Timeline
from shelfcast.engine.packing import Layout
from shelfcast.features.build import Featured
from shelfcast.models.base import Panel

# About 250 MB of 32-bit numbers on the driver.
_SAMPLE_CELLS = 60_000_000


@dataclass(frozen=True)
class Staged:
    frame: DataFrame
    layout: Layout
    counts: dict[str, int]
    """Of series, and of rows, gaps and the like over all series."""

    @property
    def count(self) -> int:
        return self.counts["series"]

    def sample(self, layout: Layout) -> Panel:
        """A bounded sample of whole series, the same however the data is partitioned."""
        size = _SAMPLE_CELLS // max(layout.cells, 12 * layout.length)
        return layout.panel(by_hash(self.frame, self.count, size).select(layout.columns).toArrow())


def by_hash(frame: DataFrame, count: int, size: int) -> DataFrame:
    """About `size` of a frame's `count` series. `series` is a hash of the keys."""
    if count <= size:
        return frame
    return frame.where(F.col("series") < int((max(size, 20) / count - 0.5) * 2**64))


def pack(featured: Featured, catalogue: DataFrame, given: Input, timeline: Timeline) -> DataFrame:
    """Keys, attributes and counts for each series, with its columns as arrays in any order."""
    past, absent = F.col("period") <= timeline.origin, F.col("lines") == 0
    numbers = {"y": F.col("y")} | {name: F.col(name).cast("float") for name in featured.ahead}
    numbers |= {name: F.when(past, F.col(name).cast("float")) for name in featured.history}
    # A list drops nulls, and so would fall out of step with the others.
    unknown = F.lit(float("nan")).cast("float")
    cells = featured.frame.withColumns({k: F.coalesce(v, unknown) for k, v in numbers.items()})
    counts = {
        "rows": F.sum(F.when(past, F.col("lines")).otherwise(0)),
        "summed": F.count_if(past & (F.col("lines") > 1)),
        "gaps": F.count_if(past & absent),
        "unknown": F.count_if(past & F.isnan("y")),
        "returns": F.sum("returns"),
        "unplanned": (timeline.horizon - F.count_if(~past & ~absent))
        * int(bool(given.ahead_columns)),
        "in_plan": F.count_if(~past & ~absent) > 0,
        "zeros": F.count_if(F.col("y") == 0),
        "unseen": F.count_if(~F.isnan("y")) == 0,
        "last_seen": F.max(F.when(past & ~absent, F.col("period"))),
    }
    arrays = cells.groupBy("series").agg(
        *(F.collect_list(name).alias(name) for name in ("period", "lines", *numbers)),
        *(total.alias(name) for name, total in counts.items()),
    )
    groups = F.array(*(code([name]) for name in given.group_columns)).cast("array<long>")
    return arrays.join(catalogue.withColumn("groups", groups), "series")


def tally(packed: DataFrame) -> tuple[dict[str, int], list[str]]:
    """The counts for a summary, and the attributes that change within some series."""
    found = (
        packed.agg(
            F.count("*").alias("series"),
            *(
                F.sum(name).alias(name)
                for name in ("rows", "summed", "gaps", "unknown", "returns", "zeros")
            ),
            F.count_if("unseen").alias("unseen_series"),
            F.count_if(F.col("unplanned") > 0).alias("unplanned_series"),
            F.count_if(F.size("changed") > 0).alias("changed_series"),
            F.count_distinct("series").alias("numbers"),
            F.flatten(F.collect_set("changed")).alias("changed"),
        )
        .collect()[0]
        .asDict()
    )
    changed = sorted(set(found.pop("changed")))
    if found.pop("numbers") != found["series"]:
        raise RuntimeError("Two series' keys have the same 64-bit hash. Rename either one.")
    return found, changed
