"""An explanation and a what-if, in a few lines."""

import json

import pandas as pd

from shelfcast.errors import amount, count
from shelfcast.questions.what_if import FIGURES, Comparison
from shelfcast.report.summary import table_text

_MOST_ROWS = 10


def explanation_text(frame: pd.DataFrame) -> str:
    rows = [
        [str(time).removesuffix(" 00:00:00"), *map(amount, parts)]
        for time, *parts in frame.itertuples(index=False)
    ]
    rows.append(["Total", *map(amount, frame.iloc[:, 1:].sum())])
    return f"{table_text(list(frame.columns), rows)}\n\n{frame.attrs['summary']}"


def explanation_json(frame: pd.DataFrame) -> str:
    return json.dumps({"summary": frame.attrs["summary"], "periods": _records(frame)}, default=str)


def comparison_json(found: Comparison) -> str:
    tables = {"totals": _records(found.totals), "series": _records(found.series)}
    return json.dumps(tables | {"warnings": found.warnings}, default=str)


def _records(frame: pd.DataFrame) -> list[dict[str, object]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def comparison_tables(found: Comparison, keys: int) -> list[list[list[str]]]:
    """The totals and the series that change most, each under its headers."""
    change = (found.totals["units_after"] - found.totals["units_before"]).abs()
    rank = change.groupby(found.totals["level"]).rank(ascending=False, method="first")
    totals, series = found.totals[rank <= _MOST_ROWS], found.series.head(_MOST_ROWS)
    titles = [f"{level} {group}".strip() for level, group in totals[["level", "group"]].to_numpy()]
    names = [", ".join(map(str, row[:keys])) for row in series.itertuples(index=False)]
    tables = [_figures("Total", titles, totals), _figures("Series", names, series)]
    return [table for table in tables[: 2 if keys else 1] if len(table) > 1]


def comparison_text(found: Comparison, keys: int) -> str:
    tables = [table_text(headers, rows) for headers, *rows in comparison_tables(found, keys)]
    changed = count(len(found.series), "series")
    return "\n\n".join([*tables, f"The plan changes {changed}. The live forecast is as it was."])


def _figures(header: str, names: list[str], frame: pd.DataFrame) -> list[list[str]]:
    rows = [
        [header, "Units now", "With the plan", "Change", "Revenue now", "With the plan", "Change"]
    ]
    for name, figures in zip(names, frame[list(FIGURES)].to_numpy(), strict=True):
        rows.append([name, *_compared(*figures[:2]), *_compared(*figures[2:])])
    return rows if frame["revenue_before"].notna().any() else [row[:4] for row in rows]


def _compared(before: float, after: float) -> list[str]:
    return [amount(before), amount(after), f"{after / before - 1:+.1%}" if before > 0 else "-"]
