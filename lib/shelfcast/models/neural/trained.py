"""A trained network: forecasting with it, saving it and restoring it."""

import io
import json
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from shelfcast.errors import InputError
from shelfcast.models.base import Forecast, Panel
from shelfcast.models.neural.device import computing_on
from shelfcast.models.neural.net import Net, Shape
from shelfcast.models.neural.rollout import Rollout
from shelfcast.models.neural.settings import NetworkSettings
from shelfcast.models.neural.strategies import CONTEXT, STRATEGIES
from shelfcast.models.neural.training import Schedule, train
from shelfcast.models.neural.windows import Encoding, pool
from shelfcast.models.task import Task

_LONGEST_DIRECT = 120
# By whether the metric wants the mean.
_BENDS = {True: 6.0, False: 0.5}
_WINDOWS = {24: 48, 7: 31, 5: 22, 52: 26, 12: 24, 4: 12}


@dataclass
class FittedNetwork:
    model: NetworkSettings
    task: Task
    encoding: Encoding
    net: Net
    strategy: str
    error: float
    """The deviation of its scaled errors."""
    lift: float
    """Logarithms fall short of the mean by this factor."""
    device: str

    def __post_init__(self) -> None:
        back = CONTEXT if self.strategy == "direct" else self.net.back
        self.rollout = Rollout(self.net, back, self.task.horizon, self.task.seed)

    def predict(self, panel: Panel) -> Forecast:
        seen, member, share = _as_seen(self.model, panel)
        strategy = STRATEGIES[self.strategy](seen, self.encoding)
        with computing_on(self.device, self.task.seed):
            paths = strategy.paths(self.net, self.rollout)
        low, median, high = np.quantile(paths, [0.1, 0.5, 0.9], axis=1)
        mean = paths.mean(axis=1) if self.strategy == "recursive" else median
        mean = np.where(seen.signed[:, None], mean, mean * self.lift)
        point = mean if self.task.wants_mean else median
        if self.model.pool_by:  # The errors of a sum say little about those of its parts.
            return Forecast(mean[member] * share, point[member] * share)
        if self.net.paths == 1:
            return Forecast(mean, point, self.error * strategy.deviation(mean))
        return Forecast(mean, point, (high - low) / 2.563)

    @property
    def saved(self) -> dict[str, Any]:
        """Plain JSON and plain arrays: nothing in them is code."""
        description = {
            "architecture": self.model.architecture,
            "inputs": _inputs(self.model, self.task),
            "encoding": asdict(self.encoding),
            "shape": asdict(self.net.shape),
            "strategy": self.strategy,
            "horizon": self.task.horizon,
            "error": self.error,
            "lift": self.lift,
        }
        np.savez(weights := io.BytesIO(), *self.net.model.get_weights())
        return {"description": json.dumps(description), "weights": weights.getvalue()}


def _as_seen(model: NetworkSettings, panel: Panel) -> tuple[Panel, np.ndarray, np.ndarray]:
    if model.pool_by:
        return pool(panel, panel.group(model.pool_by))
    return panel, np.arange(len(panel)), np.ones(1)


def _inputs(model: NetworkSettings, task: Task) -> dict[str, Any]:
    """What must be the same for saved weights to mean the same."""
    calendar = [name for name in task.calendar if not name.startswith("event_")]
    columns = task.drivers
    return {
        "seasons": list(task.seasons),
        "calendar": calendar,
        "columns": columns,
        "pool_by": model.pool_by,
    }


def _build(model: NetworkSettings, shape: Shape) -> Net:
    return import_module(f"{__package__}.{model.architecture}").build(shape)


def fit(model: NetworkSettings, sample: Panel, device: str) -> FittedNetwork:
    task, seen = sample.task, _as_seen(model, sample)[0]
    name = model.strategy or _usual_strategy(model, task)
    window = model.window or max(min(_usual_window(name, task), sample.length // 2), 2)
    encoding = Encoding.of(seen, window, model.week_of_month)
    strategy = STRATEGIES[name](seen, encoding)
    shape = Shape(window, strategy.tags, min(model.head, task.horizon), model.depth, model.width)
    if name == "direct":
        length = CONTEXT + task.horizon if model.architecture == "deepar" else window
        shape = replace(shape, window=length, head=1)
    epochs = model.epochs
    if name == "direct" and "epochs" not in model.model_fields_set:
        epochs = model.direct_epochs
    schedule = Schedule(epochs, model.batch_size, model.learning_rate, task.seed, window)
    with computing_on(device, task.seed):
        net = _build(model, shape)
        if name == "direct":
            net.bend = _BENDS[task.wants_mean]
        errors = train(net, strategy, schedule)
        error = float(np.sqrt(np.mean(errors**2)))
        return FittedNetwork(
            model, task, encoding, net, name, error, strategy.shortfall(net), device
        )


def _usual_strategy(model: NetworkSettings, task: Task) -> str:
    rolls = "head" in model.model_fields_set or task.horizon > _LONGEST_DIRECT
    return "recursive" if rolls else "direct"


def _usual_window(strategy: str, task: Task) -> int:
    if strategy == "direct":  # Its rules hold the seasons, and older errors are only noise.
        return 7
    season = task.seasons[0]
    return _WINDOWS.get(season, max(2 * season, 8))


def restore(
    model: NetworkSettings, task: Task, saved: dict[str, Any], device: str
) -> FittedNetwork:
    """The architecture is rebuilt from our own code, by the model's name. Only numbers are read."""
    description = json.loads(saved["description"])
    mine = {"architecture": model.architecture} | _inputs(model, task)
    theirs = {"architecture": description["architecture"]} | description["inputs"]
    if description.get("strategy") == "direct":
        mine["horizon"], theirs["horizon"] = task.horizon, description["horizon"]
    for name in mine:
        if mine[name] != theirs[name]:
            raise InputError(
                f"The saved network cannot be reused: its {name} was "
                f"{theirs[name]}, and this run's is {mine[name]}."
            )
    with computing_on(device, task.seed):
        net = _build(model, Shape(**description["shape"]))
        with np.load(io.BytesIO(saved["weights"]), allow_pickle=False) as arrays:
            net.model.set_weights([arrays[f"arr_{i}"] for i in range(len(arrays))])
        encoding = Encoding(**description["encoding"])
        # Version 0.1.0 saved neither.
        strategy, lift = description.get("strategy", "recursive"), description.get("lift", 1.0)
        return FittedNetwork(
            model, task, encoding, net, strategy, description["error"], lift, device
        )
