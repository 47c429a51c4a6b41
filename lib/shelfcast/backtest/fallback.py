"""One model's forecast for a panel, with the fallback's wherever the model cannot serve."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shelfcast.combine.fold import FAILED, FELL_BACK, FITTED, ModelForecast
from shelfcast.models.arrays import mean_known
from shelfcast.models.base import EACH_SERIES, Forecast, Model, Panel, Predictor, Unsuited
from shelfcast.models.seasonal_naive import SeasonalNaive
from shelfcast.models.smoothing import Ets, Ses
from shelfcast.models.task import Task

FALLBACK = Ets()

# No demand forecast is this many times the largest value that the series has seen.
_WILD = 100
_FEW_VALUES = 6
_STRONG_LIFT = 0.12


@dataclass(frozen=True)
class NotFitted:
    """Stands in for a pooled model that could not be fitted."""

    reason: str
    unsuited: bool
    """Whether the data did not suit it. Otherwise it failed."""

    def predict(self, panel: Panel) -> Forecast:
        raise Unsuited(self.reason) if self.unsuited else RuntimeError(self.reason)


def why_unsuited(model: Model, panel: Panel) -> np.ndarray:
    """For each series, the first reason that it does not suit the model. Empty where it does."""
    reasons = np.where(panel.counts == 0, "no history", "").astype(object)
    for reason, rows in model.unsuited(panel).items():
        reasons[rows & (reasons == "")] = reason
    return reasons


def first_line(error: Exception) -> str:
    text = str(error).strip().partition("\n")[0][:200]
    return text if type(error) in (Unsuited, RuntimeError) else f"{type(error).__name__}: {text}"


def forecast_safely(
    model: Model, predictor: Predictor, panel: Panel
) -> tuple[ModelForecast, np.ndarray]:
    """The forecast, and for each series the reason if it is the fallback's."""
    reasons = why_unsuited(model, panel)
    point, mean, spread = np.full((3, len(panel), panel.horizon), np.nan)
    status = np.where(reasons == "", FITTED, FELL_BACK)
    forecast = ModelForecast(point, mean, spread, status, blind=_rare_periods(panel))
    divisible = model.unit is None and not isinstance(predictor, NotFitted)

    def attempt(rows: np.ndarray) -> None:
        try:
            put(predictor.predict(_some(panel, rows)), forecast, rows)
        except Exception as error:
            if divisible and len(rows) > 1:  # Find the series at fault.
                for half in np.array_split(rows, 2):
                    attempt(half)
            else:
                reasons[rows] = first_line(error)
                forecast.status[rows] = FELL_BACK if isinstance(error, Unsuited) else FAILED

    with warnings.catch_warnings(action="ignore"):
        for rows in _calls(model, panel, np.flatnonzero(reasons == "")):
            attempt(rows)
        for reason, rows in _wild(forecast, panel).items():
            rows &= forecast.status == FITTED
            reasons[rows], forecast.status[rows] = reason, FAILED
        _fall_back(forecast, panel)
    _tidy(forecast, panel)
    if model.uses_ahead:
        forecast.blind[status == FITTED] = False
    lifted = np.abs(panel.lift()[:, panel.length :]) > _STRONG_LIFT
    sees_lifts = (status == FITTED) & model.uses_lifts
    forecast.blind[~sees_lifts] |= lifted[~sees_lifts]
    return forecast, reasons


def put(part: Forecast, whole: ModelForecast, rows: np.ndarray) -> None:
    whole.point[rows] = part.mean if part.point is None else part.point
    whole.mean[rows] = part.mean
    whole.spread[rows] = np.nan if part.spread is None else part.spread


def _rare_periods(panel: Panel) -> np.ndarray:
    """(series, step): where a known column that is seldom on is on."""
    found = np.zeros((len(panel), panel.horizon), bool)
    for name, column in panel.task.ahead.items():
        if column.rare and name in panel.ahead:
            found |= column.is_on(panel.ahead[name][:, panel.length :])
    return found


