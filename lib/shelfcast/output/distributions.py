"""Each series' forecast as a distribution, kept so that orders need no model to be run again."""

from dataclasses import fields

import numpy as np
import pyarrow as pa

from shelfcast.combine.moments import Moments
from shelfcast.engine.packing import from_bytes, to_bytes

_BY_STEP, _FLAGS = ("mean", "spread", "disagreement"), ("signed", "whole")
_BY_SERIES = [each.name for each in fields(Moments) if each.name not in ("point", *_BY_STEP)]


def pack_moments(moments: Moments, kept: np.ndarray | None = None) -> pa.Array:
    """A row of bytes for each series, which is empty for those that are not `kept`."""
    numbers = np.hstack([getattr(moments, name) for name in (*_BY_STEP, *_BY_SERIES)])
    kept = np.ones(len(numbers), bool) if kept is None else kept
    return to_bytes(numbers[kept].astype(np.float32), np.r_[0, kept.cumsum()])


def unpack_moments(rows: pa.ChunkedArray | pa.Array) -> Moments:
    numbers = from_bytes(rows, np.float32).reshape(len(rows), -1).astype(float)
    by_step = np.hsplit(numbers[:, : -len(_BY_SERIES)], len(_BY_STEP))
    by_series = np.hsplit(numbers[:, -len(_BY_SERIES) :], len(_BY_SERIES))
    parts = dict(zip((*_BY_STEP, *_BY_SERIES), by_step + by_series, strict=True))
    parts |= {name: parts[name] > 0 for name in _FLAGS}
    return Moments(point=parts["mean"], **parts)
