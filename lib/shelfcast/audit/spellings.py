"""Keys that are respelt in some rows: in case, spacing or Unicode form, or as `10.0` for `10`."""

import unicodedata
from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from shelfcast.audit.findings import MERGED, Finding
from shelfcast.config.input import Input
from shelfcast.data.frames import union
from shelfcast.data.read import text_columns
from shelfcast.session.arrow import from_arrow, to_arrow

_MOST_NAMES = 5_000_000
# Two spellings that share more than this part of the rarer one's periods sell side by side.
_SIDE_BY_SIDE = 0.05


def plain(name: str) -> str:
    """A name without what a respelling changes."""
    if not name.isascii():
        letters = unicodedata.normalize("NFKC", name)
        name = "".join(each for each in letters if unicodedata.category(each) != "Cf")
    name = "".join(name.split()).casefold()
    whole = name.removesuffix(".0")
    return whole if whole.isdigit() else name


def respellings(
    rows: DataFrame, catalogue: DataFrame, given: Input, recent: int
) -> Iterator[tuple[Finding, str]]:
    """Each spelling to replace, and the one to put in its place."""
    keys = sorted(text_columns(catalogue, given.key_columns))
    if not keys:
        return
    names = (catalogue.select(F.lit(key).alias("key"), F.col(key).alias("name")) for key in keys)
    found = to_arrow(union(names).distinct().limit(_MOST_NAMES)).to_pandas()
    found["plain"] = found["name"].map(plain)
    twins = found[found.duplicated(["key", "plain"], keep=False)]
    for key, own in twins.groupby("key"):
        uses = _uses(rows, key, own, given, recent)
        for _, spellings in uses.groupby("plain"):
            usual, *others = spellings.itertuples()
            for other in others:
                if not _is_side_by_side(other, usual):
                    detail = f"it is read as {usual.name!r}"
                    keyed = {key: other.name}
                    yield Finding("respelt", MERGED, detail, keyed, cells=other.cells), usual.name


def _is_side_by_side(first: Any, second: Any) -> bool:
    rarer = min(first.cells, second.cells)
    return min(first.shared, second.shared) > max(1, _SIDE_BY_SIDE * rarer)


def _uses(
    rows: DataFrame, key: str, twins: pd.DataFrame, given: Input, recent: int
) -> pd.DataFrame:
    """How each spelling is used, the latest usual one first."""
    lookup = pa.table({key: twins["name"].tolist(), "plain": twins["plain"].tolist()})
    cell = [*(other for other in given.key_columns if other != key), "plain", "period"]
    cells = (
        rows.join(F.broadcast(from_arrow(rows.sparkSession, lookup)), key)
        .select(key, "planned", *cell)
        .distinct()
    )
    sold, period = ~F.col("planned"), F.col("period")
    shared = F.count("*").over(Window.partitionBy(*cell)) > 1
    lately = period > F.max(F.when(sold, period)).over(Window.partitionBy("plain")) - recent
    uses = (
        cells.withColumns({"shared": shared, "lately": lately & sold})
        .groupBy(F.col(key).alias("name"), "plain")
        .agg(
            F.count("*").alias("cells"),
            F.count_if("shared").alias("shared"),
            F.count_if("lately").alias("lately"),
        )
    )
    order = ["lately", "cells", "name"]
    return to_arrow(uses).to_pandas().sort_values(order, ascending=[False, False, True])


def respelt(rows: DataFrame, changes: list[tuple[Finding, str]]) -> DataFrame:
    for key in sorted({key for finding, _ in changes for key in finding.keys}):
        usual = {each.keys[key]: name for each, name in changes if key in each.keys}
        lookup = pa.table({key: list(usual), "_usual": list(usual.values())})
        joined = rows.join(F.broadcast(from_arrow(rows.sparkSession, lookup)), key, "left")
        rows = joined.withColumn(key, F.coalesce("_usual", key)).drop("_usual")
    return rows
