"""Seasonal factors shared between series, times a smoothed level for each.

Factors are estimated for all series together, then for each group, then for each series. Every
layer is shrunk toward the one above by how well it repeats between alternate cycles, so a short or
sparse series borrows the season that it cannot learn alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from shelfcast.models.arrays import centred_mean, mean_known, ratio, sum_by
from shelfcast.models.base import Forecast, Model, Panel, Predictor
from shelfcast.models.smoothing import smooth

_FEWEST_FOR_GROWTH = 20
_LEVEL_FORMS = [
    (error, trend, "none")
    for error in ("multiplicative", "additive")
    for trend in ("none", "damped")
]


class _Cycle(NamedTuple):
    """Each period's phase in a cycle, and whether it lies in an odd or an even turn of it."""

    phase: np.ndarray
    turn: np.ndarray


class Factors(Model):
    """Weekday, time-of-year and event factors shared between series, times each one's level."""

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        return {"negative values": panel.signed}

    def fit(self, sample: Panel) -> Predictor:
        events = list(sample.calendar.filter(like="event_"))
        cycles, y = _cycles(sample, events), sample.y.clip(0)
        # Halfway between counting every series alike and every unit alike.
        weight = ratio(np.ones(1), np.sqrt(mean_known(y)), 0.0)[:, None]
        groups, layers = sample.layers(), {}
        shape = np.ones((len(y), len(sample.calendar)))
        # All series go twice, the first time only to find a level that is free of the season.
        for name, (values, member) in [("", groups[""]), *groups.items()]:
            level = _level(y, shape, sample)
            shape = shape if name else np.ones_like(shape)
            expected = level * shape[:, : sample.length]
            sold, due = (sum_by(member, np.nan_to_num(each) * weight) for each in (y, expected))
            factors, _ = _fit_layer(sold, due, cycles)
            layers[name] = Layer(values, [table.astype(np.float32) for table in factors])
            shape = shape * _by_period(factors, cycles, member)
        _, variances = _own_layer(y, shape, sample, cycles)
        return FittedFactors(layers, variances, _growth(y, shape, weight, sample), events)


@dataclass(frozen=True)
class Layer:
    values: np.ndarray
    """The codes of a key's or an attribute's values."""
    factors: list[np.ndarray]
    """For each cycle: (value, phase)."""


@dataclass(frozen=True)
class FittedFactors:
    layers: dict[str, Layer]
    variances: list[float]
    """For each cycle: how much single series truly differ from their groups."""
    growth: np.ndarray
    """How all series rose and fell together, by period, and its forecast."""
    events: list[str]

    def predict(self, panel: Panel) -> Forecast:
        y, length, end = panel.y.clip(0), panel.length, len(panel.calendar)
        cycles = _cycles(panel, self.events)
        shape = np.ones((len(y), end))
        for name, layer in self.layers.items():
            member = panel.members(name, layer.values)
            shape *= np.where(member[:, None] >= 0, _by_period(layer.factors, cycles, member), 1)
        own, _ = _own_layer(y, shape, panel, cycles, self.variances)
        shape *= _by_period(own, cycles, np.arange(len(y)))
        # Past the fit's horizon the growth stays level, and each series' own level takes over.
        growth = self.growth.take(np.arange(end), mode="clip")
        adjusted = ratio(_adjusted(y, shape[:, :length]), growth[:length])
        adjusted = np.where(np.isnan(adjusted).all(axis=1)[:, None], y, adjusted)
        level = smooth(adjusted, _LEVEL_FORMS, 1, panel.horizon, rough=True)
        assert level.spread is not None
        future = (shape * growth)[:, length:]
        return Forecast(level.mean * future, spread=level.spread * future)


def _by_period(factors: list[np.ndarray], cycles: list[_Cycle], rows: np.ndarray) -> np.ndarray:
    """The product of the cycles' factors, as (row, period). A phase that was never seen has 1."""
    product = np.ones((len(rows), 1))
    for table, cycle in zip(factors, cycles, strict=True):
        with_unseen = np.column_stack([table[rows], np.ones(len(rows))])
        product = product * with_unseen.take(cycle.phase, axis=1, mode="clip")
    return product


def _growth(y: np.ndarray, shape: np.ndarray, weight: np.ndarray, sample: Panel) -> np.ndarray:
    """An index of all series against their own means, where there are enough to make it steady."""
    adjusted = _adjusted(y, shape[:, : sample.length]) * weight
    usual = np.where(np.isnan(adjusted), np.nan, mean_known(adjusted)[:, None])
    index = ratio(np.nansum(adjusted, axis=0), np.nansum(usual, axis=0))
    if len(y) < _FEWEST_FOR_GROWTH or not (index > 0.1).any():
        return np.ones(shape.shape[1])
    index = np.where(index > 0.1, index, np.nan)
    future = smooth(index[None], _LEVEL_FORMS, 1, sample.horizon).mean[0]
    return np.concatenate([index, future.clip(0)])


