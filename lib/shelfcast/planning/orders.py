"""How much to order, from a forecast, the stock on hand and the receipts to come."""

from collections.abc import Mapping

import numpy as np

from shelfcast.combine.distribution import Distribution
from shelfcast.config.planning import ORDER_TERMS
from shelfcast.models.arrays import ratio

type Terms = Mapping[str, np.ndarray]
"""Each series' value of those of ORDER_TERMS that apply."""

_PATHS = 400
_BATCH_NUMBERS = 1_000_000
# Demand is followed for at least so many review periods from the order's landing.
_REVIEWS = 5


def decide_orders(
    forecast: Distribution, on_hand: np.ndarray, receipts: np.ndarray, terms: Terms
) -> dict[str, np.ndarray]:
    """Each series' order, and what it leads to. `receipts` is (series, step), like the forecast."""
    size = max(_BATCH_NUMBERS // (_PATHS * forecast.mean.shape[1]), 1)
    batches = []
    for first in range(0, len(on_hand), size):
        rows = slice(first, first + size)
        paths = forecast.take(rows).paths(_PATHS).clip(0)
        own = {name: values[rows] for name, values in terms.items()}
        batches.append(orders_on_paths(paths, on_hand[rows], receipts[rows], own))
    found = {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}
    return found | {"cover_after": _cover(forecast.mean, found["stock_after"], terms["lead_time"])}


def orders_on_paths(
    paths: np.ndarray, on_hand: np.ndarray, receipts: np.ndarray, terms: Terms
) -> dict[str, np.ndarray]:
    """The same for demand that is given as (path, series, step)."""
    from shelfcast.planning import order_kernel as kernel

    table = np.column_stack([terms.get(name, np.nan * on_hand) for name in ORDER_TERMS])
    found = np.empty((len(on_hand), len(kernel.RESULTS)))
    for lead, review in np.unique(table[:, :2].astype(int), axis=0):
        rows = (table[:, 0] == lead) & (table[:, 1] == review)
        demand = _extended(paths[:, rows], lead + _REVIEWS * review, review)
        due = np.pad(receipts[rows], ((0, 0), (0, len(demand.T) - receipts.shape[1])))
        by_series = np.ascontiguousarray(demand.swapaxes(0, 1), float)
        found[rows] = kernel.decide(
            by_series, on_hand[rows].astype(float), due.astype(float), table[rows]
        )
    return dict(zip(kernel.RESULTS, found.T, strict=True))


def _extended(paths: np.ndarray, steps: int, review: int) -> np.ndarray:
    """Beyond the horizon, demand is taken to go on as in its last review period."""
    parts, last = [paths], paths[..., -review:]
    for turn in range(-((paths.shape[-1] - steps) // review)):
        parts.append(np.roll(last, turn + 1, axis=0))  # Another path's, so that no error repeats.
    return np.concatenate(parts, axis=-1)


def _cover(mean: np.ndarray, stock: np.ndarray, lead: np.ndarray) -> np.ndarray:
    """How many periods of expected demand the stock meets, from the order's landing on."""
    later = np.arange(mean.shape[1]) >= lead[:, None]
    demand = mean.clip(0) * later
    left = stock[:, None] - (demand.cumsum(axis=1) - demand)
    within = (ratio(left, demand, 1.0).clip(0, 1) * (later & (left > 0))).sum(axis=1)
    surplus = (stock - demand.sum(axis=1)).clip(0)
    beyond = ratio(surplus, demand.sum(axis=1) / later.sum(axis=1))
    return within + np.where(surplus > 0, beyond, 0)
