"""Between Spark and NumPy. In Spark a series is one row, with all its values in each column.

Values that only Python reads are kept as NumPy's bytes, which Spark moves without decoding them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shelfcast.backtest.folds import ModelRun
from shelfcast.combine.fold import Facts, ModelForecast


def to_bytes(values: np.ndarray, offsets: np.ndarray) -> pa.Array:
    """A row of bytes for the entries of `values` between each offset and the next."""
    values = np.ascontiguousarray(values)
    starts = (offsets * values[:1].nbytes).astype(np.int32)
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(values.view(np.uint8))]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def from_bytes(rows: pa.ChunkedArray, kind: Any) -> np.ndarray:
    return np.frombuffer(b"".join(rows.drop_null().to_pylist()), kind)


def right_aligned(values: np.ndarray, counts: np.ndarray, periods: int) -> np.ndarray:
    """A row of periods for each series, whose last `counts` cells take the values in turn."""
    cells = np.full((len(counts), periods), np.nan, values.dtype)
    cells[np.arange(periods) >= periods - counts[:, None]] = values
    return cells


def unpack_features(
    rows: pa.ChunkedArray, names: Sequence[str], periods: int
) -> dict[str, np.ndarray]:
    """Each series' bytes hold a value of every feature for each of its last periods."""
    values = from_bytes(rows, np.float32).reshape(-1, len(names))
    counts = pc.binary_length(rows).fill_null(0).to_numpy() // (values.itemsize * len(names))
    return {name: right_aligned(values[:, i], counts, periods) for i, name in enumerate(names)}


def _record(kind: type, horizon: int) -> np.dtype:
    """How one series' ModelForecast or Facts lie in bytes."""
    steps = float, (horizon,)
    if kind is ModelForecast:
        numbers = [(name, *steps) for name in ("point", "mean", "spread")]
        return np.dtype([*numbers, ("status", "i1"), ("blind", "?", (horizon,))])
    sizes = [(name, float) for name in ("mase_scale", "rmsse_scale", "level", "noise")]
    codes = [("demand_class", "i1"), ("signed", "?"), ("whole", "?")]
    return np.dtype([("actual", *steps), ("naive", *steps), *sizes, *codes])


def pack_origins(by_origin: Sequence[Any], series: int, horizon: int) -> pa.Array:
    """A ModelForecast or Facts for each cut-off, as a row of bytes for each series."""
    records = np.empty((series, len(by_origin)), _record(type(by_origin[0]), horizon))
    for origin, values in enumerate(by_origin):
        for name, array in vars(values).items():
            records[name][:, origin] = array
    return to_bytes(records, np.arange(series + 1))


def unpack_origins[T: (ModelForecast, Facts)](
    rows: pa.ChunkedArray, kind: type[T], horizon: int
) -> list[T]:
    record = _record(kind, horizon)
    records = from_bytes(rows, record).reshape(len(rows), -1)
    names = record.names or ()
    return [kind(**{name: each[name].copy() for name in names}) for each in records.T]


def run_columns(prefix: str) -> dict[str, pa.DataType]:
    """The columns that hold a ModelRun."""
    kinds = {"forecasts": pa.binary(), "reasons": pa.string(), "seconds": pa.float64()}
    return {f"{prefix}_{name}": kind for name, kind in kinds.items()}


def pack_run(run: ModelRun, prefix: str, horizon: int) -> dict[str, pa.Array]:
    forecasts = pack_origins(run.forecasts, len(run.reasons), horizon)
    arrays = forecasts, pa.array(run.reasons, pa.string()), pa.array(run.seconds)
    return dict(zip(run_columns(prefix), arrays, strict=True))


def unpack_run(rows: pa.Table, prefix: str, horizon: int) -> ModelRun:
    forecasts, reasons, seconds = (rows[name] for name in run_columns(prefix))
    by_origin = unpack_origins(forecasts, ModelForecast, horizon)
    return ModelRun(by_origin, reasons.to_numpy(), seconds.to_numpy())
