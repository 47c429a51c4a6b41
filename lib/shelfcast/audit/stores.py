"""A store that always sells, and whose latest periods are all zeros."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from shelfcast.audit.findings import SET_ASIDE, STOPPED, Finding
from shelfcast.audit.survey import Survey
from shelfcast.data.grid import unpacked
from shelfcast.session.arrow import to_arrow

_FEWEST_WEEKS = 4
# With this many series selling in every period, none selling is not chance.
_FEWEST_SELLING = 3
_MATERIAL = 0.3


def stores_that_sold_nothing(survey: Survey) -> Iterator[Finding]:
    store, timeline = survey.store, survey.timeline
    if not store or not survey.totals["last_zeros"]:
        return
    latest = survey.grid.groupBy(store).agg(
        F.sum("last_size").alias("sales"), F.max("last_seen").alias("seen")
    )
    quiet = latest.where((F.col("sales") == 0) & (F.col("seen") == timeline.origin)).select(store)
    since = timeline.origin - timeline.seasons[-1] - survey.task.spans.week
    history = (
        unpacked(survey.grid.join(F.broadcast(quiet), store), [store], "y")
        .where(F.col("period").between(since, timeline.origin) & ~F.isnan("y"))
        .groupBy(store, "period")
        .agg(F.count_if(F.col("y") != 0).alias("selling"), F.sum(F.abs("y")).alias("sales"))
    )
    findings = []
    for name, own in to_arrow(history).to_pandas().sort_values("period").groupby(store):
        if finding := _unusual_silence(own.set_index("period"), survey):
            finding.keys = {store: name}
            findings.append(finding)
    at_stake = sum(finding.value or 0 for finding in findings)
    material = at_stake >= _MATERIAL * (at_stake + survey.totals["last_size"])
    for finding in findings:
        finding.action, finding.value = STOPPED if material else SET_ASIDE, 0.0
        yield finding


def _unusual_silence(periods: pd.DataFrame, survey: Survey) -> Finding | None:
    """Its value is the usual sales of such a period."""
    week, origin = survey.task.spans.week, survey.timeline.origin
    selling = periods.index[periods["selling"] > 0]
    if not len(selling) or origin - selling[-1] > max(week, 2):  # It has closed.
        return None
    before = periods.loc[selling[0] : selling[-1]]
    open_times = np.unique(selling % week)
    trading = before[np.isin(before.index % week, open_times)]
    like = before[before.index % week == origin % week]
    if len(like) < _FEWEST_WEEKS or like["selling"].min() < _FEWEST_SELLING:
        return None
    if (trading["selling"] == 0).any():  # It closes now and then.
        return None
    usual = float(like["sales"].tail(8).median())
    detail = f"the store sold nothing, against a usual {usual:,.0f}"
    first = int(selling[-1]) + 1
    cells = int(like["selling"].iloc[-1]) * (origin + 1 - first)
    return Finding("store_sold_nothing", SET_ASIDE, detail, {}, None, first, origin, cells, usual)