def _cycles(panel: Panel, events: list[str]) -> list[_Cycle]:
    """The cycles of this calendar, in the order in which they are fitted."""
    calendar = panel.calendar
    elapsed = calendar["elapsed"].to_numpy()
    first = panel.task.seasons[0]
    dated = "month" in calendar or "quarter" in calendar
    # Calendar fields stand in for the year, since it is not made of whole weeks.
    lengths = [m for m in panel.task.spans.cycles if not (dated and m == panel.task.spans.year)]
    cycles = [_Cycle(elapsed % m, elapsed // m) for m in lengths]
    if not dated:  # A long season of numbered periods is first taken in coarse steps.
        cycles[:0] = [_Cycle(elapsed % m // 4, elapsed // m) for m in lengths if m == first > 24]
    else:
        year = calendar["year"].to_numpy()
        fields = ["month" if "month" in calendar else "quarter", "week"]
        cycles += [_Cycle(calendar[name].to_numpy(), year) for name in fields if name in calendar]
        if "day" in calendar:
            month, day = calendar["month"].to_numpy(), calendar["day"].to_numpy()
            cycles += [_Cycle(day, month + year), _Cycle(month * 32 + day, year)]
        if events:
            counts = calendar.reindex(columns=events, fill_value=0)
            cycles.insert(0, _Cycle(_event_kinds(counts), year))
    return cycles


def _event_kinds(events: pd.DataFrame) -> np.ndarray:
    held = events.to_numpy() > 0
    return np.where(held.any(axis=1), held.argmax(axis=1) + 1, 0)


def _adjusted(y: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Demand without its season. A period when next to nothing can sell says nothing."""
    return np.where(shape > 0.1, y / shape.clip(0.1), np.nan)


def _level(y: np.ndarray, shape: np.ndarray, panel: Panel) -> np.ndarray:
    """Each series' level around each known period, over the longest season that fits."""
    width = max([3, *(season for season in panel.task.seasons if season < panel.length / 1.2)])
    expected = np.where(panel.known, shape[:, : panel.length], np.nan)
    level = ratio(centred_mean(y, width), centred_mean(expected, width))
    return np.where(panel.known, level, np.nan)


def _own_layer(
    y: np.ndarray,
    shape: np.ndarray,
    panel: Panel,
    cycles: list[_Cycle],
    variances: list[float] | None = None,
) -> tuple[list[np.ndarray], list[float]]:
    expected = _level(y, shape, panel) * shape[:, : panel.length]
    return _fit_layer(np.nan_to_num(y), np.nan_to_num(expected), cycles, variances)


def _fit_layer(
    actual: np.ndarray,
    expected: np.ndarray,
    cycles: list[_Cycle],
    variances: list[float] | None = None,
) -> tuple[list[np.ndarray], list[float]]:
    """For each cycle in turn: factors (unit, phase) that take `expected` toward `actual`."""
    length = actual.shape[1]
    factors, found = [], []
    for i, cycle in enumerate(cycles):
        phases = int(cycle.phase.max()) + 1
        cell = (cycle.turn % 2 * phases + cycle.phase)[:length]
        sold, due = (_sum_cells(values, cell, phases) for values in (actual, expected))
        factor, variance = _shrunk(sold, due, None if variances is None else variances[i])
        expected = expected * factor[:, cycle.phase[:length]]
        factors.append(factor)
        found.append(variance)
    return factors, found


def _sum_cells(values: np.ndarray, cell: np.ndarray, phases: int) -> np.ndarray:
    """Sums as (half, unit, phase)."""
    sums = np.zeros((2 * phases, len(values)))
    sums[np.unique(cell)] = sum_by(cell, values.T)
    return sums.reshape(2, phases, -1).swapaxes(1, 2)


def _shrunk(
    actual: np.ndarray, expected: np.ndarray, variance: float | None
) -> tuple[np.ndarray, float]:
    """Empirical Bayes. What two halves share is signal, and how they differ is noise."""
    expected = expected * ratio(actual.sum(-1), expected.sum(-1), 1.0)[..., None]
    odd, even = ratio(actual - expected, expected)
    exposure = ratio(expected[0] * expected[1], expected.sum(0), 0.0)
    noise = mean_known(np.where(exposure > 0, (odd - even) ** 2 * exposure, np.nan))[:, None]
    if variance is None:
        trust = np.nan_to_num(ratio(exposure, noise + exposure * 0.05, 20.0) * (exposure > 0))
        variance = max(float(ratio(np.nansum(trust * odd * even), trust.sum(), 0.0)), 0.0)
    total = expected.sum(0)
    kept = ratio(variance * total, variance * total + noise, 0.0)
    return (1 + kept * ratio((actual - expected).sum(0), total, 0.0)).clip(1e-4), variance
