"""Earlier runs: listing them, making one live again, and pruning them."""

import json
from typing import Any

from shelfcast.config import Config
from shelfcast.errors import InputError, suggest
from shelfcast.output.inputs import bring_back_inputs
from shelfcast.output.lease import sole_writer
from shelfcast.output.live import live_run, make_live, run_forecasts
from shelfcast.output.run_rows import delete_runs
from shelfcast.output.runs import records
from shelfcast.output.store import Store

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
    by_id = {run["run_id"]: run for run in runs}
    found = by_id.get(run_id) if run_id else next((run for run in runs if run["live"]), None)
    if found is None and run_id:
        raise InputError(f"There is no run {run_id}. {suggest(run_id, by_id)}")
    if found is None:
        raise InputError(f"No run is live in {store.location}.")
    if found["outcome"] not in _WHOLE and not found["live"]:
        raise InputError(f"Run {run_id} has no forecast. Its outcome is '{found['outcome']}'.")
    return found


def config_of(run: dict[str, Any]) -> Config:
    return Config.parse(json.loads(run["config"]), f"the config of run {run['run_id']}")


def rollback(store: Store, run_id: str | None = None) -> str:
    """Make a run live: by default, the one that the live run replaced."""
    with sole_writer(store):
        return _make_live_again(store, run_id or _run_before(store))


def _make_live_again(store: Store, run_id: str) -> str:
    run = find_run(store, run_id)
    forecasts = run_forecasts(store, config_of(run), run["run_id"])
    if forecasts.isEmpty():
        raise InputError(f"Run {run['run_id']} has been pruned.")
    bring_back_inputs(store, run["run_id"])
    make_live(store, forecasts, over_newer=True)
    drop_stale_inputs(store)
    return run["run_id"]


def _run_before(store: Store) -> str:
    """If the run that was replaced is gone, the last one published before the live one started."""
    live = find_run(store)
    earlier = [run for run in list_runs(store) if run["started"] < live["started"]]
    if live.get("replaced") in {run["run_id"] for run in earlier}:
        return live["replaced"]
    for run in earlier:
        if run["outcome"] == "published":
            return run["run_id"]
    raise InputError("No run was published before the live one.")


def drop_stale_inputs(store: Store, finished: str | None = None, fit: str | None = None) -> None:
    """Keep the inputs of only the live run, those under way but for `finished`, and `fit`."""
    if store.find("inputs") is None:
        return
    running = records(store.read("runs").where("outcome = 'running'"))
    kept = {run["run_id"] for run in running} - {finished}
    if live := live_run(store.find("forecasts")):
        kept.add(live.run_id)
    if fit:
        kept.add(fit)
    store.delete_other_runs("inputs", kept)


def prune(store: Store, keep: int) -> list[str]:
    """Keep the latest `keep` published runs, as many others, the live one, and any under way.

    Scores stay, since the runs that they judge can never be scored again.
    """
    with sole_writer(store):
        runs = [run for run in list_runs(store) if run["outcome"] != "running"]
        published = [run for run in runs if run["outcome"] == "published"]
        others = [run for run in runs if run["outcome"] != "published"]
        doomed = [run["run_id"] for run in published[keep:] + others[keep:] if not run["live"]]
        if doomed:
            delete_runs(store, doomed, keep=("scorecard",))
        for table in store.tables():
            store.vacuum(table)
    return doomed
