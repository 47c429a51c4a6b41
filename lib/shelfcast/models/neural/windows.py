"""Network inputs: scaled windows of the last values, and tags for the periods to forecast."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from shelfcast.models.arrays import latest_true, mean_known, ratio
from shelfcast.models.base import Panel


def month_energy(month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """A bell curve around each month's middle, a month wide. Leap days move nothing."""
    return _bells(month - 1 + (day - 0.5) / 30.5 - 0.5)


def _bells(position: np.ndarray) -> np.ndarray:
    distance = (position[:, None] - np.arange(12) + 6) % 12 - 6
    return np.exp(-(distance**2) / 2)


@dataclass(frozen=True)
class Encoding:
    """How a network sees a panel. It is fixed at training, and saved with the weights."""

    window: int
    span: int
    """The periods of training. They set the scale of time and of each series."""
    week_of_month: bool
    words: dict[str, list[float]]
    """For each known column of text, the codes that get a tag."""
    sizes: dict[str, float]
    """For each price and known number, its deviation within series."""

    @classmethod
    def of(cls, sample: Panel, window: int, week_of_month: bool) -> "Encoding":
        words, sizes = {}, {}
        for name in sample.task.drivers:
            past = driver_values(sample, name)[:, : sample.length]
            if name in sample.task.text:
                words[name] = sample.words(name, most=30).tolist()
            else:
                moves = (past - mean_known(past)[:, None]).ravel()
                sizes[name] = float(np.nan_to_num(np.sqrt(mean_known(moves**2)))) or 1.0
        return cls(window, sample.length, week_of_month, words, sizes)

    def calendar(self, panel: Panel, yearly: bool = True) -> np.ndarray:
        """(period, tag). Daily data gets time since the start, the weekday and month energy."""
        calendar = panel.calendar
        tags = [calendar["elapsed"].to_numpy()[:, None] / self.span - 0.5]
        hot = {"hour": 24, "weekday": 7} | ({"week_of_month": 5} if self.week_of_month else {})
        tags += [np.eye(n)[calendar[name] % n] for name, n in hot.items() if name in calendar]
        if yearly and "day" in calendar:
            tags.append(month_energy(calendar["month"].to_numpy(), calendar["day"].to_numpy()))
        elif yearly and "year_phase" in calendar:
            tags.append(_bells(calendar["year_phase"].to_numpy() * 12))
        seasons = [each for each in panel.task.seasons if yearly or each < panel.task.spans.year]
        tags += [_phase_tags(calendar, season, panel.task.seasons[0]) for season in seasons]
        return np.hstack([*tags, calendar.filter(regex="^events$").to_numpy()], dtype=np.float32)


def _phase_tags(calendar: pd.DataFrame, season: int, shortest: int) -> np.ndarray:
    """For numbered periods, which have a place in their seasons and no date."""
    if f"phase_{season}" not in calendar:
        return np.zeros((len(calendar), 0))
    phase = calendar[f"phase_{season}"].to_numpy()
    if season <= 24:
        return np.eye(season)[phase]
    if season % shortest == 0 and 1 < season // shortest <= 24:
        return np.eye(season // shortest)[phase // shortest]
    return _bells(phase * 12 / season)


def driver_values(panel: Panel, name: str) -> np.ndarray:
    return np.log(panel.ahead[name]) if name in panel.task.prices else panel.ahead[name]


class Batch(NamedTuple):
    window: np.ndarray
    """(example, lag), oldest first."""
    tags: np.ndarray
    """(example, period, tag)"""
    target: np.ndarray
    """(example, period), NaN where unknown."""


class Windows:
    """A scaled panel, from which examples are cut as they are needed."""

    def __init__(self, panel: Panel, encoding: Encoding) -> None:
        self.encoding, self.length = encoding, panel.length
        self.centre, self.scale = self._scalers(panel.y)
        self.values = ((panel.y - self.centre) / self.scale).astype(np.float32)
        latest = latest_true(panel.known)
        self.filled = np.nan_to_num(np.take_along_axis(self.values, latest, axis=1))
        self.floor = np.where(panel.signed[:, None], -np.inf, -self.centre / self.scale)
        self.shared = encoding.calendar(panel)
        self.text = {name: panel.ahead[name] for name in encoding.words}
        self.numbers = []
        for name, size in encoding.sizes.items():
            values = driver_values(panel, name)
            usual = self._scalers(values[:, : panel.length])[0]
            self.numbers.append(np.nan_to_num((values - usual) / size).clip(-10, 10))

    def _scalers(self, past: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation over the training part, or over all of a series newer than it."""
        span = self.encoding.span
        established = (~np.isnan(past[:, :span])).sum(axis=1) >= min(self.encoding.window, span)
        part = np.where(established[:, None] & (np.arange(past.shape[1]) >= span), np.nan, past)
        centre = mean_known(part)[:, None]
        deviation = np.sqrt(mean_known((part - centre) ** 2))[:, None]
        return centre, np.where(deviation > 0, deviation, np.fmax(np.abs(centre), 1))

    def cut(self, series: np.ndarray, first: np.ndarray, back: int, ahead: int) -> Batch:
        """The window before `first`, with tags and targets from `back` before to `ahead` after."""
        rows = series[:, None]
        lags = first[:, None] + np.arange(-self.encoding.window, 0)
        periods = first[:, None] + np.arange(-back, ahead)
        seen = (periods >= 0) & (periods < self.length)
        target = np.where(seen, self.values[rows, periods.clip(0, self.length - 1)], np.nan)
        periods = periods.clip(0, len(self.shared) - 1)
        tags = [self.shared[periods], *(each[rows, periods][..., None] for each in self.numbers)]
        for name, values in self.text.items():
            tags.append(values[rows, periods][..., None] == np.array(self.encoding.words[name]))
        window = np.where(lags >= 0, self.filled[rows, lags.clip(0)], 0)
        return Batch(window, np.concatenate(tags, axis=-1, dtype=np.float32), target)


def pool(panel: Panel, owners: np.ndarray) -> tuple[Panel, np.ndarray, np.ndarray]:
    """The sum of each owner's series, each series' row in that panel, and its share of the sum."""
    vocabulary, member = np.unique(owners, return_inverse=True)

    def summed(values: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(vocabulary), *values.shape[1:]))
        np.add.at(sums, member, np.nan_to_num(values))
        return sums

    recent = mean_known(np.abs(panel.y[:, -panel.task.spans.long :]))
    size = np.where(np.isnan(recent), mean_known(np.abs(panel.y)), recent)
    share = ratio(size, summed(size)[member], 0.0)[:, None]

    def covered(values: np.ndarray) -> np.ndarray:
        return summed(share * ~np.isnan(values))

    # Where some stores are unknown, the others stand for the whole.
    y = ratio(summed(panel.y), covered(panel.y))
    ahead = {
        name: values[np.unique(member, return_index=True)[1]]
        if name in panel.task.text
        else ratio(summed(share * values), covered(values))
        for name, values in panel.ahead.items()
    }
    return Panel(panel.task, vocabulary, y, ahead=ahead), member, share
