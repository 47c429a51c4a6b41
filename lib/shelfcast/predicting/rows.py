"""The rows of each per-series table, made on the executors. A function for each table."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from shelfcast.calendars.local_time import real_steps
from shelfcast.combine.classes import CLASSES, classify
from shelfcast.combine.distribution import Distribution
from shelfcast.config import Config
from shelfcast.models.base import Mark
from shelfcast.output.distributions import Details, pack_moments
from shelfcast.output.schemas import KEPT_SCORES, SCORES
from shelfcast.planning.lead_time import lead_time_demand
from shelfcast.planning.life_cycle import STAGES
from shelfcast.planning.overrides import NO_OVERRIDE
from shelfcast.planning.zeros import marked_runs
from shelfcast.predicting.bucket import BLEND, Bucket
from shelfcast.predicting.metrics import finished

_STATUS = pa.array(["ok", "fallback", "failed"])
_NEGLIGIBLE = 1e-6

type Columns = dict[str, Any]
"""Values by column name. `row` holds the series that each of the table's rows belongs to."""


def dated_rows(
    forecast: Distribution,
    cutoff: int,
    times: pa.Array,
    config: Config,
    quantiles: np.ndarray | None = None,
    kept: np.ndarray | None = None,
) -> Columns:
    """A row for each series and step, or for those that are `kept`."""
    if quantiles is None:
        quantiles = forecast.quantiles(config.quantiles)
    if kept is None:
        kept = np.ones(forecast.mean.shape, bool)
    row, step = np.nonzero(kept)
    return {
        "row": row,
        "time": times.take(cutoff + step + 1),
        "origin": times[cutoff],
        "step": step + 1,
        "forecast": forecast.point[kept],
        "mean": forecast.mean[kept],
        **dict(zip(config.quantile_columns, quantiles[:, kept], strict=True)),
    }


def archive(bucket: Bucket) -> Iterator[Columns]:
    names = [*bucket.runs, BLEND, "fallback", "similar_series"]
    weights = _own_weights(bucket)
    used = (weights > _NEGLIGIBLE).sum(axis=1)
    choice = weights.argmax(axis=1)
    choice[used > 1] = names.index(BLEND)
    choice[used == 0] = names.index("fallback")
    choice[np.isnan(bucket.live.facts.level)] = names.index("similar_series")
    columns = dated_rows(bucket.forecast, bucket.live.cutoff, bucket.times, bucket.config)
    yield columns | {"model": pa.array(names).take(choice[columns["row"]])}


def model_forecasts(bucket: Bucket) -> Iterator[Columns]:
    for number, label in enumerate(bucket.runs):
        forecast = bucket.blends[-1].model_forecast(bucket.live, number)
        columns = dated_rows(forecast, bucket.live.cutoff, bucket.times, bucket.config)
        yield columns | {"model": label}


def backtests(bucket: Bucket) -> Iterator[Columns]:
    for label, folds in bucket.tested.items():
        for tested in folds:
            actual = tested.fold.facts.actual
            known = ~np.isnan(actual)
            where = tested.fold.cutoff, bucket.times, bucket.config
            columns = dated_rows(tested.forecast, *where, tested.quantiles, known)
            yield columns | {"model": label, "actual": actual[known]}


def series_metrics(bucket: Bucket) -> Iterator[Columns]:
    weights = _own_weights(bucket)
    for number, (label, run) in enumerate(bucket.runs.items()):
        yield _scores(bucket, label) | {
            "row": np.arange(len(bucket)),
            "model": label,
            "weight": weights[:, number].round(6),
            "status": _STATUS.take(run.forecasts[-1].status),
            "reason": [reason or None for reason in run.reasons],
        }


def series(bucket: Bucket) -> Iterator[Columns]:
    fitted, labels = bucket.live.fitted, list(bucket.runs)
    classes = classify(bucket.life_cycle.panel.y)
    stages = [STAGES[code] for code in bucket.life_cycle.stage]
    reasons = zip(*(run.reasons for run in bucket.runs.values()), strict=True)
    yield _kept_scores(bucket) | {
        "row": np.arange(len(bucket)),
        "demand_class": pa.array(CLASSES).take(classes.code),
        "adi": classes.adi,
        "cv2": classes.cv2,
        "status": np.select([fitted.all(1), fitted.any(1)], ["ok", "partial"], "fallback"),
        "reason": [_reasons_text(labels, each) for each in reasons],
        "models": [_weights_text(labels, each) for each in _own_weights(bucket).tolist()],
        "life_cycle": [stage for stage, _ in stages],
        "life_cycle_reason": [reason for _, reason in stages],
        "recent_mean": bucket.live.facts.level,
        "forecast_mean": bucket.forecast.mean.mean(axis=1),
        "last_seen": bucket.times.take(bucket.rows["last_seen"].combine_chunks()),
        "unplanned_periods": bucket.rows["unplanned"].to_numpy(),
        "attribute_values": _attribute_values(bucket),
    }


def fit_series(bucket: Bucket) -> Iterator[Columns]:
    yield _kept_scores(bucket) | {"row": np.arange(len(bucket)), "best_model": bucket.best_models}


