"""Chronos-2 (Ansari et al., 2025), a pretrained model, through its makers' package."""

import os
import warnings
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from pydantic import Field

from shelfcast.config import Config
from shelfcast.config.section import Span
from shelfcast.errors import InputError, MissingExtra
from shelfcast.models.arrays import mean_known
from shelfcast.models.base import FitDetails, Forecast, Model, Panel, Predictor, shorter_than
from shelfcast.models.task import Task

_LEVELS = np.arange(1, 10) / 10
# Swanson's rule gives the mean of a skewed distribution from its 10%, 50% and 90% points.
_FOR_THE_MEAN = np.array([0.3, 0, 0, 0, 0.4, 0, 0, 0, 0.3])
_SERIES_ON_A_CPU = 2000


class Chronos(Model):
    """A pretrained transformer, which is given each series' sales, prices and known columns."""

    uses_ahead = costly = on_driver = True

    source: str = "amazon/chronos-2"
    """A name on Hugging Face's hub, or a folder."""
    context: Span = 1024
    """How many last periods it sees."""
    series: int | None = Field(None, ge=1)
    """About how many it forecasts, the largest first. By default 2,000, or on a GPU all."""
    least_sales: float = Field(0, ge=0)
    """It leaves out series that have lately sold less a period. `series` raises this."""

    @property
    def uses_lifts(self) -> bool:
        return False

    def check(self, config: Config) -> None:
        if not find_spec("chronos"):
            raise MissingExtra("pretrained", "The chronos model")
        is_path = self.source.startswith((".", "/")) or self.source.count("/") > 1
        if is_path and not os.path.isdir(self.source):
            raise InputError(f"chronos cannot load '{self.source}': there is no such folder.")
        _pipeline(self.source, _device(config.device))

    def within_budget(self, sample: Panel, series: int) -> Self:
        most = self.series or (
            series if _device(sample.task.device) == "cuda" else _SERIES_ON_A_CPU
        )
        if most >= series:
            return self
        least = float(np.quantile(_recent_sales(sample), 1 - most / series, method="higher"))
        return self.model_copy(update={"least_sales": max(least, self.least_sales)})

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        too_small = _recent_sales(panel) < self.least_sales
        return shorter_than(panel, 3) | {"it sells too little for the budget": too_small}

    def fit(self, sample: Panel) -> Predictor:
        return self.restore(None, sample.task)

    def details(self, predictor: "_Loaded") -> FitDetails:
        return FitDetails(predictor.device)

    def export(self, predictor: "_Loaded") -> str:
        """The weights stay where they came from."""
        return self.source

    def restore(self, exported: Any, task: Task) -> Predictor:
        return _Loaded(self, _device(task.device))


@dataclass(frozen=True)
class _Loaded:
    model: Chronos
    device: str

    def predict(self, panel: Panel) -> Forecast:
        import torch

        pipeline = _pipeline(self.model.source, self.device)
        first = max(panel.length - self.model.context, 0)
        sales = panel.y[:, first:].astype(np.float32)
        inputs: Any = torch.from_numpy(sales)
        if type(pipeline).__name__ == "Chronos2Pipeline":  # The earlier ones take only the sales.
            inputs = [
                {"target": own} | _columns(panel, row, first) for row, own in enumerate(sales)
            ]
        with warnings.catch_warnings(action="ignore"):
            found, _ = pipeline.predict_quantiles(inputs, panel.horizon, _LEVELS.tolist())
        quantiles = np.array([each.float().cpu().numpy() for each in found], float)
        quantiles = np.sort(quantiles.reshape(len(panel), panel.horizon, len(_LEVELS)))
        quantiles = np.where(panel.signed[:, None, None], quantiles, quantiles.clip(0))
        mean, median = quantiles @ _FOR_THE_MEAN, quantiles[..., len(_LEVELS) // 2]
        spread = (quantiles[..., -1] - quantiles[..., 0]) / 2.563
        return Forecast(mean, mean if panel.task.wants_mean else median, spread)


def _columns(panel: Panel, row: int, first: int) -> dict[str, dict[str, np.ndarray]]:
    past, future = {}, {}
    for name in panel.task.drivers:
        values = panel.ahead[name][row, first:]
        values = values.astype(str) if name in panel.task.text else values
        past[name], future[name] = np.split(values, [panel.length - first])
    return {"past_covariates": past, "future_covariates": future} if past else {}


def _recent_sales(panel: Panel) -> np.ndarray:
    return np.nan_to_num(mean_known(np.abs(panel.y[:, -panel.task.spans.level :])))


def _device(wanted: str) -> str:
    import torch

    if wanted != "cpu" and torch.cuda.is_available():
        return "cuda"
    if wanted == "gpu":
        raise InputError("`device` is gpu, but PyTorch finds no GPU on the driver.")
    return "cpu"


@lru_cache(2)
def _pipeline(source: str, device: str) -> Any:
    from chronos import BaseChronosPipeline

    try:
        return BaseChronosPipeline.from_pretrained(source, device_map=device)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise InputError(
            f"chronos cannot load '{source}': {cause} With no network, set `source` to a folder."
        ) from None
