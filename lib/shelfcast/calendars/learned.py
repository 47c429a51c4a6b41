"""What a sample shows of its calendar up to a cut-off, and putting that to use on any series."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from shelfcast.calendars import closures, rules
from shelfcast.calendars.closures import ClosingDay, ShutFlag
from shelfcast.calendars.country import likeliest_country
from shelfcast.calendars.search import Search
from shelfcast.calendars.trade import Trade
from shelfcast.calendars.windows import Window, coverage
from shelfcast.features.dates import Dates, Events
from shelfcast.models.base import Mark, Panel
from shelfcast.models.lifts import Lifts
from shelfcast.planning.zeros import screened

PERIOD_LENGTH = "the length of the period"
_EASTER_WEEKS = [Window("Easter", first, first + 6) for first in (-20, -13, -6, 1)]
_FEWEST_PERIODS = 20
# The series that events are looked for in.
_MOST_CELLS = 3_000_000


@dataclass(frozen=True)
class ShopCalendar:
    """That of all series, or of one region's."""

    windows: list[Window] = field(default_factory=list)
    lifts: list[float] = field(default_factory=list)
    """The log of the lift in each window."""
    closing_days: list[ClosingDay] = field(default_factory=list)
    country: str | None = None
    """The one whose holidays were found to fit, where none were named."""

    @classmethod
    def learn(cls, sample: Panel, named: Events) -> Self:
        """From a screened sample."""
        dates = sample.task.dates
        assert dates is not None
        trade = Trade.of(sample.take(slice(max(_MOST_CELLS // sample.length, 1))))
        if (~np.isnan(trade.index)).sum() < _FEWEST_PERIODS or trade.days.min() > 45:
            return cls()
        feasts, country = rules.feasts(dates.years), None
        plain = rules.plain_days(dates.years) if trade.daily else {}
        if trade.daily and not dates.holidays_named:
            country = likeliest_country(trade, dates.years)
        if country:
            named = rules.country_holidays(country, dates.years) | named
        closing = closures.closing_days(trade, named, feasts, plain)
        # The few that stay open are measured against all, which is no lift of their own.
        shut = trade.coverage([day.window for day in closing], plain | feasts | named).sum(axis=0)
        trade = replace(trade, index=np.where(shut > 0, np.nan, trade.index))
        search = Search(trade, named, feasts, plain)
        lifts = search.lifts()
        # A storm bends the fitted season, and the days around it then seem to stand out.
        if lifts and (odd := np.isin(trade.first_day, search.odd_days())).any():
            trade = replace(trade, index=np.where(odd, np.nan, trade.index))
            lifts = Search(trade, named, feasts, plain).lifts()
        return cls(list(lifts), list(lifts.values()), closing, country)

    def covered(self, windows: list[Window], dates: Dates, named: Events) -> np.ndarray:
        """(window, period)"""
        if not windows:
            return np.zeros((0, len(dates.days)))
        events = rules.feasts(dates.years) | named
        if self.country:
            events = rules.country_holidays(self.country, dates.years) | events
        if any(window.event not in events for window in windows):
            events = rules.plain_days(dates.years) | events
        return coverage(windows, events, dates.first_day, dates.days).toarray()


@dataclass(frozen=True)
class LearnedCalendar:
    shut_flags: list[ShutFlag] = field(default_factory=list)
    everywhere: ShopCalendar = field(default_factory=ShopCalendar)
    by_region: dict[str, ShopCalendar] = field(default_factory=dict)
    """By the region's code. One that the sample lacked has the calendar of all."""

    @classmethod
    def learn(cls, sample: Panel) -> Self:
        """From a sample as of a cut-off, before it is screened."""
        flags, dates = closures.shut_flags(sample), sample.task.dates
        if dates is None:
            return cls(flags)
        sample = screened(cls(flags).applied(sample))
        by_region = {}
        for code, rows, named in _regions(sample):
            if code and rows.any():
                by_region[code] = ShopCalendar.learn(sample.take(rows), named)
        return cls(flags, ShopCalendar.learn(sample, dates.events), by_region)

    def applied(self, panel: Panel) -> Panel:
        """The panel with its events' lifts, and with the periods marked in which it is shut."""
        shut = np.zeros((len(panel), panel.length + panel.horizon), bool)
        for flag in self.shut_flags:
            if flag.column in panel.ahead:
                shut |= closures.flagged(panel, flag)
        if panel.task.dates is not None:
            shut |= self._closed(panel, panel.task.dates)
            panel = replace(panel, lifts=self._lifts(panel, panel.task.dates))
        if not shut.any():
            return panel
        was_shut = shut[:, : panel.length] & (panel.y == 0)
        marks = np.where(was_shut, Mark.SHUT, Mark.NONE if panel.marks is None else panel.marks)
        return replace(panel, marks=marks.astype(np.int8), shut=shut[:, panel.length :])

    def _closed(self, panel: Panel, dates: Dates) -> np.ndarray:
        closed = np.zeros((len(panel), panel.length + panel.horizon), bool)
        for code, rows, named in _regions(panel):
            own = self.by_region.get(code, self.everywhere)
            if not own.closing_days or not rows.any():
                continue
            shares = np.array([day.share for day in own.closing_days])
            covered = own.covered([day.window for day in own.closing_days], dates, named) > 0
            # A store that opens on lesser holidays may still close when all do.
            for kind in (shares > 0.9, shares <= 0.9):
                if kind.any():
                    periods = covered[kind].any(axis=0)[: closed.shape[1]]
                    closing = closures.closes_then(panel.take(rows), periods, shares[kind].mean())
                    closed[rows] |= closing[:, None] & periods
        return closed

    def _lifts(self, panel: Panel, dates: Dates) -> Lifts:
        regions = _regions(panel)
        tables: dict[str, np.ndarray] = {}
        for row, (code, _, named) in enumerate(regions):
            own = self.by_region.get(code, self.everywhere)
            covered = own.covered(own.windows, dates, named)
            for window, lift, shares in zip(own.windows, own.lifts, covered, strict=True):
                blank = np.zeros((len(regions), len(shares)), np.float32)
                tables.setdefault(window.event, blank)[row] += lift * shares
        if dates.fiscal:
            lengths = np.log(dates.days * panel.task.seasons[0] / 364)
            tables[PERIOD_LENGTH] = np.tile(lengths, (len(regions), 1)).astype(np.float32)
        weeks = coverage(_EASTER_WEEKS, rules.easters(dates.years), dates.first_day, dates.days)
        return Lifts(tables, dates.regions, weeks.toarray().T)


def _regions(panel: Panel) -> list[tuple[str, np.ndarray, Events]]:
    """Each region's code, series and named events. With no regions there is one, with no code."""
    dates = panel.task.dates
    assert dates is not None
    if dates.regions is None:
        return [("", np.ones(len(panel), bool), dates.events)]
    regions = dates.regions
    return [
        (str(code), panel.groups[regions.column] == code, holidays | dates.events)
        for code, holidays in zip(regions.codes, regions.holidays, strict=True)
    ]
