"""Fiscal periods: whole weeks in a pattern, such as 4-4-5, with a 53rd week every few years."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from shelfcast.data.periods import Periods

_PATTERNS = [(4, 4, 5) * 4, (4, 5, 4) * 4, (5, 4, 4) * 4, (4,) * 13, (13,) * 4]
_YEAR = 364
_YEARS = np.arange(-270, 330)  # From 1970.
_FEWEST = 6


@dataclass(frozen=True)
class FiscalPeriods(Periods):
    """`phase` is a day, counted from 1970, on which a year of 52 weeks begins."""

    weeks: tuple[int, ...] = ()
    """In each period of a year. A 53rd week joins the last."""
    new_year: tuple[int, int] | None = None
    """A month, and days from its first. Years begin in the week from then, or else never slip."""
    by_end: bool = False
    """Whether users date a period by its last day."""

    @property
    def name(self) -> str:
        return "fiscal period"

    @property
    def days(self) -> float:
        return _YEAR / len(self.weeks)

    @property
    def seasons(self) -> tuple[int, ...]:
        return (len(self.weeks),)

    @cached_property
    def _first_days(self) -> np.ndarray:
        years = self.phase + _YEAR * _YEARS
        if self.new_year:
            month, days = self.new_year
            earliest = (12 * _YEARS + month).astype("M8[M]").astype("M8[D]").astype(int) + days
            years = earliest + (self.phase - earliest) % 7
        into_year = 7 * np.cumsum([0, *self.weeks[:-1]])
        return (years[:, None] + into_year).ravel()

    def index(self, stamps: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._first_days, stamps.astype("M8[D]").astype(int), "right") - 1

    def starts(self, index: np.ndarray) -> np.ndarray:
        return self._first_days.take(index, mode="clip").astype("M8[D]").astype("M8[s]")

    def labels(self, index: np.ndarray) -> np.ndarray:
        days = (
            self.starts(index + 1) - np.timedelta64(1, "D") if self.by_end else self.starts(index)
        )
        return days + np.timedelta64(self.clock, "s")


def fiscal_periods(stamps: np.ndarray, sales: np.ndarray) -> FiscalPeriods | None:
    """The fiscal calendar that has just these dates, if their gaps differ and one does.

    `sales` are the sums at each stamp. They tell whether a date begins its period or ends it.
    """
    if stamps.dtype.kind != "M":
        return None
    days, position = np.unique(stamps.astype("M8[D]").astype(int), return_inverse=True)
    gaps = np.diff(days)
    if len(days) < _FEWEST or (gaps % 7).any() or gaps.min() < 28 or not np.ptp(gaps):
        return None
    by_end = _follows_the_gap_before(np.bincount(position, sales), gaps)
    first_days = days + by_end
    clock = int((stamps[0] - stamps[0].astype("M8[D]")).astype(int))
    for periods in _candidates(first_days):
        first = periods.index(first_days[:1].astype("M8[D]"))
        starts = periods.starts(first + np.arange(len(days)))
        if (starts == first_days.astype("M8[D]")).all():
            return replace(periods, by_end=by_end, clock=clock)
    return None


def _follows_the_gap_before(sales: np.ndarray, gaps: np.ndarray) -> bool:
    inner = np.log(np.abs(sales[1:-1]).clip(1e-9))
    before, after = (np.abs(np.diff(inner - np.log(each))).sum() for each in (gaps[:-1], gaps[1:]))
    return bool(before < after)


def _candidates(first_days: np.ndarray) -> Iterator[FiscalPeriods]:
    """The likeliest first: no 53rd week, then years that end nearest or last in a month."""
    for weeks, phase in product(_PATTERNS, sorted(first_days[:13] % _YEAR)):
        yield FiscalPeriods("fiscal", phase=_earliest(int(phase), weeks), weeks=weeks)
    weekday = int(first_days[0] % 7)
    for days, month, weeks in product(
        [-3, -6, 0, *range(1, 25), -1, -2, -4, -5], range(12), _PATTERNS
    ):
        yield FiscalPeriods("fiscal", phase=weekday, weeks=weeks, new_year=(month, days))


def _earliest(phase: int, weeks: tuple[int, ...]) -> int:
    """With no 53rd week all quarters are alike, and any of them may begin the year."""
    return phase % (28 if len(weeks) == 13 else 91)
