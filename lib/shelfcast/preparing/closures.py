"""Finding the periods in which a store that usually sells many items sold none."""

from collections import defaultdict

import numpy as np
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from shelfcast.data.grid import unpacked
from shelfcast.models.task import Task

_MANY_ITEMS = 5
_COMPARED = 8


def find_closures(
    packed: DataFrame, task: Task, store_key: str | None, origin: int
) -> dict[int, np.ndarray]:
    """One-off closures by store code. Each is judged on earlier periods alone, as a fold must."""
    spans = task.spans
    if store_key is None or task.stock_reported:
        return {}
    store = F.col("groups")[list(task.groups).index(store_key)]
    selling = (
        unpacked(packed, [store.alias("store")], "y")
        .where((F.col("period") <= origin) & ~F.isnan("y"))
        .groupBy("store", "period")
        .agg(F.count_if(F.col("y") != 0).alias("items"))
    )
    like = Window.partitionBy("store", F.col("period") % spans.week).orderBy("period")
    before, items = like.rowsBetween(-_COMPARED, -1), F.col("items")
    usually_open = (F.avg(items).over(before) >= _MANY_ITEMS) & (
        F.avg((items > 0).cast("int")).over(before) >= 0.7
    )
    closed = selling.withColumn("closed", (items == 0) & usually_open).where("closed")
    found = defaultdict(set)
    for row in closed.select("store", "period").collect():
        found[row.store].add(row.period)
    # A closure that comes back every year is part of the season.
    a_year = range(spans.year, spans.year + 3) if spans.year else ()
    one_offs = {}
    for number, periods in found.items():
        yearly = {period + gap for period in periods for gap in a_year}
        one_offs[number] = np.array(sorted(periods - yearly), int)
    return one_offs
