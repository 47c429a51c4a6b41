"""A run, from start to finish."""

from dataclasses import dataclass

from shelfcast import outputs
from shelfcast.config import Config
from shelfcast.data.sources import TableLike
from shelfcast.engine.grouped import forecast_all
from shelfcast.engine.training import learn_blend, train
from shelfcast.inputs import Inputs
from shelfcast.models.base import Model
from shelfcast.progress import Progress
from shelfcast.result import Result
from shelfcast.tables.publish import refuse_other_keys
from shelfcast.tables.runs import Run
from shelfcast.tables.store import Store


@dataclass(frozen=True)
class Request:
    config: Config
    models: dict[str, Model]
    """Empty for the default."""
    history: TableLike | None = None
    plan: TableLike | None = None
    run_id: str | None = None
    as_of: str | None = None
    force: bool = False


def forecast(request: Request, store: Store, progress: Progress) -> Result:
    config, models = request.config, request.models
    existing = store.tables()
    store.prepare()
    with Run(store, config, request.run_id, progress).recorded(existing) as run:
        with progress.step("reading"):
            tables = request.history, request.plan
            inputs = Inputs.read(store.spark, config, run.stage, *tables, request.as_of)
            refuse_other_keys(store, existing, inputs.identity())
        for warning in inputs.sales.warnings:
            progress.warn(warning)

        features = not models or any(model.uses_features for model in models.values())
        with progress.step("building features" if features else "filling the grid"):
            staged = inputs.staged(run.stage, features, progress)

        field = train(staged, models, run.saved_network, progress)
        run.describe(inputs.sales, staged.counts, field.live("device"))
        with progress.step("forecasting"):
            outcomes = forecast_all(staged, field.cutoffs, [*field.contenders.values()], run.stage)

        with progress.step("calibrating"):
            blend = learn_blend(outcomes, staged.count, field, config)
        with progress.step("writing"):
            metrics = outputs.write_tables(run, inputs, field, outcomes, blend)
        with progress.step("publishing"):
            outputs.go_live(run, inputs, staged, request.as_of is not None, request.force)
    return Result(store, config, run.id, run.record, metrics)
