"""Training trees on examples, and forecasting with them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shelfcast.features.rivals import RIVALS
from shelfcast.models.arrays import ratio
from shelfcast.models.base import Forecast, Panel, Unsuited
from shelfcast.models.loglinear import fit_loglinear
from shelfcast.models.trees import examples as make
from shelfcast.models.trees.examples import Cells, Examples
from shelfcast.models.trees.transforms import Transform

if TYPE_CHECKING:
    from xgboost import Booster

_BINS = 64
_FEWEST_EXAMPLES = 8
_PREDICT_CELLS = 100_000
# With more examples than this, a twentieth is kept back to measure the errors.
_PLENTY = 20_000
_NOISE_PRIOR = np.array([-1.0, 0.5, 0.0, 0.1])

type Growth = Callable[[int, bool], tuple[dict[str, Any], int]]
"""XGBoost's parameters and rounds, for so many examples, and whether the target is a count."""


@dataclass(frozen=True)
class Recipe:
    """How examples are made, in training and in forecasting alike."""

    transforms: tuple[Transform, ...]
    vocabulary: make.Vocabulary
    lags: int | None
    """How many last values a recursive model sees. A direct one has None."""

    def examples(self, panel: Panel, cells: Cells, window: np.ndarray | None = None) -> Examples:
        if self.lags is None:
            return make.direct(panel, cells, self.transforms, self.vocabulary)
        if window is None:
            window = make.raw_windows(panel, cells, self.lags)
        return make.recursive(panel, cells, window, self.transforms, self.vocabulary)


