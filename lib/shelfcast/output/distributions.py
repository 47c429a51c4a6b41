"""Each series' forecast as a distribution, with its parts, so that later commands run no model."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.combine.moments import Moments
from shelfcast.config.input import Input
from shelfcast.data.frames import code, column, quoted
from shelfcast.engine.packing import from_bytes, to_bytes

_BY_STEP, _FLAGS = ("mean", "spread", "disagreement"), ("signed", "whole")
_BY_SERIES = [each.name for each in fields(Moments) if each.name not in ("point", *_BY_STEP)]


def pack_moments(moments: Moments, kept: np.ndarray | None = None) -> pa.Array:
    """A row of bytes for each series, which is empty for those that are not `kept`."""
    numbers = np.hstack([getattr(moments, name) for name in (*_BY_STEP, *_BY_SERIES)])
    kept = np.ones(len(numbers), bool) if kept is None else kept
    return to_bytes(numbers[kept].astype(np.float32), np.r_[0, kept.cumsum()])


def unpack_moments(rows: pa.ChunkedArray | pa.Array) -> Moments:
    numbers = from_bytes(rows, np.float32).reshape(len(rows), -1).astype(float)
    by_step = np.hsplit(numbers[:, : -len(_BY_SERIES)], len(_BY_STEP))
    by_series = np.hsplit(numbers[:, -len(_BY_SERIES) :], len(_BY_SERIES))
    parts = dict(zip((*_BY_STEP, *_BY_SERIES), by_step + by_series, strict=True))
    parts |= {name: parts[name] > 0 for name in _FLAGS}
    return Moments(point=parts["mean"], **parts)


DETAILS = ("stored_mean", "stored_details", "stored_backtest")


@dataclass(frozen=True)
class Details:
    """Arrays (series, step), for explanations and comparisons."""

    mean: np.ndarray
    price: np.ndarray
    """NaN with none, like `last_year`."""
    last_year: np.ndarray
    override: np.ndarray
    """What the planner added."""
    parts: np.ndarray
    """(series, part, step)"""
    backtest: np.ndarray
    """(series, fold, step): the means from earlier origins."""

    @property
    def revenue(self) -> np.ndarray:
        return self.mean * self.price

    def packed(self) -> dict[str, pa.Array | np.ndarray]:
        each = np.arange(len(self.mean) + 1)
        rest = np.stack([self.price, self.last_year, self.override], axis=1)
        return {
            "stored_units": self.mean.sum(axis=1),
            "stored_revenue": self.revenue.sum(axis=1),
            "stored_mean": to_bytes(self.mean, each),
            "stored_details": to_bytes(np.hstack([rest, self.parts], dtype=np.float32), each),
            "stored_backtest": to_bytes(self.backtest.astype(np.float32), each),
        }

    @classmethod
    def unpacked(cls, rows: pa.Table | pa.RecordBatch) -> Self:
        mean = from_bytes(rows["stored_mean"], float).reshape(len(rows), -1)

        def by_step(name: str) -> np.ndarray:
            numbers = from_bytes(rows[name], np.float32)
            return numbers.reshape(len(rows), numbers.size // mean.size, mean.shape[1])

        rest = by_step("stored_details").astype(float)
        return cls(
            mean, rest[:, 0], rest[:, 1], rest[:, 2], rest[:, 3:], by_step("stored_backtest")
        )


def stored_series(distributions: DataFrame, given: Input) -> DataFrame:
    """The rows of `distributions`, under our names for the number, the keys and the attributes."""
    keys = [column(name).alias(ours) for ours, name in given.key_columns.items()]
    attributes = [
        F.col("stored_attributes")[i].alias(ours) for i, ours in enumerate(given.attribute_columns)
    ]
    stored = [name for name in distributions.columns if name.startswith("stored_")]
    rows = distributions.select(*keys, *attributes, *stored).drop("stored_attributes")
    return rows.withColumn("series", code(given.key_columns))


def by_number(table: DataFrame, given: Input, *columns: str) -> DataFrame:
    """Columns of a table that has the user's keys, with the number of each row's series."""
    return table.select(code(map(quoted, given.keys)).alias("series"), *columns)
