"""The regression's terms. They come in families, and each family belongs to one part of demand."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from shelfcast.features.rivals import RIVALS
from shelfcast.models.arrays import mean_known, ratio
from shelfcast.models.base import Panel
from shelfcast.models.regressors import fourier, hats

BASELINE, SEASON, EVENTS, PRICE = "baseline", "season", "events", "price"

_MOST_WORDS, _MOST_EVENTS, _MOST_BY_WEEKDAY = 12, 20, 5
# Of the trend, this share goes on over the horizon.
_TREND_KEPT = 0.5
# In deviations: how far a known number is followed.
_FURTHEST = 3.0
# In a year or two, much of the season passes for a drifting level.
_YEARLY_ROOM = 2.0


class Family(NamedTuple):
    part: str
    """BASELINE, SEASON, EVENTS, PRICE, RIVALS, or our name for a known column."""
    name: str
    columns: np.ndarray | list[np.ndarray]
    """A (period, term) matrix if all series share them. Otherwise a (series, period) for each."""
    deviation: float
    """A first guess at the size of a coefficient."""
    mean: float = 0.0
    room: float = 1.0
    """What a variance that is learned for it is multiplied by."""
    usual: np.ndarray | float = 0.0
    """For a family of one term: its value in each series' ordinary periods."""

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.columns) if isinstance(self.columns, list) else self.columns.shape[1]


@dataclass(frozen=True)
class Design:
    shared: np.ndarray
    """(period, term)"""
    own: np.ndarray
    """(term, series, period)"""

    def effect(self, coefficients: np.ndarray) -> np.ndarray:
        """(series, period): the log of what the terms multiply demand by."""
        of_shared, of_own = np.hsplit(coefficients, [self.shared.shape[1]])
        return of_shared @ self.shared.T + np.einsum("kit,ik->it", self.own, of_own)


@dataclass(frozen=True)
class Guesses:
    """For each term: what is expected of it before any sales are seen."""

    mean: np.ndarray
    variance: np.ndarray
    family: np.ndarray
    room: np.ndarray
    part: np.ndarray

    def sensible(self, coefficients: np.ndarray) -> np.ndarray:
        """The coefficients, such that a price cut never lowers demand, nor lifts a rival's."""
        coefficients = np.where(self.part == RIVALS, coefficients.clip(0), coefficients)
        if not (self.part == PRICE).any():
            return coefficients
        price, *others = np.flatnonzero(self.part == PRICE)
        coefficients[:, price] = coefficients[:, price].clip(max=0)
        against = coefficients[:, others].clip(0)
        allowed = ratio(-coefficients[:, price], against.sum(axis=1), 1.0).clip(max=1)
        coefficients[:, others] -= against * (1 - allowed[:, None])
        return coefficients


