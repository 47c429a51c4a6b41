"""The templates that the report and the explorer share, and the report as one offline page."""

import json
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from shelfcast.errors import InputError, amount, count
from shelfcast.output.past_runs import find_run
from shelfcast.output.store import Store, of_run
from shelfcast.report import drawing
from shelfcast.report.first_format import upgraded
from shelfcast.report.summary import headline, model_rows, scorecard_rows, shown
from shelfcast.report.verdict import verdict


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shown": shown, "amount": amount, "count": count}
    helpers = drawing.chart, drawing.stretches, verdict, headline, model_rows, scorecard_rows
    environment.globals |= {helper.__name__: helper for helper in helpers}
    return environment


def render(data: dict[str, Any]) -> str:
    anchors = {view["title"]: f"#series-{number}" for number, view in enumerate(data["views"])}
    return (
        templates()
        .get_template("report.html")
        .render(data=data, link=lambda each: anchors[each["title"]])
    )


def stored_data(store: Store, run_id: str) -> dict[str, Any]:
    table = store.find("report_data")
    rows = [] if table is None else of_run(table, run_id).collect()
    if not rows:
        raise InputError(f"Run {run_id} has no report.")
    data = json.loads(rows[0].data)
    return data if "views" in data else upgraded(data)


def stored_page(store: Store, run_id: str | None) -> str:
    return render(stored_data(store, find_run(store, run_id)["run_id"]))
