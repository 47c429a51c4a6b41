"""neuralforecast's networks on arena tasks: neuralforecast_peer.py ARENA TASK... [--steps N]

It needs an environment with neuralforecast. Each model has its default settings, a window of twice
the horizon, robust scaling, and the prices and known columns if it takes them.
"""

import argparse
import runpy
import time
from pathlib import Path

import pandas as pd
import yaml
from neuralforecast import NeuralForecast, models

from common import show


def frames(task: Path, given: dict) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """The history and the future on one grid of numbered periods, with a mask for the gaps."""
    keys, time_column = given["keys"], given["time"]
    history, actuals = (
        pd.read_parquet(task / f"{name}.parquet") for name in ("history", "actuals")
    )
    columns = [given[role] for role in ("price", "base_price") if role in given]
    columns += given.get("known", [])
    plan = pd.read_parquet(task / "plan.parquet") if columns else actuals[[*keys, time_column]]
    rows = pd.concat([history, plan]).rename(columns={given["target"]: "y"})
    times = pd.DataFrame({time_column: sorted({*rows[time_column], *actuals[time_column]})})
    series = history[keys].drop_duplicates(ignore_index=True).reset_index(names="unique_id")
    grid = series.merge(times.reset_index(names="ds"), how="cross").merge(rows, how="left")
    grid["available_mask"] = grid["y"].notna() * 1.0
    filled = ["y", *columns]
    grid[filled] = grid.groupby("unique_id")[filled].ffill()
    grid = grid.dropna(subset=filled)
    is_past = grid[time_column] <= history[time_column].max()
    return grid[is_past], grid[~is_past], columns


def measure(task: Path, name: str, steps: dict[str, int]) -> None:
    config = yaml.safe_load((task / "config.yaml").read_text())
    past, future, columns = frames(task, config["input"])
    kind, horizon = getattr(models, name), config["horizon"]
    columns = columns if kind.EXOGENOUS_FUTR else []
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    settings = {"scaler_type": "robust", "start_padding_enabled": True} | quiet | steps
    model = kind(horizon, 2 * horizon, futr_exog_list=columns or None, **settings)
    model.lr_decay_steps = int(model.lr_decay_steps)  # PyTorch 2.16 refuses its default of 10e7.
    started, engine = time.perf_counter(), NeuralForecast([model], freq=1)
    engine.fit(past[["unique_id", "ds", "y", "available_mask", *columns]])
    found = engine.predict(futr_df=future[["unique_id", "ds", *columns]] if columns else None)
    seconds = time.perf_counter() - started
    point = found[f"{name}-median" if f"{name}-median" in found else name].clip(lower=0)
    rows = future.merge(found.assign(forecast=point, mean=point), on=["unique_id", "ds"])
    kept = [*config["input"]["keys"], config["input"]["time"], "forecast", "mean"]
    score = runpy.run_path(str(task.parent / "score.py"))["score"]
    show(f"{task.name} {name}", error=score(task, rows[kept])["error"], seconds=seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arena", type=Path)
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--models", nargs="+", default=["MLP", "NBEATS", "LSTM", "DeepAR"])
    parser.add_argument("--steps", type=int, help="training steps, in place of the default 1,000")
    given = parser.parse_args()
    for task in given.tasks:
        for name in given.models:
            measure(given.arena / task, name, {"max_steps": given.steps} if given.steps else {})
