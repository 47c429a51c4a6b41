"""Prophet, one series at a time."""

import logging
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import Field

from shelfcast.config import Config
from shelfcast.errors import MissingExtra
from shelfcast.models.base import Forecast, Panel, PerSeries, shorter_than
from shelfcast.models.regressors import independent, regressors
from shelfcast.models.smoothing import Form

if TYPE_CHECKING:
    from optuna import Trial

_YEARS = {365: 365.25, 261: 260.89, 52: 52.18}


class Prophet(PerSeries):
    """A piecewise trend, the run's seasons, holidays, events, prices and known columns."""

    uses_ahead = True

    form: Form = "additive"
    """How seasons and regressors act on the trend."""
    changepoint_prior: float = Field(0.05, gt=0)
    """Larger values let the trend bend more."""
    season_prior: float = Field(10.0, gt=0)
    """Larger values let the seasons be stronger."""

    def check(self, config: Config) -> None:
        if not find_spec("prophet"):
            raise MissingExtra("prophet", "The prophet model")

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        return shorter_than(panel, 10)

    def predict(self, panel: Panel) -> Forecast:
        y = panel.y[0, panel.starts[0] :]
        known = np.flatnonzero(~np.isnan(y))
        design = independent(regressors(panel), known)
        frame = pd.DataFrame(design).add_prefix("x")
        model = self._build(panel, len(y), list(frame.columns))
        # Prophet's clock ticks one hour per period, which serves every frequency alike.
        frame["ds"] = pd.date_range("2000-01-01", periods=len(frame), freq="h")
        model.fit(frame.iloc[known].assign(y=y[known]), seed=panel.task.seed)
        fitted = model.predict(frame)["yhat"].to_numpy()
        spread = np.full((1, panel.horizon), np.std(y[known] - fitted[known]))
        return Forecast(fitted[None, len(y) :], spread=spread)

    def _build(self, panel: Panel, length: int, columns: list[str]) -> Any:
        for name in ("prophet", "prophet.plot", "cmdstanpy"):
            logging.getLogger(name).disabled = True
        import prophet

        model = prophet.Prophet(
            yearly_seasonality=False,
            weekly_seasonality=False,
            daily_seasonality=False,
            seasonality_mode=self.form,
            changepoint_prior_scale=self.changepoint_prior,
            seasonality_prior_scale=self.season_prior,
            uncertainty_samples=0,
        )
        for season in panel.task.seasons:
            if 2 <= season <= length / 2:
                days = _YEARS.get(season, season) / 24
                model.add_seasonality(f"season{season}", days, min(season // 2, 10))
        for name in columns:
            model.add_regressor(name, standardize=False)
        return model

    def search(self, trial: "Trial") -> dict[str, Any]:
        return {
            "form": trial.suggest_categorical("form", ["additive", "multiplicative"]),
            "changepoint_prior": trial.suggest_float("changepoint_prior", 0.001, 0.5, log=True),
            "season_prior": trial.suggest_float("season_prior", 0.01, 10, log=True),
        }
