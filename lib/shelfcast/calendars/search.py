"""Finding the days around events on which trade clearly differs, by forward selection."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy import linalg
from scipy.special import ndtr, stdtrit

from shelfcast.calendars.trade import Trade
from shelfcast.calendars.windows import Window
from shelfcast.features.dates import Events

# In standard errors: what it takes to believe in a window. The more are tried, the more it takes.
_OF_A_NAMED_DAY, _OF_A_KNOWN_EVENT, _OF_A_FEAST, _OF_A_PLAIN_DAY = 2.0, 3.7, 5.0, 5.5
_SEEN_ONCE = 1.4
# How many times its own standard error the mean of an event's occurrences must be.
_AGREEMENT = 2.5
_SMALLEST_LIFT = 0.03
_MOST_WINDOWS, _MOST_TRIES = 50, 300
_LONGEST_WINDOW = 14
_BEFORE, _AFTER = 14, 10
# Carnival, Ascension, Whit Monday and Corpus Christi.
_FROM_EASTER = (-52, -48, -47, -46, 39, 49, 50, 60)
_COMMONEST = ("Christmas", "Easter", "Thanksgiving")


@lru_cache(1024)
def windows_around(event: str, daily: bool) -> list[Window]:
    """A week may be dated by its last day, so for longer periods the search is wider."""
    if daily:
        days, step = range(-_BEFORE, _AFTER + 1), 1
    else:
        days, step = range(-_BEFORE - 7, _AFTER + 8), 2
    found = [
        Window(event, first, first + more)
        for first in days
        for more in range(0, _LONGEST_WINDOW, step)
        if first + more in days
    ]
    if daily and event.endswith("Easter"):
        found += [Window(event, day, day) for day in _FROM_EASTER]
    if event == "Eid al-Fitr":  # Ramadan.
        found.append(Window(event, -30, -1))
    return found


class Search:
    """A regression of the log of trade on its ordinary terms, and then on windows."""

    def __init__(self, trade: Trade, named: Events, feasts: Events, plain_days: Events) -> None:
        self.trade, self.named, self.feasts = trade, named, feasts
        self.seen = ~np.isnan(trade.index)
        self.windows = [
            each for name in named | feasts for each in windows_around(name, trade.daily)
        ]
        if trade.daily:
            self.windows += map(Window, plain_days)
        self.columns = trade.coverage(self.windows, plain_days | feasts | named)[:, self.seen]
        self.basis = linalg.orth(trade.ordinary[self.seen], 1e-6)
        self.rest = self._unexplained(trade.index[self.seen])
        whole = (self.columns**2).sum(axis=1)
        self.sizes = whole - ((self.columns @ self.basis) ** 2).sum(axis=1)
        self.least_sizes = 0.15 * whole + 1e-9
        self.bars = np.array([self._bar(window) for window in self.windows])
        widths = np.array([window.last - window.first + 1 for window in self.windows])
        self.widths = np.ceil(widths / trade.days.mean()).astype(int).clip(1, _LONGEST_WINDOW)
        self.chosen: list[int] = []

    def _bar(self, window: Window) -> float:
        if window.event in self.named:
            return _OF_A_NAMED_DAY if window.first == window.last == 0 else _OF_A_KNOWN_EVENT
        return _OF_A_FEAST if window.event in self.feasts else _OF_A_PLAIN_DAY

    def _unexplained(self, values: np.ndarray) -> np.ndarray:
        return values - self.basis @ (self.basis.T @ values)

    @property
    def _freedom(self) -> int:
        return len(self.rest) - self.basis.shape[1]

    def _noise(self, width: int = 1) -> float:
        """The deviation of sums of `width` periods, per period. Outliers do not count."""
        sums = np.convolve(self.rest, np.ones(width), "valid")
        deviation = 1.48 * np.median(np.abs(sums - np.median(sums))) / np.sqrt(width)
        return max(deviation * np.sqrt(len(self.rest) / self._freedom), 1e-3)

    def odd_days(self) -> np.ndarray:
        """The days that stand out from what has been explained so far."""
        if self._freedom < 10:
            return np.zeros(0, int)
        odd = np.abs(self.rest) > max(3.5 * self._noise(), 0.1)
        return self.trade.first_day[self.seen][odd]

    def lifts(self) -> dict[Window, float]:
        """The log of the lift in each window that holds up."""
        while len(self.chosen) < _MOST_WINDOWS and self._freedom >= 10:
            best = next(self._convincing(), None)
            if best is None:
                break
            self._add(best)
        design = np.hstack([self.columns[self.chosen].toarray().T, self.trade.ordinary[self.seen]])
        fitted = np.linalg.lstsq(design, self.trade.index[self.seen], rcond=1e-6)[0]
        return {
            self.windows[row]: float(lift) for row, lift in zip(self.chosen, fitted, strict=False)
        }

    def _convincing(self) -> Iterator[int]:
        """The windows that pass, the one that explains most first."""
        usable = self.sizes > self.least_sizes
        sizes = np.where(usable, self.sizes, np.inf)
        lifts = self.columns @ self.rest / sizes
        # A wide window must stand out among stretches as wide, which slow swings also move.
        noises = np.maximum.accumulate(
            [self._noise(width) for width in range(1, min(self.widths.max(), len(self.rest)) + 1)]
        )
        gains = np.abs(lifts) * np.sqrt(self.sizes.clip(0))
        levels, which = np.unique(self.bars, return_inverse=True)
        bars = stdtrit(self._freedom / 2, ndtr(levels))[which]
        margins = gains / noises.take(self.widths - 1, mode="clip") / bars
        passing = np.flatnonzero((margins > 1) & (np.abs(lifts) > _SMALLEST_LIFT))
        # Of two that explain about as much, the likelier comes first.
        order = np.argsort(-gains[passing] / self.bars[passing] ** 0.25, kind="stable")
        for row in passing[order][:_MOST_TRIES]:
            if self._recurs(row, margins[row]):
                yield row

    def _recurs(self, row: int, margin: float) -> bool:
        """Whether the window's occurrences agree. One storm or one panic makes no event."""
        cells = slice(*self.columns.indptr[row : row + 2])
        order = np.argsort(self.columns.indices[cells])
        periods, shares = self.columns.indices[cells][order], self.columns.data[cells][order]
        window, days = self.windows[row], self.trade.first_day[self.seen][periods]
        apart = max(window.last - window.first, self.trade.days.max())
        occurrence = np.cumsum(np.diff(days, prepend=days[0]) > apart)
        weights = np.bincount(occurrence, shares**2)
        lifts = np.bincount(occurrence, shares * self.rest[periods]) / weights
        lifts = lifts[weights > 0.1 * weights.max()]
        if len(lifts) == 1:
            familiar = window.event in self.named or window.event in _COMMONEST
            near = window.first >= -_BEFORE and window.last <= _AFTER
            seen_whole = (shares @ self.trade.days[self.seen][periods]) >= 0.7 * (
                window.last - window.first + 1
            )
            is_over = days[-1] < self.trade.first_day[self.seen][-3]
            return familiar and near and seen_whole and is_over and margin > _SEEN_ONCE
        return abs(lifts.mean()) * np.sqrt(len(lifts)) > _AGREEMENT * lifts.std(ddof=1)

    def _add(self, row: int) -> None:
        direction = self._unexplained(self.columns[[row]].toarray()[0])
        direction /= np.linalg.norm(direction)
        self.basis = np.column_stack([self.basis, direction])
        self.rest -= direction * (direction @ self.rest)
        self.sizes -= (self.columns @ direction) ** 2
        self.chosen.append(row)
        event = self.windows[row].event
        if event in self.feasts:  # Now that it is known to matter, its other days need less.
            same = np.array([window.event == event for window in self.windows])
            self.bars[same] = np.minimum(self.bars[same], _OF_A_KNOWN_EVENT)
