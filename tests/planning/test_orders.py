"""Orders for demand whose distribution is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from shelfcast.planning.orders import orders_on_paths
from shelfcast.planning.replay import Replay

DEFAULTS = {"lead_time": 0, "review": 1, "pack_size": 1, "minimum": 0}


def terms(series, **given):
    return {name: np.full(series, float(value)) for name, value in (DEFAULTS | given).items()}


def poisson_paths(mean, steps, count=2000):
    """(path, 1, step)"""
    evenly = stats.poisson.ppf((np.arange(count) + 0.5) / count, mean)
    shuffled = np.random.default_rng(0).permuted(np.tile(evenly[:, None], steps), axis=0)
    return shuffled[:, None]


def order(paths, on_hand, due=(), **given):
    receipts = np.zeros((1, paths.shape[2]))
    receipts[0, : len(due)] = due
    found = orders_on_paths(paths, np.array([float(on_hand)]), receipts, terms(1, **given))
    return {name: values[0] for name, values in found.items()}


class LostSales:
    """An exact model of Poisson demand, where an order is on the shelf in the third period.

    A state is the stock once this period's receipt is in, and the receipt of the next.
    """

    def __init__(self, mean, holding, shortage, most):
        units, demand = np.arange(most), np.arange(100)
        chances, left = stats.poisson.pmf(demand, mean), units[:, None] - demand
        self.cost = (holding * left.clip(0) + shortage * (-left).clip(0)) @ chances
        self.leaves = np.array([np.bincount(row, chances, most) for row in left.clip(0)])
        self.next_stock = np.minimum(units[:, None] + units, most - 1)

    def long_run_cost(self, policy=None):
        """By value iteration. With no policy, that of the best one."""
        value = np.zeros(self.leaves.shape)
        for _ in range(500):
            by_order = np.einsum("sl,lro->sro", self.leaves, value[self.next_stock])
            if policy is None:
                ahead = by_order.min(axis=2)
            else:
                ahead = np.take_along_axis(by_order, policy[..., None], 2)[..., 0]
            earlier, value = value, self.cost[:, None] + ahead
        return (value - earlier)[0, 0]


def test_the_exact_model_gives_the_published_optimum():
    # Zipkin (2008), "Old and new methods for lost-sales inventory systems".
    assert LostSales(5, 1, 4, 30).long_run_cost() == pytest.approx(4.40, abs=0.005)


@pytest.mark.parametrize(
    ("mean", "holding", "shortage"), [(5, 1, 4), (5, 1, 19), (2, 1, 9), (0.4, 0.2, 1), (0.1, 1, 30)]
)
def test_the_long_run_cost_is_within_three_percent_of_the_optimum(mean, holding, shortage):
    most = int(12 + 4 * mean)
    stock, due = np.indices((most, most)).reshape(2, -1).astype(float)
    paths = np.broadcast_to(poisson_paths(mean, 12, 400), (400, len(stock), 12))
    receipts = np.outer(due, np.arange(12) == 1)
    costs = terms(len(stock), lead_time=2, holding_cost=holding, shortage_cost=shortage)
    policy = orders_on_paths(paths, stock, receipts, costs)["order"].reshape(most, most)
    exact = LostSales(mean, holding, shortage, most)
    assert exact.long_run_cost(policy.astype(int)) < 1.03 * exact.long_run_cost()


def test_a_service_level_is_the_quantile_of_the_demand_that_the_order_serves():
    found = order(poisson_paths(10, 3), 4, review=3, service_level=0.95)
    assert found["order"] == pytest.approx(stats.poisson.ppf(0.95, 30) - 4, abs=1)
    assert 0.025 < found["risk_after"] <= 0.05


def test_sales_that_are_lost_before_the_order_lands_are_not_ordered():
    found = order(np.full((10, 1, 5), 10.0), 3, [0, 2], lead_time=2, service_level=0.9)
    assert (found["order"], found["risk_before"], found["lost_before"]) == (10, 1, 15)


def test_a_receipt_that_comes_late_does_not_serve_the_periods_before_it():
    found = order(np.full((10, 1, 3), 10.0), 0, [0, 0, 100], review=3, service_level=0.9)
    assert found["order"] == 20


@given(
    st.sampled_from([0.2, 3, 40]),
    st.integers(0, 60),
    st.integers(1, 24),
    st.integers(0, 50),
    st.sampled_from([{"service_level": 0.9}, {"holding_cost": 0.1, "shortage_cost": 2}]),
)
def test_an_order_is_whole_packs_of_at_least_the_minimum(mean, stock, pack, minimum, aim):
    settings = {"lead_time": 1, "pack_size": pack, "minimum": minimum} | aim
    units = order(poisson_paths(mean, 6, 200), stock, **settings)["order"]
    assert units % pack == 0 and (units == 0 or units >= minimum)
    assert units > 0 or stock > 0 or mean < 40


def test_a_replay_counts_as_a_slow_loop_does():
    demand = np.random.default_rng(0).poisson(5, (1, 30)).astype(float)
    costs = terms(1, lead_time=2, holding_cost=0.5, shortage_cost=3)
    found = Replay(demand, 9, costs, 3, 4).run(lambda *_: np.array([4.0]))
    stock, held, lost = np.ceil(2 * demand[0, 6:10].mean()), 0, 0
    for period in range(10, 30):
        landed = period >= 12
        left = stock + 4 * landed - demand[0, period]
        stock = max(left, 0)
        held, lost = held + landed * stock, lost + landed * max(-left, 0)
    assert found.cost == pytest.approx(0.5 * held + 3 * lost)
    assert found.demand_met == pytest.approx(1 - lost / demand[0, 12:].sum())
    assert found.mean_stock == pytest.approx(held / 18)
