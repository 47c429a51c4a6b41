"""A forecast before its calibration: all that hints at how large its errors will be."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.combine.fold import Facts, Fold, ModelForecast

_NO_WEIGHT = 1e-6


@dataclass(frozen=True)
class Moments:
    """Arrays (series, step). Those that are the same at every step may have one column."""

    point: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    """The deviation that the models expect of their own errors."""
    disagreement: np.ndarray
    """How far the models differ."""
    level: np.ndarray
    """This and the rest are as in Facts."""
    noise: np.ndarray
    signed: np.ndarray
    whole: np.ndarray

    @classmethod
    def of_model(cls, forecast: ModelForecast, facts: Facts) -> Self:
        alone = np.zeros_like(forecast.mean)
        return cls(forecast.point, forecast.mean, forecast.spread, alone, *_history(facts))

    @classmethod
    def of_blend(cls, fold: Fold, weights: np.ndarray) -> Self:
        """The models' forecasts under `weights`, which are (series, model)."""
        point, mean, spread, variance = np.zeros((4, *fold.facts.actual.shape))
        weighted = list(zip(_by_step(fold, weights), fold.forecasts, strict=True))
        for weight, forecast in weighted:
            point += weight * forecast.point
            mean += weight * forecast.mean
            spread += weight * forecast.spread
        for weight, forecast in weighted:
            variance += weight * (forecast.mean - mean) ** 2
        # Rounding must not move a value on which all models agree, as they do on a flat series.
        first = fold.forecasts[0]
        agree = np.logical_and.reduce([each.mean == first.mean for each in fold.forecasts])
        agree &= np.logical_and.reduce([each.point == first.point for each in fold.forecasts])
        point[agree], mean[agree] = first.point[agree], first.mean[agree]
        return cls(point, mean, spread, np.sqrt(variance), *_history(fold.facts))

    def cumulative(self) -> Self:
        """At each step, the same for the sum of the periods up to it."""
        periods = np.arange(1, self.mean.shape[1] + 1)
        total = self.mean.cumsum(axis=1)
        # Halfway between errors that are independent and errors that all agree.
        independent = np.sqrt((self.spread**2).cumsum(axis=1))
        agreeing = self.spread.cumsum(axis=1)
        return replace(
            self,
            point=total,
            mean=total,
            spread=np.sqrt(independent * agreeing),
            disagreement=np.zeros_like(total),
            level=self.level * periods,
            noise=self.noise * periods,
        )


def _by_step(fold: Fold, weights: np.ndarray) -> np.ndarray:
    """(model, series, step). On a rare holiday or promotion, only the models that see it count.

    The weights were earned on ordinary periods, and would water its effect down.
    """
    weights = weights.T[..., None]
    seeing = weights * ~np.array([forecast.blind for forecast in fold.forecasts])
    total = seeing.sum(axis=0)
    return np.where(total > _NO_WEIGHT, seeing / total.clip(_NO_WEIGHT), weights)


def _history(facts: Facts) -> list[np.ndarray]:
    return [values[:, None] for values in (facts.level, facts.noise, facts.signed, facts.whole)]
