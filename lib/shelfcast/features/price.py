"""Relative prices: against a series' own past, the other stores, and the competing items."""

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from shelfcast.config import Config
from shelfcast.data.frames import Stage, code, divide, sliced
from shelfcast.data.grid import so_far
from shelfcast.features.rivals import RIVALS, Rivals
from shelfcast.session.arrow import from_arrow


def relative_prices(
    cells: list[DataFrame],
    catalogue: DataFrame,
    config: Config,
    stage: Stage,
    rivals: Rivals | None = None,
) -> list[DataFrame]:
    """Slices of whole series, with the relative prices added.

    An item is set against its `rivals` or, with None, against all the others on its shelf.
    """

    def sliced_again(slices: list[DataFrame], by: str) -> list[DataFrame]:
        return slices if len(slices) == 1 else sliced(stage(slices), by, len(slices))

    means = {f"_{price}": F.avg(price).over(so_far()) for price in config.input.prices}
    by_period = sliced_again([each.withColumns(means) for each in cells], "period")
    compared = [_compared(each, catalogue, config, rivals) for each in by_period]
    return sliced_again(compared, "series")


def _compared(
    grid: DataFrame, catalogue: DataFrame, config: Config, rivals: Rivals | None
) -> DataFrame:
    """Add promotion impact, discount, store impact and cannibalisation, each for its own row."""
    prices, keys = list(config.input.prices), config.input.key_columns
    shared = {
        "_store_impact": code(key for key in keys if key != config.store_column),
        "_cannibalisation": code(shelf_columns(config)),
        "_item": code([config.item_column] if config.item_column else []),
    }
    frame = grid.join(catalogue.withColumns(shared).select("series", *shared), "series")
    features = {
        f"{price}_promotion": _relative(F.col(price), F.col(f"_{price}")) for price in prices
    }
    if len(prices) == 2:
        features["discount"] = -_relative(F.col("price"), F.col("base_price"))
    for group in ["_store_impact", *(["_cannibalisation"] if rivals is None else [])]:
        for price in prices:
            features[f"{price}{group}"] = _against_others(f"_{price}", group)
            features[f"{price}{group}_now"] = _against_others(price, group)
    if rivals:
        frame = _with_rivals(frame, rivals)
    return frame.withColumns(features).drop(*(f"_{price}" for price in prices), *shared)


def shelf_columns(config: Config) -> list[str]:
    """The columns that competing items share."""
    columns = [*config.input.key_columns, config.input.category_column]
    return [name for name in columns if name and name != config.item_column]


def _with_rivals(cells: DataFrame, rivals: Rivals) -> DataFrame:
    pairs = F.broadcast(from_arrow(cells.sparkSession, pa.table(vars(rivals))))
    pull = F.col("elasticity") * F.log(F.col("price") / F.col("_price"))
    pulls = (
        cells.join(pairs, F.col("_item") == F.col("rival"))
        .groupBy("_cannibalisation", F.col("item").alias("_item"), "period")
        .agg(_rounded(F.sum(pull)).alias(RIVALS))
    )
    joined = cells.join(pulls, ["_cannibalisation", "_item", "period"], "left")
    return joined.withColumn(RIVALS, F.coalesce(RIVALS, F.lit(0.0)))


def _against_others(price: str, group: str) -> Column:
    """The others' mean is the group's sum less our own price, so no series is joined to another."""
    peers = Window.partitionBy(group, "period")
    others = F.sum(price).over(peers) - F.col(price)
    return _relative(F.col(price), divide(others, F.count(price).over(peers) - 1))


def _relative(price: Column, reference: Column) -> Column:
    return _rounded(divide(price - reference, reference))


def _rounded(value: Column) -> Column:
    # So that the order in which Spark adds prices cannot move a tree's split.
    # The small offset avoids exact halves, which Spark and Sail round in different ways.
    return F.rint(value * 1e7 + 0.01) / 1e7 + 0.0
