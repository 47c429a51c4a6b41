"""Runs forecasting tasks as whole processes, and prints our figures beside the peers'.

ARENA holds a folder for each task with `config.yaml` and `actuals.parquet`, and `score.py` and
`peers.jsonl` beside them. With several models in a run, each is also scored alone.
"""

import argparse
import runpy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from common import run, show

RETAIL = ("store_item", "food_demand", "orange_juice", "m5_sample", "car_parts")


def run_task(task: Path, settings: list[str]) -> dict[str, Any]:
    scorer = runpy.run_path(str(task.parent / "score.py"))
    peers = pd.read_json(task.parent / "peers.jsonl", lines=True).query(f"task == '{task.name}'")
    with TemporaryDirectory() as output:
        costs, summary = run(task / "config.yaml", Path(output), *settings)
        found = scorer["score"](task, scorer["read_forecasts"](Path(output, "forecasts")))
        each = scorer["read_forecasts"](Path(output, "model_forecasts"))
    for row in summary["models"][:-1]:
        error = scorer["score"](task, each[each["model"] == row["model"]])["error"]
        show(f"  {row['model']}", error=error, weight=row["weight"], seconds=row["fit_seconds"])
    best = peers[peers["bias"].abs() <= 0.25]["error"].min()
    found |= {"best_peer": best, "ratio": found["error"] / best, "seconds": costs["seconds"]}
    found["quantile_ratio"] = found["quantile_loss"] / peers["quantile_loss"].min()
    if (backtest := summary["models"][-1])[
        "above"
    ] is not None:  # Three folds and the held-out origin.
        found["below_4_origins"] = (found["below_p10"] + 3 * backtest["below"]) / 4
        found["above_4_origins"] = (found["above_p90"] + 3 * backtest["above"]) / 4
    show(task.name, **found)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arena", type=Path)
    parser.add_argument("tasks", nargs="*", default=[*RETAIL, "m4_hourly"])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    found = pd.DataFrame({name: run_task(given.arena / name, given.set) for name in given.tasks}).T
    if set(RETAIL) <= set(found.index):
        means = np.exp(np.log(found.loc[list(RETAIL), ["ratio", "quantile_ratio"]]).mean())
        show("geometric means, retail", **means, all_seconds=found["seconds"].sum())


if __name__ == "__main__":
    main()
