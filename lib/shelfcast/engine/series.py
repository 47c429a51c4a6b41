"""Series as the rows of a Spark frame, and how such rows are read as a Panel."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.data.block import flat
from shelfcast.data.frames import with_numbers
from shelfcast.engine.packing import right_aligned, run_columns, unpack_features
from shelfcast.models.base import Mark, Model, Panel
from shelfcast.models.task import Task
from shelfcast.session.arrow import to_arrow

_SMALLEST_SAMPLE = 20


@dataclass(frozen=True)
class Layout:
    """What the rows hold."""

    task: Task
    length: int
    """The periods of the history."""
    planned: bool = False
    """Whether there is a plan."""
    store: str | None = None
    closures: Mapping[int, np.ndarray] = field(default_factory=dict)
    """Periods by store code."""
    drivers: tuple[str, ...] = ()
    relative_prices: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    """The history features."""
    done: Mapping[str, str] = field(default_factory=dict)
    """The models whose forecasts are there, by label, with the prefix of their columns."""

    def serving(self, models: Iterable[Model]) -> Self:
        """Only the inputs that these models need."""
        models = list(models)
        layout = self
        # Beside a model that has run already, the others must tell where they are blind.
        if not self.done and not any(model.uses_ahead for model in models):
            prices = tuple(name for name in self.drivers if name in self.task.prices)
            layout = replace(layout, drivers=prices)  # For the revenue.
        if not any(model.uses_relative_prices for model in models):
            layout = replace(layout, relative_prices=())
        if not any(model.uses_history for model in models):
            layout = replace(layout, history=())
        return layout

    @property
    def columns(self) -> list[str]:
        columns = ["series", "groups", "in_plan", "y", *self.drivers]
        if self.relative_prices:
            columns.append("relative_prices")
        if self.history:
            columns.append("history")
        for prefix in self.done.values():
            columns += run_columns(prefix)
        return columns

    @property
    def end(self) -> int:
        return self.length + self.task.horizon

    @property
    def cells(self) -> int:
        """The numbers in a Panel for each series."""
        return self.end * (2 + len(self.drivers) + len(self.relative_prices) + len(self.history))

    def panel(self, rows: pa.Table) -> Panel:
        counts = pc.list_value_length(rows["y"]).to_numpy()
        y = right_aligned(flat(rows["y"]), counts, self.end)[:, : self.length]
        ahead = {
            name: right_aligned(flat(rows[name]).astype(np.float32), counts, self.end)
            for name in self.drivers
        }
        if self.relative_prices:
            ahead |= unpack_features(rows["relative_prices"], self.relative_prices, self.end)
        history = {}
        if self.history:
            history = unpack_features(rows["history"], self.history, self.length)
        codes = flat(rows["groups"]).reshape(len(rows), len(self.task.groups))
        groups = dict(zip(self.task.groups, codes.T, strict=True))
        marks = self._closed(groups[self.store]) if self.store and self.closures else None
        planned = rows["in_plan"].to_numpy() if self.planned else None
        return Panel(
            self.task, rows["series"].to_numpy(), y, groups, ahead, history, marks, planned
        )

    def _closed(self, stores: np.ndarray) -> np.ndarray:
        marks = np.zeros((len(stores), self.length), np.int8)
        for store in self.closures.keys() & set(stores.tolist()):
            marks[np.ix_(stores == store, self.closures[store])] = Mark.CLOSURE
        return marks


@dataclass(frozen=True)
class SeriesTable:
    """`series` is a hash of the keys, so its lowest values are a fair sample."""

    frame: DataFrame
    layout: Layout
    count: int
    """For a sample, roughly."""
    below: int = 2**63
    """Every `series` is under this."""

    def sample(self, size: int) -> Self:
        """About `size` whole series, the same however the data is partitioned."""
        size = max(size, _SMALLEST_SAMPLE)
        if self.count <= size + _SMALLEST_SAMPLE:  # So the others are never none by chance.
            return self
        below = int((self.below + 2**63) * size / self.count) - 2**63
        frame = self.frame.where(F.col("series") < below)
        return replace(self, frame=frame, count=size, below=below)

    def besides(self, sample: "SeriesTable") -> Self | None:
        """The series that a sample of these lacks, if there are any."""
        if sample.below == self.below:
            return None
        frame = self.frame.where(F.col("series") >= sample.below)
        return replace(self, frame=frame, count=self.count - sample.count)

    def only(self, numbers: np.ndarray) -> Self:
        """The series that have these numbers."""
        return replace(self, frame=with_numbers(self.frame, numbers), count=len(numbers))

    def serving(self, models: Iterable[Model]) -> Self:
        return replace(self, layout=self.layout.serving(models))

    def joined(self, added: DataFrame, layout: Layout) -> Self:
        """With more columns, which `layout` describes."""
        return replace(self, frame=self.frame.join(added, "series", "left"), layout=layout)

    def collect(self) -> Panel:
        rows = to_arrow(self.frame.select(self.layout.columns))
        return self.layout.panel(rows.sort_by("series"))
