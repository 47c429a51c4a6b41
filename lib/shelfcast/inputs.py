"""The first half of a run: from the user's tables to staged series with their features."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from shelfcast.audit.findings import MERGED, Finding, as_table, confirm
from shelfcast.audit.profile import Profile
from shelfcast.audit.series_rules import dated_ahead
from shelfcast.audit.spellings import respellings, respelt
from shelfcast.audit.step import Audited, audit
from shelfcast.audit.survey import Survey
from shelfcast.config import SERVICE_LEVELS, Config
from shelfcast.data.frames import Stage, code, from_arrow, sliced, unstaged
from shelfcast.data.grid import Grid, catalogue, unpacked
from shelfcast.data.read import Reader, text_columns
from shelfcast.data.sales import Sales, read_sales
from shelfcast.data.sources import TableLike
from shelfcast.engine.closures import find_closures
from shelfcast.engine.packing import Layout
from shelfcast.engine.staging import Staged, pack_features, tally
from shelfcast.errors import InputError, count
from shelfcast.features.build import Featured, calendar_of, feature_table, with_features
from shelfcast.models.base import Task
from shelfcast.progress import Progress
from shelfcast.session.differences import cores, slices

MAX_GRID_CELLS = 100_000_000_000
_GRID_COLUMNS = 10
_BUCKET_NUMBERS = 4_000_000


@dataclass(frozen=True)
class Inputs:
    sales: Sales
    task: Task
    catalogue: DataFrame
    """A row per series, before the audit."""
    series: int
    findings: list[Finding]
    """What was mended as the rows were read."""
    stage: Stage

    @classmethod
    def read(
        cls,
        spark: SparkSession,
        config: Config,
        history: TableLike | None = None,
        plan: TableLike | None = None,
        as_of: str | None = None,
        stage: Stage = unstaged,
    ) -> "Inputs":
        given = config.input
        reader = Reader(spark, given, stage)
        sales = read_sales(reader, config, history, plan, as_of)
        calendar = calendar_of(reader, config, sales.timeline)
        text = frozenset(text_columns(sales.rows, given.known_columns))
        task = Task(config, sales.timeline.seasons, calendar, text)

        listed = stage(catalogue(sales.rows, given))
        changes = list(respellings(sales.rows, listed, given, task.spec.recent))
        findings = confirm((finding for finding, _ in changes), given, sales.timeline)
        if changes := [change for change in changes if change[0].action == MERGED]:
            sales = replace(sales, rows=respelt(sales.rows, changes))
            listed = stage(catalogue(sales.rows, given))
        findings += dated_ahead(sales.dated_ahead, sales.timeline)

        series = listed.count()
        _refuse_vast_grid(series, sales.timeline.end)
        return cls(sales, task, listed, series, findings, stage)

    @cached_property
    def audited(self) -> Audited:
        grid = self.stage(self.catalogue.join(each, "series") for each in self.grids(self.rows))
        survey = Survey(grid, self.task, self.sales.timeline, self.sales.planned)
        return audit(survey, self.findings, self.stage)

    @property
    def rows(self) -> DataFrame:
        return self.sales.rows.withColumn("series", code(self.task.config.input.key_columns))

    def grids(self, rows: DataFrame) -> list[DataFrame]:
        """The grid of these rows before the audit, in slices."""
        given, sales = self.task.config.input, self.sales
        grid = Grid(given, sales.timeline, self.task.spec.week, sales.days, Profile(self.task))
        count, buckets = self._slices_and_buckets(_GRID_COLUMNS + 4 * len(given.ahead_columns))
        return [grid.of(part, buckets) for part in sliced(rows, "series", count)]

    def _slices_and_buckets(self, columns: int) -> tuple[int, int]:
        """How many queries, and how many groups in each, for a grid with so many columns."""
        spark = self.catalogue.sparkSession
        numbers = self.series * self.sales.timeline.end * columns
        count = slices(spark, numbers)
        return count, max(math.ceil(numbers / count / _BUCKET_NUMBERS), 4 * cores(spark))

    @property
    def _feature_columns(self) -> int:
        """Roughly how many columns it takes to build the features."""
        spec, ahead = self.task.spec, self.task.config.input.ahead_columns
        return 2 * _GRID_COLUMNS + len(spec.lags) + 4 * len(spec.windows) + 8 * len(ahead)

    def _featured(self) -> Featured:
        config, grid = self.task.config, self.audited.grid
        lists = ["y", *config.input.ahead_columns]
        values = [F.nanvl(F.col(name), F.lit(None)).alias(name) for name in lists]
        count, _ = self._slices_and_buckets(self._feature_columns)
        cells = [
            unpacked(part, ["series"], *lists).select("series", "period", *values)
            for part in sliced(grid, "series", count)
        ]
        return with_features(cells, grid, config, self.task.spec, set(self.task.text), self.stage)

    def feature_tables(self) -> list[DataFrame]:
        """The `features` table, in slices."""
        task, timeline, given = self.task, self.sales.timeline, self.task.config.input
        featured, keys = self._featured(), self.audited.grid.select("series", *given.key_columns)
        return [
            feature_table(cells, featured, keys, task.calendar, timeline, given)
            for cells in featured.slices
        ]

    def audit_table(self) -> DataFrame:
        given, spark = self.task.config.input, self.catalogue.sparkSession
        keys = to_arrow_schema(self.catalogue.select(*given.key_columns).schema)
        return from_arrow(spark, as_table(self.audited.findings, keys, given, self.sales.timeline))

    def identity(self) -> DataFrame:
        """An empty frame with the keys and the time as the output will have them."""
        given, timeline = self.task.config.input, self.sales.timeline
        keys = self.sales.rows.select(
            *(F.col(k).alias(name) for k, name in given.key_columns.items())
        )
        return keys.withColumn(given.time, F.lit(None).cast(timeline.spark_type)).limit(0)

    def _with_features(self, featured: Featured) -> DataFrame:
        plain = self.task.config.input.ahead_columns
        added = tuple(name for name in (*featured.ahead, *featured.history) if name not in plain)
        count, buckets = self._slices_and_buckets(self._feature_columns)
        grids = sliced(self.audited.grid, "series", count)
        return self.stage(
            grid.join(pack_features(cells, added, buckets), "series")
            for grid, cells in zip(grids, featured.slices, strict=True)
        )

    def staged(self, features: bool, progress: Progress) -> Staged:
        timeline, packed = self.sales.timeline, self.audited.grid
        featured = Featured([], tuple(self.task.config.input.ahead_columns))
        if features:
            featured = self._featured()
            packed = self._with_features(featured)
        counts, changed = tally(packed)
        for warning in self._doubts(packed, counts, changed):
            progress.warn(warning)
        self._refuse_odd_lead_times(packed)
        closures = find_closures(packed, self.task, timeline.origin) if counts["zeros"] else {}
        columns = featured.ahead, featured.history
        layout = Layout(self.audited.task, timeline.length, *columns, self.sales.planned, closures)
        return Staged(packed, layout, counts)

    def _doubts(
        self, series: DataFrame, counts: dict[str, int], changed: list[str]
    ) -> Iterator[str]:
        yield from self.audited.notes
        if changed:
            yield (
                f"{' and '.join(changed)} changed within {counts['changed_series']:,} series, such "
                f"as {self._example(series.where(F.size('changed') > 0))}. The latest value counts."
            )
        if counts["unplanned_series"] and self.sales.planned:
            yield (
                f"The plan lacks some periods of {count(counts['unplanned_series'], 'series')}. "
                "Those get the regular price, and are otherwise ordinary."
            )
        if 0 < counts["unseen_series"] < counts["series"]:
            yield (
                f"No sales are known for {count(counts['unseen_series'], 'series')}, such as "
                f"{self._example(series.where('unseen'))}. Each is forecast as a launch, from "
                "similar series. If one is no launch, check its spelling."
            )

    def _example(self, series: DataFrame) -> str:
        names = self.task.config.input.key_columns
        row = series.select("series", *names).orderBy("series").take(1)[0]
        return ", ".join(f"{name}={row[key]}" for key, name in names.items()) or "the only one"

    def _refuse_odd_lead_times(self, series: DataFrame) -> None:
        config = self.task.config
        for key, name in config.lead_time or ():
            if isinstance(name, str):
                value = F.col(config.input.attribute_column(name)).try_cast("double")
                whole = value.between(1, config.horizon) & (value == F.floor(value))
                sound = whole if key == "periods" else value.between(*SERVICE_LEVELS)
                if not (odd := series.where(~sound.eqNullSafe(True))).isEmpty():
                    low, high = (1, config.horizon) if key == "periods" else SERVICE_LEVELS
                    raise InputError(
                        f"lead_time.{key}: '{name}' should be from {low} to {high} for every "
                        f"series, and is not for {self._example(odd)}."
                    )


def _refuse_vast_grid(series: int, periods: int) -> None:
    if series * periods > MAX_GRID_CELLS:
        raise InputError(
            f"{count(series, 'series')} over {count(periods, 'period')} is past the limit "
            f"of {MAX_GRID_CELLS:,} cells. Check `input.keys` and `frequency`."
        )
