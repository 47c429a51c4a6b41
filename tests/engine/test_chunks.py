import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shelfcast.predicting.arrow import from_chunks, to_chunks
from shelfcast.session.arrow import from_arrow, to_arrow


def test_tables_come_back_whole_from_chunks_that_no_batch_can_overflow(spark):
    tables = {
        "narrow": pa.table({"id": np.arange(200_000)}),
        "wide": pa.table({"id": np.arange(500), "key": ["x" * 5000] * 500}),
        "empty": pa.table({"id": np.arange(0)}),
    }
    chunks = to_chunks(tables)
    for name, table in tables.items():
        largest = pc.max(pc.binary_length(chunks[name])).as_py() or 0
        assert 10_000 * largest < 2**31 / 4
        found = to_arrow(from_chunks(from_arrow(spark, chunks), name, table.schema))
        assert found.sort_by("id").to_pydict() == table.to_pydict()
