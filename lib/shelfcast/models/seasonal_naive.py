"""The yardstick that every backtest is measured against."""

import numpy as np

from shelfcast.config.section import Span
from shelfcast.models.arrays import by_phase, last_known, mean_known
from shelfcast.models.base import Forecast, Model, Panel, shorter_than


class SeasonalNaive(Model):
    """The latest known value of the same period of the season."""

    season: Span | None = None
    """By default the run's shortest season."""

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        return shorter_than(panel, self.season or panel.task.seasons[0])

    def predict(self, panel: Panel) -> Forecast:
        season, y = self.season or panel.task.seasons[0], panel.y
        steps = np.arange(panel.horizon)
        mean = last_known(by_phase(y, season))[:, steps % season]
        variance = mean_known((y[:, season:] - y[:, :-season]) ** 2)
        return Forecast(
            np.where(np.isnan(mean), last_known(y)[:, None], mean),
            spread=np.sqrt(variance[:, None] * (steps // season + 1)),
        )
