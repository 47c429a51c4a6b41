"""What demand was in a period that has no row, or has rows for only some of its days."""

import numpy as np

from shelfcast.data.block import Block

# With less than this share of its days known, a week or month is unknown.
_FEWEST_KNOWN = 0.7
_WEEKS_WITHOUT = 6


def fill_with_zeros(block: Block) -> None:
    absent = block.begun[:, : block.length] & (block.past("lines") == 0)
    block.past("y")[absent] = 0


def close_times_never_traded(block: Block, week: int) -> None:
    """A time of the week that has long had no rows, while the others have them, is closed."""
    y, begun = block.past("y"), block.begun[:, : block.length]
    if week == 1 or block.length < _WEEKS_WITHOUT * week:
        return
    present = block.past("lines") > 0
    period = np.arange(block.length)
    last_row = np.where(present, period, -1).max(axis=1, keepdims=True)
    missing = np.zeros_like(present)
    closed = np.zeros((len(y), week), bool)
    for phase in range(week):
        own = np.s_[:, phase::week]
        since_its_last_row = ~np.logical_or.accumulate(present[own][:, ::-1], axis=1)[:, ::-1]
        missing[own] = since_its_last_row & begun[own]
        closed[:, phase] = (missing[own] & (period[phase::week] < last_row)).sum(
            1
        ) >= _WEEKS_WITHOUT
    is_closed = closed[:, period % week]
    lately = (period <= last_row) & (period > last_row - _WEEKS_WITHOUT * week)
    others = lately & ~is_closed
    regular = (present & others).sum(axis=1) >= 0.8 * others.sum(axis=1)
    y[missing & is_closed & regular[:, None]] = 0


def complete_part_periods(
    block: Block, rows: np.ndarray, periods: np.ndarray, days: np.ndarray, calendar: np.ndarray
) -> None:
    """Scale up a week or month that lacks a few of its days. If it lacks many, it is unknown.

    `rows`, `periods` and `days` list every day that has a value. `calendar` counts each period's
    days by weekday. A weekday on which a series never has a value is not expected.
    """
    y, weekdays = block.past("y"), calendar.shape[1]
    trades = np.zeros((len(y), weekdays))
    trades[rows, days % weekdays] = 1
    known = np.zeros(y.shape)
    np.add.at(known, (rows, periods), 1)
    share = known / (trades @ calendar.T).clip(1)
    whole_numbers = ~(np.abs(y - np.rint(y)) > 0).any(axis=1, keepdims=True)
    scaled = y / np.where(share >= _FEWEST_KNOWN, share.clip(max=1), np.nan)
    y[:] = np.where(whole_numbers, np.rint(scaled), scaled)
