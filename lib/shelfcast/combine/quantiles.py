"""Quantiles around a forecast, calibrated on backtest errors pooled over similar rows.

A regression first predicts the size of each row's error, from the step, the forecast's level and
the series' own noise. Errors in those units are then pooled by signal-to-noise ratio, which sets
their shape: skewed and piled at zero when it is low, nearly normal when it is high. Where errors
are few, both parts lean on a gamma distribution with the model's own spread.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from shelfcast.combine.outcomes import Outcomes
from shelfcast.models.arrays import ratio
from shelfcast.models.loglinear import fit_loglinear

_RATIOS = np.geomspace(0.02, 200, 41)
_MEAN_MISS = np.sqrt(2 / np.pi)  # Of a standard normal.
_PRIOR = np.array([np.log(_MEAN_MISS), 0, 0, 0, 0, 0])
_PRIOR_ROWS = 30
_BIN_ROWS = 1500


class Centre(NamedTuple):
    """A forecast to put quantiles around: arrays (series, origin, step)."""

    point: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    disagreement: np.ndarray
    """How far the models that make it differ."""


@dataclass(frozen=True)
class Calibration:
    coefficients: np.ndarray
    table: np.ndarray
    """Quantiles of the error in deviations, as (level, signal-to-noise ratio)."""
    prior: np.ndarray
    """The same before any backtest. It serves series with no history, which none has scored."""

    def quantiles(self, centre: Centre, outcomes: Outcomes) -> np.ndarray:
        """(level, series, origin, step)"""
        deviation = _deviation(centre, outcomes, self.coefficients)
        signal = _signal(centre, deviation, outcomes)
        result = np.empty((len(self.table), *signal.shape))
        new = np.isnan(outcomes.level)
        for out, row, prior in zip(result, self.table, self.prior, strict=True):
            scores = np.interp(signal, _RATIOS, row)
            scores[new] = np.interp(signal[new], _RATIOS, prior)
            out[:] = centre.mean + deviation * scores
        result = np.where(outcomes.signed[..., None], result, result.clip(0))
        # The quantiles of whole numbers are whole numbers.
        return np.where(outcomes.whole[..., None], np.rint(result), result) + 0.0


def calibrate(centre: Centre, backtest: Outcomes, levels: tuple[float, ...]) -> Calibration:
    rows = ~np.isnan(backtest.actual) & (centre.spread > 0)
    errors = (backtest.actual - centre.mean)[rows]
    design = np.stack([column[rows] for column in _design(centre, backtest)], axis=-1)
    coefficients = fit_loglinear(design, np.abs(errors) / centre.spread[rows], _PRIOR, _PRIOR_ROWS)
    deviation = _deviation(centre, backtest, coefficients)
    signal = _signal(centre, deviation, backtest)[rows]
    table = _table(signal, errors / deviation[rows], np.array(levels))
    return Calibration(coefficients, table, _gamma(np.array(levels), _RATIOS))


def _design(centre: Centre, outcomes: Outcomes) -> list[np.ndarray]:
    """What may show that an error will be larger or smaller than the model's own spread."""
    level, noise = outcomes.level[..., None], outcomes.noise[..., None]
    size = np.abs(centre.mean)

    def log_ratio(top: np.ndarray, bottom: np.ndarray, limit: float) -> np.ndarray:
        return np.log(ratio(np.nan_to_num(top), bottom, 1.0).clip(1 / limit, limit))

    columns = [
        np.ones(1),
        np.log(np.arange(1, size.shape[-1] + 1) / np.sqrt(size.shape[-1])),
        log_ratio(size, centre.spread, 30),
        log_ratio(size, level, 5),
        log_ratio(noise, centre.spread, 5),
        np.log1p(ratio(centre.disagreement, centre.spread, 0.0).clip(0, 10)),
    ]
    return [np.broadcast_to(column, size.shape) for column in columns]


def _deviation(centre: Centre, outcomes: Outcomes, coefficients: np.ndarray) -> np.ndarray:
    terms = zip(coefficients, _design(centre, outcomes), strict=True)
    factor = np.exp(sum(weight * column for weight, column in terms)) / _MEAN_MISS
    return centre.spread * np.where(np.isnan(outcomes.level)[..., None], 1, factor)


def _signal(centre: Centre, deviation: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """A series that may be negative has no wall at zero, like one that is far from it."""
    signal = np.where(outcomes.signed[..., None], np.inf, ratio(centre.mean, deviation, np.inf))
    return signal.clip(_RATIOS[0], _RATIOS[-1])


def _gamma(levels: np.ndarray, signal: np.ndarray) -> np.ndarray:
    return gammaincinv(signal**2, levels[:, None]) / signal - signal


def _table(signal: np.ndarray, scores: np.ndarray, levels: np.ndarray) -> np.ndarray:
    table = _gamma(levels, _RATIOS)
    if not len(scores) or not len(levels):
        return table
    bins = np.array_split(np.argsort(signal), int(np.clip(len(scores) // _BIN_ROWS, 1, 12)))
    middles = np.array([np.median(signal[rows]) for rows in bins])
    # What the gamma misses, so that the bound at zero holds all through a bin.
    for row, level in zip(table, levels, strict=True):
        left = scores - np.interp(signal, _RATIOS, row)
        evidence = len(bins[0]) * min(level, 1 - level)
        found = [np.quantile(left[rows], level) * evidence / (evidence + 5) for rows in bins]
        row += np.interp(_RATIOS, middles, found) * np.minimum(_RATIOS / middles[0], 1)
    return np.sort(table, axis=0)
