"""The two ways in which a network is trained and asked for a horizon."""

from typing import NamedTuple, Protocol

import numpy as np

from shelfcast.models.arrays import mean_known, ratio
from shelfcast.models.base import Panel
from shelfcast.models.neural.anchored import Anchored
from shelfcast.models.neural.net import Net, centres
from shelfcast.models.neural.rollout import Rollout
from shelfcast.models.neural.windows import Batch, Encoding, Windows

# How many periods a network that samples paths reads before the origin.
CONTEXT = 8
_MEASURED = 30_000
_BATCH_NUMBERS = 4_000_000


class Strategy(Protocol):
    """A panel as a network sees it. A cell is a position in its flattened history."""

    known: np.ndarray
    tags: int

    def examples(self, net: Net, cells: np.ndarray, end: int, random: np.random.Generator) -> Batch:
        """Those that forecast these cells, with no target from period `end` on."""

    def paths(self, net: Net, rollout: Rollout) -> np.ndarray:
        """Demand over the horizon, as (series, path, step)."""

    def shortfall(self, net: Net) -> float:
        """What a trained network's forecasts must be multiplied by, to reach the mean."""

    def deviation(self, point: np.ndarray) -> np.ndarray:
        """In units of demand: the size of an error that is 1 to the network."""


class Recursive:
    """The next periods from the last values, and so on from its own output."""

    def __init__(self, panel: Panel, encoding: Encoding) -> None:
        self.windows, self.known = Windows(panel, encoding), panel.known
        self.tags = self.windows.cut(np.zeros(1, int), np.zeros(1, int), 0, 1).tags.shape[-1]

    def examples(self, net: Net, cells: np.ndarray, end: int, random: np.random.Generator) -> Batch:
        series, first = np.divmod(cells, self.windows.length)
        batch = self.windows.cut(series, first, net.back, net.shape.head)
        withheld = first[:, None] + np.arange(-net.back, net.shape.head) >= end
        return batch._replace(target=np.where(withheld, np.nan, batch.target))

    def paths(self, net: Net, rollout: Rollout) -> np.ndarray:
        windows, parts = self.windows, []
        for series in _batches(len(self.known), rollout.steps * (net.shape.tags + net.paths)):
            batch = windows.cut(
                series, np.full(len(series), windows.length), net.back, rollout.steps
            )
            parts.append(rollout.paths(batch, windows.floor[series]))
        return windows.centre[:, None] + windows.scale[:, None] * np.concatenate(parts)

    def shortfall(self, net: Net) -> float:
        return 1.0

    def deviation(self, point: np.ndarray) -> np.ndarray:
        return self.windows.scale * np.arange(1, point.shape[1] + 1) ** 0.1


class Places(NamedTuple):
    series: np.ndarray
    origin: np.ndarray
    step: np.ndarray


class Direct:
    """Every step from what is known at the origin, so that errors are not fed back."""

    def __init__(self, panel: Panel, encoding: Encoding) -> None:
        self.panel, self.anchored, self.known = panel, Anchored(panel, encoding), panel.known
        self.tags = self.anchored.cut(*np.array([0, 0, 1]).reshape(3, 1, 1)).tags.shape[-1]

    def examples(self, net: Net, cells: np.ndarray, end: int, random: np.random.Generator) -> Batch:
        return self._cut(net, self._places(net, cells, random), end)

    def _places(self, net: Net, cells: np.ndarray, random: np.random.Generator) -> Places:
        anchored = self.anchored
        series, target = np.divmod(cells[:, None], anchored.length)
        if net.paths > 1:
            return self._sequence(series, target - 1)
        step = random.integers(1, (target - anchored.starts[series]).clip(1, anchored.horizon) + 1)
        return Places(series, target - step, step)

    def _sequence(self, series: np.ndarray, origin: np.ndarray) -> Places:
        """A few periods before the origin, each one step ahead, and then the whole horizon."""
        offsets = np.arange(-CONTEXT, self.anchored.horizon)
        return Places(series, (origin + offsets.clip(max=0)).clip(0), offsets.clip(0) + 1)

    def _cut(self, net: Net, places: Places, end: int) -> Batch:
        batch = self.anchored.cut(*places)
        if net.paths == 1:
            return batch
        # Each period has the one before it as its input.
        inputs = np.nan_to_num(np.pad(batch.target[:, :-1], ((0, 0), (1, 0))))
        withheld = places.origin + places.step >= end
        withheld[:, :CONTEXT] = True
        return Batch(inputs, batch.tags, np.where(withheld, np.nan, batch.target))

    def shortfall(self, net: Net) -> float:
        panel, random = self.panel, np.random.default_rng(0)
        usable = panel.known & (panel.known.cumsum(axis=1) > 1) & ~panel.signed[:, None]
        usable[:, : -max(panel.horizon, panel.task.spans.level)] = False
        if not usable.any():
            return 1.0
        count = _MEASURED // (panel.horizon if net.paths > 1 else 1)
        places = self._places(net, random.choice(np.flatnonzero(usable), count), random)
        window, tags, target = self._cut(net, places, panel.length)
        output = net.model.predict((window, tags), batch_size=1024, verbose=0)
        expected = self.anchored.demand(centres(output), *places).clip(0)
        sold = panel.y[places.series, (places.origin + places.step).clip(max=panel.length - 1)]
        weights = ~np.isnan(target) / np.sqrt(mean_known(np.abs(panel.y)) + 1e-9)[places.series]
        return float(ratio(np.nansum(sold * weights), (expected * weights).sum(), 1.0).clip(0.7, 4))

    def paths(self, net: Net, rollout: Rollout) -> np.ndarray:
        anchored, parts = self.anchored, []
        origin, steps = np.array(anchored.length - 1), np.arange(1, anchored.horizon + 1)
        numbers = anchored.horizon * (net.shape.tags + net.shape.window + net.paths)
        for rows in _batches(len(self.known), numbers):
            series = rows[:, None]
            if net.paths > 1:
                inputs, tags, target = self._cut(
                    net, self._sequence(series, origin + 0 * series), 0
                )
                floor = np.full(series.shape, -np.inf)
                scaled = rollout.paths(Batch(inputs[:, : CONTEXT + 1], tags, target), floor)
            else:
                window, tags, _ = anchored.cut(series, origin, steps)
                by_step = window.repeat(len(steps), axis=0), tags.reshape(-1, 1, tags.shape[-1])
                scaled = net.model.predict(by_step, batch_size=2048, verbose=0).reshape(
                    len(rows), 1, -1
                )
            parts.append(anchored.demand(scaled.astype(float), series[:, None], origin, steps))
        return np.concatenate(parts)

    def deviation(self, point: np.ndarray) -> np.ndarray:
        return (point + self.anchored.cushion) * self.anchored.unit[:, None]


def _batches(series: int, numbers_each: int) -> list[np.ndarray]:
    size = int(np.clip(_BATCH_NUMBERS // numbers_each, 1, 1024))
    return np.split(np.arange(series), range(size, series, size))


STRATEGIES: dict[str, type[Direct | Recursive]] = {"direct": Direct, "recursive": Recursive}
