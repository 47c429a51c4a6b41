"""Error metrics, each as two sums that add up across folds, series and classes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shelfcast.combine.classes import since_first_sale
from shelfcast.models.arrays import mean_known, ratio

Sums = tuple[np.ndarray, np.ndarray]


class Truth(NamedTuple):
    """Actuals (..., step), NaN where not to be scored, and the scales (...) known at the origin."""

    actual: np.ndarray
    mase_scale: np.ndarray
    rmsse_scale: np.ndarray

    def take(self, rows: np.ndarray) -> "Truth":
        return Truth(*(values[rows] for values in self))


def scales(y: np.ndarray, season: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean absolute seasonal change and the mean squared change, from the first sale on."""
    y = since_first_sale(y)
    changes = np.abs(np.diff(y, axis=1))
    seasonal = np.abs(y[:, season:] - y[:, :-season])
    # A series with under a season and a half is scaled by its changes from period to period.
    enough = (~np.isnan(seasonal)).sum(axis=1) >= season / 2
    return np.where(enough, mean_known(seasonal), mean_known(changes)), mean_known(changes**2)


def _mean_of(losses: np.ndarray) -> Sums:
    known = ~np.isnan(losses)
    return np.where(known, losses, 0).sum(-1), known.sum(-1)


def _per_unit_sold(amounts: np.ndarray, truth: Truth) -> Sums:
    return _mean_of(amounts)[0], _mean_of(np.abs(truth.actual))[0]


def _per_series(errors: np.ndarray) -> Sums:
    return _mean_of(errors[..., None])


def _smape(truth: Truth, forecast: np.ndarray) -> Sums:
    miss = np.abs(forecast - truth.actual)
    percents = 200 * ratio(miss, np.abs(forecast) + np.abs(truth.actual), 0.0)
    return _mean_of(np.where(np.isnan(miss), np.nan, percents))


def _rmsle(truth: Truth, forecast: np.ndarray) -> Sums:
    return _mean_of((np.log1p(forecast.clip(0)) - np.log1p(truth.actual.clip(0))) ** 2)


def _rmsse(truth: Truth, forecast: np.ndarray) -> Sums:
    squared = mean_known((forecast - truth.actual) ** 2)
    return _per_series(np.sqrt(ratio(squared, truth.rmsse_scale)))


METRICS: dict[str, Callable[[Truth, np.ndarray], Sums]] = {
    "rmsse": _rmsse,
    "rmse": lambda t, f: _mean_of((f - t.actual) ** 2),
    "wape": lambda t, f: _per_unit_sold(np.abs(f - t.actual), t),
    "mase": lambda t, f: _per_series(ratio(mean_known(np.abs(f - t.actual)), t.mase_scale)),
    "mae": lambda t, f: _mean_of(np.abs(f - t.actual)),
    "mape": lambda t, f: _mean_of(100 * ratio(np.abs(f - t.actual), np.abs(t.actual))),
    "smape": _smape,
    "rmsle": _rmsle,
    "bias": lambda t, f: _per_unit_sold(f - t.actual, t),
}


def interval_sums(
    truth: Truth, quantiles: np.ndarray, levels: tuple[float, ...]
) -> dict[str, Sums]:
    """How the quantiles (level, ..., step) held: the outermost two, and the pinball loss of all."""
    actual = truth.actual
    unknown = np.where(np.isnan(actual), np.nan, 0)
    if not levels:
        nothing = _mean_of(np.full(actual.shape, np.nan))
        return dict.fromkeys(("coverage", "below", "above", "quantile_loss"), nothing)
    below, above = actual < quantiles[0], actual > quantiles[-1]
    misses = zip(levels, actual - quantiles, strict=True)
    pinball = sum(np.maximum(level * miss, (level - 1) * miss) for level, miss in misses)
    return {
        "coverage": _mean_of(~(below | above) + unknown),
        "below": _mean_of(below + unknown),
        "above": _mean_of(above + unknown),
        "quantile_loss": _per_unit_sold(2 * np.asarray(pinball) / len(levels), truth),
    }


def finish(name: str, top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    value = ratio(top, bottom)
    return np.sqrt(value) if name in ("rmse", "rmsle") else value


def score(name: str, truth: Truth, forecast: np.ndarray) -> float:
    top, bottom = METRICS[name](truth, forecast)
    return float(finish(name, top.sum(), bottom.sum()))
