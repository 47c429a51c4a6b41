"""Reading the planner's overrides, and finding the series that each is for."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pyspark.sql import functions as F

from shelfcast.data.cells import Kind
from shelfcast.data.read import Reader
from shelfcast.data.sales import MAX_VALUE, with_ranges
from shelfcast.data.scopes import blank_key_notes, members, scope
from shelfcast.data.timeline import Timeline
from shelfcast.errors import InputError, count
from shelfcast.planning.overrides import Override
from shelfcast.preparing.prepare import Prepared
from shelfcast.progress import Progress
from shelfcast.session.arrow import to_arrow

MOST_ROWS, MOST_CELLS = 100_000, 50_000_000
_COLUMNS = {"set": "set", "factor": "factor", "reason": "reason"}
_MOST_LISTED = 5

type Row = dict[str, Any]


@dataclass(frozen=True)
class Overrides:
    rows: list[Override] = field(default_factory=list)
    """Narrowest first."""
    series: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """The numbers of those that any row names, in order."""


def read_overrides(prepared: Prepared, progress: Progress) -> Overrides:
    config, timeline, catalogue = prepared.config, prepared.timeline, prepared.series.frame
    given, location = config.input, config.overrides
    if not location:
        return Overrides()
    reader = Reader(catalogue.sparkSession, given, prepared.stage).beside(timeline)
    kinds: dict[str, Kind] = {"set": "number", "factor": "factor"}
    source = reader.scoped(location, "overrides", _COLUMNS, kinds, catalogue, ("set", "factor"))
    if source.unused:
        progress.warn(f"{location} has columns that are not read: {', '.join(source.unused)}.")
    for note in blank_key_notes(source, given):
        progress.warn(note)
    table = with_ranges(source, given, timeline)
    values = [name for name in _COLUMNS if name in table.columns]
    listed = table.select(scope(given).alias("scope"), "period", "last", *values)
    rows = to_arrow(listed.limit(MOST_ROWS + 1)).to_pylist()
    if len(rows) > MOST_ROWS:
        raise InputError(f"{location} has over {MOST_ROWS:,} rows, the limit for overrides.")
    rows = _current([row | {"title": _title(row, timeline)} for row in rows], timeline, progress)
    _check(rows, location)
    if not rows:
        return Overrides()

    current = table.where((F.col("last") >= timeline.length) & (F.col("period") < timeline.end))
    matches = members(current, catalogue.select("series", *given.group_columns), given, location)
    most = MOST_CELLS // config.horizon
    pairs = to_arrow(matches.select("scope", "rank", "series").limit(most + 1)).to_pandas()
    if len(pairs) > most:
        raise InputError(f"{location} covers over {most:,} series, the limit at this horizon.")
    series, pairs["position"] = np.unique(pairs["series"], return_inverse=True)
    positions = {name: own.to_numpy() for name, own in pairs.groupby("scope")["position"]}
    ranks = pairs.groupby("scope")["rank"].first().to_dict()
    rows.sort(key=lambda row: (ranks[row["scope"]], row["last"] - row["period"], row["title"]))
    return Overrides([_override(row, positions[row["scope"]], timeline) for row in rows], series)


def _title(row: Row, timeline: Timeline) -> str:
    periods = timeline.names(np.unique([row["period"], row["last"]]))
    return f"{row['scope']}, {' to '.join(periods)}"


def _current(rows: list[Row], timeline: Timeline, progress: Progress) -> list[Row]:
    """Those that reach into the horizon. The others are listed."""
    passed = [row for row in rows if row["last"] < timeline.length]
    later = [row for row in rows if row["period"] >= timeline.end]
    for idle, why in ((passed, "whose periods have passed"), (later, "beyond the horizon")):
        if idle:
            titles = sorted(row["title"] for row in idle)
            listed = "; ".join(titles[:_MOST_LISTED])
            if len(titles) > _MOST_LISTED:
                listed += "; ..."
            progress.warn(f"Not applied: {count(len(idle), 'override')} {why} ({listed}).")
    return [row for row in rows if row["last"] >= timeline.length and row["period"] < timeline.end]


def _check(rows: list[Row], location: str) -> None:
    times = Counter(row["title"].lower() for row in rows)
    for row in rows:
        values = [row[name] for name in ("set", "factor") if row.get(name) is not None]
        faults = {
            "needs either `set` or `factor`": len(values) != 1,
            "has a negative or vast value": not all(0 <= each <= MAX_VALUE for each in values),
            "has no `reason`": not row["reason"],
            "is there more than once": times[row["title"].lower()] > 1,
        }
        for fault, is_so in faults.items():
            if is_so:
                raise InputError(f"In {location}, the row for {row['title']} {fault}.")


def _override(row: Row, series: np.ndarray, timeline: Timeline) -> Override:
    steps = slice(max(row["period"] - timeline.length, 0), row["last"] - timeline.length + 1)
    return Override(row["title"], row["reason"], series, steps, row.get("set"), row.get("factor"))
