"""Finding the periods in which a store that usually sells many items sold none."""

from collections import defaultdict

import numpy as np
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from shelfcast.data.grid import unpacked
from shelfcast.models.base import Task

_MANY_ITEMS = 5
_COMPARED = 8


def find_closures(packed: DataFrame, task: Task, origin: int) -> dict[int, np.ndarray]:
    """One-off closures by store code. Each is judged on earlier periods alone, as a fold must."""
    config, spec = task.config, task.spec
    if config.store_column is None or config.input.in_stock:
        return {}
    store = F.col("groups")[list(config.input.group_columns).index(config.store_column)]
    selling = (
        unpacked(packed, [store.alias("store")], "y")
        .where((F.col("period") <= origin) & ~F.isnan("y"))
        .groupBy("store", "period")
        .agg(F.count_if(F.col("y") != 0).alias("items"))
    )
    like = Window.partitionBy("store", F.col("period") % spec.week).orderBy("period")
    before, items = like.rowsBetween(-_COMPARED, -1), F.col("items")
    usually_open = (F.avg(items).over(before) >= _MANY_ITEMS) & (
        F.avg((items > 0).cast("int")).over(before) >= 0.7
    )
    closed = selling.withColumn("closed", (items == 0) & usually_open).where("closed")
    found = defaultdict(set)
    for row in closed.select("store", "period").collect():
        found[row.store].add(row.period)
    # A closure that comes back every year is part of the season.
    years = range(spec.year, spec.year + 3) if spec.year else ()
    return {
        store: np.array([p for p in periods if not any(p - back in periods for back in years)], int)
        for store, periods in found.items()
    }
