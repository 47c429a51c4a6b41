"""What must hold before a forecast goes live. Each check returns what it saw that is wrong."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.audit.spellings import plain
from shelfcast.config import Config
from shelfcast.data.frames import column
from shelfcast.data.grid import unpacked
from shelfcast.data.sales import shrinkage
from shelfcast.data.timeline import Timeline
from shelfcast.output.live import Live
from shelfcast.output.store import of_run
from shelfcast.preparing.prepare import Prepared
from shelfcast.session.arrow import to_arrow

_COMPARED = 8


@dataclass(frozen=True)
class Previous:
    """The live run, when this one would replace it."""

    live: Live
    forecasts: DataFrame
    series: DataFrame
    record: dict[str, Any]
    """Its row of `runs`."""


@dataclass(frozen=True)
class Gate:
    prepared: Prepared
    previous: Previous | None
    warn: Callable[[str], None]

    @property
    def config(self) -> Config:
        return self.prepared.config

    @property
    def timeline(self) -> Timeline:
        return self.prepared.timeline

    @property
    def week(self) -> int:
        return self.prepared.task.spans.week

    def faults(self, forecasts: DataFrame) -> list[str]:
        return self.history_faults() + self._forecast_faults(forecasts)

    def history_faults(self) -> list[str]:
        faults = [
            *self.prepared.audited.faults,
            *_last_period_faults(self._totals, self.timeline, self.week),
            *self._dropped_stores(),
            *self._shrunk_history(),
        ]
        silent = list(self._silent_stores())
        if self.config.input.gaps == "zero":
            return faults + silent
        if silent:  # Their absent rows are unknown, so no zeros are learned or published.
            self.warn(" ".join(silent))
        return faults

    def _forecast_faults(self, forecasts: DataFrame) -> list[str]:
        totals, sales = self._by_period(forecasts), self._totals["sales"]
        expected = self.prepared.series.count * self.config.horizon
        if totals["sound"].sum() != expected or totals["rows"].sum() != expected:
            return [
                f"Only {totals['sound'].sum():,} of {expected:,} forecasts are there and finite."
            ]
        # A planned promotion may multiply sales.
        leeway = 10 if self.config.input.ahead_columns else 4
        soon = totals["mean"].iloc[: self.prepared.task.spans.short]
        faults = list(
            _against_sales(soon.mean(), sales.to_numpy(), leeway, self.timeline, self.week)
        )
        if self.previous:
            faults += _against_last_run(
                totals, self._by_period(self.previous.forecasts), sales, leeway
            )
        return faults

    def _by_period(self, forecasts: DataFrame) -> pd.DataFrame:
        values = [
            name
            for name in ("forecast", "mean", *self.config.quantile_columns)
            if name in forecasts.columns
        ]
        finite = F.forall(F.array(*values), lambda value: F.abs(value) < float("inf"))
        totals = forecasts.groupBy(column(self.config.input.time).alias("time")).agg(
            F.count("*").alias("rows"),
            F.count_if(finite).alias("sound"),
            F.sum("mean").alias("mean"),
        )
        table = to_arrow(totals)
        stamps = self.timeline.clock.stamps(table["time"].combine_chunks(), "time")
        return table.drop("time").to_pandas().set_index(self.timeline.index(stamps)).sort_index()

    @cached_property
    def _totals(self) -> pd.DataFrame:
        """By period, over the last long season and a little more."""
        timeline = self.timeline
        since = timeline.origin - timeline.seasons[-1] - (_COMPARED + 1) * self.week
        totals = (
            unpacked(self.prepared.series.frame, [], "y", "lines")
            .where(F.col("period").between(since, timeline.origin))
            .groupBy("period")
            .agg(
                F.sum("lines").alias("rows"),
                F.count_if(F.col("lines") > 0).alias("present"),
                F.sum(F.nanvl(F.abs("y"), F.lit(0.0))).alias("sales"),
            )
        )
        return to_arrow(totals).to_pandas().set_index("period").sort_index().fillna(0)

    @cached_property
    def _stores(self) -> tuple[str, DataFrame]:
        """The user's name for the store, and the series with a `store`."""
        key = str(self.config.store_column)
        return self.config.input.key_columns[key], self.prepared.series.frame.withColumn(
            "store", F.col(key)
        )

    def _trading(self, previous: Previous) -> DataFrame:
        """How many series of each store had a row at the live run's origin."""
        was = of_run(previous.series, previous.live.run_id)
        origin = previous.forecasts.select("origin")
        there = was.join(origin.limit(1), F.col("last_seen") >= F.col("origin"))
        return there.groupBy(column(self._stores[0]).alias("store")).count()

    def _shrunk_history(self) -> Iterator[str]:
        if self.previous and self.previous.record.get("frequency") == self.timeline.periods.name:
            before = json.loads(self.previous.record["counts"])["periods"]
            if fault := shrinkage(self.prepared.inputs.sales, before):
                yield f"Compared with the live run, {fault}."

    def _dropped_stores(self) -> Iterator[str]:
        if self.previous and len(self.config.input.keys) > 1:
            name, series = self._stores
            trading = self._trading(self.previous).where("count >= 3")
            gone = trading.join(series.select("store"), "store", "anti").orderBy("store").take(1000)
            stores = series.select("store").distinct().collect() if gone else []
            respelt = {plain(str(row.store)) for row in stores}
            for row in [row for row in gone if plain(str(row.store)) not in respelt][:5]:
                yield f"{name} {row.store} was in the live run, and now has no rows at all."

    def _silent_stores(self) -> Iterator[str]:
        if len(self.config.input.keys) < 2:
            return
        (name, series), origin = self._stores, self.timeline.origin
        stores = series.groupBy("store").agg(F.max("last_seen").alias("last_seen"))
        if self.previous:
            stores = stores.join(self._trading(self.previous), "store", "semi")
        else:
            long_gone = self.prepared.task.spans.recent
            stores = stores.where(F.col("last_seen") >= origin - long_gone)
        quiet = stores.where(F.col("last_seen") < origin).orderBy("store").limit(1000)
        suspects = series.drop("last_seen").join(F.broadcast(quiet), "store")
        cells = unpacked(suspects, ["store", "last_seen"], "lines")
        span = _COMPARED * self.week
        recent = cells.where(
            F.col("period").between(F.col("last_seen") - span + 1, F.col("last_seen"))
        )
        present = recent.groupBy("store", "period").agg(
            F.count_if(F.col("lines") > 0).alias("present")
        )
        found = to_arrow(present).to_pandas().sort_values(["store", "period"])
        vanished = [
            f"{name} {store} has no rows after {self.timeline.name(own['period'].max())}."
            for store, own in found.groupby("store")
            if _is_missed(own.set_index("period")["present"], self.timeline, self.week)
        ]
        yield from vanished[:5]
        if len(vanished) > 5:
            yield f"So it is with {len(vanished) - 5} more."


