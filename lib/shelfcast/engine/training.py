"""Work on the driver: choosing, tuning and fitting models on a sample, and learning the blend."""

from dataclasses import dataclass

from pyspark.sql import DataFrame

from shelfcast.combine.blend import Blend, learn
from shelfcast.config import Config
from shelfcast.engine import folds
from shelfcast.engine.folds import Contender
from shelfcast.engine.packing import outcome_schema, to_outcomes
from shelfcast.engine.staging import Staged, by_hash
from shelfcast.engine.tuning import Trial, tune
from shelfcast.models.base import Model
from shelfcast.models.defaults import default_models
from shelfcast.progress import Progress

# The backtest cells that weights and quantiles are learned from.
_BLEND_CELLS = 300_000


@dataclass(frozen=True)
class Field:
    """The models of a run, ready to predict."""

    cutoffs: tuple[int, ...]
    contenders: dict[str, Contender]
    trials: list[Trial]

    def live(self, attribute: str) -> dict:
        """An attribute of each live predictor that has it, by label."""
        live = {label: each.predictors[-1] for label, each in self.contenders.items()}
        return {label: getattr(p, attribute) for label, p in live.items() if hasattr(p, attribute)}


def train(staged: Staged, models: dict[str, Model], progress: Progress) -> Field:
    config = staged.layout.task.config
    cuts = folds.cutoffs(staged.layout.length, config.horizon, config.backtest.folds)
    if len(cuts) == 1:
        why = (
            "The history is too short for a backtest"
            if config.backtest.folds
            else "With no backtest"
        )
        joint = ", so" if config.backtest.folds else ","
        progress.warn(
            f"{why}{joint} models count equally and quantiles come from in-sample errors."
        )
    tuned = [spec for spec in config.models if spec.tune]
    learners = [m for label, m in models.items() if m.pooled or label in {s.label for s in tuned}]
    sample, trials = None, []
    if learners or not models:
        with progress.step("sampling"):
            sample = staged.sample(staged.layout.serving(learners) if models else staged.layout)
        models = dict(models or default_models(sample))
        for spec in tuned:
            with progress.step(f"tuning {spec.label}"):
                models[spec.label], tried = tune(models[spec.label], spec, sample, cuts[0])
                trials += tried
    contenders = {}
    for label, model in models.items():
        if model.pooled:
            with progress.step(f"training {label}"):
                contenders[label] = folds.train(model, sample, cuts)
        else:
            contenders[label] = folds.train(model, None, cuts)
    return Field(cuts, contenders, trials)


def learn_blend(outcomes: DataFrame, count: int, field: Field, config: Config) -> Blend:
    models, origins = len(field.contenders), len(field.cutoffs)
    size = _BLEND_CELLS // (config.horizon * origins)
    rows = outcomes.limit(1) if origins == 1 else by_hash(outcomes, count, size)
    table = rows.select(outcome_schema(range(models), True).names).toArrow().sort_by("series")
    return learn(to_outcomes(table, models, origins), config, field.cutoffs)
