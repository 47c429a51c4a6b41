"""The first half of a run: from the user's tables to staged series with their features."""

from collections.abc import Iterator
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from shelfcast.config import SERVICE_LEVELS, Config
from shelfcast.data.grid import catalogue, grid, lookalike_keys
from shelfcast.data.read import Reader, text_columns
from shelfcast.data.sales import Sales, read_sales
from shelfcast.data.sources import Stage, TableLike
from shelfcast.engine.closures import find_closures
from shelfcast.engine.packing import Layout
from shelfcast.engine.staging import Staged, pack, tally
from shelfcast.errors import InputError, count
from shelfcast.features.build import Featured, calendar_of, feature_table, with_features
from shelfcast.models.base import Task
from shelfcast.progress import Progress

MAX_GRID_CELLS = 100_000_000_000


@dataclass(frozen=True)
class Inputs:
    sales: Sales
    task: Task

    @classmethod
    def read(
        cls,
        spark: SparkSession,
        config: Config,
        history: TableLike | None = None,
        plan: TableLike | None = None,
        as_of: str | None = None,
        stage: Stage = lambda frame: frame,
    ) -> "Inputs":
        reader = Reader(spark, config.input, stage)
        sales = read_sales(reader, config, history, plan, as_of)
        calendar = calendar_of(reader, config, sales.timeline)
        text = frozenset(text_columns(sales.rows, config.input.known_columns))
        inputs = cls(sales, Task(config, sales.timeline.seasons, calendar, text))
        inputs._refuse_vast_grid()
        return inputs

    @property
    def catalogue(self) -> DataFrame:
        return catalogue(self.sales, self.task.config.input)

    def featured(self, wanted: bool) -> Featured:
        config = self.task.config
        cells = grid(self.sales, config.input, self.task.spec.recent)
        if not wanted:
            return Featured(cells, tuple(config.input.ahead_columns))
        return with_features(cells, self.catalogue, config, self.task.spec, set(self.task.text))

    def feature_table(self) -> DataFrame:
        task, timeline = self.task, self.sales.timeline
        featured = self.featured(wanted=True)
        return feature_table(featured, self.catalogue, task.calendar, timeline, task.config.input)

    def identity(self) -> DataFrame:
        """An empty frame with the keys and the time as the output will have them."""
        given, timeline = self.task.config.input, self.sales.timeline
        keys = self.sales.rows.select(
            *(F.col(k).alias(name) for k, name in given.key_columns.items())
        )
        return keys.withColumn(given.time, F.lit(None).cast(timeline.spark_type)).limit(0)

    def staged(self, stage: Stage, features: bool, progress: Progress) -> Staged:
        given, timeline = self.task.config.input, self.sales.timeline
        featured = self.featured(features)
        packed = stage(pack(featured, self.catalogue, given, timeline))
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

    def _refuse_vast_grid(self) -> None:
        periods = self.sales.timeline.end
        if self.sales.count * periods > MAX_GRID_CELLS:  # Only then can the series be too many.
            series = self.catalogue.count()
            if series * periods > MAX_GRID_CELLS:
                raise InputError(
                    f"{count(series, 'series')} over {count(periods, 'period')} is past the limit "
                    f"of {MAX_GRID_CELLS:,} cells. Check `input.keys` and `frequency`."
                )
