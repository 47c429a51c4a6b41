"""Lags, moving averages and deviations. On the grid a row is a period, so lags count periods."""

from collections.abc import Iterable, Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from shelfcast.data.frames import divide
from shelfcast.data.grid import in_order, so_far
from shelfcast.features.spec import SEASONS_AVERAGED, HistorySpec
from shelfcast.session.differences import moving_deviation


def with_history(grid: DataFrame, spec: HistorySpec, drivers: Iterable[str] = ()) -> DataFrame:
    """Add the features of `y`, and the recent means of `drivers` such as prices and promotions."""
    y, short, level = F.col("y"), spec.windows[0], spec.level_window
    averages = {
        "mean": (y, spec.windows),
        "log_mean": (F.signum(y) * F.log1p(F.abs(y)), spec.windows),
        "sold_share": ((y != 0).cast("double"), [level]),
    } | {f"{name}_mean": (F.col(name), sorted({short, level})) for name in drivers}
    last_sale = F.max(F.when(y != 0, F.col("period"))).over(so_far())
    as_of_row = {
        **{f"lag_{lag}": F.lag(y, lag).over(in_order()) for lag in spec.lags},
        **{f"deviation_{width}": _deviation(grid, width) for width in spec.deviations},
        **{f"season_mean_{cycle}": _season_mean(y, cycle) for cycle in spec.cycles},
        "latest": F.last(y, ignorenulls=True).over(so_far()),
        "mean_all": F.avg(y).over(so_far()),
        "since_sale": F.col("period") - last_sale,
    }
    return moving_averages(grid.withColumns(as_of_row), averages)


def moving_averages(
    grid: DataFrame, averages: Mapping[str, tuple[Column, Iterable[int]]]
) -> DataFrame:
    """Add `<name>_<width>` for each value and width: the mean of the known values in the window.

    Spark sums a sliding frame afresh for every row. Differences of one running sum take constant
    time.
    """
    running, means = {}, {}
    for name, (value, widths) in averages.items():
        total, count = f"_sum_{name}", f"_count_{name}"
        running[total] = F.coalesce(F.sum(value).over(so_far()), F.lit(0.0))
        running[count] = F.count(value).over(so_far())
        for width in widths:
            means[f"{name}_{width}"] = divide(_gain(total, width), _gain(count, width))
    return grid.withColumns(running).withColumns(means).drop(*running)


def _gain(running: str, width: int) -> Column:
    return F.col(running) - F.lag(running, width, 0).over(in_order())


def _deviation(grid: DataFrame, width: int) -> Column:
    """A sliding frame, because differences of running squares cancel on large values."""
    return moving_deviation(grid.sparkSession, F.col("y"), in_order().rowsBetween(1 - width, 0))


def _season_mean(y: Column, cycle: int) -> Column:
    """The mean of this period and the same period in the seasons before."""
    values = [y, *(F.lag(y, cycle * back).over(in_order()) for back in range(1, SEASONS_AVERAGED))]
    total = sum((F.coalesce(value, F.lit(0.0)) for value in values), F.lit(0.0))
    return divide(total, sum((value.isNotNull().cast("int") for value in values), F.lit(0)))
