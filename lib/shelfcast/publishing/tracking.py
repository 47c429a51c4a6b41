"""Logging a run to MLflow."""

import json
import re
import time
from collections.abc import Iterator
from textwrap import shorten
from typing import Any

from shelfcast.output.runs import Run
from shelfcast.output.schemas import SCORES
from shelfcast.report.page import render, stored_data
from shelfcast.session.locations import redact

# MLflow's limits.
_LONGEST_VALUE, _MOST_AT_ONCE = 500, 100


def track(run: Run, summary: dict[str, Any]) -> None:
    """The forecast is settled by now, so a fault here is only a warning."""
    if not run.config.experiment:
        return
    run.save()  # The record is whole, even if the job is killed while it waits for a server.
    try:
        with run.progress.step("logging to MLflow"):
            _log(run, run.config.experiment, summary)
    except ImportError:
        run.progress.warn("Nothing was logged. MLflow needs: pip install 'shelfcast[mlflow]'.")
    except Exception as error:
        run.progress.warn(
            f"The run could not be logged to MLflow: {shorten(redact(str(error)), 600)}"
        )


def _log(run: Run, name: str, summary: dict[str, Any]) -> None:
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    client, config = MlflowClient(), json.loads(run.record["config"])
    experiment = client.get_experiment_by_name(name)
    number = experiment.experiment_id if experiment else client.create_experiment(name)
    tags = {
        "outcome": summary["outcome"],
        "origin": summary["origin"],
        "input_version": run.record["input_version"],
        "fit_table": redact(run.store.address("fits")),
        "fit_run_id": summary["fit"]["run_id"],
    }
    logged = client.create_run(number, tags=tags, run_name=run.id).info.run_id
    now = int(1000 * time.time())
    settings = [Param(key, value[:_LONGEST_VALUE]) for key, value in _flattened(config)]
    scores = [Metric(key, value, now, 0) for key, value in _scores(summary)]
    for first in range(0, max(len(settings), len(scores)), _MOST_AT_ONCE):
        part = slice(first, first + _MOST_AT_ONCE)
        client.log_batch(logged, metrics=scores[part], params=settings[part])
    client.log_dict(logged, config, "config.json")
    client.log_text(logged, render(stored_data(run.store, run.id)), "report.html")
    client.set_terminated(logged, "FAILED" if summary["outcome"] == "refused" else "FINISHED")


def _flattened(config: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for section, value in config.items():
        if isinstance(value, dict):
            yield from ((f"{section}.{key}", str(each)) for key, each in value.items())
        else:
            yield section, str(value)


def _scores(summary: dict[str, Any]) -> Iterator[tuple[str, float]]:
    for row in summary["models"]:
        model = re.sub(r"[^\w-]", "_", row["model"])
        for name in (*SCORES, "weight"):
            if row[name] is not None:
                yield f"{model}/{name}", row[name]
