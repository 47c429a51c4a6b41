"""The few numbers about each series that the audit adds up or compares."""

import json
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shelfcast.audit.suspects import MOST_PEAKS, find_suspects
from shelfcast.data.block import Block
from shelfcast.models.task import Task

FINGERPRINTS = [f"fingerprint_{i}" for i in range(8)]
"""Each sums every eighth period under random signs. A total's are the sums of its members'."""

_OF_SALES = (
    "size",
    "last_size",
    "size_before",
    "selling",
    "same_as_before",
    "identical",
    "differing",
    "largest",
)
_OF_PLAN = ("planned", "last_step", "lowest_planned", "highest_planned")
_OF_KNOWN = ("low", "high", "rows", "zeros", "blanks", "sold", "sold_at_zero", "sold_at_blank")


@dataclass(frozen=True)
class Profile:
    task: Task

    @property
    def types(self) -> dict[str, str]:
        names = [*_OF_SALES, *FINGERPRINTS]
        names += [f"{fact}_of_{name}" for name in self.task.drivers for fact in _OF_PLAN]
        names += [f"{fact}_of_{name}" for name in self.task.known for fact in _OF_KNOWN]
        return dict.fromkeys(names, "double") | {"suspects": "string"}

    def __call__(self, block: Block) -> dict[str, pa.Array]:
        facts = _of_sales(block)
        for name in self.task.drivers:
            facts |= {f"{fact}_of_{name}": v for fact, v in _of_plan(block, name).items()}
        for name in self.task.known:
            facts |= {f"{fact}_of_{name}": v for fact, v in _of_known(block, name).items()}
        columns = {k: pa.array(v.astype(float), from_pandas=True) for k, v in facts.items()}
        by_row = defaultdict(list)
        for row, suspect in find_suspects(block, self.task):
            by_row[row].append(suspect)
        texts: list[str | None] = [None] * len(block.series)
        for row, suspects in by_row.items():
            texts[row] = json.dumps(suspects, default=float)
        return columns | {"suspects": pa.array(texts, pa.string())}


def _of_sales(block: Block) -> dict[str, np.ndarray]:
    y, lines, copies = np.nan_to_num(block.past("y")), block.past("lines"), block.past("copies")
    sold, once = y != 0, y / copies.clip(1)
    return fingerprints(block) | {
        "last_size": np.abs(block.past("y")[:, -1]),
        "size_before": np.abs(y[:, -2:-1]).sum(axis=1),
        "largest": _largest_but_for_peaks(y),
        "selling": sold.sum(axis=1),
        "same_as_before": _same_as_last_sale(once, sold),
        "identical": (sold & (lines > 1) & (copies == lines)).sum(axis=1),
        "differing": (sold & (lines > copies)).sum(axis=1),
    }


def fingerprints(block: Block) -> dict[str, np.ndarray]:
    """With `size`, the usual size of one, which a few wrong cells do not move."""
    y, parts = np.nan_to_num(block.past("y")), len(FINGERPRINTS)
    signed = y * np.random.default_rng(0).choice([-1.0, 1.0], block.length)
    shares = [signed[:, first::parts] for first in range(parts)]
    size = np.median([np.linalg.norm(share, axis=1) for share in shares], axis=0)
    sums = [share.sum(axis=1) for share in shares]
    return dict(zip(FINGERPRINTS, sums, strict=True)) | {"size": size}


def _largest_but_for_peaks(y: np.ndarray) -> np.ndarray:
    rank = max(y.shape[1] - 1 - MOST_PEAKS, 0)
    return np.partition(np.abs(y), rank, axis=1)[:, rank]


def _same_as_last_sale(y: np.ndarray, sold: np.ndarray) -> np.ndarray:
    sales, row = y[sold], np.repeat(np.arange(len(y)), sold.sum(axis=1))
    same = (sales[1:] == sales[:-1]) & (row[1:] == row[:-1])
    return np.bincount(row[1:][same], minlength=len(y))


def _of_plan(block: Block, name: str) -> dict[str, np.ndarray]:
    planned = ~np.isnan(block.future(name))
    steps = np.arange(1, planned.shape[1] + 1)
    return {
        "planned": planned.sum(axis=1),
        "last_step": (planned * steps).max(axis=1),
        "lowest_planned": np.fmin.reduce(block.future(name), axis=1),
        "highest_planned": np.fmax.reduce(block.future(name), axis=1),
    }


def _of_known(block: Block, name: str) -> dict[str, np.ndarray]:
    values, present = block.past(name), block.past("lines") > 0
    sold = np.abs(block.past("y")) > 0
    return {
        "low": np.fmin.reduce(values, axis=1),
        "high": np.fmax.reduce(values, axis=1),
        "rows": present.sum(axis=1),
        "zeros": (values == 0).sum(axis=1),
        "blanks": (present & np.isnan(values)).sum(axis=1),
        "sold": sold.sum(axis=1),
        "sold_at_zero": (sold & (values == 0)).sum(axis=1),
        "sold_at_blank": (sold & np.isnan(values)).sum(axis=1),
    }
