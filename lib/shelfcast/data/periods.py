"""The one module that knows calendars. Everywhere else, time is a whole period number."""

import calendar
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from shelfcast.config import Frequency
from shelfcast.errors import InputError

Unit = Literal["number", "hour", "day", "business_day", "month", "fiscal"]

_MONDAY = np.datetime64("1970-01-05")
_MONTH_END = 31
_FREQUENCIES: dict[str, tuple[Unit, int]] = {
    "hour": ("hour", 1),
    "day": ("day", 1),
    "business_day": ("business_day", 1),
    "week": ("day", 7),
    "month": ("month", 1),
    "quarter": ("month", 3),
    "year": ("month", 12),
}
_DAYS_IN = {"hour": 1 / 24, "day": 1.0, "business_day": 1.0, "month": 30.4375}
SEASONS = {
    "hour": (24, 168),
    "day": (7, 365),
    "business_day": (5, 261),
    "week": (52,),
    "month": (12,),
    "quarter": (4,),
}


@dataclass(frozen=True)
class Periods:
    """A regular sequence of periods: every `stride` units, starting from unit number `phase`."""

    unit: Unit
    stride: int = 1
    phase: int = 0
    day: int = 1
    """For months, the day that labels them. 31 is the last day."""
    clock: int = 0
    """Seconds from the start of the unit to its label."""

    @property
    def name(self) -> str:
        names = {value: name for name, value in _FREQUENCIES.items()}
        if self.unit == "number":
            return "period"
        return names.get((self.unit, self.stride), f"{self.stride}-{self.unit} period")

    @property
    def days(self) -> float:
        return _DAYS_IN[self.unit] * self.stride

    @property
    def seasons(self) -> tuple[int, ...]:
        if self.name in SEASONS or self.unit == "number":
            return SEASONS.get(self.name, (1,))
        cycles = (1, 7) if self.unit == "hour" else (365.25,)
        return tuple(max(round(cycle / self.days), 1) for cycle in cycles)

    def index(self, stamps: np.ndarray) -> np.ndarray:
        """The number of the period that holds each stamp."""
        return (_units(stamps, self.unit) - self.phase) // self.stride

    def starts(self, index: np.ndarray) -> np.ndarray:
        units = np.asarray(index, np.int64) * self.stride + self.phase
        match self.unit:
            case "number":
                return units
            case "hour":
                return units.astype("M8[h]").astype("M8[s]")
            case "day":
                return (_MONDAY + units.astype("m8[D]")).astype("M8[s]")
            case "business_day":
                return np.busday_offset(_MONDAY, units).astype("M8[s]")
            case "month":
                return units.astype("M8[M]").astype("M8[s]")
        raise NotImplementedError(self.unit)

    def labels(self, index: np.ndarray) -> np.ndarray:
        """What users call each period, in the convention of their own data."""
        starts = self.starts(index)
        if self.unit == "number":
            return starts
        if self.unit == "month":
            first, next_month = (
                starts.astype("M8[D]"),
                starts.astype("M8[M]") + np.timedelta64(1, "M"),
            )
            last = next_month.astype("M8[D]") - np.timedelta64(1, "D")
            starts = np.minimum(first + np.timedelta64(self.day - 1, "D"), last).astype("M8[s]")
        return starts + np.timedelta64(self.clock, "s")


def _units(stamps: np.ndarray, unit: Unit) -> np.ndarray:
    match unit:
        case "number":
            return stamps.astype(np.int64)
        case "hour":
            return stamps.astype("M8[h]").astype(np.int64)
        case "day":
            return (stamps.astype("M8[D]") - _MONDAY).astype(np.int64)
        case "business_day":
            days = np.busday_offset(stamps.astype("M8[D]"), 0, roll="forward")
            return np.busday_count(_MONDAY, days)
        case "month":
            return stamps.astype("M8[M]").astype(np.int64)
    raise NotImplementedError(unit)


def infer(stamps: np.ndarray, named: Frequency | None = None) -> Periods:
    """The periods that the stamps stand for, or those that they are to be summed to."""
    stamps = np.unique(stamps)
    if stamps.dtype.kind != "M":
        return _strided("number", stamps, enough=6)
    try:
        own = _own_periods(stamps)
    except InputError:
        if named is None:
            raise
        own = None
    if named is None:
        assert own is not None
        return own
    return _named_periods(stamps, own, named)


