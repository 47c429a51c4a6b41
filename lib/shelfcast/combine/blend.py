"""One forecast from many models, with quantiles for each of them and for the whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelfcast.combine.outcomes import Outcomes
from shelfcast.combine.quantiles import Calibration, Centre, calibrate
from shelfcast.combine.weights import learn_weights, own_best, series_weights
from shelfcast.config import Config


@dataclass(frozen=True)
class Blend:
    """What the backtest taught, once for each origin.

    A fold's weights and quantiles are learned blind to the periods that it forecasts, so its errors
    and coverage are honest. The live origin learns from every fold.
    """

    config: Config
    cutoffs: tuple[int, ...]
    by_class: list[np.ndarray]
    calibrations: list[list[Calibration]]
    """For each origin: one for each model, then one for their combination."""

    def weights(self, outcomes: Outcomes, origin: int) -> np.ndarray:
        """(series, model)"""
        here = outcomes.at(slice(origin, origin + 1))
        weights = series_weights(here, self.by_class[origin])
        if self.config.combine != "best_per_series":
            return weights
        others = outcomes.blind_to(origin, self.cutoffs).at(slice(outcomes.folds))
        return own_best(here, others, self.config.metric, weights)

    def centre(self, outcomes: Outcomes, origin: int, model: int) -> Centre:
        """One model's forecast from one origin. The model after the last is their combination."""
        here = outcomes.at(slice(origin, origin + 1))
        if model < here.point.shape[1]:
            mean = here.mean[:, model]
            return Centre(here.point[:, model], mean, here.spread[:, model], np.zeros_like(mean))
        weights = self.weights(outcomes, origin)[:, :, None, None]
        point, mean, spread = (
            (weights * part).sum(1) for part in (here.point, here.mean, here.spread)
        )
        disagreement = np.sqrt((weights * (here.mean - mean[:, None]) ** 2).sum(1))
        return Centre(point, mean, spread, disagreement)

    def combined(self, outcomes: Outcomes) -> Centre:
        """The combination's forecasts from every origin."""
        models = outcomes.point.shape[1]
        return _joined([self.centre(outcomes, each, models) for each in range(outcomes.folds + 1)])

    def forecast(self, outcomes: Outcomes, origin: int, model: int) -> tuple[Centre, np.ndarray]:
        """The forecast, and its quantiles as (level, series, 1, step)."""
        centre = self.centre(outcomes, origin, model)
        here = outcomes.at(slice(origin, origin + 1))
        return centre, self.calibrations[origin][model].quantiles(centre, here)

    def backtest(self, outcomes: Outcomes, model: int) -> tuple[Centre, np.ndarray]:
        """Like `forecast`, for every fold."""
        centres, quantiles = zip(
            *(self.forecast(outcomes, fold, model) for fold in range(outcomes.folds + 1)),
            strict=True,
        )
        return _joined(centres, end=-1), np.concatenate(quantiles, axis=2)[:, :, :-1]


def _joined(centres: Sequence[Centre], end: int | None = None) -> Centre:
    """A centre for each origin, as one. With `end=-1`, only the folds."""
    return Centre(*(np.concatenate(parts, axis=1)[:, :end] for parts in zip(*centres, strict=True)))


def learn(sample: Outcomes, config: Config, cutoffs: tuple[int, ...]) -> Blend:
    origins, models = range(len(cutoffs)), sample.point.shape[1]
    blinded = [sample.blind_to(origin, cutoffs) for origin in origins]
    lessons = [each.at(slice(sample.folds)) for each in blinded]
    by_class = [learn_weights(lesson, config.metric, config.combine) for lesson in lessons]

    def calibrations(origin: int) -> list[Calibration]:
        # The other folds' own weights have seen this fold, so it combines them with its own.
        weights = by_class if origin == sample.folds else [by_class[origin]] * len(cutoffs)
        weighed = Blend(config, cutoffs, weights, [])
        centres = (
            _joined([weighed.centre(blinded[origin], fold, model) for fold in origins], end=-1)
            for model in range(models + (models > 1))
        )
        found = [calibrate(centre, lessons[origin], config.quantiles) for centre in centres]
        return found * (1 + (models == 1))  # A lone model is its own combination.

    return Blend(config, cutoffs, by_class, [calibrations(origin) for origin in origins])
