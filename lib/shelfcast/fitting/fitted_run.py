"""All that a fit has learned. It is plain data, and holds no session."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Self, cast

from shelfcast.backtest.fallback import NotFitted
from shelfcast.backtest.fitted_model import FittedModel
from shelfcast.backtest.model_set import ModelSet
from shelfcast.calendars.learned import LearnedCalendar
from shelfcast.combine.blend import Blend
from shelfcast.config import Config
from shelfcast.data.sales import shrinkage
from shelfcast.data.timeline import Start, Timeline
from shelfcast.errors import InputError, count
from shelfcast.features.rivals import Rivals
from shelfcast.fitting.tuning import Trial
from shelfcast.models.base import Model, Predictor
from shelfcast.models.drivers.model import FittedDrivers
from shelfcast.models.task import Task
from shelfcast.preparing.prepare import Prepared

# The settings that a fit depends on. The others may change from one prediction to the next.
_SETTINGS = (
    *("horizon", "frequency", "season", "metric", "models", "combine", "seed"),
    *("quantiles", "totals"),
    *("input.keys", "input.time", "input.target", "input.gaps", "input.price", "input.base_price"),
    *("input.known", "input.attributes", "input.category", "input.in_stock", "input.derive"),
    *("features.lags", "features.windows", "features.deviations", "features.holidays"),
    *("features.store", "features.item"),
)


def unusable_fit(run_id: str, reason: str) -> InputError:
    advice = "`shelfcast run` fits anew."
    return InputError(f"The fit of run {run_id} cannot be used: {reason}. {advice}")


def _settings(config: Config) -> dict[str, str]:
    return {path: config.setting(path) for path in _SETTINGS}


@dataclass(frozen=True)
class Provenance:
    """What a fit was made from, to tell which later runs it can serve."""

    run_id: str
    made: str
    settings: dict[str, str]
    start: Start
    cutoffs: tuple[int, ...]
    """The backtest's, then the origin."""
    origin: str
    text: tuple[str, ...]
    planned: tuple[str, ...]
    """The prices and known columns that the backtest knew ahead."""
    full_plan: bool
    """Whether the plan listed every period of most series, and not only exceptions."""
    has_events: bool
    constant: tuple[str, ...]
    """The known columns that never varied."""

    @classmethod
    def of(cls, prepared: Prepared, run_id: str, cutoffs: tuple[int, ...]) -> Self:
        task, timeline, counts = prepared.task, prepared.timeline, prepared.counts
        return cls(
            run_id=run_id,
            made=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            settings=_settings(prepared.config),
            start=timeline.start,
            cutoffs=cutoffs,
            origin=timeline.name(timeline.origin),
            text=tuple(sorted(task.text)),
            planned=tuple(name for name, column in task.ahead.items() if column.planned_steps),
            full_plan=bool(task.drivers) and 2 * counts["unplanned_series"] < counts["series"],
            has_events="events" in task.calendar,
            constant=tuple(name for name, column in task.ahead.items() if column.constant),
        )

    def check_config(self, config: Config) -> None:
        for path, value in _settings(config).items():
            if value != self.settings[path]:
                raise self.refusal(f"its `{path}` was {self.settings[path]}, and is now {value}")

    def check_data(self, prepared: Prepared) -> None:
        self._check_periods(prepared.timeline)
        self._check_drivers(prepared)
        if fault := shrinkage(prepared.inputs.sales, self.cutoffs[-1] + 1):
            raise self.refusal(fault)

    def _check_periods(self, timeline: Timeline) -> None:
        if timeline.periods != self.start.periods:
            was = f"{self.start.periods.name}, such as {self.origin}"
            now = f"{timeline.periods.name}, such as {timeline.name(timeline.origin)}"
            raise self.refusal(f"it is by {was}, and this history is by {now}")
        if timeline.start != self.start or timeline.origin < self.cutoffs[-1]:
            raise self.refusal(
                f"it has seen sales up to {self.origin}, and this history ends earlier, at "
                f"{timeline.name(timeline.origin)}"
            )

    def _check_drivers(self, prepared: Prepared) -> None:
        task = prepared.task
        if self.has_events != ("events" in task.calendar):
            change = "events, and now there are none" if self.has_events else "no events"
            raise self.refusal(f"its calendar had {change}")
        for name, theirs in task.drivers.items():
            if (name in self.text) != (name in task.text):
                was = (
                    "text, and now holds numbers" if name in self.text else "numbers, and now text"
                )
                raise self.refusal(f"'{theirs}' held {was}")
            if name in self.planned and not task.ahead[name].planned_steps:
                raise self.refusal(
                    f"its quantiles rest on a plan for '{theirs}', and now there is none"
                )
            if name in self.constant and not task.ahead[name].constant:
                raise self.refusal(f"'{theirs}' had never varied, so it cannot know the effect")
        if self.full_plan and prepared.inputs.sales.plan_expired:
            raise self.refusal("its quantiles rest on a plan, and this one ends before the horizon")

    def refusal(self, reason: str) -> InputError:
        return unusable_fit(self.run_id, reason)

    def age(self, prepared: Prepared) -> dict[str, Any]:
        periods = prepared.timeline.origin - self.cutoffs[-1]
        said = (
            f"The fit is from run {self.run_id} of {self.made}. It has seen sales up to "
            f"{self.origin}, so it is {count(periods, self.start.periods.name)} old."
        )
        return {"run_id": self.run_id, "origin": self.origin, "age": periods, "message": said}