def _named_periods(stamps: np.ndarray, own: Periods | None, named: Frequency) -> Periods:
    wanted = Periods(*_FREQUENCIES[named])
    if own and (own.unit, own.stride) == (wanted.unit, wanted.stride):
        return own
    if own and own.days > 1.5 * wanted.days and len(stamps) >= 6:
        raise InputError(f"`frequency` is {named}, but the rows are a {own.name} apart.")
    weekend = stamps[~np.is_busday(stamps.astype("M8[D]"))]
    if named == "business_day" and len(weekend):
        raise InputError(f"`frequency` is business_day, but {_day(weekend[0])} has rows.")
    return wanted


def _own_periods(stamps: np.ndarray) -> Periods:
    days = stamps.astype("M8[D]")
    if len(stamps) == 1:
        raise InputError(f"Every row is dated {days[0]}. Name the `frequency`.")
    if len(np.unique(days)) < len(days):
        return _hourly(stamps)
    clocks = np.unique((stamps - days).astype("m8[s]").astype(np.int64))
    clock = int(clocks[0]) if len(clocks) == 1 else 0
    if day := _day_of_month(days):
        return _strided("month", days, enough=2, day=day, clock=clock)
    weekdays = np.unique(_units(days, "day") % 7)
    if len(weekdays) == 1:
        weeks = _strided("day", days, enough=6, clock=clock)
        if weeks.stride == 7 and len(days) >= 6 and np.median(np.diff(days)).astype(int) >= 28:
            raise InputError(
                "The dates look like fiscal periods, but their lengths do not repeat from year to "
                "year. Is a period missing? If they are weeks, set `frequency: week`."
            )
        return weeks if weeks.stride > 7 else Periods("day", 7, int(weekdays[0]), clock=clock)
    span = int((days[-1] - days[0]).astype(int))
    if span >= 14:
        _refuse_mixed_conventions(days, weekdays)
    if weekdays.tolist() == [0, 1, 2, 3, 4] and span >= 11:
        return Periods("business_day", clock=clock)
    return Periods("day", clock=clock)


def _hourly(stamps: np.ndarray) -> Periods:
    clocks = np.unique((stamps - stamps.astype("M8[h]")).astype("m8[s]").astype(np.int64))
    hours_a_day = len(stamps) / len(np.unique(stamps.astype("M8[D]")))
    if len(clocks) > 1 or hours_a_day < 1.5:
        raise InputError(
            "The rows have irregular times of day, as transactions do. "
            "Name the `frequency` to sum them to, such as `frequency: day`."
        )
    return _strided("hour", stamps, enough=6, clock=int(clocks[0]))


def _strided(unit: Unit, stamps: np.ndarray, enough: int, day: int = 1, clock: int = 0) -> Periods:
    """Periods as long as the step that all stamps share, if `enough` of them show it."""
    units = _units(stamps, unit)
    stride = int(np.gcd.reduce(np.diff(units))) if len(units) >= enough else 1
    if unit == "month" and 12 % stride:
        stride = int(np.gcd(stride, 12))
    return Periods(unit, stride, int(units[0] % stride), day, clock)


def _day_of_month(days: np.ndarray) -> int | None:
    """The day of the month that every date falls on, where short months allow it."""
    dates = pd.DatetimeIndex(days)
    day = _MONTH_END if dates.is_month_end.all() else int(dates.day.max())
    # Some systems date every February the 28th, in leap years too.
    in_february = (dates.month == 2) & (dates.day == 28) & (day > 28)
    return (
        day if ((dates.day == np.minimum(day, dates.days_in_month)) | in_february).all() else None
    )


def _refuse_mixed_conventions(days: np.ndarray, weekdays: np.ndarray) -> None:
    dates = pd.DatetimeIndex(days)
    if len(weekdays) <= 3:
        firsts = [days[dates.weekday == weekday][0] for weekday in weekdays]
        raise InputError(
            f"The dates look weekly, but fall on different weekdays: {_listed(firsts)}. "
            "Date every week the same way, or name the `frequency`."
        )
    if len(days) <= 2 * len(np.unique(days.astype("M8[M]"))):
        other = days[dates.day != dates.day[0]][0]
        raise InputError(
            f"The dates look monthly, but fall on different days: {_listed([days[0], other])}. "
            "Date every month the same way, or name the `frequency`."
        )


