"""Rows of a plan or of overrides that hold for several series, or for a range of periods.

A row's scope is the keys and attributes that it gives. It holds for every series that has them.
"""

import operator
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from shelfcast.config.input import Input
from shelfcast.data.frames import any_of, code, null_if, union
from shelfcast.data.sources import Source
from shelfcast.errors import InputError, count
from shelfcast.session.differences import hash_of

UNTIL = "until"
"""The column that holds the end of a range."""


def given_as(column: str) -> str:
    """The column that has a key or an attribute as the row wrote it."""
    return f"given_{column}"


def lacks_a_key(given: Input) -> Column:
    return any_of(F.col(given_as(key)).isNull() for key in given.key_columns)


def blank_key_notes(source: Source, given: Input) -> list[str]:
    """A key that is written only on the first of its rows looks the same, so the user is told."""
    blanks = [F.count_if(F.col(given_as(key)).isNull()) for key in given.key_columns]
    rows, *counts = source.frame.agg(F.count("*"), *blanks).collect()[0]
    return [
        f"{source.name} leaves '{key}' blank in {blank:,} of {count(rows, 'row')}. "
        f"A blank stands for every {key}, not for the one above it."
        for key, blank in zip(given.keys, counts, strict=True)
        if 0 < blank < rows
    ]


def scope(given: Input) -> Column:
    """A row's scope in the user's words."""
    parts = [
        F.concat(F.lit(f"{name}="), F.col(given_as(ours)))
        for ours, name in given.group_columns.items()
    ]
    return F.coalesce(null_if(F.concat_ws(", ", *parts), ""), F.lit("every series"))


def comparable(value: Column) -> Column:
    """Case does not count, nor the `.0` that a blank adds to a column of whole numbers."""
    return F.regexp_replace(F.lower(F.trim(value.cast("string"))), r"\.0$", "")


def members(rows: DataFrame, series: DataFrame, given: Input, name: str) -> DataFrame:
    """A row for each `scope` of these rows and each of the `series` in it, with its `rank`.

    The narrowest scope has the lowest rank. A scope with no series is an error.
    """
    columns = list(given.group_columns)
    scopes = rows.select(scope(given).alias("scope"), *map(given_as, columns)).distinct()
    is_given = [F.col(given_as(column)).isNotNull() for column in columns]
    patterns = scopes.select(F.array(F.lit(True), *is_given)).distinct().collect()
    parts = []
    for ((_, *pattern),) in sorted(patterns):
        named = [column for column, there in zip(columns, pattern, strict=True) if there]
        same_pattern = [test == there for test, there in zip(is_given, pattern, strict=True)]
        same_values = [
            comparable(F.col(given_as(each))) == comparable(F.col(each)) for each in named
        ]
        own = scopes.where(reduce(operator.and_, same_pattern, F.lit(True)))
        matched = series.join(own, reduce(operator.and_, same_values, F.lit(True)))
        detail = sum(2 if column in given.key_columns else 1 for column in named)
        parts.append(matched.select(*series.columns, "scope", F.lit(detail).alias("detail")))
    found = union(parts)
    _refuse_empty_scopes(scopes.join(found, "scope", "left_anti"), name)
    reach = found.groupBy("scope").agg(F.count("*").alias("reach"))
    rank = F.col("reach") * 100 - F.least(F.col("detail"), F.lit(99))
    return found.join(reach, "scope").select(*series.columns, "scope", rank.alias("rank"))


def _refuse_empty_scopes(empty: DataFrame, name: str) -> None:
    scopes = [row.scope for row in empty.select("scope").orderBy("scope").limit(1000).collect()]
    if scopes:
        others = f", and {count(len(scopes) - 1, 'other')}" if len(scopes) > 1 else ""
        raise InputError(f"{name} has a row for {scopes[0]}{others}. There is no such series.")


def numbered(rows: DataFrame, series: DataFrame, keys: list[str]) -> DataFrame:
    """The rows with the number of their `series`.

    Keys that match none are read again without their case and leading zeros, if that leaves one.
    """
    if not keys:
        return rows.withColumn("series", code(keys))
    loose = hash_of(*(F.regexp_replace(comparable(F.col(key)), r"^0+(\d)", "$1") for key in keys))
    alike = series.groupBy(loose.alias("loose")).agg(
        F.min("series").alias("only"), F.count("*").alias("count")
    )
    matched = rows.withColumn("loose", loose).join(
        alike.where(F.col("count") == 1), "loose", "left"
    )
    return matched.select(*rows.columns, F.coalesce("only", code(keys)).alias("series"))
