"""What a model is given, what it returns, and the protocol between."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from shelfcast.config import Config
from shelfcast.config.section import Section
from shelfcast.models.arrays import codes_in
from shelfcast.models.lifts import Lifts
from shelfcast.models.task import Task

if TYPE_CHECKING:
    from optuna import Trial

# A series with more negative periods than this is one like profit, not sales with some returns.
_SIGNED_SHARE = 0.05
_MOST_GROUPS = 5000

EACH_SERIES = "<each series>"


class Unsuited(Exception):
    """Raised by a model that finds, while fitting, that the data does not suit it."""


class Mark(IntEnum):
    """Why a period had no sale, where that was not chance."""

    NONE = 0
    STOCK_OUT = 1
    CLOSURE = 2
    ASLEEP = 3
    """Out of season."""
    SILENT = 4
    """The run of zeros has not ended."""
    SHUT = 5
    """By plan: under a known flag, or on a day of the calendar."""


@dataclass(frozen=True)
class Panel:
    """Many series on one time axis. Every array has a row per series."""

    task: Task
    ids: np.ndarray
    y: np.ndarray
    """Demand up to the origin. NaN where it is unknown, and before a series begins."""
    groups: Mapping[str, np.ndarray] = field(default_factory=dict)
    """A code for the value of each key and attribute."""
    ahead: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Prices, known-ahead columns and their features, through the horizon."""
    history: Mapping[str, np.ndarray] = field(default_factory=dict)
    """History features, as of each period at which the model may need them."""
    marks: np.ndarray | None = None
    """A Mark for each period."""
    planned: np.ndarray | None = None
    """Which series the plan lists, if there is one."""
    lifts: Lifts = field(default_factory=Lifts)
    shut: np.ndarray | None = None
    """(series, step): where the plan or the calendar says that nothing will sell."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def length(self) -> int:
        return self.y.shape[1]

    @property
    def horizon(self) -> int:
        return self.task.horizon

    @property
    def calendar(self) -> pd.DataFrame:
        return self.task.calendar.iloc[: self.length + self.horizon]

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.y)

    @cached_property
    def hidden(self) -> np.ndarray:
        """The zeros that are taken as unknown."""
        return self.interrupted | self.marked(Mark.SHUT)

    @cached_property
    def interrupted(self) -> np.ndarray:
        """Those of them whose end could not be foreseen."""
        return self.marked(Mark.STOCK_OUT) | self.marked(Mark.CLOSURE)

    def marked(self, mark: Mark) -> np.ndarray:
        return np.zeros(self.y.shape, bool) if self.marks is None else self.marks == mark

    def lift(self, events: list[str] | None = None) -> np.ndarray:
        """The log of the lift from these events, by default from all, through the horizon."""
        events = list(self.lifts.by_event) if events is None else events
        return self.lifts.of(events, self.groups, (len(self), self.length + self.horizon))

    @cached_property
    def as_sold(self) -> np.ndarray:
        return self.y if self.marks is None else np.where(self.hidden, 0, self.y)

    @cached_property
    def counts(self) -> np.ndarray:
        """How many periods of each series are known."""
        return self.known.sum(axis=1)

    @cached_property
    def starts(self) -> np.ndarray:
        """Each series' first known period."""
        return self.known.argmax(axis=1)

    @cached_property
    def signed(self) -> np.ndarray:
        """The series that are often negative, and so may be forecast below zero."""
        return (self.y < 0).sum(axis=1) > _SIGNED_SHARE * self.counts

    def group(self, column: str) -> np.ndarray:
        """The codes of a key or attribute, by the user's name for it."""
        ours = {name: ours for ours, name in self.task.groups.items()}
        return self.groups[ours[column]]

    def layers(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Ways to group the series, coarsest first: each one's values, and each series' position.

        The first, with no name, is one group of all. A column needs three series a value to count.
        """
        found = {name: np.unique(codes, return_inverse=True) for name, codes in self.groups.items()}
        most = min(len(self) / 3, _MOST_GROUPS)
        useful = [(name, layer) for name, layer in found.items() if 1 < len(layer[0]) <= most]
        everyone = np.zeros(1, np.int64), np.zeros(len(self), np.int64)
        return {"": everyone} | dict(sorted(useful, key=lambda layer: len(layer[1][0])))

    def words(self, column: str, most: int) -> np.ndarray:
        """The commonest codes in the history of a known column of text, in order of code."""
        past = self.ahead[column][:, : self.length]
        codes, times = np.unique(past[~np.isnan(past)], return_counts=True)
        return np.sort(codes[np.argsort(-times, kind="stable")[:most]])

    def members(self, layer: str, values: np.ndarray) -> np.ndarray:
        """Each series' position among the values that a sample had for a layer, or -1."""
        return codes_in(values, self.groups[layer]) if layer else np.zeros(len(self), np.int64)

    def until(self, cutoff: int) -> "Panel":
        """The panel as it could be known when `cutoff` was the last period."""
        end = cutoff + 1
        return replace(
            self,
            y=self.y[:, :end],
            ahead={name: values[:, : end + self.horizon] for name, values in self.ahead.items()},
            history={name: values[:, :end] for name, values in self.history.items()},
            marks=None if self.marks is None else self.marks[:, :end],
        )

    def take(self, rows: np.ndarray | slice) -> "Panel":
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self

        def taken(values: Any) -> Any:
            if isinstance(values, Mapping):
                return {name: each[rows] for name, each in values.items()}
            return values[rows] if isinstance(values, np.ndarray) else values

        return Panel(*(taken(getattr(self, each.name)) for each in fields(self)))


@dataclass(frozen=True)
class Forecast:
    """Arrays with a row per series and a column per step."""

    mean: np.ndarray
    """Expected demand."""
    point: np.ndarray | None = None
    """The value that suits the task's metric, if that is not the mean."""
    spread: np.ndarray | None = None
    """The standard deviation of the error, if the model can tell it from its own fit."""


class Predictor(Protocol):
    """A fitted model. One that is a dataclass of numbers, arrays and text can be stored."""

    def predict(self, panel: Panel) -> Forecast: ...


@dataclass(frozen=True)
class FitDetails:
    """What a run records of a fitted model."""

    device: str | None = None
    importances: Mapping[str, float] = field(default_factory=dict)
    """Shares by feature."""


class Model(Section):
    """A model's settings are its fields. A per-series model need only write `predict`."""

    uses_ahead: ClassVar[bool] = False
    """Whether `panel.ahead` should have the prices and known columns."""
    costly: ClassVar[bool] = False
    """Let one fit at the earliest cut-off serve every fold."""
    on_driver: ClassVar[bool] = False
    """Predict on the driver, so that executors need none of this model's libraries."""

    @property
    def uses_relative_prices(self) -> bool:
        """Whether it needs each price against its past, other stores and rival items."""
        return False

    @property
    def uses_lifts(self) -> bool:
        """Whether it takes account of `panel.lift`."""
        return self.uses_ahead

    @property
    def uses_history(self) -> bool:
        """Whether it needs `panel.history`. A pooled model's `predict` gets it only at origins."""
        return False

    @property
    def pooled(self) -> bool:
        """Whether `fit` learns from a sample of all series, on the driver."""
        return type(self).fit is not Model.fit

    @property
    def unit(self) -> str | None:
        """What one call of `predict` gets: any series, EACH_SERIES alone, or a column's group."""
        return None

    @property
    def reused_run(self) -> str | None:
        """The earlier run whose predictor is to be restored, in place of fitting one."""
        return None

    def check(self, config: Config) -> None:
        """Raise InputError, before any work, if the model cannot serve this config here."""

    def within_budget(self, sample: Panel, series: int) -> Self:
        """For a pooled model that can afford only some of a run's `series`: one that picks them."""
        return self

    def unsuited(self, panel: Panel) -> Mapping[str, np.ndarray]:
        """Masks of the series to leave to the fallback, by reason."""
        return {}

    def fit(self, sample: Panel) -> Predictor:
        return self

    def predict(self, panel: Panel) -> Forecast:
        raise NotImplementedError

    def details(self, predictor: Any) -> FitDetails:
        return FitDetails()

    def export(self, predictor: Any) -> Any:
        """The predictor as values that can be stored, if it holds anything else."""
        return predictor

    def restore(self, exported: Any, task: Task) -> Predictor:
        return exported

    def search(self, trial: "Trial") -> dict[str, Any]:
        """Settings drawn from the model's search space. Empty if it has none."""
        return {}


class PerSeries(Model):
    """A model whose `predict` gets a panel of one series."""

    @property
    def unit(self) -> str | None:
        return EACH_SERIES


def shorter_than(panel: Panel, periods: int) -> dict[str, np.ndarray]:
    return {f"fewer than {periods} known periods": panel.counts < periods}
