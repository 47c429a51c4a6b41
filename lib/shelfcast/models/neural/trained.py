"""A trained network: forecasting with it, saving it and restoring it."""

import io
import json
from dataclasses import asdict, dataclass
from importlib import import_module
from typing import Any

import numpy as np

from shelfcast.errors import InputError
from shelfcast.models.base import Forecast, Panel
from shelfcast.models.neural.device import computing_on
from shelfcast.models.neural.net import Net, Shape
from shelfcast.models.neural.rollout import Rollout
from shelfcast.models.neural.settings import NetworkSettings
from shelfcast.models.neural.training import Schedule, train
from shelfcast.models.neural.windows import Encoding, Windows, pool
from shelfcast.models.task import Task

_WINDOWS = {24: 168, 7: 31, 5: 22, 52: 26, 12: 24, 4: 12}


@dataclass
class FittedNetwork:
    model: NetworkSettings
    task: Task
    encoding: Encoding
    net: Net
    error: float
    """The deviation of its scaled errors one step ahead."""
    device: str

    def __post_init__(self) -> None:
        self.rollout = Rollout(self.net, self.task.horizon, self.task.seed)

    def predict(self, panel: Panel) -> Forecast:
        seen, member, share = _as_seen(self.model, panel)
        windows = Windows(seen, self.encoding)
        with computing_on(self.device, self.task.seed):
            paths = windows.centre[:, None] + windows.scale[:, None] * self.rollout.paths(windows)
        mean = paths.mean(axis=1)[member] * share
        if self.model.pool_by:  # The errors of a sum say little about those of its parts.
            return Forecast(mean)
        if self.net.paths == 1:
            growth = np.arange(1, panel.horizon + 1) ** 0.1
            return Forecast(mean, spread=self.error * windows.scale * growth)
        low, median, high = np.quantile(paths, [0.1, 0.5, 0.9], axis=1)
        squared = self.task.wants_mean
        return Forecast(mean, mean if squared else median, (high - low) / 2.563)

    @property
    def saved(self) -> dict[str, Any]:
        """Plain JSON and plain arrays: nothing in them is code."""
        description = {
            "architecture": self.model.architecture,
            "inputs": _inputs(self.model, self.task),
            "encoding": asdict(self.encoding),
            "shape": asdict(self.net.shape),
            "error": self.error,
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
    usual = _WINDOWS.get(task.seasons[0], max(2 * task.seasons[0], 8))
    window = model.window or max(min(usual, sample.length // 2), 2)
    encoding = Encoding.of(seen, window, model.week_of_month)
    windows = Windows(seen, encoding)
    tags = windows.cut(np.zeros(1, int), np.zeros(1, int), 0, 1).tags.shape[-1]
    shape = Shape(window, tags, min(model.head, sample.horizon), model.depth, model.width)
    schedule = Schedule(model.epochs, model.batch_size, model.learning_rate, task.seed)
    with computing_on(device, task.seed):
        net = _build(model, shape)
        errors = train(net, windows, schedule)
        return FittedNetwork(model, task, encoding, net, float(np.sqrt(np.mean(errors**2))), device)


def restore(
    model: NetworkSettings, task: Task, saved: dict[str, Any], device: str
) -> FittedNetwork:
    """The architecture is rebuilt from our own code, by the model's name. Only numbers are read."""
    description = json.loads(saved["description"])
    mine = {"architecture": model.architecture} | _inputs(model, task)
    theirs = {"architecture": description["architecture"]} | description["inputs"]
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
        return FittedNetwork(model, task, encoding, net, description["error"], device)
