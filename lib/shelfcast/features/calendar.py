"""Calendar and event features. They are the same for every series, so they are one small table."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date

import holidays
import numpy as np
import pandas as pd

from shelfcast.config.features import Holidays
from shelfcast.data.timeline import Timeline
from shelfcast.errors import InputError, suggest
from shelfcast.features.dates import Dates, Events, Regions, event_feature

# Each field, with the length in days of the cycle that it repeats over.
_CYCLES = {
    "half": 365,
    "quarter": 365,
    "month": 365,
    "week": 365,
    "iso_week": 365,
    "year_phase": 365,
    "week_of_month": 28,
    "day": 28,
    "weekday": 7,
    "hour": 1,
}
_FINEST = {"quarter": 92, "month": 31, "week": 14, "iso_week": 14, "day": 1, "half": 183}


def calendar_features(timeline: Timeline, events: Mapping[str, Iterable[date]]) -> pd.DataFrame:
    """A row per period, through the horizon. Only fields that vary at this frequency are kept."""
    elapsed = np.arange(timeline.end)
    if not timeline.dated:
        if events:
            raise InputError("Holidays and events need dates, and the time is a period number.")
        phases = {f"phase_{season}": elapsed % season for season in timeline.seasons if season > 1}
        return pd.DataFrame({"elapsed": elapsed} | phases)
    days = timeline.periods.days
    fields = {
        name: values
        for name, values in _fields(_typical_times(timeline)).items()
        if days < _CYCLES.get(name, np.inf) and days <= _FINEST.get(name, np.inf)
    }
    return pd.DataFrame({"elapsed": elapsed} | fields | _event_features(timeline, events))


def period_dates(
    timeline: Timeline, events: Events, regions: Regions | None = None, holidays_named: bool = False
) -> Dates:
    starts = timeline.periods.starts(timeline.first + np.arange(timeline.end + 1))
    local = timeline.clock.local(starts)
    bounds = local.astype("M8[D]").astype(int)
    days = np.diff(bounds) if timeline.periods.days > 1 else np.ones(timeline.end, int)
    offset = (local - starts).astype("m8[h]").astype(int)
    return Dates(bounds[:-1], days, offset[:-1], events, regions, holidays_named)


def _typical_times(timeline: Timeline) -> pd.DatetimeIndex:
    """The time by which each period has its place in the week and the year."""
    if timeline.periods.unit == "fiscal":  # It may begin in the month before the one it is.
        starts = timeline.periods.starts(timeline.first + np.arange(timeline.end))
        return pd.DatetimeIndex(starts + np.timedelta64(14, "D"))
    return pd.DatetimeIndex(timeline.clock.local(timeline.stamps()))


def _fields(dates: pd.DatetimeIndex) -> dict[str, np.ndarray]:
    # A leap day shares its place in the year with 1 March, so that it does not shift the season.
    day_of_year = dates.day_of_year - (dates.is_leap_year & (dates.month > 2))
    fields = {
        "year": dates.year,
        "half": (dates.month + 5) // 6,
        "quarter": dates.quarter,
        "month": dates.month,
        "week": (day_of_year + 6) // 7,
        "iso_week": dates.isocalendar().week.astype(int),
        "year_phase": (day_of_year - 1) / 365,
        "week_of_month": (dates.day + 6) // 7,
        "day": dates.day,
        "weekday": dates.weekday,
        "hour": dates.hour,
    }
    return {name: np.asarray(values) for name, values in fields.items()}


def _event_features(
    timeline: Timeline, events: Mapping[str, Iterable[date]]
) -> dict[str, np.ndarray]:
    """How many of each event fall in a period, and the periods to the next and from the last."""
    if not events:
        return {}
    periods = np.arange(timeline.end)
    features: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(timeline.end))
    everything = []
    for name, days in events.items():
        touched = _periods_touched(timeline, days)
        everything.append(touched)
        inside = touched[(touched >= 0) & (touched < timeline.end)]
        features[event_feature(name)] += np.bincount(inside, minlength=timeline.end)
    marks = np.concatenate([[-np.inf], np.unique(np.concatenate(everything)), [np.inf]])
    distances = {
        "to_event": marks[np.searchsorted(marks, periods)] - periods,
        "since_event": periods - marks[np.searchsorted(marks, periods, "right") - 1],
    }
    finite = {name: np.where(np.isinf(gap), np.nan, gap) for name, gap in distances.items()}
    named = {name: counts for name, counts in features.items() if counts.any()}
    return {"events": sum(named.values(), np.zeros(timeline.end))} | finite | named


def _periods_touched(timeline: Timeline, days: Iterable[date]) -> np.ndarray:
    starts = np.array(sorted(set(days)), "M8[s]")
    if timeline.periods.unit == "business_day":
        starts = starts[np.is_busday(starts.astype("M8[D]"))]
    starts = starts - (timeline.clock.local(starts) - starts)
    first, last = timeline.index(starts), timeline.index(starts + np.timedelta64(86399, "s"))
    spans = [np.arange(a, b + 1) for a, b in zip(first, last, strict=True)]
    return np.concatenate([np.zeros(0, int), *spans])


def holiday_dates(calendars: Sequence[Holidays], years: range) -> dict[str, list[date]]:
    found = defaultdict(list)
    for given in calendars:
        try:
            pattern = re.compile(given.match, re.IGNORECASE)
        except re.error as error:
            raise InputError(f"features.holidays: '{given.match}' is no pattern: {error}") from None
        listed = _holidays(given, years)
        named = [(name, day) for day in listed for name in listed.get_list(day)]
        if given.match and not any(pattern.search(name) for name, _ in named):
            hint = suggest(given.match, (name for name, _ in named))
            raise InputError(f"features.holidays: no holiday matches '{given.match}'. {hint}")
        for name, day in sorted(named):
            if pattern.search(name):
                found[name].append(day)
    return found


def _holidays(given: Holidays, years: range) -> holidays.HolidayBase:
    try:
        if given.market:
            return holidays.financial_holidays(given.market, years=years, language="en_US")
        return holidays.country_holidays(
            str(given.country), subdiv=given.region, years=years, language="en_US"
        )
    except NotImplementedError as error:
        raise InputError(f"features.holidays: {error}") from None
