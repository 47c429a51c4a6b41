"""Plotly figures as plain dicts, for the page and for notebooks."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd

from shelfcast.combine.classes import ADI_CUT, CV2_CUT

Figure = dict[str, Any]

_INK, _BLUE, _BAND = "#44505c", "#1769aa", "rgba(23,105,170,0.18)"
_COLOURS = [_BLUE, "#e07b00", "#2e8b57", "#b23a48", "#7b5ea7", "#8a8f98"]


def _figure(traces: list[dict[str, Any]], height: int = 300, **layout: Any) -> Figure:
    for axis in ("xaxis", "yaxis"):
        layout[axis] = {"automargin": True, "gridcolor": "#edf0f3"} | layout.get(axis, {})
    shared = {
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        "font": {"family": "system-ui, sans-serif", "color": _INK},
        "colorway": _COLOURS,
        "plot_bgcolor": "white",
    }
    return {"data": traces, "layout": shared | layout}


def band(quantiles: list[str]) -> dict[str, str]:
    return {"low": quantiles[0], "high": quantiles[-1]} if len(quantiles) > 1 else {}


def forecast_chart(series: Mapping[str, Any], past: Sequence[Any], future: Sequence[Any]) -> Figure:
    """`promoted` and `unknown`, if given, count periods from the first of the future."""
    history, mean = series["history"], series["mean"]
    past = past[len(past) - len(history) :]
    line = {"type": "scatter", "mode": "lines" if len(future) > 1 else "markers", "x": future}
    traces = [
        {
            "name": "Sales",
            "x": past,
            "y": history,
            "mode": "lines",
            "line": {"color": _INK, "width": 1.2},
        }
    ]
    if "low" in series:
        edge = line | {"line": {"width": 0, "color": _BLUE}}
        traces.append(edge | {"name": "Low", "y": series["low"], "showlegend": False})
        traces.append(
            edge
            | {"name": "Likely range", "y": series["high"], "fill": "tonexty", "fillcolor": _BAND}
        )
    traces.append(line | {"name": "Forecast", "y": mean, "line": {"color": _BLUE, "width": 2}})
    times, values = [*past, *future], [*history, *mean]
    for key, name, colour, symbol in [
        ("promoted", "Promotion", _COLOURS[1], "circle"),
        ("unknown", "Out of stock or unknown", _COLOURS[3], "x"),
    ]:
        if spots := [len(past) + back for back in series.get(key, ()) if back >= -len(past)]:
            points = {"x": [times[i] for i in spots], "y": [values[i] or 0 for i in spots]}
            marker = {"color": colour, "size": 5, "symbol": symbol}
            traces.append(points | {"name": name, "mode": "markers", "marker": marker})
    shown = {"range": [past[-max(4 * len(future), 60) :][0], future[-1]]}
    return _figure(traces, xaxis=shown, yaxis={"rangemode": "tozero"}, hovermode="x unified")


def class_map(spots: Mapping[str, list[list[float]]]) -> Figure:
    marker = {"size": 6, "opacity": 0.6}
    traces = [
        {"name": name.replace("_", " "), "x": adi, "y": cv2, "mode": "markers", "marker": marker}
        for name, (adi, cv2) in spots.items()
    ]
    cut = {"type": "line", "line": {"dash": "dot", "width": 1, "color": _INK}}
    return _figure(
        traces,
        xaxis={"title": {"text": "Periods per sale (ADI)"}, "type": "log"},
        yaxis={"title": {"text": "Variation in size (CV²)"}},
        shapes=[
            cut | {"x0": ADI_CUT, "x1": ADI_CUT, "y0": 0, "y1": 1, "yref": "paper"},
            cut | {"y0": CV2_CUT, "y1": CV2_CUT, "x0": 0, "x1": 1, "xref": "paper"},
        ],
    )


def importance_chart(shares: Mapping[str, float]) -> Figure:
    names = sorted(shares, key=shares.__getitem__)[-12:]
    bars = {"type": "bar", "orientation": "h", "x": [shares[name] for name in names]}
    labels = [escape(name, quote=False) for name in names]
    return _figure([bars | {"y": labels}], xaxis={"tickformat": ".0%"}, yaxis={"type": "category"})


def shape_charts(past: Sequence[str], sales: Sequence[float | None]) -> dict[str, Figure]:
    """Each year's sales by weekday and by month, against that year's mean."""
    if "-" not in past[0][1:]:
        return {}
    dates = pd.DatetimeIndex(past)
    known, charts = pd.Series(sales, dates, float).dropna(), {}
    daily = len(dates) > 1 and (dates[1] - dates[0]).days < 5
    shapes = [("Weekday", "weekday", "%a")] if daily else []
    shapes.append(("Yearly", "month", "%b"))
    for title, field, form in shapes:
        names = dict(sorted(zip(getattr(dates, field), dates.strftime(form), strict=True)))
        traces = []
        for year, own in list(known.groupby(known.index.year))[-6:]:
            means = own.groupby(getattr(own.index, field)).mean()
            if len(means) > 1 and means.mean() > 0:
                points = {
                    "x": [names[i] for i in means.index],
                    "y": (means / means.mean()).round(3).tolist(),
                }
                traces.append(points | {"name": str(year), "mode": "lines+markers"})
        if traces:
            order = {"categoryarray": list(names.values())}
            charts[f"{title} shape, by year"] = _figure(
                traces, xaxis=order, yaxis={"tickformat": ".0%"}, showlegend=True
            )
    return charts
