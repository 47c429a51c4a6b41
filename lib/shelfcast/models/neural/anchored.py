"""Examples for the direct strategy: how far a period will lie from a simple forecast of it.

That forecast is the anchor. Each series takes the rule that has suited it best, and all that a
network sees is in units of that rule's error. So a smooth series and a noisy one count alike, and
an untrained network already forecasts as well as the rule.
"""

import numpy as np

from shelfcast.models.arrays import latest_true, mean_known, ratio, running_total
from shelfcast.models.base import Panel
from shelfcast.models.neural.windows import Batch, Encoding, driver_values

_SEASONS_AVERAGED = 4
# In logarithms. Promotions multiply sales alike in noisy series and in steadier ones.
_LARGEST_UNIT = 0.3
_FURTHEST = 12.0


class Anchored:
    """Arrays have a row per series. `series`, `origin` and `step` broadcast against each other."""

    def __init__(self, panel: Panel, encoding: Encoding) -> None:
        self.encoding, self.length, self.horizon = encoding, panel.length, panel.horizon
        self.spans, self.known, self.starts = panel.task.spans, panel.known, panel.starts
        self.season = panel.task.seasons[0]
        self._take_logarithms(panel)
        self._choose_anchors()
        # Time since the start would only be memorised.
        self.calendar = encoding.calendar(panel, yearly=encoding.span >= 2 * self.spans.year)[:, 1:]
        self.calendar_totals = running_total(self.calendar.T)
        self.drivers = [
            np.nan_to_num(_carried(driver_values(panel, name)) / size)
            for name, size in encoding.sizes.items()
        ]
        for name, words in encoding.words.items():
            self.drivers += [(panel.ahead[name] == word) * 2.0 for word in words]
        self.driver_totals = [running_total(values.astype(float)) for values in self.drivers]

    def _take_logarithms(self, panel: Panel) -> None:
        """With many zeros or negative values the cushion is large, so they are nearly linear."""
        size = np.nan_to_num(mean_known(np.abs(panel.y)))[:, None] + 1e-9
        zeros = ratio((panel.y <= 0).sum(axis=1), panel.counts, 0.0)[:, None]
        self.cushion = size * (0.02 + 6 * zeros / (1.05 - zeros))
        largest = np.fmax.reduce(np.abs(panel.y), axis=1, keepdims=True)
        self.cushion = np.where(panel.signed[:, None], 100 * largest, self.cushion)
        y = np.where(panel.signed[:, None], panel.y, panel.y.clip(0))
        self.values = np.log1p(y / self.cushion)
        self.filled = np.nan_to_num(_carried(self.values))
        self.totals = running_total(self.filled)

    def _choose_anchors(self) -> None:
        series, periods = np.arange(len(self.values))[:, None], np.arange(self.length)
        errors = self.values - self._rules(series, periods - 1, 1)[:3]
        errors[:, periods < self.starts[:, None] + self.season] = np.nan
        sizes = np.nan_to_num(
            np.sqrt(mean_known(errors[..., -2 * self.spans.long :] ** 2)), nan=np.inf
        )
        self.rule = sizes.argmin(axis=0)
        self.unit = sizes.min(axis=0).clip(1e-6, _LARGEST_UNIT)
        self.surprises = self._scaled(errors[self.rule, series[:, 0]], series)

    def _scaled(self, values: np.ndarray, series: np.ndarray) -> np.ndarray:
        return np.nan_to_num(values / self.unit[series]).clip(-_FURTHEST, _FURTHEST)

    def _mean(
        self, totals: np.ndarray, series: np.ndarray, last: np.ndarray, width: int
    ) -> np.ndarray:
        """Over the `width` periods up to `last`, or as many as the series has."""
        end = np.maximum(last, self.starts[series]) + 1
        first = np.maximum(end - width, self.starts[series])
        return (totals[series, end] - totals[series, first]) / (end - first)

    def _rules(self, series: np.ndarray, origin: np.ndarray, step: np.ndarray | int) -> np.ndarray:
        """Simple forecasts. The first three may be the anchor."""
        spans, season, target = self.spans, self.season, origin + step
        level = self._mean(self.totals, series, origin, spans.recent)

        def earlier(cycle: int, more: int = 0) -> np.ndarray:
            period = target - cycle * (-(-step // cycle) + more)
            return np.where(
                period >= self.starts[series], self.filled[series, period.clip(0)], level
            )

        same_time = [earlier(season, more) for more in range(_SEASONS_AVERAGED)]
        rules = [level, sum(same_time) / len(same_time), same_time[0], same_time[1]]
        rules += [
            self._mean(self.totals, series, origin, width)
            for width in (1, spans.short, spans.level, spans.long)
        ]
        for cycle in spans.cycles[-1:]:
            back = cycle * -(-step // cycle)
            then = self._mean(
                self.totals,
                series,
                np.minimum(target - back + spans.short // 2, origin),
                spans.short,
            )
            before = self._mean(self.totals, series, origin - back, spans.recent)
            seen = origin - back >= self.starts[series]
            rules += [earlier(cycle), level + (then - before) * seen]
        return np.array(np.broadcast_arrays(*rules))

    def _anchor(self, rules: np.ndarray, series: np.ndarray) -> np.ndarray:
        return np.choose(self.rule[series], rules[:3])

    def cut(self, series: np.ndarray, origin: np.ndarray, step: np.ndarray) -> Batch:
        """The arguments are (example, period). A window ends at its example's last origin."""
        series, origin, step = np.broadcast_arrays(series, origin, step)
        rules, target = self._rules(series, origin, step), origin + step
        anchor = self._anchor(rules, series)
        tags = [*self._scaled(rules - anchor, series) / 2, step / self.horizon, 1 / step]
        tags += [np.log(self.unit[series]) / 3, *(self.rule[series] == rule for rule in (1, 2))]
        tags.append(self.surprises[series, origin.clip(0)] / 2)
        for values, totals in zip(self.drivers, self.driver_totals, strict=True):
            usual = [
                self._mean(totals, series, origin, width)
                for width in (self.spans.recent, self.spans.long)
            ]
            tags += [(values[series, target] - each).clip(-6, 6) for each in usual]
        end = origin.clip(0) + 1
        lately = (
            self.calendar_totals[:, end]
            - self.calendar_totals[:, (end - self.spans.recent).clip(0)]
        )
        tags += list(lately / np.minimum(end, self.spans.recent))
        stacked = np.concatenate(
            [np.stack(tags, axis=-1), self.calendar[target]], -1, dtype=np.float32
        )

        lags = origin[:, -1:] + np.arange(1 - self.encoding.window, 1)
        window = self.surprises[series[:, :1], lags.clip(0)] * (lags >= 0)
        actual = np.where(
            target < self.length, self.values[series, target.clip(0, self.length - 1)], np.nan
        )
        scaled = np.where(np.isnan(actual), np.nan, self._scaled(actual - anchor, series))
        return Batch(window.astype(np.float32), stacked, scaled.astype(np.float32))

    def demand(
        self, scaled: np.ndarray, series: np.ndarray, origin: np.ndarray, step: np.ndarray
    ) -> np.ndarray:
        """What a network's outputs stand for."""
        anchor = self._anchor(self._rules(series, origin, step), series)
        logs = anchor + self.unit[series] * scaled.clip(-_FURTHEST, _FURTHEST)
        return np.expm1(logs) * self.cushion[series, 0]


def _carried(values: np.ndarray) -> np.ndarray:
    """Each unknown value takes the last known one or, at the start, the first."""
    known = ~np.isnan(values)
    latest = np.maximum(latest_true(known), known.argmax(axis=1)[:, None])
    return np.take_along_axis(values, latest, axis=1)
