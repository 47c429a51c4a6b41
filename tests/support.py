"""Made-up data, and ways to look at results that do not go through Shelfcast."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

from shelfcast.backtest.fallback import forecast_safely
from shelfcast.backtest.fitted_model import fit_model
from shelfcast.config.file import load
from shelfcast.data.frames import each_frame, union, unstaged
from shelfcast.data.grid import unpacked
from shelfcast.data.periods import Periods
from shelfcast.data.timeline import Clock, Timeline
from shelfcast.features.calendar import calendar_features, period_dates
from shelfcast.models.base import Panel
from shelfcast.models.task import Task
from shelfcast.progress import Progress
from shelfcast.session.arrow import to_arrow

ROOT = Path(__file__).parents[1]
SHELFCAST = [sys.executable, "-c", "from shelfcast.cli import app; app()"]
WEEK = np.array([0.8, 0.8, 0.9, 1.0, 1.2, 1.5, 0.8])


def config(horizon=7, **settings):
    """A config as a dict. Keys that belong under `input` are put there."""
    from shelfcast.config.input import Input

    roles = {key: settings.pop(key) for key in list(settings) if key in Input.model_fields}
    given = {"keys": ["store", "item"], "time": "date", "target": "units"} | roles
    return {"input": given, "horizon": horizon} | settings


def quick(**settings):
    """The cheapest whole run."""
    return config(**{"models": ["ses"], "backtest": {"folds": 0}} | settings)


def sales(stores=2, items=3, days=84, start="2024-01-01", seed=0):
    """Daily sales with a weekly shape."""
    dates, random = pd.date_range(start, periods=days), np.random.default_rng(seed)
    index = pd.MultiIndex.from_product(
        [[f"s{i}" for i in range(stores)], [f"i{i}" for i in range(items)], dates],
        names=["store", "item", "date"],
    )
    frame = index.to_frame(index=False)
    rate = 20.0 * (1 + index.codes[1]) * WEEK[frame["date"].dt.weekday]
    return frame.assign(date=frame["date"].dt.date, units=random.poisson(rate))


def delta(folder, table):
    """A table as delta-rs reads it: a second implementation of Delta."""
    query = QueryBuilder().register("t", DeltaTable(str(Path(folder) / table)))
    return pa.table(query.execute("select * from t").read_all()).to_pandas()


def clean_environment(**added):
    """For a process that starts an engine of its own, with nothing from the tests' session."""
    ours = "PYSPARK", "SPARK", "SHELFCAST_ENGINE"
    return {k: v for k, v in os.environ.items() if not k.startswith(ours)} | added


def kill(process):
    """One of our own processes, with all that it started."""
    for each in [process, *process.children(recursive=True)] if process.poll() is None else []:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def ordered(frame, by=("store", "item", "date")):
    return frame.sort_values(list(by)).reset_index(drop=True)


def prepared(spark, settings, history=None, plan=None, as_of=None, stage=unstaged):
    from shelfcast.data.read import Reader
    from shelfcast.preparing.inputs import Sources
    from shelfcast.preparing.prepare import prepare

    checked = load(settings)
    inputs = Sources(history, plan, as_of).read(Reader(spark, checked.input, stage), checked)
    return prepare(checked, inputs, stage, Progress(quiet=True))


def checkpointed(frames):
    return union(frame.localCheckpoint() for frame in each_frame(frames))


def grid(spark, settings, history=None, plan=None, as_of=None):
    """The filled grid under the user's names, and the inputs that it came from."""
    found = prepared(spark, settings, history, plan, as_of, checkpointed)
    given, inputs = found.config.input, found.inputs
    cells = unpacked(found.series.frame, given.group_columns, "y", "lines", *given.ahead_columns)
    rows = to_arrow(cells).to_pandas()
    rows["time"] = inputs.sales.timeline.labels().take(rows["period"].to_numpy()).to_pandas()
    names = given.group_columns | given.ahead_columns | {"time": given.time, "y": given.target}
    rows = ordered(rows.rename(columns=names), [*given.keys, given.time])
    return rows[[*names.values(), "lines"]], inputs


def slow_history_features(y, spec, drivers):
    """One series' history features, the obvious way."""
    y = pd.Series(y, dtype=float)
    log = np.sign(y) * np.log1p(y.abs())
    level, position = spec.level_window, pd.Series(np.arange(len(y)), dtype=float)

    def mean(values, width):
        return pd.Series(values, dtype=float).rolling(width, min_periods=1).mean()

    found = {f"lag_{lag}": y.shift(lag) for lag in spec.lags}
    for width in spec.windows:
        found |= {f"mean_{width}": mean(y, width), f"log_mean_{width}": mean(log, width)}
    for width in spec.deviations:
        found[f"deviation_{width}"] = y.rolling(width, min_periods=2).apply(lambda w: w.std())
    for cycle in spec.cycles:
        same = pd.concat([y.shift(cycle * back) for back in range(4)], axis=1)
        found[f"season_mean_{cycle}"] = same.mean(axis=1)
    for name, values in drivers.items():
        found |= {f"{name}_mean_{w}": mean(values, w) for w in {spec.windows[0], level}}
    return pd.DataFrame(
        found
        | {
            f"sold_share_{level}": mean((y != 0).where(y.notna()), level),
            "latest": y.ffill(),
            "mean_all": y.expanding().mean(),
            "since_sale": position - position.where(y.abs() > 0).ffill(),
        }
    )


def panel(
    y, horizon=7, seasons=(7,), ahead=None, groups=None, features=False, dated=False, **settings
):
    """Daily series from Monday 1 January 2024, as a model gets them."""
    y = np.atleast_2d(np.asarray(y, float))
    first = int(Periods("day").index(np.array(["2024-01-01"], "M8[s]"))[0])
    timeline = Timeline(Periods("day"), Clock(pa.date32()), first, y.shape[1], horizon, seasons)
    checked = load(config(horizon, **settings))
    calendar = calendar_features(timeline, settings.get("features", {}))
    task = Task.of(checked, seasons, calendar, dates=period_dates(timeline, {}) if dated else None)
    ahead = {name: np.asarray(values, np.float32) for name, values in (ahead or {}).items()}
    history = {}
    if features:
        frames = [
            slow_history_features(
                row, task.features, {k: v[i, : len(row)] for k, v in ahead.items()}
            )
            for i, row in enumerate(y)
        ]
        history = {name: np.array([f[name] for f in frames], np.float32) for name in frames[0]}
    ids = np.arange(len(y))
    return Panel(task, ids, y, groups or {"key_0": ids % 2, "key_1": ids // 2}, ahead, history)


def attempt(model, data):
    """A model's live forecast, through the engine and so with its fallback."""
    predictor = fit_model(model, data, [data.length - 1]).predictors[0]
    forecast, reasons = forecast_safely(model, predictor, data)
    return SimpleNamespace(**vars(forecast), reasons=reasons)


def promoted(series=12, days=140, horizon=7, seed=0):
    """Weekly sales that double on promotion: the panel's arguments, and the future's true means."""
    random = np.random.default_rng(seed)
    promo = (random.random((series, days + horizon)) < 0.2) * 1.0
    rate = random.uniform(30, 90, (series, 1)) * WEEK[np.arange(days + horizon) % 7] * (1 + promo)
    y = random.poisson(rate[:, :days]).astype(float)
    return {"y": y, "ahead": {"known_0": promo}, "known": ["promo"], "horizon": horizon}, rate[
        :, days:
    ]
