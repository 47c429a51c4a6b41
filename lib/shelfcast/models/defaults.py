"""The models that a run uses when its config names none."""

from shelfcast.models.autoregression import Autoregression
from shelfcast.models.base import Model, Panel
from shelfcast.models.factors import Factors
from shelfcast.models.smoothing import Ets
from shelfcast.models.trees.models import Xgboost


def default_models(sample: Panel, series: int) -> dict[str, Model]:
    return {
        "xgboost": Xgboost(),
        "factors": Factors(),
        "ets": Ets(),
        "autoregression": Autoregression(),
    }
