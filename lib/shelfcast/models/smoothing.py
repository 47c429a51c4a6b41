"""The exponential smoothing models. Each is a list of forms, of which AICc picks one per series."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np

from shelfcast.config.section import Span
from shelfcast.models.base import Forecast, Model, Panel, shorter_than

Form = Literal["additive", "multiplicative"]

_KINDS = {"none": 0, "additive": 1, "multiplicative": 2, "damped": 2}
_TRENDS = {None: ["additive", "damped"], True: ["damped"], False: ["additive"]}


def smooth(
    y: np.ndarray, forms: Sequence[tuple[str, str, str]], season: int, horizon: int
) -> Forecast:
    """Fit each series under those (error, trend, season) forms that suit it."""
    from shelfcast.models import smoothing_kernel as kernel

    codes = np.array([[_KINDS[part] for part in form] for form in forms])
    found = kernel.smooth(np.ascontiguousarray(y, float), codes, season, horizon)
    return Forecast(found[:, 0], spread=found[:, 1])


class Ses(Model):
    """Exponential smoothing of the level."""

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        return shorter_than(panel, 3)

    def predict(self, panel: Panel) -> Forecast:
        return smooth(panel.y, [("additive", "none", "none")], 1, panel.horizon)


class Holt(Model):
    """Exponential smoothing of the level and a trend."""

    damped: bool | None = None
    """Whether the trend dies away. By default AICc decides."""

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        return shorter_than(panel, 8)

    def predict(self, panel: Panel) -> Forecast:
        forms = [("additive", trend, "none") for trend in _TRENDS[self.damped]]
        return smooth(panel.y, forms, 1, panel.horizon)


class HoltWinters(Model):
    """Exponential smoothing of the level, a trend and a season."""

    form: Form = "additive"
    """Of the error and the season. The multiplicative form needs positive data."""
    damped: bool | None = None
    """Whether the trend dies away. By default AICc decides."""
    season: Span | None = None
    """By default the run's shortest season."""

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        season = self.season or panel.task.seasons[0]
        reasons = shorter_than(panel, max(2 * season, 8))
        if self.form == "multiplicative":
            reasons["zero or negative values"] = np.fmin.reduce(panel.y, axis=1) <= 0
        return reasons

    def predict(self, panel: Panel) -> Forecast:
        season = self.season or panel.task.seasons[0]
        shape = self.form if season > 1 else "none"
        forms = [(str(self.form), trend, shape) for trend in _TRENDS[self.damped]]
        return smooth(panel.y, forms, season, panel.horizon)


class Ets(Model):
    """Exponential smoothing in the form that AICc picks for each series."""

    season: Span | None = None
    """By default the run's shortest season."""

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        return shorter_than(panel, 3)

    def predict(self, panel: Panel) -> Forecast:
        season = self.season or panel.task.seasons[0]
        shapes = ["multiplicative", "additive", "none"] if season > 1 else ["none"]
        forms = [
            (error, trend, shape)
            for shape, error, trend in product(
                shapes, ["multiplicative", "additive"], ["none", "additive", "damped"]
            )
            # An additive error with a multiplicative season is numerically unstable.
            if (error, shape) != ("additive", "multiplicative")
        ]
        return smooth(panel.y, forms, season, panel.horizon)
