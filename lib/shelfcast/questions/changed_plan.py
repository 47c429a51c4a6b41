"""A run's prepared series, with some cells of their plan changed."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.audit.mending import held_near_range
from shelfcast.data.grid import text_code
from shelfcast.data.read import Reader
from shelfcast.data.sales import planned_rows
from shelfcast.data.scopes import numbered
from shelfcast.data.sources import TableLike
from shelfcast.engine.series import SeriesTable
from shelfcast.errors import InputError, count
from shelfcast.models.arrays import codes_in
from shelfcast.models.base import Panel
from shelfcast.models.task import Task
from shelfcast.output.inputs import StoredSeries
from shelfcast.preparing.tally import example_series
from shelfcast.progress import Progress
from shelfcast.session.arrow import from_arrow, to_arrow


@dataclass(frozen=True)
class ChangedPlan:
    panel: Panel
    """The series whose plan differs, as they were."""
    future: dict[str, np.ndarray]
    """(series, step), for each column that the new plan has."""

    @classmethod
    def read(
        cls, plan: TableLike, stored: StoredSeries, reader: Reader, progress: Progress
    ) -> "ChangedPlan":
        """Whatever the plan leaves out stays as the run had it."""
        cells = _cells(plan, stored, reader, progress)
        numbers, columns = cells["series"].to_numpy(), cells.column_names[2:]
        panel = stored.series.only(np.unique(numbers)).collect()
        place = codes_in(panel.ids, numbers), cells["period"].to_numpy() - panel.length
        future, differs = {}, np.zeros(len(panel), bool)
        for name in columns:
            past, old = np.hsplit(panel.ahead[name], [panel.length])
            new = np.full(old.shape, np.nan, np.float32)
            new[place] = cells[name].to_numpy()
            future[name] = np.where(
                np.isnan(new), old, _within_reach(name, new, past, panel.task, progress)
            )
            differs |= ~np.isclose(future[name], old, 1e-6, 0, equal_nan=True).all(axis=1)
        return cls(panel.take(differs), {name: values[differs] for name, values in future.items()})

    def applied(self, series: SeriesTable) -> SeriesTable:
        horizon = self.panel.horizon
        lists = {
            f"new_{name}": pa.array(list(values.astype(float)), pa.list_(pa.float64()))
            for name, values in self.future.items()
        }
        table = from_arrow(series.frame.sparkSession, pa.table({"series": self.panel.ids} | lists))
        frame = series.frame.join(table, "series", "left")
        for name in self.future:
            past, new = F.slice(name, 1, F.size(name) - horizon), F.col(f"new_{name}")
            frame = frame.withColumn(
                name, F.when(new.isNull(), F.col(name)).otherwise(F.concat(past, new))
            )
        return replace(series, frame=frame.drop(*lists))


def _cells(plan: TableLike, stored: StoredSeries, reader: Reader, progress: Progress) -> pa.Table:
    """`series`, `period`, and the plan's columns."""
    task = stored.series.layout.task
    source = reader.beside(stored.timeline).plan(plan, stored.rows, whole=False)
    columns = [name for name in task.drivers if name in source.frame.columns]
    if not columns:
        wanted = ", ".join(task.drivers.values())
        raise InputError(
            f"{source.name} has none of the run's prices and known columns ({wanted})."
        )
    known = stored.series.frame.select("series", *task.groups, F.lit(0).alias("period"))
    rows, _, notes = planned_rows(source, known, reader, stored.timeline)
    if source.unused and not notes:
        notes = [f"The plan has columns that are not read: {', '.join(source.unused)}."]
    for note in notes:
        progress.warn(note)
    rows = numbered(rows, known, list(task.keys))
    _refuse_strangers(rows.join(known, "series", "left_anti"), task, source.name)
    values = [
        (F.max(text_code(name)) if name in task.text else F.avg(name)).alias(name)
        for name in columns
    ]
    cells = to_arrow(rows.groupBy("series", "period").agg(*values))
    if not len(cells):
        raise InputError(f"{source.name} has no row within the live run's horizon.")
    return cells


def _refuse_strangers(rows: DataFrame, task: Task, name: str) -> None:
    if not rows.isEmpty():
        raise InputError(
            f"{name} has a row for {example_series(rows, task.keys)}, which has no forecast. "
            "Check its keys. A launch needs `predict`."
        )


def _within_reach(
    name: str, new: np.ndarray, past: np.ndarray, task: Task, progress: Progress
) -> np.ndarray:
    """The new values, as far as the history can tell their effect."""
    theirs = task.drivers[name]
    if task.ahead[name].constant:
        if task.ahead[name].is_on(new).any():
            progress.warn(f"'{theirs}' never varied in the history, so its effect is left out.")
        return np.full_like(new, task.ahead[name].ordinary)
    if name not in task.prices:
        return new
    if (new <= 0).any():
        raise InputError(f"The plan has a '{theirs}' of zero or less.")
    held = held_near_range(new, past).astype(np.float32)
    if far := (np.abs(held - new) > 0).any(axis=1).sum():
        progress.warn(
            f"'{theirs}' is held near the range of the history, for {count(far, 'series')}."
        )
    return held
