"""Spark frames for the tables that come from the staged outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructField, StructType

from shelfcast.combine.classes import CLASSES
from shelfcast.tables.results import FAILURE, SUMS, Results, finished
from shelfcast.tables.schemas import SCORES


@dataclass(frozen=True)
class Frames:
    outcomes: DataFrame
    results: Results

    def per_series(self, table: str) -> DataFrame:
        """A table under the user's names for the keys and the time."""
        given, schemas = self.results.blend.config.input, self.results.schemas
        keys = [StructField(key, self.outcomes.schema[key].dataType) for key in given.key_columns]
        rest = from_arrow_schema(pa.schema(schemas.columns(table)), prefer_timestamp_ntz=True)
        schema = StructType([*keys, *rest.fields])
        frame = self.outcomes.mapInArrow(partial(self.results.rows, table), schema)
        theirs = given.key_columns | {"time": given.time}
        return frame.toDF(*(theirs.get(name, name) for name in schema.names))

    def metrics(self, fit_seconds: Mapping[str, float]) -> list[dict[str, Any]]:
        """The rows of `metrics`: each model overall, then in each class."""
        sums = (
            self.outcomes.mapInArrow(self.results.sums, from_arrow_schema(SUMS))
            .groupBy("model", "demand_class", "name")
            .agg(F.sum("top").alias("top"), F.sum("bottom").alias("bottom"))
            .toArrow()
            .to_pandas()
        )
        rows = []
        for model in self.results.compared:
            own = sums[sums["model"] == model]
            rows.append(self._row(own, model, "all"))
            rows[-1]["fit_seconds"] += fit_seconds.get(model, 0)
            present = [name for name in CLASSES if name in set(own["demand_class"])]
            rows += [self._row(own[own["demand_class"] == name], model, name) for name in present]
        return rows

    def _row(self, sums: pd.DataFrame, model: str, demand_class: str) -> dict[str, Any]:
        totals = sums.groupby("name")[["top", "bottom"]].sum()
        metric, top = self.results.blend.config.metric, totals["top"]
        scores = {name: float(finished(name, metric, *totals.loc[name])) for name in SCORES}
        failures = top[top.index.str.startswith(FAILURE)].nlargest(20)
        return {
            "model": model,
            "demand_class": demand_class,
            **{name: value if np.isfinite(value) else None for name, value in scores.items()},
            **{name: int(top[name]) for name in ("series", "fallbacks", "failures")},
            "weight": float(top["weight"] / top["series"]),
            "fit_seconds": float(top["fit_seconds"]),
            "failure_messages": {str(k).removeprefix(FAILURE): int(n) for k, n in failures.items()},
        }
