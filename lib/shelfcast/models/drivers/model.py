"""The `drivers` model, and the two that are settings of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shelfcast.config import Config
from shelfcast.config.section import Several
from shelfcast.errors import InputError
from shelfcast.models.base import Forecast, Model, Panel, Predictor, shorter_than
from shelfcast.models.drivers.evidence import Evidence
from shelfcast.models.drivers.pooling import Pooled
from shelfcast.models.drivers.regression import DYNAMICS, Prior, Regression
from shelfcast.models.drivers.terms import Guesses, Terms
from shelfcast.models.task import Task

Part = Literal["season", "events", "price", "known"]

# Three years of days. Older sales add time, and no accuracy.
_MOST_PERIODS = 1100
_BATCH_NUMBERS = 2_000_000
# The sample is cut to this many numbers in its normal equations, and in its designs.
_SAMPLE_EQUATIONS, _SAMPLE_DESIGNS = 15_000_000, 100_000_000
_FIRST_ROUND = slice(300)
# As many series as this are taken to have moved in every way alike.
_EVEN_DYNAMICS = 30


class Drivers(Model):
    """One regression on the level, seasons, events, prices and known columns, shared by series."""

    uses_ahead = True
    parts: Several[Part] = ("season", "events", "price", "known")
    """What it fits beside the level."""

    @property
    def uses_relative_prices(self) -> bool:
        return "price" in self.parts

    @property
    def uses_lifts(self) -> bool:
        return "events" in self.parts

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        lately = panel.y[:, -_MOST_PERIODS:]
        sold_nothing = ~(lately > 0).any(axis=1)
        return shorter_than(panel, 3) | {"negative values": panel.signed, "no sales": sold_nothing}

    def fit(self, sample: Panel) -> Predictor:
        terms = Terms.of(sample, self.parts)
        guesses = terms.guesses(sample)
        count, periods = len(guesses.mean), min(sample.length, _MOST_PERIODS)
        most = min(_SAMPLE_EQUATIONS // count**2, _SAMPLE_DESIGNS // (count * periods))
        sample = sample.take(slice(max(most, 100)))
        even = np.full(len(DYNAMICS), 1 / len(DYNAMICS))
        unlearned = FittedDrivers(terms, guesses, Pooled.unlearned(guesses), even)
        return unlearned.refined(sample.take(_FIRST_ROUND)).refined(sample)


class Factors(Drivers):
    """`drivers` with only the seasons and events."""

    parts: Several[Part] = ("season", "events")


class Elasticity(Drivers):
    """`drivers` without the events."""

    parts: Several[Part] = ("season", "price", "known")

    def check(self, config: Config) -> None:
        if not config.input.ahead_columns:
            raise InputError("The elasticity model needs a price or a known-ahead column.")


@dataclass(frozen=True)
class FittedDrivers:
    terms: Terms
    guesses: Guesses
    pooled: Pooled
    dynamics: np.ndarray
    """The share of series whose level moves in each way."""

    def regressions(self, panel: Panel) -> Iterator[tuple[Panel, Regression]]:
        """For a few series at a time, in order."""
        start = max(panel.length - _MOST_PERIODS, 0)
        size = max(_BATCH_NUMBERS // ((panel.length - start) * len(self.guesses.mean)), 16)
        for first in range(0, len(panel), size):
            batch = panel.take(slice(first, first + size))
            mean = self.guesses.mean + self.pooled.effects(batch)
            variance = self.pooled.variance * self.guesses.room
            prior = Prior(mean, variance, self.dynamics, self.guesses.sensible)
            yield (
                batch,
                Regression(batch.y[:, start:].clip(0), self.terms.design(batch, start), prior),
            )

    def refined(self, sample: Panel) -> "FittedDrivers":
        """With what the sample's series have in common, when each is fitted under this prior."""
        found = [
            (each.evidence.information, each.evidence.pull, each.errors(), each.likelihood)
            for _, each in self.regressions(sample)
        ]
        information, pull, errors, likelihood = map(np.concatenate, zip(*found, strict=True))
        evidence = Evidence(information, pull).beyond(self.guesses.mean)
        pooled = self.pooled.refined(sample, evidence, errors, self.guesses)
        return replace(self, pooled=pooled, dynamics=_shares(likelihood, self.dynamics))

    def predict(self, panel: Panel) -> Forecast:
        return as_forecast([each.forecast() for _, each in self.regressions(panel)], panel.task)


def as_forecast(batches: list[tuple[np.ndarray, np.ndarray, np.ndarray]], task: Task) -> Forecast:
    """From the regressions' forecasts."""
    mean, median, spread = np.concatenate(batches, axis=1)
    return Forecast(mean, mean if task.wants_mean else median, spread)


def _shares(likelihood: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The mixture's weights, by expectation-maximisation."""
    for _ in range(10):
        chances = likelihood * shares
        series = (chances / chances.sum(axis=1, keepdims=True)).sum(axis=0)
        shares = (series + _EVEN_DYNAMICS / len(shares)) / (len(likelihood) + _EVEN_DYNAMICS)
    return shares
