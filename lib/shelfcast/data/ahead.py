"""Prices and known columns, in periods for which neither the history nor the plan has a row."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import bdtrc

from shelfcast.data.block import Block

# A price this far under the highest of the rows just before it is a promotion's.
_CUT, _ROWS_BEFORE = 0.9, 10
# A promotion runs on over a gap no longer than this, in a series whose promotions last.
_LONGEST_BRIDGE = 6
_WEEKS_SEEN, _HABIT_BY_CHANCE = 6, 1e-3


@dataclass(frozen=True)
class Ahead:
    """What all series together show about one price or known column."""

    kind: str
    """`price`, `number` or `text`."""
    planned_steps: int
    """How far the plan tells it."""
    ordinary: float | None = None
    """Its value when nothing is on, perhaps NaN for blank. A temperature has none."""
    constant: bool = False
    """Whether it has been `ordinary` all through the history."""
    rare: bool = False
    """Whether it has seldom been anything else, as with a holiday."""
    shut_when_blank: bool = False
    """Whether it means open, and nothing has sold in the rows that leave it blank."""
    by_store: Mapping[int, np.ndarray] = field(default_factory=dict)
    """Its history by store code, if a store's series all share it, as they share a holiday."""

    @property
    def means_open(self) -> bool:
        """Whether it is a flag without which nothing sells."""
        return self.ordinary == 1 and not self.constant

    def usual(self, past: np.ndarray, recent: int) -> np.ndarray:
        """Each series' value in a period that no plan lists. `past` is NaN where it had no row."""
        if self.ordinary is not None:
            return np.full(len(past), self.ordinary)
        if self.kind == "price":  # A rise lasts, but a promotion must not run on for ever.
            return np.fmax(carried_forward(past)[:, -1], quantile_known(past[:, -recent:], 0.75))
        return _commonest(past) if self.kind == "text" else quantile_known(past, 0.5)

    def usual_ahead(self, past: np.ndarray, recent: int, week: int, steps: int) -> np.ndarray:
        """The same as (series, step). What is on at one time of every week, as a closure, stays."""
        usual = np.repeat(self.usual(past, recent)[:, None], steps, axis=1)
        if self.ordinary is None or week == 1 or past.shape[1] < _WEEKS_SEEN * week:
            return usual
        if self.planned_steps and not self.means_open:  # A plan lists its own promotions.
            return usual
        weeks = past[:, -_WEEKS_SEEN * week :].reshape(len(past), _WEEKS_SEEN, week)
        times_on = self.is_on(weeks).sum(axis=1)
        share_of_others = np.median(times_on, axis=1, keepdims=True) / _WEEKS_SEEN
        by_chance = bdtrc(times_on - 1, _WEEKS_SEEN, share_of_others.clip(0.05))
        weekly = (times_on > 0.6 * _WEEKS_SEEN) & (by_chance < _HABIT_BY_CHANCE)
        series, time = np.nonzero(weekly)
        habits = np.full(weekly.shape, self.ordinary)
        habits[series, time] = _commonest(weeks[series, :, time])
        return habits[:, np.arange(steps) % week]

    def is_on(self, values: np.ndarray) -> np.ndarray:
        """Where a column that has an ordinary value has another."""
        return ~np.isnan(values) & (values != self.ordinary)


def fill_ahead(
    block: Block, name: str, column: Ahead, stores: np.ndarray, recent: int, week: int, unsold: bool
) -> None:
    """Fill one column in place. With `unsold`, a period has no row because nothing sold."""
    if column.shut_when_blank:
        values = block.values[name]
        values[np.isnan(values) & (block.values["copies"] > 0) & _told(block, column)] = 0
    past, future = block.past(name), block.future(name)
    present = ~np.isnan(past) if column.kind == "price" else block.past("lines") > 0
    usual = column.usual_ahead(past, recent, week, future.shape[1])
    if column.kind == "price":  # A new series has only its planned prices.
        usual = np.where(np.isnan(usual), carried_forward(future), usual)
    future[:] = usual if column.constant else np.where(np.isnan(future), usual, future)

    filled = _take(past, _latest(present))
    if unsold and (column.kind == "price" or column.ordinary is not None):
        filled = _without_run_on(past, present, column)
    for store, shared in column.by_store.items():
        rows = stores == store
        filled[rows] = np.where(np.isnan(shared), filled[rows], shared)
    past[:] = np.where(present, past, filled)


def _told(block: Block, column: Ahead) -> np.ndarray:
    """The periods for which the history or the plan has the column."""
    return np.arange(block.values["y"].shape[1]) < block.length + column.planned_steps


def _without_run_on(past: np.ndarray, present: np.ndarray, column: Ahead) -> np.ndarray:
    """A till's last row before a gap is often a promotion's, which says little about the gap."""
    if column.kind == "price":
        special = past < _CUT * _highest_before(past, present)
        ordinary = _take(past, _latest(present & ~special))
    else:
        special = present & ~np.isnan(past) & (past != column.ordinary)
        ordinary = np.full(past.shape, column.ordinary, float)
    followed = special[:, :-1] & present[:, 1:]
    continued = (followed & special[:, 1:]).sum(axis=1)
    lasting = (continued >= 3) & (continued >= 0.6 * followed.sum(axis=1))

    before = _latest(present)
    after = past.shape[1] - 1 - _latest(present[:, ::-1])[:, ::-1]
    between = _take(special, before) & _take(special, after)
    bridged = between & (after - before <= _LONGEST_BRIDGE + 1) & lasting[:, None]
    return np.where(bridged, _take(past, before), ordinary)


def _highest_before(prices: np.ndarray, present: np.ndarray) -> np.ndarray:
    """At each row, the highest price of the series' last few rows."""
    order = np.argsort(~present, axis=1, kind="stable")
    rows = _take(prices, order)
    highest = rows.copy()
    for back in range(1, _ROWS_BEFORE + 1):
        highest[:, back:] = np.fmax(highest[:, back:], rows[:, :-back])
    np.put_along_axis(rows, order, highest, axis=1)
    return rows


def _take(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.take_along_axis(values, columns, axis=1)


def _latest(mask: np.ndarray) -> np.ndarray:
    """For each period, the last one up to it where `mask` holds, or 0."""
    return np.maximum.accumulate(np.where(mask, np.arange(mask.shape[1]), 0), axis=1)


def carried_forward(values: np.ndarray) -> np.ndarray:
    return _take(values, _latest(~np.isnan(values)))


def quantile_known(values: np.ndarray, level: float) -> np.ndarray:
    """`np.nanquantile` of each row, without its loop over the rows."""
    ordered = np.sort(values, axis=1)
    position = level * ((~np.isnan(values)).sum(axis=1, keepdims=True) - 1).clip(0)
    low, high = (_take(ordered, side(position).astype(int)) for side in (np.floor, np.ceil))
    return (low + (high - low) * (position % 1))[:, 0]


def _commonest(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values, axis=1)
    starts_run = np.diff(ordered, axis=1, prepend=np.nan) != 0
    run_so_far = np.arange(values.shape[1]) - _latest(starts_run)
    return _take(ordered, run_so_far.argmax(axis=1)[:, None])[:, 0]
