"""When shops are shut by plan: under a known flag, or on days of the calendar."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlog1py, xlogy

from shelfcast.calendars.trade import Trade
from shelfcast.calendars.windows import Window
from shelfcast.features.dates import Events
from shelfcast.models.arrays import mean_known
from shelfcast.models.base import Panel

# A flag shuts a shop if under this share of the usual sales is left, and so many were due.
_LEFT, _SALES_DUE = 0.002, 8
# On a closing day, at least this share of the series that would sell do not.
_CLOSED = 0.3
# The chance that a window falls on closed days by accident, which it must be under.
_OF_A_NAMED_DAY, _OF_A_FEAST, _OF_A_PLAIN_DAY = 0.1, 1e-3, 1e-5


@dataclass(frozen=True)
class ShutFlag:
    """A value of a known column under which nothing sells."""

    column: str
    value: float


@dataclass(frozen=True)
class ClosingDay:
    window: Window
    share: float
    """Of the series that close."""


def shut_flags(sample: Panel) -> list[ShutFlag]:
    """The commonest first. A holiday on which `open` is 0 needs no rule of its own."""
    sold = np.abs(sample.y)
    left = sample.known & np.logical_or.accumulate(sold > 0, axis=1)
    size = np.nan_to_num(mean_known(np.where(left, sold, np.nan)))
    rate = (sold > 0).sum(axis=1) / left.sum(axis=1).clip(1)
    cells = {flag: flagged(sample, flag)[:, : sample.length] for flag in _flags(sample)}
    found = []
    for flag in sorted(cells, key=lambda flag: -cells[flag].sum()):
        under = cells[flag] & left
        periods = under.sum(axis=1)
        if periods @ rate >= _SALES_DUE and sold[under].sum() <= _LEFT * (periods @ size):
            found.append(flag)
            left &= ~under
    return found


def _flags(sample: Panel) -> list[ShutFlag]:
    found = []
    for name in sample.task.known:
        values = sample.words(name, 12).tolist() if name in sample.task.text else [0.0, 1.0]
        found += [ShutFlag(name, value) for value in values]
    return found


def flagged(panel: Panel, flag: ShutFlag) -> np.ndarray:
    return panel.ahead[flag.column] == flag.value


def closed_days(trade: Trade) -> np.ndarray:
    return trade.first_day[trade.closed > _CLOSED]


def closing_days(trade: Trade, named: Events, feasts: Events, plain: Events) -> list[ClosingDay]:
    """The days of the calendar on which shops have been closed, more often than chance explains."""
    told = ~np.isnan(trade.closed)
    closed = trade.closed[told] > _CLOSED
    if not closed.any():
        return []
    limits = dict.fromkeys(map(Window, named), _OF_A_NAMED_DAY)
    for name in feasts:
        days = [*range(-2, 8), *([39, 50, 60] if name.endswith("Easter") else [])]
        limits |= {Window(name, day, day): _OF_A_FEAST for day in days if name not in named}
    limits |= {Window(name): _OF_A_PLAIN_DAY for name in plain if name not in named}
    windows = list(limits)
    columns = trade.coverage(windows, plain | feasts | named)[:, told]
    times, hits = columns.sum(axis=1), columns @ closed
    unlikely = closed.mean() ** hits < np.array(list(limits.values()))
    found, unexplained = [], closed.copy()
    for row in np.flatnonzero(unlikely & (hits >= 0.8 * times)):
        days = columns[[row]].toarray()[0] > 0
        # A rule that only repeats an earlier one's days would add wrong ones in later years.
        adds_days = unexplained[days].any() or windows[row].event in named
        if adds_days and closed[days][-1]:
            found.append(ClosingDay(windows[row], float(trade.closed[told][days].mean())))
            unexplained &= ~days
    return found


def closes_then(panel: Panel, periods: np.ndarray, share: float) -> np.ndarray:
    """Which series are among the `share` that close in these periods, judged by their own sales."""
    periods = periods[: panel.length]
    sold = np.abs(panel.y) > 0
    selling = panel.known & np.logical_or.accumulate(sold, axis=1)
    rate = (sold[:, ~periods].sum(axis=1) + 0.5) / (selling[:, ~periods].sum(axis=1) + 1)
    sales = sold[:, periods].sum(axis=1)
    zeros = selling[:, periods].sum(axis=1) - sales

    def likelihood(chance: np.ndarray) -> np.ndarray:
        return xlogy(sales, chance) + xlog1py(zeros, -chance)

    share = min(share, 0.99)
    return likelihood(0.02 * rate) + np.log(share) > likelihood(rate) + np.log(1 - share)