@dataclass(frozen=True)
class Terms:
    """Which terms a fit has."""

    parts: tuple[str, ...]
    has_a_year: bool
    has_easter: bool
    words: dict[str, np.ndarray]
    """The codes of each known column of text."""
    flags: tuple[str, ...]
    """The known columns from 0 to 1."""
    opening: tuple[str, ...]
    """Those of them that say how much of the period the shop is open."""
    deviations: dict[str, float]
    """Those of the other known numbers, within series."""
    lifted: tuple[str, ...]
    """The events that have a usual lift."""
    named: tuple[str, ...]
    """The calendar's columns for the events that the config names."""

    @classmethod
    def of(cls, sample: Panel, parts: tuple[str, ...]) -> Self:
        task, words, flags, deviations = sample.task, {}, [], {}
        for name in task.known if "known" in parts else ():
            past = sample.ahead[name][:, : sample.length]
            if name in task.text:
                words[name] = sample.words(name, _MOST_WORDS)
            elif not ((past < 0) | (past > 1)).any():
                flags.append(name)
            else:
                variance = mean_known(_centred(past, sample.length).ravel() ** 2)
                deviations[name] = float(np.sqrt(variance)) or 1.0
        opening = [name for name in flags if name in task.ahead and task.ahead[name].means_open]
        named = sample.calendar.iloc[: sample.length].filter(like="event_").sum()
        has_a_year = 0 < 0.8 * task.spans.year <= sample.length
        return cls(
            parts=parts,
            has_a_year=has_a_year,
            has_easter=has_a_year and len(sample.lifts.easter_weeks) > 0,
            words=words,
            flags=tuple(flags),
            opening=tuple(opening),
            deviations=deviations,
            lifted=tuple(sample.lifts.by_event),
            named=tuple(named[named > 0].nlargest(_MOST_EVENTS).index),
        )

    def families(self, panel: Panel) -> list[Family]:
        """Those that all series share come first."""
        found = [_trend(panel)]
        if SEASON in self.parts:
            found += [*_weekly(panel), *_monthly(panel.calendar)]
            found += _yearly(panel) if self.has_a_year else []
        if EVENTS in self.parts:
            counts = panel.calendar.reindex(columns=self.named, fill_value=0)
            found.append(Family(EVENTS, "named events", counts.to_numpy(float), 0.05))
            if self.has_easter:
                weeks = panel.lifts.easter_weeks[: len(counts)]
                found.append(Family(EVENTS, "weeks around Easter", weeks, 0.07))
            lifts = [panel.lift([event]) for event in self.lifted]
            found.append(Family(EVENTS, "lifts", lifts, 0.6, mean=1.0))
        if PRICE in self.parts:
            found += _prices(panel)
        found += self._known(panel)
        return [family for family in found if family.count]

    def _known(self, panel: Panel) -> Iterator[Family]:
        for name, words in self.words.items():
            values = panel.ahead[name]
            yield Family(name, name, [values == word for word in words], 0.15)
            yield Family(name, f"around {name}", _around(np.nan_to_num(values) != 0), 0.05)
        for name in self.flags:
            values = np.nan_to_num(panel.ahead[name])
            if name in self.opening:
                yield Family(name, name, [np.log(values.clip(0.05))], 0.6)
            else:
                yield Family(name, name, [values], 0.4)
            yield Family(name, f"around {name}", _around(values), 0.07)
            few = len(self.flags) <= _MOST_BY_WEEKDAY
            if "weekday" in panel.calendar and few and name not in self.opening:
                days = np.eye(7)[:, panel.calendar["weekday"]]
                yield Family(name, f"{name} by weekday", [values * day for day in days], 0.05)
        for name, deviation in self.deviations.items():
            scaled = _centred(panel.ahead[name], panel.length) / deviation
            yield Family(name, name, [scaled.clip(-_FURTHEST, _FURTHEST)], 0.015)

    def design(self, panel: Panel, start: int) -> Design:
        """From period `start` through the horizon."""
        shared, own = [], []
        for family in self.families(panel):
            if isinstance(family.columns, list):
                own += [values[:, start:] for values in family.columns]
            else:
                shared.append(family.columns[start:])
        shape = len(own), len(panel), len(shared[0])
        return Design(np.hstack(shared, dtype=np.float32), np.array(own, np.float32).reshape(shape))

    def guesses(self, sample: Panel) -> Guesses:
        families = self.families(sample.take(slice(1)))
        family = np.repeat(np.arange(len(families)), [each.count for each in families])
        means = np.array([each.mean for each in families])
        deviations = np.array([each.deviation for each in families])
        rooms = np.array([each.room for each in families])
        parts = np.array([each.part for each in families])
        return Guesses(means[family], deviations[family] ** 2, family, rooms[family], parts[family])


def _trend(panel: Panel) -> Family:
    steps = np.arange(panel.length + panel.horizon) - panel.length + 1
    year = panel.task.spans.year or max(panel.task.spans.long, 52)
    years = np.where(steps > 0, _TREND_KEPT * steps, steps) / year
    return Family(BASELINE, "trend", years[:, None], 0.05)


