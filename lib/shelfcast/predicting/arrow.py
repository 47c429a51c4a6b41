"""Finished rows as Arrow, and as the chunks of bytes in which one pass carries many tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from shelfcast.session.arrow import spark_schema

# Engines batch by the number of rows, so a chunk must stay small.
_CHUNK_ROWS = 4096


def as_table(columns: Mapping[str, Any], schema: pa.Schema, length: int) -> pa.Table:
    """NaN becomes null, and a single value stands for a whole column."""
    arrays = []
    for field in schema:
        values = columns[field.name]
        if isinstance(values, str | pa.Scalar):
            values = pa.repeat(values, length)
        elif not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values, field.type, from_pandas=True)
        arrays.append(values)
    return pa.table(arrays, schema=schema)


def chunk_schema(tables: Mapping[str, pa.Schema]) -> pa.Schema:
    return pa.schema(dict.fromkeys(tables, pa.binary()))


def to_chunks(tables: Mapping[str, pa.Table]) -> pa.Table:
    """A column for each table. Each row has a chunk of one of them."""
    rows = []
    for name, table in tables.items():
        for batch in table.combine_chunks().to_batches(_CHUNK_ROWS):
            rows.append({name: batch.serialize().to_pybytes()})
    return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(tables, pa.binary())))


def from_chunks(chunks: DataFrame, table: str, schema: pa.Schema) -> DataFrame:
    def opened(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for chunk in batch[table].to_pylist():
                yield pa.ipc.read_record_batch(pa.py_buffer(chunk), schema)

    return chunks.select(table).dropna().mapInArrow(opened, spark_schema(schema))
