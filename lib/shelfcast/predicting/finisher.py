"""The work on each bucket: running the models that are left, and making the rows of tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from shelfcast.backtest.fitted_model import FittedModel
from shelfcast.backtest.model_set import ModelSet
from shelfcast.combine.blend import Blend
from shelfcast.config import Config
from shelfcast.engine.packing import unpack_run
from shelfcast.engine.series import Layout
from shelfcast.explaining.effects import Words
from shelfcast.explaining.parts import Explainer
from shelfcast.predicting import metrics
from shelfcast.predicting.arrow import as_table, chunk_schema, to_chunks
from shelfcast.predicting.bucket import Bucket
from shelfcast.predicting.rows import TABLES
from shelfcast.predicting.totals import Totals

SUMS, PARTS = "metric_sums", "total_parts"


@dataclass(frozen=True)
class Finisher:
    models: ModelSet
    """Those whose forecasts the bucket does not have yet."""
    labels: Sequence[str]
    blends: list[Blend]
    config: Config
    times: pa.Array
    tables: dict[str, pa.Schema]
    totals: Totals | None = None
    words: Words | None = None
    overrides: Sequence[tuple[str, str]] = ()

    @property
    def schema(self) -> pa.Schema:
        return chunk_schema(self.tables)

    def __call__(self, rows: pa.Table, layout: Layout) -> pa.Table:
        bucket = self.bucket(rows, layout)
        return to_chunks({name: self._rows(name, bucket) for name in self.tables})

    def bucket(self, rows: pa.Table, layout: Layout) -> Bucket:
        origins = self.models.origins(layout.panel(rows))
        runs, explainer = {}, Explainer(self.models.explainer, self.words)
        for label in self.labels:
            if label in layout.done:
                runs[label] = unpack_run(rows, layout.done[label], layout.task.horizon)
            else:
                runs[label] = origins.run(_explaining(self.models.by_label[label], explainer))
        return Bucket(
            rows=rows,
            config=self.config,
            times=self.times,
            runs=runs,
            folds=origins.folds(runs.values()),
            blends=self.blends,
            life_cycle=origins.life_cycles[-1],
            explainer=explainer,
            overrides=self.overrides,
        )

    def _rows(self, table: str, bucket: Bucket) -> pa.Table:
        if table == SUMS:
            return metrics.bucket_sums(bucket)
        if table == PARTS and self.totals:
            return self.totals.bucket_parts(bucket)
        parts = [self.tables[table].empty_table()]
        for columns in TABLES[table](bucket):
            row = columns["row"]
            keys = {key: bucket.rows[key].take(row) for key in self.config.input.key_columns}
            parts.append(as_table(columns | keys, self.tables[table], len(row)))
        return pa.concat_tables(parts)


def _explaining(fitted: FittedModel, explainer: Explainer) -> FittedModel:
    """If this is the model that explains, its live regressions need to be run only once."""
    if fitted.predictors[-1] is not explainer.fitted:
        return fitted
    return replace(fitted, predictors=[*fitted.predictors[:-1], explainer])
