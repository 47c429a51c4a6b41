"""A run's record in `runs`, its staged tables, and clearing what dead runs left."""

import hashlib
import json
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from pyspark.sql import DataFrame

from shelfcast.config import Config
from shelfcast.data.frames import each_frame
from shelfcast.data.sales import Sales
from shelfcast.errors import InputError
from shelfcast.output import schemas
from shelfcast.output.lease import sole_writer
from shelfcast.output.live import live_run, make_live, run_forecasts
from shelfcast.output.processes import has_ended, this_process
from shelfcast.output.run_rows import copy_run, delete_runs
from shelfcast.output.store import Store, of_run
from shelfcast.progress import Progress
from shelfcast.session.arrow import to_arrow
from shelfcast.session.locations import redact

_PACKAGES = (
    "shelfcast",
    "numpy",
    "pandas",
    "statsforecast",
    "xgboost",
    "fugue",
    "prophet",
    "keras",
)
# A run on another machine cannot be asked whether it is alive.
_PRESUMED_DEAD = timedelta(hours=48)


class Run:
    def __init__(
        self, store: Store, config: Config, run_id: str | None, progress: Progress
    ) -> None:
        now = datetime.now(UTC)
        self.store, self.config, self.progress = store, config, progress
        self.id = run_id or f"{now:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
        self.given_id = self.id
        """A retry has another `id` until it is published."""
        self.record: dict[str, Any] = {
            "outcome": "running",
            "started": now,
            "config": json.dumps(_redacted(config.model_dump(mode="json", exclude_none=True))),
            "versions": _versions() | {"spark": store.spark.version},
            "process": this_process(),
        }
        self.record |= {"seconds": progress.seconds, "warnings": progress.warnings}
        self.wrote = False
        self.retry_of: str | None = None
        """The published run whose id this one takes, if it is published too."""
        self._staged = 0

    def stage(self, frames: DataFrame | Iterable[DataFrame]) -> DataFrame:
        """Write what will be read more than once. Serverless Spark has no cache."""
        self._staged += 1
        table = f"{_stage_prefix(self.record['process'])}{self._staged}"
        for frame in each_frame(frames):
            self.store.append(table, frame)
        return self.store.read(table)

    def describe(self, sales: Sales, counts: dict[str, int]) -> None:
        timeline = sales.timeline
        self.record |= {
            "origin": timeline.name(timeline.origin),
            "frequency": timeline.periods.name,
            "input_version": sales.version,
            "counts": counts | {"periods": sales.periods},
        }

    def saved_network(self, label: str, run_id: str) -> dict[str, Any]:
        for row in self.store.rows("networks", run_id):
            if row["model"] == label:
                return row
        raise InputError(f"Run {run_id} saved no network labelled '{label}' in this output.")

    def save(self) -> None:
        self.store.write_rows("runs", [self.record], schemas.RUNS, self.id)

    @contextmanager
    def recorded(self) -> Iterator["Run"]:
        """Record the run's start and its end, however it ends."""
        with sole_writer(self.store):
            yield from self._recording()

    def _recording(self) -> Iterator["Run"]:
        existing = self.store.tables()
        self.store.prepare()
        if "runs" in existing:
            _clear_dead_runs(self.store, existing, self.id)
            self._make_way()
        self.save()
        try:
            yield self
        except BaseException as error:
            if self.record["outcome"] == "running":
                self.record |= {"outcome": "failed", "message": redact(str(error))[:4000]}
            with suppress(Exception):  # What went wrong first matters more.
                self._finish()
            raise
        self._finish()
        if self.record["outcome"] == "refused":
            raise InputError(self.record["message"])

    def _make_way(self) -> None:
        """Clear an earlier run with this id, unless it was published."""
        earlier = records(of_run(self.store.read("runs"), self.id))
        if not earlier:
            return
        if earlier[0]["outcome"] == "published" or _is_live(self.store, self.id):
            self.retry_of = self.id
            self.id += f"~{uuid.uuid4().hex[:6]}"  # No id that a user gives has a `~`.
        else:
            delete_runs(self.store, [self.id])

    def published(self) -> None:
        """Once it is live, a retry takes over its run's id. One whole run is live at each step."""
        self.record["outcome"] = "published"
        if self.retry_of is None:
            return
        attempt, store = self.id, self.store
        self.save()
        delete_runs(store, [self.retry_of])
        store.write_rows(
            "runs", [self.record | {"outcome": "running"}], schemas.RUNS, self.retry_of
        )
        copy_run(store, attempt, self.retry_of)
        make_live(store, run_forecasts(store, self.config, self.retry_of), over_newer=False)
        self.id = self.retry_of
        self.save()
        delete_runs(store, [attempt])

    def refuse(self, faults: list[str]) -> None:
        """The run goes on to its end, and then raises."""
        listed = "".join(f"\n  {fault}" for fault in faults)
        advice = "Its tables are kept for inspection. If this is as it should be, add --force."
        message = f"Run {self.id} was not published:{listed}\n{advice}"
        self.record |= {"outcome": "refused", "message": message}

    def _finish(self) -> None:
        _drop_staged(self.store, self.record["process"])
        if self.record["outcome"] == "failed" and self.wrote:
            _discard(self.store, self.id)
        self.record["finished"] = datetime.now(UTC)
        self.save()


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        secret = {key for key in value if redact(f"{key}=x") == "***"}
        return {key: "***" if key in secret else _redacted(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_redacted(each) for each in value]
    return redact(value) if isinstance(value, str) else value


def _versions() -> dict[str, str]:
    found = {"python": sys.version.split()[0]}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


def _is_dead(record: dict[str, Any]) -> bool:
    return has_ended(record["process"], datetime.now(UTC) - record["started"] > _PRESUMED_DEAD)


def _stage_prefix(process: str) -> str:
    return f"_stage_{hashlib.sha256(process.encode()).hexdigest()[:12]}_"


def _drop_staged(store: Store, process: str) -> None:
    for name in store.names():
        if name.startswith(_stage_prefix(process)):
            store.drop(name)


def _is_live(store: Store, run_id: str) -> bool:
    live = live_run(store.find("forecasts"))
    return live is not None and live.run_id == run_id


def _discard(store: Store, run_id: str) -> None:
    """Remove the rows of a run that did not finish, unless it got as far as going live."""
    if not _is_live(store, run_id):
        delete_runs(store, [run_id], keep=("runs",))


def records(runs: DataFrame) -> list[dict[str, Any]]:
    """Rows of `runs`, the latest first."""
    return sorted(to_arrow(runs).to_pylist(), key=lambda record: record["started"], reverse=True)


def _clear_dead_runs(store: Store, tables: dict[str, DataFrame], run_id: str) -> None:
    """An earlier attempt with this `run_id` counts as dead, wherever it ran."""
    for record in records(tables["runs"].where("outcome = 'running'")):
        dead = record["run_id"]
        if dead.partition("~")[0] == run_id or _is_dead(record):
            _drop_staged(store, record["process"])
            _discard(store, dead)
            outcome = "published" if _is_live(store, dead) else "killed"
            store.write_rows("runs", [record | {"outcome": outcome}], schemas.RUNS, dead)
