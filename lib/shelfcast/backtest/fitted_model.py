"""A model that is ready to forecast from each cut-off."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from shelfcast.backtest.cutoffs import Calendars, as_of
from shelfcast.backtest.fallback import NotFitted, first_line, why_unsuited
from shelfcast.models.base import FitDetails, Model, Panel, Predictor, Unsuited


@dataclass(frozen=True)
class FittedModel:
    model: Model
    predictors: Sequence[Predictor]
    """One for each cut-off. A model that is not pooled is its own predictor."""
    seconds: float = 0.0
    """How long the driver took to fit it."""

    @property
    def trained(self) -> Predictor | None:
        """The live predictor, if it was learned from the sample."""
        live = self.predictors[-1]
        return live if self.model.pooled and not isinstance(live, NotFitted) else None

    @property
    def details(self) -> FitDetails:
        return FitDetails() if self.trained is None else self.model.details(self.trained)


def fit_pooled(
    model: Model,
    sample: Panel,
    cutoffs: Sequence[int],
    live: bool = True,
    calendars: Calendars | None = None,
) -> FittedModel:
    """A fit for each cut-off, on nothing later. With `live`, the last always gets a fresh one."""
    started = time.perf_counter()
    predictors: list[Predictor] = []
    for cutoff in cutoffs:
        has_earlier_fit = bool(predictors) and not isinstance(predictors[-1], NotFitted)
        is_live = live and cutoff == cutoffs[-1]
        if model.costly and has_earlier_fit and not is_live:
            predictors.append(predictors[-1])
        else:
            predictors.append(_fit(model, as_of(sample, cutoff, calendars)))
    return FittedModel(model, predictors, time.perf_counter() - started)


def fit_model(
    model: Model,
    sample: Panel,
    cutoffs: Sequence[int],
    live: bool = True,
    calendars: Calendars | None = None,
) -> FittedModel:
    if model.pooled:
        return fit_pooled(model, sample, cutoffs, live, calendars)
    return FittedModel(model, [model] * len(cutoffs))


def _fit(model: Model, sample: Panel) -> Predictor:
    suited = why_unsuited(model, sample) == ""
    if not suited.any():
        return NotFitted("too little history to learn from", unsuited=True)
    try:
        return model.fit(sample.take(suited))
    except Exception as error:
        return NotFitted(first_line(error), isinstance(error, Unsuited))
