"""The second half of a run: writing its tables and its report, and deciding if it goes live."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from pyspark.sql import DataFrame

from shelfcast.engine.staging import Staged
from shelfcast.engine.training import Field
from shelfcast.errors import InputError, count
from shelfcast.features.build import feature_name
from shelfcast.inputs import Inputs
from shelfcast.locations import redact
from shelfcast.report.gather import Gatherer
from shelfcast.report.page import render
from shelfcast.tables import schemas
from shelfcast.tables.frames import Frames
from shelfcast.tables.gate import Gate, Previous
from shelfcast.tables.publish import live_run, publish, run_forecasts
from shelfcast.tables.runs import Run
from shelfcast.tables.scorecard import scorecard
from shelfcast.tables.totals import Levels, Totals, levels_of

Rows = list[dict[str, Any]]


@dataclass
class Outputs:
    run: Run
    inputs: Inputs
    staged: Staged
    field: Field
    frames: Frames
    report: str | None = None
    """Where the page was written."""

    def __post_init__(self) -> None:
        self.store, self.config = self.run.store, self.inputs.task.config
        self.timeline = self.inputs.sales.timeline

    @cached_property
    def metrics(self) -> Rows:
        return self.frames.metrics(
            {k: each.fit_seconds for k, each in self.field.contenders.items()}
        )

    @cached_property
    def levels(self) -> Levels:
        return levels_of(self.config, self.staged.frame)

    @cached_property
    def scorecard(self) -> Rows:
        return scorecard(self.store, self.staged, self.timeline, self.levels)

    @cached_property
    def importances(self) -> dict[str, dict[str, float]]:
        return {
            label: {feature_name(name, self.config.input): share for name, share in shares.items()}
            for label, shares in self.field.live("importances").items()
        }

    def write_tables(self) -> None:
        """Every table but `forecasts`, `runs` and `report_data`."""
        self._judge_models()
        writes = self._large_tables() | self._small_tables()
        self.run.wrote = True
        # A Delta commit is mostly waiting, so several go at once.
        with ThreadPoolExecutor(4) as pool:
            for write in [pool.submit(write) for write in writes.values()]:
                write.result()

    def _large_tables(self) -> dict[str, Callable[[], None]]:
        wanted = {
            "backtests": len(self.field.cutoffs) > 1,
            **dict.fromkeys(["archive", "series", "model_forecasts", "series_metrics"], True),
            "lead_times": bool(self.config.lead_time),
            "zero_runs": self.staged.counts["zeros"] > 0,
        }
        tables: dict[str, DataFrame | list[DataFrame]]
        tables = {name: self.frames.per_series(name) for name in wanted if wanted[name]}
        if self.levels:
            tables["totals"] = Totals(self.frames.results, self.levels).frame(self.frames.outcomes)
        tables["audit"] = self.inputs.audit_table()
        if self.config.features.keep:
            tables["features"] = self.inputs.feature_tables()
        return {
            k: partial(self.store.write_run, k, frame, self.run.id) for k, frame in tables.items()
        }

    def _small_tables(self) -> dict[str, Callable[[], None]]:
        importances = [
            {"model": label, "feature": feature, "importance": share}
            for label, shares in self.importances.items()
            for feature, share in shares.items()
        ]
        networks = [{"model": label} | saved for label, saved in self.field.live("saved").items()]
        tables = {
            "metrics": (self.metrics, schemas.METRICS),
            "scorecard": (self.scorecard, schemas.SCORECARD),
            "importances": (importances, schemas.IMPORTANCES),
            "trials": ([trial._asdict() for trial in self.field.trials], schemas.TRIALS),
            "networks": (networks, schemas.NETWORKS),
        }
        write = self.store.write_rows
        return {k: partial(write, k, *rows, self.run.id) for k, rows in tables.items() if rows[0]}

    def _judge_models(self) -> None:
        """Say which models failed, and stop if every one failed on most series."""
        overall = [r for r in self.metrics if r["demand_class"] == "all" and r["model"] != "blend"]
        reports = [
            f"{row['model']} failed on {count(row['failures'], 'series')}, most often with: "
            f"{next(iter(row['failure_messages']))}"
            for row in overall
            if row["failures"]
        ]
        if all(2 * row["failures"] > row["series"] for row in overall):
            raise InputError("\n".join(["Every model failed on most series.", *reports]))
        for report in reports:
            self.run.progress.warn(report)

    def go_live(self, faults: list[str], backfill: bool, force: bool) -> None:
        """Sets the run's outcome. `faults` are the audit's."""
        run, store, timeline = self.run, self.store, self.timeline
        forecasts, previous = run_forecasts(store, self.config, run.id), None
        if (published := store.find("forecasts")) is not None and (live := live_run(published)):
            if live.origin <= timeline.labels()[timeline.origin].as_py():
                previous = Previous(live, published, store.read("series"))
            elif not force:
                return self._stay_back(backfill)
        gate = Gate(self.staged, timeline, self.config, previous, run.progress.warn)
        faults = faults + gate.history_faults() + gate.forecast_faults(forecasts)
        if faults and not force:
            return run.refuse(faults)
        for fault in faults:
            run.progress.warn(f"Published by force. {fault}")
        if not publish(store, forecasts, over_newer=force):
            return self._stay_back(backfill)
        run.published(self.config)
        return None

    def _stay_back(self, backfill: bool) -> None:
        if backfill:
            self.run.record["outcome"] = "backfilled"
        else:
            origin = self.run.record["origin"]
            fault = f"Its history ends at {origin}, before that of the live forecast."
            self.run.refuse([f"{fault} If the live one is at fault, `rollback` undoes it."])

    def write_report(self) -> None:
        """The forecast is settled by now, so a fault here is only a warning."""
        run, levels = self.run, self.config.quantiles
        try:
            gatherer = Gatherer(
                self.store, run.id, self.staged, self.timeline, self.frames, self.levels
            )
            data = gatherer.gather() | {
                "summary": self.summary(),
                "message": run.record.get("message"),
                "target": self.config.input.target,
                "interval": levels[-1] - levels[0] if levels else 0,
                "importances": self.importances,
                "scorecard": self.scorecard,
            }
            self.store.write_rows("report_data", [{"data": data}], schemas.REPORT_DATA, run.id)
            self.report = self.store.write_page(run.id, render(data))
        except Exception as error:
            run.progress.warn(f"The report could not be written: {str(error)[:300]}")

    def summary(self) -> dict[str, Any]:
        """The run in plain values, as `--json` prints it."""
        kept = ("outcome", "origin", "frequency", "counts", "seconds", "devices", "warnings")
        classes = {row["demand_class"]: row["series"] for row in self.metrics}
        return {
            "run_id": self.run.id,
            "output": redact(self.store.location),
            "report": self.report and redact(self.report),
            "horizon": self.config.horizon,
            "metric": self.config.metric,
            **{name: self.run.record[name] for name in kept},
            "audit": self.inputs.audited.summary(),
            "classes": {name: series for name, series in classes.items() if name != "all"},
            "models": [row for row in self.metrics if row["demand_class"] == "all"],
        }
