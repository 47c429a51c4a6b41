"""What sales say of a regression's coefficients, in a form that adds up over series."""

from dataclasses import dataclass

import numpy as np

from shelfcast.models.arrays import sum_by


@dataclass(frozen=True)
class Evidence:
    """The normal equations of several units, each a series or a group.

    A method's `variance` says, for each term, how far a unit's coefficient may lie from zero.
    """

    information: np.ndarray
    """(unit, term, term)"""
    pull: np.ndarray
    """(unit, term): their right-hand sides."""

    def take(self, rows: slice) -> "Evidence":
        return Evidence(self.information[rows], self.pull[rows])

    def beyond(self, coefficients: np.ndarray) -> "Evidence":
        """The evidence for what must be added to these."""
        return Evidence(self.information, self.pull - _times(self.information, coefficients))

    def estimate(self, variance: np.ndarray) -> np.ndarray:
        """Here each unit may have a variance of its own."""
        precision = self.information + np.eye(variance.shape[-1]) / variance[..., None]
        return np.linalg.solve(precision, self.pull[..., None])[..., 0]

    def freedom(self, variance: np.ndarray) -> np.ndarray:
        """(unit, 1): roughly the terms' degrees of freedom. They overlap, so not all count."""
        seen = np.diagonal(self.information, axis1=1, axis2=2) * variance
        return 0.7 * (seen / (1 + seen)).sum(axis=1, keepdims=True)

    def covariance(self, variance: np.ndarray) -> np.ndarray:
        return np.linalg.inv(self.information + np.diag(1 / variance))

    def of_the_mean(self, variance: np.ndarray) -> "Evidence":
        """What each unit says of a mean from which its own coefficients differ by `variance`."""
        kept = self.covariance(variance) / variance[:, None]
        return Evidence(kept @ self.information, _times(kept, self.pull))

    def summed(self, member: np.ndarray, correlation: float) -> "Evidence":
        """By group. Series whose errors correlate are worth fewer than their number."""
        worth = 1 / (1 + (np.bincount(member) - 1) * correlation)
        information = sum_by(member, self.information) * worth[:, None, None]
        return Evidence(information, sum_by(member, self.pull) * worth[:, None])


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]
