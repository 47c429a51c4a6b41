"""Errors that all series share. A few folds show them only a few times, however many the series."""

from collections.abc import Sequence

import numpy as np

from shelfcast.combine.moments import Moments
from shelfcast.models.arrays import ratio

# Of the bias that a backtest shows, this share is taken as the luck of its periods.
_LUCK = 0.5
_LARGEST_BIAS = 1.6
# A fold's errors may be this many times those of the middle fold before they are drawn in.
_USUAL_RANGE = 1.1
_FEWEST_ERRORS = 100


def tempered(actuals: Sequence[np.ndarray], forecasts: Sequence[Moments]) -> list[np.ndarray]:
    """Each fold's actuals, as far as they tell of the errors to come.

    A fold that met a first Christmas would otherwise widen and lift the quantiles of February.
    """
    folds = list(zip(actuals, forecasts, strict=True))
    misses = [_scaled(np.abs(actual - forecast.mean), forecast) for actual, forecast in folds]
    sizes = np.array(
        [each.clip(max=5).mean() if len(each) >= _FEWEST_ERRORS else 0 for each in misses]
    )
    if not sizes.any():
        return list(actuals)
    excess = (sizes / np.median(sizes[sizes > 0]) / _USUAL_RANGE).clip(1) ** 1.2
    folds = [
        (forecast.mean + (actual - forecast.mean) / times, forecast)
        for (actual, forecast), times in zip(folds, excess, strict=True)
    ]
    sold = sum(_scaled(actual, forecast, True).sum() for actual, forecast in folds)
    due = sum(
        _scaled(forecast.mean + 0 * actual, forecast, True).sum() for actual, forecast in folds
    )
    luck = ratio(np.array(sold), due, 1.0).clip(1 / _LARGEST_BIAS, _LARGEST_BIAS) ** _LUCK
    return [np.where(forecast.signed, actual, actual / luck) for actual, forecast in folds]


def _scaled(values: np.ndarray, forecast: Moments, unsigned: bool = False) -> np.ndarray:
    """The known values, in units of the error that is expected of them."""
    scale = np.maximum(forecast.spread, 0.3 * np.nan_to_num(forecast.noise))
    counted = ~np.isnan(values) & (forecast.spread > 0) & ~(forecast.signed & unsigned)
    return values[counted] / scale[counted]
