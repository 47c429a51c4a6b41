"""Earlier runs: listing them, making one live again, and pruning them."""

import json
from typing import Any

from shelfcast.config import Config
from shelfcast.errors import InputError, suggest
from shelfcast.tables.publish import live_run, publish, run_forecasts
from shelfcast.tables.runs import records
from shelfcast.tables.store import Store

# The outcomes that leave a whole set of tables.
_WHOLE = ("published", "backfilled", "backtested", "refused")


def list_runs(store: Store) -> list[dict[str, Any]]:
    """The rows of `runs`, latest first, each with whether it is `live`."""
    tables = store.tables()
    if "runs" not in tables:
        raise InputError(f"{store.location} holds no Shelfcast runs.")
    live = live_run(tables.get("forecasts"))
    found = records(tables["runs"])
    return [run | {"live": live is not None and run["run_id"] == live.run_id} for run in found]


def find_run(store: Store, run_id: str | None = None) -> dict[str, Any]:
    """A finished run's record. By default the live run's."""
    runs = list_runs(store)
    found = next(
        (run for run in runs if (run["run_id"] == run_id if run_id else run["live"])), None
    )
    if found is None and run_id:
        raise InputError(
            f"There is no run {run_id}. {suggest(run_id, (r['run_id'] for r in runs))}"
        )
    if found is None:
        raise InputError(f"No run is live in {store.location}.")
    if found["outcome"] not in _WHOLE and not found["live"]:
        raise InputError(f"Run {run_id} has no forecast. Its outcome is '{found['outcome']}'.")
    return found


def config_of(run: dict[str, Any]) -> Config:
    return Config.parse(json.loads(run["config"]), f"the config of run {run['run_id']}")


def rollback(store: Store, run_id: str | None = None) -> str:
    """Make a run live: by default, the last one published before the live one started."""
    if run_id is None:
        started = find_run(store)["started"]
        earlier = [
            r for r in list_runs(store) if r["outcome"] == "published" and r["started"] < started
        ]
        if not earlier:
            raise InputError("No run was published before the live one.")
        run_id = earlier[0]["run_id"]
    run = find_run(store, run_id)
    forecasts = run_forecasts(store, config_of(run), run["run_id"])
    if forecasts.isEmpty():
        raise InputError(f"Run {run_id} has been pruned.")
    publish(store, forecasts, over_newer=True)
    return run["run_id"]


def prune(store: Store, keep: int) -> list[str]:
    """Delete all but the latest `keep` runs, the live one, and any that are under way."""
    doomed = [
        run["run_id"]
        for run in list_runs(store)[keep:]
        if not run["live"] and run["outcome"] != "running"
    ]
    tables = set(store.tables())
    for run_id in doomed:
        store.drop_page(run_id)
    # `archive` goes first, so nothing half pruned can go live, and `runs` last, so this can resume.
    for table in sorted(tables, key=lambda name: (name == "runs", name != "archive")):
        if doomed and table != "forecasts":
            store.delete_runs(table, doomed)
        store.vacuum(table)
    return doomed
