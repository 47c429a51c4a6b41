"""Dates that matter to shops in many places, and the holidays of every country."""

import calendar
from collections import defaultdict
from datetime import date, timedelta
from functools import lru_cache

import holidays
import numpy as np
import pandas as pd
from dateutil import easter

from shelfcast.features.dates import Events, as_events

# Singapore keeps the feasts of four calendars.
_FEASTS = {
    "Lunar New Year": ("Chinese New Year",),
    "Eid al-Fitr": ("Eid al-Fitr", "Hari Raya Puasa"),
    "Eid al-Adha": ("Eid al-Adha", "Hari Raya Haji"),
    "Diwali": ("Diwali", "Deepavali"),
}
_ORDINALS = ("first", "second", "third", "fourth")


def easters(years: range) -> Events:
    return as_events({"Easter": map(easter.easter, years)})


@lru_cache(8)
def feasts(years: range) -> Events:
    """Those that are known by name. The days around each are searched too."""
    found = {
        "Christmas": [date(year, 12, 25) for year in years],
        "Orthodox Easter": [easter.easter(year, easter.EASTER_ORTHODOX) for year in years],
        "Thanksgiving": [
            date(year, 11, 22 + (3 - date(year, 11, 22).weekday()) % 7) for year in years
        ],
    }
    listed = holidays.country_holidays("SG", years=years, language="en_US", observed=False)
    for feast, names in _FEASTS.items():
        days = sorted(day for name in names for day in listed.get_named(name, "startswith"))
        found[feast] = [day for day in days if day - timedelta(days=1) not in days]
    return easters(years) | as_events(found)


@lru_cache(8)
def plain_days(years: range) -> Events:
    """Single days that a rule picks in each year or each month."""
    days = pd.date_range(date(years[0], 1, 1), date(years[-1], 12, 31))
    numbers = days.to_numpy("M8[D]").astype(int)
    found = defaultdict(list)
    for number, month, day, weekday, length in zip(
        numbers.tolist(), days.month, days.day, days.weekday, days.days_in_month, strict=True
    ):
        for name in _rules_for(month, day, weekday, length):
            found[name].append(number)
    for name in ("15th", "25th", "last day"):
        paydays = np.array(found[f"the {name} of the month"], "M8[D]")
        earlier = np.busday_offset(paydays, 0, roll="backward")
        found[f"the {name} of the month, or the Friday before"] = earlier.astype(int).tolist()
    return {name: np.array(each) for name, each in found.items()}


@lru_cache(4096)
def _rules_for(month: int, day: int, weekday: int, length: int) -> list[str]:
    month_name, day_name = calendar.month_name[month], calendar.day_name[weekday]
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(0 if 10 < day < 14 else day % 10, "th")
    names = [f"{day} {month_name}", f"the {day}{suffix} of the month"]
    ordinals = list(_ORDINALS[(day - 1) // 7 :][:1])
    if day > length - 7:
        ordinals.append("last")
    for ordinal in ordinals:
        names += [f"the {ordinal} {day_name} of {each}" for each in (month_name, "the month")]
    if day >= length - 1:
        names.append(f"the {'last' if day == length else 'last but one'} day of the month")
    return names


@lru_cache(1024)
def country_holidays(country: str, years: range) -> Events:
    listed = holidays.country_holidays(country, years=years, language="en_US")
    found = defaultdict(list)
    for day in listed:
        for name in listed.get_list(day):
            found[name.removesuffix(" (estimated)")].append(day)
    return as_events(found)


def countries() -> list[str]:
    return sorted(holidays.list_supported_countries(include_aliases=False))
