"""A retailer whose effects are known, forecast by the default models."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import shelfcast
from support import WEEK, config

HORIZON = 14


@pytest.fixture(scope="session")
def shop(spark, tmp_path_factory):
    """Item i0's price takes sales from i1 alone, and item i7's price never moves."""
    random, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=280 + HORIZON)
    shape = 6, 8, len(days)
    cuts = np.where(random.random(shape) < 0.2, random.uniform(0.65, 0.85, shape), 1)
    cuts[:, 7] = 1
    promo = (random.random(shape) < 0.15) * 1
    elasticity = random.normal(-2, 0.4, (6, 8, 1))
    lift = np.exp(random.normal(0.4, 0.1, (6, 8, 1)))
    rivals = np.ones(shape)
    rivals[:, 1] = cuts[:, 0] ** 0.8
    factors = {
        "baseline": random.uniform(40, 120, (6, 8, 1)),
        "season": WEEK[days.weekday],
        "price": cuts**elasticity,
        "rivals": rivals,
        "promo": lift**promo,
    }
    index = [[f"s{i}" for i in range(6)], [f"i{i}" for i in range(8)], days.date]
    rows = pd.MultiIndex.from_product(index, names=["store", "item", "date"]).to_frame(index=False)
    so_far = np.cumprod(np.broadcast_arrays(*factors.values()), axis=0).reshape(len(factors), -1)
    truth = rows.assign(**dict(zip(factors, np.diff(so_far, axis=0, prepend=0), strict=True)))
    effects = rows[rows["date"] == days[0].date()].assign(
        price=elasticity.ravel(), promo=lift.ravel()
    )
    rows = rows.assign(kind="drinks", price=4 * cuts.ravel(), promo=promo.ravel())
    rows["units"] = random.poisson(so_far[-1])
    future = rows["date"] >= days[-HORIZON].date()
    plan = rows[future].drop(columns=["units", "kind"])
    settings = config(HORIZON, price="price", known=["promo"], attributes=["kind"])
    settings["backtest"] = {"folds": 1}
    output = tmp_path_factory.mktemp("shop")
    return SimpleNamespace(
        result=shelfcast.run(settings, rows[~future], plan, output, spark),
        settings=settings,
        output=output,
        plan=plan,
        truth=truth[future],
        effects=effects.set_index(["store", "item"]).drop(columns="date"),
    )
