"""Reading a series' features at an origin, with its stock-outs made good.

Stock-outs are found fold by fold, after Spark has built the features once. So each hidden zero is
replaced here by the series' usual value, in proportion to its part in the feature.
"""

from functools import cached_property

import numpy as np

from shelfcast.features import spec
from shelfcast.features.spec import ALL_HISTORY, LOG_SALES, SALES, SOLD, Feature
from shelfcast.models.arrays import centred_mean, mean_known, ratio, running_total, signed_log
from shelfcast.models.base import Panel

_FEWEST_SHOWN = 0.1


def values_at(values: np.ndarray, series: np.ndarray, period: np.ndarray) -> np.ndarray:
    """One value for each series and period. NaN before the first period."""
    found = values[series, np.maximum(period, 0)]
    return np.where(period >= 0, found, np.nan)


class Lookup:
    """What could be known of each example's series at its origin."""

    def __init__(self, panel: Panel, series: np.ndarray, origin: np.ndarray) -> None:
        self.panel, self.series, self.origin = panel, series, origin
        self.has_stock_outs = bool(panel.hidden.any())

    def feature(self, feature: Feature) -> np.ndarray:
        values = self._built(feature)
        if not self.has_stock_outs or feature.of not in (SALES, LOG_SALES, SOLD):
            return values
        if feature.statistic == "since_sale":
            return values
        hidden = self._hidden_share(feature.width, feature.lags, self.origin)
        if feature.statistic == "deviation":
            return np.where(hidden > 0, self._usual_deviation(feature.width), values)
        return values + hidden * self._usual[feature.of]

    def sales(self, period: np.ndarray, lags: tuple[int, ...] = (0,)) -> np.ndarray:
        """The mean of the sales so many periods before an earlier period."""
        sold = [values_at(self.panel.as_sold, self.series, period - lag) for lag in lags]
        values = mean_known(np.array(sold), axis=0)
        if not self.has_stock_outs:
            return values
        return values + self._hidden_share(1, lags, period) * self._usual[SALES]

    def log_level(self, period: np.ndarray, width: int) -> np.ndarray:
        """The mean logarithm of sales over the `width` periods up to an earlier period."""
        logs, known = (self._sum(totals, period, width) for totals in self._log_totals)
        values = ratio(logs, known)
        if not self.has_stock_outs:
            return values
        return values + self._hidden_share(width, (0,), period) * self._usual[LOG_SALES]

    def _built(self, feature: Feature) -> np.ndarray:
        return self.panel.history[feature.name][self.series, self.origin]

    @cached_property
    def _usual(self) -> dict[str, np.ndarray]:
        """The recent means of the periods that are not hidden, by what they are of."""
        width = self.panel.task.features.level_window
        shown = 1 - self._hidden_share(width, (0,), self.origin)
        means = spec.moving_mean(width), spec.moving_log_mean(width), spec.sold_share(width)
        # After a long closure too little is recent, and all of the history stands in.
        ever_shown = 1 - self._hidden_share(ALL_HISTORY, (0,), self.origin)
        overall = ratio(self._built(spec.OVERALL_MEAN), np.where(ever_shown > 1e-6, ever_shown, 0))
        otherwise = {
            SALES: overall,
            LOG_SALES: signed_log(overall),
            SOLD: np.abs(overall).clip(0, 1),
        }
        return {
            mean.of: np.nan_to_num(
                np.where(shown > _FEWEST_SHOWN, ratio(self._built(mean), shown), otherwise[mean.of])
            )
            for mean in means
        }

    def _usual_deviation(self, width: int) -> np.ndarray:
        y = self.panel.y
        return np.sqrt(mean_known((y - centred_mean(y, width)) ** 2))[self.series]

    def _hidden_share(self, width: int, lags: tuple[int, ...], period: np.ndarray) -> np.ndarray:
        """At an origin inside a stock-out its end is not yet known, so there nothing is hidden."""
        width = self.panel.length if width == ALL_HISTORY else width
        first = self._first_rows[self.series]
        shares = []
        for lag in lags:
            periods = (period - lag + 1 - first).clip(1, width)
            shares.append(self._sum(self._hidden_totals, period - lag, width) / periods)
        inside = self.panel.interrupted[self.series, self.origin]
        return np.where(inside, 0, np.mean(shares, axis=0))

    def _sum(self, totals: np.ndarray, period: np.ndarray, width: int) -> np.ndarray:
        end = (period + 1).clip(0)
        return totals[self.series, end] - totals[self.series, (end - width).clip(0)]

    @cached_property
    def _first_rows(self) -> np.ndarray:
        return (~np.isnan(self.panel.as_sold)).argmax(axis=1)

    @cached_property
    def _hidden_totals(self) -> np.ndarray:
        return running_total(self.panel.hidden)

    @cached_property
    def _log_totals(self) -> tuple[np.ndarray, np.ndarray]:
        logs = signed_log(self.panel.as_sold)
        return running_total(np.nan_to_num(logs)), running_total(~np.isnan(logs))
