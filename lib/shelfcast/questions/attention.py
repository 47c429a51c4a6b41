"""The series that need a planner's attention, by what is at stake, each with its reason."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from shelfcast.errors import amount
from shelfcast.models.arrays import mean_known, ratio
from shelfcast.output.distributions import DETAILS, Details, by_number, unpack_moments
from shelfcast.questions.explain import phrase
from shelfcast.questions.selection import as_text
from shelfcast.questions.stored_run import StoredRun
from shelfcast.session.arrow import to_arrow

_FOUND = "series long, names array<string>, units double, stake double, reason string"
# A change counts if it is this share of the forecast, and three times a count's own noise.
_LARGE = 0.25

type Concern = tuple[np.ndarray, Callable[[int], str]]
"""The units at stake for each series, and the reason for any one of them."""


def attention(run: StoredRun, most: int) -> list[dict[str, Any]]:
    """`names` has the keys and the attributes. `stake` is money if there are prices."""
    given, previous = run.config.input, run.previous
    names = F.array(*(as_text(F.col(name)) for name in given.group_columns)).cast("array<string>")
    rows = run.series.select("series", names.alias("names"), "stored_if_stocked", *DETAILS)
    facts = "recent_mean", "life_cycle", "wape", "error", "naive_error"
    rows = rows.join(by_number(run.required("series"), given, *facts), "series")
    if (orders := run.table("orders")) is not None:
        stock = by_number(orders, given, "risk_before", "lost_before", "order_note")
        rows = rows.join(stock, "series", "left")
    since = None
    if previous:
        before = [F.col(name).alias(f"before_{name}") for name in DETAILS]
        rows = rows.join(previous.series.select("series", *before), "series", "left")
        since = run.periods_since(previous), run.shared_steps(previous)
    judge = _Judge(run.part_titles, bool(given.prices), since, most)
    found = rows.mapInArrow(judge.__call__, _FOUND).orderBy(F.desc("stake"), "series").limit(most)
    return to_arrow(found).to_pylist()


@dataclass(frozen=True)
class _Judge:
    part_titles: list[str]
    priced: bool
    since: tuple[int, int] | None
    """The periods since the previous run, and how many both forecast."""
    most: int

    def __call__(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for rows in filter(len, batches):
            details = Details.unpacked(rows)
            stakes, reasons = zip(*self._concerns(rows, details), strict=True)
            at_stake = np.nan_to_num(np.array(stakes, float))
            worst, units = at_stake.argmax(axis=0), at_stake.max(axis=0)
            stake = units * np.nan_to_num(mean_known(details.price)) if self.priced else units
            top = np.argsort(-stake, kind="stable")[: self.most]
            top = top[units[top] >= 0.5]
            yield pa.record_batch(
                {
                    "series": rows["series"].take(top),
                    "names": rows["names"].take(top),
                    "units": units[top],
                    "stake": stake[top],
                    "reason": pa.array([reasons[worst[row]](row) for row in top], pa.string()),
                }
            )

    def _concerns(self, rows: pa.RecordBatch, details: Details) -> Iterator[Concern]:
        units, added = details.mean.sum(axis=1), details.override.sum(axis=1)
        is_new = _is(rows["life_cycle"], "new")
        yield units * is_new / 2, lambda _: "It is new, so its forecast rests on little history."
        yield np.abs(added), lambda i: f"Overrides {_moved(added[i])}."
        yield _silent(rows, units)
        yield _hard(rows, units)
        yield self._unlike_lately(rows, details)
        if self.since:
            yield self._changed(rows, details, *self.since)
        if "risk_before" in rows.schema.names:
            lost = _numbers(rows, "lost_before") * (_numbers(rows, "risk_before") > 0.5)
            yield lost, lambda _: "It will probably run out before an order can land."
            unknown = _is(rows["order_note"], "no stock figure")
            yield units * unknown, lambda _: "It has no stock figure, so nothing is ordered."

    def _changed(self, rows: pa.RecordBatch, details: Details, periods: int, steps: int) -> Concern:
        was, pushes = np.full(len(rows), np.nan), details.parts[..., :steps].sum(axis=2)
        known = rows["before_stored_mean"].is_valid().to_numpy(False)
        if known.any():
            earlier = pa.table({name: rows[f"before_{name}"] for name in DETAILS}).filter(known)
            before, shared = Details.unpacked(earlier), slice(periods, periods + steps)
            was[known] = (before.mean - before.override)[:, shared].sum(axis=1)
            if before.parts.shape[1] == pushes.shape[1]:
                pushes[known] -= before.parts[..., shared].sum(axis=2)
        change = (details.mean - details.override)[:, :steps].sum(axis=1) - was

        def reason(i: int) -> str:
            cause = self._cause(pushes[i], change[i]) or "as its level has moved"
            return f"Its forecast is {_share(change[i], was[i])} the last run's, {cause}."

        return _if_large(change, was), reason

    def _cause(self, pushes: np.ndarray, change: float) -> str | None:
        """The part that pushes most in the change's direction, if it explains much of it."""
        along = pushes * np.sign(change)
        if along.max() < 0.3 * abs(change):
            return None
        return f"mostly for {phrase(self.part_titles[along.argmax()])}"

    def _unlike_lately(self, rows: pa.RecordBatch, details: Details) -> Concern:
        lately = _numbers(rows, "recent_mean") * details.mean.shape[1]
        change = (details.mean - details.override).sum(axis=1) - lately

        def reason(i: int) -> str:
            cause = self._cause(details.parts[i].sum(axis=1), change[i])
            said = f"It is forecast {_share(change[i], lately[i])} its recent sales"
            return f"{said}, {cause or 'with no price, event or season to explain that'}."

        # What is expected matters less than a surprise of the same size.
        return _if_large(change, lately) / 2, reason


def _silent(rows: pa.RecordBatch, units: np.ndarray) -> Concern:
    silent = pc.binary_length(rows["stored_if_stocked"]).to_numpy() > 0
    missed = np.zeros(len(rows))
    if silent.any():
        stocked = unpack_moments(rows["stored_if_stocked"].filter(silent)).mean
        missed[silent] = stocked.sum(axis=1) - units[silent]
    return missed, lambda _: "It has stopped selling, and may be out of stock."


def _hard(rows: pa.RecordBatch, units: np.ndarray) -> Concern:
    wape, error, naive = (_numbers(rows, name) for name in ("wape", "error", "naive_error"))
    avoidable = np.abs(units) * wape.clip(max=1) * (1 - ratio(naive, error, 1.0))
    return (
        avoidable * (error > 1.1 * naive),
        lambda i: f"The backtest missed {wape[i]:.0%} of its sales, and a simple rule did better.",
    )


def _if_large(change: np.ndarray, usual: np.ndarray) -> np.ndarray:
    bar = np.maximum(_LARGE * np.abs(usual), 3 * np.sqrt(np.abs(usual) + 1))
    return np.abs(change) * (np.abs(change) > bar)


def _share(change: float, usual: float) -> str:
    size = f"{abs(change / usual):.0%}" if abs(usual) > abs(change) / 10 else "far"
    return f"{size} {'above' if change > 0 else 'below'}"


def _moved(units: float) -> str:
    return f"{'add' if units > 0 else 'take off'} {amount(abs(units))}"


def _numbers(rows: pa.RecordBatch, name: str) -> np.ndarray:
    return rows[name].to_numpy(zero_copy_only=False)


def _is(texts: pa.Array, text: str) -> np.ndarray:
    return pc.equal(texts, text).fill_null(False).to_numpy(zero_copy_only=False)
