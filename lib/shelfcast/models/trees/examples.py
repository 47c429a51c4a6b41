"""Examples for trees: what was known at an origin, what is known ahead of a step, and the step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shelfcast.models.arrays import codes_in, latest_true, mean_known, ratio, signed_exp, signed_log
from shelfcast.models.base import Panel
from shelfcast.models.trees.recall import Recall
from shelfcast.models.trees.transforms import Chain, Transform

_MOST_CATEGORIES = 250
_STEPS_PER_TARGET = 4


class Cells(NamedTuple):
    series: np.ndarray
    origin: np.ndarray
    step: np.ndarray

    @property
    def target(self) -> np.ndarray:
        return self.origin + self.step


@dataclass(frozen=True)
class Examples:
    columns: dict[str, np.ndarray]
    chain: Chain
    size: np.ndarray
    """Each example's recent level, as a positive number."""

    def matrix(self) -> np.ndarray:
        matrix = np.empty((len(self.columns), len(self.size)), np.float32)
        for row, values in zip(matrix, self.columns.values(), strict=True):
            row[:] = values
        return matrix.T


def training_cells(panel: Panel, steps: int, budget: int) -> Cells:
    """Up to `budget` known targets, each with a step whose origin has seen a sale."""
    first_sale = np.where(panel.known & (panel.y != 0), np.arange(panel.length), panel.length)
    reach = np.minimum(np.arange(panel.length) - first_sale.min(axis=1)[:, None], steps)
    series, target = np.nonzero((panel.known | panel.hidden) & (reach > 0))
    choices = reach[series, target]
    total = int(choices.sum())
    # A stride through all (target, step) pairs spreads the budget over every target.
    random = np.random.default_rng(panel.task.config.seed)
    count = min(total, budget, _STEPS_PER_TARGET * len(series))
    picked = ((np.arange(count) + random.random(count)) * (total / max(count, 1))).astype(np.int64)
    ends = np.cumsum(choices)
    cell = np.searchsorted(ends, picked, "right")
    step = ends[cell] - picked
    series, target = series[cell], target[cell]
    # Only from inside a stock-out are its zeros targets: they teach how long a silence lasts.
    kept = ~panel.hidden[series, target] | panel.hidden[series, target - step]
    return Cells(series[kept], (target - step)[kept], step[kept])


def future_cells(panel: Panel, steps: np.ndarray) -> Cells:
    series = np.repeat(np.arange(len(panel)), len(steps))
    return Cells(series, np.full(len(series), panel.length - 1), np.tile(steps, len(panel)))


class Vocabulary(NamedTuple):
    """What a model was trained to see."""

    words: dict[str, np.ndarray]
    calendar: list[str]

    @classmethod
    def of(cls, sample: Panel) -> "Vocabulary":
        """Trees memorise single periods, given a field that never repeats or seldom has."""
        unfit = {"year", "elapsed"}
        longest = sample.task.seasons[-1]
        if longest > 24 and sample.length < 3 * longest:
            unfit |= {"week", "iso_week", "year_phase", f"phase_{longest}"}
        return cls(_words(sample), [name for name in sample.calendar if name not in unfit])


def _words(sample: Panel) -> dict[str, np.ndarray]:
    """The values of each categorical feature: keys, attributes, and known columns of text."""
    groups = {name: values for name, (values, _) in sample.layers().items() if name}
    # A key with too many values to list would only be memorised.
    listed = {name: values for name, values in groups.items() if len(values) <= _MOST_CATEGORIES}
    return listed | {name: sample.words(name, _MOST_CATEGORIES) for name in sample.task.text}


def ahead(panel: Panel, cells: Cells, vocabulary: Vocabulary) -> dict[str, np.ndarray]:
    """What belongs to the series, or to the period being forecast."""
    series, target, calendar = cells.series, cells.target, panel.calendar
    columns = {name: values[series, target] for name, values in panel.ahead.items()}
    columns |= {name: calendar[name].to_numpy()[target] for name in vocabulary.calendar}
    for name, words in vocabulary.words.items():
        if name in panel.groups:
            code = codes_in(words, panel.groups[name])[series]
        else:
            code = codes_in(words, columns[name])
        columns[name] = np.where(code < 0, np.nan, code)
    return columns