def _weekly(panel: Panel) -> Iterator[Family]:
    """The day and the week. For numbered periods, every season but a year."""
    calendar, shortest = panel.calendar, panel.task.seasons[0]
    if "hour" in calendar:
        hours, weekend = np.eye(24)[calendar["hour"]], calendar[["weekday"]].to_numpy() >= 5
        yield Family(SEASON, "hour", hours, 0.5)
        yield Family(SEASON, "hour at weekends", hours * weekend, 0.15)
    if "weekday" in calendar:
        yield Family(SEASON, "weekday", np.eye(7)[calendar["weekday"]], 0.2)
    for season in panel.task.seasons:
        is_dated = panel.task.dates is not None and season in (5, 7, 24, 168, 261, 365)
        if season == 1 or season == panel.task.spans.year or is_dated:
            continue
        phase = calendar["elapsed"].to_numpy() % season
        if season <= 24:
            yield Family(SEASON, f"season {season}", np.eye(season)[phase], 0.3)
        else:
            turns = max(min(season // shortest + 3, 24), 10)
            yield Family(SEASON, f"season {season}", fourier(phase / season, turns), 0.05)


def _monthly(calendar: pd.DataFrame) -> Iterator[Family]:
    if "hour" in calendar:
        return
    if "day" in calendar:
        yield Family(
            SEASON, "day of month", fourier((calendar["day"].to_numpy() - 1) / 31, 5), 0.02
        )
    elif "week_of_month" in calendar and "year_phase" in calendar:
        yield Family(
            SEASON, "day of month", fourier(12 * calendar["year_phase"].to_numpy(), 2), 0.02
        )


def _yearly(panel: Panel) -> Iterator[Family]:
    """Smooth waves, and a knot for each week or longer period, for what they cannot follow."""
    calendar, year = panel.calendar, panel.task.spans.year
    by_date = "year_phase" in calendar and year >= 52
    phase = calendar["year_phase"].to_numpy() if by_date else calendar["elapsed"].to_numpy() / year
    yield Family(SEASON, "year", fourier(phase, 2), 0.1, room=_YEARLY_ROOM)
    if year >= 52:
        yield Family(SEASON, "months", fourier(phase, 6, first=3), 0.03, room=_YEARLY_ROOM)
    yield Family(
        SEASON,
        "knots",
        hats(phase % 1, min(year, 52)),
        0.04 if year >= 52 else 0.07,
        room=_YEARLY_ROOM,
    )


def _prices(panel: Panel) -> Iterator[Family]:
    """The price itself comes first."""
    for name in panel.task.prices:
        logs = _centred(np.log(panel.ahead[name]), panel.length)
        regular = _regular(panel, logs)
        yield Family(PRICE, name, [logs], 1.0, usual=regular)
        yield Family(PRICE, f"last {name}", _around(logs)[:1], 0.2, usual=regular)
    for name, values in panel.ahead.items():
        if name.endswith("store_impact_now"):
            logs = _centred(np.log1p(values.clip(-0.9)), panel.length)
            yield Family(PRICE, name, [logs], 0.3)
        elif name == RIVALS:
            logs = np.nan_to_num(values)
            yield Family(RIVALS, name, [logs], 0.5, mean=1.0, usual=_regular(panel, logs))


def _regular(panel: Panel, logs: np.ndarray) -> np.ndarray:
    """The upper quartile of the recent ones."""
    recent = logs[:, : panel.length][:, -panel.task.spans.level :]
    return np.quantile(recent, 0.75, axis=1, keepdims=True, method="higher")


def _centred(values: np.ndarray, length: int) -> np.ndarray:
    """Less each series' mean over the history. A blank counts as that mean."""
    return np.nan_to_num(values - mean_known(values[:, :length])[:, None])


def _around(values: np.ndarray) -> list[np.ndarray]:
    """The values of the period before, and of the period after."""
    padded = np.pad(values, ((0, 0), (1, 1)), mode="edge")
    return [padded[:, :-2], padded[:, 2:]]
