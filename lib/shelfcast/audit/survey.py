"""What the rules may ask about all series together."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from shelfcast.audit.findings import Finding
from shelfcast.audit.profile import Profile
from shelfcast.audit.suspects import Suspect
from shelfcast.config import Config
from shelfcast.data.timeline import Timeline
from shelfcast.errors import InputError
from shelfcast.models.task import Task
from shelfcast.session.arrow import to_arrow

_MOST_SUSPECTED_SERIES = 5_000_000
_MOST_STORE_PERIODS = 5_000_000


class Located(NamedTuple):
    series: int
    keys: dict[str, Any]
    suspect: Suspect

    def finding(self, rule: str, action: str, detail: str) -> Finding:
        _, first, last, cells, value, *_ = self.suspect
        return Finding(rule, action, detail, self.keys, self.series, first, last, cells, value)


@dataclass(frozen=True)
class Survey:
    grid: DataFrame
    """A row per series, with its cells, its keys and its profile."""
    config: Config
    task: Task
    timeline: Timeline
    planned: bool
    """Whether there is a plan."""

    @cached_property
    def totals(self) -> dict[str, Any]:
        """The profile's numbers over all series: the least, the greatest, or else the sum."""
        how = dict.fromkeys(("low", "lowest_planned"), F.min)
        how |= dict.fromkeys(("high", "highest_planned", "last_step", "largest"), F.max)
        facts = [name for name, kind in Profile(self.task).types.items() if kind == "double"]
        sums = [how.get(name.partition("_of_")[0], F.sum)(name).alias(name) for name in facts]
        store = self.config.store_column
        row = self.grid.agg(
            *sums,
            F.count("*").alias("series"),
            F.sum("gaps").alias("gaps"),
            F.count("suspects").alias("suspected"),
            F.count_if(F.col("last_size") == 0).alias("last_zeros"),
            F.count_distinct(store or F.lit(0)).alias("stores"),
        )
        return row.collect()[0].asDict()

    @cached_property
    def suspects(self) -> dict[str, list[Located]]:
        """By the rule that suspects them."""
        found: dict[str, list[Located]] = defaultdict(list)
        if not self.totals["suspected"]:
            return found
        if self.totals["suspected"] > _MOST_SUSPECTED_SERIES:
            raise InputError(
                f"The audit doubts {self.totals['suspected']:,} series, and can list "
                f"{_MOST_SUSPECTED_SERIES:,}. Look for repeated rows, or split the job."
            )
        keys = list(self.config.input.key_columns)
        rows = self.grid.where("suspects IS NOT NULL").select("series", "suspects", *keys)
        for row in to_arrow(rows).sort_by("series").to_pylist():
            own = {key: row[key] for key in keys}
            for fields in json.loads(row["suspects"]):
                found[fields[0]].append(Located(row["series"], own, Suspect(*fields)))
        return found

    @property
    def store(self) -> str | None:
        """The store's column, if there are few enough stores to study each period of each."""
        few = self.totals["stores"] * self.timeline.length <= _MOST_STORE_PERIODS
        return self.config.store_column if few else None

    @property
    def store_or_all(self) -> Column:
        return F.col(self.store) if self.store else F.lit(0)
