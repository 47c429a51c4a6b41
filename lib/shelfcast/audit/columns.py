"""What is ordinary in each price and known column, judged from all series."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from pyspark.sql import functions as F

from shelfcast.audit.findings import HELD, NOTED, Finding
from shelfcast.audit.survey import Survey
from shelfcast.data.ahead import Ahead
from shelfcast.data.frames import code
from shelfcast.data.grid import unpacked
from shelfcast.session.arrow import to_arrow

# Zeros or blanks in fewer rows than this are not a column's ordinary state.
_COMMON = 0.02
_NEARLY_ALL = 0.95
_RARE = 0.1


def study_columns(survey: Survey) -> dict[str, Ahead]:
    given = survey.config.input
    columns = {name: Ahead("price", _planned_steps(survey, name)) for name in given.prices}
    for name in given.known_columns:
        kind = "text" if name in survey.task.text else "number"
        facts = {k.partition("_of_")[0]: v for k, v in survey.totals.items() if k.endswith(name)}
        ordinary, constant = _ordinary(facts)
        rare = ordinary is not None and _share_on(facts, ordinary) < _RARE
        column = Ahead(kind, _planned_steps(survey, name), ordinary, constant, rare)
        unsold = _nothing_sells(facts, facts["blanks"], facts["sold_at_blank"])
        columns[name] = replace(column, shut_when_blank=column.means_open and unsold)
    if given.known and given.gaps == "zero" and survey.totals["gaps"]:
        for name, by_store in _shared_within_stores(survey, columns):
            columns[name] = replace(columns[name], by_store=by_store)
    return columns


def _planned_steps(survey: Survey, name: str) -> int:
    """A plan that lists only exceptions tells the whole horizon. A full one, as far as it goes."""
    last_step, cells = survey.totals[f"last_step_of_{name}"], survey.totals[f"planned_of_{name}"]
    given = survey.config.input
    if given.ahead_columns[name] in given.unplanned or not survey.planned:
        return 0
    is_full = cells >= _NEARLY_ALL * last_step * survey.totals["series"] > 0
    return int(last_step) if is_full else survey.config.horizon


def _ordinary(facts: Mapping[str, float]) -> tuple[float | None, bool]:
    """The value of a period when nothing is on, and whether the history has no other."""
    rows, zeros, blanks = facts["rows"], facts["zeros"], facts["blanks"]
    if blanks == rows:
        return np.nan, True
    if facts["low"] == facts["high"] and not blanks:
        return facts["low"], True
    is_flag = (facts["low"], facts["high"]) == (0, 1)
    if is_flag and _nothing_sells(facts, zeros, facts["sold_at_zero"]):
        return 1.0, False  # Nothing sells without it, so it means "open".
    if blanks > max(zeros, _COMMON * rows):
        return np.nan, zeros + blanks == rows
    if is_flag or (zeros > _COMMON * rows and facts["low"] == 0):
        return 0.0, zeros + blanks == rows
    return None, False


def _nothing_sells(facts: Mapping[str, float], rows: float, sold: float) -> bool:
    """Whether so many rows, of which so many had a sale, are beyond doubt without trade."""
    expected = rows * facts["sold"] / (facts["rows"] - rows or 1)
    return expected >= 5 and sold <= 0.002 * expected


def _share_on(facts: Mapping[str, float], ordinary: float) -> float:
    """The share of the history's rows in which the column is not ordinary."""
    on = facts["zeros"] if ordinary == 1 else facts["rows"] - facts["zeros"] - facts["blanks"]
    return on / facts["rows"]


def _shared_within_stores(
    survey: Survey, columns: dict[str, Ahead]
) -> Iterator[tuple[str, dict[int, np.ndarray]]]:
    """The known columns on which a store's rows agree in each period, with their history."""
    names, length = list(survey.config.input.known_columns), survey.timeline.length
    store = code([survey.store]) if survey.store else F.lit(0)
    cells = unpacked(survey.grid, [store.alias("store")], "lines", *names)
    rows = cells.where((F.col("lines") > 0) & (F.col("period") < length))
    values = {name: F.nanvl(F.col(name), F.lit(0.0)) for name in names}
    ranges = rows.groupBy("store", "period").agg(
        F.count("*").alias("series"),
        *(F.min(value).alias(f"low_{name}") for name, value in values.items()),
        *(F.max(value).alias(f"high_{name}") for name, value in values.items()),
    )
    table = to_arrow(ranges).to_pandas()
    for name in names:
        low, high = table[f"low_{name}"], table[f"high_{name}"]
        telling = (table["series"] > 1) & ((low != 0) | (high != 0))
        if telling.sum() < 3 or (low == high)[telling].mean() < _NEARLY_ALL:
            continue
        blank_is_ordinary = np.isnan(columns[name].ordinary or 0)
        told = table[high != 0] if blank_is_ordinary else table
        by_store = {}
        for number, own in told.groupby("store"):
            by_store[number] = np.full(length, np.nan)
            by_store[number][own["period"]] = own[f"high_{name}"]
        yield name, by_store


def never_varied(survey: Survey, columns: dict[str, Ahead]) -> Iterator[Finding]:
    for name, column in columns.items():
        if not column.constant:
            continue
        usual = float(np.nan_to_num(column.ordinary or 0))
        planned = unpacked(survey.grid, [], name).where(F.col("period") >= survey.timeline.length)
        if cells := planned.where(~F.isnan(name) & (F.col(name) != usual)).count():
            theirs = survey.config.input.known_columns[name]
            detail = (
                f"the plan sets '{theirs}', which never varied in the history, so its effect "
                "cannot be known and the forecast leaves it out"
            )
            yield Finding("never_varied", NOTED, detail, cells=cells)


def far_from_history(survey: Survey, columns: dict[str, Ahead]) -> Iterator[Finding]:
    """Planned values of a known number that lie further from its range than that is wide."""
    for name, theirs in survey.config.input.known_columns.items():
        if columns[name].kind == "text" or columns[name].constant:
            continue
        facts = ("low", "high", "lowest_planned", "highest_planned")
        low, high, lowest, highest = (survey.totals[f"{fact}_of_{name}"] for fact in facts)
        if low is None or lowest is None or low == high:
            continue
        least, most = 2 * low - high, 2 * high - low
        if least <= lowest and highest <= most:
            continue
        keys = list(survey.config.input.key_columns)
        cells = unpacked(survey.grid, ["series", *keys], name)
        far = (F.col("period") >= survey.timeline.length) & ~F.isnan(name)
        far &= ~F.col(name).between(least, most)
        by_series = cells.where(far).groupBy("series", *keys)
        found = by_series.agg(F.min("period"), F.max("period"), F.count("*"), F.max(name))
        detail = f"'{theirs}' has only been from {low:,.6g} to {high:,.6g}"
        for series, *values, first, last, count, value in sorted(found.collect()):
            own = dict(zip(keys, values, strict=True))
            where = own, series, first, last, count, value
            yield Finding("planned_value", HELD, detail, *where, held_within=(name, low, high))
