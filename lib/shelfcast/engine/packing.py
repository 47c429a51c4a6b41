"""Between Spark and NumPy. In Spark a series is one row, with all its values in each column.

Values that only Python reads are kept as NumPy's bytes, which Spark moves without decoding them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shelfcast.combine.outcomes import PER_MODEL, Outcomes
from shelfcast.data.block import flat
from shelfcast.models.base import Mark, Model, Panel, Task
from shelfcast.planning.zeros import runs_of

_STEP_FIELDS = ("point", "mean", "spread", "actual", "naive")
_SERIES_FIELDS = {"adi": pa.float64(), "cv2": pa.float64(), "stage": pa.int8()}
_SERIES_FIELDS |= {"zero_runs": pa.list_(pa.int32()), "on_shelf": pa.list_(pa.float64())}
_WHOLE_FIELDS = {"status": np.int8, "demand_class": np.int8, "signed": bool, "whole": bool}


@dataclass(frozen=True)
class Layout:
    """How to read packed series as a Panel."""

    task: Task
    length: int
    ahead: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    planned: bool = False
    closures: Mapping[int, np.ndarray] = field(default_factory=dict)
    """Periods by store code."""

    def serving(self, models: Iterable[Model]) -> "Layout":
        """Only the columns that these models need."""
        models = list(models)
        if any(model.uses_features for model in models):
            return self
        raw = self.without_features()
        return raw if any(model.uses_ahead for model in models) else replace(raw, ahead=())

    def without_features(self) -> "Layout":
        return replace(self, ahead=tuple(self.task.config.input.ahead_columns), history=())

    @property
    def columns(self) -> list[str]:
        return ["series", "groups", "in_plan", "period", "y", *self.ahead, *self.history]

    @property
    def cells(self) -> int:
        """The numbers held for one series."""
        return (self.length + self.task.config.horizon) * (len(self.columns) - 3)

    def panel(self, table: pa.Table) -> Panel:
        table = table.sort_by("series")
        width = self.length + self.task.config.horizon
        rows = np.repeat(np.arange(len(table)), pc.list_value_length(table["period"]).to_numpy())
        place = rows * width + flat(table["period"])

        def dense(values: np.ndarray) -> np.ndarray:
            cells = np.full(len(table) * width, np.nan, values.dtype)
            cells[place] = values
            return cells.reshape(len(table), width)

        def feature(name: str) -> np.ndarray:
            if name in self.task.config.input.ahead_columns:
                return dense(flat(table[name]).astype(np.float32))
            return dense(from_bytes(table[name], np.float32))

        names = self.task.config.input.group_columns
        groups = dict(
            zip(names, flat(table["groups"]).reshape(len(table), len(names)).T, strict=True)
        )
        return Panel(
            self.task,
            table["series"].to_numpy(),
            dense(flat(table["y"]))[:, : self.length],
            groups,
            {name: feature(name) for name in self.ahead},
            {name: feature(name)[:, : self.length] for name in self.history},
            self._marks(groups[str(self.task.config.store_column)]) if self.closures else None,
            table["in_plan"].to_numpy() if self.planned else None,
        )

    def _marks(self, stores: np.ndarray) -> np.ndarray:
        marks = np.zeros((len(stores), self.length), np.int8)
        for store in self.closures.keys() & set(stores.tolist()):
            marks[np.ix_(stores == store, self.closures[store])] = Mark.CLOSURE
        return marks


def zero_runs(panel: Panel) -> pa.Array:
    """For each series, a flat list of the mark, the start and the end of each marked run."""
    marks = np.zeros((len(panel), 1)) if panel.marks is None else panel.marks
    found = np.vstack(
        [
            np.insert(np.column_stack(runs_of(marks == mark)), 1, mark, axis=1)
            for mark in set(Mark) - {Mark.NONE}
        ]
    )
    found = found[np.lexsort(found.T[[2, 0]])]
    offsets = 3 * np.searchsorted(found[:, 0], np.arange(len(panel) + 1))
    return pa.ListArray.from_arrays(offsets.astype(np.int32), found[:, 1:].ravel().astype(np.int32))


def to_bytes(values: np.ndarray, offsets: np.ndarray) -> pa.Array:
    """A row of bytes for the values between each offset and the next."""
    buffers = (offsets * values.itemsize).astype(np.int32), np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, *map(pa.py_buffer, buffers)])


def from_bytes(rows: pa.ChunkedArray | pa.Array, kind: type) -> np.ndarray:
    return np.frombuffer(b"".join(rows.to_pylist()), kind)


def outcome_schema(models: Iterable[int], described: bool) -> pa.Schema:
    """The columns that `run_models` gives for these models, and perhaps those of `describe`."""
    columns = {"series": pa.int64()}
    if described:
        shared = [each.name for each in fields(Outcomes) if each.name not in PER_MODEL]
        columns |= dict.fromkeys(shared, pa.binary()) | _SERIES_FIELDS
    for index in models:
        columns |= {f"{name}_{index}": pa.binary() for name in PER_MODEL}
        columns |= {f"reason_{index}": pa.string(), f"seconds_{index}": pa.float64()}
    return pa.schema(columns)


def _kind(column: str) -> type:
    return _WHOLE_FIELDS.get(column.rstrip("_0123456789"), np.float64)


def to_table(columns: Mapping[str, Any], schema: pa.Schema) -> pa.Table:
    def array(column: pa.Field) -> pa.Array:
        values = columns[column.name]
        if column.type != pa.binary():
            return pa.array(values, column.type, from_pandas=True)
        offsets = np.arange(len(values) + 1) * values[0].size
        return to_bytes(values.astype(_kind(column.name)).ravel(), offsets)

    return pa.table([array(column) for column in schema], schema=schema)


def to_outcomes(table: pa.Table | pa.RecordBatch, models: int, origins: int) -> Outcomes:
    def values(name: str, column: str) -> np.ndarray:
        shape = (len(table), origins, -1) if name in _STEP_FIELDS else (len(table), origins)
        return from_bytes(table[column], _kind(name)).reshape(shape)

    def whole(name: str) -> np.ndarray:
        if name not in PER_MODEL:
            return values(name, name)
        return np.stack([values(name, f"{name}_{index}") for index in range(models)], axis=1)

    return Outcomes(**{each.name: whole(each.name) for each in fields(Outcomes)})
