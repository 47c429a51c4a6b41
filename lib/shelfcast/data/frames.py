"""Small helpers for Spark frames whose column names come from users."""

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import cast

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from shelfcast.session.arrow import from_arrow
from shelfcast.session.differences import hash_of, is_frame

_SHORT_LIST = 100

type Stage = Callable[[DataFrame | Iterable[DataFrame]], DataFrame]
"""Keeps a frame, whole or in slices, so that it can be read more than once."""


def quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def column(name: str) -> Column:
    """A column by its exact name, dots and all."""
    return F.col(quoted(name))


def folded(name: object) -> str:
    """A header as it is compared: case and stray spaces do not count."""
    return " ".join(str(name).replace("\ufeff", "").split()).casefold()


def code(columns: Iterable[str]) -> Column:
    """A number that stands for the columns' values, whether they are typed as text or not."""
    return hash_of(F.lit(""), *(F.col(name).cast("string") for name in columns))


def try_cast(name: str, kind: str) -> Column:
    """Null where the column cannot have that type. Spark 3.5 has this only in SQL."""
    return F.expr(f"try_cast({quoted(name)} AS {kind})")


def with_numbers(frame: DataFrame, numbers: np.ndarray) -> DataFrame:
    """The rows whose `series` is one of these. A short list lets the engine skip most of a file."""
    if len(numbers) <= _SHORT_LIST:
        return frame.where(F.col("series").isin(numbers.tolist()))
    wanted = from_arrow(frame.sparkSession, pa.table({"series": numbers}))
    return frame.join(wanted, "series", "left_semi")


def null_if(value: Column, blank: str | float) -> Column:
    """`nullif`, which Spark 3.5 cannot be given a named column for."""
    return F.when(value != blank, value)


def divide(top: Column, bottom: Column) -> Column:
    """Null where `bottom` is zero. Sail's `try_divide` takes only whole numbers."""
    return top / null_if(bottom, 0)


def any_of(tests: Iterable[Column]) -> Column:
    return reduce(operator.or_, tests, F.lit(False))


def with_columns(frame: DataFrame, columns: dict[str, Column]) -> DataFrame:
    """`withColumns`, which over Spark Connect refuses to add none."""
    return frame.withColumns(columns) if columns else frame


def union(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda first, second: first.unionByName(second), frames)


def union_padded(first: DataFrame, second: DataFrame) -> DataFrame:
    """The rows of both, with nulls where one lacks a column. Sail would give those no type."""
    types = {field.name: field.dataType for field in (*first.schema, *second.schema)}

    def padded(frame: DataFrame) -> DataFrame:
        lacking = [name for name in types if name not in frame.columns]
        return with_columns(frame, {name: F.lit(None).cast(types[name]) for name in lacking})

    return padded(first).unionByName(padded(second))


def sliced(frame: DataFrame, by: str, count: int) -> list[DataFrame]:
    """The rows in `count` frames, which keep together all rows with one value of `by`."""
    if count == 1:
        return [frame]
    # A slice's series are later put in buckets by their remainder, so its share is found otherwise.
    share = F.pmod(hash_of(F.col(by)), F.lit(count))
    return [frame.where(share == number) for number in range(count)]


def each_frame(frames: DataFrame | Iterable[DataFrame]) -> Iterable[DataFrame]:
    return [frames] if is_frame(frames) else cast(Iterable[DataFrame], frames)


def unstaged(frames: DataFrame | Iterable[DataFrame]) -> DataFrame:
    """The Stage that keeps nothing, so that each read computes the rows again."""
    return union(each_frame(frames))


def cached_stage(cache: Callable[[DataFrame], DataFrame]) -> Stage:
    """The Stage for a job that has no output to write to."""
    return lambda frames: union(cache(frame) for frame in each_frame(frames))
