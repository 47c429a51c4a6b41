"""The fitted models of a run."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

from shelfcast.backtest.cutoffs import Calendars
from shelfcast.backtest.fitted_model import FittedModel
from shelfcast.backtest.folds import Origins
from shelfcast.models.base import EACH_SERIES, Model, Panel, Predictor
from shelfcast.models.drivers.model import Drivers, FittedDrivers
from shelfcast.models.trees.newcomers import Newcomers


@dataclass(frozen=True)
class ModelSet:
    by_label: dict[str, FittedModel]
    cutoffs: tuple[int, ...]
    """The backtest's, then the live origin."""
    newcomers: Predictor | None
    """For series with no history."""
    calendars: Calendars = field(default_factory=dict)
    explainer: FittedDrivers | None = None
    """Tells the parts of the live forecast, if any model looks ahead."""

    def origins(self, panel: Panel) -> Origins:
        return Origins(panel, self.cutoffs, self.newcomers, self.calendars)

    @property
    def models(self) -> list[Model]:
        """Every model that will be run, to tell which columns they need."""
        models = [fitted.model for fitted in self.by_label.values()]
        if self.newcomers is not None:
            models.append(Newcomers())
        if self.explainer is not None:
            models.append(Drivers(parts=self.explainer.terms.parts))
        return models

    @property
    def needs_whole_groups(self) -> bool:
        return any(model.unit not in (None, EACH_SERIES) for model in self.models)

    @property
    def on_driver(self) -> list[str]:
        return [label for label, fitted in self.by_label.items() if fitted.model.on_driver]

    def only(self, labels: Collection[str]) -> Self:
        return replace(self, by_label={k: v for k, v in self.by_label.items() if k in labels})

    def without(self, labels: Collection[str]) -> Self:
        return self.only(self.by_label.keys() - labels)
