"""All that a page shows of one series or one total, in plain values."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from shelfcast.data.frames import column, with_numbers
from shelfcast.engine.series import Layout, SeriesTable
from shelfcast.output.distributions import DETAILS
from shelfcast.planning.zeros import screened
from shelfcast.preparing.levels import Levels
from shelfcast.questions.explain import sentences
from shelfcast.questions.selection import BLANK, Selection, as_text
from shelfcast.questions.stored_run import StoredRun, Sums, flattened, sum_known
from shelfcast.report import facts
from shelfcast.report.charts import band
from shelfcast.session.arrow import to_arrow

type View = dict[str, Any]
"""`lines` have a value for each of `times`, of which the first `past` are history."""
type Rows = list[dict[str, Any]]

_MOST_EARLIER_RUNS = 3
_BY_SERIES = ("series", "archive", "orders", "effects", "overrides")


def plain(values: Any) -> list[float | None]:
    numbers = np.asarray(values, float).tolist()
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in numbers]


@dataclass(frozen=True)
class Viewer:
    run: StoredRun
    grid: SeriesTable
    levels: Levels

    def series(self, numbers: np.ndarray, whole: bool = False) -> dict[int, View]:
        """By their numbers. Unless `whole`, only the latest history is kept."""
        if not len(numbers):
            return {}
        run, keys = self.run, self.run.config.input.key_columns
        earlier = self._earlier_runs()
        with ThreadPoolExecutor(4) as pool:
            stored = [pool.submit(_stored_rows, each, numbers) for each in (run, *earlier)]
            panel = pool.submit(self.grid.only(numbers).collect)
            rows = stored[0].result()
            chosen = {name: rows[ours].to_pylist() for ours, name in keys.items()}
            tables = {name: pool.submit(self._rows, name, chosen) for name in _BY_SERIES}
            findings = facts.findings(run, chosen)
        sold = screened(panel.result())
        sums = [
            _by_series(*each)
            for each in zip((run, *earlier), (f.result() for f in stored), strict=True)
        ]
        views = {}
        for position, row in enumerate(rows.drop_columns(list(DETAILS)).to_pylist()):
            number, names = row.pop("series"), {name: row[ours] for ours, name in keys.items()}
            own = {name: _of(found.result(), names) for name, found in tables.items()}
            selection = Selection(run.config.input, {key: str(row[key]) for key in keys})
            before = [
                (each, found.get(number)) for each, found in zip(earlier, sums[1:], strict=True)
            ]
            view = self._view(
                selection, sums[0][number], before, sold.as_sold[position], own["archive"]
            )
            described = facts.of_series(
                run, sold.take(slice(position, position + 1)), own, _of(findings, names)
            )
            view["lines"] |= described.pop("lines")
            view["attributes"] = {
                name: BLANK if row[ours] is None else row[ours]
                for ours, name in run.config.input.attribute_columns.items()
            }
            views[number] = self._finished(view | described, whole)
        return views

    def total(self, selection: Selection, whole: bool = False) -> View | None:
        run, earlier = self.run, self._earlier_runs()
        with ThreadPoolExecutor(4) as pool:
            sums = [pool.submit(each.sums, selection) for each in (run, *earlier)]
            sales, ranges = (
                pool.submit(self._sales, selection),
                pool.submit(self._ranges, selection),
            )
        now, *before = (each.result() for each in sums)
        if now is None:
            return None
        pairs = list(zip(earlier, before, strict=True))
        view = self._view(selection, now, pairs, sales.result(), ranges.result())
        return self._finished(view | facts.of_total(now, ranges.result()), whole)

    def _earlier_runs(self) -> list[StoredRun]:
        """The one that it replaced, and a few more that lie at least half a horizon apart."""
        run, chosen = self.run, self.run.earlier[:1]
        for each in run.earlier[1:]:
            apart = run.periods_since(each) - run.periods_since(chosen[-1])
            if 2 * apart >= run.config.horizon and len(chosen) < _MOST_EARLIER_RUNS:
                chosen.append(each)
        return chosen

    def _rows(self, table: str, keys: dict[str, list[Any]]) -> Rows:
        """Those of the series, and perhaps of a few more."""
        if (rows := self.run.table(table)) is None:
            return []
        for name, values in keys.items():
            rows = rows.where(column(name).isin(list(set(values))))
        return to_arrow(rows).to_pylist()

    def _sales(self, selection: Selection) -> np.ndarray:
        layout = Layout(self.grid.layout.task, self.grid.layout.length)
        # Sail takes a gigabyte to pick many scattered rows of lists as it reads them.
        rows = self.grid.frame.select(*layout.columns, selection.test.alias("chosen"))
        found = to_arrow(rows.mapInArrow(partial(_summed_sales, layout), "sales binary"))
        sums = [np.frombuffer(each) for each in found["sales"].to_pylist()]
        return sum_known(np.reshape(sums, (len(sums), layout.length)))

    def _ranges(self, selection: Selection) -> Rows:
        """The total's rows of `totals`, if it is one of the run's levels."""
        titles = [
            title for title, level in self.levels.items() if set(level) == set(selection.values)
        ]
        if not titles or (rows := self.run.table("totals")) is None:
            return []
        rows = rows.where(column("level") == titles[0])
        for name, value in selection.named.items():
            rows = rows.where(as_text(column(name)) == value)
        return to_arrow(rows).to_pylist()

    def _view(
        self,
        selection: Selection,
        sums: Sums,
        earlier: list[tuple[StoredRun, Sums | None]],
        sales: np.ndarray,
        forecasts: Rows,
    ) -> View:
        run, config, length = self.run, self.run.config, self.run.timeline.length
        forecasts = sorted(forecasts, key=lambda row: row[config.input.time])
        future = {"mean": sums.mean, "revenue": sums.revenue}
        for line, name in ({"forecast": "forecast"} | band(config.quantile_columns)).items():
            if forecasts and name in forecasts[0]:
                future[line] = np.array([row[name] for row in forecasts], float)
        lines = {name: np.r_[np.full(length, np.nan), values] for name, values in future.items()}
        lines["sales"] = np.r_[sales, np.full(config.horizon, np.nan)]
        if year := self.grid.layout.task.spans.year:
            lines["last_year"] = np.r_[np.full(year, np.nan), lines["sales"]][: len(run.names)]
        lines["earlier"] = self._earlier_line(sums, earlier)
        before = next((found for each, found in earlier if each == run.previous), None)
        return {
            "title": selection.title,
            "where": selection.named,
            "is_series": selection.is_series,
            "lines": lines,
            "parts": {name: plain(values) for name, values in sums.parts.items()},
            "sentences": sentences(run, sums, before),
        }

    def _earlier_line(self, sums: Sums, earlier: list[tuple[StoredRun, Sums | None]]) -> np.ndarray:
        """For each past period, the latest forecast of it: a published one, or the backtest's."""
        run, line = self.run, np.full(len(self.run.names), np.nan)
        made = list(zip(run.periods.folds, sums.backtest, strict=True))
        for each, found in reversed(earlier):
            if found:
                made.append((run.timeline.origin - run.periods_since(each), found.mean))
        for origin, mean in made:
            periods = np.arange(origin + 1, run.timeline.length)[: len(mean)]
            line[periods] = mean[: len(periods)]
        return line

    def _finished(self, view: View, whole: bool) -> View:
        timeline = self.run.timeline
        kept = timeline.length if whole else min(max(4 * timeline.horizon, 60), 400)
        first = max(timeline.length - kept, 0)
        lines = {name: values[first:] for name, values in view["lines"].items()}
        strips = {name: np.flatnonzero(on[first:]).tolist() for name, on in view["strips"].items()}
        return view | {
            "times": self.run.names[first:],
            "past": timeline.length - first,
            "is_whole": first == 0,
            "lines": {name: plain(each) for name, each in lines.items() if np.isfinite(each).any()},
            "strips": {name: periods for name, periods in strips.items() if periods},
        }


def _stored_rows(run: StoredRun, numbers: np.ndarray) -> pa.Table:
    columns = "series", *run.config.input.group_columns, *DETAILS
    return to_arrow(with_numbers(run.series, numbers).select(*columns)).sort_by("series")


def _by_series(run: StoredRun, rows: pa.Table) -> dict[int, Sums]:
    numbers = list(flattened(rows)) if len(rows) else []
    return {
        series: run.as_sums(1, each)
        for series, each in zip(rows["series"].to_pylist(), numbers, strict=True)
    }


def _of(rows: Rows, keys: dict[str, Any]) -> Rows:
    """A null key stands for all its values."""
    return [row for row in rows if all(row[name] in (value, None) for name, value in keys.items())]


def _summed_sales(layout: Layout, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, (each.filter(each["chosen"]) for each in batches)):
        yield pa.record_batch({"sales": [sum_known(layout.panel(pa.table(batch)).y).tobytes()]})
