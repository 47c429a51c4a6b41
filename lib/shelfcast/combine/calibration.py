"""The size and the shape of a forecast's errors, learned from the backtest's.

A regression first predicts the size of each row's error, from the step, the forecast's level and
the series' own noise. Errors in those units are then pooled by signal-to-noise ratio, which sets
their shape: skewed and piled at zero when it is low, nearly normal when it is high. Where errors
are few, both parts lean on a gamma distribution with the model's own spread.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import gammaincinv, ndtri

from shelfcast.combine.moments import Moments
from shelfcast.models.arrays import ratio
from shelfcast.models.loglinear import fit_loglinear

_SIGNALS = np.geomspace(0.02, 200, 41)
_MEAN_MISS = np.sqrt(2 / np.pi)  # Of a standard normal.
_PRIOR = np.array([np.log(_MEAN_MISS), 0, 0, 0, 0, 0])
_PRIOR_ROWS = 30
_BIN_ROWS = 1500
_MOST_BINS = 12


@dataclass(frozen=True)
class Calibration:
    coefficients: np.ndarray
    levels: np.ndarray
    table: np.ndarray
    """Quantiles of the error in deviations, as (level, signal-to-noise ratio)."""

    @classmethod
    def without_backtest(cls, levels: Sequence[float]) -> Self:
        return cls(_PRIOR, np.array(levels), _gamma(np.array(levels)))

    @classmethod
    def learn(cls, moments: Moments, actual: np.ndarray, levels: Sequence[float]) -> Self:
        rows = ~np.isnan(actual) & (moments.spread > 0)
        errors = (actual - moments.mean)[rows]
        design = np.column_stack([column[rows] for column in _design(moments)])
        misses = np.abs(errors) / moments.spread[rows]
        coefficients = fit_loglinear(design, misses, _PRIOR, _PRIOR_ROWS)
        deviation = _deviation(moments, coefficients)
        signal = _signal(moments, deviation)[rows]
        table = _table(signal, errors / deviation[rows], np.array(levels))
        return cls(coefficients, np.array(levels), table)

    def deviation(self, moments: Moments) -> np.ndarray:
        return _deviation(moments, self.coefficients)

    def errors(self, moments: Moments, levels: np.ndarray) -> np.ndarray:
        """The errors at `levels`, which broadcast against (series, step).

        A level between two that were learned is interpolated, and one beyond them is held there.
        """
        deviation = self.deviation(moments)
        row, up = _between(ndtri(levels), ndtri(self.levels))
        column, right = _between(_signal(moments, deviation), _SIGNALS)
        # No series without a history has been scored, so those keep the gamma.
        is_new = np.isnan(moments.level).astype(int)

        def along(row: np.ndarray) -> np.ndarray:
            low, high = self._tables[is_new, row, column], self._tables[is_new, row, column + 1]
            return low + right * (high - low)

        errors = along(row)
        if up.any():
            errors = errors + up * (along(row + 1) - errors)
        return deviation * errors

    def shared_errors(self, moments: Moments, levels: np.ndarray) -> np.ndarray:
        """The same for many levels (path, step) that all series share, as (path, series, step)."""
        learned = self.errors(moments, self.levels[:, None, None])
        row, up = _between(ndtri(levels.T), ndtri(self.levels))
        rows = np.eye(len(self.levels) + 1)[:, :-1]
        weights = rows[row] * (1 - up[..., None]) + rows[row + 1] * up[..., None]
        by_step = weights @ np.ascontiguousarray(learned.transpose(2, 0, 1))
        return by_step.transpose(1, 2, 0)

    @cached_property
    def _tables(self) -> np.ndarray:
        """The table and the gamma's, each with its last row and column twice."""
        return np.pad([self.table, _gamma(self.levels)], ((0, 0), (0, 1), (0, 1)), mode="edge")


def _between(values: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The point at or below each value, and how far the value lies toward the next."""
    position = np.interp(values, points, np.arange(len(points)))
    below = position.astype(int)
    return below, position - below


def _design(moments: Moments) -> list[np.ndarray]:
    """What may show that an error will be larger or smaller than the model's own spread."""
    size, horizon = np.abs(moments.mean), moments.mean.shape[1]

    def log_ratio(top: np.ndarray, bottom: np.ndarray, limit: float) -> np.ndarray:
        return np.log(ratio(np.nan_to_num(top), bottom, 1.0).clip(1 / limit, limit))

    columns = [
        np.ones(1),
        np.log(np.arange(1, horizon + 1) / np.sqrt(horizon)),
        log_ratio(size, moments.spread, 30),
        log_ratio(size, moments.level, 5),
        log_ratio(moments.noise, moments.spread, 5),
        np.log1p(ratio(moments.disagreement, moments.spread, 0.0).clip(0, 10)),
    ]
    return [np.broadcast_to(column, size.shape) for column in columns]


def _deviation(moments: Moments, coefficients: np.ndarray) -> np.ndarray:
    terms = zip(coefficients, _design(moments), strict=True)
    factor = np.exp(sum(weight * column for weight, column in terms)) / _MEAN_MISS
    return moments.spread * np.where(np.isnan(moments.level), 1, factor)


def _signal(moments: Moments, deviation: np.ndarray) -> np.ndarray:
    """A series that may be negative has no wall at zero, like one that is far from it."""
    signal = np.where(moments.signed, np.inf, ratio(moments.mean, deviation, np.inf))
    return signal.clip(_SIGNALS[0], _SIGNALS[-1])


def _gamma(levels: np.ndarray) -> np.ndarray:
    return gammaincinv(_SIGNALS**2, levels[:, None]) / _SIGNALS - _SIGNALS


def _table(signal: np.ndarray, errors: np.ndarray, levels: np.ndarray) -> np.ndarray:
    table = _gamma(levels)
    if not len(errors) or not len(levels):
        return table
    order = np.argsort(signal, kind="stable")
    signal, errors = signal[order], errors[order]
    bins = int(np.clip(len(errors) // _BIN_ROWS, 1, _MOST_BINS))
    middles = np.array([np.median(part) for part in np.array_split(signal, bins)])
    # What the gamma misses, so that the bound at zero holds all through a bin.
    for row, level in zip(table, levels, strict=True):
        parts = np.array_split(errors - np.interp(signal, _SIGNALS, row), bins)
        evidence = len(parts[0]) * min(level, 1 - level)
        found = [np.quantile(part, level) * evidence / (evidence + 5) for part in parts]
        row += np.interp(_SIGNALS, middles, found) * np.minimum(_SIGNALS / middles[0], 1)
    return np.sort(table, axis=0)
