"""A workbook for a meeting: what needs attention, and a sheet for each level."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from shelfcast.data.periods import Periods
from shelfcast.engine.packing import from_bytes
from shelfcast.errors import InputError, count
from shelfcast.models.arrays import codes_in
from shelfcast.output.distributions import DETAILS, Details
from shelfcast.output.excel import Sheet, write_workbook
from shelfcast.output.export import written_whole
from shelfcast.preparing.levels import levels_of
from shelfcast.questions.attention import attention
from shelfcast.questions.selection import BLANK
from shelfcast.questions.stored_run import StoredRun
from shelfcast.session.arrow import to_arrow

_MOST_GROUPS, _MOST_CONCERNS = 10_000, 200


def export_workbook(run: StoredRun, path: Path, months: bool) -> None:
    given, figures = run.config.input, _Figures.of(run)
    periods = _columns(run, months)
    levels = {"all": ()} | levels_of(run.config, run.series)
    sheets = [_attention(run)]
    sheets += [figures.sheet(title, level, periods) for title, level in levels.items()]
    if given.keys:
        sheets.append(figures.sheet("series", tuple(given.group_columns), periods))
    with written_whole(path) as partial:
        write_workbook(sheets, partial)


def _columns(run: StoredRun, months: bool) -> np.ndarray:
    """The column that each step is summed into. A week counts in the month of its middle."""
    timeline = run.timeline
    if not months:
        return np.array(run.names[timeline.length :])
    if not timeline.dated or timeline.periods.days > Periods("month").days:
        raise InputError(f"Periods of a {timeline.periods.name} cannot be summed to months.")
    bounds = timeline.periods.starts(
        timeline.first + np.arange(timeline.length - 1, timeline.end + 2)
    )
    middles = timeline.clock.local(bounds[:-1] + np.diff(bounds) // 2)
    before, *names, after = middles.astype("M8[M]").astype(str).tolist()
    return np.array([f"{name} (part)" if name in (before, after) else name for name in names])


def _heading(run: StoredRun) -> str:
    return f"{run.config.input.target}, from sales up to {run.record['origin']}. Run {run.id}."


def _attention(run: StoredRun) -> Sheet:
    given, found = run.config.input, attention(run, _MOST_CONCERNS)
    names = pd.DataFrame([row["names"] for row in found], columns=[*given.group_columns.values()])
    titles = {"reason": "Reason", "units": "Units at stake", "stake": "Money at stake"}
    if not given.prices:
        del titles["stake"]
    rows = pd.concat([names, pd.DataFrame(found, columns=[*titles]).rename(columns=titles)], axis=1)
    heading = _heading(run) if found else f"{_heading(run)} Nothing needs attention."
    return Sheet("Attention", rows, heading, len(given.keys), ["#,##0"] * len(rows))


@dataclass(frozen=True)
class _Figures:
    run: StoredRun
    names: pd.DataFrame
    """The keys and attributes of each series."""
    measures: dict[str, np.ndarray]
    """(series, step)"""

    @classmethod
    def of(cls, run: StoredRun) -> "_Figures":
        columns = list(run.config.input.group_columns)
        rows = to_arrow(run.series.select("series", *columns, *DETAILS)).sort_by("series")
        details = Details.unpacked(rows)
        measures = {"Forecast": details.mean, "Last year": details.last_year}
        if previous := run.previous:
            earlier = to_arrow(previous.series.select("series", "stored_mean"))
            means = from_bytes(earlier["stored_mean"], float).reshape(len(earlier), -1)
            row = codes_in(rows["series"].to_numpy(), earlier["series"].to_numpy())
            measures["Previous run"] = np.full(details.mean.shape, np.nan)
            shared = run.on_our_steps(previous, means)
            measures["Previous run"][row[row >= 0], : shared.shape[1]] = shared[row >= 0]
        if run.config.overrides:
            measures["Before overrides"] = details.mean - details.override
        measures["Revenue"] = details.revenue
        told = {name: values for name, values in measures.items() if not np.isnan(values).all()}
        names = rows.select(["series", *columns]).to_pandas().drop(columns="series")
        return cls(run, names.fillna(BLANK), told)

    def sheet(self, title: str, level: tuple[str, ...], periods: np.ndarray) -> Sheet:
        """A row for each group and measure. A sum is blank if it lacks any of its periods."""
        by = [self.names[name] for name in level] or [np.zeros(len(self.names))]
        tables = {}
        for measure, values in self.measures.items():
            sums = pd.DataFrame(values).groupby(by).sum(min_count=1)
            across = {
                name: sums.loc[:, periods == name].sum(axis=1, skipna=False)
                for name in dict.fromkeys(periods)
            }
            tables[measure] = pd.DataFrame({"Total": sums.sum(axis=1, skipna=False)} | across)
        groups, heading = tables["Forecast"]["Total"], _heading(self.run)
        shown = np.sort(np.argsort(-groups.to_numpy(), kind="stable")[:_MOST_GROUPS])
        if len(shown) < len(groups):
            heading += f" The largest {len(shown):,} of {count(len(groups), 'row')}."
        figures = np.stack([table.to_numpy()[shown] for table in tables.values()], axis=1)
        numbers = pd.DataFrame(
            figures.reshape(-1, figures.shape[2]), columns=tables["Forecast"].columns
        )
        theirs = [self.run.config.input.group_columns[name] for name in level]
        names = groups.index[shown].repeat(len(tables)).to_frame(index=False).iloc[:, : len(level)]
        measures = pd.DataFrame({"Measure": np.tile(list(tables), len(shown))})
        rows = pd.concat([names.set_axis(theirs, axis=1), measures, numbers], axis=1)
        formats = np.where(numbers.iloc[:, 1:].abs().max(axis=1) >= 100, "#,##0", "#,##0.0")
        return Sheet(title[:1].upper() + title[1:], rows, heading, len(level) + 1, formats.tolist())
