"""Rows that were sent again, as against till lines that repeat by nature."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from shelfcast.audit.findings import COUNTED_ONCE, STOPPED, Finding
from shelfcast.audit.survey import Survey
from shelfcast.data.grid import unpacked
from shelfcast.session.arrow import to_arrow

_RULE = "sent_again"
_NEARLY_ALL = 0.95
_CHANCE = 1e-7


def sent_again(survey: Survey) -> Iterator[Finding]:
    if _has_one_row_a_period(survey.totals):
        for each in survey.suspects["copies"]:
            detail = f"it has {each.suspect.usual:.0f} identical rows where one is usual"
            yield each.finding(_RULE, COUNTED_ONCE, detail)
    elif survey.totals["identical"] or survey.totals["differing"]:
        yield from _doubled_loads(survey)


def _has_one_row_a_period(totals: dict[str, float]) -> bool:
    """Two lines from a till would often differ. Here they are equal more often than chance."""
    equal_by_chance = totals["same_as_before"] / max(totals["selling"] - totals["series"], 1)
    hardly_differ = totals["differing"] <= 0.02 * totals["identical"] * (1 - equal_by_chance)
    return hardly_differ and min(equal_by_chance, 1) ** totals["identical"] < 0.25


def _doubled_loads(survey: Survey) -> Iterator[Finding]:
    """Which lines are the copies cannot be told here, so these stop the run."""
    cells = unpacked(survey.grid, [survey.store_or_all.alias("store")], "y", "lines", "copies")
    sums = (
        cells.where(~F.isnan("y") & (F.col("y") != 0))
        .groupBy("store", "period")
        .agg(
            F.count("*").alias("cells"),
            F.count_if(F.col("copies") % 2 == 0).alias("paired"),
            F.count_if(F.col("lines") > 1).alias("several"),
            F.sum(F.abs("y")).alias("sales"),
        )
    )
    table = to_arrow(sums).to_pandas().set_index(["store", "period"]).sort_index()
    weeks = table.index.get_level_values("period") // max(survey.task.spans.week, 4)
    stores = table.index.get_level_values("store")
    doubled = pd.Series(False, table.index)
    for load in (["store", "period"], "period", "store", weeks, [stores, weeks]):
        doubled |= _looks_doubled(table.groupby(load).transform("sum"), table.sum())
    detail = "nearly every line is there twice"
    for store, own in table[doubled].reset_index().groupby("store"):
        keys = {survey.store: store} if survey.store else {}
        first, last = int(own["period"].min()), int(own["period"].max())
        yield Finding(_RULE, STOPPED, detail, keys, None, first, last, int(own["cells"].sum()))


def _looks_doubled(load: pd.DataFrame, everything: pd.Series) -> pd.Series:
    # By nature, at most half of the cells have all their lines in pairs.
    by_nature = np.clip(everything["paired"] / everything["cells"], 0.1, 0.5)
    paired = load["paired"] >= _NEARLY_ALL * load["cells"]
    paired &= by_nature ** (load["paired"] / 1.3) < _CHANCE

    # Rows sent again with corrections are not equal, but stand out if one row is usual.
    rest = everything - load
    one_is_usual = (rest["several"] < 0.1 * rest["cells"]) & (rest["cells"] > load["cells"])
    several = (load["several"] >= _NEARLY_ALL * load["cells"]) & (load["cells"] >= 10)
    twice_the_sales = load["sales"] * rest["cells"] > 1.5 * rest["sales"] * load["cells"]
    return paired | (one_is_usual & several & twice_the_sales)
