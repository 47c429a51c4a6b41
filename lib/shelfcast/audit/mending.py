"""Acting on the findings, and filling the columns known ahead."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from shelfcast.audit.findings import CONFIRMED, LEFT_OUT, MERGED, NOTED, Finding
from shelfcast.audit.profile import fingerprints
from shelfcast.audit.survey import Survey
from shelfcast.audit.suspects import is_far, price_range
from shelfcast.data.ahead import fill_ahead
from shelfcast.data.block import Block, flat, in_blocks
from shelfcast.models.task import Task

# How far outside its history's range a planned price is held.
_MARGIN = 1.25


@dataclass(frozen=True)
class Mending:
    task: Task
    length: int
    store: str | None
    absent_is_unsold: bool
    by_series: dict[int, list[Finding]]
    by_store: dict[object, list[Finding]]

    @classmethod
    def of(cls, findings: list[Finding], task: Task, survey: Survey) -> "Mending":
        """A finding that stops the run is mended too, in case the run is forced."""
        store = survey.store
        by_series, by_store = defaultdict(list), defaultdict(list)
        for each in findings:
            if each.action in (CONFIRMED, LEFT_OUT, MERGED, NOTED):
                continue
            if each.series is not None:
                by_series[each.series].append(each)
            elif each.rule == "store_sold_nothing" and store:
                by_store[each.keys[store]].append(each)
        unsold = survey.config.input.gaps == "zero"
        return cls(task, survey.timeline.length, store, unsold, dict(by_series), dict(by_store))

    @property
    def needed(self) -> bool:
        return bool(self.by_series or self.by_store or self.task.ahead)

    def __call__(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        end = self.length + self.task.horizon
        for rows in in_blocks(batches, end):
            block = Block.of_lists(
                rows, ["y", "lines", "copies", *self.task.ahead], self.length, end
            )
            for row, mends in enumerate(self._mends(rows)):
                for finding in mends:
                    _mend(block, row, finding)
            stores, spans = self._store_codes(rows), self.task.spans
            for name, column in self.task.ahead.items():
                fill_ahead(
                    block, name, column, stores, spans.recent, spans.week, self.absent_is_unsold
                )
            changed = block.lists() | block.counts(bool(self.task.drivers)) | fingerprints(block)
            yield pa.record_batch({k: changed.get(k, rows[k]) for k in rows.schema.names})

    def _mends(self, rows: pa.RecordBatch) -> Iterator[list[Finding]]:
        stores = rows[self.store].to_pylist() if self.store else [None] * len(rows)
        for series, store in zip(rows["series"].to_pylist(), stores, strict=True):
            yield self.by_series.get(series, []) + self.by_store.get(store, [])

    def _store_codes(self, rows: pa.RecordBatch) -> np.ndarray:
        if not self.store:
            return np.zeros(len(rows), np.int64)
        columns = list(self.task.groups)
        return flat(rows["groups"]).reshape(len(rows), -1)[:, columns.index(self.store)]


def _mend(block: Block, row: int, finding: Finding) -> None:
    assert finding.first is not None and finding.last is not None
    rule, periods = finding.rule, slice(finding.first, finding.last + 1)
    kind, _, price = rule.partition("_")
    values = {name: matrix[row, periods] for name, matrix in block.values.items()}
    if rule == "sent_again":
        values["y"] /= values["copies"].clip(1)
        values["lines"] //= values["copies"].clip(1)
    elif rule in ("absurd_quantity", "store_sold_nothing"):
        values["y"][:] = np.nan
    elif finding.held_within:
        name, least, most = finding.held_within
        values[name][:] = values[name].clip(least, most)
    elif kind == "absurd":
        values[price][:] = np.nan
    else:
        values[price][:] = held_near_range(values[price][None], block.past(price)[[row]])[0]


def held_near_range(planned: np.ndarray, past: np.ndarray) -> np.ndarray:
    """Planned prices, with those that are far from all of a series' past ones brought near."""
    low, high = (bound.reshape(-1, 1) for bound in price_range(past))
    return np.where(
        is_far(planned, low, high), planned.clip(low / _MARGIN, high * _MARGIN), planned
    )
