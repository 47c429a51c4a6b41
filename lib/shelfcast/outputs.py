"""The second half of a run: writing its tables, and deciding whether it goes live."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from pyspark.sql import DataFrame

from shelfcast.combine.blend import Blend
from shelfcast.engine.staging import Staged
from shelfcast.engine.training import Field
from shelfcast.errors import InputError, count
from shelfcast.features.build import feature_name
from shelfcast.inputs import Inputs
from shelfcast.tables import schemas
from shelfcast.tables.frames import Frames
from shelfcast.tables.gate import Gate, Previous
from shelfcast.tables.publish import live_run, publish, run_forecasts
from shelfcast.tables.results import Results
from shelfcast.tables.runs import Refused, Run

Rows = list[dict[str, Any]]


def write_tables(run: Run, inputs: Inputs, field: Field, outcomes: DataFrame, blend: Blend) -> Rows:
    """Write every table but `forecasts` and `runs`, and return the rows of `metrics`."""
    config, store = blend.config, run.store
    frames = Frames(
        outcomes, Results(blend, tuple(field.contenders), inputs.sales.timeline.labels())
    )
    metrics = frames.metrics({label: each.fit_seconds for label, each in field.contenders.items()})
    _judge(metrics, run)
    names = ["backtests"] * (len(field.cutoffs) > 1)
    names += ["archive", "series", "model_forecasts", "series_metrics"]
    large = {name: frames.per_series(name) for name in names}
    large |= {"features": inputs.feature_table()} if config.features.keep else {}
    importances = [
        {"model": label, "feature": feature_name(feature, config.input), "importance": share}
        for label, shares in field.live("importances").items()
        for feature, share in shares.items()
    ]
    small = {
        "metrics": (metrics, schemas.METRICS),
        "importances": (importances, schemas.IMPORTANCES),
        "trials": ([trial._asdict() for trial in field.trials], schemas.TRIALS),
        "networks": ([{"model": k} | v for k, v in field.live("saved").items()], schemas.NETWORKS),
    }
    writes: dict[str, Callable[[], None]] = {
        name: partial(store.write_run, name, frame, run.id) for name, frame in large.items()
    } | {
        name: partial(store.write_rows, name, *rows, run.id)
        for name, rows in small.items()
        if rows[0]
    }
    run.wrote = True
    if run.retried:  # Its first attempt may have written tables that this one does not.
        for name in set(store.tables()) - {*writes, "forecasts", "runs"}:
            store.delete_runs(name, [run.id])
    # A Delta commit is mostly waiting, so several go at once.
    with ThreadPoolExecutor(4) as pool:
        for write in [pool.submit(write) for write in writes.values()]:
            write.result()
    return metrics


def _judge(metrics: Rows, run: Run) -> None:
    """Say which models failed, and stop if every one failed on most series."""
    overall = [row for row in metrics if row["demand_class"] == "all" and row["model"] != "blend"]
    reports = [
        f"{row['model']} failed on {count(row['failures'], 'series')}, most often with: "
        f"{next(iter(row['failure_messages']))}"
        for row in overall
        if row["failures"]
    ]
    if all(2 * row["failures"] > row["series"] for row in overall):
        raise InputError("\n".join(["Every model failed on most series.", *reports]))
    for report in reports:
        run.progress.warn(report)


def go_live(run: Run, inputs: Inputs, staged: Staged, backfill: bool, force: bool) -> None:
    config, timeline, store = inputs.task.config, inputs.sales.timeline, run.store
    forecasts, previous = run_forecasts(store, config, run.id), None
    if (published := store.find("forecasts")) is not None and (live := live_run(published)):
        if live.origin <= timeline.labels()[timeline.origin].as_py():
            previous = Previous(live, published, store.read("series"))
        elif not force:
            return _stay_back(run, backfill)
    gate = Gate(staged, timeline, config, previous)
    faults = gate.history_faults() + gate.forecast_faults(forecasts)
    if faults and not force:
        listed = "".join(f"\n  {fault}" for fault in faults)
        raise Refused(
            f"Run {run.id} was not published:{listed}\n"
            "Its tables are kept for inspection. If this is as it should be, add --force."
        )
    for fault in faults:
        run.progress.warn(f"Published by force. {fault}")
    if not publish(store, forecasts, over_newer=force):
        return _stay_back(run, backfill)
    run.record["outcome"] = "published"
    return None


def _stay_back(run: Run, backfill: bool) -> None:
    if not backfill:
        raise Refused(
            f"Run {run.id} was not published: its history ends at {run.record['origin']}, before "
            "that of the live forecast. Its tables are kept. To publish it, add --force."
        )
    run.record["outcome"] = "backfilled"
