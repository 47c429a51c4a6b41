"""The models' own means for some series, brought to the driver."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from shelfcast.backtest.model_set import ModelSet
from shelfcast.config import Config
from shelfcast.data.frames import Stage
from shelfcast.engine.grouped import collected_pass
from shelfcast.engine.model_runs import with_driver_models
from shelfcast.engine.packing import from_bytes, to_bytes
from shelfcast.engine.series import Layout, SeriesTable
from shelfcast.fitting.fitted_run import FittedRun
from shelfcast.output.distributions import by_number
from shelfcast.output.fits import BacktestScores
from shelfcast.predicting.finisher import Finisher


@dataclass(frozen=True)
class _Means:
    finisher: Finisher
    schema = pa.schema({"series": pa.int64(), "mean": pa.binary()})

    @property
    def models(self) -> ModelSet:
        return self.finisher.models

    def __call__(self, rows: pa.Table, layout: Layout) -> pa.Table:
        mean = self.finisher.bucket(rows, layout).model_forecast.mean
        return pa.table(
            [rows["series"], to_bytes(mean, np.arange(len(rows) + 1))], schema=self.schema
        )


def model_means(
    series: SeriesTable,
    fitted: FittedRun,
    config: Config,
    earlier: BacktestScores | None,
    stage: Stage,
) -> tuple[np.ndarray, np.ndarray]:
    """The series' numbers in order, and their means as (series, step)."""
    series, carried = with_driver_models(series, fitted.models, stage), []
    if earlier and earlier.series is not None and config.combine == "best_per_series":
        series = series.joined(by_number(earlier.series, config.input, "best_model"), series.layout)
        carried.append(F.col("best_model"))
    pending = replace(fitted.models.without(series.layout.done), explainer=None)
    labels = list(fitted.models.by_label)
    work = _Means(Finisher(pending, labels, fitted.blends, config, pa.array([]), {}))
    rows = collected_pass(series, work, carried).sort_by("series")
    return rows["series"].to_numpy(), from_bytes(rows["mean"], float).reshape(-1, config.horizon)
