"""The planner's own numbers, in place of the models'."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shelfcast.combine.distribution import Distribution
from shelfcast.errors import InputError
from shelfcast.models.arrays import ratio

NO_OVERRIDE = -1
CHANGE = np.dtype([("override", "i4"), ("times", float), ("plus", float), ("is_set", "?")])
"""What happens to one series in one period."""


class Override(NamedTuple):
    """One row of the planner's. It has a value to set, or else a factor."""

    title: str
    reason: str
    series: np.ndarray
    """Positions among the series that any row names."""
    steps: slice
    set: float | None
    factor: float | None

    @property
    def is_shared_out(self) -> bool:
        return self.set is not None and len(self.series) > 1


def no_changes(shape: tuple[int, int]) -> np.ndarray:
    return np.full(shape, np.array((NO_OVERRIDE, 1, 0, False), CHANGE))


def changes(overrides: Sequence[Override], mean: np.ndarray) -> np.ndarray:
    """A CHANGE for each cell of the models' `mean`, from rows that come narrowest first.

    A cell follows the first row that covers it. A total that is set shares out what is left.
    """
    found = no_changes(mean.shape)
    for number, override in enumerate(overrides):
        place = override.series, override.steps
        cells, model = found[place], mean[place]
        free = cells["override"] == NO_OVERRIDE
        if override.set is None:
            cells["times"][free] = override.factor
        else:
            taken = np.where(free, 0, model * cells["times"] + cells["plus"]).sum(axis=0)
            left = _left_to_share(override, taken, free)
            weights = model.clip(0) * free
            weights = np.where(weights.any(axis=0), weights, free)
            cells["plus"][free] = (left * ratio(weights, weights.sum(axis=0), 0.0))[free]
            cells["times"][free], cells["is_set"][free] = 0, True
        cells["override"][free] = number
        found[place] = cells
    return found


def _left_to_share(override: Override, taken: np.ndarray, free: np.ndarray) -> np.ndarray:
    assert override.set is not None
    if ((taken > override.set * (1 + 1e-9)) & free.any(axis=0)).any():
        raise InputError(
            f"The override for {override.title} sets {override.set:,g}, but narrower ones "
            f"already give some of its series {taken.max():,g}."
        )
    return (override.set - taken).clip(0)


def overridden(forecast: Distribution, changes: np.ndarray) -> Distribution:
    """The part of the error that is a count's own noise grows with the root of the change."""
    old, changed = forecast.moments, changes["override"] != NO_OVERRIDE
    mean = old.mean * changes["times"] + changes["plus"]
    point = np.where(changes["is_set"], mean, old.point * changes["times"])
    growth = np.abs(ratio(mean, old.mean, 0.0))
    noise = np.minimum(np.abs(old.mean), old.spread**2) * old.whole
    doubt = np.sqrt((old.spread**2 - noise).clip(0))
    # The doubt about a slow seller would dwarf a large number that is set for it.
    doubt = np.minimum(doubt * growth, np.maximum(np.abs(mean) / 2, doubt * np.sqrt(growth)))
    spread = np.sqrt(noise * growth + doubt**2)
    from_nothing = np.sqrt(np.abs(mean) * old.whole + (mean / 2) ** 2)
    spread = np.where(changed, np.where(old.mean == 0, from_nothing, spread), old.spread)
    disagreement = np.where(
        changed, old.disagreement * ratio(spread, old.spread, 0.0), old.disagreement
    )
    moments = replace(old, mean=mean, point=point, spread=spread, disagreement=disagreement)
    return replace(forecast, moments=moments)
