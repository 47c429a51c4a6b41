"""A run's fit. Each run keeps a copy of the fit that it used, so none depends on another."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from pyspark.sql import DataFrame

from shelfcast.data.timeline import Timeline
from shelfcast.errors import InputError
from shelfcast.fitting.fitted_run import SavedFit, unusable_fit
from shelfcast.output import schemas
from shelfcast.output.encoding import NotPlainData, decode, encode
from shelfcast.output.store import Store, of_run

_FIT_FORMAT = 3
"""Raise it when a stored fit would mean something else to the code."""


def _version() -> str:
    return f"{version('shelfcast')}, fit format {_FIT_FORMAT}"


@dataclass(frozen=True)
class BacktestScores:
    """What the backtest of all series left, which predictions from its fit carry on."""

    metrics: list[dict[str, Any]]
    series: DataFrame | None
    """The rows of `fit_series`."""
    totals: DataFrame | None
    """The rows of `fit_totals`."""


@dataclass(frozen=True)
class RunPeriods:
    timeline: Timeline
    folds: tuple[int, ...]
    """The cut-offs of the run's own backtest."""


def read_periods(store: Store, run_id: str) -> RunPeriods:
    table = store.find("fits")
    if table is not None and "periods" in table.columns:
        for row in of_run(table, run_id).select("periods", "period_arrays").dropna().collect():
            return decode(row.periods, bytes(row.period_arrays))
    raise InputError(
        f"Run {run_id} is from an earlier version, and lacks what this needs. Run again."
    )


def write_fit(store: Store, run_id: str, fit: SavedFit, periods: RunPeriods) -> None:
    row: dict[str, Any] = {"version": _version()}
    row["periods"], row["period_arrays"] = encode(periods)
    try:
        row["description"], row["arrays"] = encode(fit)
    except NotPlainData as error:
        row["obstacle"] = str(error)
    store.write_rows("fits", [row], schemas.FITS, run_id)


def read_fit(store: Store, run_id: str) -> SavedFit:
    rows = store.rows("fits", run_id)
    if not rows:
        raise unusable_fit(run_id, "the version of Shelfcast that made it stored no fits")
    row = rows[0]
    if row["version"] != _version():
        raise unusable_fit(
            run_id, f"it is from Shelfcast {row['version']}, and this is {_version()}"
        )
    if row["obstacle"]:
        raise unusable_fit(run_id, row["obstacle"])
    try:
        return decode(row["description"], row["arrays"])
    except (NotPlainData, ImportError, TypeError, ValueError) as error:
        raise unusable_fit(run_id, str(error)) from None


def read_scores(store: Store, run_id: str) -> BacktestScores:
    def own_rows(table: str) -> DataFrame | None:
        frame = store.find(table)
        return None if frame is None else of_run(frame, run_id).drop("run_id")

    metrics = store.rows("metrics", run_id)
    return BacktestScores(metrics, own_rows("fit_series"), own_rows("fit_totals"))
