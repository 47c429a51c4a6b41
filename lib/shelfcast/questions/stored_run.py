"""One run's tables, and sums over its series."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from shelfcast.config import Config
from shelfcast.data.timeline import Timeline
from shelfcast.explaining.parts import part_names
from shelfcast.features.rivals import RIVALS
from shelfcast.output.distributions import DETAILS, Details, stored_series
from shelfcast.output.fits import RunPeriods, read_periods
from shelfcast.output.past_runs import config_of, find_run
from shelfcast.output.runs import records
from shelfcast.output.store import Store, of_run
from shelfcast.output.subject import subject
from shelfcast.questions.selection import Selection
from shelfcast.session.arrow import to_arrow

_LINES = ("mean", "revenue", "last_year", "override")


@dataclass(frozen=True)
class Sums:
    """Over some series. Arrays are by step, and NaN where no series has a value."""

    series: int
    mean: np.ndarray
    revenue: np.ndarray
    last_year: np.ndarray
    parts: dict[str, np.ndarray]
    """By the user's names, from the baseline on. They add up to the mean."""
    backtest: np.ndarray
    """(fold, step)"""


@dataclass
class StoredRun:
    store: Store
    record: dict[str, Any]
    """Its row of `runs`."""
    known_periods: RunPeriods | None = field(default=None, compare=False)
    tables: dict[str, DataFrame | None] = field(default_factory=dict, compare=False)
    """Those that have been opened, with every run's rows."""

    @classmethod
    def find(cls, store: Store, run_id: str | None = None) -> Self:
        """By default the live run."""
        record = find_run(store, run_id)
        return cls(store, record, read_periods(store, record["run_id"]))

    @property
    def id(self) -> str:
        return self.record["run_id"]

    @cached_property
    def config(self) -> Config:
        return config_of(self.record)

    @cached_property
    def periods(self) -> RunPeriods:
        return self.known_periods or read_periods(self.store, self.id)

    @property
    def timeline(self) -> Timeline:
        return self.periods.timeline

    @cached_property
    def names(self) -> list[str]:
        """Of every period."""
        return self.timeline.names()

    def table(self, name: str) -> DataFrame | None:
        if name not in self.tables:
            self.tables[name] = self.store.find(name)
        found = self.tables[name]
        return None if found is None else of_run(found, self.id).drop("run_id")

    def required(self, name: str) -> DataFrame:
        found = self.table(name)
        assert found is not None
        return found

    @cached_property
    def series(self) -> DataFrame:
        """A row for each, with our columns and those of `distributions`."""
        return stored_series(self.required("distributions"), self.config.input)

    @cached_property
    def earlier(self) -> list[Self]:
        """The published runs that it can be compared with. The one that it replaced is first."""
        mine, found = subject(json.loads(self.record["config"]), self.record["frequency"]), []
        for record in records(self.store.read("runs").where("outcome = 'published'")):
            is_before = record["started"] < self.record["started"] and record.get("fit")
            if is_before and record["origin"] in self.names:
                same = subject(json.loads(record["config"]), record["frequency"]) == mine
                if same and record["run_id"] != self.id.partition("~")[0]:
                    found.append(type(self)(self.store, record, None, self.tables))
        found = [run for run in found if self.periods_since(run) >= 0]
        return sorted(found, key=lambda run: run.id != self.record.get("replaced"))

    @property
    def previous(self) -> Self | None:
        """The last published run, if it forecast some of the same periods."""
        return next((run for run in self.earlier[:1] if self.shared_steps(run) > 0), None)

    def periods_since(self, earlier: "StoredRun") -> int:
        return self.timeline.origin - self.names.index(earlier.record["origin"])

    def shared_steps(self, earlier: "StoredRun") -> int:
        return min(earlier.config.horizon - self.periods_since(earlier), self.config.horizon)

    def on_our_steps(self, earlier: "StoredRun", values: np.ndarray) -> np.ndarray:
        """An earlier run's values by step, for the periods that both forecast."""
        return values[..., self.periods_since(earlier) :][..., : self.shared_steps(earlier)]

    @cached_property
    def part_titles(self) -> list[str]:
        """For the stored parts. A known column that has one of our names gains an underscore."""
        given = self.config.input
        ours = {"baseline", "season", "events", "price", "rivals", "override", "mean"}
        titles = {
            key: f"{name}_" if name in ours else name for key, name in given.known_columns.items()
        }
        titles[RIVALS] = "rivals"
        return [titles.get(name, name) for name in part_names(given.known_columns)]

    def parts(self, mean: np.ndarray, override: np.ndarray, stored: np.ndarray) -> dict[str, Any]:
        """From the stored ones, which are on the last axis but one."""
        parts = dict(zip(self.part_titles, np.moveaxis(stored, -2, 0), strict=True))
        if not self.config.input.price:
            del parts["rivals"]
        if self.config.overrides:
            parts["override"] = override
        return {"baseline": mean - sum(parts.values())} | parts

    def sums(self, selection: Selection) -> Sums | None:
        """None if the run has no such series."""
        known = self.config.input.group_columns.items()
        if not {(name, selection.given.group_columns[name]) for name in selection.values} <= known:
            return None
        rows = self.series.where(selection.test).select(*DETAILS)
        if selection.is_series:
            batches = list(_batch_sums(iter(to_arrow(rows).to_batches())))
        else:
            batches = to_arrow(
                rows.mapInArrow(_batch_sums, "series long, sums binary")
            ).to_batches()
        partial = [row for batch in batches for row in batch.to_pylist()]
        if not partial:
            return None
        numbers = sum_known(np.array([np.frombuffer(row["sums"]) for row in partial]))
        return self.as_sums(sum(row["series"] for row in partial), numbers)

    def as_sums(self, series: int, numbers: np.ndarray) -> Sums:
        """From a row of `flattened`, or from the sum of several."""
        mean, revenue, last_year, override, *rest = numbers.reshape(-1, self.config.horizon)
        parts, backtest = np.split(np.array(rest), [len(self.part_titles)])
        return Sums(series, mean, revenue, last_year, self.parts(mean, override, parts), backtest)


def flattened(rows: pa.Table | pa.RecordBatch) -> np.ndarray:
    """For rows of `distributions`, all the numbers that can be summed over series."""
    details = Details.unpacked(rows)
    lines = np.stack([getattr(details, name) for name in _LINES], axis=1)
    return np.hstack([lines, details.parts, details.backtest]).reshape(len(rows), -1)


def sum_known(values: np.ndarray) -> np.ndarray:
    """The sum of the rows, which is NaN only where all of them are."""
    return np.where(np.isnan(values).all(axis=0), np.nan, np.nansum(values, axis=0))


def _batch_sums(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        yield pa.record_batch(
            {"series": [len(batch)], "sums": [sum_known(flattened(batch)).tobytes()]}
        )
