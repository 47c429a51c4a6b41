"""Hours across a clock change. Models see a clock that never changed, set as at the origin."""

from dataclasses import replace

import numpy as np

from shelfcast.models.base import Panel

_DAY = 24


def _changes(panel: Panel) -> np.ndarray:
    """For each period: by how many hours its clock is ahead of the origin's."""
    end, dates = panel.length + panel.horizon, panel.task.dates
    if dates is None or panel.task.seasons[0] != _DAY:
        return np.zeros(end, int)
    return dates.utc_offset[:end] - dates.utc_offset[panel.length - 1]


def _within(periods: np.ndarray, count: int) -> np.ndarray:
    """An hour beyond either end is taken from the nearest day."""
    periods = np.where(periods < 0, periods + _DAY, periods)
    return np.where(periods >= count, periods - _DAY, periods).clip(0, count - 1)


def on_one_clock(panel: Panel) -> Panel:
    """The panel with each hour moved to where the origin's clock would show the same time."""
    changes, length = _changes(panel), panel.length
    if not changes.any():
        return panel
    source = np.arange(len(changes)) - changes
    past = _within(source[:length], length)
    every = np.r_[past, _within(source[length:], len(source))]
    calendar = panel.calendar.iloc[every].reset_index(drop=True)
    calendar["elapsed"] = np.arange(len(every))
    return replace(
        panel,
        task=replace(panel.task, calendar=calendar),
        y=panel.y[:, past],
        ahead={name: values[:, every] for name, values in panel.ahead.items()},
        history={name: values[:, past] for name, values in panel.history.items()},
        marks=None if panel.marks is None else panel.marks[:, past],
    )


def real_steps(panel: Panel) -> np.ndarray | slice:
    """For each real step: the step of a forecast on one clock that shows the same time."""
    changes = _changes(panel)[panel.length :]
    if not changes.any():
        return slice(None)
    return _within(np.arange(panel.horizon) + changes, panel.horizon)


def real_periods(panel: Panel) -> np.ndarray | slice:
    """The same for the history."""
    changes = _changes(panel)[: panel.length]
    if not changes.any():
        return slice(None)
    return _within(np.arange(panel.length) + changes, panel.length)
