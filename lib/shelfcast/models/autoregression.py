"""A linear autoregression on long lags, with each series shrunk toward the pooled coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from shelfcast.config.section import Span
from shelfcast.models.arrays import completed
from shelfcast.models.base import Forecast, Model, Panel, Predictor, Unsuited, shorter_than

if TYPE_CHECKING:
    from optuna import Trial

_LONGEST_SEASON = 200
_MOST_ROWS = 2000


class Autoregression(Model):
    """A ridge regression on the last values, per series, shrunk toward one fitted to all."""

    lags: Span | None = Field(None, le=1000)
    """By default they span the longest season up to 200, and the shortest once more."""
    shrinkage: float = Field(1.0, gt=0)
    """How hard each series is drawn toward the pooled coefficients."""

    def _lags(self, panel: Panel) -> int:
        seasons = panel.task.seasons
        longest = max([4, *(season for season in seasons if season <= _LONGEST_SEASON)])
        if longest > seasons[0]:
            span = longest + seasons[0] + 1
        else:  # A short season is taken twice.
            span = (2 * longest if longest < 24 else longest) + 2
        return self.lags or max(min(span, panel.length // 2), 1)

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        return shorter_than(panel, self._lags(panel) + 2)

    def fit(self, sample: Panel) -> Predictor:
        lags = self._lags(sample)
        gram = sum(_gram(values, lags) for values, _, _ in _standardised(sample))
        if not np.any(gram):
            raise Unsuited("too little history to learn from")
        assert isinstance(gram, np.ndarray)
        return FittedAutoregression(
            _ridge(gram, np.zeros(lags), 1e-4 * gram[-1, -1] / lags + 1), self.shrinkage
        )

    def search(self, trial: "Trial") -> dict[str, Any]:
        return {"shrinkage": trial.suggest_float("shrinkage", 0.01, 100, log=True)}


@dataclass(frozen=True)
class FittedAutoregression:
    coefficients: np.ndarray
    """Oldest lag first."""
    shrinkage: float

    def predict(self, panel: Panel) -> Forecast:
        lags, horizon = len(self.coefficients), panel.horizon
        own, recent = np.empty((2, len(panel), lags))
        centre, scale, noise, reach = np.empty((4, len(panel), 1))
        for i, (values, centre[i], scale[i]) in enumerate(_standardised(panel)):
            gram = _gram(values, lags)
            pooled = np.append(-self.coefficients, 1)
            noise[i] = pooled @ gram @ pooled / (len(values) - lags)
            penalty = self.shrinkage * _PRIOR_PRECISION * lags * noise[i, 0] + 1e-6
            own[i] = _ridge(gram, self.coefficients, penalty)
            recent[i], reach[i] = values[-lags:], 2 * np.abs(values).max()
        paths = _roll(own, recent, horizon)
        # Shrinking lag k by r^k shrinks every root by r, until no path leaves twice the range seen.
        while (wild := (np.abs(paths) > reach + 1e-9).any(axis=1)).any():
            own[wild] *= (1 - 0.1 / lags) ** np.arange(lags, 0, -1)
            paths[wild] = _roll(own[wild], recent[wild], horizon)
        shock = np.zeros_like(recent)
        shock[:, -1] = 1
        echo = np.column_stack([shock[:, -1], _roll(own, shock, horizon - 1)])
        spread = np.sqrt(noise.clip(0) * np.cumsum(echo**2, axis=1))
        return Forecast(centre + scale * paths, spread=scale * spread)


_PRIOR_PRECISION = 10.0


def _standardised(panel: Panel) -> Iterator[tuple[np.ndarray, float, float]]:
    """Each series less its mean, in units of its seasonal differences; that mean; and that unit."""
    season = panel.task.seasons[0]
    for y in panel.y:
        values = completed(y, season)[-_MOST_ROWS:]
        lag = season if len(values) > 2 * season else 1
        centre = values.mean()
        scale = max(np.abs(values[lag:] - values[:-lag]).mean(), 1e-3 * values.std()) or 1.0
        yield (values - centre) / scale, centre, scale


def _gram(values: np.ndarray, lags: int) -> np.ndarray:
    """[X y]'[X y], which adds up across series."""
    rows = np.ascontiguousarray(sliding_window_view(values, lags + 1))
    return rows.T @ rows


def _ridge(gram: np.ndarray, prior: np.ndarray, penalty: float) -> np.ndarray:
    matrix = gram[:-1, :-1] + penalty * np.eye(len(prior))
    return np.linalg.solve(matrix, gram[:-1, -1] + penalty * prior)


def _roll(coefficients: np.ndarray, recent: np.ndarray, steps: int) -> np.ndarray:
    lags = recent.shape[1]
    path = np.pad(recent, ((0, 0), (0, steps)))
    for step in range(steps):
        path[:, lags + step] = (
            (coefficients * path[:, step : step + lags]).sum(1).clip(-1e100, 1e100)
        )
    return path[:, lags:]
