"""Stretches of days around an event, and how much of each period they cover."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shelfcast.features.dates import Events


@dataclass(frozen=True)
class Window:
    event: str
    first: int = 0
    """Days after the event, like `last`. Those before it are negative."""
    last: int = 0


def coverage(
    windows: list[Window], events: Events, first_day: np.ndarray, days: np.ndarray
) -> sparse.csr_array:
    """(window, period): the share of the period's days that lie in the window."""
    start, end = first_day[0], first_day[-1] + days[-1]
    covered = []
    for window in windows:
        dates = events.get(window.event, np.zeros(0, int))
        covered.append(np.add.outer(dates, np.arange(window.first, window.last + 1)).ravel())
    row = np.repeat(np.arange(len(windows)), [len(each) for each in covered])
    day = np.concatenate([np.zeros(0, int), *covered])
    inside = (day >= start) & (day < end)
    places = row[inside], day[inside] - start
    by_day = sparse.csr_array((np.ones(inside.sum()), places), (len(windows), end - start))
    by_day.data[:] = 1  # Two dates of one event may reach the same day.
    period = np.repeat(np.arange(len(days)), days)
    day_in_period = np.arange(len(period)) - np.repeat(days.cumsum() - days, days)
    places = first_day[period] + day_in_period - start, period
    return by_day @ sparse.csr_array((1 / days[period], places), (end - start, len(days)))
