"""Work on the driver: choosing, tuning and fitting models on a sample, and learning the blend."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from pyspark.sql import DataFrame

from shelfcast.combine.blend import Blend, learn
from shelfcast.config import Config
from shelfcast.engine import folds
from shelfcast.engine.folds import Contender
from shelfcast.engine.packing import outcome_schema, to_outcomes
from shelfcast.engine.staging import Staged, by_hash
from shelfcast.engine.tuning import Trial, tune
from shelfcast.models.base import Model, Panel, Predictor
from shelfcast.models.defaults import default_models
from shelfcast.models.trees.newcomers import Newcomers
from shelfcast.planning.lead_time import LeadTimeDemand
from shelfcast.planning.zeros import screened
from shelfcast.progress import Progress

# The backtest cells that weights and quantiles are learned from.
_BLEND_CELLS = 300_000

Load = Callable[[str, str], dict[str, Any]]
"""Finds a saved network by its label and its run."""


@dataclass(frozen=True)
class Field:
    """The models of a run, ready to predict."""

    cutoffs: tuple[int, ...]
    contenders: dict[str, Contender]
    trials: list[Trial]
    newcomers: Predictor | None
    """For series with no history."""

    def live(self, attribute: str) -> dict:
        """An attribute of each live predictor that has it, by label."""
        live = {label: each.predictors[-1] for label, each in self.contenders.items()}
        return {label: getattr(p, attribute) for label, p in live.items() if hasattr(p, attribute)}


def train(staged: Staged, models: dict[str, Model], load: Load, progress: Progress) -> Field:
    task, folds_wanted = staged.layout.task, staged.layout.task.config.backtest.folds
    cuts = folds.cutoffs(staged.layout.length, task.config.horizon, folds_wanted)
    if len(cuts) == 1:
        why = "The history is too short for a backtest, so" if folds_wanted else "With no backtest,"
        progress.warn(f"{why} models count equally and quantiles come from in-sample errors.")

    mixed = 0 < staged.counts["unseen_series"] < staged.count
    users = [*models.values(), *[Newcomers()] * mixed]

    @cache
    def sample() -> Panel:
        with progress.step("sampling"):
            return staged.sample(staged.layout.serving(users) if models else staged.layout)

    specs = {spec.label: spec for spec in task.config.models}
    contenders, trials = {}, []
    for label, model in (models or default_models(sample().until(cuts[0]), staged.count)).items():
        if label in specs and specs[label].tune:
            panel = sample()
            with progress.step(f"tuning {label}"):
                model, tried = tune(model, specs[label], panel, cuts[0])
            trials += tried
        if restored := model.restored(task, partial(load, label)):
            contenders[label] = Contender(model, [restored])
        elif model.pooled:
            panel = sample()
            with progress.step(f"training {label}"):
                contenders[label] = folds.train(model, panel, cuts)
        else:
            contenders[label] = folds.train(model, None, cuts)
    return Field(cuts, contenders, trials, _newcomers(sample(), progress) if mixed else None)


def _newcomers(sample: Panel, progress: Progress) -> Predictor | None:
    with progress.step("learning from similar series"):
        return Newcomers().fit(screened(sample)) if sample.known.any() else None


def learn_blend(
    outcomes: DataFrame, count: int, field: Field, config: Config
) -> tuple[Blend, LeadTimeDemand | None]:
    models, origins = len(field.contenders), len(field.cutoffs)
    size = _BLEND_CELLS // (config.horizon * origins)
    rows = outcomes.limit(1) if origins == 1 else by_hash(outcomes, count, size)
    table = rows.select(outcome_schema(range(models), True).names).toArrow().sort_by("series")
    sample = to_outcomes(table, models, origins)
    blend = learn(sample, config, field.cutoffs)
    return blend, LeadTimeDemand.learn(sample, blend) if config.lead_time else None
