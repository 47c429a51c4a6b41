"""A Plotly figure of one series, for notebooks."""

from collections.abc import Mapping, Sequence
from typing import Any

_INK, _BLUE, _BAND = "#44505c", "#1769aa", "rgba(23,105,170,0.18)"


def band(quantiles: list[str]) -> dict[str, str]:
    """The columns of the likely range."""
    return {"low": quantiles[0], "high": quantiles[-1]} if len(quantiles) > 1 else {}


def forecast_chart(
    series: Mapping[str, Any], past: Sequence[Any], future: Sequence[Any]
) -> dict[str, Any]:
    line = {"type": "scatter", "mode": "lines" if len(future) > 1 else "markers", "x": future}
    sold = {"name": "Sales", "x": past, "y": series["history"], "mode": "lines"}
    traces = [sold | {"line": {"color": _INK, "width": 1.2}}]
    if "low" in series:
        edge = line | {"line": {"width": 0, "color": _BLUE}}
        traces.append(edge | {"name": "Low", "y": series["low"], "showlegend": False})
        filled = {"fill": "tonexty", "fillcolor": _BAND}
        traces.append(edge | filled | {"name": "Likely range", "y": series["high"]})
    traces.append(
        line | {"name": "Forecast", "y": series["mean"], "line": {"color": _BLUE, "width": 2}}
    )
    axis = {"automargin": True, "gridcolor": "#edf0f3"}
    layout = {
        "height": 300,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        "font": {"family": "system-ui, sans-serif", "color": _INK},
        "plot_bgcolor": "white",
        "hovermode": "x unified",
        "xaxis": axis | {"range": [past[-max(4 * len(future), 60) :][0], future[-1]]},
        "yaxis": axis | {"rangemode": "tozero"},
    }
    return {"data": traces, "layout": layout}
