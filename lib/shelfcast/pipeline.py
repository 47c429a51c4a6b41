"""A run is four verbs: prepare, fit, predict, publish. The other jobs are shorter callers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import DataFrame

from shelfcast.data.read import Reader
from shelfcast.errors import InputError
from shelfcast.fitting.fit import fit, with_newcomers, with_rivals
from shelfcast.fitting.fitted_run import FittedRun, SavedFit
from shelfcast.models.base import Model
from shelfcast.ordering.stock import stock_reader
from shelfcast.ordering.table import orders_table
from shelfcast.output.fits import BacktestScores
from shelfcast.output.live import run_forecasts
from shelfcast.output.runs import Run
from shelfcast.output.subject import refuse_other_keys, refuse_other_subject
from shelfcast.predicting.predict import Prediction, predict
from shelfcast.preparing.inputs import Inputs
from shelfcast.preparing.overrides import read_overrides
from shelfcast.preparing.prepare import Prepared, prepare
from shelfcast.publishing.gate import Gate
from shelfcast.publishing.publish import Policy, publish

type Read = Callable[[Reader], Inputs]


@dataclass(frozen=True)
class Finished:
    summary: dict[str, Any]
    fit: SavedFit


def forecast(run: Run, read: Read, models: dict[str, Model], policy: Policy) -> Finished:
    """A whole run."""
    prepared = _read_and_prepare(run, read, policy)
    stock, overrides = _read_stock(run, prepared), read_overrides(prepared, run.progress)
    prepared = with_rivals(prepared, models, run.progress)
    fitted, sample = fit(prepared, models, run.given_id, run.saved_network, run.progress)
    prediction = predict(prepared, fitted, overrides, run.progress, sample)
    prediction = _with_orders(prediction, stock, prepared, fitted)
    summary = publish(run, prepared, fitted, prediction, policy)
    return Finished(summary, fitted.saved())


def forecast_again(
    run: Run, read: Read, saved: SavedFit, scores: BacktestScores, policy: Policy
) -> Finished:
    """A run with an earlier fit: no training, and no backtest."""
    prepared = _read_and_prepare(run, read, policy)
    stock, overrides = _read_stock(run, prepared), read_overrides(prepared, run.progress)
    prepared, fitted = _restore(run, prepared, saved)
    prediction = predict(prepared, fitted, overrides, run.progress, earlier=scores)
    prediction = _with_orders(prediction, stock, prepared, fitted)
    summary = publish(run, prepared, fitted, prediction, policy)
    return Finished(summary, fitted.saved())


def forecast_frame(
    run: Run, read: Read, saved: SavedFit, scores: BacktestScores, force: bool
) -> DataFrame:
    """The same, but only the forecasts are written, and they never go live."""
    prepared = _read_and_prepare(run, read, Policy(go_live=False))
    overrides = read_overrides(prepared, run.progress)
    prepared, fitted = _restore(run, prepared, saved)
    prediction = predict(prepared, fitted, overrides, run.progress, earlier=scores)
    run.wrote = True
    run.store.write_run("archive", prediction.tables["archive"], run.id)
    run.store.write_run("audit", prepared.audit_table(), run.id)
    forecasts = run_forecasts(run.store, run.config, run.id)
    faults = Gate(prepared, None, run.progress.warn).faults(forecasts)
    if faults and not force:
        advice = "If this is as it should be, pass force=True."
        raise InputError("\n  ".join(["The forecast is in doubt:", *faults, advice]))
    run.record |= {"outcome": "predicted", "fit": saved.provenance.run_id}
    return forecasts


def write_features(run: Run, read: Read) -> None:
    prepared = _read_and_prepare(run, read, Policy(go_live=False))
    with run.progress.step("building features"):
        run.store.write_run("features", prepared.feature_tables(), run.id)
    run.record["outcome"] = "features"


def _read_and_prepare(run: Run, read: Read, policy: Policy) -> Prepared:
    store, config = run.store, run.config
    with run.progress.step("reading"):
        inputs = read(Reader(store.spark, config.input, run.stage))
        refuse_other_keys(store, inputs.sales, config.input)
        if policy.go_live and not policy.force:
            refuse_other_subject(store, config, inputs.sales.timeline.periods.name)
    prepared = prepare(config, inputs, run.stage, run.progress)
    run.describe(inputs.sales, prepared.counts)
    return prepared


def _restore(run: Run, prepared: Prepared, saved: SavedFit) -> tuple[Prepared, FittedRun]:
    prepared = replace(prepared, rivals=saved.rivals)
    return prepared, with_newcomers(saved.restored(prepared), prepared, run.progress)


def _read_stock(run: Run, prepared: Prepared) -> DataFrame | None:
    """Before any fitting, so that a fault in it costs no time."""
    if not run.config.orders:
        return None
    with run.progress.step("reading the stock"):
        return stock_reader(prepared, run.progress).positions()


def _with_orders(
    prediction: Prediction, stock: DataFrame | None, prepared: Prepared, fitted: FittedRun
) -> Prediction:
    if stock is None:
        return prediction
    forecasts, errors = prediction.tables["distributions"], fitted.blends[-1].errors
    orders = orders_table(forecasts, stock, errors, prepared.config, prepared.timeline)
    return replace(prediction, tables=prediction.tables | {"orders": orders})