def zero_runs(bucket: Bucket) -> Iterator[Columns]:
    for mark in Mark:
        if mark not in (Mark.NONE, Mark.SHUT):
            runs = marked_runs(bucket.life_cycle.panel, mark)
            yield {
                "row": runs.series,
                "cause": mark.name.lower(),
                "first_period": bucket.times.take(runs.start),
                "last_period": bucket.times.take(runs.end - 1),
                "periods": runs.end - runs.start,
            }


def lead_times(bucket: Bucket) -> Iterator[Columns]:
    wanted = bucket.config.lead_time
    assert wanted
    periods = _for_each_series(bucket, wanted.periods).astype(int)
    service_level = _for_each_series(bucket, wanted.service_level)
    mean, quantile = lead_time_demand(bucket.if_stocked, periods, service_level)
    yield {
        "row": np.arange(len(bucket)),
        "lead_time": periods,
        "service_level": service_level,
        "mean": mean,
        "quantile": quantile,
        "safety_stock": (quantile - mean).clip(0),
    }


def distributions(bucket: Bucket) -> Iterator[Columns]:
    attributes = [bucket.rows[name].to_pylist() for name in bucket.config.input.attribute_columns]
    yield _details(bucket).packed() | {
        "row": np.arange(len(bucket)),
        "stored_moments": pack_moments(bucket.forecast.moments),
        "stored_if_stocked": pack_moments(bucket.if_stocked.moments, bucket.life_cycle.silent),
        "stored_attributes": list(zip(*attributes, strict=True)) or [()] * len(bucket),
    }


def _details(bucket: Bucket) -> Details:
    panel, mean = bucket.life_cycle.panel, bucket.forecast.mean
    price, last_year = np.full((2, *mean.shape), np.nan)
    if priced := next(iter(panel.task.prices), None):
        price = panel.ahead[priced][:, panel.length :][:, real_steps(panel)]
    if year := panel.task.spans.year:
        then = panel.length - year + np.arange(min(panel.horizon, year))
        last_year[:, np.flatnonzero(then >= 0)] = panel.as_sold[:, then[then >= 0]]
    override = mean - bucket.model_forecast.mean
    tested = [each.forecast.mean for each in bucket.tested[bucket.compared[-1]]]
    backtest = np.reshape(tested, (len(tested), *mean.shape)).swapaxes(0, 1)
    return Details(mean, price, last_year, override, bucket.explanation.parts, backtest)


def effects(bucket: Bucket) -> Iterator[Columns]:
    yield from bucket.explanation.effects


def overrides(bucket: Bucket) -> Iterator[Columns]:
    numbers, model = bucket.changes["override"], bucket.model_forecast
    changed = numbers != NO_OVERRIDE
    titles, reasons = (pa.array(each) for each in zip(*bucket.overrides, strict=True))
    columns = dated_rows(
        bucket.forecast, bucket.live.cutoff, bucket.times, bucket.config, kept=changed
    )
    yield columns | {
        "model_forecast": model.point[changed],
        "model_mean": model.mean[changed],
        "override": titles.take(numbers[changed]),
        "reason": reasons.take(numbers[changed]),
    }


TABLES: dict[str, Callable[[Bucket], Iterator[Columns]]] = {
    "archive": archive,
    "model_forecasts": model_forecasts,
    "backtests": backtests,
    "series_metrics": series_metrics,
    "series": series,
    "fit_series": fit_series,
    "zero_runs": zero_runs,
    "lead_times": lead_times,
    "distributions": distributions,
    "effects": effects,
    "overrides": overrides,
}


def _own_weights(bucket: Bucket) -> np.ndarray:
    """The weights, less those that go to the fallback."""
    return bucket.weights * bucket.live.fitted


def _scores(bucket: Bucket, label: str) -> Columns:
    sums = bucket.sums[label]
    return {name: finished(name, bucket.config.metric, *sums[name]) for name in SCORES}


def _kept_scores(bucket: Bucket) -> Columns:
    """The blend's scores: from this backtest, or as an earlier fit stored them."""
    if bucket.has_stored_scores:
        return {name: bucket.rows[name].to_numpy() for name in KEPT_SCORES}
    return _scores(bucket, bucket.compared[-1])


def _reasons_text(labels: list[str], reasons: tuple[str, ...]) -> str | None:
    named = [f"{label}: {reason}" for label, reason in zip(labels, reasons, strict=True) if reason]
    return "; ".join(named) or None


def _weights_text(labels: list[str], weights: list[float]) -> str:
    used = [pair for pair in zip(labels, weights, strict=True) if pair[1] > _NEGLIGIBLE]
    if len(used) < 2:
        return used[0][0] if used else "fallback"
    used.sort(key=lambda pair: (-pair[1], pair[0]))
    return ", ".join(f"{label} {weight:.0%}" for label, weight in used)


def _attribute_values(bucket: Bucket) -> list[str] | str:
    names = bucket.config.input.attribute_columns
    if not names:
        return "{}"
    values = bucket.rows.select(list(names)).rename_columns(list(names.values()))
    return [json.dumps(row, ensure_ascii=False) for row in values.to_pylist()]


def _for_each_series(bucket: Bucket, setting: float | str) -> np.ndarray:
    """A number, or the values of the attribute that the setting names."""
    if isinstance(setting, str):
        column = bucket.config.input.attribute_column(setting)
        return bucket.rows[column].cast(pa.float64()).to_numpy()
    return np.full(len(bucket), setting)
