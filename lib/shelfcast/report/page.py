"""From a run's record and gathered data to one HTML page that needs no network."""

import json
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from shelfcast.errors import InputError
from shelfcast.output.past_runs import find_run
from shelfcast.output.store import Store, of_run
from shelfcast.report import charts
from shelfcast.report.summary import headline, model_rows, scorecard_rows, shown

_LISTS = {"largest": "Largest", "worst": "Worst in the backtest", "changed": "Most changed"}


def render(data: dict[str, Any]) -> str:
    summary = data["summary"]
    extras = {"Demand classes": charts.class_map(data["map"])} if data["map"] else {}
    for model, shares in data["importances"].items():
        extras[f"What {model} leans on"] = charts.importance_chart(shares)
    extras |= charts.shape_charts(data["past"], data["overall"])
    figures = {
        "totals": [_chart(each, data) for each in data["totals"]],
        "series": [_chart(each, data) for each in data["series"]],
        "extras": list(extras.values()),
    }
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    templates.filters |= {"shown": shown, "amount": _amount}
    return templates.get_template("page.html").render(
        **data,
        headline=headline(summary),
        best=summary["models"][-1],
        model_rows=model_rows(summary),
        scorecard_tables=scorecard_rows(data["scorecard"]),
        list_titles=_LISTS,
        extra_titles=list(extras),
        figures=figures,
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    )


def _chart(series: dict[str, Any], data: dict[str, Any]) -> charts.Figure:
    """Lines name their dates, which the page holds only once."""
    figure = charts.forecast_chart(series, data["past"], data["future"])
    for trace in figure["data"]:
        if trace["x"] is data["future"]:
            trace["x"] = "future"
    figure["data"][0]["x"] = "past"
    return figure


def _amount(value: float | None) -> str:
    return shown(value, ",.0f" if abs(value or 0) >= 100 else ".3g")


def stored_page(store: Store, run_id: str | None) -> str:
    run, table = find_run(store, run_id), store.find("report_data")
    rows = [] if table is None else of_run(table, run["run_id"]).collect()
    if not rows:
        raise InputError(f"Run {run['run_id']} has no report.")
    return render(json.loads(rows[0].data))
