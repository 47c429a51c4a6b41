"""Examples for trees: what was known at an origin, what is known ahead of a step, and the step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shelfcast.features import spec
from shelfcast.features.spec import LOG_SALES, SALES, Feature
from shelfcast.models.arrays import codes_in, latest_true, mean_known, ratio, signed_exp, signed_log
from shelfcast.models.base import Panel
from shelfcast.models.trees.lookup import Lookup, values_at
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
    series, target = np.nonzero((panel.known | panel.interrupted) & (reach > 0))
    choices = reach[series, target]
    total = int(choices.sum())
    # A stride through all (target, step) pairs spreads the budget over every target.
    random = np.random.default_rng(panel.task.seed)
    count = min(total, budget, _STEPS_PER_TARGET * len(series))
    picked = ((np.arange(count) + random.random(count)) * (total / max(count, 1))).astype(np.int64)
    ends = np.cumsum(choices)
    cell = np.searchsorted(ends, picked, "right")
    step = ends[cell] - picked
    series, target = series[cell], target[cell]
    # Only from inside a stock-out are its zeros targets: they teach how long a silence lasts.
    kept = panel.known[series, target] | panel.interrupted[series, target - step]
    return Cells(series[kept], (target - step)[kept], step[kept])


def future_cells(panel: Panel, steps: np.ndarray) -> Cells:
    series = np.repeat(np.arange(len(panel)), len(steps))
    return Cells(series, np.full(len(series), panel.length - 1), np.tile(steps, len(panel)))


@dataclass(frozen=True)
class Vocabulary:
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
    columns["event_lift"] = panel.lift()[series, target]
    # An event that the fit knew may since have left the calendar.
    fields = calendar.reindex(columns=vocabulary.calendar, fill_value=0)
    columns |= {name: fields[name].to_numpy()[target] for name in fields}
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
    """Examples from the history features at each origin."""
    cells = _from_last_known(panel, cells)
    lookup = Lookup(panel, cells.series, cells.origin)
    at_origin = {feature: lookup.feature(feature) for feature in panel.task.features.at_origin}
    level, log_level, size = _levels(panel, cells, at_origin)
    chain = Chain(steps, at_origin[spec.LATEST], level, log_level, size)

    columns = ahead(panel, cells, vocabulary) | _seasonal_moves(lookup, cells)
    columns |= {"step": cells.step, "level": signed_log(level)}
    # Amounts of demand are transformed as the target is.
    for name, amount in _earlier_sales(lookup, cells).items():
        columns[name] = chain.apply(amount)
    for feature, values in at_origin.items():
        if feature.statistic == "deviation":
            values = ratio(values, size)
        elif feature.of == LOG_SALES:
            values = chain.apply(signed_exp(values))
        elif feature.of == SALES and feature.statistic != "since_sale":
            values = chain.apply(values)
        elif feature.of in panel.task.prices:
            values = ratio(columns[feature.of], values)
        columns[feature.name] = values
    return Examples(dict(sorted(columns.items())), chain, size)


def _levels(
    panel: Panel, cells: Cells, at_origin: dict[Feature, np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each example's recent level, the same in logarithms, and its size as a positive number."""
    width, overall = panel.task.features.level_window, at_origin[spec.OVERALL_MEAN]
    level = at_origin[spec.moving_mean(width)]
    level = np.where(np.isnan(level), overall, level)
    log_level = at_origin[spec.moving_log_mean(width)]
    log_level = np.where(np.isnan(log_level), signed_log(overall), log_level)
    size = 0.9 * np.abs(level) + 0.1 * np.abs(overall)
    for feature, values in at_origin.items():
        if feature.statistic == "deviation":  # A series around zero is as large as its swings.
            size = np.where(panel.signed[cells.series], np.fmax(size, values), size)
    return level, log_level, size


def _earlier_sales(lookup: Lookup, cells: Cells) -> dict[str, np.ndarray]:
    """Sales at the origin, and at the target's place in earlier seasons."""
    amounts = {"y": lookup.sales(cells.origin)}
    for cycle in lookup.panel.task.spans.cycles:
        same = cells.target - _whole_cycles(cells.step, cycle)
        mean = spec.season_mean(cycle)
        amounts[f"season_{cycle}"] = lookup.sales(same)
        amounts[mean.name] = lookup.sales(same, mean.lags)
    return amounts


def _whole_cycles(steps: np.ndarray, cycle: int) -> np.ndarray:
    """The steps, rounded up to whole cycles."""
    return cycle * np.ceil(steps / cycle).astype(int)


def _from_last_known(panel: Panel, cells: Cells) -> Cells:
    """An origin in an unknown stretch moves back to its start, and the step grows to match.

    Trees would otherwise read the blank features, and the wait since a sale, as no demand.
    """
    origin = latest_true(panel.known | panel.hidden)[cells.series, cells.origin]
    return Cells(cells.series, origin, cells.target - origin)


def _seasonal_moves(lookup: Lookup, cells: Cells) -> dict[str, np.ndarray]:
    """How demand moved from the origin to the target, one long season ago."""
    features = lookup.panel.task.features
    short, moves = features.windows[0], {}
    for cycle in features.cycles:
        if cycle > 2 * short:
            back = _whole_cycles(cells.step, cycle)
            around_target = np.minimum(cells.target - back + short // 2, cells.origin)
            then = lookup.log_level(around_target, short)
            before = lookup.log_level(cells.origin - back, features.level_window)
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
    latest = np.take_along_axis(panel.y, latest_true(panel.known), axis=1)
    periods = cells.origin[:, None] + np.arange(-lags, 1)
    window = values_at(latest, cells.series[:, None], periods)
    # At an origin inside a stock-out its end is not yet known, so there the zeros stay.
    inside = panel.interrupted[cells.series, cells.origin][:, None]
    return np.where(inside & panel.hidden[cells.series[:, None], periods.clip(0)], 0, window)
