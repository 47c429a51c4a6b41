"""The seven networks and their settings. Each architecture is in the file of its name."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from shelfcast.config import Config
from shelfcast.errors import InputError, MissingExtra
from shelfcast.models.base import FitDetails, Model, Panel, Predictor, shorter_than
from shelfcast.models.neural.device import network_device
from shelfcast.models.neural.settings import Depth, NetworkSettings, Size
from shelfcast.models.task import Task

if TYPE_CHECKING:
    from optuna import Trial

    from shelfcast.models.neural.trained import FittedNetwork


class Network(NetworkSettings, Model):
    uses_ahead = costly = on_driver = True

    @property
    def uses_lifts(self) -> bool:
        return False

    @property
    def unit(self) -> str | None:
        return self.pool_by

    @property
    def reused_run(self) -> str | None:
        return self.reuse

    def check(self, config: Config) -> None:
        if not find_spec("keras"):
            raise MissingExtra("neural", "A network")
        if self.reuse and config.backtest.folds:
            raise InputError(
                "A reused network has seen the periods that a backtest would score. "
                "Set `backtest: {folds: 0}`, or remove `reuse`."
            )
        if config.device == "gpu":
            network_device(config.device)

    def unsuited(self, panel: Panel) -> dict[str, np.ndarray]:
        return shorter_than(panel, 8)

    def fit(self, sample: Panel) -> Predictor:
        device = network_device(sample.task.device)
        from shelfcast.models.neural.trained import fit

        return fit(self, sample, device)

    def details(self, predictor: "FittedNetwork") -> FitDetails:
        return FitDetails(predictor.device)

    def export(self, predictor: "FittedNetwork") -> dict[str, Any]:
        return predictor.saved

    def restore(self, exported: dict[str, Any], task: Task) -> Predictor:
        device = network_device(task.device)
        from shelfcast.models.neural.trained import restore

        return restore(self, task, exported, device)

    def search(self, trial: "Trial") -> dict[str, Any]:
        return {
            "window": trial.suggest_int("window", 7, 168, log=True),
            "depth": trial.suggest_int("depth", 1, self.depth + 1),
            "width": trial.suggest_int("width", -(-self.width // 4), 2 * self.width, log=True),
            "epochs": trial.suggest_int("epochs", -(-self.epochs // 4), 2 * self.epochs, log=True),
        }


class Mlp(Network):
    """Dense layers over the last values and the calendar."""

    architecture = "mlp"
    direct_epochs = 30
    depth: Depth = 2
    width: Size = 128
    epochs: Size = 60
    batch_size: Size = 256


class Lstm(Network):
    """An LSTM over the last values."""

    architecture = "lstm"


class ConcatLstm(Network):
    """An LSTM over the last values, joined to a dense branch over the calendar."""

    architecture = "concat_lstm"


class Cnn(Network):
    """Convolutions over the last values."""

    architecture = "cnn"
    depth: Depth = 2


class LstmFcn(Network):
    """An LSTM beside three convolution blocks."""

    architecture = "lstm_fcn"
    direct_epochs = 6
    depth: Depth = 2
    width: Size = 64
    epochs: Size = 25


class Nbeats(Network):
    """N-BEATS: blocks that each explain part of the window and add to the forecast."""

    architecture = "nbeats"
    depth: Depth = 3
    width: Size = 128
    batch_size: Size = 256
    head: Size = 7
    learning_rate: float = Field(0.002, gt=0, le=1)


class DeepAr(Network):
    """DeepAR: an LSTM that gives a distribution for each period, rolled out as sampled paths."""

    architecture = "deepar"
    direct_epochs = 5
    depth: Depth = 2
    width: Size = 40
    epochs: Size = 20
    batch_size: Size = 64
    head: int = Field(1, ge=1, le=1)
    """Always 1: each period is sampled in turn."""
