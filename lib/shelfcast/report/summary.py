"""A run's summary, in a few lines."""

import io
import json
from typing import Any

from rich.console import Console
from rich.table import Table

from shelfcast.errors import count


def table_text(headers: list[str], rows: list[list[str]], left: int = 1) -> str:
    """Columns after the first `left` are numbers."""
    table = Table(box=None, pad_edge=False)
    for i, header in enumerate(headers):
        table.add_column(header, justify="left" if i < left else "right")
    for row in rows:
        table.add_row(*row)
    console = Console(
        file=(text := io.StringIO()),
        width=200,
        markup=False,
        color_system=None,
        force_jupyter=False,
    )
    console.print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def data_lines(counts: dict[str, int], classes: dict[str, int], frequency: str) -> list[str]:
    events = {
        "summed": "{} summed from several rows",
        "gaps": "{} with no row",
        "unknown": "{} unknown",
    }
    notes = [
        text.format(count(counts[name], frequency)) for name, text in events.items() if counts[name]
    ]
    notes += [count(counts["returns"], "return")] if counts["returns"] else []
    return [
        f"Rows: {counts['rows']:,}" + (f" ({'; '.join(notes)})" if notes else ""),
        "Demand: " + ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in classes.items()),
    ]


def audit_line(audit: list[dict[str, Any]]) -> str:
    parts = [
        f"{each['rule'].replace('_', ' ')}: {each['findings']:,} {each['action']}" for each in audit
    ]
    return f"Audit: {'; '.join(parts) or 'nothing in doubt'}"


def orders_line(orders: dict[str, Any]) -> str:
    line = f"Orders: {count(orders['units'], 'unit')} for {count(orders['lines'], 'series')}"
    if orders["running_out"]:
        line += f"; {orders['running_out']:,} will probably run out before an order can land"
    if orders["without_stock_figure"]:
        line += f"; {orders['without_stock_figure']:,} with no stock figure"
    return line


def shown(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def headline(summary: dict[str, Any]) -> str:
    series, steps = summary["counts"]["series"], count(summary["horizon"], summary["frequency"])
    return f"Forecast {count(series, 'series')} for {steps} after {summary['origin']}."


def model_rows(summary: dict[str, Any]) -> list[list[str]]:
    """The first row has the headers."""
    models = summary["models"]
    style = ",.0f" if (models[-1]["error"] or 0) >= 1000 else "#.4g"
    rows = [
        [
            row["model"],
            shown(row["error"], style),
            shown(row["bias"], "+.1%"),
            shown(row["coverage"], ".0%"),
            f"{row['weight']:.0%}",
            f"{row['fallbacks'] + row['failures']:,}",
        ]
        for row in models
    ]
    if (naive := models[-1]["naive_error"]) is not None:
        rows.append(["(seasonal naive)", format(naive, style), "", "", "", ""])
    headers = ["Backtest", summary["metric"].upper(), "Bias", "Coverage", "Weight", "Fallbacks"]
    return [headers, *rows]


def summary_text(summary: dict[str, Any]) -> str:
    headers, *rows = model_rows(summary)
    lines = [
        headline(summary),
        *data_lines(summary["counts"], summary["classes"], summary["frequency"]),
        audit_line(summary["audit"]),
        *([orders_line(summary["orders"])] if summary["orders"] else []),
        "",
        table_text(headers, rows),
        "",
        f"Run {summary['run_id']}: {summary['outcome']}.",
    ]
    if summary["fit"]["run_id"] != summary["run_id"].partition("~")[0]:
        lines.append(summary["fit"]["message"])
    if on_gpu := [label for label, device in summary["devices"].items() if device != "cpu"]:
        lines.append(f"On the GPU: {', '.join(on_gpu)}")
    lines.append(f"Tables: {summary['output']}")
    if summary["report"]:
        lines.append(f"Report: {summary['report']}")
    return "\n".join(lines)


def check_text(seen: dict[str, Any]) -> str:
    counts, frequency = seen["counts"], seen["frequency"]
    lines = [
        f"{count(counts['series'], 'series')} over {count(counts['periods'], frequency)}, "
        f"from {seen['first']} to {seen['origin']}.",
        f"Seasons: {', '.join(str(m) for m in seen['seasons'] if m > 1) or 'none'}",
        f"Backtest: {count(seen['folds'], 'fold')}",
        *data_lines(counts, seen["classes"], frequency),
        audit_line(seen["audit"]),
    ]
    if seen["plan_needed"]:
        covered = counts["series"] - counts["unplanned_series"]
        lines.append(
            f"Plan: the whole horizon for {covered:,} of {count(counts['series'], 'series')}"
        )
    return "\n".join(lines)


def runs_text(runs: list[dict[str, Any]]) -> str:
    rows = [
        [
            run["run_id"],
            f"{run['started']:%Y-%m-%d %H:%M}",
            run["origin"] or "",
            f"{run['outcome']} (live)" if run["live"] else run["outcome"],
            shown(json.loads(run["counts"] or "{}").get("series"), ","),
        ]
        for run in runs
    ]
    return table_text(["Run", "Started (UTC)", "Origin", "Outcome", "Series"], rows, left=4)


def scorecard_rows(rows: list[dict[str, Any]]) -> list[list[list[str]]]:
    """Tables by level and step, of the worst series and of overrides, each under its headers."""
    headers = ["Step", "WAPE", "Seasonal naive", "Bias", "Coverage"]
    by_level, worst = [["Level", *headers]], [["Most units missed", *headers]]
    overrides = [["Override", "WAPE", "Without it", "Verdict"]]
    for row in rows:
        if row["level"] == "override":
            errors = [shown(row[name], ".1%") for name in ("wape", "model_wape")]
            overrides.append([row["series"], *errors, _verdict(row)])
            continue
        cells = [row.get("series") or row["level"], str(row.get("step") or "all")]
        cells += [shown(row[name], ".1%") for name in ("wape", "naive_wape")]
        cells += [shown(row["bias"], "+.1%"), shown(row["coverage"], ".0%")]
        (worst if row["level"] == "worst" else by_level).append(cells)
    return [table for table in (by_level, worst, overrides) if len(table) > 1]


def _verdict(override: dict[str, Any]) -> str:
    if override["wape"] == override["model_wape"]:
        return "-"
    return "helped" if override["wape"] < override["model_wape"] else "hurt"


def scorecard_text(rows: list[dict[str, Any]]) -> str:
    tables = (table_text(headers, part) for headers, *part in scorecard_rows(rows))
    return "\n\n".join(tables) or "No published forecast has met its actuals yet."
