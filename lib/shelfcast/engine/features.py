"""Adding window features to series: Spark builds them row by row, and they are packed again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.config import Config
from shelfcast.data.frames import Stage, sliced
from shelfcast.data.grid import bucket_count, by_bucket, unpacked
from shelfcast.engine.packing import to_bytes
from shelfcast.engine.series import SeriesTable
from shelfcast.features.history import history_since, with_history
from shelfcast.features.price import relative_prices
from shelfcast.features.rivals import Rivals
from shelfcast.session.differences import slices

# Roughly how many columns it takes to build one feature.
_WORKING_COLUMNS = 2
_PRICE_COLUMNS = 16


def cells_of(series: DataFrame, lists: Sequence[str]) -> DataFrame:
    """A row per series and period, with null for what is unknown."""
    values = [F.nanvl(F.col(name), F.lit(None)).alias(name) for name in lists]
    # Spark's windows then need no shuffle of the long rows.
    together = series.select("series", "period", *lists).repartition("series")
    return unpacked(together, ["series"], *lists).select("series", "period", *values)


def in_slices(series: SeriesTable, columns: int) -> list[DataFrame]:
    """Each is small enough for one query over so many columns."""
    count = slices(series.frame.sparkSession, series.count * series.layout.end * columns)
    return sliced(series.frame, "series", count)


def with_relative_prices(
    series: SeriesTable, config: Config, stage: Stage, rivals: Rivals
) -> SeriesTable:
    """These compare series, so they are built for all at once."""
    prices = list(config.input.prices)
    if not prices:
        return series
    parts = in_slices(series, _PRICE_COLUMNS * len(prices))
    priced = relative_prices(
        [cells_of(part, prices) for part in parts], series.frame, config, stage, rivals
    )
    names = tuple(name for name in priced[0].columns if name not in ("series", "period", *prices))
    numbers = series.count * series.layout.end * len(names) // len(parts)
    packed = stage(_packed(cells, names, "relative_prices", numbers) for cells in priced)
    return series.joined(packed, replace(series.layout, relative_prices=names))


def with_staged_history(series: SeriesTable, stage: Stage) -> SeriesTable:
    """History features on every row, as training needs them."""
    columns = _WORKING_COLUMNS * len(series.layout.task.features.at_origin)
    parts = in_slices(series, columns)
    each = replace(series, count=series.count // len(parts))
    featured = [with_history_from(replace(each, frame=part), None) for part in parts]
    frame = stage(part.frame for part in featured)
    return replace(series, frame=frame, layout=featured[0].layout)


def with_history_from(series: SeriesTable, cutoff: int | None) -> SeriesTable:
    """History features for forecasts from `cutoff` on, or with None on every row."""
    spec, length = series.layout.task.features, series.layout.length
    cells = cells_of(series.frame, ["y", *spec.drivers]).where(F.col("period") < length)
    if cutoff is None:
        featured = with_history(cells, spec.at_origin)
    else:
        featured = history_since(cells, spec.at_origin, cutoff)
    names = tuple(feature.name for feature in spec.at_origin)
    numbers = series.count * (length - (cutoff or 0)) * len(names)
    packed = _packed(featured, names, "history", numbers)
    return series.joined(packed, replace(series.layout, history=names))


def _packed(cells: DataFrame, features: tuple[str, ...], name: str, numbers: int) -> DataFrame:
    """A row per series, with the features of each period in turn in the column `name`."""

    def pack(rows: pa.Table) -> pa.Table:
        owners = rows["series"].to_numpy()
        order = np.lexsort([rows["period"].to_numpy(), owners])
        series, starts = np.unique(owners[order], return_index=True)
        values = np.column_stack([rows[feature].to_numpy() for feature in features])
        packed = to_bytes(values[order], np.r_[starts, len(order)])
        return pa.table({"series": series, name: packed})

    narrow = cells.select("series", "period", *(F.col(each).cast("float") for each in features))
    buckets = bucket_count(cells.sparkSession, numbers)
    return by_bucket(narrow, buckets, pack, f"series long, {name} binary")
