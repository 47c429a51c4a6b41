"""DeepAR (Salinas et al., 2020): an autoregressive LSTM with a Student-t likelihood."""

from collections.abc import Callable

import keras
import numpy as np
from keras import layers, ops
from scipy.special import stdtrit

from shelfcast.models.neural.net import Net, Shape, Tensor, as_sequence

_FREEDOM = 6.0


def build(shape: Shape) -> Net:
    return _DeepAr(shape)


class _DeepAr(Net):
    """Each period's input is the value before it and its own tags. Every period is a target."""

    paths = 100

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.stack = [
            layers.LSTM(shape.width, return_sequences=True, return_state=True)
            for _ in range(shape.depth)
        ]
        self.head = layers.Dense(2, dtype="float32")
        window, tags = keras.Input((shape.window,)), keras.Input((shape.window, shape.tags))
        sequence = layers.Concatenate()([as_sequence(window), tags])
        self.model = keras.Model([window, tags], self.head(self._read(sequence)[0]))

    @property
    def back(self) -> int:
        return self.shape.window - 1

    def _read(self, sequence: Tensor) -> tuple[Tensor, list[Tensor]]:
        states = []
        for lstm in self.stack:
            sequence, *state = lstm(sequence)
            states += state
        return sequence, states

    def cell_loss(self, target: Tensor, output: Tensor) -> Tensor:
        centre, scale = _parameters(output)
        surprise = ops.log1p(ops.square((target - centre) / scale) / _FREEDOM)
        return ops.log(scale) + (_FREEDOM + 1) / 2 * surprise

    def noise(self, steps: int, seed: int) -> np.ndarray:
        """Each step's draws cover the distribution evenly, in mirrored pairs."""
        random, half = np.random.default_rng(seed), self.paths // 2
        ranks = random.permuted(np.tile(np.arange(half), (steps, 1)), axis=1).T
        draws = stdtrit(_FREEDOM, (ranks + 0.5) / self.paths) * random.choice([-1, 1], ranks.shape)
        return np.vstack([draws, -draws], dtype=np.float32)

    def start(self, window: Tensor, past_tags: Tensor) -> list[Tensor]:
        sequence = ops.concatenate([window[:, :-1, None], past_tags], axis=-1)
        return [window[:, -1:], *self._read(sequence)[1]]

    def step(
        self, state: list[Tensor], tags: Tensor, noise: Tensor, bound: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        hidden, states = ops.concatenate([state[0], tags[:, 0]], axis=-1), []
        for i, lstm in enumerate(self.stack):
            hidden, after = lstm.cell(hidden, state[1 + 2 * i : 3 + 2 * i])
            states += after
        centre, scale = _parameters(self.head(hidden))
        value = bound(centre[:, None] + scale[:, None] * noise)
        return value, [value, *states]


def _parameters(output: Tensor) -> tuple[Tensor, Tensor]:
    return output[..., 0], ops.softplus(output[..., 1]) + 0.02
