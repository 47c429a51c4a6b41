"""Some series' trade as a whole, by day or by longer period. Events are looked for in this."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from shelfcast.calendars.windows import Window, coverage
from shelfcast.features.dates import Events
from shelfcast.models.arrays import mean_known, ratio, sum_by
from shelfcast.models.base import Mark, Panel
from shelfcast.models.regressors import fourier, hats

_WEEKS_COMPARED = 9
_NEXT_TO_NOTHING = 0.03
_DAYS_BETWEEN_KNOTS = 45
_PERIODS_BETWEEN_KNOTS = 13
# Events change with the years, so older ones say little.
_MOST_DAYS = 8 * 365


@dataclass(frozen=True)
class Trade:
    first_day: np.ndarray
    """For each day or period, like the other fields."""
    days: np.ndarray
    index: np.ndarray
    """The log of sales against their usual size. NaN where it is unknown."""
    closed: np.ndarray
    """The share of the usual number of series that sold nothing. NaN on a weekly closing day."""
    ordinary: np.ndarray
    """(period, term): what explains sales when no event does."""

    @classmethod
    def of(cls, panel: Panel) -> Self:
        dates = panel.task.dates
        assert dates is not None
        first_day, first, slot = np.unique(
            dates.first_day[: panel.length], return_index=True, return_inverse=True
        )
        days = dates.days[first]
        index = _index(panel, slot)
        if dates.fiscal:
            index -= np.log(days)
        closed = _closed(panel, slot, first_day) if days.max() == 1 else np.full(len(days), np.nan)
        drivers = sum_by(slot, _mean_drivers(panel)) / np.bincount(slot)[:, None]
        recent = first_day >= first_day[-1] - _MOST_DAYS
        ordinary = np.hstack([_level_and_seasons(first_day[recent], days[recent]), drivers[recent]])
        return cls(first_day[recent], days[recent], index[recent], closed[recent], ordinary)

    @classmethod
    def of_totals(cls, day: np.ndarray, sold: np.ndarray) -> Self:
        """From the units sold on each of some days. Nothing sold on those between."""
        first_day = np.arange(day.min(), day.max() + 1)[-_MOST_DAYS:]
        totals = pd.Series(sold).groupby(day).sum().reindex(first_day, fill_value=0).to_numpy()
        index, days = ratio(totals, totals.mean()), np.ones(len(first_day), int)
        logs = np.log(np.where(index > _NEXT_TO_NOTHING, index, np.nan))
        closed = _shortfall(1.0 * ~np.isnan(logs), first_day)
        return cls(first_day, days, logs, closed, _level_and_seasons(first_day, days))

    @property
    def daily(self) -> bool:
        return self.days.max() == 1

    def coverage(self, windows: list[Window], events: Events) -> sparse.csr_array:
        return coverage(windows, events, self.first_day, self.days)


def _index(panel: Panel, slot: np.ndarray) -> np.ndarray:
    y = panel.y.clip(0)
    # Halfway between counting every series alike and every unit alike.
    size = np.sqrt(np.nan_to_num(mean_known(y)))
    selling = panel.known & np.logical_or.accumulate(y > 0, axis=1)
    sold = ratio(np.ones(1), size, 0.0) @ np.nan_to_num(y)
    due = size @ selling
    periods = np.bincount(slot)
    index = ratio(np.bincount(slot, sold), np.bincount(slot, due))
    # A few stores that stay open say little about the others.
    enough = np.bincount(slot, due) > 0.1 * np.median(due) * periods
    whole_days = periods >= 0.9 * np.median(periods)
    return np.log(np.where(enough & whole_days & (index > _NEXT_TO_NOTHING), index, np.nan))


def _closed(panel: Panel, slot: np.ndarray, day: np.ndarray) -> np.ndarray:
    sold = np.bincount(slot, (np.abs(panel.as_sold) > 0).sum(axis=0))
    told = ~np.isnan(panel.as_sold)
    if panel.marks is not None:
        told &= panel.marks != Mark.SHUT
    return _shortfall(ratio(sold, np.bincount(slot, told.sum(axis=0))), day)


def _shortfall(selling: np.ndarray, day: np.ndarray) -> np.ndarray:
    """How far the share of series that sell is below that of the same weekday in nearby weeks."""
    share = pd.Series(selling)
    usual = share.groupby(day % 7).transform(
        lambda same: same.rolling(_WEEKS_COMPARED, min_periods=1, center=True).median()
    )
    trading = usual > 0.2 * usual.median()
    return (1 - share / usual.where(trading)).clip(0).to_numpy()


def _level_and_seasons(first_day: np.ndarray, days: np.ndarray) -> np.ndarray:
    length, elapsed = days.mean(), first_day - first_day[0]
    apart = max(_DAYS_BETWEEN_KNOTS, _PERIODS_BETWEEN_KNOTS * length)
    knots = int(elapsed[-1] / apart) + 2
    terms = [hats(elapsed / max(elapsed[-1], 1) * (knots - 1) / knots, knots)]
    if length == 1:
        terms.append(np.eye(7)[first_day % 7])
    month = (first_day + days // 2).astype("M8[D]").astype("M8[M]")
    if length < 28:
        into_month = first_day + days // 2 - month.astype("M8[D]").astype(int)
        terms.append(fourier(into_month / 31, 3 if length == 1 else 1))
    if length >= 28:
        year = max(round(365 / length), 1)
        terms.append(np.eye(year)[np.arange(len(days)) % year])
    elif elapsed[-1] > 500:
        terms.append(fourier(elapsed / 365.25, 6))
        if length == 1:
            terms.append(np.eye(12)[month.astype(int) % 12])
    return np.hstack(terms)


def _mean_drivers(panel: Panel) -> np.ndarray:
    """(period, driver): how much of each price and known column there was, over all series."""
    means = []
    for name in panel.task.drivers:
        past = np.where(panel.known, panel.ahead[name][:, : panel.length], np.nan)
        if name in panel.task.text:
            means += [
                (past == word).sum(axis=0) / panel.known.sum(axis=0).clip(1)
                for word in panel.words(name, 12)
            ]
        else:
            values = np.log(past) if name in panel.task.prices else past
            means.append(mean_known(values - mean_known(values)[:, None], axis=0))
    return np.nan_to_num(np.array(means).reshape(len(means), panel.length).T)
