"""Forecasts for series with no history, from what similar series have lately sold."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shelfcast.models.arrays import signed_exp, signed_log
from shelfcast.models.base import Forecast, Model, Panel, Predictor
from shelfcast.models.trees.examples import Cells, Vocabulary, ahead, future_cells
from shelfcast.models.trees.training import fit_lift, unbiased

if TYPE_CHECKING:
    from xgboost import Booster

_EXAMPLES = 100_000
_MOST_VALUES = 1000
# A newcomer's level is never known to within less than this, in logarithms.
_LEAST_DOUBT = 0.5


class Newcomers(Model):
    """Trees on keys, attributes, prices and known columns, and on none of a series' sales."""

    uses_ahead = True

    def fit(self, sample: Panel) -> Predictor:
        import xgboost

        sample = sample.take(sample.counts > 0)
        random, vocabulary = np.random.default_rng(sample.task.seed), _vocabulary(sample)
        cells = _recent_cells(sample, random)
        columns, actual = _columns(sample, cells, vocabulary), sample.y[cells.series, cells.target]
        # A new item or store has a key never seen before, so trees must learn to do without each.
        for key in sample.task.keys:
            columns[key] = np.where(random.random(len(actual)) < 0.3, np.nan, columns[key])
        kinds = ["c" if name in vocabulary.words else "q" for name in columns]
        matrix = np.column_stack([*columns.values()])
        data = xgboost.DMatrix(
            matrix, signed_log(actual), feature_types=kinds, enable_categorical=True
        )
        parameters = {"eta": 0.15, "max_depth": 5, "colsample_bynode": 0.5, "verbosity": 0}
        booster = xgboost.train(parameters, data, 80)
        fitted = booster.predict(data)
        doubt = float(np.hypot(np.std(signed_log(actual) - fitted), _LEAST_DOUBT))
        return FittedNewcomers(booster, vocabulary, fit_lift(signed_exp(fitted), actual), doubt)


@dataclass(frozen=True)
class FittedNewcomers:
    booster: "Booster"
    vocabulary: Vocabulary
    lift: np.ndarray
    doubt: float

    def predict(self, panel: Panel) -> Forecast:
        cells = future_cells(panel, np.arange(1, panel.horizon + 1))
        matrix = np.column_stack([*_columns(panel, cells, self.vocabulary).values()])
        logs = self.booster.inplace_predict(matrix).astype(float).reshape(len(panel), -1)
        point = signed_exp(logs).clip(0)
        mean = unbiased(point, self.lift)
        spread = np.sqrt(mean + mean**2 * np.expm1(min(self.doubt, 1.0) ** 2))
        squared = panel.task.wants_mean
        return Forecast(mean, mean if squared else point, spread)


def _vocabulary(sample: Panel) -> Vocabulary:
    words = {name: np.unique(codes)[:_MOST_VALUES] for name, codes in sample.groups.items()}
    words |= {name: sample.words(name, _MOST_VALUES) for name in sample.task.text}
    fields = [name for name in ("elapsed", "hour", "weekday", "events") if name in sample.calendar]
    return Vocabulary(words, fields)


def _recent_cells(sample: Panel, random: np.random.Generator) -> Cells:
    """Known periods within the longest window, of series that have sold lately."""
    sold = np.abs(sample.y) > 0
    alive = sample.known & np.logical_or.accumulate(sold, axis=1)
    alive &= sold[:, -sample.task.spans.level :].any(axis=1)[:, None]
    alive[:, : -sample.task.spans.long] = False
    cells = np.argwhere(alive if alive.any() else sample.known)
    # A few rows are repeated, so that each is seen with and without its keys.
    series, target = random.choice(cells, min(_EXAMPLES, 5 * len(cells))).T
    return Cells(series, target - 1, np.ones_like(target))


def _columns(panel: Panel, cells: Cells, vocabulary: Vocabulary) -> dict[str, np.ndarray]:
    """Running means of a newcomer's own price are too short to compare with those of others."""
    given = panel.task.drivers
    return {
        name: values
        for name, values in ahead(panel, cells, vocabulary).items()
        if name not in panel.ahead or name in given
    }
