"""Running models on series, and keeping their forecasts beside each series for a later pass."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from shelfcast.backtest.model_set import ModelSet
from shelfcast.combine.fold import Facts, Fold
from shelfcast.data.frames import Stage
from shelfcast.engine.grouped import driver_pass, grouped_pass, stage_passes
from shelfcast.engine.packing import pack_origins, pack_run, run_columns, unpack_origins, unpack_run
from shelfcast.engine.series import Layout, SeriesTable
from shelfcast.session.arrow import to_arrow


@dataclass(frozen=True)
class _RunModels:
    models: ModelSet
    prefixes: Mapping[str, str]
    with_facts: bool

    @property
    def schema(self) -> pa.Schema:
        columns = {"series": pa.int64()}
        for prefix in self.prefixes.values():
            columns |= run_columns(prefix)
        if self.with_facts:
            columns["facts"] = pa.binary()
        return pa.schema(columns)

    def __call__(self, rows: pa.Table, layout: Layout) -> pa.Table:
        panel = layout.panel(rows)
        origins = self.models.origins(panel)
        columns = {"series": panel.ids}
        for label, fitted in self.models.by_label.items():
            columns |= pack_run(origins.run(fitted), self.prefixes[label], panel.horizon)
        if self.with_facts:
            columns["facts"] = pack_origins(origins.facts(), len(panel), panel.horizon)
        return pa.table(columns)


def _work(series: SeriesTable, models: ModelSet, with_facts: bool) -> tuple[_RunModels, Layout]:
    done = series.layout.done
    prefixes = {label: f"model_{i}" for i, label in enumerate(models.by_label, len(done))}
    layout = replace(series.layout, done={**done, **prefixes})
    return _RunModels(models, prefixes, with_facts), layout


def with_driver_models(series: SeriesTable, models: ModelSet, stage: Stage) -> SeriesTable:
    """The series with the forecasts of the models that executors cannot run."""
    pending = models.only(models.on_driver).without(series.layout.done)
    if not pending.by_label:
        return series
    work, layout = _work(series, pending, with_facts=False)
    return series.joined(stage(driver_pass(series, work)), layout)


def with_backtest(series: SeriesTable, models: ModelSet, stage: Stage) -> SeriesTable:
    """The series with every model's forecasts from every cut-off, and the facts to score them."""
    series = with_driver_models(series, models, stage)
    work, layout = _work(series, models.without(series.layout.done), with_facts=True)
    return series.joined(stage_passes(grouped_pass(series, work), stage), layout)


def collect_backtest(series: SeriesTable, models: ModelSet) -> list[Fold]:
    """The folds of series that have been through `with_backtest`."""
    horizon = series.layout.task.horizon
    prefixes = [series.layout.done[label] for label in models.by_label]
    columns = [name for prefix in prefixes for name in run_columns(prefix)]
    rows = to_arrow(series.frame.select("series", "facts", *columns)).sort_by("series")
    runs = [unpack_run(rows, prefix, horizon) for prefix in prefixes]
    facts = unpack_origins(rows["facts"], Facts, horizon)
    return [
        Fold(cutoff, [run.forecasts[i] for run in runs], facts[i])
        for i, cutoff in enumerate(models.cutoffs[:-1])
    ]
