"""What the models forecast from one cut-off for many series, beside what happened."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from shelfcast.combine.metrics import Truth

FITTED, FELL_BACK, FAILED = 0, 1, 2


@dataclass(frozen=True)
class ModelForecast:
    """One model's forecast, with the fallback's wherever the model could not serve."""

    point: np.ndarray
    """(series, step), like `mean` and `spread`."""
    mean: np.ndarray
    spread: np.ndarray
    status: np.ndarray
    """For each series: FITTED, FELL_BACK or FAILED."""
    blind: np.ndarray
    """(series, step): where this forecast cannot see a rare known column or a strong event."""


@dataclass(frozen=True)
class Facts:
    """What was known of each series at a cut-off, and what it sold after."""

    actual: np.ndarray
    """(series, step), like `naive`. NaN where unknown, and so throughout at the live origin."""
    naive: np.ndarray
    """The forecast of seasonal naive."""
    mase_scale: np.ndarray
    """One value for each series, like the fields below."""
    rmsse_scale: np.ndarray
    demand_class: np.ndarray
    level: np.ndarray
    """The mean size of recent demand. NaN for a series with no history."""
    noise: np.ndarray
    """The mean size of its recent changes."""
    signed: np.ndarray
    """Whether it is often negative."""
    whole: np.ndarray
    """Whether demand has come in whole numbers."""

    @property
    def truth(self) -> Truth:
        return Truth(self.actual, self.mase_scale, self.rmsse_scale)


@dataclass(frozen=True)
class Fold:
    """A backtest is a list of these. The live forecast is one too, with no actuals."""

    cutoff: int
    forecasts: Sequence[ModelForecast]
    facts: Facts

    def with_only(self, models: Sequence[int]) -> Self:
        return replace(self, forecasts=[self.forecasts[model] for model in models])

    def blind_to(self, cutoff: int) -> Self:
        """This fold, without the actuals of the periods that a forecast from `cutoff` covers."""
        horizon = self.facts.actual.shape[1]
        step = self.cutoff + np.arange(1, horizon + 1) - cutoff
        actual = np.where((step >= 1) & (step <= horizon), np.nan, self.facts.actual)
        return replace(self, facts=replace(self.facts, actual=actual))

    @property
    def fitted(self) -> np.ndarray:
        """(series, model): whether the forecast is the model's own."""
        return np.column_stack([forecast.status == FITTED for forecast in self.forecasts])


def stacked[T](parts: Sequence[T]) -> T:
    """Dataclasses of arrays as one, with the rows of each after those of the one before."""
    kind = type(parts[0])
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))
