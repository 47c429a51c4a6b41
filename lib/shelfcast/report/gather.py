"""What the first screen and the report show, in plain values. It stays small for any data."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from pyspark.sql import functions as F

from shelfcast.questions.attention import attention
from shelfcast.questions.selection import Selection
from shelfcast.questions.stored_run import StoredRun
from shelfcast.report.views import Viewer

MOST_CONCERNS = 20
_LARGEST, _ALL_IF_UNDER = 10, 40


def gather(viewer: Viewer) -> dict[str, Any]:
    run = viewer.run
    everything = Selection(run.config.input, {})
    _ = run.earlier  # Once, and not in each thread.
    with ThreadPoolExecutor(3) as pool:
        listed = pool.submit(_listed, viewer)
        total = pool.submit(viewer.total, everything)
        errors = pool.submit(_errors, run)
    return listed.result() | errors.result() | {"total": total.result()}


def concerns(run: StoredRun) -> list[dict[str, Any]]:
    """Those of `attention`, each with the title and the keys of its series."""
    given, found = run.config.input, attention(run, MOST_CONCERNS)
    for row in found:
        selection = Selection.of(given, row.pop("names")[: len(given.keys)], {})
        row |= {"title": selection.title, "where": selection.named}
    return found


def _listed(viewer: Viewer) -> dict[str, Any]:
    """The series that need attention, and the largest."""
    run, found = viewer.run, concerns(viewer.run)
    size = _ALL_IF_UNDER if viewer.grid.count <= _ALL_IF_UNDER else _LARGEST
    by_size = run.series.orderBy(F.desc(F.abs("stored_units")), "series").select("series")
    largest = [row.series for row in by_size.limit(size).collect()]
    numbers = list(dict.fromkeys([*largest, *(row["series"] for row in found)]))
    views = viewer.series(np.array(numbers))
    return {
        "attention": found,
        "views": [views[number] for number in numbers],
        "largest": len(largest),
    }


def _errors(run: StoredRun) -> dict[str, Any]:
    """The backtest's errors for the total of all series, and the previous run's error."""
    found: dict[str, Any] = {"total_errors": None, "previous_error": None}
    if (totals := run.table("totals")) is not None:
        for row in totals.where("level = 'all'").select("wape", "naive_wape", "bias").take(1):
            found["total_errors"] = row.asDict()
    for previous in run.earlier[:1]:
        same_test = all(
            previous.config.setting(path) == run.config.setting(path)
            for path in ("metric", "horizon")
        )
        if same_test and previous.record["fit"] != run.record["fit"]:
            rows = previous.required("metrics").where("demand_class = 'all'").collect()
            found["previous_error"] = max(rows, key=lambda row: row.model == "blend").error
    return found