def _day(stamp: np.datetime64) -> str:
    return f"{calendar.day_name[pd.Timestamp(stamp).weekday()]} {stamp.astype('M8[D]')}"


def _listed(days: list[np.datetime64]) -> str:
    return " and ".join(_day(day) for day in days)


def whole_range(periods: Periods, stamps: np.ndarray, rows: np.ndarray) -> tuple[int, int]:
    """The first and last period that the rows cover, leaving out a part period at either end."""
    index = periods.index(stamps)
    first, last = int(index.min()), int(index.max())
    if len(np.unique(index)) == len(np.unique(stamps)) or first == last:
        return first, last
    before, after = (_uncovered(periods, period, stamps, rows) for period in (first, last))
    last -= after > 0.03
    return min(first + (before > 0.03), last), last


def _uncovered(periods: Periods, period: int, stamps: np.ndarray, rows: np.ndarray) -> float:
    """The share of a period's usual rows that would fall before the first stamp or after the last.

    Shops that close on Sundays have a whole week by Saturday, so hours are weighed by their use.
    """
    monthly = _day_of_month(stamps.astype("M8[D]")) is not None
    step = "M8[M]" if monthly else "M8[h]"
    start, end = periods.starts(np.array([period, period + 1])).astype(step)
    slots, seen = np.arange(start, end), stamps.astype(step)
    cycle = 1 if monthly else 168
    use = np.bincount(seen.astype(np.int64) % cycle, rows, cycle)[slots.astype(np.int64) % cycle]
    return float(use[(slots < seen.min()) | (slots > seen.max())].sum() / use.sum())


def stray(stamps: np.ndarray, rows: np.ndarray) -> int | None:
    """The position of a stamp so far from the bulk of the rows that it must be mistyped."""
    order = np.argsort(stamps)
    dated = stamps.dtype.kind == "M"
    times = _units(stamps[order], "hour" if dated else "number").astype(float)
    gaps = np.diff(times)
    if len(gaps) < 3:
        return None
    share = np.cumsum(rows[order]) / rows.sum()
    middle = int(np.searchsorted(share, 0.5))
    quartiles = np.searchsorted(share, [0.25, 0.75])
    bulk = 2 * (times[quartiles[1]] - times[quartiles[0]])
    limit = max(bulk, 20 * np.median(gaps), 24 * 300 if dated else 0)
    for gap in np.flatnonzero(gaps > limit):
        early = gap < middle
        beyond = gap + 1 if early else len(gaps) - gap
        if beyond <= 3 or (share[gap] if early else 1 - share[gap]) < 0.01:
            return int(order[0 if early else -1])
    return None


def thin_tail(stamps: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Which stamps lie well after the last full period, with too few rows in all to be one."""
    unit: Unit = "day" if stamps.dtype.kind == "M" else "number"
    times, position = np.unique(_units(stamps, unit), return_inverse=True)
    if len(times) < 8:
        return np.zeros(len(stamps), bool)
    at_time, gaps = np.bincount(position, rows), np.diff(times)
    later = at_time[::-1].cumsum()[::-1][1:]
    usual = np.median(at_time[-60:][at_time[-60:] >= at_time[-60:].max() / 20])
    far = (gaps >= max(1.5 * np.median(gaps), 7 if unit == "day" else 3)) & (later <= usual / 4)
    return position > far.argmax() if far.any() else np.zeros(len(stamps), bool)


def days_by_weekday(days: Periods, periods: Periods, first: int, length: int) -> np.ndarray:
    """For each of `length` periods, how many of the finer `days` it has, by weekday."""
    start, end = days.index(periods.starts(np.array([first, first + length])))
    finer = np.arange(start - 1, end + 1)
    period = periods.index(days.labels(finer)) - first
    inside = (period >= 0) & (period < length)
    weekdays = 7 if days.name == "day" else 1
    counts = np.zeros((length, weekdays))
    np.add.at(counts, (period[inside], finer[inside] % weekdays), 1)
    return counts
