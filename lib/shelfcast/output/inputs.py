"""The output's own copy of a run's history and plan, so that later commands need no other file."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from shelfcast.config import Config
from shelfcast.data.frames import union_padded
from shelfcast.data.read import Reader
from shelfcast.data.sales import Sales
from shelfcast.data.sources import TableLike
from shelfcast.data.timeline import Timeline
from shelfcast.engine.series import SeriesTable
from shelfcast.errors import InputError
from shelfcast.output.encoding import decode, encode
from shelfcast.output.store import Store, of_run
from shelfcast.preparing.inputs import Inputs
from shelfcast.preparing.prepare import Prepared
from shelfcast.session.arrow import from_arrow
from shelfcast.session.differences import hash_of

_TABLE = "inputs"
# Delta keeps a deleted copy for a week, which is seldom more commits than this.
_MOST_VERSIONS_BACK = 60


def write_inputs(store: Store, run_id: str, prepared: Prepared) -> None:
    """The checked rows with one more that describes them, and then a row per prepared series."""
    inputs, series = prepared.inputs, prepared.series
    sales = inputs.sales
    # Only whether two rows have the same time matters from here on.
    rows = sales.rows.withColumn("time", hash_of(F.col("time")))
    stored_names = [_stored_name(name, rows) for name in rows.columns]
    described = {
        "sales": {key: value for key, value in vars(sales).items() if key != "rows"},
        "calendar": inputs.calendar,
        "dates": inputs.dates,
        "layout": series.layout,
        "series": series.count,
        "columns": dict(zip(rows.columns, stored_names, strict=True)),
    }
    described["sales"] |= {"dated_ahead": [], "warnings": ()}
    text, arrays = encode(described)
    description = from_arrow(store.spark, pa.table({"description": [text], "arrays": [arrays]}))
    both = union_padded(rows.toDF(*stored_names), description)
    kept = [*prepared.task.groups, *series.layout.columns]
    grid = series.frame.select(*(F.col(name).alias(f"grid_{name}") for name in kept))
    store.write_run(_TABLE, [both, grid], run_id)


def _stored_name(name: str, rows: DataFrame) -> str:
    """A column keeps one type in the table, whichever run wrote it."""
    is_text = isinstance(rows.schema[name].dataType, StringType)
    return f"{name}_text" if name.startswith("known") and is_text else name


def recall_inputs(
    store: Store, run_id: str, reader: Reader, config: Config, plan: TableLike | None
) -> Inputs | None:
    """A run's own history, with its own plan or with `plan`. None if the output has no copy."""
    if (found := _read(store, run_id)) is None:
        return None
    inputs = _inputs(*found)
    return inputs if plan is None else inputs.with_plan(reader, config, plan)


@dataclass(frozen=True)
class StoredSeries:
    """A run's series as its models saw them."""

    series: SeriesTable
    timeline: Timeline
    rows: DataFrame
    """The checked rows, whose columns show the types that a plan must have."""


def recall_series(store: Store, run_id: str) -> StoredSeries:
    if (found := _read(store, run_id)) is None:
        raise InputError(f"The output no longer has the inputs of run {run_id}. Run again.")
    own, described = found
    layout, sales = described["layout"], _inputs(own, described).sales
    names = [*layout.task.groups, *layout.columns]
    grid = own.where("grid_series IS NOT NULL")
    grid = grid.select(*(F.col(f"grid_{name}").alias(name) for name in names))
    periods = F.sequence(F.lit(layout.end) - F.size("y"), F.lit(layout.end - 1))
    series = SeriesTable(grid.withColumn("period", periods), layout, described["series"])
    return StoredSeries(series, sales.timeline, sales.rows)


def _read(store: Store, run_id: str) -> tuple[DataFrame, dict[str, Any]] | None:
    table = store.find(_TABLE)
    if table is None:
        return None
    own = of_run(table, run_id)
    found = own.where("description IS NOT NULL").select("description", "arrays").collect()
    return (own, decode(found[0].description, bytes(found[0].arrays))) if found else None


def _inputs(own: DataFrame, described: dict[str, Any]) -> Inputs:
    columns = [F.col(stored).alias(name) for name, stored in described["columns"].items()]
    rows = own.where("period IS NOT NULL").select(columns)
    return Inputs(Sales(rows, **described["sales"]), described["calendar"], described["dates"])


def bring_back_inputs(store: Store, run_id: str) -> None:
    """Restore a run's copy from Delta's earlier versions, if they still have it."""
    if store.find(_TABLE) is None:
        return
    latest = store.version(_TABLE)
    with suppress(Exception):  # Its files have been vacuumed, or its version is too old to read.
        for version in range(latest, max(latest - _MOST_VERSIONS_BACK, -1), -1):
            rows = of_run(store.read(_TABLE, version), run_id)
            if not rows.isEmpty():
                if version < latest:
                    store.write_run(_TABLE, rows.drop("run_id"), run_id)
                return