def direct(
    panel: Panel, cells: Cells, steps: Sequence[Transform], vocabulary: Vocabulary
) -> Examples:
    cells = _from_last_known(panel, cells)
    spec, (series, origin, step) = panel.task.spec, cells
    recall = Recall(panel, series, origin)
    now = {name: recall(name) for name in recall.values}
    overall, latest = now.pop("mean_all"), now.pop("latest")
    level = now[f"mean_{spec.level_window}"]
    level = np.where(np.isnan(level), overall, level)
    log_level = now[f"log_mean_{spec.level_window}"]
    log_level = np.where(np.isnan(log_level), signed_log(overall), log_level)
    size = 0.9 * np.abs(level) + 0.1 * np.abs(overall)
    deviations = [name for name in now if name.startswith("deviation")]
    for name in deviations:  # A series that hovers around zero is as large as its swings.
        size = np.where(panel.signed[series], np.fmax(size, now[name]), size)
    chain = Chain(steps, latest, level, log_level, size)

    amounts = {"latest": latest, "mean_all": overall}
    for name in list(now):
        if name.startswith("log_mean"):
            amounts[name] = signed_exp(now.pop(name))
        elif name == "y" or name.startswith(("lag_", "mean_", "season_mean")):
            amounts[name] = now.pop(name)
    for cycle in spec.cycles:
        same = cells.target - cycle * -(-step // cycle)  # The latest period of the target's phase.
        amounts[f"season_{cycle}"] = recall("y", same)
        amounts[f"season_mean_{cycle}"] = recall(f"season_mean_{cycle}", same)
    columns = {name: chain.apply(values) for name, values in amounts.items()}
    columns |= now | {name: ratio(now[name], size) for name in deviations}
    columns |= _seasonal_moves(recall, cells) | ahead(panel, cells, vocabulary)
    for price in panel.task.config.input.prices:
        for name in [name for name in now if name.startswith(f"{price}_mean")]:
            columns[name] = ratio(columns[price], now[name])
    columns |= {"step": step, "level": signed_log(level)}
    return Examples(dict(sorted(columns.items())), chain, size)


def _from_last_known(panel: Panel, cells: Cells) -> Cells:
    """An origin in an unknown stretch moves back to its start, and the step grows to match.

    Trees would otherwise read the blank features, and the wait since a sale, as no demand.
    """
    origin = latest_true(panel.known | panel.hidden)[cells.series, cells.origin]
    return Cells(cells.series, origin, cells.target - origin)


def _seasonal_moves(recall: Recall, cells: Cells) -> dict[str, np.ndarray]:
    """How demand moved from the origin to the target, one long season ago."""
    spec = recall.panel.task.spec
    short = spec.windows[0]
    moves = {}
    for cycle in (cycle for cycle in spec.cycles if cycle > 2 * short):
        back = cycle * -(-cells.step // cycle)
        around = np.minimum(cells.target - back + short // 2, cells.origin)
        then = recall(f"log_mean_{short}", around)
        before = recall(f"log_mean_{spec.level_window}", cells.origin - back)
        moves[f"season_move_{cycle}"] = then - before
    return moves


def recursive(
    panel: Panel,
    cells: Cells,
    window: np.ndarray,
    steps: Sequence[Transform],
    vocabulary: Vocabulary,
) -> Examples:
    """Examples from a raw window (example, lag), oldest first, with one lag to spare."""
    size = mean_known(np.abs(window))
    chain = Chain(steps, window[:, -1], mean_known(window), mean_known(signed_log(window)), size)
    values = chain.apply(window.T)
    values = np.diff(values, axis=0) if "difference" in steps else values[1:]
    lags = {f"lag_{lag}": column for lag, column in enumerate(values[::-1], 1)}
    return Examples(lags | ahead(panel, cells, vocabulary), chain, size)


def raw_windows(panel: Panel, cells: Cells, lags: int) -> np.ndarray:
    """The values up to each origin, with the latest known value standing for an unknown one."""
    recall = Recall(panel, cells.series, cells.origin)
    return np.column_stack([recall("latest", cells.origin + lag) for lag in range(-lags, 1)]) * 1.0
