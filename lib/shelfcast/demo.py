"""A small made-up retailer, with seasons, promotions and slow movers."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from shelfcast.errors import InputError

HORIZON = 28

CONFIG = f"""\
input:
  history: sales.csv
  plan: plan.csv
  keys: [store, item]
  time: date
  target: units
  price: price
  known: [promo]
  attributes: [category]
horizon: {HORIZON}
"""
_ORDERS = """\
orders:
  stock: stock.csv
  lead_time: 3
  review: 7
  service_level: 0.95
  pack_size: pack
"""

_STORES = {"Airport": 0.6, "Harbour": 1.0, "Old Town": 1.3, "University": 0.8}
# Category, daily sales, price, and the day of the year when it peaks with the size of that peak.
_ITEMS = {
    "Cola": ("Drinks", 30, 1.50, 200, 0.3),
    "Lemonade": ("Drinks", 12, 1.80, 200, 0.6),
    "Hot chocolate": ("Drinks", 6, 3.20, 10, 0.7),
    "Bread": ("Bakery", 45, 2.10, 0, 0.0),
    "Croissant": ("Bakery", 20, 1.10, 120, 0.1),
    "Fruit cake": ("Bakery", 1.5, 7.50, 350, 0.9),
    "Batteries": ("Household", 0.8, 4.90, 355, 0.4),
    "Umbrella": ("Household", 0.3, 12.00, 300, 0.5),
    "Kettle": ("Household", 0.08, 29.00, 0, 0.0),
}
_WEEK = np.array([0.85, 0.8, 0.9, 0.95, 1.2, 1.45, 0.85])


def demo_data() -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
    """A config, two years of sales and a plan."""
    random, days = np.random.default_rng(7), pd.date_range("2024-01-01", periods=730 + HORIZON)
    series = []
    for item, (category, rate, price, peak, swing) in _ITEMS.items():
        year = np.exp(swing * np.cos(2 * np.pi * (days.day_of_year - peak) / 365))
        for store, size in _STORES.items():
            promo = np.repeat(random.random(len(days) // 7 + 1) < 0.12, 7)[: len(days)]
            growth = 1.08 ** (np.arange(len(days)) / 365)
            demand = rate * size * year * growth * _WEEK[days.weekday] * np.where(promo, 1.9, 1)
            columns = {"store": store, "item": item, "category": category, "date": days}
            columns |= {"price": np.round(price * np.where(promo, 0.75, 1), 2), "promo": promo * 1}
            series.append(pd.DataFrame(columns | {"units": random.poisson(demand)}))
    rows = pd.concat(series)
    future = rows["date"] >= days[-HORIZON]
    return yaml.safe_load(CONFIG), rows[~future], rows[future].drop(columns=["units", "category"])


def _stock(history: pd.DataFrame) -> pd.DataFrame:
    """Between two and twelve days' worth of each item."""
    daily = history.groupby(["store", "item"])["units"].apply(lambda units: units.tail(28).mean())
    days = np.random.default_rng(7).uniform(2, 12, len(daily))
    columns = {"on_hand": (daily * days).round().astype(int), "pack": np.where(daily > 5, 12, 1)}
    return pd.DataFrame(columns).reset_index()


def write_demo(folder: Path) -> Path:
    """Returns the config's path. It overwrites nothing."""
    _, history, plan = demo_data()
    texts = {"sales.csv": history.to_csv(index=False), "plan.csv": plan.to_csv(index=False)}
    texts["stock.csv"] = _stock(history).to_csv(index=False)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (texts | {"config.yaml": CONFIG + _ORDERS}).items():
        if (folder / name).exists() and (folder / name).read_bytes() != text.encode():
            raise InputError(f"{folder / name} is not the demo's. Name another --folder.")
        (folder / name).write_bytes(text.encode())
    return folder / "config.yaml"
