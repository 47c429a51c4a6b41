"""How much each model counts, learned from the backtest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.combine.fold import Fold
from shelfcast.combine.metrics import METRICS, finish, score
from shelfcast.models.arrays import ratio

NO_MODEL = -1
_ROUNDS = 12
# The evidence, in scored series and folds, at which the best mix counts for half of what it can.
_EVIDENCE = 10
# A few folds flatter the best mix. The rest of the weight goes by each model's own error.
_MOST_TRUST = 0.7
# In that rest, a model with a tenth more error gets about a third of the weight.
_SHARPNESS = 10
_WORTH_A_RULE = 0.02
_WORTH_A_MODEL = 0.001


@dataclass(frozen=True)
class Weights:
    overall: np.ndarray
    """For each model."""
    usual_spreads: np.ndarray | None = None
    """If a series leans to the models that fit its history best: what `_spreads` usually are."""
    own_best_by: str | None = None
    """The metric by which each series picks one model, if it does."""

    @classmethod
    def equal(cls, models: int) -> Self:
        return cls(np.full(models, 1 / models))

    @classmethod
    def learn(cls, backtest: Sequence[Fold], metric: str, combine: str) -> Self:
        models = len(backtest[0].forecasts)
        own_best_by = metric if combine == "best_per_series" else None
        folds = _scored(backtest, metric)
        if models == 1 or not folds:
            return replace(cls.equal(models), own_best_by=own_best_by)
        points = [_as_they_count(fold) for fold in folds]
        errors = np.array([_error(metric, folds, each) for each in zip(*points, strict=True)])
        if combine != "blend":
            # The others keep a trace, to stand in where the best falls back.
            return cls(np.eye(models)[errors.argmin()] + 1e-9, own_best_by=own_best_by)
        by_error = np.exp(-_SHARPNESS * (errors - errors.min())) + 1e-9
        evidence = sum((~np.isnan(fold.facts.actual).all(axis=1)).sum() for fold in folds)
        trust = _MOST_TRUST * evidence / (evidence + _EVIDENCE)
        mix = _best_mix(metric, folds, points)
        shared = cls(trust * mix + (1 - trust) * by_error / by_error.sum())
        usual = np.median(np.concatenate([_spreads(fold) for fold in folds]), axis=0)
        leaning = replace(shared, usual_spreads=usual)
        gain = shared.error(metric, folds) - leaning.error(metric, folds)
        return leaning if gain > _WORTH_A_RULE else shared

    def error(self, metric: str, folds: Sequence[Fold]) -> float:
        blended = [np.einsum("sm,mst->st", self.of(fold, []), _points(fold)) for fold in folds]
        return _error(metric, folds, blended)

    def of(self, fold: Fold, backtest: Sequence[Fold]) -> np.ndarray:
        """(series, model), for a fold whose series have this backtest."""
        return self.given(fold, self.best_models(fold, backtest))

    def given(self, fold: Fold, best: np.ndarray) -> np.ndarray:
        """(series, model). A model that fell back counts only if all of them did."""
        fitted = fold.fitted
        weights = self.overall * (fitted | ~fitted.any(axis=1, keepdims=True))
        if self.usual_spreads is not None:
            weights *= (self.usual_spreads / _spreads(fold)) ** 2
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


def useful_models(
    backtest: Sequence[Fold], metric: str, combine: str, wanted: np.ndarray
) -> list[int]:
    """Those that are `wanted`, and those without which the blend's error would rise."""

    def error(models: list[int]) -> float:
        folds = _scored([fold.with_only(models) for fold in backtest], metric)
        return Weights.learn(folds, metric, combine).error(metric, folds) if folds else np.nan

    kept = list(range(len(wanted)))
    least = error(kept)
    for model in np.argsort(Weights.learn(backtest, metric, combine).overall)[:-1]:
        others = [each for each in kept if each != model]
        if not wanted[model] and error(others) < least + _WORTH_A_MODEL:
            kept = others
    return kept


def _scored(backtest: Sequence[Fold], metric: str) -> list[Fold]:
    return [fold for fold in backtest if _error(metric, [fold], [_points(fold)[0]]) < np.inf]


def _points(fold: Fold) -> np.ndarray:
    """(model, series, step)"""
    return np.array([forecast.point for forecast in fold.forecasts])


def _as_they_count(fold: Fold) -> np.ndarray:
    """The points. Where a model fell back it gets no weight, so the others' mean stands for it."""
    points, fitted = _points(fold), fold.fitted.T[..., None]
    others = ratio((points * fitted).sum(axis=0), fitted.sum(axis=0))
    return np.where(fitted | np.isnan(others), points, others)


def _spreads(fold: Fold) -> np.ndarray:
    """(series, model): the error that each model expects, against that of the models together."""
    spreads = np.column_stack([forecast.spread.mean(axis=1) for forecast in fold.forecasts])
    return ratio(spreads, spreads.mean(axis=1, keepdims=True), 1.0).clip(0.05)


def _error(metric: str, folds: Sequence[Fold], forecasts: Sequence[np.ndarray]) -> float:
    """The mean log of the folds' errors, so that one hard fold does not outvote the others."""
    errors = [
        score(metric, fold.facts.truth, each) for fold, each in zip(folds, forecasts, strict=True)
    ]
    return float(np.log(np.array(errors) + 1e-12).mean())


def _best_mix(metric: str, folds: Sequence[Fold], points: Sequence[np.ndarray]) -> np.ndarray:
    """Greedy selection with replacement (Caruana et al., 2004), which suits any metric."""
    picks = np.zeros(len(points[0]))
    for _ in range(_ROUNDS):
        errors = []
        for added in np.eye(len(picks)):
            mix = (picks + added) / (picks.sum() + 1)
            errors.append(_error(metric, folds, [np.tensordot(mix, each, 1) for each in points]))
        picks[np.argmin(errors)] += 1
    return picks / _ROUNDS
