"""Putting a run's features together."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.config import Config, Input
from shelfcast.data.frames import Stage, from_arrow, sliced, unstaged
from shelfcast.data.read import Reader
from shelfcast.data.timeline import Timeline
from shelfcast.errors import InputError
from shelfcast.features.calendar import calendar_features, holiday_dates
from shelfcast.features.history import with_history
from shelfcast.features.price import with_mean_prices, with_relative_prices
from shelfcast.features.spec import HistorySpec


@dataclass(frozen=True)
class Featured:
    """The grid with its feature columns, by kind."""

    slices: list[DataFrame]
    """Each holds whole series, and is small enough for one query."""
    ahead: tuple[str, ...]
    """Known ahead: these belong to their row."""
    history: tuple[str, ...] = ()
    """As of their row."""


def with_features(
    grids: list[DataFrame],
    catalogue: DataFrame,
    config: Config,
    spec: HistorySpec,
    text: set[str],
    stage: Stage,
) -> Featured:
    ahead = list(config.input.ahead_columns)
    priced = grids
    if config.input.prices:
        own = [with_mean_prices(grid, config) for grid in grids]
        by_period = _sliced_again(own, "period", stage)
        compared = [with_relative_prices(each, catalogue, config) for each in by_period]
        priced = _sliced_again(compared, "series", stage)
    drivers = [name for name in ahead if name not in text]
    slices = [with_history(each, spec, drivers) for each in priced]
    plain_columns, priced_columns = grids[0].columns, priced[0].columns
    relative = [name for name in priced_columns if name not in plain_columns]
    history = [name for name in slices[0].columns if name not in priced_columns]
    return Featured(slices, (*ahead, *relative), tuple(history))


def _sliced_again(slices: list[DataFrame], by: str, stage: Stage) -> list[DataFrame]:
    return slices if len(slices) == 1 else sliced(stage(slices), by, len(slices))


def calendar_of(reader: Reader, config: Config, timeline: Timeline) -> pd.DataFrame:
    given = config.features
    events = _event_table(reader, given.events) if isinstance(given.events, str) else given.events
    dates = defaultdict(list, {name: list(days) for name, days in events.items()})
    if given.holidays:
        if not timeline.dated:
            raise InputError("Holidays need dates, and the time is a period number.")
        first, last = pd.DatetimeIndex(timeline.stamps()[[0, -1]]).year
        for name, days in holiday_dates(given.holidays, range(first - 1, last + 2)).items():
            dates[name] += days
    return calendar_features(timeline, dates)


def _event_table(reader: Reader, location: str) -> dict[str, tuple[date, ...]]:
    # An event table reads as a plan whose key is the event.
    style = reader.given.model_dump(include={"encoding", "date_format"})
    given = Input(keys=("event",), time="date", target="_none", **style)
    empty = reader.spark.createDataFrame([], "key_0 string")
    rows = Reader(reader.spark, given, unstaged).plan(location, empty).frame
    dated = rows.select("key_0", F.col("time").try_cast("date").alias("day")).distinct().collect()
    if any(None in row for row in dated):
        raise InputError(f"Every row of {location} needs an `event` and a `date`.")
    dates = defaultdict(list)
    for name, day in sorted(dated):
        dates[name].append(day)
    return {name: tuple(days) for name, days in dates.items()}


def feature_table(
    cells: DataFrame,
    featured: Featured,
    catalogue: DataFrame,
    calendar: pd.DataFrame,
    timeline: Timeline,
    given: Input,
) -> DataFrame:
    """A slice of the features under the user's names. History features stop at the origin."""
    shared = pa.Table.from_pandas(calendar).append_column("time", timeline.labels())
    shared = shared.append_column("period", shared["elapsed"])
    frame = cells.join(catalogue, "series").join(
        F.broadcast(from_arrow(catalogue.sparkSession, shared)), "period"
    )
    theirs = given.key_columns | {"time": given.time, "y": given.target} | given.ahead_columns
    taken = {name.casefold() for name in theirs.values()}

    def title(name: str) -> str:
        wanted = feature_name(name, given)
        return f"{wanted}_feature" if name not in theirs and wanted.casefold() in taken else wanted

    past = F.col("period") <= timeline.origin
    return frame.select(
        *(F.col(ours).alias(name) for ours, name in theirs.items()),
        *(F.col(name).alias(title(name)) for name in featured.ahead if name not in theirs),
        *(F.when(past, F.col(name)).alias(title(name)) for name in featured.history),
        *(F.col(f"`{name}`").alias(title(name)) for name in calendar.columns),
    )


def feature_name(name: str, given: Input) -> str:
    """A feature's name, with the user's word for the column that it comes from."""
    theirs = given.group_columns | given.known_columns
    stem = "_".join(name.split("_")[:2])
    return theirs[stem] + name[len(stem) :] if stem in theirs else name