@dataclass(frozen=True)
class FittedTrees:
    recipe: Recipe
    booster: "Booster"
    lift: np.ndarray
    """From `fit_lift`."""
    noise: np.ndarray
    """Coefficients for the size of the error."""
    device: str
    """Where it was trained."""

    @property
    def importances(self) -> dict[str, float]:
        gains = self.booster.get_score(importance_type="total_gain")
        total = sum(float(np.sum(gain)) for gain in gains.values())
        return {name: float(np.sum(gain)) / total for name, gain in gains.items()}

    def predict(self, panel: Panel) -> Forecast:
        size = max(_PREDICT_CELLS // panel.horizon, 1)
        batches = [panel.take(slice(i, i + size)) for i in range(0, len(panel), size)]
        forecast = self._direct if self.recipe.lags is None else self._recursive
        point, level = np.concatenate([forecast(batch) for batch in batches], axis=1)
        steps = np.arange(1, panel.horizon + 1)
        spread = 1.25 * np.exp(_design(point, level, steps) @ self.noise) * level
        if self.recipe.lags is not None:  # It has only seen errors one step ahead.
            spread *= steps**0.25
        events = np.exp(panel.lift()[:, panel.length :])
        return Forecast(events * unbiased(point, self.lift), events * point, events * spread)

    def _point(self, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        predicted = self.booster.inplace_predict(examples.matrix(), validate_features=False)
        return examples.chain.undo(predicted.astype(float)), examples.size

    def _direct(self, panel: Panel) -> np.ndarray:
        cells = make.future_cells(panel, np.arange(1, panel.horizon + 1))
        return np.reshape(self._point(self.recipe.examples(panel, cells)), (2, len(panel), -1))

    def _recursive(self, panel: Panel) -> np.ndarray:
        assert self.recipe.lags is not None
        window = make.raw_windows(panel, make.future_cells(panel, np.array([1])), self.recipe.lags)
        # Fed its own output, a tree can climb without end. History bounds it.
        top = 3 * np.fmax.reduce(np.abs(panel.y), axis=1)
        steps = []
        for step in range(1, panel.horizon + 1):
            cells = make.future_cells(panel, np.array([step]))
            point, size = self._point(self.recipe.examples(panel, cells, window))
            point = np.clip(point, np.where(panel.signed, -top, 0), top)
            window = np.column_stack([window[:, 1:], point])
            steps.append((point, size))
        return np.moveaxis(np.array(steps), 0, -1)


def train(sample: Panel, recipe: Recipe, budget: int, growth: Growth, device: str) -> FittedTrees:
    """Grow trees on up to `budget` examples."""
    import xgboost

    task = sample.task
    cells = make.training_cells(sample, task.horizon if recipe.lags is None else 1, budget)
    if len(cells.step) < _FEWEST_EXAMPLES:
        raise Unsuited("too little history to learn from")
    examples = recipe.examples(sample, cells)
    # An event comes too seldom for a tree to learn, so its usual lift is taken out first.
    actual = sample.as_sold[cells.series, cells.target] / np.exp(examples.columns["event_lift"])
    label = examples.chain.apply(np.where(sample.signed[cells.series], actual, actual.clip(0)))
    if "scale" in recipe.transforms:  # A jump from a level near zero would outweigh all else.
        label = label.clip(-50, 50)

    learn, check = _split(cells)
    matrix = examples.matrix()
    data = xgboost.QuantileDMatrix(
        matrix[learn],
        label[learn],
        weight=_weights(task.metric, examples.size)[learn],
        feature_names=list(examples.columns),
        feature_types=[
            "c" if name in recipe.vocabulary.words else "q" for name in examples.columns
        ],
        enable_categorical=True,
        max_bin=_BINS,
    )
    is_count = set(recipe.transforms) <= {"scale"} and not sample.signed.any()
    parameters, rounds = growth(len(actual), is_count)
    shared = {"seed": task.seed, "device": device, "max_bin": _BINS, "verbosity": 0}
    if task.prices:
        shared["monotone_constraints"] = tuple(map(_direction, examples.columns))
    booster = xgboost.train(parameters | shared, data, rounds)
    booster.set_param({"device": "cpu"})

    predicted = np.zeros(len(actual))
    predicted[check] = booster.inplace_predict(matrix[check], validate_features=False)
    point, size = examples.chain.undo(predicted)[check], examples.size[check]
    lift = fit_lift(point, actual[check]) if "log1p" in recipe.transforms else np.zeros((2, 1))
    misses = ratio(np.abs(actual[check] - unbiased(point, lift)), size, 0.0)
    design = _design(point, size, cells.step[check])
    noise = fit_loglinear(design, misses, _NOISE_PRIOR, strength=5)
    return FittedTrees(recipe, booster, lift, noise, device)


def _direction(feature: str) -> int:
    """Which way demand may go as the feature rises, so that a price cut never lowers it."""
    if feature in ("discount", RIVALS):
        return 1
    return -1 if feature.startswith(("price", "base_price")) else 0


def _split(cells: Cells) -> tuple[np.ndarray | slice, np.ndarray | slice]:
    """The examples to learn from, and those to measure the errors on."""
    if len(cells.step) <= _PLENTY:
        return slice(None), slice(None)
    held = (cells.series * 7 + cells.target) % 20 == 0
    return ~held, held


def _weights(metric: str, size: np.ndarray) -> np.ndarray:
    """Metrics in units of demand care more about large series."""
    weights = np.sqrt(size) if metric in ("wape", "mae", "rmse") else np.ones(len(size))
    return ratio(weights, weights.mean(), 1.0)


def _design(point: np.ndarray, size: np.ndarray, step: np.ndarray) -> np.ndarray:
    relative = np.log(ratio(np.abs(point), size, 1.0).clip(0.05, 20))
    columns = np.ones(1), relative, np.log(size.clip(0.01)), np.log(step)
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


def fit_lift(point: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Undoing a logarithm falls short of the mean. This measures by how much, at each size."""
    order = np.argsort(point)
    parts = np.array_split(order, int(np.clip(len(order) // 1000, 1, 8)))
    sizes = [np.abs(point[part]).mean() for part in parts]
    lifts = [ratio((actual - point)[part].sum(), np.abs(point[part]).sum(), 0.0) for part in parts]
    return np.array([sizes, np.clip(lifts, -0.5, 3)])


def unbiased(point: np.ndarray, lift: np.ndarray) -> np.ndarray:
    return point + np.abs(point) * np.interp(point, *lift)
