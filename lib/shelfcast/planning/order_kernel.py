"""The order of least expected cost, or for a service level, on sample paths of one series' demand.

Demand that the shelf cannot meet is lost. `demand` is (path, step), and `receipts` is by step.
An order lands before step `lead`, and must serve `review` steps.
"""

import numpy as np

from shelfcast.models.compiled import compiled

RESULTS = ("order", "risk_before", "lost_before", "risk_after", "lost_after", "stock_after")
# For how many later orders' periods a spare unit is followed.
_LATER_ORDERS = 12
_NOTHING = 1e-6


@compiled
def _run_down(
    stock: float, demand: np.ndarray, receipts: np.ndarray, first: int, steps: int
) -> tuple[float, float, float]:
    """One path's stock after these steps, the sum of its closing stocks, and its lost sales."""
    held = lost = 0.0
    for step in range(first, first + steps):
        stock += receipts[step] - demand[step]
        lost += max(-stock, 0.0)
        stock = max(stock, 0.0)
        held += stock
    return stock, held, lost


@compiled
def _needed(
    stock: np.ndarray,
    demand: np.ndarray,
    receipts: np.ndarray,
    first: int,
    steps: int,
    level: float,
) -> float:
    """What must be added to each path's stock, for this share of paths to lose no sale."""
    needs = np.empty(len(demand))
    for path in range(len(demand)):
        short, most = -stock[path], -np.inf
        for step in range(first, first + steps):
            short += demand[path, step] - receipts[step]
            most = max(most, short)
        needs[path] = most
    position = max(int(np.ceil(level * len(needs) - _NOTHING)) - 1, 0)
    return np.partition(needs, position)[position]


@compiled
def _served(
    stock: np.ndarray,
    demand: np.ndarray,
    receipts: np.ndarray,
    first: int,
    steps: int,
    costs: tuple,
) -> tuple[np.ndarray, float]:
    """Each path's stock after these steps, and their mean cost."""
    left, cost = np.empty(len(demand)), 0.0
    for path in range(len(demand)):
        left[path], held, lost = _run_down(stock[path], demand[path], receipts, first, steps)
        cost += costs[0] * held + costs[1] * lost
    return left, cost / len(demand)


@compiled
def _cost_of_leftovers(
    left: np.ndarray,
    demand: np.ndarray,
    receipts: np.ndarray,
    first: int,
    review: int,
    costs: tuple,
    targets: np.ndarray,
    slack: float,
) -> float:
    """The cost of later periods, as far as this order's leftovers change it.

    The next order is placed before they are known, and aims at a mean stock of `targets[0]`. After
    that, only stock beyond each later target counts. Any order may be `slack` too large anyway.
    """
    topped_up = np.maximum(left + max(targets[0] - left.mean(), -slack), 0.0)
    left, cost = _served(topped_up, demand, receipts, first, review, costs)
    for path in range(len(demand)):
        stock = left[path]
        for later in range(1, len(targets)):
            wanted, step = targets[later] + slack, first + later * review
            if stock <= wanted:
                break
            stock, held, lost = _run_down(stock, demand[path], receipts, step, review)
            _, usually_held, usually_lost = _run_down(wanted, demand[path], receipts, step, review)
            extra = costs[0] * (held - usually_held) + costs[1] * (lost - usually_lost)
            cost += extra / len(demand)
    return cost


@compiled
def _cheapest(
    stock: np.ndarray,
    demand: np.ndarray,
    receipts: np.ndarray,
    lead: int,
    review: int,
    costs: tuple,
    pack: float,
    least: int,
) -> int:
    """How many packs to order, given each path's stock when they land: none, or `least` or more."""
    level, after = costs[1] / (costs[1] + costs[0] * review), lead + review
    if level * len(demand) < 1:
        return 0
    enough = max(_needed(stock, demand, receipts, lead, review, level), 0.0)
    if enough <= _NOTHING:
        return 0
    left, _ = _served(stock + enough, demand, receipts, lead, review, costs)
    targets = np.empty(min((demand.shape[1] - after) // review, _LATER_ORDERS))
    targets[0] = left.mean() + max(
        _needed(left, demand, receipts, after, review, level), -left.mean()
    )
    for later in range(1, len(targets)):
        first = after + later * review
        targets[later] = max(_needed(0 * left, demand, receipts, first, review, level), 0.0)
    slack = max(least * pack - 1, 0.0)

    def cost(packs: float) -> float:
        left, own = _served(stock + packs * pack, demand, receipts, lead, review, costs)
        return own + _cost_of_leftovers(
            left, demand, receipts, after, review, costs, targets, slack
        )

    # Leftovers only ever cost, so the best order is no larger than one that ignores them.
    low, high = least, max(int(np.ceil(enough / pack - _NOTHING)), least)
    while low < high:
        middle = (low + high) // 2
        if cost(middle) <= cost(middle + 1):
            high = middle
        else:
            low = middle + 1
    if cost(low) < cost(0):
        return low
    # A pack that lasts long is dear at first, so an empty shelf is set against all of its life.
    if slack > 0 and (stock <= _NOTHING).mean() > 0.5:
        over_its_life = 0.0
        for tenth in range(10):
            over_its_life += cost((1 + slack * (tenth + 0.5) / 10) / pack) / 10
        if over_its_life < cost(0):
            return least
    return 0


@compiled
def decide(
    demand: np.ndarray, on_hand: np.ndarray, receipts: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    """RESULTS for each series. `demand` is (series, path, step), and goes beyond two reviews.

    `terms` has a row per series, in the order of ORDER_TERMS. With costs, the service level is NaN.
    """
    found, paths = np.zeros((len(demand), len(RESULTS))), demand.shape[1]
    for i in range(len(demand)):
        lead, review = int(terms[i, 0]), int(terms[i, 1])
        holding, shortage = terms[i, 2], terms[i, 3]
        level, pack, minimum = terms[i, 4], terms[i, 5], terms[i, 6]
        stock, lost = np.empty(paths), np.empty(paths)
        for path in range(paths):
            stock[path], _, lost[path] = _run_down(
                on_hand[i], demand[i, path], receipts[i], 0, lead
            )
        found[i, 1], found[i, 2] = (lost > _NOTHING).mean(), lost.mean()
        least = max(int(np.ceil(minimum / pack - _NOTHING)), 1)
        if np.isnan(level):
            costs = holding, shortage
            packs = _cheapest(stock, demand[i], receipts[i], lead, review, costs, pack, least)
        else:
            needed = _needed(stock, demand[i], receipts[i], lead, review, level)
            packs = max(int(np.ceil(needed / pack - _NOTHING)), least) if needed > _NOTHING else 0
        stock += packs * pack
        for path in range(paths):
            lost[path] = _run_down(stock[path], demand[i, path], receipts[i], lead, review)[2]
        found[i, 0], found[i, 3], found[i, 4] = packs * pack, (lost > _NOTHING).mean(), lost.mean()
        found[i, 5] = stock.mean() + receipts[i, lead]
    return found
