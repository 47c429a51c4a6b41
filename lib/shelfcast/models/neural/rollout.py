"""Rolling a network forward on its own output: one compiled loop over all series in a batch."""

import keras
import numpy as np
from keras import ops

from shelfcast.models.neural.net import Net, Tensor
from shelfcast.models.neural.windows import Windows

# In deviations. It stops a feedback loop from running away, far above any real peak.
_CEILING = 50.0
_BATCH_CELLS = 8_000_000


class Rollout(keras.Model):
    def __init__(self, net: Net, horizon: int, seed: int) -> None:
        super().__init__(dtype="float32")
        self.net, self.inner, self.horizon = net, net.model, horizon
        self.blocks = -(-horizon // net.shape.head)
        self.draws = net.noise(self.blocks, seed)

    def call(self, inputs: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        """(series × path, step), from each series' window, tags and lowest allowed value."""
        window, tags, floor = inputs
        net, head = self.net, self.net.shape.head

        def per_path(values: Tensor) -> Tensor:
            return ops.repeat(values, net.paths, axis=0) if net.paths > 1 else values

        state = [per_path(part) for part in net.start(window, tags[:, : net.back])]
        floor, draws = per_path(floor), ops.convert_to_tensor(self.draws)

        def advance(block: Tensor, carried: list[Tensor]) -> list[Tensor]:
            now = per_path(ops.take(tags, net.back + block * head + ops.arange(head), axis=1))
            noise = ops.tile(ops.take(draws, block, axis=1), [ops.shape(window)[0]])[:, None]
            value, after = net.step(carried[1:], now, noise, lambda v: ops.clip(v, floor, _CEILING))
            return [ops.concatenate([carried[0][:, head:], value], axis=1), *after]

        path = ops.tile(ops.zeros_like(floor), [1, self.blocks * head])
        return ops.fori_loop(0, self.blocks, advance, [path, *state])[0][:, : self.horizon]

    def paths(self, windows: Windows) -> np.ndarray:
        """Scaled futures, as (series, path, step)."""
        net, count = self.net, len(windows.values)
        steps = self.blocks * net.shape.head
        size = int(np.clip(_BATCH_CELLS // (steps * (net.shape.tags + net.paths)), 1, 1024))
        parts = []
        for series in np.split(np.arange(count), range(size, count, size)):
            batch = windows.cut(series, np.full(len(series), windows.length), net.back, steps)
            floor = windows.floor[series].clip(-_CEILING).astype(np.float32)
            parts.append(self.predict_on_batch((batch.window, batch.tags, floor)))
        return np.concatenate(parts).reshape(count, net.paths, -1).astype(float)
