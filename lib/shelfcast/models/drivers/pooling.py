"""What series have in common: empirical Bayes over all series, their groups, and each alone."""

from dataclasses import dataclass

import numpy as np

from shelfcast.models.arrays import sum_by
from shelfcast.models.base import Panel
from shelfcast.models.drivers.evidence import Evidence
from shelfcast.models.drivers.terms import Guesses

# Of the variance that is guessed for a term, the shares of a group and of a single series.
_GROUP_SHARE, _OWN_SHARE = 0.1, 0.25
# How many coefficients' worth of evidence moves a variance halfway from what is expected of it.
_FOR_A_FAMILY, _FOR_A_TERM, _FOR_A_TERM_OF_ALL = 3.0, 8.0, 1.0
_LEAST_CORRELATION = 0.02
_UNITS_FOR_A_VARIANCE = slice(300)
_ROUNDS = 3


@dataclass(frozen=True)
class Layer:
    """All series as one group, or the groups of a key or an attribute."""

    values: np.ndarray
    """The groups' codes."""
    effects: np.ndarray
    """(group, term): what each adds to the coefficients."""
    variance: np.ndarray
    """For each term: how much groups differ."""
    doubt: np.ndarray
    """(group, term): the variance of the error in `effects`."""


@dataclass(frozen=True)
class Pooled:
    layers: dict[str, Layer]
    variance: np.ndarray
    """For each term: how much single series differ from their groups."""
    covariance: np.ndarray
    """Of the error in what all series share. It shows the terms that only ever move together."""

    @classmethod
    def unlearned(cls, guesses: Guesses) -> "Pooled":
        return cls({}, guesses.variance, np.diag(guesses.variance))

    def effects(self, panel: Panel, without: str | None = None) -> np.ndarray:
        """(series, term): the sum of the layers' effects."""
        total = np.zeros((len(panel), len(self.variance)))
        for name, layer in self.layers.items():
            if name != without:
                member = panel.members(name, layer.values)
                total += np.where(member[:, None] >= 0, layer.effects[member], 0)
        return total

    def doubt(self, panel: Panel, weights: np.ndarray) -> np.ndarray:
        """(series, sum): the variance of the error in sums of `effects`, by (series, term, sum)."""
        total = (weights * (self.covariance @ weights)).sum(axis=1)
        for name, layer in self.layers.items():
            if name:
                member = panel.members(name, layer.values)
                doubt = np.where(member[:, None] >= 0, layer.doubt[member], layer.variance)
                total += (weights**2 * doubt[..., None]).sum(axis=1)
        return total

    def refined(
        self, sample: Panel, evidence: Evidence, errors: np.ndarray, guesses: Guesses
    ) -> "Pooled":
        """Each layer in turn takes what the others leave of the sample's evidence."""
        own = self.variance if self.layers else _OWN_SHARE * guesses.variance
        pooled = Pooled(dict(self.layers), own, self.covariance)
        of_means, covariance = evidence.of_the_mean(own), self.covariance
        for name, (values, member) in sample.layers().items():
            correlation = _correlation(errors, member)
            guess, strength = _GROUP_SHARE * guesses.variance, _FOR_A_TERM
            if not name:
                correlation += _LEAST_CORRELATION
                guess, strength = guesses.variance, _FOR_A_TERM_OF_ALL
                errors = _less_what_all_share(errors)
            left = of_means.beyond(pooled.effects(sample, without=name))
            summed = left.summed(member, min(correlation, 1))
            variance = self.layers[name].variance if name in self.layers else guess
            variance = _variance(summed, variance, guess, guesses.family, strength)
            estimate = _heavy_tailed if name else Evidence.estimate
            wide = variance * guesses.room
            doubt = wide / (1 + wide * np.diagonal(summed.information, axis1=1, axis2=2))
            pooled.layers[name] = Layer(values, estimate(summed, wide), variance, doubt)
            if not name:
                (covariance,) = summed.covariance(wide)
        left = evidence.beyond(pooled.effects(sample))
        own = _variance(left, own, _OWN_SHARE * guesses.variance, guesses.family, _FOR_A_TERM)
        return Pooled(pooled.layers, own, covariance)


def _variance(
    evidence: Evidence, variance: np.ndarray, guess: np.ndarray, family: np.ndarray, strength: float
) -> np.ndarray:
    """MacKay's updates. A term's variance leans on its family's, and that on the guess."""
    evidence = evidence.take(_UNITS_FOR_A_VARIANCE)
    for _ in range(_ROUNDS):
        covariance = evidence.covariance(variance)
        squares = ((covariance @ evidence.pull[..., None])[..., 0] ** 2).sum(axis=0)
        unsettled = np.diagonal(covariance, axis1=1, axis2=2) / variance
        settled = (1 - unsettled).sum(axis=0).clip(0)
        scale = (np.bincount(family, squares / guess) + _FOR_A_FAMILY) / (
            np.bincount(family, settled) + _FOR_A_FAMILY
        )
        variance = (squares + strength * scale[family] * guess) / (settled + strength)
    return variance


def _heavy_tailed(evidence: Evidence, variance: np.ndarray) -> np.ndarray:
    """Estimates for groups, of which some are far from the rest in every way, as toys are."""
    scale = np.ones((len(evidence.pull), 1))
    for _ in range(2):
        distance = (evidence.estimate(variance * scale) ** 2 / variance).sum(axis=1, keepdims=True)
        freedom = evidence.freedom(variance * scale)
        scale = ((distance + _FOR_A_FAMILY) / (freedom + _FOR_A_FAMILY)).clip(0.1, 30)
    return evidence.estimate(variance * scale)


def _correlation(errors: np.ndarray, member: np.ndarray) -> float:
    """The mean correlation between the errors of two series of one group."""
    sums, squares, counts = (
        sum_by(member, each) for each in (errors, errors**2, 1.0 * (errors != 0))
    )
    covariance = (sums**2 - squares).sum() / max((counts * (counts - 1)).sum(), 1)
    return max(covariance * counts.sum() / max(squares.sum(), 1e-9), 0.0)


def _less_what_all_share(errors: np.ndarray) -> np.ndarray:
    known = errors != 0
    return np.where(known, errors - errors.sum(axis=0) / known.sum(axis=0).clip(1), 0)
