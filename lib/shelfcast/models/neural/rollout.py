"""Rolling a network forward on its own output: one compiled loop over all series in a batch."""

import keras
import numpy as np
from keras import ops

from shelfcast.models.neural.net import Net, Tensor
from shelfcast.models.neural.windows import Batch

# In deviations. It stops a feedback loop from running away, far above any real peak.
_CEILING = 50.0


class Rollout(keras.Model):
    def __init__(self, net: Net, back: int, horizon: int, seed: int) -> None:
        """`back` is how many periods before the horizon have tags."""
        super().__init__(dtype="float32")
        self.net, self.inner, self.horizon = net, net.model, horizon
        self.blocks = -(-horizon // net.shape.head)
        self.back, self.steps = back, self.blocks * net.shape.head
        self.draws = net.noise(self.blocks, seed)

    def call(self, inputs: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        """(series × path, step), from each series' window, tags and lowest allowed value."""
        window, tags, floor = inputs
        net, head = self.net, self.net.shape.head

        def per_path(values: Tensor) -> Tensor:
            return ops.repeat(values, net.paths, axis=0) if net.paths > 1 else values

        state = [per_path(part) for part in net.start(window, tags[:, : self.back])]
        floor, draws = per_path(floor), ops.convert_to_tensor(self.draws)

        def advance(block: Tensor, carried: list[Tensor]) -> list[Tensor]:
            now = per_path(ops.take(tags, self.back + block * head + ops.arange(head), axis=1))
            noise = ops.tile(ops.take(draws, block, axis=1), [ops.shape(window)[0]])[:, None]
            value, after = net.step(carried[1:], now, noise, lambda v: ops.clip(v, floor, _CEILING))
            return [ops.concatenate([carried[0][:, head:], value], axis=1), *after]

        path = ops.tile(ops.zeros_like(floor), [1, self.blocks * head])
        return ops.fori_loop(0, self.blocks, advance, [path, *state])[0][:, : self.horizon]

    def paths(self, batch: Batch, floor: np.ndarray) -> np.ndarray:
        """Scaled futures, as (series, path, step)."""
        inputs = batch.window, batch.tags, floor.clip(-_CEILING).astype(np.float32)
        return self.predict_on_batch(inputs).reshape(len(floor), self.net.paths, -1).astype(float)
