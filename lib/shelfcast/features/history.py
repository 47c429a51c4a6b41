"""History features as window functions. On the grid a row is a period, so lags count periods."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from shelfcast.data.frames import divide, with_columns
from shelfcast.data.grid import in_order, so_far
from shelfcast.features.spec import ALL_HISTORY, LOG_SALES, SALES, SOLD, Feature
from shelfcast.session.differences import moving_deviation

# Features that reach back no further than this are built last, on the fewest rows.
_NEAR = 12


def with_history(cells: DataFrame, features: Sequence[Feature]) -> DataFrame:
    """The grid with every feature on every row."""
    spark = cells.sparkSession
    columns = {feature.name: _window(feature, spark) for feature in features}
    return (
        _with_running_totals(cells, features).withColumns(columns).select(*cells.columns, *columns)
    )


def history_since(cells: DataFrame, features: Sequence[Feature], cutoff: int) -> DataFrame:
    """The features of only those rows that a forecast from `cutoff` or later can start from.

    A window costs the same on every row, so rows are dropped once no other feature reaches them.
    """
    spark, period, first = cells.sparkSession, F.col("period"), F.col("_first")
    known_by_then = F.when(F.col(SALES).isNotNull() & (period <= cutoff), period)
    last_known = F.max(known_by_then).over(Window.partitionBy("series"))
    rows = cells.withColumn("_first", F.coalesce(last_known, F.lit(cutoff)))
    rows = with_history(rows, [feature for feature in features if feature.reach is None])

    bounded = {feature: feature.reach for feature in features if feature.reach is not None}
    rows = rows.where(period >= first - max(bounded.values()))
    rows = _with_running_totals(rows, list(bounded))
    far = [feature for feature, reach in bounded.items() if reach > _NEAR]
    near = [feature for feature, reach in bounded.items() if reach <= _NEAR]
    for group, still_needed in ((far, _NEAR), (near, 0)):
        rows = with_columns(rows, {feature.name: _window(feature, spark) for feature in group})
        rows = rows.where(period >= first - still_needed)
    return rows.select(*cells.columns, *(feature.name for feature in features))


def _with_running_totals(cells: DataFrame, features: Sequence[Feature]) -> DataFrame:
    """Spark sums a sliding frame afresh for every row. Differences of these take constant time."""
    totals = {}
    for feature in features:
        if feature.statistic == "mean":
            total = F.sum(_value(feature.of)).over(so_far())
            totals[f"_sum_{feature.of}"] = F.coalesce(total, F.lit(0.0))
            totals[f"_count_{_source(feature.of)}"] = F.count(_source(feature.of)).over(so_far())
    return with_columns(cells, totals)


def _value(of: str) -> Column:
    sales = F.col(SALES)
    if of == LOG_SALES:
        return F.signum(sales) * F.log1p(F.abs(sales))
    if of == SOLD:
        return (sales != 0).cast("double")
    return F.col(of)


def _source(of: str) -> str:
    """The column that a value is computed from, and is known wherever that is."""
    return SALES if of in (LOG_SALES, SOLD) else of


def _window(feature: Feature, spark: SparkSession) -> Column:
    match feature.statistic:
        case "lagged":
            return _mean_of_lags(_value(feature.of), feature.lags)
        case "mean":
            total = _gain(f"_sum_{feature.of}", feature.width)
            return divide(total, _gain(f"_count_{_source(feature.of)}", feature.width))
        case "deviation":
            return moving_deviation(spark, _value(feature.of), in_order(), feature.width)
        case "latest":
            return F.last(feature.of, ignorenulls=True).over(so_far())
        case "since_sale":
            period = F.col("period")
            return period - F.max(F.when(F.col(feature.of) != 0, period)).over(so_far())


def _gain(running: str, width: int) -> Column:
    """How much a running total grew over the last `width` periods."""
    if width == ALL_HISTORY:
        return F.col(running)
    return F.col(running) - F.lag(running, width, 0).over(in_order())


def _mean_of_lags(value: Column, lags: Sequence[int]) -> Column:
    values = [F.lag(value, lag).over(in_order()) if lag else value for lag in lags]
    if len(values) == 1:
        return values[0]
    total, known = F.lit(0.0), F.lit(0)
    for each in values:
        total += F.coalesce(each, F.lit(0.0))
        known += each.isNotNull().cast("int")
    return divide(total, known)
