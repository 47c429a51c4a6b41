"""Running models on a panel from every cut-off, and noting what happened after each."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shelfcast.backtest.cutoffs import Calendars, as_of
from shelfcast.backtest.fallback import forecast_safely, put
from shelfcast.backtest.fitted_model import FittedModel
from shelfcast.calendars.local_time import real_periods, real_steps
from shelfcast.combine.classes import classify
from shelfcast.combine.fold import Facts, Fold, ModelForecast
from shelfcast.combine.metrics import scales
from shelfcast.models.arrays import last_known, mean_known
from shelfcast.models.base import Forecast, Mark, Panel, Predictor
from shelfcast.models.seasonal_naive import SeasonalNaive
from shelfcast.planning.life_cycle import LifeCycle

_FEWEST_FOR_A_LEVEL = 8


@dataclass(frozen=True)
class ModelRun:
    """One model's work on some series."""

    forecasts: list[ModelForecast]
    """From each cut-off."""
    reasons: np.ndarray
    """For each series: why its last forecast is the fallback's, or nothing."""
    seconds: np.ndarray
    """Each series' share of the time."""


class Origins:
    """A panel as of each cut-off. The last one is the panel's own origin."""

    def __init__(
        self,
        panel: Panel,
        cutoffs: Sequence[int],
        newcomers: Predictor | None = None,
        calendars: Calendars | None = None,
    ) -> None:
        self.views = [as_of(panel, cutoff, calendars) for cutoff in cutoffs]
        self.life_cycles = [LifeCycle(view) for view in self.views]
        self.cutoffs, self.newcomers = cutoffs, newcomers

    def run(self, fitted: FittedModel) -> ModelRun:
        """The model's forecasts, from as many cut-offs as it has predictors for."""
        started, forecasts = time.perf_counter(), []
        for predictor, life_cycle in zip(fitted.predictors, self.life_cycles, strict=False):
            forecast, reasons = forecast_safely(fitted.model, predictor, life_cycle.panel)
            if life_cycle is self.life_cycles[-1] and self._launches is not None:
                put(self._launches, forecast, life_cycle.panel.counts == 0)
            life_cycle.overrule(forecast)
            forecasts.append(_by_the_real_clock(forecast, life_cycle.panel))
        each = (time.perf_counter() - started) / len(reasons)
        return ModelRun(forecasts, reasons, np.full(len(reasons), each))

    @cached_property
    def _launches(self) -> Forecast | None:
        """The live forecast of the series that have no history."""
        new = self.views[-1].counts == 0
        if self.newcomers is None or not new.any():
            return None
        return self.newcomers.predict(self.views[-1].take(new))

    def folds(self, runs: Iterable[ModelRun]) -> list[Fold]:
        """The models' forecasts from each cut-off, beside what happened."""
        by_cutoff = zip(*(run.forecasts for run in runs), strict=True)
        return list(map(Fold, self.cutoffs, by_cutoff, self.facts()))

    def facts(self) -> list[Facts]:
        """For each cut-off."""
        live = self.views[-1]
        sold = np.pad(
            _scored(live)[:, real_periods(live)],
            ((0, 0), (0, live.horizon)),
            constant_values=np.nan,
        )
        return [_facts(view, sold[:, view.length :][:, : view.horizon]) for view in self.views]


def _by_the_real_clock(forecast: ModelForecast, view: Panel) -> ModelForecast:
    steps = real_steps(view)
    by_step = {
        name: getattr(forecast, name)[:, steps] for name in ("point", "mean", "spread", "blind")
    }
    return replace(forecast, **by_step)


def _scored(view: Panel) -> np.ndarray:
    """Demand, with the zeros of a shop that is shut by plan. Those can be forecast."""
    return np.where(view.marked(Mark.SHUT), 0, view.y)


def _facts(view: Panel, sold_after: np.ndarray) -> Facts:
    y, scored = view.y, _scored(view)
    recent = y[:, -max(view.task.spans.level, _FEWEST_FOR_A_LEVEL) :]
    level = mean_known(np.abs(recent))
    mase_scale, rmsse_scale = scales(scored, view.task.seasons[0])
    return Facts(
        # A series that had not begun is scored for no model.
        actual=np.where(view.counts[:, None] > 0, sold_after, np.nan),
        naive=np.nan_to_num(
            SeasonalNaive().predict(replace(view, y=scored)).mean[:, real_steps(view)]
        ),
        mase_scale=mase_scale,
        rmsse_scale=rmsse_scale,
        demand_class=classify(y).code,
        level=np.where(np.isnan(level), np.abs(last_known(y)), level),
        noise=mean_known(np.abs(np.diff(recent, axis=1))),
        signed=view.signed,
        whole=~(np.abs(y - np.rint(y)) > 0).any(axis=1),
    )
