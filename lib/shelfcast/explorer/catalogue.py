"""Every series' keys, attributes and size, kept in memory for searching and listing."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from shelfcast.config.input import Input
from shelfcast.questions.selection import Selection, as_text
from shelfcast.questions.stored_run import StoredRun
from shelfcast.session.arrow import to_arrow

PAGE = 25
_MOST_TERMS = 10
_PARTLY, _WHOLLY = 1, 2

type Entry = dict[str, Any]
"""A series or a total, with its `title`, and `where` for its address."""


def entry(selection: Selection) -> Entry:
    return {"title": selection.title, "where": selection.named}


@dataclass(frozen=True)
class Catalogue:
    given: Input
    rows: pd.DataFrame
    """The largest series first. Keys and attributes are categories of text."""

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        given = run.config.input
        names = [as_text(F.col(name)).alias(name) for name in given.group_columns]
        sizes = F.col("stored_units").alias("units"), F.col("stored_revenue").alias("revenue")
        rows = to_arrow(run.series.select("series", *names, *sizes)).to_pandas(
            strings_to_categorical=True
        )
        return cls(given, rows.sort_values(["units", "series"], ascending=False, ignore_index=True))

    def within(self, selection: Selection) -> pd.DataFrame:
        tests = [self.rows[name] == value for name, value in selection.values.items()]
        return self.rows[np.logical_and.reduce(tests)] if tests else self.rows

    def keys_of(self, row: Any) -> Selection:
        return Selection(self.given, {key: row[key] for key in self.given.key_columns})

    def groups(self, selection: Selection, by: str, page: int) -> tuple[list[Entry], bool]:
        """A page of the selection's parts, the largest first, and whether there are more."""
        grouped = self.within(selection).groupby(by, observed=True)
        sums = grouped[["units", "revenue"]].sum(min_count=1).assign(series=grouped.size())
        sums = sums.sort_values("units", ascending=False, kind="stable")
        found = []
        for value, figures in sums.iloc[page * PAGE :][:PAGE].to_dict("index").items():
            narrower = Selection(self.given, {**selection.values, by: value})
            found.append(figures | {"title": value, "where": narrower.named})
        return found, len(sums) > (page + 1) * PAGE

    def search(self, query: str) -> tuple[list[Entry], list[Entry], int]:
        """Totals, the largest series, and how many match. Whole values beat parts of them."""
        query = " ".join(query.casefold().split())
        if not query or not self.given.keys:
            return [], [], 0
        readings = [
            [query],
            [term.strip() for term in query.split(",")],
            query.replace(",", " ").split(),
        ]
        readings = [list(filter(None, terms))[:_MOST_TERMS] for terms in readings]
        found = self.rows[:0]
        for closeness in (_WHOLLY, _PARTLY):
            for terms in filter(None, readings):
                found = found if len(found) else self._matching(terms, closeness)
        series = [self._listed(row) for row in found.head(PAGE).to_dict("records")]
        return self._totals(query), series, len(found)

    def _matching(self, terms: list[str], closeness: int) -> pd.DataFrame:
        keys = list(self.given.key_columns)
        if len(terms) == len(keys):
            in_order = [
                self._closeness(key, term) >= closeness
                for key, term in zip(keys, terms, strict=True)
            ]
            if (chosen := np.logical_and.reduce(in_order)).any():
                return self.rows[chosen]
        anywhere = [
            np.max([self._closeness(name, term) for name in self.given.group_columns], axis=0)
            for term in terms
        ]
        return self.rows[np.min(anywhere, axis=0) >= closeness]

    def _closeness(self, column: str, term: str) -> np.ndarray:
        """For each series."""
        return self._by_value(column, term)[self.rows[column].cat.codes]

    def _by_value(self, column: str, term: str) -> np.ndarray:
        values = [value.casefold() for value in self.rows[column].cat.categories]
        return np.array([(term in value) + (term == value) for value in values], np.int8)

    def _totals(self, query: str) -> list[Entry]:
        found = []
        for column in self.given.group_columns:
            closeness, values = self._by_value(column, query), self.rows[column].cat.categories
            best = values[closeness == max(closeness.max(), _PARTLY)]
            found += [Selection(self.given, {column: value}) for value in sorted(best)[:PAGE]]
        return [entry(selection) for selection in found if not selection.is_series]

    def _listed(self, row: dict[str, Any]) -> Entry:
        attributes = ", ".join(row[name] for name in self.given.attribute_columns)
        return entry(self.keys_of(row)) | {"attributes": attributes, "units": row["units"]}
