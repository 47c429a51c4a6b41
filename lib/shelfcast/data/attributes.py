"""A plan's attributes in the history's spelling, so that `56.0` and `56` are one region."""

import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.data.scopes import comparable
from shelfcast.session.arrow import from_arrow, to_arrow


def spelt_like(plan: DataFrame, history: DataFrame, attributes: list[str]) -> DataFrame:
    """A value that the history lacks is respelt, if the history has just one that is like it."""
    if not attributes:
        return plan
    planned = _values(plan, attributes)
    if planned.isEmpty():
        return plan
    known = _values(history, attributes).withColumnRenamed("written", "known")
    alike = planned.join(known, ["attribute", "comparable"]).groupBy("attribute", "written")
    matches = alike.agg(F.count("*").alias("count"), F.min("known").alias("known"))
    differs = (F.col("count") == 1) & (F.col("known") != F.col("written"))
    changes = to_arrow(matches.where(differs))
    for name in sorted(set(changes["attribute"].to_pylist())):
        own = changes.filter(pc.field("attribute") == name).select(["written", "known"])
        spellings = from_arrow(plan.sparkSession, own).toDF(name, "respelt")
        both = plan.join(spellings, name, "left")
        plan = both.withColumn(name, F.coalesce("respelt", name)).select(plan.columns)
    return plan


def _values(rows: DataFrame, attributes: list[str]) -> DataFrame:
    """A row for each attribute and each of its values."""
    pairs = [
        F.struct(F.lit(name).alias("attribute"), F.col(name).alias("written"))
        for name in attributes
    ]
    values = rows.select(attributes).distinct().select(F.inline(F.array(*pairs)))
    values = values.where(F.col("written").isNotNull()).distinct()
    return values.withColumn("comparable", comparable(F.col("written")))
