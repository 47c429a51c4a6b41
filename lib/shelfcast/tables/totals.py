"""The `totals` table: Spark sums the series, and each level is then calibrated as a whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructField, StructType

from shelfcast.combine.blend import learn
from shelfcast.combine.metrics import METRICS, interval_sums
from shelfcast.config import Config
from shelfcast.models.arrays import ratio
from shelfcast.planning.totals import PARTS, as_outcomes, parts
from shelfcast.tables.results import Results, as_array

_MOST_BY_DEFAULT = 2000

Levels = dict[str, tuple[str, ...]]
"""Our columns for each level, by its title."""


def levels_of(config: Config, series: DataFrame) -> Levels:
    names = config.input.group_columns
    chosen: list[tuple[str, ...]]
    if config.totals is None:
        usual = [c for c in (config.store_column, config.input.category_column) if c]
        sizes = series.agg(*map(F.count_distinct, usual)).collect()[0] if usual else ()
        chosen = [(c,) for c, size in zip(usual, sizes, strict=True) if size <= _MOST_BY_DEFAULT]
        chosen = [(), *chosen] if config.input.keys else []
    else:
        ours = {name: column for column, name in reversed(names.items())}
        chosen = [tuple(ours[name] for name in level if name in ours) for level in config.totals]
    return {", ".join(names[column] for column in level) or "all": level for level in chosen}


def members(levels: Levels) -> list[str]:
    return sorted({column for level in levels.values() for column in level}, reverse=True)


@dataclass(frozen=True)
class Totals:
    results: Results
    levels: Levels

    def frame(self, outcomes: DataFrame) -> DataFrame:
        given, columns = self.results.blend.config.input, members(self.levels)
        groups = [StructField(name, outcomes.schema[name].dataType) for name in columns]

        def schema(rest: dict[str, pa.DataType]) -> StructType:
            fields = from_arrow_schema(pa.schema(rest), prefer_timestamp_ntz=True).fields
            return StructType([*groups, *fields])

        cells = {"level": pa.string(), "cell": pa.int64()} | dict.fromkeys(PARTS, pa.float64())
        sums = (
            outcomes.mapInArrow(self._parts, schema(cells))
            .groupBy(*columns, "level", "cell")
            .agg(*(F.sum(name).alias(name) for name in PARTS))
        )
        rows = schema(self.results.schemas.columns("totals"))
        frame = sums.groupBy("level").applyInArrow(lambda level: self._calibrated(level), rows)
        theirs = given.group_columns | {"time": given.time}
        return frame.toDF(*(theirs.get(name, name) for name in rows.names))

    def _parts(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Sums within each batch, with a row per group and (origin, step)."""
        for packed, outcomes in self.results.slices(batches):
            values = parts(outcomes, self.results.blend).reshape(len(packed), -1)
            for title, level in self.levels.items():
                group = _numbered(packed, level)
                sums = pd.DataFrame(values).groupby(group).sum().to_numpy().reshape(-1, len(PARTS))
                which, cell = np.divmod(np.arange(len(sums)), values.shape[1] // len(PARTS))
                row = np.unique(group, return_index=True)[1][which]
                names = {
                    name: packed[name].take(
                        pa.array(row, mask=np.full(len(row), name not in level))
                    )
                    for name in members(self.levels)
                }
                where = {"level": pa.repeat(title, len(row)), "cell": cell}
                yield pa.record_batch(names | where | dict(zip(PARTS, sums.T, strict=True)))

    def _calibrated(self, level: pa.Table) -> pa.Table:
        columns, blend = members(self.levels), self.results.blend
        level = level.sort_by([(name, "ascending") for name in [*columns, "cell"]])
        config, origins = blend.config, len(blend.cutoffs)
        sums = np.column_stack([level[name].to_numpy() for name in PARTS])
        outcomes = as_outcomes(sums.reshape(-1, origins, config.horizon, len(PARTS)))
        own, past = learn(outcomes, config, blend.cutoffs), outcomes.at(slice(origins - 1))
        (centre, quantiles), (tested, held) = (
            own.forecast(outcomes, origins - 1, 0),
            own.backtest(outcomes, 0),
        )
        scores = {name: METRICS[name](past.truth, tested.mean) for name in ("wape", "bias")}
        scores["naive_wape"] = METRICS["wape"](past.truth, past.naive)
        scores["coverage"] = interval_sums(past.truth, held, config.quantiles)["coverage"]
        values = self.results.dated(centre, quantiles, blend.cutoffs[-1:])
        row = values["row"]
        values |= {k: ratio(top.sum(1), bottom.sum(1))[row] for k, (top, bottom) in scores.items()}
        values["level"] = level["level"][0]
        found = {name: level[name].take(row * origins * config.horizon) for name in columns}
        kinds = self.results.schemas.columns("totals")
        return pa.table(
            found | {k: as_array(values[k], kind, len(row)) for k, kind in kinds.items()}
        )


def _numbered(packed: pa.RecordBatch, columns: tuple[str, ...]) -> np.ndarray:
    codes = [packed[name].dictionary_encode("encode").indices.to_numpy() for name in columns]
    return np.unique(np.array([np.zeros(len(packed), int), *codes]), axis=1, return_inverse=True)[1]
