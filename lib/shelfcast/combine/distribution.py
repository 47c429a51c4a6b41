"""A forecast as a distribution: its quantiles, its sums over periods, and sample paths."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from shelfcast.combine.calibration import Calibration
from shelfcast.combine.moments import Moments

# Enough levels to interpolate any other.
_ALL_LEVELS = ndtr(np.linspace(-3.5, 3.5, 29))
_LONGEST_LAG = 60
# Pairs of errors that it takes to believe half of their correlation.
_EVIDENCE = 30


@dataclass(frozen=True)
class Persistence:
    """Errors k steps apart correlate by `lasting + (1 - lasting) * carried ** k`."""

    lasting: float = 0.1
    carried: float = 0.3

    @classmethod
    def learn(cls, errors: np.ndarray) -> Self:
        """From errors (forecast, step) in units of their deviation, NaN where unknown."""
        known = ~np.isnan(errors)
        lags = np.arange(1, min(errors.shape[1], _LONGEST_LAG))
        if not len(lags) or known.sum() < _EVIDENCE:
            return cls()
        # Ranks, so that a few wild errors do not decide it.
        _, rank, ties = np.unique(errors[known], return_inverse=True, return_counts=True)
        scores = np.zeros(errors.shape)
        scores[known] = ndtri((ties.cumsum() - ties / 2) / known.sum())[rank]
        pairs = np.array([(known[:, lag:] & known[:, :-lag]).sum() for lag in lags])
        products = np.array([(scores[:, lag:] * scores[:, :-lag]).sum() for lag in lags])
        seen = (products + _EVIDENCE * cls().correlation(lags)) / (pairs + _EVIDENCE)

        def misfit(candidate: Self) -> float:
            return (pairs * (candidate.correlation(lags) - seen) ** 2).sum()

        steps = np.linspace(0, 0.95, 20).tolist()
        return min((cls(lasting, carried) for lasting in steps for carried in steps), key=misfit)

    def correlation(self, lags: np.ndarray) -> np.ndarray:
        return self.lasting + (1 - self.lasting) * self.carried**lags

    def draw(self, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
        """Standard normal values, correlated in this way along the last axis."""
        passing = random.standard_normal(shape)
        for step in range(1, shape[-1]):
            fresh = np.sqrt(1 - self.carried**2) * passing[..., step]
            passing[..., step] = self.carried * passing[..., step - 1] + fresh
        lasting = random.standard_normal((*shape[:-1], 1))
        return np.sqrt(self.lasting) * lasting + np.sqrt(1 - self.lasting) * passing


@dataclass(frozen=True)
class ErrorModel:
    """What a backtest shows of a forecast's errors."""

    each_period: Calibration
    sums: Calibration | None = None
    """Quantiles do not add up, so sums over periods are calibrated themselves."""
    persistence: Persistence = Persistence()

    @classmethod
    def learn(cls, moments: Moments, actual: np.ndarray, levels: Sequence[float]) -> Self:
        """One that serves only these quantiles, of single periods."""
        return cls(Calibration.learn(moments, actual, levels))

    @classmethod
    def learn_whole(cls, moments: Moments, actual: np.ndarray, levels: Sequence[float]) -> Self:
        """One that serves any quantile, sums and paths."""
        every_level = np.union1d(levels, _ALL_LEVELS).tolist()
        each_period = Calibration.learn(moments, actual, every_level)
        sums = Calibration.learn(moments.cumulative(), actual.cumsum(axis=1), every_level)
        deviation = each_period.deviation(moments)
        errors = (actual - moments.mean) / np.where(deviation > 0, deviation, np.nan)
        return cls(each_period, sums, Persistence.learn(errors))

    @classmethod
    def without_backtest(cls, levels: Sequence[float]) -> Self:
        prior = Calibration.without_backtest(np.union1d(levels, _ALL_LEVELS).tolist())
        return cls(prior, prior)


@dataclass(frozen=True)
class Distribution:
    """Demand for some series over the horizon. Its arrays are (series, step)."""

    moments: Moments
    errors: ErrorModel

    @property
    def mean(self) -> np.ndarray:
        return self.moments.mean

    @property
    def point(self) -> np.ndarray:
        """The value that suits the run's metric."""
        return self.moments.point

    def quantile(self, level: np.ndarray | float) -> np.ndarray:
        """`level` broadcasts against (series, step), so each series may have its own."""
        return self._demand(self.errors.each_period.errors(self.moments, np.asarray(level)))

    def _demand(self, errors: np.ndarray) -> np.ndarray:
        moments = self.moments
        demand = np.maximum(moments.mean + errors, np.where(moments.signed, -np.inf, 0))
        # The quantiles of whole numbers are whole numbers. Adding zero turns -0.0 into 0.0.
        return np.rint(demand, out=demand, where=moments.whole) + 0.0

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """(level, series, step)"""
        if not levels:
            return np.empty((0, *self.mean.shape))
        return self.quantile(np.array(levels)[:, None, None])

    def cumulative(self) -> "Distribution":
        """At each step, the distribution of all demand up to it."""
        if self.errors.sums is None:
            raise ValueError("This forecast was not calibrated for sums.")
        return Distribution(self.moments.cumulative(), ErrorModel(self.errors.sums))

    def paths(self, count: int, seed: int = 0) -> np.ndarray:
        """(path, series, step). All series get the same draws, so none depends on the others."""
        shape = count, self.mean.shape[1]
        scores = self.errors.persistence.draw(shape, np.random.default_rng(seed))
        # Only the draws' order is kept, so that each step's cover its distribution evenly.
        levels = (scores.argsort(axis=0).argsort(axis=0) + 0.5) / count
        return self._demand(self.errors.each_period.shared_errors(self.moments, levels))

    def take(self, series: np.ndarray | slice) -> "Distribution":
        parts = {name: values[series] for name, values in vars(self.moments).items()}
        return Distribution(Moments(**parts), self.errors)
