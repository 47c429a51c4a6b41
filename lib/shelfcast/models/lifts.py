"""How much events usually lift demand."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from shelfcast.features.dates import Regions
from shelfcast.models.arrays import codes_in


@dataclass(frozen=True)
class Lifts:
    by_event: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The log of the lift, as (region, period). With no regions there is one row."""
    regions: Regions | None = None
    easter_weeks: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    """(period, week). A few kinds of goods may follow Easter, where trade as a whole does not."""

    def of(
        self, events: list[str], groups: Mapping[str, np.ndarray], shape: tuple[int, int]
    ) -> np.ndarray:
        """(series, period): the sum of these events' logs, for series with these groups."""
        tables = [self.by_event[name][:, : shape[1]] for name in events if name in self.by_event]
        if not tables:
            return np.broadcast_to(np.float32(0), shape)
        total = np.sum(tables, axis=0)
        if self.regions is None:
            return np.broadcast_to(total, shape)
        return total[codes_in(self.regions.codes, groups[self.regions.column])]
