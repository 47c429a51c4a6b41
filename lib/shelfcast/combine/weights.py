"""How much each model counts, learned from the backtest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfcast.combine.classes import CLASSES
from shelfcast.combine.fold import Fold, stacked
from shelfcast.combine.metrics import METRICS, Truth, finish, score

NO_MODEL = -1

_ROUNDS = 24
# The evidence, in scored series and folds, at which learned weights count for half.
_EQUAL_EVIDENCE = 10
_CLASS_EVIDENCE = 300


@dataclass(frozen=True)
class Weights:
    by_class: np.ndarray
    """(demand class, model)"""
    own_best_by: str | None = None
    """The metric by which each series picks one model, if it does."""

    @classmethod
    def equal(cls, models: int) -> Self:
        return cls(np.full((len(CLASSES), models), 1 / models))

    @classmethod
    def learn(cls, backtest: Sequence[Fold], metric: str, combine: str) -> Self:
        by_class = _class_weights(backtest, metric, combine)
        return cls(by_class, metric if combine == "best_per_series" else None)

    def of(self, fold: Fold, backtest: Sequence[Fold]) -> np.ndarray:
        """(series, model), for a fold whose series have this backtest."""
        return self.given(fold, self.best_models(fold, backtest))

    def given(self, fold: Fold, best: np.ndarray) -> np.ndarray:
        """(series, model). A model that fell back counts only if all of them did."""
        fitted = fold.fitted
        counted = fitted | ~fitted.any(axis=1, keepdims=True)
        weights = self.by_class[fold.facts.demand_class] * counted
        weights /= weights.sum(axis=1, keepdims=True)
        is_best = (np.arange(fitted.shape[1]) == best[:, None]) & fitted
        return np.where(is_best.any(axis=1, keepdims=True), is_best, weights)

    def best_models(self, fold: Fold, backtest: Sequence[Fold]) -> np.ndarray:
        """The one model that each series picks from its other folds, or NO_MODEL."""
        metric, fitted = self.own_best_by, fold.fitted
        if metric is None or not backtest:
            return np.full(len(fitted), NO_MODEL)
        others = [each.blind_to(fold.cutoff) for each in backtest]
        sums = [METRICS[metric](each.facts.truth, _points(each)) for each in others]
        top, bottom = (np.sum(parts, axis=0) for parts in zip(*sums, strict=True))
        errors = finish(metric, top, bottom).T
        errors = np.where(fitted & ~np.isnan(errors), errors, np.inf)
        return np.where(np.isfinite(errors).any(axis=1), errors.argmin(axis=1), NO_MODEL)


def _points(fold: Fold) -> np.ndarray:
    """(model, series, step)"""
    return np.array([forecast.point for forecast in fold.forecasts])


def _class_weights(backtest: Sequence[Fold], metric: str, combine: str) -> np.ndarray:
    """A class is shrunk toward all series, and those toward equal."""
    facts = stacked([fold.facts for fold in backtest])
    scored = ~np.isnan(facts.actual).all(axis=1)
    points = np.concatenate([_points(fold) for fold in backtest], axis=1)[:, scored]
    truth, models = facts.truth.take(scored), len(points)
    weights = Weights.equal(models).by_class
    if models == 1 or np.isnan(score(metric, truth, points[0])):
        return weights
    if combine != "blend":
        best = np.argmin([score(metric, truth, point) for point in points])
        # The others keep a trace, to stand in where the best falls back.
        weights[:] = np.eye(models)[best] + 1e-9
        return weights
    overall = _toward(
        weights[0], _best_mix(points, truth, metric), len(truth.actual), _EQUAL_EVIDENCE
    )
    weights[:] = overall
    classes = facts.demand_class[scored]
    for code in np.unique(classes):
        rows = classes == code
        if _CLASS_EVIDENCE / 3 < rows.sum() < len(rows):
            own = _best_mix(points[:, rows], truth.take(rows), metric)
            weights[code] = _toward(overall, own, rows.sum(), _CLASS_EVIDENCE)
    return weights


def _toward(prior: np.ndarray, learned: np.ndarray, evidence: float, half: int) -> np.ndarray:
    return (evidence * learned + half * prior) / (evidence + half)


def _best_mix(points: np.ndarray, truth: Truth, metric: str) -> np.ndarray:
    """Greedy selection with replacement (Caruana et al., 2004), which suits any metric."""
    total, picks = np.zeros_like(points[0]), np.zeros(len(points))
    for picked in range(1, _ROUNDS + 1):
        best = np.argmin([score(metric, truth, (total + point) / picked) for point in points])
        total += points[best]
        picks[best] += 1
    return picks / _ROUNDS
