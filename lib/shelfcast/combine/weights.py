"""How much each model counts, learned from the backtest."""

import numpy as np

from shelfcast.combine.classes import CLASSES
from shelfcast.combine.metrics import METRICS, Truth, finish, score
from shelfcast.combine.outcomes import FITTED, Outcomes

_ROUNDS = 24
# The evidence, in scored series and folds, at which learned weights count for half.
_EQUAL_EVIDENCE = 10
_CLASS_EVIDENCE = 300


def learn_weights(backtest: Outcomes, metric: str, combine: str) -> np.ndarray:
    """Weights (class, model). A class is shrunk toward all series, and those toward equal."""
    models = backtest.point.shape[1]
    equal = np.full(models, 1 / models)
    scored = ~np.isnan(backtest.actual).all(axis=-1)
    points = backtest.point.swapaxes(0, 1)[:, scored]
    truth = Truth(*(values[scored] for values in backtest.truth))
    if models == 1 or np.isnan(score(metric, truth, points[0])):
        return np.tile(equal, (len(CLASSES), 1))
    if combine != "blend":
        best = np.argmin([score(metric, truth, point) for point in points])
        # The others keep a trace, to stand in where the best falls back.
        return np.tile(np.eye(models)[best] + 1e-9, (len(CLASSES), 1))
    overall = _toward(equal, _best_mix(points, truth, metric), int(scored.sum()), _EQUAL_EVIDENCE)
    weights = np.tile(overall, (len(CLASSES), 1))
    classes = backtest.demand_class[scored]
    for code in np.unique(classes):
        rows = classes == code
        if _CLASS_EVIDENCE / 3 < rows.sum() < len(rows):
            own = _best_mix(points[:, rows], Truth(*(values[rows] for values in truth)), metric)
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


def series_weights(at_origin: Outcomes, by_class: np.ndarray) -> np.ndarray:
    """Weights (series, model). A model that fell back counts only if all of them did."""
    fitted = at_origin.status[:, :, 0] == FITTED
    weights = by_class[at_origin.demand_class[:, 0]] * (fitted | ~fitted.any(axis=1)[:, None])
    return weights / weights.sum(axis=1)[:, None]


def own_best(
    at_origin: Outcomes, backtest: Outcomes, metric: str, weights: np.ndarray
) -> np.ndarray:
    """All weight on each series' best model. A series with no backtest keeps `weights`."""
    top, bottom = METRICS[metric](backtest.truth, backtest.point.swapaxes(0, 1))
    errors = finish(metric, top.sum(-1), bottom.sum(-1)).T
    errors = np.where((at_origin.status[:, :, 0] == FITTED) & ~np.isnan(errors), errors, np.inf)
    best = np.eye(weights.shape[1])[errors.argmin(axis=1)]
    return np.where(np.isfinite(errors).any(axis=1)[:, None], best, weights)
