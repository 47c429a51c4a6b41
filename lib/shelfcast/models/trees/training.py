"""Training trees on examples, and forecasting with them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shelfcast.models.arrays import ratio
from shelfcast.models.base import Forecast, Panel, Unsuited
from shelfcast.models.loglinear import fit_loglinear
from shelfcast.models.trees import examples as make
from shelfcast.models.trees.device import tree_device
from shelfcast.models.trees.examples import Cells, Examples
from shelfcast.models.trees.transforms import Transform

if TYPE_CHECKING:
    from xgboost import Booster

    from shelfcast.models.trees.models import Trees

_BINS = 64
_FEWEST_EXAMPLES = 8
_PREDICT_CELLS = 100_000


@dataclass
class Trained:
    model: "Trees"
    transforms: tuple[Transform, ...]
    vocabulary: make.Vocabulary
    lags: int
    device: str = "cpu"
    booster: "Booster" = None  # type: ignore[assignment]
    lift: np.ndarray = None  # type: ignore[assignment]
    noise: np.ndarray = None  # type: ignore[assignment]

    @property
    def importances(self) -> dict[str, float]:
        gains = self.booster.get_score(importance_type="total_gain")
        total = sum(float(np.sum(gain)) for gain in gains.values())
        return {name: float(np.sum(gain)) / total for name, gain in gains.items()}

    def examples(self, panel: Panel, cells: Cells, window: np.ndarray | None = None) -> Examples:
        if self.model.strategy == "direct":
            return make.direct(panel, cells, self.transforms, self.vocabulary)
        window = make.raw_windows(panel, cells, self.lags) if window is None else window
        return make.recursive(panel, cells, window, self.transforms, self.vocabulary)

    def predict(self, panel: Panel) -> Forecast:
        size = max(_PREDICT_CELLS // panel.horizon, 1)
        batches = [panel.take(slice(i, i + size)) for i in range(0, len(panel), size)]
        forecast = self._direct if self.model.strategy == "direct" else self._recursive
        point, level = np.concatenate([forecast(batch) for batch in batches], axis=1)
        design = _design(point, level, np.arange(1, panel.horizon + 1))
        spread = 1.25 * np.exp(design @ self.noise) * level
        if self.model.strategy == "recursive":  # It has only seen errors one step ahead.
            spread *= np.arange(1, panel.horizon + 1) ** 0.25
        return Forecast(unbiased(point, self.lift), point, spread)

    def _point(self, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        predicted = self.booster.inplace_predict(examples.matrix(), validate_features=False)
        return examples.chain.undo(predicted.astype(float)), examples.size

    def _direct(self, panel: Panel) -> np.ndarray:
        cells = make.future_cells(panel, np.arange(1, panel.horizon + 1))
        return np.reshape(self._point(self.examples(panel, cells)), (2, len(panel), -1))

    def _recursive(self, panel: Panel) -> np.ndarray:
        window = make.raw_windows(panel, make.future_cells(panel, np.array([1])), self.lags)
        # Fed its own output, a tree can climb without end. History bounds it.
        top = 3 * np.fmax.reduce(np.abs(panel.y), axis=1)
        steps = []
        for step in range(1, panel.horizon + 1):
            cells = make.future_cells(panel, np.array([step]))
            point, size = self._point(self.examples(panel, cells, window))
            point = np.clip(point, np.where(panel.signed, -top, 0), top)
            window = np.column_stack([window[:, 1:], point])
            steps.append((point, size))
        return np.moveaxis(np.array(steps), 0, -1)


def _default_transforms(sample: Panel) -> tuple[Transform, ...]:
    if sample.signed.any():
        return ("center", "scale")
    return ("scale",) if sample.task.config.wants_mean else ("log1p", "center")


def train(model: "Trees", sample: Panel) -> Trained:
    import xgboost

    config, direct = sample.task.config, model.strategy == "direct"
    transforms = _default_transforms(sample) if model.transforms is None else model.transforms
    lags = model.lags or sample.task.spec.recent
    trained = Trained(model, transforms, make.Vocabulary.of(sample), lags)
    cells = make.training_cells(sample, config.horizon if direct else 1, model.examples)
    if len(cells.step) < _FEWEST_EXAMPLES:
        raise Unsuited("too little history to learn from")
    examples, actual = trained.examples(sample, cells), sample.as_sold[cells.series, cells.target]
    counts = set(transforms) <= {"scale"} and not sample.signed.any()
    label = examples.chain.apply(np.where(sample.signed[cells.series], actual, actual.clip(0)))
    if "scale" in transforms:  # A jump from a level near zero would outweigh all else.
        label = label.clip(-50, 50)
    # A twentieth of the targets, where there are plenty, is kept to measure the errors.
    held = (cells.series * 7 + cells.target) % 20 == 0 if len(actual) > 20_000 else None
    learn, check = (slice(None), slice(None)) if held is None else (~held, held)
    matrix = examples.matrix()
    data = xgboost.QuantileDMatrix(
        matrix[learn],
        label[learn],
        weight=_weights(config.metric, examples.size)[learn],
        feature_names=list(examples.columns),
        feature_types=[
            "c" if name in trained.vocabulary.words else "q" for name in examples.columns
        ],
        enable_categorical=True,
        max_bin=_BINS,
    )
    parameters, rounds = model.booster(len(actual), counts)
    trained.device = tree_device(config.device) if model.pooled else "cpu"
    shared = {"seed": config.seed, "device": trained.device, "max_bin": _BINS, "verbosity": 0}
    trained.booster = xgboost.train(parameters | shared, data, rounds)
    trained.booster.set_param({"device": "cpu"})
    predicted = np.zeros(len(actual))
    predicted[check] = trained.booster.inplace_predict(matrix[check], validate_features=False)
    point, size = examples.chain.undo(predicted)[check], examples.size[check]
    trained.lift = fit_lift(point, actual[check]) if "log1p" in transforms else np.zeros((2, 1))
    misses = ratio(np.abs(actual[check] - unbiased(point, trained.lift)), size, 0.0)
    design = _design(point, size, cells.step[check])
    trained.noise = fit_loglinear(design, misses, np.array([-1.0, 0.5, 0.0, 0.1]), strength=5)
    return trained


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
