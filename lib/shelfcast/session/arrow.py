"""Moving Arrow tables between the driver and the engine. Spark 3.5 lacks the direct calls."""

import uuid
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from shelfcast.session.sail import is_sail, scratch_folder

# Spark 4 added these together.
_DIRECT = hasattr(DataFrame, "toArrow")
_SAIL_MESSAGE_BYTES = 1_000_000
_CHUNK_ROWS = 50_000


def spark_schema(schema: pa.Schema) -> StructType:
    """Timestamps with no zone stay clock times, whatever Spark's own zone."""
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def to_arrow(frame: DataFrame) -> pa.Table:
    if _DIRECT:
        return frame.toArrow()
    older: Any = frame
    if hasattr(type(frame), "_collect_as_arrow"):
        batches = older._collect_as_arrow()
    else:
        client = older.sparkSession.client
        batches = client.to_table(older._plan.to_proto(client))[0].to_batches()
    schema = to_arrow_schema(frame.schema)
    return pa.Table.from_batches(batches).cast(schema) if batches else schema.empty_table()


def from_arrow(spark: SparkSession, table: pa.Table) -> DataFrame:
    """The driver's rows as a frame."""
    if is_sail(spark) and table.nbytes >= _SAIL_MESSAGE_BYTES:
        return _by_file(spark, table)
    schema = spark_schema(table.schema)
    return spark.createDataFrame(table, schema) if _DIRECT else _by_chunks(spark, table, schema)


def _by_file(spark: SparkSession, table: pa.Table) -> DataFrame:
    """Sail limits a message's size."""
    from pyarrow import parquet

    path = scratch_folder() / f"{uuid.uuid4().hex}.parquet"
    parquet.write_table(_plainly_named(table), path, row_group_size=2**17, store_schema=False)
    return spark.read.parquet(path.as_uri()).toDF(*table.column_names)


def _by_chunks(spark: SparkSession, table: pa.Table, schema: StructType) -> DataFrame:
    plain = _plainly_named(table.cast(to_arrow_schema(schema)))
    kinds, batches = plain.schema, plain.combine_chunks().to_batches(_CHUNK_ROWS)
    chunks = [(batch.serialize().to_pybytes(),) for batch in batches]

    def opened(rows: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in rows:
            for chunk in batch["chunk"].to_pylist():
                yield pa.ipc.read_record_batch(pa.py_buffer(chunk), kinds)

    frame = spark.createDataFrame(chunks, "chunk binary").coalesce(len(chunks) or 1)
    return frame.mapInArrow(opened, spark_schema(kinds)).toDF(*table.column_names)


def _plainly_named(table: pa.Table) -> pa.Table:
    return table.rename_columns([f"c{i}" for i in range(table.num_columns)])


def by_group(
    frame: DataFrame, key: str, work: Callable[[pa.Table], pa.Table], schema: StructType | str
) -> DataFrame:
    """The rows that `work` makes of each group's."""
    if _DIRECT:  # Sail drops a mere `repartition` and sort before Python is called.
        return frame.groupBy(key).applyInArrow(lambda group: work(group), schema)

    def each_group(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for group in _groups(batches, key):
            yield from work(group).to_batches()

    return frame.repartition(key).sortWithinPartitions(key).mapInArrow(each_group, schema)


def _groups(batches: Iterator[pa.RecordBatch], key: str) -> Iterator[pa.Table]:
    """From rows that are in order of the key."""
    held: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        values = batch[key].to_numpy(zero_copy_only=False)
        starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
        for start, end in zip(starts, [*starts[1:], len(values)], strict=True):
            if held and held[0][key][0].as_py() != values[start]:
                yield pa.Table.from_batches(held)
                held = []
            held.append(batch[start:end])
    if held:
        yield pa.Table.from_batches(held)
