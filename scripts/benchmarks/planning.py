"""On arena tasks: planning.py (stock_outs | launches | lead_time | scorecard) TASK..."""

import runpy
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import shelfcast
from common import show


class Task:
    def __init__(self, folder: str) -> None:
        self.folder, self.config = Path(folder), shelfcast.load(f"{folder}/config.yaml")
        given = self.config.input
        self.keys, self.time, self.target = list(given.keys), given.time, given.target
        self.history, self.actuals = (
            pd.read_parquet(f"{folder}/{n}.parquet") for n in ("history", "actuals")
        )
        self.plan = pd.read_parquet(given.plan) if given.plan else None
        self.period = pd.factorize(self.history[self.time], sort=True)[0]
        self.series = self.history.groupby(self.keys).ngroup().to_numpy()

    def run(self, history: pd.DataFrame, *settings: str, **options: Any) -> Any:
        options = {"plan": self.plan, "publish": False, "quiet": True} | options
        return shelfcast.run(shelfcast.load(self.config, settings), history, **options)

    def chosen(self, share: float) -> np.ndarray:
        return (np.random.default_rng(0).random(self.series.max() + 1) < share)[self.series]


def stock_outs(task: Task) -> None:
    """A fifth of the series lose a tenth of their fortnights, and their last three weeks."""
    back, chosen = task.period.max() - task.period, task.chosen(0.2)
    stretches = np.random.default_rng(1).random((task.series.max() + 1, back.max() // 14 + 1)) < 0.1
    empty = chosen & ((back < 21) | stretches[task.series, back // 14])
    blanked = task.history.assign(shelf=~empty)
    blanked.loc[empty, task.target] = 0
    actuals = task.actuals.merge(task.history.loc[chosen, task.keys].drop_duplicates())
    for name, history, settings in [
        ("clean", task.history, []),
        ("with the column", blanked, ["input.in_stock=shelf"]),
        ("without the column", blanked, []),
    ]:
        result = task.run(history, *settings)
        means = result.forecasts.toPandas().merge(actuals[task.keys].drop_duplicates())["mean"]
        runs = result.table("zero_runs").where("cause in ('stock_out', 'closure')").toPandas()
        show(
            name,
            bias=means.sum() / actuals[task.target].sum() - 1,
            flagged=runs["periods"].sum() / len(history),
        )


def launches(task: Task) -> None:
    """A tenth of the series lose their history. With no category, the brand stands for one."""
    chosen, attributes = task.chosen(0.1), list(task.config.input.attributes)
    hidden = task.history[chosen].drop_duplicates(task.keys)[[*task.keys, *attributes]]
    seen, category = task.history[~chosen], [*attributes, task.keys[-1]][0]
    plan = task.plan.merge(hidden, "left", task.keys)
    found = task.run(seen, plan=plan).forecasts.toPandas()
    rows = task.actuals.merge(hidden).merge(found, on=[*task.keys, task.time])
    actual = rows[task.target]
    metric = {
        "rmsle": lambda f: np.sqrt(np.mean((np.log1p(f) - np.log1p(actual)) ** 2)),
        "wape": lambda f: np.abs(f - actual).sum() / actual.sum(),
    }[task.config.metric]
    ours, plain = (
        metric(rows["forecast"]),
        metric(rows[category].map(seen.groupby(category)[task.target].mean())),
    )
    inside = actual.between(rows["p10"], rows["p90"]).mean()
    show(task.folder.name, error=ours, category_mean=plain, gain=1 - ours / plain, coverage=inside)


def lead_time(task: Task) -> None:
    """Half the horizon, from several origins a horizon apart."""
    periods, covered = task.config.horizon // 2, []
    rows = pd.concat([task.history, task.actuals])
    times = np.sort(rows[task.time].unique())
    # In these two, one season or one brand's promotion moves every store at once.
    origins = 6 if task.folder.name in ("store_item", "orange_juice") else 3
    for origin in task.period.max() - task.config.horizon * np.arange(origins):
        plan = task.history[task.period > origin].drop(columns=task.target)
        settings = f"lead_time={{periods: {periods}, service_level: 0.9}}"
        options = {"plan": plan} if len(plan) and task.plan is not None else {}
        found = task.run(task.history[task.period <= origin], settings, **options).table(
            "lead_times"
        )
        within = rows[rows[task.time].isin(times[origin + 1 : origin + 1 + periods])]
        sums = (
            within.groupby(task.keys)[task.target].agg(["sum", "size"]).query(f"size == {periods}")
        )
        both = found.toPandas().join(sums, task.keys, "inner")
        covered.append(round(float((both["sum"] <= both["quantile"]).mean()), 3))
    show(task.folder.name, covered=float(np.mean(covered)), by_origin=covered)


def scorecard(task: Task) -> None:
    """Eight weekly runs, and their scorecard beside a pandas calculation."""
    last, read = (
        task.history[task.time].max(),
        runpy.run_path(f"{task.folder}/../score.py")["read_forecasts"],
    )
    with TemporaryDirectory() as output:
        for week in range(last - 8, last):
            task.run(
                task.history,
                "models=ses",
                "backtest.folds=0",
                as_of=week,
                output=output,
                publish=True,
            )
        found = pd.DataFrame(shelfcast.score(task.config, output)).query(
            "level == 'series' and step > 0"
        )
        rows = read(Path(output, "archive")).merge(task.history)
    rows["miss"] = rows["forecast"] - rows[task.target]
    rows = rows.assign(
        size=rows["miss"].abs(), inside=rows[task.target].between(rows["p10"], rows["p90"])
    )
    steps = rows.groupby(rows[task.time] - rows["origin"])
    sums = (
        steps[["size", "miss"]]
        .sum()
        .div(steps[task.target].sum(), axis=0)
        .join(steps["inside"].mean())
    )
    difference = np.abs(found[["wape", "bias", "coverage"]].to_numpy() - sums.to_numpy()).max()
    show("scorecard", steps=len(found), largest_difference=float(difference))


if __name__ == "__main__":
    for folder in sys.argv[2:]:
        globals()[sys.argv[1]](Task(folder))
