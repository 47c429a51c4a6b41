"""Forecasts for groups of series: the means add up, and the quantiles are calibrated afresh."""

import numpy as np

from shelfcast.combine.distribution import Distribution
from shelfcast.combine.fold import Facts, Fold, ModelForecast

PARTS = ("mean", "variance", "spread", "actual", "naive", "known", "size", "signed")

# Before calibration, the errors of a group's series are taken to correlate this much.
_CORRELATION = 0.03


def parts(forecast: Distribution, facts: Facts) -> np.ndarray:
    """What adds up over a group, as (series, step, part).

    Where a series' demand is unknown, its forecast stands in, and so adds no error.
    """
    moments, known = forecast.moments, ~np.isnan(facts.actual)
    found = {
        "mean": moments.mean,
        "variance": moments.spread**2,
        "spread": moments.spread,
        "actual": np.where(known, facts.actual, moments.mean),
        "naive": np.where(known, facts.naive, moments.mean),
        "known": known,
        "size": np.nan_to_num(moments.level),
        "signed": moments.signed,
    }
    return np.stack(np.broadcast_arrays(*(found[name] for name in PARTS)), axis=-1)


def as_fold(cutoff: int, sums: np.ndarray) -> Fold:
    """Summed parts, as if each group were a series with one model."""
    mean, variance, spread, actual, naive, known, size, signed = np.moveaxis(sums, -1, 0)
    spread = np.sqrt((1 - _CORRELATION) * variance + _CORRELATION * spread**2)
    groups = len(mean)
    near_zero = mean.min(axis=1) < 3 * spread.max(axis=1)
    facts = Facts(
        actual=np.where(known > 0, actual, np.nan),
        naive=naive,
        mase_scale=np.full(groups, np.nan),
        rmsse_scale=np.full(groups, np.nan),
        demand_class=np.zeros(groups, int),
        level=size[:, 0],
        noise=spread[:, 0],
        signed=(signed[:, 0] > 0) & near_zero,
        whole=np.zeros(groups, bool),
    )
    fitted, blind = np.zeros(groups, int), np.zeros(mean.shape, bool)
    return Fold(cutoff, [ModelForecast(mean, mean, spread, fitted, blind)], facts)
