"""A plan's rows for each series and period, from rows that may each hold for many."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from shelfcast.config.input import Input
from shelfcast.config.section import MAX_HORIZON
from shelfcast.data.frames import union, union_padded
from shelfcast.data.grid import catalogue
from shelfcast.data.read import Reader
from shelfcast.data.scopes import UNTIL, given_as, lacks_a_key, members, scope
from shelfcast.data.timeline import Timeline
from shelfcast.errors import InputError


def is_wide(given: Input) -> Column:
    """Whether a row may hold for several series, or for several periods."""
    return lacks_a_key(given) | F.col(UNTIL).isNotNull()


def spelt_out(
    wide: DataFrame,
    plain: DataFrame,
    known: DataFrame,
    reader: Reader,
    timeline: Timeline,
    name: str,
) -> DataFrame:
    """`wide` rows have a `period` and a `last` one. `known` has the series' keys and attributes.

    For each column, the narrowest row that gives a value wins: by series, and then by periods.
    """
    given = reader.given
    keys = list(given.key_columns)
    values = [column for column in given.ahead_columns if column in wide.columns]
    wide = wide.where((F.col("last") >= timeline.length) & (F.col("period") < timeline.end))
    general, columns = wide.where(lacks_a_key(given)), ["period", "last", *values]
    own = union(
        each.select(*given.group_columns, *columns)
        for each in (wide.where(~lacks_a_key(given)), plain.withColumn("last", F.col("period")))
    )
    rows = own.withColumns({"rank": F.lit(0).cast("long"), "general": F.lit(False)})
    if not general.isEmpty():
        _refuse_contradictions(general, values, given, name)
        listed = known.select(*given.group_columns, "period").unionByName(own.drop(*columns[1:]))
        series = reader.stage(catalogue(listed, given).select(*given.group_columns))
        matches = members(general, series, given, name).select(*keys, "scope", "rank")
        spread = general.select(scope(given).alias("scope"), *columns).join(matches, "scope")
        rows = union_padded(rows, spread.drop("scope").withColumn("general", F.lit(True)))
    first = F.greatest(F.col("period"), F.lit(timeline.length))
    last = F.least(F.col("last"), F.lit(timeline.end - 1))
    length = F.least(F.col("last") - F.col("period"), F.lit(MAX_HORIZON))
    rank = F.col("rank") * (MAX_HORIZON + 1) + length
    periods = F.explode(F.sequence(first, last)).alias("period")
    cells = rows.select(*given.group_columns, *values, "general", rank.alias("rank"), periods)
    same_cell = Window.partitionBy(*keys, "period")
    winners = []
    for column in values:
        narrowest = F.min(F.when(F.col(column).isNotNull(), F.col("rank"))).over(same_cell)
        winners.append(F.when(F.col("rank") == narrowest, F.col(column)).alias(column))
    return reader.stage(cells.select(*given.group_columns, "period", "general", *winners))


def _refuse_contradictions(general: DataFrame, values: list[str], given: Input, name: str) -> None:
    """They are the sign of a key that was left out by mistake."""
    alike = general.groupBy(scope(given).alias("scope"), "time", "last")
    differ = [(F.min(column) != F.max(column)).alias(column) for column in values]
    found = alike.agg(F.count("*"), *differ)
    for column in values:
        for row in found.where(column).orderBy("scope", "time").take(1):
            blank = [
                theirs
                for ours, theirs in given.key_columns.items()
                if not general.where(F.col(given_as(ours)).isNull()).isEmpty()
            ]
            raise InputError(
                f"{name} has rows for {row.scope} at {row.time} that differ in "
                f"'{given.ahead_columns[column]}'. Should they name the {' or the '.join(blank)}?"
            )