@dataclass(frozen=True)
class SavedModel:
    model: Model
    exported: Any
    """What the model made of its live predictor. None if it is its own."""


@dataclass(frozen=True)
class SavedFit:
    """The part of a fitted run that later predictions need."""

    provenance: Provenance
    models: dict[str, SavedModel]
    blend: Blend
    newcomers: Predictor | None
    calendar: LearnedCalendar | None
    rivals: Rivals
    explainer: FittedDrivers | str | None
    """A label, if it is one of the models."""

    def restored(self, prepared: Prepared) -> "FittedRun":
        """For the prepared data's origin, with no backtest."""
        self.provenance.check_data(prepared)
        return self.at(prepared.timeline.origin, prepared.task)

    def at(self, origin: int, task: Task) -> "FittedRun":
        models = {}
        for label, saved in self.models.items():
            predictor = saved.model if saved.exported is None else saved.exported
            if saved.exported is not None and not isinstance(saved.exported, NotFitted):
                predictor = saved.model.restore(saved.exported, task)
            models[label] = FittedModel(saved.model, [predictor])
        calendars = {origin: self.calendar} if self.calendar else {}
        explainer = self.explainer
        if isinstance(explainer, str):
            explainer = cast(FittedDrivers, self.models[explainer].exported)
        model_set = ModelSet(models, (origin,), self.newcomers, calendars, explainer)
        return FittedRun(self.provenance, model_set, [self.blend], self.rivals)


@dataclass(frozen=True)
class FittedRun:
    provenance: Provenance
    models: ModelSet
    blends: list[Blend]
    """One for each of the models' cut-offs."""
    rivals: Rivals
    trials: list[Trial] = field(default_factory=list)

    @property
    def has_backtest(self) -> bool:
        """Whether the fit was made with one."""
        return len(self.provenance.cutoffs) > 1

    def saved(self) -> SavedFit:
        models = {}
        for label, fitted in self.models.by_label.items():
            exported = fitted.predictors[-1] if fitted.model.pooled else None
            if fitted.trained is not None:
                exported = fitted.model.export(fitted.trained)
            models[label] = SavedModel(fitted.model, exported)
        blend = replace(self.blends[-1], model_errors=[])
        calendar = self.models.calendars.get(self.models.cutoffs[-1])
        newcomers, own = self.models.newcomers, self.models.explainer
        explainer = next((label for label in models if own and models[label].exported is own), own)
        return SavedFit(self.provenance, models, blend, newcomers, calendar, self.rivals, explainer)
