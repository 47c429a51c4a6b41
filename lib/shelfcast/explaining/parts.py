"""Splitting a forecast into a baseline and what each driver adds to it, in units."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shelfcast.backtest.fallback import why_unsuited
from shelfcast.calendars.local_time import real_steps
from shelfcast.explaining.effects import Words, effects
from shelfcast.features.rivals import RIVALS
from shelfcast.models.arrays import centred_mean, ratio
from shelfcast.models.base import Panel
from shelfcast.models.drivers.model import Drivers, FittedDrivers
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


def explain(
    explainer: FittedDrivers | None, panel: Panel, mean: np.ndarray, words: Words | None
) -> Explanation:
    """`mean` is the blend's. Effects are given only with `words`."""
    parts = np.zeros((len(panel), len(part_names(panel.task.known)), panel.horizon))
    parts[:, 0] = mean - centred_mean(mean, panel.task.seasons[0])
    if explainer is None:
        return Explanation(parts, [])
    suited, found = why_unsuited(Drivers(), panel) == "", []
    rows = np.flatnonzero(suited)
    for batch, regression in explainer.regressions(panel.take(suited)):
        own, rows = np.split(rows, [len(batch)])
        logs, expected = _logs(explainer, batch, regression), regression.forecast()[0]
        steps = real_steps(batch)
        parts[own] = _in_units(batch, logs[..., steps], expected[:, steps], mean[own])
        if words is not None:
            found += [each | {"row": own} for each in effects(explainer, batch, regression, words)]
    return Explanation(parts, found)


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
