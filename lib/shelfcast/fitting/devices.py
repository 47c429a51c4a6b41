"""Saying why a model did not use a GPU that is there."""

from collections.abc import Iterator, Mapping

from shelfcast.backtest.fitted_model import FittedModel
from shelfcast.models.chronos import Chronos
from shelfcast.models.neural.models import Network
from shelfcast.session.machine import has_gpu_driver


def unused_gpu(models: Mapping[str, FittedModel], wanted: str) -> Iterator[str]:
    if wanted != "auto" or not has_gpu_driver():
        return
    for label, fitted in models.items():
        if fitted.details.device != "cpu":
            continue
        cause = "XGBoost finds none. Its package may be `xgboost-cpu`, or need a newer driver"
        if isinstance(fitted.model, Network):
            cause = "Keras finds none. For TensorFlow: pip install 'tensorflow[and-cuda]'"
        elif isinstance(fitted.model, Chronos):
            cause = "PyTorch finds none. Its package may be for CPUs, or need a newer driver"
        yield f"{label} ran on the CPU. This machine has a GPU driver, but {cause}."