def _is_missed(present: pd.Series, timeline: Timeline, cycle: int) -> bool:
    """Whether a store's silence since its last row is more than its habits explain."""
    last = present.index.max()
    fewest = present.groupby(present.index % cycle).min()
    silent = np.arange(last + 1, timeline.length) % cycle
    return len(present) >= 3 * cycle and fewest.reindex(silent).fillna(0).sum() >= 3


def _last_period_faults(totals: pd.DataFrame, timeline: Timeline, cycle: int) -> Iterator[str]:
    origin, year = timeline.origin, timeline.seasons[-1]
    like = totals.reindex(origin - cycle * np.arange(1, _COMPARED + 1)).dropna()
    yield from _after_a_long_gap(totals, timeline)
    if len(like) < 3:
        return
    # The same time a year ago shows whether a lull is a holiday's.
    then = totals.reindex(origin - year + np.arange(-1, 2) if year > cycle else []).dropna()
    last, earlier = totals.loc[origin], totals.drop(origin)
    when = f"The last {timeline.periods.name}, {timeline.name(origin)},"
    # Sales swing more than rows do, and in a few series they may swing as they like.
    shares = {"present": 0.7, "rows": 0.7, "sales": 0.55 if like["present"].median() >= 10 else 0}
    nouns = {"present": "series with rows", "rows": "rows", "sales": "units sold"}
    for what, share in shares.items():
        usual, lowest = like[what].median(), min([like[what].quantile(0.2), *then[what]])
        noise = 1.5 * (like[what] - usual).abs().median()
        if last[what] < share * lowest and usual - last[what] > max(4 * noise, 1.5):
            found = f"{last[what]:,.0f} {nouns[what]}, against a usual {usual:,.0f}"
            yield f"{when} looks half loaded: {found}."
            return
    if last["present"] >= 3 and last["sales"] > 20 * (most := earlier["sales"].max()) > 0:
        yield f"{when} has {last['sales']:,.0f} units sold, and no recent one has over {most:,.0f}."


def _after_a_long_gap(totals: pd.DataFrame, timeline: Timeline) -> Iterator[str]:
    """A whole load with a mistyped date puts the origin far ahead, with nothing before it."""
    with_rows = totals.index[totals["rows"] > 0]
    if len(with_rows) < _COMPARED:
        return
    *earlier, gap = np.diff(with_rows)
    if gap > 2 * max(earlier) and (not timeline.dated or gap * timeline.periods.days >= 20):
        last, before = (timeline.name(period) for period in (with_rows[-1], with_rows[-2]))
        yield f"No row is dated between {before} and {last}. Is the later date mistyped?"


def _against_sales(
    forecast: float, sales: np.ndarray, leeway: float, timeline: Timeline, cycle: int
) -> Iterator[str]:
    recent = sales[-_COMPARED * cycle :]
    if len(sales) < _COMPARED or not sales.any():
        return
    steady = recent[-1] > 0.5 * recent.max()
    if forecast > leeway * sales.max() or (steady and 0 <= forecast < sales.min() / leeway / 5):
        yield (
            f"The forecast comes to {forecast:,.0f} a {timeline.periods.name}, and recent sales "
            f"to {recent.mean():,.0f}."
        )


def _against_last_run(
    totals: pd.DataFrame, before: pd.DataFrame, sales: pd.Series, leeway: float
) -> Iterator[str]:
    """A change in the forecast for the same periods, which sales since then do not explain."""
    shared = totals.index.intersection(before.index)
    now, then = totals["mean"][shared].sum(), before["mean"][shared].sum()
    if now <= 0 or then <= 0:
        return
    old_origin = before.index[0] - 1
    since, until = sales[sales.index > old_origin], sales[sales.index <= old_origin].tail(_COMPARED)
    moves = [1.0, *(since / until.mean() if until.any() else [])]
    if not min(moves) / leeway < now / then < max(moves) * leeway:
        yield f"For the same periods, the forecast is {now:,.0f} and the live run's {then:,.0f}."
