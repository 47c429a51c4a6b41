"""The grid and its features, packed to a row per series and staged for every later step."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from shelfcast.config import Input
from shelfcast.data.frames import code
from shelfcast.data.timeline import Timeline
from shelfcast.engine.packing import Layout, to_bytes
from shelfcast.models.base import Panel

# About 250 MB of 32-bit numbers on the driver.
_SAMPLE_CELLS = 60_000_000
_COUNTS = ("rows", "summed", "gaps", "unknown", "returns", "zeros")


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


def unpacked(series: DataFrame, kept: Iterable[str | Column], *values: str) -> DataFrame:
    """Packed series as a row for each `period`, with its `y` or its `lines`."""
    return series.select(*kept, F.inline(F.arrays_zip("period", *values)))


def by_hash(frame: DataFrame, count: int, size: int) -> DataFrame:
    """About `size` of a frame's `count` series. `series` is a hash of the keys."""
    if count <= size:
        return frame
    return frame.where(F.col("series") < int((max(size, 20) / count - 0.5) * 2**64))


def pack(
    cells: DataFrame, features: tuple[str, ...], given: Input, timeline: Timeline, buckets: int
) -> DataFrame:
    """A row for each series: its counts, and its values in order of period."""
    numbers = (F.col(name).cast("float") for name in features)
    bucket = F.pmod("series", F.lit(buckets)).cast("int").alias("bucket")
    cells = cells.select(bucket, "series", "period", "lines", "y", "returns", *numbers)
    schema = {"series": "long", "period": "array<int>", "lines": "array<int>", "y": "array<double>"}
    schema |= dict.fromkeys(features, "binary") | dict.fromkeys((*_COUNTS, "unplanned"), "long")
    schema |= {"in_plan": "boolean", "unseen": "boolean", "last_seen": "int"}
    origin, to_plan = timeline.origin, timeline.horizon if given.ahead_columns else 0
    return cells.groupBy("bucket").applyInArrow(
        lambda rows: _pack(rows, features, origin, to_plan),
        ", ".join(f"{name} {kind}" for name, kind in schema.items()),
    )


def with_catalogue(packed: DataFrame, catalogue: DataFrame, given: Input) -> DataFrame:
    """Add each series' keys and attributes, and their codes as `groups`."""
    groups = F.array(*(code([name]) for name in given.group_columns)).cast("array<long>")
    return catalogue.withColumn("groups", groups).join(packed, "series")


def _pack(cells: pa.Table, features: tuple[str, ...], origin: int, to_plan: int) -> pa.Table:
    """A row for each series of a bucket, from its cells in any order."""
    order = np.lexsort([cells["period"].to_numpy(), cells["series"].to_numpy()])
    values = {name: cells[name].to_numpy()[order] for name in cells.column_names}
    series, period, lines, y = (values[name] for name in ("series", "period", "lines", "y"))
    starts = np.flatnonzero(np.r_[True, series[1:] != series[:-1]])
    offsets = np.r_[starts, len(series)].astype(np.int32)
    total = partial(np.add.reduceat, indices=starts, dtype=np.int64)
    past, present, known = period <= origin, lines > 0, ~np.isnan(y)
    planned = total(~past & present)
    last_seen = np.maximum.reduceat(np.where(past & present, period, -1), starts)
    lists = {k: pa.ListArray.from_arrays(offsets, values[k]) for k in ("period", "lines", "y")}
    return pa.table(
        {
            "series": series[starts],
            **lists,
            **{name: to_bytes(values[name], offsets) for name in features},
            "rows": total(lines * past),
            "summed": total(past & (lines > 1)),
            "gaps": total(past & ~present),
            "unknown": total(past & ~known),
            "returns": total(values["returns"]),
            "zeros": total(y == 0),
            "unplanned": (to_plan - planned).clip(0),
            "in_plan": planned > 0,
            "unseen": total(known) == 0,
            "last_seen": pa.array(last_seen, mask=last_seen < 0),
        }
    )


def tally(packed: DataFrame) -> tuple[dict[str, int], list[str]]:
    """The counts for a summary, and the attributes that change within some series."""
    found = (
        packed.agg(
            F.count("*").alias("series"),
            *(F.sum(name).alias(name) for name in _COUNTS),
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
