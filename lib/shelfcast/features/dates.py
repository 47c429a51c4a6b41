"""Where a run's periods and its named events lie among the days. A day is a number, from 1970."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np

type Events = dict[str, np.ndarray]
"""The days of each event, in order."""


def as_events(dates: Mapping[str, Iterable[date]]) -> Events:
    return {name: np.array(sorted(set(days)), "M8[D]").astype(int) for name, days in dates.items()}


def event_feature(event: str) -> str:
    """The name of the calendar's column that counts it."""
    slug = re.sub(r"\W+", "_", event.lower().replace("'", "")).strip("_")
    return f"event_{slug}"


@dataclass(frozen=True)
class Regions:
    """Holidays that differ from one store to another."""

    column: str
    """Our name for the key or attribute that tells a series' region."""
    codes: np.ndarray
    """The code of each of its values, in order."""
    holidays: list[Events]


@dataclass(frozen=True)
class Dates:
    first_day: np.ndarray
    """For each period through the horizon, like the next two."""
    days: np.ndarray
    """How many days it touches."""
    utc_offset: np.ndarray
    """For hourly data, the local clock's lead in whole hours. Otherwise zero."""
    events: Events
    """The holidays and events that the config names for all series."""
    regions: Regions | None = None
    holidays_named: bool = False

    @property
    def years(self) -> range:
        """Those that the periods touch, and one more on either side."""
        first, last = self.first_day[[0, -1]].astype("M8[D]").astype("M8[Y]").astype(int) + 1970
        return range(first - 1, last + 2)

    @property
    def fiscal(self) -> bool:
        """Whether periods are whole weeks, but not all as many."""
        return bool((self.days % 7 == 0).all() and np.ptp(self.days))
