"""Looking up history features, with stock-outs that were found after Spark built them made good."""

import numpy as np

from shelfcast.features.spec import SEASONS_AVERAGED
from shelfcast.models.arrays import ratio, running_total
from shelfcast.models.base import Panel


def _at(values: np.ndarray, series: np.ndarray, period: np.ndarray) -> np.ndarray:
    found = values[series, np.maximum(period, 0)]
    return np.where(period >= 0, found, np.nan) if period.min(initial=0) < 0 else found


class Recall:
    """The features of some series, as each could be known at its origin.

    A hidden zero is replaced by the series' recent level, in proportion to its part in a feature.
    At an origin inside a stock-out its end is not yet known, so there the zeros stay.
    """

    def __init__(self, panel: Panel, series: np.ndarray, origin: np.ndarray) -> None:
        self.panel, self.series, self.origin = panel, series, origin
        self.values = {"y": panel.as_sold, **panel.history}
        self.hidden = running_total(panel.hidden) if panel.hidden.any() else None
        if self.hidden is not None:
            self.over = ~panel.hidden[series, origin]
            self.usual = {stem: self._usual(stem) for stem in ("mean", "log_mean", "sold_share")}

    def __call__(self, name: str, period: np.ndarray | None = None) -> np.ndarray:
        period = self.origin if period is None else period
        values = _at(self.values[name], self.series, period)
        if self.hidden is None:
            return values
        stem, _, width = name.rpartition("_")
        usual = self.usual.get(stem, self.usual["mean"])
        if stem == "deviation":  # The series' typical one stands in.
            typical = np.ma.median(np.ma.masked_invalid(self.values[name]), axis=1).filled(np.nan)
            touched = self.over & (self._within(period, int(width)) > 0)
            return np.where(touched, typical[self.series], values)
        return values + self.over * self._share(name, period) * usual

    def _usual(self, stem: str) -> np.ndarray:
        name = f"{stem}_{self.panel.task.spec.level_window}"
        values = _at(self.values[name], self.series, self.origin)
        return np.nan_to_num(ratio(values, 1 - self._share(name, self.origin)))

    def _share(self, name: str, period: np.ndarray) -> np.ndarray:
        stem, _, number = name.rpartition("_")
        if name in ("y", "latest"):
            return self._within(period, 1)
        if name == "mean_all":
            return self._within(period, self.panel.length)
        if stem == "lag":
            return self._within(period - int(number), 1)
        if stem == "season_mean":
            backs = int(number) * np.arange(SEASONS_AVERAGED)
            return np.mean([self._within(period - back, 1) for back in backs], axis=0)
        averaged = stem in ("mean", "log_mean", "sold_share")
        return self._within(period, int(number)) if averaged else np.zeros(1)

    def _within(self, period: np.ndarray, width: int) -> np.ndarray:
        """The hidden share of the `width` periods up to `period`."""
        assert self.hidden is not None
        end = (period + 1).clip(0)
        start = np.maximum(end - width, np.minimum(self.panel.starts[self.series], end))
        return (self.hidden[self.series, end] - self.hidden[self.series, start]) / (
            end - start
        ).clip(1)
