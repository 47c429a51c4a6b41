"""A run, from start to finish."""

from dataclasses import dataclass
from functools import partial

from shelfcast.config import Config
from shelfcast.data.sources import TableLike
from shelfcast.engine.grouped import forecast_all
from shelfcast.engine.training import learn_blend, train
from shelfcast.inputs import Inputs
from shelfcast.models.base import Model
from shelfcast.outputs import Outputs
from shelfcast.progress import Progress
from shelfcast.result import Result
from shelfcast.tables.frames import Frames
from shelfcast.tables.history import refuse_other_subject
from shelfcast.tables.publish import refuse_other_keys
from shelfcast.tables.results import Results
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
    publish: bool = True


def forecast(request: Request, store: Store, progress: Progress) -> Result:
    config, models = request.config, request.models
    read = partial(Inputs.read, store.spark, config, request.history, request.plan, request.as_of)
    existing = store.tables()
    store.prepare()
    with Run(store, config, request.run_id, progress).recorded(existing) as run:
        with progress.step("reading"):
            inputs = read(run.stage)
            refuse_other_keys(store, existing, inputs.identity())
            if request.publish and not request.force:
                refuse_other_subject(store, config, inputs.sales.timeline.periods.name)
        for warning in inputs.sales.warnings:
            progress.warn(warning)

        with progress.step("auditing"):
            faults = inputs.audited.faults
        features = not models or any(model.uses_features for model in models.values())
        with progress.step("building features" if features else "counting"):
            staged = inputs.staged(features, progress)

        field = train(staged, models, run.saved_network, progress)
        run.describe(inputs.sales, staged.counts, field.live("device"))
        with progress.step("forecasting"):
            outcomes = forecast_all(staged, field, run.stage)

        with progress.step("calibrating"):
            blend, lead_time = learn_blend(outcomes, staged.count, field, config)
        results = Results(blend, tuple(field.contenders), inputs.sales.timeline.labels(), lead_time)
        outputs = Outputs(run, inputs, staged, field, Frames(outcomes, results))
        with progress.step("writing"):
            outputs.write_tables()
        if request.publish:
            with progress.step("publishing"):
                outputs.go_live(faults, request.as_of is not None, request.force)
        else:
            run.record["outcome"] = "backtested"
            for fault in faults:
                progress.warn(fault)
        with progress.step("reporting"):
            outputs.write_report()
    return Result(config, outputs.summary(), store, read)


def features_only(config: Config, store: Store, progress: Progress) -> str:
    """Write the `features` table, and return the run's id."""
    existing = store.tables()
    store.prepare()
    with Run(store, config, None, progress).recorded(existing) as run:
        with progress.step("building features"):
            inputs = Inputs.read(store.spark, config, stage=run.stage)
            refuse_other_keys(store, existing, inputs.identity())
            store.write_run("features", inputs.feature_tables(), run.id)
        run.record["outcome"] = "features"
    return run.id
