"""Series that are the sum of others: a report's total and subtotal rows."""

from collections.abc import Iterator

import numpy as np
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from shelfcast.audit.findings import LEFT_OUT, Finding
from shelfcast.audit.profile import FINGERPRINTS
from shelfcast.config.input import Input
from shelfcast.data.frames import code, union
from shelfcast.session.arrow import to_arrow

# Totals are found by their numbers. Names only help where those alone cannot tell: with subtotals
# that no attribute explains, and with totals that only the latest rows have.
_TOTAL_WORDS = r"(?i)tota|sum|gesamt|razem|yhteens|toplam|итог|всего|[合小总總][计計]|[합소]계"
_ROUNDING = 0.002
# Another slip may spoil this many fingerprints.
_SPOILT = 2
_FEWEST_SALES, _FEWEST_UNITS = 16, 20
_ROUNDS = 3


def total_rows(grid: DataFrame, given: Input) -> Iterator[Finding]:
    keys = list(given.key_columns)
    series = grid.where(F.col("selling") > 0)
    for _ in range(_ROUNDS if keys else 0):  # A grand total shows once the subtotals are gone.
        groups = union(_adding_up(series, given, columns) for columns in _groupings(given))
        found = {each for row in groups.collect() if _is_total(row) for each in row.totals}
        if not found:
            return
        is_found = F.col("series").isin(*found)
        for row in to_arrow(series.where(is_found).select("series", *keys)).to_pylist():
            number = row.pop("series")
            yield Finding("total_row", LEFT_OUT, "it is the sum of other series", row, number)
        series = series.where(~is_found)


def _groupings(given: Input) -> list[tuple[str, ...]]:
    """A total shares all keys but one with its members, and a subtotal an attribute as well."""
    keys = list(given.key_columns)
    shared = [tuple(key for key in keys if key != varying) for varying in keys]
    finer = [(*columns, name) for columns in shared for name in given.attribute_columns]
    return list(dict.fromkeys([(), *shared, *finer]))


def _adding_up(series: DataFrame, given: Input, columns: tuple[str, ...]) -> DataFrame:
    """The groups whose largest series, or whose series named like totals, match the others' sum."""
    varying = [key for key in given.key_columns if key not in columns]
    named = F.concat_ws(" ", *(F.col(key).cast("string") for key in varying)).rlike(_TOTAL_WORDS)
    facts = F.struct("size", "series", "selling", *FINGERPRINTS)
    summed = ["size", "last_size", "size_before", *FINGERPRINTS]
    members = series.withColumns({"group": code(columns), "named": named})
    groups = members.groupBy("group").agg(
        F.count("*").alias("members"),
        F.max(facts).alias("largest"),
        F.min(facts).alias("smallest"),
        F.collect_list(F.when(F.col("named"), F.col("series"))).alias("named"),
        F.max("selling").alias("selling"),
        F.max(F.when(F.col("named"), F.col("selling"))).alias("named_selling"),
        *(F.sum(name).alias(name) for name in summed),
        *(F.sum(F.when(F.col("named"), F.col(name))).alias(f"named_{name}") for name in summed),
    )

    def make_up(prefix: str, share: float) -> Column:
        limit = _ROUNDING * F.col(f"{prefix}size")
        misses = (F.abs(F.col(f"{prefix}{name}") / share - F.col(name)) for name in FINGERPRINTS)
        return sum(((miss >= limit).cast("int") for miss in misses), F.lit(0)) <= _SPOILT

    # Subtotals are half of a group, or with its total two thirds.
    by_name = make_up("named_", 1 / 2) | make_up("named_", 2 / 3) | _only_lately()
    totals = F.when(by_name, F.array_compact("named"))
    totals = totals.when(make_up("largest.", 1 / 2), F.array("largest.series"))
    chosen = groups.select("members", "largest", "smallest", totals.alias("totals"))
    return chosen.where(F.col("totals").isNotNull())


def _only_lately() -> Column:
    """Whether the named series are totals that the earlier rows lack.

    An item such as Colgate Total may match the others' sum in one period by chance.
    """

    def make_half(size: str) -> Column:
        named = F.col(f"named_{size}")
        return F.abs(2 * named - F.col(size)) <= 1e-6 * named

    enough = (F.col("named_last_size") >= _FEWEST_UNITS) & (F.col("members") > 4)
    began_later = F.col("named_selling") < F.col("selling")
    no_accident = (F.col("named_selling") == 1) | make_half("size_before")
    return enough & began_later & make_half("last_size") & no_accident


def _is_total(group: Row) -> bool:
    """Series of one shape can add up by accident, as 10 and 20 a day do to 30."""
    large, small = (
        [each[name] for name in FINGERPRINTS] for each in (group.largest, group.smallest)
    )
    first, second = np.linalg.svd([large, small], compute_uv=False)
    one_shape = np.any(small) and second <= 1e-6 * first
    enough = group.members >= len(group.totals) + 2 and group.largest.selling >= _FEWEST_SALES
    return enough and not one_shape
