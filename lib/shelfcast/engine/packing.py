"""Between Spark and NumPy. In Spark a series is one row, with an array for each of its columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shelfcast.combine.outcomes import PER_MODEL, Outcomes
from shelfcast.models.base import Model, Panel, Task

_STEP_FIELDS = ("point", "mean", "spread", "actual", "naive")
_SERIES_FIELDS = {"adi": pa.float64(), "cv2": pa.float64()}
_WHOLE_FIELDS = {"status": np.int8, "demand_class": np.int8, "signed": bool, "whole": bool}


@dataclass(frozen=True)
class Layout:
    """How to read packed series as a Panel."""

    task: Task
    length: int
    ahead: tuple[str, ...] = ()
    history: tuple[str, ...] = ()

    def serving(self, models: Iterable[Model]) -> "Layout":
        """Only the columns that these models need."""
        models = list(models)
        if any(model.uses_features for model in models):
            return self
        raw = self.task.config.input.ahead_columns if any(m.uses_ahead for m in models) else ()
        return Layout(self.task, self.length, tuple(raw))

    @property
    def columns(self) -> list[str]:
        return ["series", "groups", "period", "y", *self.ahead, *self.history]

    @property
    def cells(self) -> int:
        """The numbers held for one series."""
        return (self.length + self.task.config.horizon) * (len(self.columns) - 2)

    def panel(self, table: pa.Table) -> Panel:
        table = table.sort_by("series")
        width = self.length + self.task.config.horizon
        rows = np.repeat(np.arange(len(table)), pc.list_value_length(table["period"]).to_numpy())
        place = rows * width + flat(table["period"])

        def dense(name: str, kind: type = np.float32) -> np.ndarray:
            values: np.ndarray = np.full(len(table) * width, np.nan, kind)
            values[place] = flat(table[name])
            return values.reshape(len(table), width)

        names = self.task.config.input.group_columns
        groups = flat(table["groups"]).reshape(len(table), len(names)).T
        return Panel(
            self.task,
            table["series"].to_numpy(),
            dense("y", np.float64)[:, : self.length],
            dict(zip(names, groups, strict=True)),
            {name: dense(name) for name in self.ahead},
            {name: dense(name)[:, : self.length] for name in self.history},
        )


def flat(lists: pa.ChunkedArray | pa.Array) -> np.ndarray:
    return pc.list_flatten(lists).to_numpy(zero_copy_only=False)


def outcome_schema(models: Iterable[int], described: bool) -> pa.Schema:
    """The columns that `run_models` gives for these models, and perhaps those of `describe`."""

    def kind(name: str) -> pa.DataType:
        return pa.list_(pa.from_numpy_dtype(_WHOLE_FIELDS.get(name, np.float64)))

    columns = {"series": pa.int64()}
    if described:
        shared = [field.name for field in fields(Outcomes) if field.name not in PER_MODEL]
        columns |= {name: kind(name) for name in shared} | _SERIES_FIELDS
    for index in models:
        columns |= {f"{name}_{index}": kind(name) for name in PER_MODEL}
        columns |= {f"reason_{index}": pa.string(), f"seconds_{index}": pa.float64()}
    return pa.schema(columns)


def to_table(columns: Mapping[str, np.ndarray], schema: pa.Schema) -> pa.Table:
    def array(values: np.ndarray, kind: pa.DataType) -> pa.Array:
        if not pa.types.is_list(kind):
            return pa.array(values, kind, from_pandas=True)
        offsets = np.arange(len(values) + 1, dtype=np.int32) * values[0].size
        return pa.ListArray.from_arrays(offsets, pa.array(values.ravel()).cast(kind.value_type))

    return pa.table([array(columns[field.name], field.type) for field in schema], schema=schema)


def to_outcomes(table: pa.Table | pa.RecordBatch, models: int, origins: int) -> Outcomes:
    def values(name: str, column: str) -> np.ndarray:
        shape = (len(table), origins, -1) if name in _STEP_FIELDS else (len(table), origins)
        return flat(table[column]).reshape(shape)

    def field(name: str) -> np.ndarray:
        if name not in PER_MODEL:
            return values(name, name)
        return np.stack([values(name, f"{name}_{index}") for index in range(models)], axis=1)

    return Outcomes(**{each.name: field(each.name) for each in fields(Outcomes)})
