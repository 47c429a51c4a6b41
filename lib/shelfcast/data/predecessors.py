"""Letting an item inherit the history of the one that it replaces."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.config import Config
from shelfcast.errors import InputError


def with_inherited(rows: DataFrame, config: Config) -> DataFrame:
    """In each store, a predecessor's rows from before its heir's first are copied to the heir."""
    if not config.predecessors:
        return rows
    item, keys = config.item_column, list(config.input.key_columns)
    assert item is not None
    name = F.col(item).cast("string")
    named = {*config.predecessors, *config.predecessors.values()}
    present = {row[0] for row in rows.select(name).where(name.isin(*named)).distinct().collect()}
    if absent := sorted(named - present):
        raise InputError(
            f"`predecessors` names '{absent[0]}', which has no rows and is not planned."
        )
    pairs = rows.sparkSession.createDataFrame(
        [*config.predecessors.items()], "heir string, forebear string"
    )
    others = [key for key in keys if key != item]
    heirs = (
        rows.join(F.broadcast(pairs), name == F.col("heir"))
        .groupBy(*others, F.col(item).alias("_heir"), "forebear")
        .agg(F.min("period").alias("_first"))
    )
    copied = rows.withColumn("forebear", name).join(F.broadcast(heirs), [*others, "forebear"])
    earlier = copied.where((F.col("period") < F.col("_first")) & F.col("y").isNotNull())
    inherited = earlier.withColumn(item, F.col("_heir")).select(rows.columns)
    own = rows.withColumn("inherited", F.lit(False))
    return own.unionByName(inherited.withColumn("inherited", F.lit(True)))


def without_inherited(rows: DataFrame) -> DataFrame:
    if "inherited" not in rows.columns:
        return rows
    return rows.where(~F.col("inherited")).drop("inherited")
