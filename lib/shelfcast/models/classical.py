"""Models that statsforecast fits, one series at a time."""

import inspect
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from shelfcast.config import Config
from shelfcast.config.section import Span
from shelfcast.errors import InputError, suggest
from shelfcast.models.arrays import completed
from shelfcast.models.base import Forecast, Panel, PerSeries, shorter_than
from shelfcast.models.regressors import fourier, independent, regressors

if TYPE_CHECKING:
    from optuna import Trial

# Seasonal ARIMA terms are too slow beyond this.
_LONGEST_ARIMA_SEASON = 24


def _classes() -> Any:
    import statsforecast.models

    return statsforecast.models


def class_names() -> list[str]:
    return list(_classes().__all__)


class _Classical(PerSeries):
    shortest: ClassVar[int] = 1
    skips_unknown: ClassVar[bool] = False
    """Drop unknown periods where the model has no use for the calendar. Otherwise fill them."""

    def build(self, panel: Panel) -> Any:
        raise NotImplementedError

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        return shorter_than(panel, self.shortest)

    def predict(self, panel: Panel) -> Forecast:
        y = panel.y[0]
        y = y[panel.known[0]] if self.skips_unknown else completed(y, panel.task.seasons[0])
        if y.min() == y.max():
            return Forecast(np.full((1, panel.horizon), y[0]))
        return self.forecast(y, panel)

    def forecast(self, y: np.ndarray, panel: Panel) -> Forecast:
        return Forecast(self.build(panel).forecast(y, panel.horizon)["mean"][None])


def _seasons_seen_twice(panel: Panel) -> list[int]:
    return [season for season in panel.task.seasons if 2 <= season <= panel.counts[0] // 2]


class Naive(_Classical):
    """The last known value."""

    skips_unknown = True

    def build(self, panel: Panel) -> Any:
        return _classes().Naive()


class MovingAverage(_Classical):
    """The mean of the last known values."""

    skips_unknown = True
    window: Span | None = None
    """By default the shortest of the features' windows."""

    def build(self, panel: Panel) -> Any:
        window = self.window or panel.task.features.windows[0]
        return _classes().WindowAverage(min(window, int(panel.counts[0])))

    def search(self, trial: "Trial") -> dict[str, Any]:
        return {"window": trial.suggest_int("window", 1, 200, log=True)}


class Drift(_Classical):
    """The line through the first value and the last."""

    shortest = 3

    def build(self, panel: Panel) -> Any:
        return _classes().RandomWalkWithDrift()


class Theta(_Classical):
    """The theta method, on seasonally adjusted data where a test finds a season."""

    shortest = 6

    def build(self, panel: Panel) -> Any:
        return _classes().Theta(season_length=min(_seasons_seen_twice(panel), default=1))


class Mstl(_Classical):
    """Several seasons taken out by STL, and exponential smoothing of the rest."""

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        seasons = [season for season in panel.task.seasons if season > 1]
        if not seasons:
            return {"no season": np.ones(len(panel), bool)}
        return shorter_than(panel, max(2 * seasons[0], 10))

    def build(self, panel: Panel) -> Any:
        return _classes().MSTL(season_length=_seasons_seen_twice(panel))


class Arima(_Classical):
    """Seasonal ARIMA with its orders chosen by AICc, on prices, known columns and events."""

    shortest = 10
    uses_ahead = True
    harmonics: int = Field(4, ge=0, le=50)
    """Fourier pairs for each season that is too long for seasonal terms."""

    def forecast(self, y: np.ndarray, panel: Panel) -> Forecast:
        seasons = _seasons_seen_twice(panel)
        own = seasons.pop(0) if seasons and seasons[0] <= _LONGEST_ARIMA_SEASON else 1
        periods = np.arange(len(y) + panel.horizon)
        terms = [fourier(periods / season, self.harmonics) for season in seasons]
        design = independent(np.hstack([regressors(panel), *terms]), np.arange(len(y)))
        design = design[:, : len(y) // 4]
        past, future = (design[: len(y)], design[len(y) :]) if design.size else (None, None)
        model = _classes().AutoARIMA(season_length=own)
        result = model.forecast(y, panel.horizon, X=past, X_future=future, level=[68.27])
        mean = np.asarray(result["mean"])
        return Forecast(mean[None], spread=(np.asarray(result["hi-68.27"]) - mean)[None])


class Croston(_Classical):
    """Croston's method for intermittent demand: sizes and intervals smoothed apart."""

    skips_unknown = True

    def build(self, panel: Panel) -> Any:
        return _classes().CrostonClassic()


class Sba(Croston):
    """Croston's method with the Syntetos-Boylan correction for bias."""

    def build(self, panel: Panel) -> Any:
        return _classes().CrostonSBA()


class Tsb(Croston):
    """Teunter-Syntetos-Babai: like Croston's method, but it decays while nothing sells."""

    size_alpha: float = Field(0.1, gt=0, le=1)
    """Smoothing of the size of a sale."""
    chance_alpha: float = Field(0.1, gt=0, le=1)
    """Smoothing of the chance of a sale."""

    def build(self, panel: Panel) -> Any:
        return _classes().TSB(self.size_alpha, self.chance_alpha)

    def search(self, trial: "Trial") -> dict[str, Any]:
        names = ("size_alpha", "chance_alpha")
        return {name: trial.suggest_float(name, 0.01, 0.5, log=True) for name in names}


class Imapa(Croston):
    """Intermittent demand, smoothed at several levels of aggregation and averaged."""

    def build(self, panel: Panel) -> Any:
        return _classes().IMAPA()


class ByClassName(_Classical):
    """Any statsforecast model. It gets the run's season unless the arguments give one."""

    name: str
    arguments: dict[str, Any]

    def check(self, config: Config) -> None:
        parameters = self._parameters()
        for key in self.arguments:
            if key not in parameters:
                raise InputError(f"{self.name} has no argument '{key}'. {suggest(key, parameters)}")
        try:
            self._build(season=2)
        except (TypeError, ValueError, ImportError) as error:
            raise InputError(f"{self.name}: {error}") from None

    def build(self, panel: Panel) -> Any:
        return self._build(panel.task.seasons[0])

    def _parameters(self) -> list[str]:
        return list(inspect.signature(getattr(_classes(), self.name)).parameters)

    def _build(self, season: int) -> Any:
        defaults = {"season_length": season} if "season_length" in self._parameters() else {}
        return getattr(_classes(), self.name)(**defaults | self.arguments)
