"""Another plan through a run's fit, beside that run's own forecast. Nothing is written."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from shelfcast.config import Config
from shelfcast.data.frames import Stage, cached_stage, union, with_numbers
from shelfcast.data.read import Reader
from shelfcast.data.sources import TableLike
from shelfcast.engine.features import with_relative_prices
from shelfcast.engine.series import SeriesTable
from shelfcast.errors import InputError
from shelfcast.fitting.fitted_run import FittedRun
from shelfcast.models.arrays import codes_in
from shelfcast.output.distributions import DETAILS, Details
from shelfcast.output.fits import BacktestScores, read_fit
from shelfcast.output.inputs import StoredSeries, recall_series
from shelfcast.predicting.means import model_means
from shelfcast.preparing.levels import levels_of
from shelfcast.progress import Progress
from shelfcast.questions.changed_plan import ChangedPlan
from shelfcast.questions.selection import BLANK, as_text
from shelfcast.questions.stored_run import StoredRun
from shelfcast.session.arrow import to_arrow
from shelfcast.session.differences import caching

FIGURES = ("units_before", "units_after", "revenue_before", "revenue_after")


@dataclass(frozen=True)
class Comparison:
    """Each frame has FIGURES. Revenue is NaN with no price."""

    periods: pd.DataFrame
    """A row per period of each series that the plan changes, with its keys and attributes."""
    series: pd.DataFrame
    """The same over the horizon, with the largest change first."""
    totals: pd.DataFrame
    """A row for each `level` and `group` that has such a series."""
    warnings: list[str]


@dataclass
class WhatIf:
    run: StoredRun
    config: Config
    """Says how the plan's file is read."""

    @cached_property
    def stored(self) -> StoredSeries:
        return recall_series(self.run.store, self.run.id)

    @cached_property
    def fitted(self) -> FittedRun:
        saved = read_fit(self.run.store, self.run.id)
        saved.provenance.check_config(self.config)
        if not (self.config.input.ahead_columns and saved.calendar):
            raise InputError(
                "A plan changes nothing: the run's models use no price or known column."
            )
        return saved.at(self.stored.timeline.origin, self.stored.series.layout.task)

    def compare(self, plan: TableLike, progress: Progress) -> Comparison:
        spark, fitted = self.run.store.spark, self.fitted
        with progress.step("trying the plan"), caching(spark) as cache:
            stage = cached_stage(cache)
            reader = Reader(spark, self.config.input, stage)
            changed = ChangedPlan.read(plan, self.stored, reader, progress)
            if not len(changed.panel):
                progress.warn("The plan is the same as the live run's.")
                return self._comparison(self._no_periods(), progress)
            series = self._affected(changed, stage)
            scores = BacktestScores([], self.run.table("fit_series"), None)
            numbers, means = model_means(series, fitted, self.config, scores, stage)
            return self._comparison(self._periods(numbers, means, changed), progress)

    def _affected(self, changed: ChangedPlan, stage: Stage) -> SeriesTable:
        """A new price reaches the item in the other stores, and the items that it is a rival of."""
        series, models, rivals = self.stored.series, self.fitted.models, self.fitted.rivals
        item, wanted = self.config.item_column, F.lit(True)
        if item and not models.needs_whole_groups:
            codes = F.col("groups")[list(series.layout.task.groups).index(item)]
            items = np.unique(changed.panel.groups[item])
            items = np.union1d(items, rivals.losing_to(items))
            needed = np.union1d(items, rivals.of(items))
            series = replace(series, frame=series.frame.where(codes.isin(needed.tolist())))
            wanted = codes.isin(items.tolist())
        frame = stage(changed.applied(series).frame)
        series = with_relative_prices(
            replace(series, frame=frame, count=frame.count()), self.config, stage, rivals
        )
        return replace(series, frame=series.frame.where(wanted))

    def _periods(
        self, numbers: np.ndarray, means: np.ndarray, changed: ChangedPlan
    ) -> pd.DataFrame:
        given, timeline = self.config.input, self.stored.timeline
        own = with_numbers(self.run.series, numbers)
        rows = to_arrow(own.select("series", *given.group_columns, *DETAILS)).sort_by("series")
        before = Details.unpacked(rows)
        after, price = means + before.override, before.price.copy()
        after = np.where(before.mean >= 0, after.clip(0), after)
        if (priced := next(iter(given.prices), None)) in changed.future:
            price[codes_in(numbers, changed.panel.ids)] = changed.future[priced]
        after = np.where(np.isclose(after, before.mean, 1e-5, 1e-9), before.mean, after)
        differs = (after != before.mean).any(axis=1) | np.isin(numbers, changed.panel.ids)
        row, step = np.nonzero(np.broadcast_to(differs[:, None], after.shape))
        frame = rows.select(list(given.group_columns)).take(row).to_pandas()
        frame["time"] = timeline.labels(timeline.length + step).to_pandas()
        figures = before.mean, after, before.revenue, after * price
        return frame.assign(
            **{name: each[row, step] for name, each in zip(FIGURES, figures, strict=True)}
        )

    def _no_periods(self) -> pd.DataFrame:
        names = [*self.config.input.group_columns, "time", *FIGURES]
        return pd.DataFrame(columns=names).astype(dict.fromkeys(FIGURES, float))

    def _comparison(self, periods: pd.DataFrame, progress: Progress) -> Comparison:
        given = self.config.input
        by_series = periods.groupby(list(given.group_columns) or (lambda _: 0), dropna=False)
        series = by_series[list(FIGURES)].sum(min_count=1).reset_index(drop=not given.group_columns)
        change = (series["units_after"] - series["units_before"]).abs()
        series = series.loc[change.sort_values(ascending=False, kind="stable").index]
        theirs = given.group_columns | {"time": given.time}
        periods, named = (
            each.rename(columns=theirs).reset_index(drop=True) for each in (periods, series)
        )
        return Comparison(periods, named, self._totals(series), progress.warnings)

    def _totals(self, series: pd.DataFrame) -> pd.DataFrame:
        """The run's own sums, and what the changed series add to them."""
        rows = []
        gains = pd.DataFrame(
            {
                name: series[f"{name}_after"] - series[f"{name}_before"]
                for name in ("units", "revenue")
            }
        )
        for title, level in self._levels.items():
            names = [series[name].astype("string").fillna(BLANK) for name in level]
            group = [", ".join(each) for each in zip(*names, strict=True)] or [""] * len(series)
            gained = gains.groupby(np.array(group, object)).sum()
            for name in gained.index if level else [""]:
                units, revenue = self._sums[title, name]
                more = gained.loc[name] if len(gained) else {"units": 0, "revenue": 0}
                rows.append(
                    [title, name, units, units + more["units"], revenue, revenue + more["revenue"]]
                )
        return pd.DataFrame(rows, columns=["level", "group", *FIGURES])

    @cached_property
    def _levels(self) -> dict[str, tuple[str, ...]]:
        return {"all": ()} | levels_of(self.config, self.run.series)

    @cached_property
    def _sums(self) -> dict[tuple[str, str], tuple[float, float]]:
        sums = F.sum("stored_units").alias("units"), F.sum("stored_revenue").alias("revenue")
        levels = [
            self.run.series.groupBy(
                F.lit(title).alias("level"),
                F.concat_ws(
                    ", ", F.lit(None).cast("string"), *(as_text(F.col(name)) for name in level)
                ).alias("group"),
            ).agg(*sums)
            for title, level in self._levels.items()
        ]
        found = union(levels).collect()
        return {
            (row.level, row.group): (row.units, np.nan if row.revenue is None else row.revenue)
            for row in found
        }
