"""Telling zeros that are chance from those of an empty shelf, a closed store or a sleeping item."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from shelfcast.models.arrays import by_phase, mean_known, running_total
from shelfcast.models.base import Mark, Panel

_CHANCE = 1e-5
_SHORTEST = 3
_FEWEST_COMPARED = 52


class Runs(NamedTuple):
    series: np.ndarray
    start: np.ndarray
    end: np.ndarray
    """The period after the last."""

    def take(self, rows: np.ndarray) -> "Runs":
        return Runs(*(part[rows] for part in self))


def runs_of(mask: np.ndarray) -> Runs:
    series, edges = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    return Runs(series[::2], edges[::2], edges[1::2])


def marked_runs(panel: Panel, mark: Mark) -> Runs:
    """The runs of a screened panel that have this mark."""
    return runs_of(panel.marked(mark))


def beyond_chance(run: np.ndarray, zeros: np.ndarray, sales: np.ndarray) -> np.ndarray:
    """Whether `run` zeros in a row need a cause, where so many zeros and sales have been seen.

    The chance is beta-binomial, so a few periods of evidence can prove nothing.
    """
    chance = betaln(zeros + run + 1, sales + 1) - betaln(zeros + 1, sales + 1)
    return (run >= _SHORTEST) & (chance < np.log(_CHANCE))


def screened(panel: Panel) -> Panel:
    """The panel with its unlikely zeros marked, and unknown where they say nothing of demand."""
    if not (panel.y == 0).any():
        return panel
    marks = np.zeros(panel.y.shape, np.int8) if panel.marks is None else panel.marks.copy()
    marks[panel.y != 0] = 0
    runs = _unlikely_runs(replace(panel, y=np.where(marks == Mark.SHUT, np.nan, panel.y)))
    ended = Mark.NONE if panel.task.stock_reported else Mark.STOCK_OUT
    kinds = np.where(runs.end < panel.length, ended, Mark.SILENT)
    kinds[_recurring(runs, panel)] = Mark.ASLEEP
    for series, start, end, kind in zip(*runs, kinds, strict=True):
        marks[series, start:end] = kind
    marked = replace(panel, marks=marks)
    return replace(marked, y=np.where(marked.hidden, np.nan, panel.y))


def _unlikely_runs(panel: Panel) -> Runs:
    """Runs without a sale that the share of zeros on neither side of them explains."""
    sold = np.abs(panel.y) > 0
    runs = runs_of(~sold & np.logical_or.accumulate(sold, axis=1))
    runs = runs.take(runs.end - runs.start >= _SHORTEST)
    (series, start, end), trading = runs, _trading(panel, sold)
    width = max(panel.task.spans.level, _FEWEST_COMPARED)
    sales, unlikely = running_total(sold & trading), np.zeros(len(series), bool)
    periods = running_total(trading)
    zeros = periods[series, end] - periods[series, start]
    for _ in range(2):  # One stock-out would make the next look usual, until it is set aside.
        sides = [((start - width).clip(0), start), (end, (end + width).clip(max=panel.length))]
        seen, selling = (
            np.array([each[series, high] - each[series, low] for low, high in sides])
            for each in (periods, sales)
        )
        # Demand may have stepped down, so the quieter side sets the share, once it can be told.
        share = (seen - selling).sum(axis=0) / seen.sum(axis=0).clip(1)
        share = ((seen - selling + 10 * share) / (seen + 10)).max(axis=0)
        evidence = seen.sum(axis=0)
        unlikely |= beyond_chance(zeros, share * evidence, (1 - share) * evidence)
        if not unlikely.any():
            break
        for row, low, high in zip(*runs.take(unlikely), strict=True):
            trading[row, low:high] = False
        periods = running_total(trading)
    return runs.take(unlikely)


def _trading(panel: Panel, sold: np.ndarray) -> np.ndarray:
    """The known periods from the first sale on, but for times of the week that seldom sell."""
    known, week = panel.known & np.logical_or.accumulate(sold, axis=1), panel.task.spans.week
    shares = np.nan_to_num(mean_known(by_phase(np.where(known, sold, np.nan), week)))
    usual = shares > shares.mean(axis=1, keepdims=True) / 3
    return known & usual[:, np.arange(-panel.length, 0) % week]


def _recurring(runs: Runs, panel: Panel) -> np.ndarray:
    """Long runs that begin and end about a year from another of the same series.

    Before a first season there is no run, so the first sale may stand for the end of one.
    """
    year, found = panel.task.spans.year, np.zeros(len(runs.series), bool)
    if not year:
        return found
    (series, start, end), slack = runs, year / 10
    long = np.flatnonzero((end - start >= slack) | (end == panel.length))
    for apart in (1, 2, 3):
        first, second = long[:-apart], long[apart:]
        late = end[second] - end[first] - year
        alike = (series[first] == series[second]) & (late <= slack)
        alike &= (late >= -slack) | (end[second] == panel.length)
        alike &= np.abs(start[second] - start[first] - year) <= slack
        alike &= end[first] - start[first] >= 2 * slack
        found[first[alike]] = found[second[alike]] = True
    first_sale = (np.abs(panel.y) > 0).argmax(axis=1)[series]
    woke = (end < panel.length) & (np.abs(end - first_sale - year) <= slack)
    return found | (woke & (end - start >= year / 3))
