"""Wide tables made long, and attribute tables joined on."""

import re
from collections.abc import Collection, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.config.input import Input
from shelfcast.data.frames import column
from shelfcast.errors import InputError


def lengthen(frame: DataFrame, given: Input, roles: Collection[str]) -> DataFrame:
    """A row per cell. The headers become the time or the key, and the cells the target."""
    across = given.time if given.wide == "periods" else given.keys[0]
    fixed = [name for name in frame.columns if name in roles and name not in (across, given.target)]
    headers = [name for name in frame.columns if name not in fixed and name[:9] != "_unnamed_"]
    if given.wide == "periods":
        headers = [name for name in headers if re.search(r"\d", name)]
    if not headers:
        raise InputError(f"`wide` is {given.wide}, but no column is headed like one.")
    # One SQL string, because thousands of Column objects are slow to build.
    cells = ", ".join(f"string(c{frame.columns.index(name)})" for name in headers)
    names = frame.columns
    lengthened = frame.toDF(*(f"c{i}" for i in range(len(names)))).select(
        *(F.col(f"c{names.index(name)}").alias(name) for name in fixed),
        F.posexplode(F.expr(f"array({cells})")).alias("_position", given.target),
    )
    header = F.get(F.split(F.lit("\x1f".join(headers)), "\x1f"), F.col("_position"))
    return lengthened.withColumn(across, header).drop("_position")


def join_attributes(
    frame: DataFrame, table: DataFrame, keys: Sequence[str], name: str
) -> DataFrame:
    """Add the columns that `frame` lacks. A repeated key would multiply sales, so it is refused."""
    on = [key for key in keys if key in table.columns and key in frame.columns]
    if not on:
        raise InputError(f"{name} has none of the keys ({', '.join(keys)}) to join on.")
    links = [f"_key_{i}" for i in range(len(on))]
    table = table.select(
        *(column(key).cast("string").alias(link) for key, link in zip(on, links, strict=True)),
        *(column(added) for added in table.columns if added not in frame.columns),
    )
    if repeated := table.groupBy(*links).count().where("count > 1").orderBy(*links).take(1):
        *values, times = repeated[0]
        which = ", ".join(f"{key}={value}" for key, value in zip(on, values, strict=True))
        raise InputError(f"{name} has {times} rows for {which}. It may have only one for each.")
    same = [column(key).cast("string") == F.col(link) for key, link in zip(on, links, strict=True)]
    return frame.join(table, same, "left").drop(*links)
