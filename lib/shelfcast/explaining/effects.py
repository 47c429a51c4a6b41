"""Each series' price elasticity and lifts, with their ranges, from its regression."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from shelfcast.features.dates import event_feature
from shelfcast.models.arrays import mean_known
from shelfcast.models.base import Panel
from shelfcast.models.drivers.model import FittedDrivers
from shelfcast.models.drivers.regression import Regression

ELASTICITY, LIFT, PER_UNIT = "elasticity", "lift", "lift per unit"
OWN, GROUP, CANNOT_TELL = "own data", "group", "cannot tell"

type Words = Mapping[str, Mapping[float, str]]
"""For each known column of text, what its codes stand for."""

# Of a normal distribution, 90% lies within so many deviations.
_DEVIATIONS = 1.645
_LEAST_PRICE_MOVE = 0.002


class Contrast(NamedTuple):
    """An effect, as a weighted sum of coefficients."""

    driver: str
    kind: str
    weights: np.ndarray
    """(series, term), or one row for all."""
    told: np.ndarray | bool = True
    """The series for which it can be told."""


def effects(
    fitted: FittedDrivers, panel: Panel, regression: Regression, words: Words
) -> Iterator[dict[str, np.ndarray | str]]:
    """For each driver, the columns of `effects`."""
    contrasts = list(_Contrasts(fitted, panel, words))
    if not contrasts:
        return
    shape, prior = regression.coefficients.shape, regression.prior.variance
    weights = np.stack([np.broadcast_to(each.weights, shape) for each in contrasts], axis=-1)
    solved = np.linalg.solve(regression.evidence.information + np.diag(1 / prior), weights)
    own_doubt = (weights * solved).sum(axis=1)
    # As far as a series leans on its group, it inherits the doubt about that group.
    group_doubt = fitted.pooled.doubt(panel, solved / prior[:, None])
    margins = _DEVIATIONS * np.sqrt(own_doubt + group_doubt)
    centres = (weights * regression.coefficients[..., None]).sum(axis=1)
    is_own = own_doubt < 0.5 * (weights**2 * prior[:, None]).sum(axis=1)
    for i, contrast in enumerate(contrasts):
        values = centres[:, i] + np.outer([0, -1, 1], margins[:, i])
        values = values.clip(max=0) if contrast.kind == ELASTICITY else np.exp(values)
        effect, low, high = np.where(contrast.told, values.round(4), np.nan)
        yield {
            "driver": contrast.driver,
            "measure": contrast.kind,
            "effect": effect,
            "low": low,
            "high": high,
            "basis": np.where(contrast.told, np.where(is_own[:, i], OWN, GROUP), CANNOT_TELL),
        }


class _Contrasts:
    def __init__(self, fitted: FittedDrivers, panel: Panel, words: Words) -> None:
        self.terms, self.panel, self.words = fitted.terms, panel, words
        names = [family.name for family in fitted.terms.families(panel.take(slice(1)))]
        self.families = np.array(names)[fitted.guesses.family]

    def __iter__(self) -> Iterator[Contrast]:
        yield from self._price()
        yield from self._known()
        yield from self._events()

    def _family(self, name: str) -> np.ndarray:
        return (self.families == name) * 1.0

    def _member(self, family: str, position: int) -> np.ndarray:
        weights = np.zeros(len(self.families))
        weights[np.flatnonzero(self.families == family)[position]] = 1
        return weights

    def _price(self) -> Iterator[Contrast]:
        """That of a change in this store alone."""
        panel = self.panel
        for name, theirs in list(panel.task.prices.items())[:1]:
            logs = np.where(panel.known, np.log(panel.ahead[name][:, : panel.length]), np.nan)
            moved = mean_known(np.abs(logs - mean_known(logs)[:, None])) > _LEAST_PRICE_MOVE
            against_others = f"{name}_store_impact_now"
            has_others = ~np.isnan(panel.ahead[against_others]).all(axis=1, keepdims=True)
            weights = self._family(name) + self._family(against_others) * has_others
            yield Contrast(theirs, ELASTICITY, weights, moved)

    def _known(self) -> Iterator[Contrast]:
        task, terms = self.panel.task, self.terms
        for name, theirs in task.known.items():
            varied = not (name in task.ahead and task.ahead[name].constant)
            if name in terms.deviations:
                yield Contrast(
                    theirs, PER_UNIT, self._family(name) / terms.deviations[name], varied
                )
            elif name in terms.words:
                yield from self._words(name, theirs)
            elif name not in terms.opening:
                weights = self._family(name) + self._family(f"{name} by weekday") / 7
                yield Contrast(theirs, LIFT, weights, varied)

    def _words(self, name: str, theirs: str) -> Iterator[Contrast]:
        """Against the word that says that nothing is on, or a blank, or else the mean of all."""
        codes, column = self.terms.words[name].tolist(), self.panel.task.ahead.get(name)
        ordinary = self._family(name) / max(len(codes), 1)
        if 0 in codes:
            ordinary = self._member(name, codes.index(0))
        elif column and column.ordinary is not None:
            ordinary = 0 * ordinary
        for position, code in enumerate(codes):
            if code:
                driver = f"{theirs}: {self.words.get(name, {}).get(code, 'another')}"
                yield Contrast(driver, LIFT, self._member(name, position) - ordinary)

    def _events(self) -> Iterator[Contrast]:
        """A named event's own periods. Of any other, the period in which it differs most."""
        panel, terms = self.panel, self.terms
        named = {} if panel.task.dates is None else panel.task.dates.events
        for event in dict.fromkeys([*named, *terms.lifted]):
            feature, weights = event_feature(event), np.zeros((len(panel), len(self.families)))
            if feature not in terms.named and event not in terms.lifted:
                continue
            lifts = panel.lift([event])
            lift = lifts[np.arange(len(panel)), np.abs(lifts).argmax(axis=1)]
            if feature in terms.named and feature in panel.calendar:
                weights += self._member("named events", terms.named.index(feature))
                lift = np.nan_to_num(mean_known(lifts[:, panel.calendar[feature].to_numpy() > 0]))
            if event in terms.lifted:
                weights += np.outer(lift, self._member("lifts", terms.lifted.index(event)))
            yield Contrast(event, LIFT, weights)
