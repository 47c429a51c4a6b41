"""A cell for every series and period, from its first row to the end of the horizon."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, SparkSession, Window, WindowSpec
from pyspark.sql import functions as F

from shelfcast.config.input import Input
from shelfcast.data import gaps
from shelfcast.data.block import COUNT_TYPES, Block, flat
from shelfcast.data.frames import code, divide
from shelfcast.data.read import text_columns
from shelfcast.data.timeline import Timeline
from shelfcast.session.arrow import by_group
from shelfcast.session.differences import cores, hash_of

# Text is carried as a hash small enough to be exact in a 32-bit float.
_TEXT_CODES = 2**24
_BUCKET_NUMBERS = 4_000_000
# Gives every period, even a negative one, the same number of digits.
_STAMP_OFFSET = 2 * 10**10
_NOTHING_ON = ("0", "none", "no", "false", "-")


def in_order() -> WindowSpec:
    return Window.partitionBy("series").orderBy("period")


def so_far() -> WindowSpec:
    return in_order().rowsBetween(Window.unboundedPreceding, Window.currentRow)


def catalogue(rows: DataFrame, given: Input) -> DataFrame:
    """A row per series: its number, its keys and its latest attributes."""
    attributes = given.attribute_columns
    latest = [_latest_text(name).alias(name) for name in attributes]
    changing = [F.when(F.min(name) != F.max(name), user) for name, user in attributes.items()]
    changed = F.array_compact(F.array(*changing).cast("array<string>")).alias("changed")
    series = rows.groupBy(*given.key_columns).agg(F.count("*"), *latest, changed)
    groups = F.array(*(code([name]) for name in given.group_columns)).cast("array<long>")
    number = code(given.key_columns).alias("series")
    return series.select(number, *given.group_columns, "changed", groups.alias("groups"))


def _latest_text(name: str) -> Column:
    """A column's value in the last period that has one.

    The period is written before the text, at a fixed width, so the greatest text is the latest.
    Sail finds that ten times as fast as the greatest struct.
    """
    stamp = (F.col("period").cast("long") + _STAMP_OFFSET).cast("string")
    latest = F.max(F.concat(stamp, F.col(name)))
    return F.substr(latest, F.lit(len(str(_STAMP_OFFSET)) + 1))


class Describer(Protocol):
    """Adds columns of its own to each series, while its cells are at hand."""

    @property
    def types(self) -> dict[str, str]: ...

    def __call__(self, block: Block) -> dict[str, pa.Array]: ...


@dataclass(frozen=True)
class Grid:
    given: Input
    timeline: Timeline
    week: int
    days: np.ndarray | None
    """If periods are summed from days that may be unknown: each one's days, by weekday."""
    describer: Describer

    def of(self, rows: DataFrame, buckets: int) -> DataFrame:
        """A row per series, with its counts, and lists of `period`, `y`, and the other columns.

        `y` is NaN where demand is unknown, and over the horizon. The columns known ahead are NaN
        where no row gives them. `lines` counts the rows, and `copies` how often each is there.
        That is 0 where only a plan's row for many series gives the cell.
        """
        types = {"series": "long", "period": "array<int>"} | self._lists | COUNT_TYPES
        types |= {"returns": "long"} | self.describer.types
        schema = ", ".join(f"{name} {kind}" for name, kind in types.items())
        return by_bucket(
            self._summed(rows),
            buckets,
            lambda cells: self._packed(cells).select(list(types)),
            schema,
        )

    @property
    def _lists(self) -> dict[str, str]:
        numbers = dict.fromkeys(["y", *self.given.ahead_columns], "array<double>")
        return numbers | {"lines": "array<int>", "copies": "array<int>"}

    def _summed(self, rows: DataFrame) -> DataFrame:
        given = self.given
        text = text_columns(rows, given.known_columns)
        line = hash_of(*(F.col(name) for name in ("time", "y", *given.ahead_columns)))
        lines = F.count("*").cast("int")
        in_pairs = F.when(F.bit_xor("line") == 0, 2).otherwise(1)
        copies = F.when(F.min("line") == F.max("line"), lines).otherwise(in_pairs)
        if "general" in rows.columns:
            copies = F.when(F.bool_and("general"), 0).otherwise(copies)
        sums = [
            _demand(given).alias("y"),
            lines.alias("lines"),
            copies.alias("copies"),
            F.count_if(F.col("y") < 0).cast("int").alias("returns"),
            *(_price(name).alias(name) for name in given.prices),
            *((F.max if name in text else F.avg)(name).alias(name) for name in given.known_columns),
        ]
        if self.days is not None:
            sums.append(F.collect_set(F.when(~F.col("planned"), F.col("day"))).alias("days"))
        coded = {name: text_code(name) for name in text}
        return rows.withColumns(coded | {"line": line}).groupBy("series", "period").agg(*sums)

    def _packed(self, cells: pa.Table) -> pa.Table:
        block, row = Block.of_cells(cells, self._lists, self.timeline.length, self.timeline.end)
        if self.given.gaps == "zero":
            gaps.fill_with_zeros(block)
        elif self.days is None:
            gaps.close_times_never_traded(block, self.week)
        else:
            days = cells["days"].combine_chunks()
            cell = pc.list_parent_indices(days).to_numpy()
            period = cells["period"].to_numpy()[cell]
            past = period < block.length
            listed = row[cell][past], period[past], flat(days)[past].astype(int)
            gaps.complete_part_periods(block, *listed, self.days)
        returns = np.bincount(row, cells["returns"].to_numpy()).astype(np.int64)
        columns = block.lists() | block.counts(bool(self.given.ahead_columns))
        return pa.table(
            {"series": block.series, "returns": returns} | columns | self.describer(block)
        )


def bucket_count(spark: SparkSession, numbers: int) -> int:
    """How many buckets keep every core busy, with so many numbers in all."""
    return max(math.ceil(numbers / _BUCKET_NUMBERS), 4 * cores(spark))


def by_bucket(
    cells: DataFrame, buckets: int, work: Callable[[pa.Table], pa.Table], schema: str
) -> DataFrame:
    """The rows that `work` makes of each bucket of whole series."""
    bucket = F.pmod("series", F.lit(buckets)).cast("int")
    return by_group(cells.withColumn("bucket", bucket), "bucket", work, schema)


def unpacked(series: DataFrame, kept: Iterable[str | Column], *lists: str) -> DataFrame:
    """A row for each `period` of each series, with the values of the named lists."""
    return series.select(*kept, F.inline(F.arrays_zip("period", *lists)))


def _demand(given: Input) -> Column:
    """The period's sum, which is unknown if any part of it is."""
    unknown = F.col("y").isNull() | F.col("planned")
    if given.in_stock:
        unknown |= F.col("in_stock").eqNullSafe(0)
    return F.when(F.count_if(unknown) == 0, F.sum("y"))


def _price(name: str) -> Column:
    """The mean price by quantity sold. A price of zero or less is no price."""
    price = F.when(F.col(name) > 0, F.col(name))
    quantity = F.when((F.col("y") > 0) & price.isNotNull(), F.col("y"))
    weighted = divide(F.sum(price * quantity), F.sum(quantity))
    return F.when(F.min(price) == F.max(price), F.min(price)).otherwise(
        F.coalesce(weighted, F.avg(price))
    )


def text_code(name: str) -> Column:
    """A number for each word, which is 0 for the words that say that nothing is on."""
    word = F.col(name)
    number = F.pmod(hash_of(word), F.lit(_TEXT_CODES))
    return F.when(F.lower(word).isin(*_NOTHING_ON), 0).when(word.isNotNull(), number).cast("double")
