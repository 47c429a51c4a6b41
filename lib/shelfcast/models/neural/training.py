"""The one training loop."""

from collections.abc import Callable
from dataclasses import dataclass

import keras
import numpy as np

from shelfcast.models.base import Unsuited
from shelfcast.models.neural.net import Net, centres
from shelfcast.models.neural.strategies import Strategy
from shelfcast.progress import advance

_MOST_BATCHES = 200
_BATCHES_AT_ONCE = 20
_CHECKED = 8192
# The loss on a few periods moves this much by chance from one epoch to the next.
_NOISE = 0.04


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int
    window: int


class _Batches(keras.utils.PyDataset):
    """Windows are cut a batch at a time, so memory follows the sample and not their number."""

    def __init__(
        self, net: Net, strategy: Strategy, cells: np.ndarray, end: int, schedule: Schedule
    ) -> None:
        super().__init__()
        self.net, self.strategy, self.cells, self.end = net, strategy, cells, end
        self.schedule, self.epoch = schedule, 0

    def __len__(self) -> int:
        rounds = len(self.cells) / self.schedule.batch_size / _BATCHES_AT_ONCE
        return int(np.clip(np.ceil(rounds) * _BATCHES_AT_ONCE, 2 * _BATCHES_AT_ONCE, _MOST_BATCHES))

    def __getitem__(self, index: int) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        random = np.random.default_rng([self.schedule.seed, self.end, self.epoch, index])
        return self.examples(random.choice(self.cells, self.schedule.batch_size), random)

    def on_epoch_end(self) -> None:
        self.epoch += 1

    def examples(
        self, cells: np.ndarray, random: np.random.Generator
    ) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        window, tags, target = self.strategy.examples(self.net, cells, self.end, random)
        return (window, tags), target


class _EarlyStop(keras.callbacks.Callback):
    """Keeps the latest epoch whose loss is within noise of the best, since the rate falls."""

    def __init__(self, loss: Callable[[], float], patience: int) -> None:
        super().__init__()
        self.loss = loss
        self.patience, self.best, self.epoch, self.weights = patience, np.inf, 0, None

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        self.best = min(self.best, loss := self.loss())
        if self.weights is None or loss <= self.best + _NOISE * abs(self.best):
            self.epoch, self.weights = epoch, self.model.get_weights()
        self.model.stop_training = epoch - self.epoch >= self.patience

    def on_train_end(self, logs: dict[str, float]) -> None:
        self.model.set_weights(self.weights)


def train(net: Net, strategy: Strategy, schedule: Schedule) -> np.ndarray:
    """Fit `net`, and return its scaled errors on the latest periods from before it learned them."""
    known, length = strategy.known, strategy.known.shape[1]
    cells = np.flatnonzero(
        known & (known.cumsum(axis=1) > max(min(schedule.window, length) // 4, 1))
    )
    split = length - max(min(length // 10, schedule.window), 1)
    late = cells % length >= split
    if late.all() or not late.any():
        raise Unsuited("too little history to learn from")
    everything = _Batches(net, strategy, cells, length, schedule)
    most = _CHECKED // (8 if net.paths > 1 else 1)
    checked = everything.examples(cells[late][:: -(-late.sum() // most)], np.random.default_rng(0))
    net.model.compile(
        keras.optimizers.Adam(global_clipnorm=5.0), net.loss, steps_per_execution=_BATCHES_AT_ONCE
    )

    def rate(epoch: int) -> float:
        advance(epoch, schedule.epochs)
        return float(
            schedule.learning_rate * (1 + np.cos(np.pi * (epoch + 0.5) / schedule.epochs)) / 2
        )

    def predicted() -> np.ndarray:
        return net.model.predict(checked[0], batch_size=1024, verbose=0)

    def loss() -> float:
        """Keras 3.5 reports no validation loss for fewer batches than it runs at once."""
        return float(keras.ops.mean(net.loss(checked[1], predicted())))

    stop = _EarlyStop(loss, patience=max(schedule.epochs // 2, 3))
    net.model.fit(
        _Batches(net, strategy, cells[~late], split, schedule),
        epochs=schedule.epochs,
        callbacks=[keras.callbacks.LearningRateScheduler(rate), stop],
        shuffle=False,
        verbose=0,
    )
    errors = checked[1] - centres(predicted())
    # The latest periods have picked the epoch. A gentle last one lets the network learn from them.
    net.model.optimizer.learning_rate = schedule.learning_rate / 100
    net.model.fit(everything, epochs=1, shuffle=False, verbose=0)
    return errors[~np.isnan(errors)]
