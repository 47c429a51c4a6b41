"""A planner's commands and the explorer, on a large output: questions.py FOLDER [SERIES]

The output is made in FOLDER unless it is there: the default on 104 weeks with prices, promotions
and orders, and one fold.
"""

import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd
import psutil
import yaml

from common import run, show, stages, timed

STORES, WEEKS, HORIZON = 100, 104, 13


def write_retailer(folder: Path, series: int) -> None:
    random = np.random.default_rng(0)
    dates = pd.date_range("2023-01-02", periods=WEEKS + HORIZON, freq="W-MON").to_numpy("M8[D]")
    items = np.arange(series // STORES)
    shape, rate = (len(items), len(dates)), random.lognormal(2.5, 1, (len(items), 1))
    for name in ("sales", "plan"):
        (folder / name).mkdir(parents=True)
    for store in range(STORES):
        promo = random.random(shape) < 0.1
        price = np.where(random.random(shape) < 0.15, 0.8, 1)
        rows = pd.DataFrame({"store": store, "item": items.repeat(len(dates))})
        rows = rows.assign(category=rows["item"] // 40, date=np.tile(dates, len(items)))
        rows = rows.assign(price=3 * price.ravel(), promo=promo.ravel() * 1)
        rows["units"] = random.poisson(rate * price**-2 * 1.5**promo).ravel()
        future = rows["date"] >= dates[WEEKS]
        rows[~future].to_parquet(folder / f"sales/{store}.parquet", index=False)
        rows[future].drop(columns="units").to_parquet(folder / f"plan/{store}.parquet", index=False)
    stock = pd.MultiIndex.from_product([range(STORES), items], names=["store", "item"]).to_frame()
    stock.assign(on_hand=random.integers(0, 80, len(stock))).to_csv(
        folder / "stock.csv", index=False
    )
    cut = {"item": items[:: len(items) // 10][:10], "date": dates[WEEKS], "until": dates[-1]}
    pd.DataFrame(cut).assign(price=2.5).to_csv(folder / "cut.csv", index=False)
    given = {"history": "sales", "plan": "plan", "keys": ["store", "item"], "time": "date"}
    given |= {"target": "units", "price": "price", "known": "promo", "attributes": "category"}
    orders = {"stock": "stock.csv", "lead_time": 2, "holding_cost": 0.1, "shortage_cost": 1}
    config = {"input": given, "horizon": HORIZON, "backtest": {"folds": 1}, "orders": orders}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


def commands(folder: Path) -> None:
    config = folder / "config.yaml"
    for name, arguments in {
        "explain a series": ["explain", 4, 92],
        "explain everything": ["explain"],
        "what-if on ten items": ["what-if", config, folder / "cut.csv"],
        "orders": ["orders", config],
        "workbook": ["workbook", folder / "meeting.xlsx", "--force"],
    }.items():
        costs, _ = timed("shelfcast", *arguments, "--output", folder / "output")
        show(name, seconds=costs["seconds"], gb=costs["all_gb"])


def explorer(folder: Path) -> None:
    started = time.perf_counter()
    command = ["shelfcast", "serve", "--port", "0", "--output", folder / "output"]
    server = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        address = server.stdout.readline().strip()
        paths = ["", "search?q=92", "search?q=7", "view?store=4&item=92"]
        paths += [f"view?store={n}&item={7 * n}" for n in (1, 2, 3)]
        for path in [*paths, "view?store=4", "view?category=3"]:
            urlopen(address + path).read()
            seconds, started = time.perf_counter() - started, time.perf_counter()
            show(
                path or "start and first screen", seconds=seconds, gb=server.memory_info().rss / 1e9
            )
    finally:
        server.terminate()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    if not folder.exists():
        write_retailer(folder, int(sys.argv[2]) if sys.argv[2:] else 200_000)
        costs, summary = run(folder / "config.yaml", folder / "output")
        show("run", **costs, stages=stages(summary))
    commands(folder)
    explorer(folder)
