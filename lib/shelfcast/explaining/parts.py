"""Splitting a forecast into a baseline and what each driver adds to it, in units."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shelfcast.backtest.fallback import why_unsuited
from shelfcast.calendars.local_time import real_steps
from shelfcast.explaining.effects import Words, effects
from shelfcast.features.rivals import RIVALS
from shelfcast.models.arrays import centred_mean, codes_in, ratio
from shelfcast.models.base import Forecast, Panel
from shelfcast.models.drivers.model import Drivers, FittedDrivers, as_forecast
from shelfcast.models.drivers.regression import Regression
from shelfcast.models.drivers.terms import EVENTS, PRICE, SEASON, Family

# In logarithms: the share of the season in what the blend adds, in a period when nothing is on.
_SEASONS_CLAIM = 0.05
_FURTHEST = 10.0


def part_names(known: Iterable[str]) -> list[str]:
    """In the order of attribution. The baseline is what they leave of the mean."""
    return [SEASON, EVENTS, PRICE, RIVALS, *known]


@dataclass(frozen=True)
class Explanation:
    parts: np.ndarray
    """(series, part, step)"""
    effects: list[dict[str, Any]]
    """Columns of the table `effects`, with `row` for the series."""


class Explainer:
    """For one panel. As the predictor of `drivers`, it keeps what it needs from that forecast."""

    def __init__(self, fitted: FittedDrivers | None, words: Words | None) -> None:
        """Effects are given only with `words`."""
        self.fitted, self.words = fitted, words
        self._batches: list[_Batch] = []

    def predict(self, panel: Panel) -> Forecast:
        assert self.fitted
        forecasts, batches = [], []
        for batch, regression in self.fitted.regressions(panel):
            forecasts.append(regression.forecast())
            found = (
                [] if self.words is None else effects(self.fitted, batch, regression, self.words)
            )
            logs = _logs(self.fitted, batch, regression)
            batches.append(_Batch(batch, logs, forecasts[-1][0], list(found)))
        self._batches += batches
        return as_forecast(forecasts, panel.task)

    def explain(self, panel: Panel, mean: np.ndarray) -> Explanation:
        """`mean` is the blend's. The panel's series are in order of their numbers."""
        parts = np.zeros((len(panel), len(part_names(panel.task.known)), panel.horizon))
        parts[:, 0] = mean - centred_mean(mean, panel.task.seasons[0])
        if self.fitted and not self._batches:
            suited = why_unsuited(Drivers(), panel) == ""
            if suited.any():
                self.predict(panel.take(suited))
        found = []
        for batch, logs, expected, own_effects in self._batches:
            rows, steps = codes_in(panel.ids, batch.ids), real_steps(batch)
            parts[rows] = _in_units(batch, logs[..., steps], expected[:, steps], mean[rows])
            found += [each | {"row": rows} for each in own_effects]
        return Explanation(parts, found)


class _Batch(NamedTuple):
    panel: Panel
    logs: np.ndarray
    expected: np.ndarray
    effects: list[dict[str, Any]]


def _logs(explainer: FittedDrivers, panel: Panel, regression: Regression) -> np.ndarray:
    """(series, part, step): the log of what each part multiplies an ordinary period's demand by."""
    names, cycle = part_names(panel.task.known), panel.task.seasons[-1]
    first = max(panel.length - cycle, 0)
    logs = np.zeros((len(panel), len(names), panel.length + panel.horizon - first))
    for number, family in enumerate(explainer.terms.families(panel)):
        if family.part in names:
            coefficients = regression.coefficients[:, explainer.guesses.family == number]
            logs[:, names.index(family.part)] += _effect(family, coefficients, first)
    season = logs[:, 0].clip(-_FURTHEST, _FURTHEST)
    past = np.s_[:, : panel.length - first]
    trading = np.where(panel.known[:, first:], 1, 1e-6)
    logs[:, 0] -= np.log(np.average(np.exp(season[past]), 1, trading, keepdims=True))
    return logs[..., -panel.horizon :].clip(-_FURTHEST, _FURTHEST)


def _effect(family: Family, coefficients: np.ndarray, first: int) -> np.ndarray:
    if not isinstance(family.columns, list):
        return coefficients @ family.columns[first:].T
    terms = np.stack([values[:, first:] - family.usual for values in family.columns], axis=1)
    return (coefficients[..., None] * terms).sum(axis=1)


def _in_units(panel: Panel, logs: np.ndarray, expected: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Where the blend differs from the regression, it differs about the drivers that are on."""
    selling = mean > 0
    gap = np.log(ratio(mean, expected, 1.0).clip(1e-3, 1e3)) * selling
    ordinary = selling * np.exp(-20 * np.abs(logs[:, 1:]).sum(axis=1).clip(max=1))
    lasting = ratio((gap * ordinary).sum(axis=1), ordinary.sum(axis=1), 0.0)[:, None]
    claims = np.abs(logs)
    claims[:, 0] += _SEASONS_CLAIM
    passing = ((gap - lasting) * selling)[:, None] * claims / claims.sum(axis=1, keepdims=True)
    factors = np.exp(logs + passing)
    if_open = expected * np.exp(lasting) * selling.any(axis=1, keepdims=True)
    baseline = np.where(selling, mean, if_open) / factors.prod(axis=1)
    series, step = np.nonzero(~selling)
    factors[series, _why_nothing_sells(panel)[series, step], step] = 0
    so_far = baseline[:, None] * factors.cumprod(axis=1)
    return np.diff(so_far, axis=1, prepend=baseline[:, None])


def _why_nothing_sells(panel: Panel) -> np.ndarray:
    """(series, step): the part that a zero is put down to."""
    names = part_names(panel.task.known)
    cause = np.full((len(panel), panel.horizon), names.index(SEASON))
    if panel.shut is not None:
        cause[panel.shut] = names.index(EVENTS)
        for name, column in panel.task.ahead.items():
            if column.means_open:
                cause[panel.ahead[name][:, panel.length :] == 0] = names.index(name)
    return cause[:, real_steps(panel)]
