"""The `report_data` that version 0.1.0 stored, in the form that pages are drawn from."""

from typing import Any

from shelfcast.report.views import View


def upgraded(data: dict[str, Any]) -> dict[str, Any]:
    series = [_view(each, data, each["name"]) for each in data["series"]]
    totals = [_view(each, data, f"{each['level']} {each['name']}") for each in data["totals"]]
    return data | {
        "total": totals[0] if totals else series[0],
        "views": series + totals[1:],
        "largest": len(series) + len(totals[1:]),
        "attention": None,
        "priced": False,
        "total_errors": None,
        "previous_error": None,
    }


def _view(old: dict[str, Any], data: dict[str, Any], title: str) -> View:
    past = len(old["history"])
    lines: dict[str, Any] = {
        name: [None] * past + old[name] for name in ("mean", "low", "high") if name in old
    }
    lines["sales"] = old["history"] + [None] * len(data["future"])
    return {
        "title": title,
        "times": data["past"][-past:] + data["future"],
        "past": past,
        "lines": lines,
        "facts": [f"Models: {old['models']}."] if "models" in old else [],
        "sentences": [],
        "parts": {},
        "strips": {},
        "tables": {},
        "attributes": {},
    }
