"""The two tree models. XGBoost grows both, so they share their examples, devices and tables."""

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from shelfcast.config import Config
from shelfcast.config.section import Several, Span
from shelfcast.models.base import (
    EACH_SERIES,
    FitDetails,
    Forecast,
    Model,
    Panel,
    Predictor,
    Unsuited,
    shorter_than,
)
from shelfcast.models.smoothing import Ets
from shelfcast.models.trees.by_sign import BySign
from shelfcast.models.trees.device import tree_device
from shelfcast.models.trees.examples import Vocabulary
from shelfcast.models.trees.training import FittedTrees, Recipe, train
from shelfcast.models.trees.transforms import Transform

if TYPE_CHECKING:
    from optuna import Trial


class Trees(Model):
    uses_ahead = costly = True

    scope: Literal["pooled", "group", "series"] = "pooled"
    """One model for all series, one for each value of `by`, or one for each series."""
    by: str | None = None
    """For `scope: group`: a key or an attribute."""
    strategy: Literal["direct", "recursive"] = "direct"
    """Predict every step from the origin's features, or one step at a time from the last values."""
    lags: Span | None = Field(None, le=1000)
    """For `recursive`: how many last values. By default the second of the features' windows."""
    transforms: Several[Transform] | None = None
    """Applied to the target in order. By default they suit the metric."""
    examples: int = Field(300_000, ge=100)
    """The most training examples."""

    @model_validator(mode="after")
    def _check_scope(self) -> Self:
        if (self.scope == "group") != (self.by is not None):
            raise ValueError("`scope: group` and `by` go together")
        if self.lags and self.strategy != "recursive":
            raise ValueError("`lags` is for `strategy: recursive`; otherwise set `features.lags`")
        return self

    @property
    def uses_relative_prices(self) -> bool:
        return True

    @property
    def uses_history(self) -> bool:
        return self.strategy == "direct"

    @property
    def pooled(self) -> bool:
        return self.scope == "pooled"

    @property
    def unit(self) -> str | None:
        return EACH_SERIES if self.scope == "series" else self.by

    def check(self, config: Config) -> None:
        if self.pooled and config.device == "gpu":
            tree_device(config.device)

    def booster(self, examples: int, counts: bool) -> tuple[dict[str, Any], int]:
        """XGBoost's parameters, and the number of rounds."""
        raise NotImplementedError

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        return shorter_than(panel, 12 if self.scope == "series" else 3)

    def fit(self, sample: Panel) -> Predictor:
        if not 0 < sample.signed.sum() < len(sample):
            return self._train(sample)
        ordinary = self._train(sample.take(~sample.signed))
        try:
            return BySign(ordinary, self._train(sample.take(sample.signed)))
        except Unsuited:
            return BySign(ordinary, Ets())

    def predict(self, panel: Panel) -> Forecast:
        return self.fit(panel).predict(panel)

    def details(self, predictor: FittedTrees | BySign) -> FitDetails:
        trees = predictor.ordinary if isinstance(predictor, BySign) else predictor
        return FitDetails(trees.device, trees.importances)

    def _train(self, sample: Panel) -> FittedTrees:
        lags = None
        if self.strategy == "recursive":
            lags = self.lags or sample.task.features.windows[:2][-1]
        recipe = Recipe(self._transforms(sample), Vocabulary.of(sample), lags)
        device = tree_device(sample.task.device) if self.pooled else "cpu"
        return train(sample, recipe, self.examples, self.booster, device)

    def _transforms(self, sample: Panel) -> tuple[Transform, ...]:
        if self.transforms is not None:
            return self.transforms
        if sample.signed.any():
            return ("center", "scale")
        return ("scale",) if sample.task.wants_mean else ("log1p", "center")


class Xgboost(Trees):
    """Gradient-boosted trees on history, price and calendar features."""

    rounds: int | None = Field(None, ge=1, le=100_000)
    """How many trees. By default it grows with the number of examples, up to 300."""
    learning_rate: float = Field(0.08, gt=0, le=1)
    depth: int | None = Field(None, ge=1, le=30)
    """By default it grows with the number of examples, up to 6."""
    min_leaf: float = Field(100, ge=0)
    """The least weight of examples in a leaf."""
    feature_share: float = Field(0.5, gt=0, le=1)
    """The share of features that each tree may use."""

    def booster(self, examples: int, counts: bool) -> tuple[dict[str, Any], int]:
        parameters: dict[str, Any] = {
            "eta": self.learning_rate,
            "max_depth": self.depth or int(np.clip(np.log2(examples / 1000), 3, 6)),
            "min_child_weight": min(self.min_leaf, examples / 100),
            "colsample_bytree": self.feature_share,
            "lambda": 10.0,
            "max_cat_to_onehot": 1000,
        }
        if counts:
            parameters |= {"objective": "reg:tweedie", "tweedie_variance_power": 1.2}
        return parameters, self.rounds or int(np.clip(examples**0.5 / 2, 60, 300))

    def search(self, trial: "Trial") -> dict[str, Any]:
        return {
            "rounds": trial.suggest_int("rounds", 50, 600, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.2, log=True),
            "depth": trial.suggest_int("depth", 3, 10),
            "min_leaf": trial.suggest_float("min_leaf", 1, 300, log=True),
            "feature_share": trial.suggest_float("feature_share", 0.3, 1),
        }


class RandomForest(Trees):
    """The mean of deep trees, each grown on a sample of the examples."""

    trees: int = Field(100, ge=1, le=10_000)
    depth: int = Field(12, ge=1, le=30)
    min_leaf: float = Field(5, ge=0)
    """The least weight of examples in a leaf."""
    feature_share: float = Field(0.4, gt=0, le=1)
    """The share of features that each split may use."""

    def booster(self, examples: int, counts: bool) -> tuple[dict[str, Any], int]:
        parameters = {
            "num_parallel_tree": self.trees,
            "eta": 1.0,
            "lambda": 1e-5,
            "max_depth": self.depth,
            "min_child_weight": self.min_leaf,
            "subsample": min(0.63, 100_000 / examples),
            "colsample_bynode": self.feature_share,
        }
        return parameters, 1

    def search(self, trial: "Trial") -> dict[str, Any]:
        return {
            "depth": trial.suggest_int("depth", 4, 16),
            "min_leaf": trial.suggest_float("min_leaf", 1, 100, log=True),
            "feature_share": trial.suggest_float("feature_share", 0.2, 1),
        }
