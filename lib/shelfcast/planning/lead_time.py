"""Total demand over a lead time."""

from dataclasses import replace

import numpy as np

from shelfcast.combine.distribution import Distribution
from shelfcast.models.base import Panel
from shelfcast.models.smoothing import Ets
from shelfcast.planning.life_cycle import LifeCycle


def lead_time_demand(
    forecast: Distribution, periods: np.ndarray, service_level: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each series' mean and quantile of demand over its own number of periods."""
    total, at_the_end = forecast.cumulative(), (np.arange(len(periods)), periods - 1)
    return total.mean[at_the_end], total.quantile(service_level[:, None])[at_the_end]


def on_the_shelf(forecast: Distribution, life_cycle: LifeCycle) -> Distribution:
    """The forecast, with each series that may be out of stock now as if it were not.

    Stock that is sized for no demand brings no sales, and so on for ever.
    """
    panel, silent = life_cycle.panel, life_cycle.silent
    if panel.task.stock_reported or not silent.any():
        return forecast
    stocked = Ets().predict(_before_the_silence(panel.take(silent)))
    assert stocked.spread is not None
    mean = stocked.mean.clip(0)
    changes = {
        "point": mean,
        "mean": mean,
        "spread": stocked.spread,
        "level": mean.mean(axis=1, keepdims=True),
        "noise": stocked.spread[:, :1],
    }
    moments = {name: getattr(forecast.moments, name).copy() for name in changes}
    for name, values in changes.items():
        moments[name][silent] = values
    return replace(forecast, moments=replace(forecast.moments, **moments))


def _before_the_silence(panel: Panel) -> Panel:
    unsold = ~(np.abs(panel.y) > 0)
    since_the_last_sale = np.logical_and.accumulate(unsold[:, ::-1], axis=1)[:, ::-1]
    return replace(panel, y=np.where(since_the_last_sale, np.nan, panel.y))
