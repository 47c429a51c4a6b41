"""One forecast from many models, with a distribution for each of them and for the whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelfcast.combine.distribution import Distribution, ErrorModel
from shelfcast.combine.fold import Fold, stacked
from shelfcast.combine.moments import Moments
from shelfcast.combine.shocks import tempered
from shelfcast.combine.weights import Weights


@dataclass(frozen=True)
class Blend:
    """What the backtest taught, for use at one cut-off."""

    weights: Weights
    errors: ErrorModel
    model_errors: list[ErrorModel]

    def forecast(self, fold: Fold, weights: np.ndarray) -> Distribution:
        """The models together. `weights` are those of the fold's series."""
        return Distribution(Moments.of_blend(fold, weights), self.errors)

    def model_forecast(self, fold: Fold, model: int) -> Distribution:
        moments = Moments.of_model(fold.forecasts[model], fold.facts)
        return Distribution(moments, self.model_errors[model])


def equal_blend(models: int, levels: Sequence[float]) -> Blend:
    """For a run with no backtest."""
    errors = ErrorModel.without_backtest(levels)
    return Blend(Weights.equal(models), errors, [errors] * models)


def learn_blends(
    backtest: Sequence[Fold], metric: str, combine: str, levels: Sequence[float]
) -> list[Blend]:
    """A blend for each fold, and last the one for the live forecast.

    A fold's is learned blind to the periods that it forecasts, so that its errors and its coverage
    are out of sample. The live one learns from every fold.
    """
    blends, out_of_sample = [], []
    for fold in backtest:
        blinded = [each.blind_to(fold.cutoff) for each in backtest]
        weights = Weights.learn(blinded, metric, combine)
        # The other folds' own weights have seen this fold, so they are blended with its weights.
        blended = [Moments.of_blend(each, weights.of(each, blinded)) for each in blinded]
        errors = ErrorModel.learn(stacked(blended), _actual(blinded, blended), levels)
        blends.append(Blend(weights, errors, _model_errors(blinded, errors, levels)))
        out_of_sample.append(Moments.of_blend(fold, weights.of(fold, backtest)))
    errors = ErrorModel.learn_whole(
        stacked(out_of_sample), _actual(backtest, out_of_sample), levels
    )
    weights = Weights.learn(backtest, metric, combine)
    return [*blends, Blend(weights, errors, _model_errors(backtest, errors, levels))]


def _model_errors(
    backtest: Sequence[Fold], of_blend: ErrorModel, levels: Sequence[float]
) -> list[ErrorModel]:
    models = len(backtest[0].forecasts)
    if models == 1:  # A lone model is its own blend.
        return [of_blend]
    found = []
    for model in range(models):
        moments = [Moments.of_model(fold.forecasts[model], fold.facts) for fold in backtest]
        found.append(ErrorModel.learn(stacked(moments), _actual(backtest, moments), levels))
    return found


def _actual(backtest: Sequence[Fold], forecasts: Sequence[Moments]) -> np.ndarray:
    return np.concatenate(tempered([fold.facts.actual for fold in backtest], forecasts))
