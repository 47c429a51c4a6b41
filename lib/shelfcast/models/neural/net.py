"""What the training loop and the rollout need of an architecture."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import layers, ops

Tensor = Any


@dataclass(frozen=True)
class Shape:
    window: int
    tags: int
    head: int
    """How many periods one call forecasts."""
    depth: int
    width: int


class Net:
    """A network from a window and the next periods' tags to those periods' values."""

    paths = 1
    """How many futures to roll out for each series."""
    bend = np.inf
    """Errors beyond this count in proportion, and no longer by their square."""

    def __init__(self, shape: Shape, body: Callable[[Tensor, Tensor, Shape], Tensor]) -> None:
        self.shape = shape
        window, tags = keras.Input((shape.window,)), keras.Input((shape.head, shape.tags))
        self.model = keras.Model([window, tags], body(window, layers.Flatten()(tags), shape))

    @property
    def back(self) -> int:
        """How many periods of the window also have tags and count in the loss."""
        return 0

    def loss(self, target: Tensor, output: Tensor) -> Tensor:
        known = ops.logical_not(ops.isnan(target))
        losses = self.cell_loss(ops.where(known, target, 0.0), ops.cast(output, "float32"))
        return ops.mean(ops.where(known, losses, 0.0), axis=-1)

    def cell_loss(self, target: Tensor, output: Tensor) -> Tensor:
        miss = ops.abs(target - output)
        within = ops.minimum(miss, self.bend)
        return within * (2 * miss - within)

    def noise(self, steps: int, seed: int) -> np.ndarray:
        """(path, step). Every series gets the same draws, so its batch cannot change its result."""
        return np.zeros((1, steps), np.float32)

    def start(self, window: Tensor, past_tags: Tensor) -> list[Tensor]:
        return [window]

    def step(
        self, state: list[Tensor], tags: Tensor, noise: Tensor, bound: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        value = bound(self.model([state[0], tags], training=False))
        return value, [ops.concatenate([state[0], value], axis=1)[:, self.shape.head :]]


def centres(output: np.ndarray) -> np.ndarray:
    """(example, period), from a network that may also give each period's scale."""
    return output[..., 0] if output.ndim == 3 else output


def dense(values: Tensor, width: int, depth: int = 1) -> Tensor:
    for _ in range(depth):
        values = layers.Dense(width, activation="relu")(values)
    return values


def regression_head(values: Tensor, shape: Shape) -> Tensor:
    """Outputs stay in 32 bits under mixed precision."""
    return layers.Dense(shape.head, dtype="float32")(values)


def as_sequence(window: Tensor) -> Tensor:
    return layers.Reshape((-1, 1))(window)


def stacked_lstm(sequence: Tensor, shape: Shape) -> Tensor:
    """Default activations and no recurrent dropout, which is what cuDNN requires."""
    for layer in range(1, shape.depth + 1):
        sequence = layers.LSTM(shape.width, return_sequences=layer < shape.depth)(sequence)
    return sequence
