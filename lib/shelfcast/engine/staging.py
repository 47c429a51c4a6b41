"""The grid and its features, with a row per series, staged for every later step."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.data.grid import in_buckets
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


def by_hash(frame: DataFrame, count: int, size: int) -> DataFrame:
    """About `size` of a frame's `count` series. `series` is a hash of the keys."""
    if count <= size:
        return frame
    return frame.where(F.col("series") < int((max(size, 20) / count - 0.5) * 2**64))


def pack_features(cells: DataFrame, features: tuple[str, ...], buckets: int) -> DataFrame:
    """A row per series, with each feature's values in order of period."""
    numbers = (F.col(name).cast("float") for name in features)
    schema = ", ".join(["series long", *(f"{name} binary" for name in features)])
    grouped = in_buckets(cells.select("series", "period", *numbers), buckets)
    return grouped.applyInArrow(lambda rows: _packed(rows, features), schema)


def _packed(cells: pa.Table, features: tuple[str, ...]) -> pa.Table:
    order = np.lexsort([cells["period"].to_numpy(), cells["series"].to_numpy()])
    series, starts = np.unique(cells["series"].to_numpy()[order], return_index=True)
    offsets = np.r_[starts, len(order)]
    packed = {name: to_bytes(cells[name].to_numpy()[order], offsets) for name in features}
    return pa.table({"series": series} | packed)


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
