"""Replaying a rule for ordering on past sales, to see what it would have cost."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from shelfcast.models.arrays import mean_known, ratio
from shelfcast.planning.orders import Terms

type Rule = Callable[[int, np.ndarray, np.ndarray], np.ndarray]
"""From the last known period, the stock on hand and the receipts by step, to each series' order."""


@dataclass(frozen=True)
class Outcome:
    cost: float | None
    """None where no costs are given."""
    demand_met: float
    """The share of the units wanted."""
    service: float
    """The share of orders whose periods had no stock-out."""
    mean_stock: float
    """Over all series, at the end of a period."""


@dataclass(frozen=True)
class Replay:
    demand: np.ndarray
    """(series, period). Where it is unknown, the recent mean is sold and nothing is scored."""
    start: int
    """The last period before the first order."""
    terms: Terms
    horizon: int
    recent: int
    """How many periods the simple rules average."""

    @property
    def _lead(self) -> np.ndarray:
        return self.terms["lead_time"].astype(int)

    @property
    def _review(self) -> np.ndarray:
        return self.terms["review"].astype(int)

    def ordering(self, origin: int) -> np.ndarray:
        """The series that order after this period, in time for all that the order must serve."""
        in_time = origin + self._lead + self._review < self.demand.shape[1]
        return ((origin - self.start) % self._review == 0) & in_time

    def _lately(self, origin: int) -> tuple[np.ndarray, np.ndarray]:
        past = self.demand[:, : origin + 1][:, -self.recent :]
        mean = mean_known(past)
        return np.nan_to_num(mean), np.nan_to_num(np.sqrt(mean_known((past - mean[:, None]) ** 2)))

    def run(self, rule: Rule) -> Outcome:
        """Every rule starts with the recent mean's worth of stock for the lead time."""
        series, periods = self.demand.shape
        stock = np.ceil(self._lately(self.start)[0] * self._lead)
        receipts = np.zeros((series, periods + self.horizon))
        held, lost = np.zeros((2, series, periods))
        order_of = np.full((series, periods), -1)
        for origin in range(self.start, periods - 1):
            now, ordering = origin + 1, self.ordering(origin)
            if ordering.any():
                orders = rule(origin, stock, receipts[:, now : now + self.horizon])
                receipts[np.arange(series), now + self._lead] += orders * ordering
                since_landing = np.arange(periods) - now - self._lead[:, None]
                serves = (since_landing >= 0) & (since_landing < self._review[:, None])
                order_of[serves & ordering[:, None]] = origin
            unknown = np.isnan(self.demand[:, now])
            wanted = np.where(unknown, self._lately(origin)[0], self.demand[:, now]).clip(0)
            stock = stock + receipts[:, now] - wanted
            lost[:, now], stock = (-stock).clip(0), stock.clip(0)
            held[:, now] = stock
        return self._outcome(held, lost, np.where(np.isnan(self.demand), -1, order_of))

    def _outcome(self, held: np.ndarray, lost: np.ndarray, order_of: np.ndarray) -> Outcome:
        scored = order_of >= 0
        held, lost, cost = held * scored, lost * scored, None
        if "holding_cost" in self.terms:
            holding = self.terms["holding_cost"] @ held.sum(axis=1)
            cost = float(holding + self.terms["shortage_cost"] @ lost.sum(axis=1))
        orders = order_of + self.demand.shape[1] * np.arange(len(held))[:, None]
        failed, placed = (len(np.unique(orders[cells])) for cells in (lost > 1e-6, scored))
        return Outcome(
            cost=cost,
            demand_met=1 - float(ratio(lost.sum(), self.demand[scored].clip(0).sum(), 0.0)),
            service=1 - failed / max(placed, 1),
            mean_stock=float(ratio(held.sum(axis=1), scored.sum(axis=1), 0.0).sum()),
        )

    def periods_of_cover(self, extra: float) -> Rule:
        """Order up to the recent mean times the lead time, the review period and `extra` more."""
        return self._up_to(lambda mean, _: mean * (self._lead + self._review + extra))

    def safety_stock(self, level: np.ndarray | float) -> Rule:
        """The textbook's: the mean over the lead time and review period, and z deviations more."""
        periods = self._lead + self._review
        return self._up_to(
            lambda mean, spread: mean * periods + ndtri(level) * spread * np.sqrt(periods)
        )

    def _up_to(self, level: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Rule:
        def rule(origin: int, stock: np.ndarray, receipts: np.ndarray) -> np.ndarray:
            short = level(*self._lately(origin)) - stock - receipts.sum(axis=1)
            pack, minimum = self.terms["pack_size"], self.terms["minimum"]
            packs = np.maximum(np.rint(short / pack), np.ceil(minimum / pack))
            return np.where(short >= pack / 2, packs * pack, 0)

        return rule
