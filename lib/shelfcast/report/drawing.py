"""Where a view's lines and labels lie on its chart. Positions are percents of the plot's size."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from shelfcast.report.views import View

_MOST_HOVERS = 450
_TICKS = 4


@dataclass(frozen=True)
class Chart:
    paths: dict[str, str]
    """SVG paths by line, with `range` for the band."""
    values: list[tuple[float, str]]
    """The ticks of each axis."""
    times: list[tuple[float, str]]
    origin: float
    hovers: list[tuple[float, float, int]]
    """The left edge, the width and the position of each period."""


def chart(view: View, names: list[str], from_zero: bool = True) -> Chart:
    lines = {name: np.array(view["lines"][name], float) for name in names if name in view["lines"]}
    count, everything = len(view["times"]), np.concatenate([*lines.values(), [np.nan]])
    low, high = np.fmin.reduce(everything), np.fmax.reduce(everything)
    ticks = _ticks(
        *((min(low, 0), max(high, 0)) if from_zero else (low, high)),
        2 * _TICKS if from_zero else _TICKS,
    )

    def height(values: np.ndarray) -> np.ndarray:
        return 100 * (ticks[-1] - values) / (ticks[-1] - ticks[0])

    across = 100 * (np.arange(count) + 0.5) / count
    paths = {name: _path(across, height(values), 30 / count) for name, values in lines.items()}
    if "low" in paths and "high" in paths:
        edge = ~np.isnan(lines["low"])
        left, right = across[edge][0] - 50 / count, across[edge][-1] + 50 / count
        along = np.r_[left, across[edge], right]
        lower, upper = (np.pad(height(lines[name][edge]), 1, "edge") for name in ("low", "high"))
        paths["range"] = _path(np.r_[along, along[::-1]], np.r_[lower, upper[::-1]], 0) + "Z"
    labelled = np.unique(np.linspace(0, count - 1, 2 * _TICKS + 1)[1::2].round().astype(int))
    hovers = [(100 * i / count, 100 / count, i) for i in range(count)]
    return Chart(
        paths={name: path for name, path in paths.items() if name not in ("low", "high")},
        values=list(zip(height(ticks).tolist(), map(_short, ticks), strict=True)),
        times=[(float(across[i]), view["times"][i].replace("T", " ")) for i in labelled],
        origin=100 * view["past"] / count,
        hovers=hovers if count <= _MOST_HOVERS else [],
    )


def stretches(periods: list[int], count: int) -> list[tuple[float, float]]:
    """The left edge and the width of each run of consecutive periods."""
    runs = [list(run) for _, run in groupby(enumerate(periods), lambda pair: pair[1] - pair[0])]
    return [(100 * run[0][1] / count, 100 * len(run) / count) for run in runs]


def _ticks(low: float, high: float, most: int) -> np.ndarray:
    """Round numbers that span both."""
    if not high > low:
        low, high = (0.9 * low, 1.1 * high) if high > 0 else (0, 1)
    power = 10 ** np.floor(np.log10((high - low) / most))
    step = next(
        power * each for each in (1, 2, 5, 10, 20) if power * each * (most - 1) >= high - low
    )
    return np.arange(np.floor(low / step + 1e-6), np.ceil(high / step - 1e-6) + 1) * step


def _short(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"


def _path(across: np.ndarray, down: np.ndarray, dash: float) -> str:
    """A line that breaks at unknown values. A value between two unknown ones is a short dash."""
    pieces = []
    for unknown, run in groupby(zip(across, down, strict=True), lambda point: np.isnan(point[1])):
        points = list(run)
        if len(points) == 1:
            points = [(points[0][0] + side * dash, points[0][1]) for side in (-1, 1)]
        if not unknown:
            pieces.append("M" + " ".join(f"{x:.2f},{y:.1f}" for x, y in points))
    return "".join(pieces)
