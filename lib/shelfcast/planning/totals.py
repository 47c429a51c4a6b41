"""Forecasts for groups of series: the means add up, and the quantiles are calibrated afresh."""

import numpy as np

from shelfcast.combine.blend import Blend
from shelfcast.combine.outcomes import Outcomes

PARTS = ("mean", "variance", "spread", "actual", "naive", "known", "size", "signed")

# Before calibration, the errors of a group's series are taken to correlate this much.
_CORRELATION = 0.03


def parts(outcomes: Outcomes, blend: Blend) -> np.ndarray:
    """What adds up over a group, as (series, origin, step, part).

    Where a series' demand is unknown, its forecast stands in, and so adds no error.
    """
    centre, known = blend.combined(outcomes), ~np.isnan(outcomes.actual)
    actual, naive = (np.where(known, v, centre.mean) for v in (outcomes.actual, outcomes.naive))
    level, signed = np.nan_to_num(outcomes.level)[..., None], outcomes.signed[..., None]
    found = centre.mean, centre.spread**2, centre.spread, actual, naive, known, level, signed
    return np.stack(np.broadcast_arrays(*found), axis=-1)


def as_outcomes(sums: np.ndarray) -> Outcomes:
    """Summed parts, as if each group were a series with one model."""
    mean, variance, spread, actual, naive, known, level, signed = np.moveaxis(sums, -1, 0)
    spread = np.sqrt((1 - _CORRELATION) * variance + _CORRELATION * spread**2)
    zeros = np.zeros(mean.shape[:2], int)
    return Outcomes(
        point=mean[:, None],
        mean=mean[:, None],
        spread=spread[:, None],
        status=zeros[:, None],
        actual=np.where(known > 0, actual, np.nan),
        naive=naive,
        mase_scale=zeros * np.nan,
        rmsse_scale=zeros * np.nan,
        demand_class=zeros,
        level=level[..., 0],
        noise=spread[..., 0],
        signed=(signed[..., 0] > 0) & (mean.min(axis=-1) < 3 * spread.max(axis=-1)),
        whole=zeros > 0,
    )
