"""Which items take sales from which, as their prices and sales show it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

RIVALS = "price_rivals"
"""The feature: the log of what the rivals' prices are expected to multiply an item's sales by."""

_MOST_RIVALS = 12
# The chance that an item with no rivals is given one.
_FALSE_ALARMS = 0.02
_CLEAR_TOGETHER = 2.5
_LEAST_EFFECT, _LEAST_MOVEMENT = 0.02, 1e-3


@dataclass(frozen=True)
class Rivals:
    """Pairs of items, by their codes. A price cut on the rival lowers the item's sales."""

    item: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    rival: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    elasticity: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def __len__(self) -> int:
        return len(self.item)

    def __add__(self, other: "Rivals") -> "Rivals":
        return Rivals(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def losing_to(self, items: np.ndarray) -> np.ndarray:
        """The items that have one of these for a rival."""
        return np.unique(self.item[np.isin(self.rival, items)])

    def of(self, items: np.ndarray) -> np.ndarray:
        return np.unique(self.rival[np.isin(self.item, items)])


def find_rivals(items: np.ndarray, surprises: np.ndarray, prices: np.ndarray, week: int) -> Rivals:
    """Both arrays are (item, store, period) in logarithms, around zero, and zero where unknown.

    Stores share their shocks and days share their promotions, so a week counts as one observation.
    """
    count = len(items)

    def by_week() -> Iterator[np.ndarray]:
        """(item, rival): how the one's sales went with the other's price."""
        for first in range(0, prices.shape[2], week):
            sold, priced = (each[..., first : first + week] for each in (surprises, prices))
            yield sold.reshape(count, -1) @ priced.reshape(count, -1).T

    movement = (surprises != 0).reshape(count, -1) @ (prices**2).reshape(count, -1).T
    told = (movement > _LEAST_MOVEMENT) & ~np.eye(count, dtype=bool)
    movement = np.where(told, movement, np.inf)
    seen = sum(by_week()) / movement
    doubt = sum(score**2 for score in by_week()) / movement**2 + 1e-9
    clear = seen > ndtri(1 - _FALSE_ALARMS / count) * np.sqrt(doubt)
    elasticity, unclear = np.where(clear, seen, 0), told & ~clear
    # Pairs that prove nothing alone may do so together. Each is then drawn toward their mean.
    together = np.array([score[unclear].sum() for score in by_week()])
    if together.sum() > _CLEAR_TOGETHER * np.linalg.norm(together):
        usual = together.sum() / movement[unclear].sum()
        excess = np.average(
            (seen - usual)[unclear] ** 2 - doubt[unclear], weights=1 / doubt[unclear]
        )
        variance = max(excess, (usual / 2) ** 2)
        elasticity[unclear] = (usual + (seen - usual) * variance / (variance + doubt))[unclear]
    kept = elasticity > _LEAST_EFFECT
    explained = np.where(kept, elasticity**2, 0) * np.where(told, movement, 0)
    rank = np.argsort(np.argsort(-explained, axis=1, kind="stable"), axis=1)
    item, rival = np.nonzero(kept & (rank < _MOST_RIVALS))
    return Rivals(items[item], items[rival], elasticity[item, rival].astype(float).round(4))
