"""From checked rows to an audited row per series, staged for every later step."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from shelfcast.audit.findings import MERGED, Finding, as_table, confirm
from shelfcast.audit.profile import Profile
from shelfcast.audit.series_rules import dated_ahead
from shelfcast.audit.spellings import respellings, respelt
from shelfcast.audit.step import Audited, audit
from shelfcast.audit.survey import Survey
from shelfcast.config import Config
from shelfcast.data.frames import Stage, code, sliced
from shelfcast.data.grid import Grid, bucket_count, catalogue, unpacked
from shelfcast.data.read import text_columns
from shelfcast.data.sales import Sales
from shelfcast.data.timeline import Timeline
from shelfcast.engine.features import cells_of, in_slices, with_relative_prices
from shelfcast.engine.series import Layout, SeriesTable
from shelfcast.errors import InputError, count
from shelfcast.features.price import relative_prices
from shelfcast.features.rivals import Rivals
from shelfcast.features.table import feature_table
from shelfcast.models.base import Model
from shelfcast.models.task import Task
from shelfcast.preparing.closures import find_closures
from shelfcast.preparing.inputs import Inputs
from shelfcast.preparing.levels import Levels, levels_of
from shelfcast.preparing.tally import notes, refuse_odd_lead_times, tally
from shelfcast.progress import Progress
from shelfcast.session.arrow import from_arrow
from shelfcast.session.differences import slices

MAX_GRID_CELLS = 100_000_000_000
# Roughly how many columns it takes to make the grid, and each price or known column of it.
_GRID_COLUMNS, _DRIVER_COLUMNS = 10, 4


@dataclass(frozen=True)
class Prepared:
    config: Config
    inputs: Inputs
    audited: Audited
    series: SeriesTable
    counts: dict[str, int]
    """Of series, and of rows, gaps and the like over all series."""
    stage: Stage
    rivals: Rivals = field(default_factory=Rivals)

    @property
    def task(self) -> Task:
        return self.audited.task

    @property
    def timeline(self) -> Timeline:
        return self.audited.timeline

    @cached_property
    def levels(self) -> Levels:
        return levels_of(self.config, self.series.frame)

    def series_for(self, models: Iterable[Model]) -> SeriesTable:
        """The series with what these models need, but for the history features."""
        models = list(models)
        if any(model.uses_relative_prices for model in models):
            return self._with_relative_prices.serving(models)
        return self.series.serving(models)

    @cached_property
    def _with_relative_prices(self) -> SeriesTable:
        return with_relative_prices(self.series, self.config, self.stage, self.rivals)

    def feature_tables(self) -> list[DataFrame]:
        """The `features` table, in slices."""
        task, given, frame = self.task, self.config.input, self.series.frame
        columns = 2 * len(task.features.every_feature) + 4 * _DRIVER_COLUMNS * len(task.drivers)
        cells = [cells_of(part, ["y", *task.drivers]) for part in in_slices(self.series, columns)]
        if task.prices:
            cells = relative_prices(cells, frame, self.config, self.stage)
        keys = frame.select("series", *task.keys)
        return [
            feature_table(each, keys, task.features, task.calendar, self.timeline, given)
            for each in cells
        ]

    def audit_table(self) -> DataFrame:
        given, frame = self.config.input, self.series.frame
        keys = to_arrow_schema(frame.select(*given.key_columns).schema)
        table = as_table(self.audited.findings, keys, given, self.timeline)
        return from_arrow(frame.sparkSession, table)


def prepare(config: Config, inputs: Inputs, stage: Stage, progress: Progress) -> Prepared:
    sales, timeline = inputs.sales, inputs.sales.timeline
    for warning in sales.warnings:
        progress.warn(warning)
    task = _task(config, inputs)

    with progress.step("making the grid"):
        sales, listed, findings = _list_series(sales, config, task, stage)
        grid = stage(_grid(sales, listed, config, task))
    with progress.step("auditing"):
        audited = audit(Survey(grid, config, task, timeline, sales.planned), findings, stage)
    with progress.step("counting"):
        counts, changed = tally(audited.grid)
        refuse_odd_lead_times(audited.grid, config)
        store = config.store_column
        closures = (
            find_closures(audited.grid, task, store, timeline.origin) if counts["zeros"] else {}
        )
    for note in [*audited.notes, *notes(audited.grid, task, counts, changed, sales.planned)]:
        progress.warn(note)

    layout = Layout(audited.task, timeline.length, sales.planned, store, closures, (*task.drivers,))
    series = SeriesTable(audited.grid, layout, counts["series"])
    return Prepared(config, inputs, audited, series, counts, stage)


def history_of(inputs: Inputs, config: Config, series: int) -> dict[int, float]:
    """One series' known sales by period, before the audit."""
    sales, task = inputs.sales, _task(config, inputs)
    rows = sales.rows.withColumn("series", code(task.keys)).where(F.col("series") == series)
    grid = Grid(config.input, sales.timeline, task.spans.week, sales.days, Profile(task))
    cells = unpacked(grid.of(rows, buckets=1), [], "y").where(~F.isnan("y"))
    return {row.period: row.y for row in cells.collect()}


def _task(config: Config, inputs: Inputs) -> Task:
    text = frozenset(text_columns(inputs.sales.rows, config.input.known_columns))
    return Task.of(config, inputs.sales.timeline.seasons, inputs.calendar, text, inputs.dates)


def _list_series(
    sales: Sales, config: Config, task: Task, stage: Stage
) -> tuple[Sales, DataFrame, list[Finding]]:
    """The sales with respelt keys merged, a row per series, and what was mended so far."""
    given = config.input
    listed = stage(catalogue(sales.rows, given))
    changes = list(respellings(sales.rows, listed, given, task.spans.recent))
    findings = confirm([finding for finding, _ in changes], given, sales.timeline)
    merged = [(finding, usual) for finding, usual in changes if finding.action == MERGED]
    if merged:
        sales = replace(sales, rows=respelt(sales.rows, merged))
        listed = stage(catalogue(sales.rows, given))
    return sales, listed, [*findings, *dated_ahead(sales.dated_ahead, sales.timeline)]


def _grid(sales: Sales, listed: DataFrame, config: Config, task: Task) -> list[DataFrame]:
    """The grid before the audit, in slices."""
    spark, series, periods = listed.sparkSession, listed.count(), sales.timeline.end
    if series * periods > MAX_GRID_CELLS:
        raise InputError(
            f"{count(series, 'series')} over {count(periods, 'period')} is past the limit "
            f"of {MAX_GRID_CELLS:,} cells. Check `input.keys` and `frequency`."
        )
    numbers = series * periods * (_GRID_COLUMNS + _DRIVER_COLUMNS * len(task.drivers))
    parts = sliced(
        sales.rows.withColumn("series", code(task.keys)), "series", slices(spark, numbers)
    )
    grid = Grid(config.input, sales.timeline, task.spans.week, sales.days, Profile(task))
    buckets = bucket_count(spark, numbers // len(parts))
    return [listed.join(grid.of(rows, buckets), "series") for rows in parts]
