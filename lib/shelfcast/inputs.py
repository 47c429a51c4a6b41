"""The first half of a run: from the user's tables to staged series with their features."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from shelfcast.config import SERVICE_LEVELS, Config
from shelfcast.data.frames import Stage, code, sliced, unstaged
from shelfcast.data.grid import catalogue, grid, lookalike_keys
from shelfcast.data.read import Reader, text_columns
from shelfcast.data.sales import Sales, read_sales
from shelfcast.data.sources import TableLike
from shelfcast.engine.closures import find_closures
from shelfcast.engine.packing import Layout
from shelfcast.engine.staging import Staged, pack, tally, with_catalogue
from shelfcast.errors import InputError, count
from shelfcast.features.build import Featured, calendar_of, feature_table, with_features
from shelfcast.models.base import Task
from shelfcast.progress import Progress
from shelfcast.session.differences import cores, slices

MAX_GRID_CELLS = 100_000_000_000
_PLAIN_COLUMNS = 8
_BUCKET_NUMBERS = 4_000_000


@dataclass(frozen=True)
class Inputs:
    sales: Sales
    task: Task
    catalogue: DataFrame
    """A row per series."""
    series: int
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
        reader = Reader(spark, config.input, stage)
        sales = read_sales(reader, config, history, plan, as_of)
        calendar = calendar_of(reader, config, sales.timeline)
        text = frozenset(text_columns(sales.rows, config.input.known_columns))
        task = Task(config, sales.timeline.seasons, calendar, text)
        listed = stage(catalogue(sales, config.input))
        series = listed.count()
        _refuse_vast_grid(series, sales.timeline.end)
        return cls(sales, task, listed, series, stage)

    def featured(self, wanted: bool) -> Featured:
        config, spec = self.task.config, self.task.spec
        rows = self.sales.rows.withColumn("series", code(config.input.key_columns))
        parts = sliced(rows, "series", slices(rows.sparkSession, self._numbers(wanted)))
        grids = [grid(part, config.input, self.sales.timeline, spec.recent) for part in parts]
        if not wanted:
            return Featured(grids, tuple(config.input.ahead_columns))
        return with_features(grids, self.catalogue, config, spec, set(self.task.text), self.stage)

    def _numbers(self, features: bool) -> int:
        """Roughly how many numbers the grid holds."""
        columns = _PLAIN_COLUMNS + 3 * len(self.task.config.input.ahead_columns)
        if features:
            columns = 2 * columns + len(self.task.spec.lags) + 4 * len(self.task.spec.windows)
        return max(self.series * self.sales.timeline.end, self.sales.count) * columns

    def feature_tables(self) -> list[DataFrame]:
        """The `features` table, in slices."""
        task, timeline, given = self.task, self.sales.timeline, self.task.config.input
        featured = self.featured(wanted=True)
        return [
            feature_table(cells, featured, self.catalogue, task.calendar, timeline, given)
            for cells in featured.slices
        ]

    def identity(self) -> DataFrame:
        """An empty frame with the keys and the time as the output will have them."""
        given, timeline = self.task.config.input, self.sales.timeline
        keys = self.sales.rows.select(
            *(F.col(k).alias(name) for k, name in given.key_columns.items())
        )
        return keys.withColumn(given.time, F.lit(None).cast(timeline.spark_type)).limit(0)

    def _packed(self, featured: Featured) -> DataFrame:
        given, timeline = self.task.config.input, self.sales.timeline
        features = (*featured.ahead, *featured.history)
        numbers = self._numbers(bool(featured.history)) / len(featured.slices)
        buckets = max(math.ceil(numbers / _BUCKET_NUMBERS), 4 * cores(self.catalogue.sparkSession))
        packed = (pack(cells, features, given, timeline, buckets) for cells in featured.slices)
        return self.stage(with_catalogue(each, self.catalogue, given) for each in packed)

    def staged(self, features: bool, progress: Progress) -> Staged:
        timeline = self.sales.timeline
        featured = self.featured(features)
        packed = self._packed(featured)
        counts, changed = tally(packed)
        for warning in self._doubts(packed, counts, changed):
            progress.warn(warning)
        self._refuse_odd_lead_times(packed)
        closures = find_closures(packed, self.task, timeline.origin) if counts["zeros"] else {}
        columns = featured.ahead, featured.history
        layout = Layout(self.task, timeline.length, *columns, self.sales.planned, closures)
        return Staged(packed, layout, counts)

    def _doubts(
        self, series: DataFrame, counts: dict[str, int], changed: list[str]
    ) -> Iterator[str]:
        if changed:
            yield (
                f"{' and '.join(changed)} changed within {counts['changed_series']:,} series, such "
                f"as {self._example(series.where(F.size('changed') > 0))}. The latest value counts."
            )
        if counts["unplanned_series"] and self.sales.planned:
            yield (
                f"The plan lacks some periods of {count(counts['unplanned_series'], 'series')}. "
                "Those get the regular price, and the usual values of other columns."
            )
        if 0 < counts["unseen_series"] < counts["series"]:
            yield (
                f"No sales are known for {count(counts['unseen_series'], 'series')}, such as "
                f"{self._example(series.where('unseen'))}. Each is forecast as a launch, from "
                "similar series. If one is no launch, check its spelling."
            )
        yield from lookalike_keys(series, self.task.config.input)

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
