"""Guessing each column's role from a sample of rows."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.calendars.country import likeliest_country
from shelfcast.calendars.trade import Trade
from shelfcast.data import periods
from shelfcast.data.dates import Ambiguous
from shelfcast.data.fiscal import fiscal_periods
from shelfcast.data.total_lines import LABELS
from shelfcast.errors import InputError
from shelfcast.starter.columns import Column, combined, named

_TIMES = r"date ds\b day\b week wk hour period time month quarter year t\b"
_TARGETS = (
    r"units quantity qty demand orders sold sales volume turnover target y\b value revenue amount"
)
_PRICES = "price"
_STORES = "store shop outlet branch cent location warehouse site"
_ITEMS = r"item sku product article stock.code meal brand part series"
_LABELS = rf"{_STORES} {_ITEMS} id\b code number no\b dept categ region"
_KNOWN = "promo deal feat display discount campaign event holiday snap advert mailer email offer"
_RESULTS = "revenue amount total profit margin cost sales turnover customer transaction visit"
_HORIZONS = {"hour": 48, "day": 28, "business_day": 20, "week": 8, "quarter": 4, "year": 3}


@dataclass
class Guess:
    input: dict[str, Any] = field(default_factory=dict)
    rest: dict[str, Any] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    """What was unsure, by setting."""


def guess(sample: pd.DataFrame) -> Guess:
    return _Guesser(_without_total_lines(sample)).guess()


def _without_total_lines(sample: pd.DataFrame) -> pd.DataFrame:
    """No role is known yet, so they are rows with such a label and a blank beside it."""
    first = sample.iloc[:, :4]
    gappy = first[first.isna().any(axis=1)].astype(str)
    labels = gappy.apply(lambda cells: cells.str.lower().str.endswith(LABELS))
    return sample.drop(gappy.index[labels.any(axis=1)])


class _Guesser:
    def __init__(self, sample: pd.DataFrame) -> None:
        self.rows, self.found = len(sample), Guess()
        self.free = {
            str(name): Column(values) for name, values in sample.items() if values.notna().any()
        }
        """The columns with no role yet."""
        self.all = dict(self.free)

    def guess(self) -> Guess:
        given = self.found.input
        across = [name for name in self.free if Column(pd.Series([name])).times]
        if len(across) >= 6 and (headers := Column(pd.Series(across))).times and not self._times():
            self.free = {name: column for name, column in self.free.items() if name not in across}
            time, target, wide = "date" if headers.dated else "period", "units", "periods"
            keys = self._unique_with([]) or [*self.free][:1]
            given |= {"wide": wide, "keys": self._take(keys), "time": time, "target": target}
            self._attributes(keys)
            self._periods(headers, time, summed=False)
        else:
            self._long()
        return self.found

    def _take(self, names: list[str]) -> list[str]:
        for name in names:
            self.free.pop(name, None)
        return names

    def _times(self) -> list[str]:
        """Columns of dates, then those of numbers that are named like periods."""
        called = named(self.free, _TIMES)
        found = [
            name
            for name, column in self.free.items()
            if (name in called or column.numbers is None) and len(column) > 1 and column.times
        ]
        found = [name for name in found if self.free[name].dated or name in called]
        return sorted(found, key=lambda name: (not self.free[name].dated, -len(self.free[name])))

    def _long(self) -> None:
        given, doubts = self.found.input, self.found.doubts
        if not (times := self._times()):
            raise InputError("No column holds dates, or is named like a period such as `week`.")
        time = self._take(times)[0]
        if others := [name for name in times[1:] if self.all[name].dated]:
            doubts["time"] = f"it could also be {' or '.join(others)}"
        numeric = [name for name, column in self.free.items() if column.numbers is not None]
        amounts = [name for name in numeric if name not in named(numeric, _PRICES)]
        targets = [name for name in named(amounts, _TARGETS) if not named([name], r"id\b")]
        if len(self.all[time]) == self.rows and len(amounts) > 2 and not targets:
            given |= {"wide": "series", "keys": ["series"], "time": time, "target": "units"}
            return self._periods(self.all[time], time, summed=False)
        if not amounts:
            raise InputError("No column holds numbers to forecast.")
        (target,) = self._take(targets[:1] or amounts[-1:])
        if others := [name for name in targets or amounts if name != target][:3]:
            doubts["target"] = f"it could also be {' or '.join(others)}"
        keys, summed = self._keys(time)
        given |= {"keys": keys, "time": time, "target": target}
        self._prices(target)
        self._attributes(keys)
        self._known(target, summed)
        self._gaps(keys, time, target, summed)
        self._holidays(self.all[time], self.all[target])
        return self._periods(self.all[time], time, summed)

    def _unique_with(self, fixed: list[str]) -> list[str] | None:
        """The fewest columns of labels that, with `fixed`, tell all rows apart."""
        liked = named(self.free, _LABELS)
        labels = liked + [n for n, c in self.free.items() if c.numbers is None and n not in liked]
        labels = [name for name in labels if not fixed or len(self.free[name]) < self.rows / 2]
        labels = [name for name in labels if self.free[name].codes.min() >= 0][:10]
        for size in range(not fixed, 4):
            for names in combinations(labels, size):
                columns = [self.all[name] for name in [*fixed, *names]]
                enough = np.prod([float(len(column)) for column in columns]) >= 0.98 * self.rows
                if enough and combined(columns, self.rows).max() + 1 >= 0.98 * self.rows:
                    return list(names)
        return None

    def _keys(self, time: str) -> tuple[list[str], bool]:
        """The keys, and whether rows are transactions that must be summed."""
        clocks = {text.partition(":")[2][:2] for text in self.all[time].texts}
        keys = None if len(clocks) > 1 else self._unique_with([time])
        if keys is None:
            self.found.doubts["keys"] = "the rows look like transactions, summed to these keys"
            return self._take([*named(self.free, _STORES)[:1], *named(self.free, _ITEMS)[:1]]), True
        stores = named(keys, _STORES)
        return self._take(
            sorted(keys, key=lambda name: (name not in stores, len(self.all[name])))
        ), False

    def _gives_away(self, name: str, target: str) -> bool:
        values, sales = self.all[name].numbers, self.all[target].numbers
        assert sales is not None
        if named([name], _RESULTS):
            return True
        if values is None:
            return False
        follows = (
            len(self.all[name]) > 10 and pd.Series(values).corr(pd.Series(sales), "spearman") > 0.8
        )
        return bool(
            follows or ((sales == 0).any() and np.mean((values > 0) == (sales > 0)) > 0.999)
        )

    def _prices(self, target: str) -> None:
        prices = [name for name in named(self.free, _PRICES) if self.free[name].numbers is not None]
        prices = [name for name in prices if not self._gives_away(name, target)]
        bases = named(prices, "base list regular full shelf")
        paid = [name for name in prices if name not in bases] or bases
        roles = zip(("price", "base_price"), dict.fromkeys([*paid[:1], *bases[:1]]), strict=False)
        self.found.input |= {role: self._take([name])[0] for role, name in roles}

    def _attributes(self, keys: list[str]) -> None:
        series = combined((self.all[key] for key in keys), self.rows)
        fixed = [
            name
            for name, column in self.free.items()
            if 1 < len(column) <= series.max() / 2
            and pd.unique(series * (len(column) + 1) + column.codes + 1).size == series.max() + 1
        ]
        if fixed:
            first = named(fixed, r"categ cat\b dept depart family class group")
            self.found.input["attributes"] = self._take([*dict.fromkeys([*first, *fixed])])

    def _known(self, target: str, summed: bool) -> None:
        flags = [n for n, c in self.free.items() if len(c) <= 2 and c.numbers is not None]
        if stock := named(flags, "in.stock available availability"):
            self.found.input["in_stock"] = self._take(stock[:1])[0]
        known = [name for name in named(self.free, _KNOWN) if not self._gives_away(name, target)]
        if known and not summed:
            self.found.input["known"] = self._take(known)
        if self.free:
            unused = ", ".join([*self.free][:8])
            self.found.doubts["known"] = f"these other columns are not used: {unused}"

    def _gaps(self, keys: list[str], time: str, target: str, summed: bool) -> None:
        sales = self.all[target].numbers
        assert sales is not None
        ranks = pd.Series(self.all[time].ranks)
        firsts = ranks.groupby(combined((self.all[key] for key in keys), self.rows)).min()
        cells = (len(self.all[time]) - firsts).sum()  # None is absent before a launch.
        if not summed and self.rows < 0.99 * cells:
            # Sales that are never near zero did not fall to zero in the rows that are absent.
            unknown = np.nanquantile(sales, 0.1) > 3 or (sales == 0).any()
            self.found.input["gaps"] = "unknown" if unknown else "zero"
            self.found.doubts["gaps"] = "some rows are absent: `zero` if none sold, else `unknown`"

    def _holidays(self, time: Column, target: Column) -> None:
        days, sold = time.days, target.numbers
        if days is None or sold is None:
            return
        told = (time.codes >= 0) & ~np.isnan(sold)
        if not told.any() or np.median(np.diff(np.unique(days))) > 1:
            return
        first, last = pd.to_datetime([days.min(), days.max()], unit="D").year
        trade = Trade.of_totals(days[time.codes[told]], sold[told])
        if country := likeliest_country(trade, range(first, last + 1)):
            self.found.rest["features"] = {"holidays": [country]}
            self.found.doubts["features"] = f"the public holidays of {country} fit the sales best"

    def _periods(self, column: Column, name: str, summed: bool) -> None:
        found = self.found
        if isinstance(column.times, Ambiguous):
            found.input["date_format"] = None
            found.doubts["date_format"] = (
                f"set it to '{column.times.formats[0]}' or '{column.times.formats[1]}'"
            )
            frequency = "month"
        elif not column.dated:
            frequency = next((unit for unit in periods.SEASONS if named([name], unit)), "")
            found.rest["season"] = list(periods.SEASONS.get(frequency, (1,)))
            found.doubts["season"] = "the periods are numbers, so their season is a guess"
        else:
            frequency = _frequency(column)
            if summed or not frequency:
                found.rest["frequency"] = frequency = (
                    "day" if frequency in ("", "hour") else frequency
                )
        found.rest = {"horizon": _HORIZONS.get(frequency, 12)} | found.rest


def _frequency(column: Column) -> str:
    assert isinstance(column.times, list)
    if len(column) > 2 * len(column.times):
        return "hour"
    stamps = np.array(column.times, "M8[s]")
    if any(
        fiscal_periods(stamps + np.timedelta64(days, "D"), np.ones(len(stamps))) for days in (0, 1)
    ):
        return "month"
    try:
        name = periods.infer(stamps).name
    except InputError:
        return ""
    return name if name in (*_HORIZONS, "month") else "month"
