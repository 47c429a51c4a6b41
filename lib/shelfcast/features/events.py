"""A run's calendar, with the holidays and events that the config names."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.config import Config
from shelfcast.config.features import Holidays
from shelfcast.config.input import Input
from shelfcast.data.frames import code, try_cast, unstaged
from shelfcast.data.read import Reader
from shelfcast.data.sales import Sales
from shelfcast.errors import InputError
from shelfcast.features.calendar import calendar_features, holiday_dates, period_dates
from shelfcast.features.dates import Dates, Regions, as_events

_MOST_REGIONS = 300


def calendar_of(reader: Reader, config: Config, sales: Sales) -> tuple[pd.DataFrame, Dates | None]:
    """The calendar features, and the periods' dates if they have any."""
    given, timeline = config.features, sales.timeline
    events = _event_table(reader, given.events) if isinstance(given.events, str) else given.events
    named = defaultdict(list, {name: list(days) for name, days in events.items()})
    if not timeline.dated:
        if given.holidays:
            raise InputError("Holidays need dates, and the time is a period number.")
        return calendar_features(timeline, named), None
    years = period_dates(timeline, {}).years
    everywhere = [each for each in given.holidays if not each.by]
    for name, days in holiday_dates(everywhere, years).items():
        named[name] += days
    regional = [each for each in given.holidays if each.by]
    regions = _regions(regional, sales.rows, config.input, years) if regional else None
    dates = period_dates(timeline, as_events(named), regions, bool(given.holidays))
    return calendar_features(timeline, named), dates


def _regions(calendars: Sequence[Holidays], rows: DataFrame, given: Input, years: range) -> Regions:
    by = calendars[0].by
    column = next(ours for ours, name in given.group_columns.items() if name == by)
    values = rows.select(code([column]), F.col(column).cast("string")).distinct()
    found = sorted(values.limit(_MOST_REGIONS + 1).collect(), key=lambda row: row[0])
    if len(found) > _MOST_REGIONS:
        raise InputError(f"features.holidays: '{by}' has over {_MOST_REGIONS} values.")
    holidays = []
    for _, place in found:
        try:
            holidays.append(as_events(holiday_dates(_in_place(calendars, place), years)))
        except InputError as error:
            raise InputError(f"{error}. It is a value of '{by}'.") from None
    return Regions(column, np.array([number for number, _ in found]), holidays)


def _in_place(calendars: Sequence[Holidays], place: str | None) -> list[Holidays]:
    """A series with no region has its country's holidays, and one with no country has none."""
    place = place and place.strip()
    return [
        each.model_copy(update={"region" if each.country else "country": place})
        for each in calendars
        if each.country or place
    ]


def _event_table(reader: Reader, location: str) -> dict[str, tuple[date, ...]]:
    # An event table reads as a table of series whose key is the event.
    style = reader.given.model_dump(include={"encoding", "date_format"})
    given = Input(keys=("event",), time="date", target="_none", **style)
    empty = reader.spark.createDataFrame([], "key_0 string")
    rows = (
        Reader(reader.spark, given, unstaged)
        .by_series(location, "events", {"time": "date"}, empty)
        .frame
    )
    dated = rows.select("key_0", try_cast("time", "date").alias("day")).distinct().collect()
    if any(None in row for row in dated):
        raise InputError(f"Every row of {location} needs an `event` and a `date`.")
    dates = defaultdict(list)
    for name, day in sorted(dated):
        dates[name].append(day)
    return {name: tuple(days) for name, days in dates.items()}
