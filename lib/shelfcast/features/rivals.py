"""Which items take sales from which, as their prices and sales show it."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

RIVALS = "price_rivals"
"""The feature: the log of what the rivals' prices are expected to multiply an item's sales by."""

_MOST_RIVALS = 8
# The chance that an item with no rivals is given one.
_FALSE_ALARMS = 0.02
_LEAST_EFFECT = 0.03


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
    scores, squares = np.zeros((2, count, count))
    for first in range(0, prices.shape[2], week):
        sold, priced = (each[..., first : first + week] for each in (surprises, prices))
        score = sold.reshape(count, -1) @ priced.reshape(count, -1).T
        scores += score
        squares += score**2
    movement = (surprises != 0).reshape(count, -1) @ (prices**2).reshape(count, -1).T
    elasticity = scores / (movement + 1e-9)
    clear = scores > ndtri(1 - _FALSE_ALARMS / count) * np.sqrt(squares)
    clear &= (elasticity > _LEAST_EFFECT) & ~np.eye(count, dtype=bool)
    rank = np.argsort(np.argsort(-scores * elasticity * clear, axis=1, kind="stable"), axis=1)
    item, rival = np.nonzero(clear & (rank < _MOST_RIVALS))
    return Rivals(items[item], items[rival], elasticity[item, rival].round(4))
