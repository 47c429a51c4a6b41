"""The explorer's pages. All that a page shows is in its address, and links are relative."""

from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, redirect, request
from werkzeug import Response

from shelfcast.errors import InputError
from shelfcast.explorer.catalogue import Entry, entry
from shelfcast.explorer.live import LiveRun, Watcher
from shelfcast.explorer.trial import trial
from shelfcast.output.past_runs import list_runs
from shelfcast.questions.selection import Selection
from shelfcast.report.page import stored_page, templates
from shelfcast.session.arrow import to_arrow


def pages(watcher: Watcher) -> Blueprint:
    blueprint = Blueprint("pages", __name__)

    @blueprint.get("/")
    def home() -> str | Response:
        runs = list_runs(watcher.store)
        if not any(run["live"] for run in runs):
            return redirect(_latest_report(runs))
        live, latest = watcher.live(), runs[0]
        later = latest if latest["outcome"] in ("refused", "failed", "killed") else None
        everything = Selection(live.run.config.input, {})
        return _page("home", data=live.data, later=later, breakdown=_breakdown(live, everything))

    @blueprint.get("/view")
    def view() -> str:
        live, given = watcher.live(), watcher.live().run.config.input
        named = {
            name: request.args[name]
            for name in given.group_columns.values()
            if name in request.args
        }
        return _view(live, Selection.of(given, [], named))

    @blueprint.get("/search")
    def search() -> str | Response:
        query = request.args.get("q", "")
        totals, series, matches = watcher.live().catalogue.search(query)
        if matches == 1:
            return redirect(_address(series[0]))
        return _page("search", query=query, totals=totals, series=series, matches=matches)

    @blueprint.get("/models")
    def models() -> str:
        return _page("models", data=watcher.live().data)

    @blueprint.get("/runs")
    def runs() -> str:
        table = watcher.store.find("report_data")
        reported = [] if table is None else to_arrow(table.select("run_id"))["run_id"].to_pylist()
        return _page("runs", runs=list_runs(watcher.store), reported=reported)

    @blueprint.get("/report")
    def report() -> str:
        return stored_page(watcher.store, request.args.get("run"))

    @blueprint.errorhandler(InputError)
    def refused(error: InputError) -> tuple[str, int]:
        return _page("error", message=str(error)), 404

    return blueprint


def _page(template: str, **values: Any) -> str:
    return templates().get_template(f"{template}.html").render(link=_address, **values)


def _address(each: Entry, **more: Any) -> str:
    return f"view?{urlencode(each['where'] | more)}"


def _latest_report(runs: list[dict[str, Any]]) -> str:
    """While no run is live, the report of one that was refused says why."""
    whole = [run["run_id"] for run in runs if run["outcome"] in ("refused", "backtested")]
    return f"report?{urlencode({'run': whole[0]})}" if whole else "runs"


def _view(live: LiveRun, selection: Selection) -> str:
    rows, whole = live.catalogue.within(selection), "_whole" in request.args
    if rows.empty:
        raise InputError(f"The live run has no {selection.title}.")
    fixed = dict(selection.values)
    if len(rows) == 1:
        fixed = {name: rows[name].iloc[0] for name in selection.given.group_columns}
        selection = live.catalogue.keys_of(fixed)
        view = live.series(int(rows["series"].iloc[0]), whole)
    else:
        view = live.total(selection, whole)
    wider = [Selection(selection.given, {name: value}) for name, value in fixed.items()]
    wider = [Selection(selection.given, {}), *(each for each in wider if each != selection)]
    return _page(
        "view",
        data=live.data,
        view=view,
        wider=list(map(entry, wider)),
        whole=_address(view, _whole=1),
        trial=trial(live, selection, request.args),
        breakdown=_breakdown(live, selection),
    )


def _breakdown(live: LiveRun, selection: Selection) -> dict[str, Any] | None:
    """By any key or attribute that differs within the selection. The coarsest comes first."""
    rows, names = live.catalogue.within(selection), selection.given.group_columns
    sizes = {ours: rows[ours].nunique() for ours in names}
    choices = {
        names[ours]: ours for ours in sorted(sizes, key=sizes.__getitem__) if sizes[ours] > 1
    }
    if not choices:
        return None
    by = request.args.get("_by", "")
    by, page = (
        by if by in choices else next(iter(choices)),
        max(request.args.get("_page", 0, int), 0),
    )
    groups, more = live.catalogue.groups(selection, choices[by], page)
    return {
        "by": by,
        "groups": groups,
        "choices": {name: _address(entry(selection), _by=name) for name in choices},
        "next": more and _address(entry(selection), _by=by, _page=page + 1),
    }
