"""A run's calendar, with the holidays and events that the config names."""

from collections import defaultdict
from datetime import date

import pandas as pd
from pyspark.sql import functions as F

from shelfcast.config import Config, Input
from shelfcast.data.frames import unstaged
from shelfcast.data.read import Reader
from shelfcast.data.timeline import Timeline
from shelfcast.errors import InputError
from shelfcast.features.calendar import calendar_features, holiday_dates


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
