"""Finished rows as Arrow, and as the chunks of bytes in which one pass carries many tables."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from shelfcast.session.arrow import spark_schema

# Engines read up to 10,000 chunks at once, whatever their size, and Arrow's limit is 2 GB.
_CHUNK_BYTES = 32_000
# Each batch that Python hands back has its cost, so this many chunks make one.
_CHUNKS_JOINED = 32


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


def chunk_schema(tables: Iterable[str]) -> pa.Schema:
    return pa.schema(dict.fromkeys(tables, pa.binary()))


def to_chunks(tables: Mapping[str, pa.Table]) -> pa.Table:
    """A column for each table. Each row has a chunk of one of them."""
    rows = []
    for name, table in tables.items():
        chunk_rows = max(_CHUNK_BYTES * len(table) // max(table.nbytes, 1), 1)
        for batch in table.combine_chunks().to_batches(chunk_rows):
            rows.append({name: batch.serialize().to_pybytes()})
    return pa.Table.from_pylist(rows, chunk_schema(tables))


def from_chunks(chunks: DataFrame, table: str, schema: pa.Schema) -> DataFrame:
    def opened(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for first in range(0, len(batch), _CHUNKS_JOINED):
                some = batch[table].slice(first, _CHUNKS_JOINED).to_pylist()
                parts = [pa.ipc.read_record_batch(pa.py_buffer(chunk), schema) for chunk in some]
                yield pa.concat_batches(parts)

    return chunks.select(table).dropna().mapInArrow(opened, spark_schema(schema))
