"""Seasonal factors shared between series, times a smoothed level for each.

Factors are estimated for all series together, then for each group, then for each series. Every
layer is shrunk toward the one above by how well it repeats between alternate cycles, so a short or
sparse series borrows the season that it cannot learn alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from shelfcast.models.arrays import codes_in, mean_known, ratio
from shelfcast.models.base import Forecast, Model, Panel, Predictor
from shelfcast.models.smoothing import smooth

_MOST_GROUPS = 5000
_ERRORS = ("multiplicative", "additive")


class _Cycle(NamedTuple):
    """Each period's phase in a cycle, and whether it lies in an odd or an even turn of it."""

    phase: np.ndarray
    turn: np.ndarray


class Factors(Model):
    """Weekday, time-of-year and event factors shared between series, times each one's level."""

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        return {"negative values": panel.signed}

    def fit(self, sample: Panel) -> Predictor:
        cycles, y = _cycles(sample), sample.y.clip(0)
        # Halfway between counting every series alike and every unit alike.
        weight = ratio(np.ones(1), np.sqrt(mean_known(y)), 0.0)[:, None]
        everyone = np.zeros(len(y), np.int64)
        owners = {"": everyone} | dict(sorted(sample.groups.items(), key=_variety))
        layers: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        shape = np.ones((len(y), len(sample.calendar)))
        for name, owner in [("", everyone), *owners.items()]:
            vocabulary, member = np.unique(owner, return_inverse=True)
            if name and not 1 < len(vocabulary) <= min(len(y) / 3, _MOST_GROUPS):
                continue
            actual, expected = _against_level(y, shape, sample)
            if not name:  # The first round only serves to find a level free of the season.
                expected, shape = expected / shape[:, : sample.length], np.ones_like(shape)
            sums = (_sum_by(member, values * weight) for values in (actual, expected))
            factors, _ = _fit_layer(*sums, cycles)
            layers[name] = vocabulary, factors.astype(np.float32)
            shape = shape * factors[member]
        _, variances = _fit_layer(*_against_level(y, shape, sample), cycles)
        return _Shared(layers, variances)


@dataclass(frozen=True)
class _Shared:
    layers: dict[str, tuple[np.ndarray, np.ndarray]]
    """For each group column: its values, and their factors by period."""
    variances: list[float]
    """For each cycle: how much single series truly differ from their groups."""

    def predict(self, panel: Panel) -> Forecast:
        y, length = panel.y.clip(0), panel.length
        shape = np.ones((len(y), len(panel.calendar)))
        for name, (vocabulary, factors) in self.layers.items():
            member = codes_in(vocabulary, panel.groups[name]) if name else np.zeros(len(y), int)
            shape *= np.where(member[:, None] >= 0, factors[member], 1)
        shape *= _fit_layer(*_against_level(y, shape, panel), _cycles(panel), self.variances)[0]
        adjusted = _adjusted(y, shape[:, :length])
        adjusted = np.where(np.isnan(adjusted).all(axis=1)[:, None], y, adjusted)
        forms = [(error, trend, "none") for error in _ERRORS for trend in ("none", "damped")]
        level = smooth(adjusted, forms, 1, panel.horizon)
        assert level.spread is not None
        return Forecast(level.mean * shape[:, length:], spread=level.spread * shape[:, length:])


def _variety(group: tuple[str, np.ndarray]) -> int:
    return len(np.unique(group[1]))


def _sum_by(member: np.ndarray, values: np.ndarray) -> np.ndarray:
    order = np.argsort(member, kind="stable")
    return np.add.reduceat(values[order], np.searchsorted(member[order], np.unique(member)))


def _cycles(panel: Panel) -> list[_Cycle]:
    """The cycles that the history holds more than one turn of."""
    calendar = panel.calendar
    elapsed = calendar["elapsed"].to_numpy()
    first = panel.task.seasons[0]
    dated = "month" in calendar or "quarter" in calendar
    lengths = [m for m in panel.task.spec.cycles if not (dated and m == _periods_a_year(panel))]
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
        if (events := calendar.filter(like="event_")).size:
            cycles.insert(0, _Cycle(_event_kinds(events), year))
    return cycles


def _periods_a_year(panel: Panel) -> int:
    """The cycle that calendar fields stand in for, since years are not whole weeks."""
    return next((m for m in panel.task.spec.cycles if m in (4, 12, 52, 260, 364)), 0)


def _event_kinds(events: pd.DataFrame) -> np.ndarray:
    held = events.to_numpy() > 0
    return np.where(held.any(axis=1), held.argmax(axis=1) + 1, 0)


def _adjusted(y: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Demand without its season. A period when next to nothing can sell says nothing."""
    return np.where(shape > 0.1, y / shape.clip(0.1), np.nan)


def _against_level(y: np.ndarray, shape: np.ndarray, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Demand, and what a centred moving level would make of `shape`. Zero where unknown."""
    length, seasons = panel.length, panel.task.seasons
    width = max([3, *(season for season in seasons if season < length / 1.2)])
    periods = np.arange(length)
    start = np.clip(periods - width // 2, 0, max(length - width, 0))
    end = np.minimum(start + width, length)
    actual, shape = np.nan_to_num(y), np.where(panel.known, shape[:, :length], 0)
    totals = (np.pad(values.cumsum(axis=1), ((0, 0), (1, 0))) for values in (actual, shape))
    level = ratio(*(total[:, end] - total[:, start] for total in totals), 0.0)
    return actual, level * shape


def _fit_layer(
    actual: np.ndarray,
    expected: np.ndarray,
    cycles: list[_Cycle],
    variances: list[float] | None = None,
) -> tuple[np.ndarray, list[float]]:
    """Factors (unit, period) that take `expected` toward `actual`, one cycle after another."""
    length = actual.shape[1]
    factors, found = np.ones((len(actual), len(cycles[0].phase) if cycles else 1)), []
    for i, cycle in enumerate(cycles):
        phases = int(cycle.phase.max()) + 1
        cell = (cycle.turn % 2 * phases + cycle.phase)[:length]
        sums = (_sum_cells(values, cell, phases) for values in (actual, expected))
        factor, variance = _shrunk(*sums, None if variances is None else variances[i])
        factors = factors * factor[:, cycle.phase]
        expected = expected * factor[:, cycle.phase[:length]]
        found.append(variance)
    return factors, found


def _sum_cells(values: np.ndarray, cell: np.ndarray, phases: int) -> np.ndarray:
    """Sums as (half, unit, phase)."""
    sums = np.zeros((2 * phases, len(values)))
    sums[np.unique(cell)] = _sum_by(cell, values.T)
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
