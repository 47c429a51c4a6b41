"""Choosing, tuning and fitting models on a sample, and learning the blend from its backtest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from shelfcast.backtest.cutoffs import Calendars, cutoffs, learn_calendars
from shelfcast.backtest.fitted_model import FittedModel, fit_pooled
from shelfcast.backtest.model_set import ModelSet
from shelfcast.calendars.described import findings
from shelfcast.combine.blend import Blend, equal_blend, learn_blends
from shelfcast.combine.fold import Fold
from shelfcast.combine.weights import useful_models
from shelfcast.engine.features import with_staged_history
from shelfcast.engine.model_runs import collect_backtest, with_backtest
from shelfcast.engine.series import SeriesTable
from shelfcast.errors import count
from shelfcast.fitting.devices import unused_gpu
from shelfcast.fitting.fitted_run import FittedRun, Provenance
from shelfcast.fitting.rivals import learn_rivals
from shelfcast.fitting.tuning import Trial, tune
from shelfcast.models.base import Model, Panel, Predictor
from shelfcast.models.defaults import default_models, sample_users
from shelfcast.models.drivers.model import Drivers, FittedDrivers
from shelfcast.models.trees.newcomers import Newcomers
from shelfcast.planning.zeros import screened
from shelfcast.preparing.prepare import Prepared
from shelfcast.progress import Progress

# About 250 MB of 32-bit numbers on the driver.
_SAMPLE_CELLS = 60_000_000
# Trees take no more examples from more series than this.
_SAMPLE_SERIES = 8000
# Fitting makes about this many working copies of the sales.
_WORKING_COPIES = 12
# The backtest cells that weights and quantiles are learned from.
_BLEND_CELLS = 300_000

type SavedNetwork = Callable[[str, str], dict[str, Any]]
"""Finds a network by its label and its run."""


def fit(
    prepared: Prepared,
    models: dict[str, Model],
    run_id: str,
    saved_network: SavedNetwork,
    progress: Progress,
) -> tuple[FittedRun, SeriesTable | None]:
    """The fitted run, and the series that it backtested, whose forecasts need not be made again.

    `models` are those that the config names.
    """
    config, cuts = prepared.config, _cutoffs(prepared, progress)
    sample = _Sample(prepared, sample_users(config, models), progress)
    chosen = models
    if config.uses_default_models:
        chosen = default_models(sample.panel.until(cuts[0]), prepared.series.count) | models
    calendars = _calendars(chosen, sample, cuts)
    trained, trials = _train(chosen, sample, cuts, calendars, saved_network)
    model_set = ModelSet(
        trained, cuts, _newcomers(sample), calendars, _explainer(trained, sample, calendars)
    )
    provenance = Provenance.of(prepared, run_id, cuts)
    if len(cuts) == 1:
        blend = equal_blend(len(trained), config.quantiles)
        return FittedRun(provenance, model_set, [blend], prepared.rivals, trials), None

    size = _BLEND_CELLS // (config.horizon * len(cuts))
    with progress.step("backtesting a sample"):
        tested = with_backtest(sample.to_backtest(model_set, size), model_set, prepared.stage)
    with progress.step("calibrating"):
        backtest = collect_backtest(tested.sample(size), model_set)
        if config.uses_default_models and prepared.series.besides(tested):
            model_set, backtest = _without_idle_models(model_set, backtest, prepared, progress)
        blends = _blends(backtest, prepared)
    return FittedRun(provenance, model_set, blends, prepared.rivals, trials), tested


def with_rivals(prepared: Prepared, models: dict[str, Model], progress: Progress) -> Prepared:
    """They come before the rest of the fit, since a feature is built from them."""
    config = prepared.config
    wanted = any(model.uses_relative_prices for model in sample_users(config, models))
    if not (wanted and config.input.price):
        return prepared
    first, *_ = cutoffs(prepared.timeline.length, config.horizon, config.backtest.folds)
    with progress.step("finding rival items"):
        return replace(prepared, rivals=learn_rivals(prepared, first))


def with_newcomers(fitted: FittedRun, prepared: Prepared, progress: Progress) -> FittedRun:
    """A fit that met no launches learns what similar series sell once some appear."""
    if fitted.models.newcomers is not None:
        return fitted
    newcomers = _newcomers(_Sample(prepared, [], progress))
    return replace(fitted, models=replace(fitted.models, newcomers=newcomers))


def _cutoffs(prepared: Prepared, progress: Progress) -> tuple[int, ...]:
    wanted = prepared.config.backtest.folds
    cuts = cutoffs(prepared.timeline.length, prepared.config.horizon, wanted)
    if len(cuts) == 1:
        why = "The history is too short for a backtest, so" if wanted else "With no backtest,"
        progress.warn(f"{why} models count equally and quantiles come from in-sample errors.")
    return cuts


@dataclass
class _Sample:
    """The whole series that the driver learns from. They are fetched only if something does."""

    prepared: Prepared
    users: Sequence[Model]
    progress: Progress
    fetched: SeriesTable | None = None

    @property
    def has_launches(self) -> bool:
        return 0 < self.prepared.counts["unseen_series"] < self.prepared.series.count

    @cached_property
    def panel(self) -> Panel:
        users = [*self.users, Newcomers()] if self.has_launches else [*self.users]
        if any(model.uses_ahead for model in self.users):
            users.append(Drivers())
        with self.progress.step("sampling"):
            series = self.prepared.series_for(users)
            layout = series.layout
            with_history = any(model.uses_history for model in users)
            cells = layout.cells
            if with_history:
                cells += layout.end * len(layout.task.features.at_origin)
            size = _SAMPLE_CELLS // max(cells, _WORKING_COPIES * layout.length)
            series = series.sample(min(size, _SAMPLE_SERIES))
            if with_history:
                series = with_staged_history(series, self.prepared.stage)
            self.fetched = series
            return series.collect()

    def to_backtest(self, models: ModelSet, size: int) -> SeriesTable:
        """About `size` series, from those that have their features already if they are enough."""
        series = self.prepared.series_for(models.models)
        if models.needs_whole_groups:
            size = series.count  # A sample would split the groups.
        if self.fetched and self.fetched.count >= min(size, series.count):
            series = self.fetched
        # A few more are not worth a pass of their own.
        return series if series.count <= 1.25 * size else series.sample(size)


def _calendars(models: dict[str, Model], sample: _Sample, cuts: tuple[int, ...]) -> Calendars:
    if not any(model.uses_ahead for model in models.values()):
        return {}
    panel = sample.panel
    with sample.progress.step("learning the calendar"):
        calendars = learn_calendars(panel, cuts)
    for note in findings(calendars[cuts[-1]], panel.task):
        sample.progress.warn(note)
    return calendars


def _train(
    models: dict[str, Model],
    sample: _Sample,
    cuts: tuple[int, ...],
    calendars: Calendars,
    saved_network: SavedNetwork,
) -> tuple[dict[str, FittedModel], list[Trial]]:
    prepared, progress = sample.prepared, sample.progress
    to_tune = {spec.label: spec for spec in prepared.config.models if spec.tune}
    fitted, trials = {}, []
    for label, model in models.items():
        if label in to_tune:
            panel = sample.panel
            with progress.step(f"tuning {label}"):
                model, tried = tune(model, to_tune[label], panel, cuts[0])
            trials += tried
        if model.reused_run:
            restored = model.restore(saved_network(label, model.reused_run), prepared.task)
            fitted[label] = FittedModel(model, [restored])
        elif model.pooled:
            panel = sample.panel
            with progress.step(f"training {label}"):
                model = model.within_budget(panel, prepared.series.count)
                fitted[label] = fit_pooled(model, panel, cuts, calendars=calendars)
        else:
            fitted[label] = FittedModel(model, [model] * len(cuts))
    for note in unused_gpu(fitted, prepared.config.device):
        progress.warn(note)
    return fitted, trials


def _explainer(
    trained: dict[str, FittedModel], sample: _Sample, calendars: Calendars
) -> FittedDrivers | None:
    """The run's own `drivers` or, if it has none and looks ahead, one that is fitted for this."""
    if not calendars:
        return None
    for each in trained.values():
        if isinstance(each.trained, FittedDrivers) and each.trained.terms.parts == Drivers().parts:
            return each.trained
    with sample.progress.step("training drivers, for explanations"):
        found = fit_pooled(Drivers(), sample.panel, [max(calendars)], calendars=calendars).trained
    return found if isinstance(found, FittedDrivers) else None


def _newcomers(sample: _Sample) -> Predictor | None:
    if not sample.has_launches or not sample.panel.known.any():
        return None
    with sample.progress.step("learning from similar series"):
        return Newcomers().fit(screened(sample.panel))


def _without_idle_models(
    models: ModelSet, backtest: list[Fold], prepared: Prepared, progress: Progress
) -> tuple[ModelSet, list[Fold]]:
    """A default model that adds next to nothing on the sample is not run on the other series."""
    config = prepared.config
    if config.combine == "best_per_series":
        return models, backtest
    labels, named = list(models.by_label), [spec.label for spec in config.models]
    kept = useful_models(backtest, config.metric, config.combine, np.isin(labels, named))
    idle = [label for i, label in enumerate(labels) if i not in kept]
    if idle:
        size = count(len(backtest[0].facts.actual), "series")
        progress.warn(f"Left out for adding nothing on a sample of {size}: {', '.join(idle)}.")
    return models.without(idle), [fold.with_only(kept) for fold in backtest]


def _blends(backtest: list[Fold], prepared: Prepared) -> list[Blend]:
    config = prepared.config
    return learn_blends(backtest, config.metric, config.combine, config.quantiles)
