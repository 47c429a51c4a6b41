"""Writing a run's tables and its report, and deciding whether it goes live."""

from dataclasses import dataclass
from typing import Any

from shelfcast.fitting.fitted_run import FittedRun
from shelfcast.ordering.table import orders_summary
from shelfcast.output import schemas
from shelfcast.output.fits import RunPeriods
from shelfcast.output.inputs import write_inputs
from shelfcast.output.live import Live, live_run, make_live, run_forecasts
from shelfcast.output.past_runs import drop_stale_inputs
from shelfcast.output.runs import Run
from shelfcast.output.store import of_run
from shelfcast.predicting.predict import Prediction
from shelfcast.preparing.prepare import Prepared
from shelfcast.publishing.gate import Gate, Previous
from shelfcast.publishing.scorecard import scorecard
from shelfcast.publishing.tables import Rows, importances, write_tables
from shelfcast.publishing.tracking import track
from shelfcast.questions.stored_run import StoredRun
from shelfcast.report.gather import gather
from shelfcast.report.page import render
from shelfcast.report.views import Viewer
from shelfcast.session.locations import redact

_RECORDED = ("outcome", "origin", "frequency", "counts", "seconds", "devices", "warnings")


@dataclass(frozen=True)
class Policy:
    """What the user asked for."""

    go_live: bool = True
    force: bool = False
    backfill: bool = False
    """An older origin than the live one is meant, and is no fault."""
    follows: str | None = None
    """The live run whose fit is reused. If another goes live first, its fit must not be undone."""
    keep_inputs: bool = False
    """Store the history and the plan, though the run does not go live."""


def publish(
    run: Run, prepared: Prepared, fitted: FittedRun, prediction: Prediction, policy: Policy
) -> dict[str, Any]:
    """Sets the run's outcome, and returns its summary."""
    progress = run.progress
    devices = {label: each.details.device for label, each in fitted.models.by_label.items()}
    run.record["devices"] = {label: device for label, device in devices.items() if device}
    run.record["fit"] = fitted.provenance.run_id
    with progress.step("writing"):
        scores = scorecard(run.store, prepared)
        write_tables(run, prepared, fitted, prediction, scores)
    if policy.go_live:
        with progress.step("publishing"):
            _go_live(run, prepared, policy)
    else:
        run.record["outcome"] = "backtested"
        for fault in prepared.audited.faults:
            progress.warn(fault)
    if policy.keep_inputs:
        write_inputs(run.store, run.id, prepared)
        drop_stale_inputs(run.store, fit=run.id)
    summary = _summary(run, prepared, fitted, prediction)
    with progress.step("reporting"):
        summary["report"] = _write_report(run, prepared, fitted, summary, scores)
    track(run, summary)
    return summary


def _go_live(run: Run, prepared: Prepared, policy: Policy) -> None:
    store, timeline = run.store, prepared.timeline
    published = store.find("forecasts")
    live, previous = live_run(published), None
    if published is not None and live is not None:
        if live.origin <= timeline.labels()[timeline.origin].as_py():
            record = next(iter(store.rows("runs", live.run_id)), {})
            previous = Previous(live, published, store.read("series"), record)
        elif not policy.force:
            _stay_back(run, policy)
            return

    forecasts = run_forecasts(store, prepared.config, run.id)
    faults = Gate(prepared, previous, run.progress.warn).faults(forecasts)
    if policy.follows and live and live.run_id != policy.follows:
        faults.append(f"Run {live.run_id} went live while this one used an earlier run's fit.")
    if faults and not policy.force:
        run.refuse(faults)
        return
    for fault in faults:
        run.progress.warn(f"Published by force. {fault}")

    run.record["replaced"] = _replaced(run, previous, live)
    had_inputs = "inputs" in store.names()
    write_inputs(store, run.id, prepared)
    if make_live(store, forecasts, over_newer=policy.force):
        run.published()
    else:
        _stay_back(run, policy)
    if had_inputs:
        drop_stale_inputs(store, finished=run.id)


def _replaced(run: Run, previous: Previous | None, live: Live | None) -> str | None:
    """The run to roll back to. A retry takes over its first attempt's."""
    if previous and previous.live.run_id == run.given_id:
        return previous.record.get("replaced")
    return live.run_id if live else None


def _stay_back(run: Run, policy: Policy) -> None:
    if policy.backfill:
        run.record["outcome"] = "backfilled"
    else:
        fault = f"Its history ends at {run.record['origin']}, before that of the live forecast."
        run.refuse([f"{fault} If the live one is at fault, `rollback` undoes it."])


def _summary(
    run: Run, prepared: Prepared, fitted: FittedRun, prediction: Prediction
) -> dict[str, Any]:
    """The run in plain values, as `--json` prints it."""
    classes = {row["demand_class"]: row["series"] for row in prediction.metrics}
    return {
        "run_id": run.id,
        "output": redact(run.store.location),
        "report": None,
        "horizon": prepared.config.horizon,
        "metric": prepared.config.metric,
        **{name: run.record[name] for name in _RECORDED},
        "fit": fitted.provenance.age(prepared),
        "audit": prepared.audited.summary(),
        "orders": orders_summary(of_run(run.store.read("orders"), run.id))
        if run.config.orders
        else None,
        "classes": {name: series for name, series in classes.items() if name != "all"},
        "models": [row for row in prediction.metrics if row["demand_class"] == "all"],
    }


def _write_report(
    run: Run, prepared: Prepared, fitted: FittedRun, summary: dict[str, Any], scores: Rows
) -> str | None:
    """Where the page is. The forecast is settled by now, so a fault here is only a warning."""
    config = prepared.config
    try:
        periods = RunPeriods(prepared.timeline, fitted.models.cutoffs[:-1])
        stored = StoredRun(run.store, run.record | {"run_id": run.id}, periods)
        data = gather(Viewer(stored, prepared.series, prepared.levels)) | {
            "priced": bool(config.input.prices),
            "summary": summary,
            "message": run.record.get("message"),
            "target": config.input.target,
            "interval": config.quantiles[-1] - config.quantiles[0] if config.quantiles else 0,
            "importances": importances(fitted, config.input),
            "scorecard": scores,
        }
        run.store.write_rows("report_data", [{"data": data}], schemas.REPORT_DATA, run.id)
        page = run.store.write_page(run.id, render(data))
    except Exception as error:
        run.progress.warn(f"The report could not be written: {str(error)[:300]}")
        return None
    return page and redact(page)
