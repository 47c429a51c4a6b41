"""A table as one CSV, Excel or Parquet file, for people with no Spark."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.config.input import Input
from shelfcast.data.frames import code, quoted
from shelfcast.errors import InputError, suggest
from shelfcast.output.excel import Sheet, write_workbook
from shelfcast.output.live import run_forecasts
from shelfcast.output.past_runs import config_of, find_run, list_runs
from shelfcast.output.schemas import ORDER_OUTCOMES
from shelfcast.output.store import Store, of_run
from shelfcast.session.arrow import to_arrow

_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"
_OF_THE_FIT = ("backtests", "model_forecasts", "series_metrics", "trials", "effects")


def export(store: Store, path: Path, table: str, run_id: str | None, wide: str | None) -> int:
    """Write a run's rows, and return how many. `wide` names the value to spread over periods."""
    run, tables = find_run(store, run_id), store.tables()
    config = config_of(run)
    if table == "lead_times" and not config.lead_time:
        raise InputError("The run had no lead time. Add `lead_time: {periods: 7}`, and run again.")
    if table == "orders" and (
        table not in tables or of_run(tables[table], run["run_id"]).isEmpty()
    ):
        raise InputError(
            "The run has no orders. Add `orders` to the config, then: shelfcast orders"
        )
    if table not in tables:
        raise InputError(f"The output has no table '{table}'. {suggest(table, tables)}")
    if table == "forecasts":
        rows = run_forecasts(store, config, run["run_id"])
    elif table == "scorecard" and run_id is None:
        rows = of_run(tables[table], _latest_scorecard(tables[table], list_runs(store)))
    elif table in _OF_THE_FIT and run.get("fit") not in (None, run["run_id"].partition("~")[0]):
        raise InputError(
            f"Run {run['run_id']} reused a fit, and has no '{table}'. Add --run-id {run['fit']}."
        )
    else:
        rows = of_run(tables[table], run["run_id"])
    given = config.input
    if table == "orders":
        frame = _order_sheet(rows, of_run(tables["series"], run["run_id"]), given)
    else:
        frame = to_arrow(rows).to_pandas()
    order = ["level", *given.group_columns.values(), "model", "driver", "origin", given.time]
    order = [name for name in dict.fromkeys(order) if name in frame]
    frame = frame.sort_values(order, kind="stable")
    if wide:
        if given.time not in frame or wide not in frame.select_dtypes("number"):
            raise InputError(f"'{table}' has no column '{wide}' of numbers by period.")
        frame = _across(frame, order[:-1], given.time, wide)
    write_file(frame, path, table)
    return len(frame)


def write_file(frame: pd.DataFrame, path: Path, table: str) -> None:
    with written_whole(path) as partial:
        if path.suffix.lower() == ".parquet":
            frame.to_parquet(partial, index=False)
        elif path.suffix.lower() == ".xlsx":
            write_workbook([Sheet(table, frame)], partial)
        else:  # The byte-order mark tells Excel that this is UTF-8.
            _defused(frame).to_csv(partial, index=False, encoding="utf-8-sig")


def _order_sheet(orders: DataFrame, series: DataFrame, given: Input) -> pd.DataFrame:
    """The lines to order and those with no stock figure, with each series' attributes."""
    wanted = orders.where((F.col("order") > 0) | F.col("on_hand").isNull()).drop("run_id")
    number = code(map(quoted, given.keys))
    described = series.select(
        number.alias("_number"), F.col("attribute_values").alias("_described")
    )
    lines = to_arrow(wanted.withColumn("_number", number).join(described, "_number")).to_pandas()
    attributes = [name for name in given.attributes if name not in lines]
    values = pd.DataFrame(map(json.loads, lines.pop("_described")), columns=attributes)
    keys, figures = lines[list(given.keys)], lines.drop(columns=["_number", *given.keys])
    rounded = figures.round(dict.fromkeys(ORDER_OUTCOMES, 2))
    return pd.concat([keys, values, rounded], axis=1)


def _latest_scorecard(scorecards: DataFrame, runs: list[dict[str, Any]]) -> str:
    """The id of the last one made by `score`, whose ids tell the time, or by a published run."""
    made = {
        run["run_id"]: f"score-{run['started']:%Y%m%d-%H%M%S-%f}"
        for run in runs
        if run["outcome"] == "published"
    }
    held = [row.run_id for row in scorecards.select("run_id").distinct().collect()]
    made |= {name: name for name in held if name.startswith("score-") and name not in made}
    return max(held, key=lambda name: made.get(name, ""), default="")


def _across(frame: pd.DataFrame, names: list[str], time: str, value: str) -> pd.DataFrame:
    spread = frame.set_index([*names, time])[value].unstack(time)
    return spread.set_axis(spread.columns.astype(str), axis=1).reset_index()


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A place to write to, which takes the file's name only once it is complete."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error}") from None


def _defused(frame: pd.DataFrame) -> pd.DataFrame:
    """An apostrophe keeps a spreadsheet from running text that looks like a formula."""
    texts = [name for name in frame if pd.api.types.infer_dtype(frame[name]) == "string"]
    safe = frame.assign(
        **{name: frame[name].str.replace(_FORMULA, "'", regex=True) for name in texts}
    )
    return safe.set_axis(safe.columns.str.replace(_FORMULA, "'", regex=True), axis=1)