def _some(panel: Panel, rows: np.ndarray) -> Panel:
    return panel if len(rows) == len(panel) else panel.take(rows)


def _calls(model: Model, panel: Panel, rows: np.ndarray) -> Iterator[np.ndarray]:
    """The rows that each call of `predict` gets."""
    if model.unit == EACH_SERIES:
        yield from rows[:, None]
    elif model.unit:
        owners = panel.group(model.unit)[rows]
        yield from (rows[owners == owner] for owner in np.unique(owners))
    elif len(rows):
        yield rows


def _wild(forecast: ModelForecast, panel: Panel) -> dict[str, np.ndarray]:
    largest = np.fmax.reduce(np.abs(panel.y), axis=1)
    size = np.maximum(np.abs(forecast.point), np.abs(forecast.mean)).max(axis=1)
    return {
        "its forecast was not finite": ~np.isfinite(size),
        "its forecast was far beyond the history": (size > _WILD * largest) & (largest > 0),
    }


def _fall_back(forecast: ModelForecast, panel: Panel) -> None:
    unserved = np.flatnonzero((forecast.status != FITTED) & (panel.counts > 0))
    if len(unserved):
        put(FALLBACK.predict(_some(panel, unserved)), forecast, unserved)
    for values in (forecast.point, forecast.mean, forecast.spread):
        values[panel.counts == 0] = 0
    without_spread = np.flatnonzero(~np.isfinite(forecast.spread).all(axis=1))
    if len(without_spread):
        forecast.spread[without_spread] = _plain_spread(_some(panel, without_spread))


def _plain_spread(panel: Panel) -> np.ndarray:
    """For a model that cannot tell its own: the in-sample errors of the better simple rule."""
    smoothed, seasonal = (rule.predict(panel).spread for rule in (Ses(), SeasonalNaive()))
    assert smoothed is not None and seasonal is not None
    return np.where(seasonal[:, :1] < smoothed[:, :1], seasonal, smoothed)


def _tidy(forecast: ModelForecast, panel: Panel) -> None:
    """A flat series stays flat, and only a signed one goes below zero."""
    lowest, highest = np.fmin.reduce(panel.y, axis=1), np.fmax.reduce(panel.y, axis=1)
    flat = (lowest == highest) & ((panel.counts > 2) | (lowest == 0))
    forecast.point[flat] = forecast.mean[flat] = lowest[flat, None]
    forecast.spread[flat] = 0
    for values in (forecast.point, forecast.mean, forecast.spread):
        values[~panel.signed] = values[~panel.signed].clip(0)
    # A few values say little about the noise, however alike they are.
    few = (panel.counts < _FEW_VALUES) & ~flat
    doubt = np.abs(forecast.mean[few]) / (1 + panel.counts[few, None])
    forecast.spread[few] = np.maximum(forecast.spread[few], doubt)
    intermittent = (lowest == 0) & ~flat
    least = _least_spread(panel.y[intermittent], forecast.mean[intermittent], panel.task)
    forecast.spread[intermittent] = np.maximum(forecast.spread[intermittent], least)


def _least_spread(y: np.ndarray, mean: np.ndarray, task: Task) -> np.ndarray:
    """Demand that is either nothing or a whole sale varies at least this much about its mean.

    A model that forecasts next to nothing would otherwise claim to be nearly sure. It would then
    take the blend's weight, and its misses would swell the quantiles of every other series.
    """
    smallest_sale = np.min(y, axis=1, where=y > 0, initial=np.inf, keepdims=True)
    lately = np.nan_to_num(mean_known(y[:, -task.spans.level :]))[:, None]
    by_forecast, by_history = (rate * (smallest_sale - rate) for rate in (mean, lately))
    return np.sqrt(np.maximum(by_forecast, by_history).clip(0))
