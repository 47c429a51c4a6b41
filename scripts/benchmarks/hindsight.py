"""Whether the backtest flatters the blend: hindsight.py ARENA [TASK...]

The earliest fold's weights and quantiles are learned from later folds. Its figures are printed
beside those of a real forecast of the same periods, made with the history cut at that fold.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import shelfcast
from common import show


def figures(rows: pd.DataFrame) -> dict[str, float]:
    actual = rows["actual"]
    return {
        "wape": float(np.abs(rows["forecast"] - actual).sum() / actual.abs().sum()),
        "coverage": float(actual.between(rows["p10"], rows["p90"]).mean()),
    }


def compare(task: Path) -> None:
    config = shelfcast.load(task / "config.yaml")
    given = config.input
    backtests = shelfcast.run(config, publish=False, quiet=True).table("backtests").toPandas()
    cutoff = backtests["origin"].min()
    fold = backtests[(backtests["origin"] == cutoff) & (backtests["model"] == "blend")]

    rows = pd.read_parquet(given.history)
    past = rows[given.time] <= pd.Series([cutoff]).astype(rows[given.time].dtype)[0]
    plan = rows[~past].drop(columns=given.target) if given.ahead_columns else None
    real = shelfcast.run(config, rows[past], plan, publish=False, quiet=True).forecasts.toPandas()
    cells = [*given.keys, given.time]
    show(f"{task.name}, the backtest", **figures(fold))
    show(f"{task.name}, really", **figures(real.merge(fold[[*cells, "actual"]], on=cells)))


if __name__ == "__main__":
    for name in sys.argv[2:] or ("food_demand", "orange_juice", "car_parts", "m4_hourly"):
        compare(Path(sys.argv[1], name))
