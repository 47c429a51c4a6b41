"""Each series' own regression: demand is exp(level + swing + terms), with noise around that."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from shelfcast.models.arrays import centred_mean, mean_known, ratio
from shelfcast.models.drivers.evidence import Evidence
from shelfcast.models.drivers.terms import Design

_DRIFTS = (1e-5, 3e-4, 2e-3, 0.01, 0.05, 0.25, 1.5)
_SWINGS = [(0.0, 0.0), *product((0.2, 0.8, 3.0), (0.5, 0.85))]
DYNAMICS = np.array([(drift, *swing) for drift in _DRIFTS for swing in _SWINGS])
"""The ways in which a level may move, as the kernel takes them."""

_FIRST_LEVEL_WIDTH = 29
# An error beyond so many deviations counts for less. Sparse sales are given more room.
_OUTLIER = 1.5
# No period is taken to sell more than e to this power times the series' mean, or less than over it.
_FURTHEST = 7
# Errors are neither normal nor independent, so their likelihood counts for half.
_TRUST = 0.5


@dataclass(frozen=True)
class Prior:
    """What is expected of some series before their own sales are seen."""

    mean: np.ndarray
    """(series, term)"""
    variance: np.ndarray
    """For each term."""
    dynamics: np.ndarray
    """The chance of each of DYNAMICS."""
    sensible: Callable[[np.ndarray], np.ndarray]
    """Brings coefficients within their bounds."""


class Regression:
    """Iterated least squares. Each step is linear around the demand that the last one expected.

    Arrays have a row per series. Nothing depends on the unit in which demand is counted.
    """

    def __init__(self, y: np.ndarray, design: Design, prior: Prior) -> None:
        self.y, self.design, self.prior = y, design, prior
        self.known = ~np.isnan(y)
        self.counts = self.known.sum(axis=1, keepdims=True)
        self.size = mean_known(y)[:, None]
        self.zero_share = 1 - (y > 0).sum(axis=1, keepdims=True) / self.counts
        self.coefficients, self.spent = prior.mean, np.zeros((len(y), 1))
        self.expected = self._first_guess()
        self._linearise(robust=False)
        self._step()
        self._step()

    @property
    def _effect(self) -> np.ndarray:
        return self.design.effect(self.coefficients)[:, : self.y.shape[1]]

    def _first_guess(self) -> np.ndarray:
        shape = np.exp(self._effect.clip(-_FURTHEST, _FURTHEST))
        usual = np.where(self.known, shape, np.nan)
        overall = self.size / mean_known(usual)[:, None]
        sold, due = (centred_mean(each, _FIRST_LEVEL_WIDTH) for each in (self.y, usual))
        return shape * (0.8 * np.nan_to_num(ratio(sold, due)) + 0.2 * overall)

    def _noise_at(self, expected: np.ndarray) -> np.ndarray:
        """Relative variance falls as demand rises: for sparse counts as Poisson's does."""
        return (self.size / expected) ** (0.3 + 0.7 * np.sqrt(self.zero_share))

    def _linearise(self, robust: bool) -> None:
        """Set the target and its noise, and weigh the ways in which the level may move."""
        expected, zero_share = self.expected, self.zero_share
        # Nearly the log of sales over expected sales. With many zeros, nearly their difference.
        cushion = 0.3 * expected + 6 * self.size * zero_share / (1.001 - zero_share)
        surprise = np.log((self.y + cushion) / (expected + cushion)) * (1 + cushion / expected)
        surprise, noise = np.nan_to_num(surprise), self._noise_at(expected)
        if robust:
            squares = surprise**2 / noise
            usual = squares.sum(axis=1, keepdims=True) / self.counts
            limit = usual * (_OUTLIER * (1 + 3 * zero_share)) ** 2 + 1e-12
            noise = noise * np.maximum(squares / limit, 1)
        self.target = np.log(expected / self.size) + surprise
        self.noise = np.where(self.known, noise, np.inf)
        self._weigh_dynamics()

    def _weigh_dynamics(self) -> None:
        from shelfcast.models.drivers import kernel

        tried = kernel.try_dynamics(self.target - self._effect, self.noise, DYNAMICS.T.copy())
        self.levels, self.swings, self.level_variances, squares, logs = tried
        self.scales = squares / np.maximum(self.counts - 1 - self.spent, 1) + 1e-5
        fit = -0.5 * _TRUST * ((self.counts - 1) * np.log(self.scales) + logs)
        self.likelihood = np.exp(fit - fit.max(axis=1, keepdims=True))
        chances = self.likelihood * self.prior.dynamics
        self.chances = chances / chances.sum(axis=1, keepdims=True)

    def _step(self) -> None:
        from shelfcast.models.drivers import kernel

        design, prior, best = self.design, self.prior, self.chances.argmax(axis=1)
        dynamics, self.scale = DYNAMICS[best], self.scales[np.arange(len(best)), best]
        self.whitened = kernel.whiten(design.shared, design.own, self.target, self.noise, dynamics)
        gram = self.whitened.transpose(0, 2, 1) @ self.whitened / self.scale[:, None, None]
        self.evidence = Evidence(gram[:, :-1, :-1], gram[:, :-1, -1])
        own = self.evidence.beyond(prior.mean).estimate(prior.variance)
        self.coefficients = prior.sensible(prior.mean + own)
        self.spent = np.minimum(self.evidence.freedom(prior.variance), self.counts / 3)
        effect = self._effect
        rest = kernel.smoothed(self.target - effect, self.noise, dynamics)
        self.expected = self.size * np.exp((rest + effect).clip(-_FURTHEST, _FURTHEST))
        self._linearise(robust=True)

    def errors(self) -> np.ndarray:
        """(series, period): one step ahead, in deviations. Zero where demand is unknown."""
        weights = np.column_stack([-self.coefficients, np.ones(len(self.y))]).astype(np.float32)
        return (self.whitened @ weights[..., None])[..., 0] / np.sqrt(self.scale)[:, None]

    def forecast(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, the median and the deviation of demand over the horizon."""
        effect = self.design.effect(self.coefficients)[:, self.y.shape[1] :]
        steps = np.arange(1, effect.shape[1] + 1)
        drift, swing, carried = DYNAMICS.T[..., None]
        left = carried**steps

        def averaged(values: np.ndarray) -> np.ndarray:
            return (self.chances * values).sum(axis=1, keepdims=True)

        level = averaged(self.levels) + (self.chances * self.swings) @ left
        centre = self.size * np.exp((level + effect).clip(-3 * _FURTHEST, _FURTHEST))
        moves = (self.chances * self.scales) @ (drift * steps + swing * (1 - left**2))
        doubt = averaged(self.scales * self.level_variances) + moves
        noise = averaged(self.scales) * self._noise_at(centre)
        # Logarithms and the discount on outliers both fall short of the mean.
        shortfall = np.nansum(self.y, axis=1) / (self.expected * self.known).sum(axis=1)
        mean = centre * shortfall[:, None] * np.exp(np.minimum(doubt, 0.5) / 4)
        variance = np.minimum(doubt, 2) + noise
        # That of a gamma distribution, after Wilson and Hilferty, with half of the outliers' part.
        median = mean / np.sqrt(shortfall)[:, None] * (1 - variance / 9).clip(0) ** 3
        return mean, median, mean * np.sqrt(variance)
