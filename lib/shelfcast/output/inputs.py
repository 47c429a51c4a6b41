"""The output's own copy of a run's history and plan, so that later commands need no other file."""

from contextlib import suppress

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from shelfcast.config import Config
from shelfcast.data.frames import from_arrow, union_padded
from shelfcast.data.read import Reader
from shelfcast.data.sales import Sales
from shelfcast.data.sources import TableLike
from shelfcast.data.timeline import Timeline
from shelfcast.errors import InputError
from shelfcast.output.encoding import decode, encode
from shelfcast.output.store import Store, of_run
from shelfcast.preparing.inputs import Inputs
from shelfcast.session.differences import hash_of

_TABLE = "inputs"
# Delta keeps a deleted copy for a week, which is seldom more commits than this.
_MOST_VERSIONS_BACK = 60


def write_inputs(store: Store, run_id: str, inputs: Inputs) -> None:
    """The checked rows, and one more row that describes them."""
    sales = inputs.sales
    # Only whether two rows have the same time matters from here on.
    rows = sales.rows.withColumn("time", hash_of(F.col("time")))
    stored_names = [_stored_name(name, rows) for name in rows.columns]
    described = {
        "sales": {key: value for key, value in vars(sales).items() if key != "rows"},
        "calendar": inputs.calendar,
        "dates": inputs.dates,
        "columns": dict(zip(rows.columns, stored_names, strict=True)),
    }
    described["sales"] |= {"dated_ahead": [], "warnings": ()}
    text, arrays = encode(described)
    description = from_arrow(store.spark, pa.table({"description": [text], "arrays": [arrays]}))
    both = union_padded(rows.toDF(*stored_names), description)
    store.write_run(_TABLE, both, run_id)


def _stored_name(name: str, rows: DataFrame) -> str:
    """A column keeps one type in the table, whichever run wrote it."""
    is_text = isinstance(rows.schema[name].dataType, StringType)
    return f"{name}_text" if name.startswith("known") and is_text else name


def recall_inputs(
    store: Store, run_id: str, reader: Reader, config: Config, plan: TableLike | None
) -> Inputs | None:
    """A run's own history, with its own plan or with `plan`. None if the output has no copy."""
    inputs = _read_inputs(store, run_id)
    if inputs is None or plan is None:
        return inputs
    return inputs.with_plan(reader, config, plan)


def recall_timeline(store: Store, run_id: str) -> Timeline:
    inputs = _read_inputs(store, run_id)
    if inputs is None:
        raise InputError(f"The output no longer has the inputs of run {run_id}. Run again.")
    return inputs.sales.timeline


def _read_inputs(store: Store, run_id: str) -> Inputs | None:
    table = store.find(_TABLE)
    if table is None:
        return None
    own = of_run(table, run_id)
    found = own.where("description IS NOT NULL").select("description", "arrays").collect()
    if not found:
        return None
    described = decode(found[0].description, bytes(found[0].arrays))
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
