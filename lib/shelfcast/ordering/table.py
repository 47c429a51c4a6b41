"""The `orders` table, from a run's stored distributions and each series' stock."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from shelfcast.combine.distribution import Distribution, ErrorModel
from shelfcast.config import Config
from shelfcast.data.block import flat
from shelfcast.data.timeline import Timeline
from shelfcast.output.distributions import stored_series, unpack_moments
from shelfcast.output.schemas import ORDER_OUTCOMES, Schemas
from shelfcast.planning.orders import decide_orders
from shelfcast.predicting.arrow import as_table
from shelfcast.session.arrow import spark_schema
from shelfcast.session.differences import cores, on_own_core

_WORTH_A_WORKER = 1000


def orders_table(
    distributions: DataFrame,
    positions: DataFrame,
    errors: ErrorModel,
    config: Config,
    timeline: Timeline,
) -> DataFrame:
    given = config.input
    moments = stored_series(distributions, given).select(
        "series", "stored_moments", "stored_if_stocked"
    )
    rows = positions.join(moments, "series")
    times = timeline.labels(np.arange(timeline.length, timeline.end))
    keys = to_arrow_schema(rows.select("series", *given.key_columns).schema).remove(0)
    schema = pa.schema([*keys, *pa.schema(Schemas(config, times.type).columns("orders"))])
    work = _Orders(config, errors, times, schema).of
    in_worker = on_own_core(rows.sparkSession, work)

    def ordered(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in filter(len, batches):
            function = in_worker if len(batch) > _WORTH_A_WORKER else work
            yield from function(pa.table(batch)).to_batches()

    spread_out = rows.repartition(2 * cores(rows.sparkSession))
    found = spread_out.mapInArrow(ordered, spark_schema(schema))
    return found.toDF(*(given.key_columns.get(name, name) for name in found.columns))


def orders_summary(orders: DataFrame) -> dict[str, Any]:
    order = F.col("order")
    totals = orders.agg(
        F.count_if(order > 0).alias("lines"),
        F.sum(order).alias("units"),
        F.count_if(F.col("risk_before") > 0.5).alias("running_out"),
        F.count_if(F.col("on_hand").isNull()).alias("without_stock_figure"),
    )
    return totals.collect()[0].asDict()


@dataclass(frozen=True)
class _Orders:
    config: Config
    errors: ErrorModel
    times: pa.Array
    """The labels of the horizon."""
    schema: pa.Schema

    def of(self, series: pa.Table) -> pa.Table:
        (batch,) = series.combine_chunks().to_batches()
        told, parts = batch["on_hand"].is_valid(), []
        for chosen, work in ((told, self._decided), (pc.invert(told), self._undecided)):
            if len(rows := batch.filter(chosen)):
                keys = {name: rows[name] for name in self.config.input.key_columns}
                parts.append(as_table(keys | work(rows), self.schema, len(rows)))
        return pa.concat_tables(parts)

    def _decided(self, rows: pa.RecordBatch) -> dict[str, Any]:
        assert self.config.orders
        on_hand, receipts = rows["on_hand"].to_numpy(), self._receipts(rows)
        terms = {name: rows[name].to_numpy() for name in self.config.orders.terms}
        # A steady seller that has gone silent with an empty shelf would sell again on a full one.
        is_silent = pc.binary_length(rows["stored_if_stocked"]).to_numpy() > 0
        starved = is_silent & (on_hand <= 0)
        moments = unpack_moments(
            pc.if_else(starved, rows["stored_if_stocked"], rows["stored_moments"])
        )
        found = decide_orders(
            Distribution(moments, self.errors), on_hand.clip(0), receipts[:, :-1], terms
        )
        notes = {
            "negative stock counts as none": on_hand < 0,
            "sized for its demand before the shelf was empty": starved,
            "has stock, yet has stopped selling": is_silent,
        }
        return found | {
            "packs": np.rint(found["order"] / terms["pack_size"]),
            "arrives": self.times.take(terms["lead_time"].astype(int)),
            "on_hand": on_hand,
            "on_order": receipts.sum(axis=1),
            "order_note": pc.case_when(pc.make_struct(*notes.values()), *notes),
        }

    def _undecided(self, rows: pa.RecordBatch) -> dict[str, Any]:
        blanks = dict.fromkeys(["on_hand", "on_order", *ORDER_OUTCOMES], np.full(len(rows), np.nan))
        return blanks | {
            "order": np.zeros(len(rows)),
            "packs": np.zeros(len(rows)),
            "arrives": pa.nulls(len(rows), self.times.type),
            "order_note": "no stock figure",
        }

    def _receipts(self, rows: pa.RecordBatch) -> np.ndarray:
        """(series, step), with one more step for all that is due after the horizon."""
        receipts = np.zeros((len(rows), len(self.times) + 1))
        counts = pc.list_value_length(rows["due_steps"]).fill_null(0).to_numpy()
        series = np.repeat(np.arange(len(rows)), counts)
        steps = flat(rows["due_steps"]).clip(max=len(self.times))
        np.add.at(receipts, (series, steps), flat(rows["due_units"]))
        return receipts
