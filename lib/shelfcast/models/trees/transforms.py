"""Target transforms, applied in a chain and undone exactly."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from shelfcast.models.arrays import signed_exp, signed_log

Transform = Literal["log1p", "difference", "center", "scale"]


class Chain:
    """Transforms for a batch of examples, each anchored on what was known at its origin.

    `difference` takes away the latest value, `center` takes away the recent level, and `scale`
    divides by the size of that level. The anchors pass through the chain with the values.
    """

    def __init__(
        self,
        steps: Sequence[Transform],
        latest: np.ndarray,
        level: np.ndarray,
        log_level: np.ndarray,
        size: np.ndarray,
    ) -> None:
        self.steps: list[tuple[np.ndarray | float, np.ndarray | float] | None] = []
        for step in steps:
            if step == "log1p":
                level = signed_log(level) if self.steps else log_level
                latest, size = signed_log(latest), signed_log(size)
                self.steps.append(None)
                continue
            shift = {"difference": latest, "center": level}.get(step, 0.0)
            divisor = np.where(size > 0, size, 1) if step == "scale" else 1.0
            latest, level = (latest - shift) / divisor, (level - shift) / divisor
            size = size / divisor
            self.steps.append((shift, divisor))

    def apply(self, values: np.ndarray) -> np.ndarray:
        for step in self.steps:
            values = signed_log(values) if step is None else (values - step[0]) / step[1]
        return values

    def undo(self, values: np.ndarray) -> np.ndarray:
        for step in reversed(self.steps):
            values = signed_exp(values) if step is None else values * step[1] + step[0]
        return values
