"""Rules that look at one series at a time. They run on the executors, as the grid is made."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shelfcast.data.ahead import quantile_known
from shelfcast.data.block import Block
from shelfcast.models.arrays import mean_known
from shelfcast.models.base import Panel
from shelfcast.models.task import Task
from shelfcast.planning.life_cycle import LifeCycle
from shelfcast.planning.zeros import screened

# A peak is this many times the largest of a series' other sales.
_PEAK = 3
MOST_PEAKS = 5
# In whole units, a sale this small is no peak, whatever else has sold.
_FEW_UNITS = 20
_FEWEST_STEADY, _STEADY_RANGE = 40, 4
_ABSURD_PRICE = 8
_FAR_PRICE = 2.1


class Suspect(NamedTuple):
    rule: str
    first: int
    last: int
    cells: int
    value: float
    usual: float
    """What the series' other values lead one to expect."""
    promoted: bool = False
    evidence: int = 0
    """How many other sales the series has."""
    steady: bool = False
    """Whether those come in nearly every period, and are never far above their median."""


type Found = Iterator[tuple[int, Suspect]]


def find_suspects(block: Block, task: Task) -> Found:
    """Each suspect, with its series' row in the block."""
    yield from _peaks(block, task)
    yield from _copies(block)
    for name in task.prices:
        yield from _odd_prices(block, name)
    if not task.stock_reported:
        yield from _silences(block, task)


def _peaks(block: Block, task: Task) -> Found:
    """The few largest values of a series, where a wide gap parts them from all the others."""
    y = block.past("y")
    size = np.nan_to_num(np.abs(y))
    ranked = min(MOST_PEAKS + 1, block.length)
    top = -np.sort(np.partition(-size, ranked - 1, axis=1)[:, :ranked], axis=1)
    gaps = (top[:, :-1] > _PEAK * top[:, 1:]) & (top[:, 1:] > 0)
    for row in np.flatnonzero(gaps.any(axis=1) | ((top[:, 0] > 0) & (top[:, -1] == 0))).tolist():
        lowest_gap = np.flatnonzero(gaps[row])[-1:]
        usual = top[row, lowest_gap[0] + 1] if len(lowest_gap) else 0.0
        whole_units = (size[row] % 1 == 0).all()
        peaks = np.flatnonzero(size[row] > max(usual, _FEW_UNITS * whole_units))
        others = int((size[row] > 0).sum()) - len(peaks)
        steady = _is_steady(np.abs(y[row]), usual)
        for period in peaks.tolist():
            promoted = _is_promoted(block, task, row, period)
            peak = Suspect("peak", period, period, 1, y[row, period], usual)
            yield row, peak._replace(promoted=promoted, evidence=others, steady=steady)


def _is_steady(sizes: np.ndarray, largest: float) -> bool:
    known = sizes[~np.isnan(sizes)]
    if len(known) < _FEWEST_STEADY or np.mean(known > 0) < 0.8:
        return False
    return bool(largest <= _STEADY_RANGE * np.median(known))


def _is_promoted(block: Block, task: Task, row: int, period: int) -> bool:
    for name in task.drivers:
        values = block.past(name)[row][block.past("lines")[row] > 0]
        now = block.past(name)[row, period]
        if name in task.prices:
            if now < 0.95 * quantile_known(values[None], 0.75)[0]:
                return True
        elif np.mean(np.nan_to_num(values) == np.nan_to_num(now)) < 0.5:
            return True
    return False


def _copies(block: Block) -> Found:
    yield from _spans("copies", block.past("copies") > 1, block.past("y"), block.past("copies"))


def price_range(past: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.fmin.reduce(past, axis=1)[:, None], np.fmax.reduce(past, axis=1)[:, None]


def is_far(planned: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    return (planned < low / _FAR_PRICE) | (planned > high * _FAR_PRICE)


def _odd_prices(block: Block, name: str) -> Found:
    past = block.past(name)
    low, high = (quantile_known(past, level)[:, None] for level in (0.1, 0.9))
    absurd = (past < low / _ABSURD_PRICE) | (past > high * _ABSURD_PRICE)
    # A give-away that sold is a real price.
    absurd &= (past > high) | ~(block.past("y") > 2 * mean_known(block.past("y"))[:, None])
    for row, period in np.argwhere(absurd).tolist():
        yield row, Suspect(f"absurd_{name}", period, period, 1, past[row, period], high[row, 0])

    low, high = price_range(np.where(absurd, np.nan, past))
    prices = block.values[name]
    far = is_far(prices, low, high) & (np.arange(prices.shape[1]) >= block.length)
    yield from _spans(f"planned_{name}", far, prices, np.where(prices < low, low, high))


def _spans(rule: str, cells: np.ndarray, values: np.ndarray, usual: np.ndarray) -> Found:
    """One suspect for each series that has any such cells, with the value of the first."""
    for row in np.flatnonzero(cells.any(axis=1)).tolist():
        periods = np.flatnonzero(cells[row]).tolist()
        first, last = periods[0], periods[-1]
        yield row, Suspect(rule, first, last, len(periods), values[row, first], usual[row, first])


def _silences(block: Block, task: Task) -> Found:
    """Series that have stopped selling, but not for so long that they have ended."""
    y = block.past("y")
    sold = np.abs(y) > 0
    quiet = sold[:, ::-1].argmax(axis=1)
    if not len(rows := np.flatnonzero(quiet >= 3)):
        return
    planned = (block.future("lines") > 0).any(axis=1)
    panel = Panel(task, rows, y[rows], planned=planned[rows] if planned.any() else None)
    for row in rows[LifeCycle(screened(panel)).silent]:
        first, last = block.length - int(quiet[row]), block.length - 1
        usual = mean_known(y[row, :first][-task.spans.level :])
        yield row, Suspect("silence", first, last, int(quiet[row]), 0.0, float(usual))
