"""The forecasts of one bucket of series, from which the rows of every table are made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from shelfcast.backtest.folds import ModelRun
from shelfcast.combine.blend import Blend
from shelfcast.combine.distribution import Distribution
from shelfcast.combine.fold import Fold
from shelfcast.combine.metrics import METRICS, Sums, interval_sums
from shelfcast.combine.weights import NO_MODEL
from shelfcast.config import Config
from shelfcast.engine.packing import from_bytes
from shelfcast.explaining.parts import Explainer, Explanation
from shelfcast.output.schemas import SCORES
from shelfcast.planning.lead_time import on_the_shelf
from shelfcast.planning.life_cycle import LifeCycle
from shelfcast.planning.overrides import CHANGE, no_changes, overridden

BLEND = "blend"


@dataclass(frozen=True)
class Tested:
    """A forecast from one fold of the backtest."""

    fold: Fold
    forecast: Distribution
    quantiles: np.ndarray


@dataclass(frozen=True)
class Bucket:
    rows: pa.Table
    """A row per series, with its keys and attributes."""
    config: Config
    times: pa.Array
    """Every period's label."""
    runs: dict[str, ModelRun]
    folds: list[Fold]
    """The backtest's, then the live one."""
    blends: list[Blend]
    """One for each fold."""
    life_cycle: LifeCycle
    """As of the live origin."""
    explainer: Explainer
    overrides: Sequence[tuple[str, str]]
    """The title and the reason of each."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def live(self) -> Fold:
        return self.folds[-1]

    @property
    def backtest(self) -> list[Fold]:
        return self.folds[:-1]

    @property
    def compared(self) -> list[str]:
        """The models, then their blend if there are several."""
        return [*self.runs, BLEND] if len(self.runs) > 1 else [*self.runs]

    @property
    def has_stored_scores(self) -> bool:
        """Whether `rows` has the columns of an earlier fit's `fit_series`."""
        return "best_model" in self.rows.column_names

    @cached_property
    def best_models(self) -> np.ndarray:
        """Each series' own choice of model: from its backtest, or as an earlier fit stored it."""
        if self.has_stored_scores:
            return self.rows["best_model"].fill_null(NO_MODEL).to_numpy()
        return self.blends[-1].weights.best_models(self.live, self.backtest)

    @cached_property
    def weights(self) -> np.ndarray:
        """(series, model), for the live forecast."""
        return self.blends[-1].weights.given(self.live, self.best_models)

    @cached_property
    def model_forecast(self) -> Distribution:
        """Before the planner's overrides."""
        return self.blends[-1].forecast(self.live, self.weights)

    @cached_property
    def forecast(self) -> Distribution:
        return self._overridden(self.model_forecast)

    @cached_property
    def if_stocked(self) -> Distribution:
        """With each series that may be out of stock now as if it were not."""
        return self._overridden(on_the_shelf(self.model_forecast, self.life_cycle))

    def _overridden(self, forecast: Distribution) -> Distribution:
        return overridden(forecast, self.changes) if self.overrides else forecast

    @cached_property
    def changes(self) -> np.ndarray:
        found, packed = no_changes((len(self), self.config.horizon)), self.rows["changes"]
        named = packed.is_valid().to_numpy()
        found[named] = from_bytes(packed, CHANGE).reshape(-1, self.config.horizon)
        return found

    @cached_property
    def explanation(self) -> Explanation:
        return self.explainer.explain(self.life_cycle.panel, self.model_forecast.mean)

    @cached_property
    def tested(self) -> dict[str, list[Tested]]:
        """The backtest of each of `compared`."""
        tested: dict[str, list[Tested]] = {label: [] for label in self.compared}
        for fold, blend in zip(self.backtest, self.blends, strict=False):
            for number, label in enumerate(self.compared):
                if label == BLEND:
                    forecast = blend.forecast(fold, blend.weights.of(fold, self.backtest))
                else:
                    forecast = blend.model_forecast(fold, number)
                forecast = _to_seven_digits(forecast)
                quantiles = forecast.quantiles(self.config.quantiles)
                tested[label].append(Tested(fold, forecast, quantiles))
        return tested

    @cached_property
    def sums(self) -> dict[str, dict[str, Sums]]:
        """For each of `compared`: each score's two sums for each series, over all folds."""
        found = {}
        for label, folds in self.tested.items():
            totals = {name: np.zeros((2, len(self))) for name in SCORES}
            for tested in folds:
                for name, sums in self._fold_sums(tested).items():
                    totals[name] += sums
            found[label] = {name: (top, bottom) for name, (top, bottom) in totals.items()}
        return found

    def _fold_sums(self, tested: Tested) -> dict[str, Sums]:
        facts, metric = tested.fold.facts, self.config.metric
        sums = {name: score(facts.truth, tested.forecast.point) for name, score in METRICS.items()}
        sums["error"] = sums[metric]
        sums["naive_error"] = METRICS[metric](facts.truth, facts.naive)
        return sums | interval_sums(facts.truth, tested.quantiles, self.config.quantiles)


def _to_seven_digits(forecast: Distribution) -> Distribution:
    """The other digits mean nothing, and would be most of the largest table."""

    def rounded(values: np.ndarray) -> np.ndarray:
        return np.where(values % 1 == 0, values, values.astype(np.float32))

    moments = replace(forecast.moments, point=rounded(forecast.point), mean=rounded(forecast.mean))
    return replace(forecast, moments=moments)
