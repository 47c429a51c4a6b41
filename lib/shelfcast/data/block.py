"""Some series' cells as NumPy matrices. In Spark each series is one row of lists."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_BLOCK_CELLS = 500_000


@dataclass(frozen=True)
class Block:
    """Each matrix has a row per series, and a column per period through the horizon."""

    series: np.ndarray
    start: np.ndarray
    """Each series' first period."""
    length: int
    """The periods of the history."""
    values: dict[str, np.ndarray]
    """`y` and the columns known ahead, NaN where blank. Also the counts `lines` and `copies`."""

    @classmethod
    def of_cells(
        cls, cells: pa.Table, names: Iterable[str], length: int, end: int
    ) -> tuple["Block", np.ndarray]:
        """From a row per series and period, in any order. Also gives each cell's row."""
        coded = cells["series"].combine_chunks().dictionary_encode()
        series, row = coded.dictionary.to_numpy(), coded.indices.to_numpy()
        place = row.astype(np.int64) * end + cells["period"].to_numpy()
        values = {name: _matrix(cells[name].to_numpy(), place, len(series), end) for name in names}
        return cls(series, (values["lines"] > 0).argmax(axis=1), length, values), row

    @classmethod
    def of_lists(cls, rows: pa.RecordBatch, names: Iterable[str], length: int, end: int) -> "Block":
        start = end - pc.list_value_length(rows["period"]).to_numpy()
        place = np.flatnonzero(np.arange(end) >= start[:, None])
        values = {name: _matrix(flat(rows[name]), place, len(rows), end) for name in names}
        return cls(rows["series"].to_numpy(), start, length, values)

    def past(self, name: str) -> np.ndarray:
        """A view of a column's history."""
        return self.values[name][:, : self.length]

    def future(self, name: str) -> np.ndarray:
        return self.values[name][:, self.length :]

    @property
    def begun(self) -> np.ndarray:
        """The cells from each series' first period on."""
        return np.arange(self.values["y"].shape[1]) >= self.start[:, None]

    def lists(self) -> dict[str, pa.Array]:
        """`period` and each column, as a list for each series."""
        begun = self.begun
        offsets = np.r_[0, begun.sum(axis=1).cumsum()].astype(np.int32)
        period = np.broadcast_to(np.arange(begun.shape[1], dtype=np.int32), begun.shape)
        matrices = {"period": period} | self.values
        return {
            name: pa.ListArray.from_arrays(offsets, matrix[begun])
            for name, matrix in matrices.items()
        }

    def counts(self, plan_needed: bool) -> dict[str, np.ndarray | pa.Array]:
        """What a run's summary adds up, for each series."""
        lines, y, begun = self.past("lines"), self.past("y"), self.begun[:, : self.length]
        present, unknown, planned = lines > 0, np.isnan(y), self.future("lines") > 0
        last_seen = self.length - 1 - present[:, ::-1].argmax(axis=1)
        return {
            "rows": lines.sum(axis=1, dtype=np.int64),
            "summed": (lines > 1).sum(axis=1),
            "gaps": (begun & ~present).sum(axis=1),
            "unknown": (begun & unknown).sum(axis=1),
            "zeros": (y == 0).sum(axis=1),
            "unplanned": (~planned).sum(axis=1) * plan_needed,
            "in_plan": (self.future("copies") > 0).any(axis=1),
            "unseen": unknown.all(axis=1),
            "last_seen": pa.array(last_seen, pa.int32(), mask=~present.any(axis=1)),
        }


COUNT_TYPES = dict.fromkeys(("rows", "summed", "gaps", "unknown", "zeros", "unplanned"), "long")
COUNT_TYPES |= {"in_plan": "boolean", "unseen": "boolean", "last_seen": "int"}


def _matrix(values: np.ndarray, place: np.ndarray, series: int, end: int) -> np.ndarray:
    blank = np.nan if values.dtype.kind == "f" else 0
    cells = np.full(series * end, blank, values.dtype)
    cells[place] = values
    return cells.reshape(series, end)


def flat(lists: pa.ChunkedArray | pa.Array) -> np.ndarray:
    return pc.list_flatten(lists).to_numpy(zero_copy_only=False)


def in_blocks(batches: Iterable[pa.RecordBatch], end: int) -> Iterator[pa.RecordBatch]:
    """The series, few enough at a time that their matrices stay small."""
    size = max(_BLOCK_CELLS // end, 1)
    for batch in batches:
        for first in range(0, len(batch), size):
            yield batch.slice(first, size)
