"""Total demand over a lead time. Quantiles do not add up, so the sums are calibrated themselves."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from shelfcast.combine.blend import Blend, learn
from shelfcast.combine.outcomes import Outcomes

# Service levels between these are interpolated.
_SCORES = np.linspace(-1, 3.5, 19)


@dataclass(frozen=True)
class LeadTimeDemand:
    blend: Blend
    running: Blend
    """For the mean of the first steps, which has the size of one period's demand."""

    @classmethod
    def learn(cls, sample: Outcomes, blend: Blend) -> "LeadTimeDemand":
        config = blend.config.model_copy(update={"quantiles": tuple(ndtr(_SCORES))})
        return cls(blend, learn(_running_means(sample, blend), config, blend.cutoffs))

    def of(
        self, outcomes: Outcomes, periods: np.ndarray, level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each series' mean and quantile of demand over its own lead time."""
        means, rows = _running_means(outcomes, self.blend), np.arange(len(outcomes))
        centre, quantiles = self.running.forecast(means, outcomes.folds, 0)
        position = np.interp(ndtri(level), _SCORES, np.arange(len(_SCORES)))
        shares = (1 - np.abs(np.arange(len(_SCORES))[:, None] - position)).clip(0)
        quantile = periods * (shares * quantiles[:, rows, 0, periods - 1]).sum(axis=0)
        mean = periods * centre.mean[rows, 0, periods - 1]
        return mean, np.where(outcomes.whole[:, -1], np.rint(quantile), quantile)


def with_shelves_full(outcomes: Outcomes, on_shelf: list[list[float] | None]) -> Outcomes:
    """The outcomes with each listed series' live mean and spread replaced, for every model."""
    mean, spread = outcomes.mean.copy(), outcomes.spread.copy()
    level, noise = outcomes.level.copy(), outcomes.noise.copy()
    for row, values in enumerate(on_shelf):
        if values is not None:
            mean[row, :, -1], spread[row, :, -1] = np.reshape(values, (2, -1))
            level[row, -1], noise[row, -1] = mean[row, 0, -1].mean(), spread[row, 0, -1, 0]
    return replace(outcomes, mean=mean, spread=spread, level=level, noise=noise)


def _running_means(outcomes: Outcomes, blend: Blend) -> Outcomes:
    centre, steps = blend.combined(outcomes), np.arange(1, outcomes.actual.shape[-1] + 1)
    mean = centre.mean.cumsum(axis=-1)[:, None] / steps
    # Before calibration: halfway between errors that are independent and errors that all agree.
    apart, alike = np.sqrt((centre.spread**2).cumsum(axis=-1)), centre.spread.cumsum(axis=-1)
    return replace(
        outcomes,
        point=mean,
        mean=mean,
        spread=np.sqrt(apart * alike)[:, None] / steps,
        status=np.zeros_like(outcomes.status[:, :1]),
        actual=outcomes.actual.cumsum(axis=-1) / steps,
        whole=np.zeros_like(outcomes.whole),
    )
