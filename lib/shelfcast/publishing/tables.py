"""Writing a run's tables."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from shelfcast.config.input import Input
from shelfcast.features.table import feature_name
from shelfcast.fitting.fitted_run import FittedRun
from shelfcast.models.neural.models import Network
from shelfcast.output import schemas
from shelfcast.output.fits import RunPeriods, write_fit
from shelfcast.output.runs import Run
from shelfcast.predicting.predict import Prediction
from shelfcast.preparing.prepare import Prepared

type Rows = list[dict[str, Any]]


def write_tables(
    run: Run, prepared: Prepared, fitted: FittedRun, prediction: Prediction, scorecard: Rows
) -> None:
    """Every table but `forecasts`, `inputs`, `runs` and `report_data`."""
    large: dict[str, DataFrame | list[DataFrame]] = dict(prediction.tables)
    large["audit"] = prepared.audit_table()
    if prepared.config.features.keep:
        large["features"] = prepared.feature_tables()
    saved, periods = fitted.saved(), RunPeriods(prepared.timeline, fitted.models.cutoffs[:-1])
    networks = [
        {"model": label} | model.exported
        for label, model in saved.models.items()
        if isinstance(model.model, Network) and fitted.models.by_label[label].trained
    ]
    small: dict[str, tuple[Rows, pa.Schema]] = {
        "metrics": (prediction.metrics, schemas.METRICS),
        "scorecard": (scorecard, schemas.SCORECARD),
        "importances": (_importance_rows(fitted, prepared.config.input), schemas.IMPORTANCES),
        "trials": ([trial._asdict() for trial in fitted.trials], schemas.TRIALS),
        "networks": (networks, schemas.NETWORKS),
    }
    store, run.wrote = run.store, True
    # A Delta commit is mostly waiting, so several go at once.
    with ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(store.write_run, name, large[name], run.id) for name in large]
        writes.append(pool.submit(write_fit, store, run.id, saved, periods))
        for name, (rows, schema) in small.items():
            if rows:
                writes.append(pool.submit(store.write_rows, name, rows, schema, run.id))
        for write in writes:
            write.result()


def importances(fitted: FittedRun, given: Input) -> dict[str, dict[str, float]]:
    """Each model's shares by feature, under the user's names."""
    found = {}
    for label, model in fitted.models.by_label.items():
        if shares := model.details.importances:
            found[label] = {feature_name(name, given): share for name, share in shares.items()}
    return found


def _importance_rows(fitted: FittedRun, given: Input) -> Rows:
    return [
        {"model": label, "feature": feature, "importance": share}
        for label, shares in importances(fitted, given).items()
        for feature, share in shares.items()
    ]
