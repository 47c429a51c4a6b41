"""The `totals` table: buckets and then Spark sum the series, and each level is calibrated whole."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.combine.blend import Blend, equal_blend, learn_blends
from shelfcast.combine.fold import Fold
from shelfcast.combine.metrics import METRICS, interval_sums
from shelfcast.config import Config
from shelfcast.data.frames import union_padded
from shelfcast.models.arrays import ratio, sum_by
from shelfcast.output.schemas import TOTAL_SCORES, Schemas
from shelfcast.planning.totals import PARTS, as_fold, parts
from shelfcast.predicting.arrow import as_table
from shelfcast.predicting.bucket import Bucket
from shelfcast.predicting.rows import dated_rows
from shelfcast.preparing.levels import Levels, level_columns
from shelfcast.session.arrow import by_group, spark_schema

# The number of the live fold. Those of the backtest count from 0.
LIVE = -1
_PLACE = {"level": pa.string(), "group": pa.int64(), "fold": pa.int64(), "step": pa.int64()}
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Totals:
    config: Config
    levels: Levels
    group_types: dict[str, pa.DataType]
    times: pa.Array
    cutoffs: tuple[int, ...]
    """Those of the fit's backtest, then the live origin."""

    @property
    def _groups(self) -> dict[str, pa.DataType]:
        return {name: self.group_types[name] for name in level_columns(self.levels)}

    @property
    def parts_schema(self) -> pa.Schema:
        return pa.schema(self._groups | _PLACE | dict.fromkeys(PARTS, pa.float64()))

    def bucket_parts(self, bucket: Bucket) -> pa.Table:
        """Sums within a bucket, with a row per level, group, fold and step."""
        tested = bucket.tested[bucket.compared[-1]]
        by_fold = [parts(each.forecast, each.fold.facts) for each in tested]
        by_fold.append(parts(bucket.forecast, bucket.live.facts))
        values, folds = np.stack(by_fold, axis=1), np.array([*range(len(tested)), LIVE])
        tables = []
        for title, level in self.levels.items():
            codes = _group_codes(bucket, level)
            groups, first_member = np.unique(codes, return_index=True)
            sums = sum_by(codes, values)
            group, fold, step = np.indices(sums.shape[:3]).reshape(3, -1)
            columns = {"level": title, "group": groups[group], "fold": folds[fold], "step": step}
            columns |= dict(zip(PARTS, sums.reshape(-1, len(PARTS)).T, strict=True))
            for name, kind in self._groups.items():
                columns[name] = pa.nulls(len(group), kind)
                if name in level:
                    columns[name] = bucket.rows[name].take(first_member[group]).cast(kind)
            tables.append(as_table(columns, self.parts_schema, len(group)))
        return pa.concat_tables(tables)

    def summed(self, bucket_parts: DataFrame, earlier: DataFrame | None) -> DataFrame:
        """The parts over all buckets, with those of an earlier fit's backtest."""
        sums = bucket_parts.groupBy(*self._groups, *_PLACE).agg(
            *(F.sum(name).alias(name) for name in PARTS)
        )
        if earlier is None:
            return sums
        wanted = earlier.where(F.col("level").isin(*self.levels))
        return union_padded(sums, wanted)

    @staticmethod
    def backtest(sums: DataFrame) -> DataFrame:
        """The rows of `fit_totals`."""
        return sums.where(F.col("fold") != LIVE).select(*_PLACE, *PARTS)

    def calibrated(self, sums: DataFrame) -> DataFrame:
        """The rows of `totals`."""
        return by_group(sums, "level", self._level, spark_schema(self._schema))

    @property
    def _schema(self) -> pa.Schema:
        return pa.schema(self._groups | Schemas(self.config, self.times.type).columns("totals"))

    def _level(self, sums: pa.Table) -> pa.Table:
        config = self.config
        fold, step = sums["fold"].to_numpy(), sums["step"].to_numpy()
        groups, group = np.unique(sums["group"].to_numpy(), return_inverse=True)
        values = np.zeros((len(self.cutoffs), len(groups), config.horizon, len(PARTS)))
        values[fold, group, step] = np.column_stack([sums[name].to_numpy() for name in PARTS])
        *backtest, live = map(as_fold, self.cutoffs, values)
        blends = [equal_blend(1, config.quantiles)]
        if backtest:
            blends = learn_blends(backtest, config.metric, "blend", config.quantiles)

        # A group of an earlier fit may have no series left.
        named_by = np.full(len(groups), -1)
        named_by[group[fold == LIVE]] = np.flatnonzero(fold == LIVE)
        kept = np.repeat(named_by[:, None] >= 0, config.horizon, axis=1)
        forecast = blends[-1].model_forecast(live, 0)
        columns = dated_rows(forecast, live.cutoff, self.times, config, kept=kept)
        row = columns["row"]
        columns |= {name: sums[name].take(named_by[row]) for name in ("level", *self._groups)}
        scores = self._scores(backtest, blends, len(groups))
        columns |= {name: score[row] for name, score in scores.items()}
        return as_table(columns, self._schema, len(row))

    def _scores(
        self, backtest: list[Fold], blends: list[Blend], groups: int
    ) -> dict[str, np.ndarray]:
        levels = self.config.quantiles
        sums = {name: np.zeros((2, groups)) for name in TOTAL_SCORES}
        for fold, blend in zip(backtest, blends, strict=False):
            forecast, truth = blend.model_forecast(fold, 0), fold.facts.truth
            sums["wape"] += METRICS["wape"](truth, forecast.mean)
            sums["naive_wape"] += METRICS["wape"](truth, fold.facts.naive)
            sums["bias"] += METRICS["bias"](truth, forecast.mean)
            sums["coverage"] += interval_sums(truth, forecast.quantiles(levels), levels)["coverage"]
        return {name: ratio(top, bottom) for name, (top, bottom) in sums.items()}


def _group_codes(bucket: Bucket, level: tuple[str, ...]) -> np.ndarray:
    """A number for each series' group, which is the same in every bucket and every run."""
    codes = np.zeros(len(bucket), np.uint64)
    for name in level:
        codes = codes * _MIXER + bucket.life_cycle.panel.groups[name].astype(np.uint64)
    return codes.astype(np.int64)
