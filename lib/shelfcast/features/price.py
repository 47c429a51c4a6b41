"""Relative prices: against a series' own past, the other stores, and the competing items."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from shelfcast.config import Config
from shelfcast.data.frames import Stage, code, divide, sliced
from shelfcast.data.grid import so_far


def relative_prices(
    cells: list[DataFrame], catalogue: DataFrame, config: Config, stage: Stage
) -> list[DataFrame]:
    """Slices of whole series, with the relative prices added."""

    def sliced_again(slices: list[DataFrame], by: str) -> list[DataFrame]:
        return slices if len(slices) == 1 else sliced(stage(slices), by, len(slices))

    means = {f"_{price}": F.avg(price).over(so_far()) for price in config.input.prices}
    by_period = sliced_again([each.withColumns(means) for each in cells], "period")
    return sliced_again([_compared(each, catalogue, config) for each in by_period], "series")


def _compared(grid: DataFrame, catalogue: DataFrame, config: Config) -> DataFrame:
    """Add promotion impact, discount, store impact and cannibalisation, each for its own row."""
    prices, rivals = list(config.input.prices), _rivals(config)
    groups = catalogue.select("series", *(code(on).alias(name) for name, on in rivals.items()))
    frame = grid.join(groups, "series")
    features = {
        f"{price}_promotion": _relative(F.col(price), F.col(f"_{price}")) for price in prices
    }
    if len(prices) == 2:
        features["discount"] = -_relative(F.col("price"), F.col("base_price"))
    for group in rivals:
        for price in prices:
            features[f"{price}{group}"] = _against_others(f"_{price}", group)
            features[f"{price}{group}_now"] = _against_others(price, group)
    return frame.withColumns(features).drop(*(f"_{price}" for price in prices), *rivals)


def _rivals(config: Config) -> dict[str, Sequence[str]]:
    """For each comparison, the columns that the compared series share."""
    keys, category = config.input.key_columns, config.input.category_column
    return {
        "_store_impact": [key for key in keys if key != config.store_column],
        "_cannibalisation": [key for key in [*keys, category] if key and key != config.item_column],
    }


def _against_others(price: str, group: str) -> Column:
    """The others' mean is the group's sum less our own price, so no series is joined to another."""
    peers = Window.partitionBy(group, "period")
    others = F.sum(price).over(peers) - F.col(price)
    return _relative(F.col(price), divide(others, F.count(price).over(peers) - 1))


def _relative(price: Column, reference: Column) -> Column:
    # Rounded, so that the order in which Spark adds prices cannot move a tree's split.
    # The small offset avoids exact halves, which Spark and Sail round in different ways.
    return F.rint(divide(price - reference, reference) * 1e7 + 0.01) / 1e7 + 0.0
