"""The models that a run uses unless its config names others."""

import numpy as np

from shelfcast.config import Config
from shelfcast.models.base import Model, Panel
from shelfcast.models.registry import MODELS

# With fewer series than this, a model that seldom helps costs too little to leave out.
_MANY = 200


def sample_users(config: Config, named: dict[str, Model]) -> list[Model]:
    """Models whose inputs cover those of all that the run may choose."""
    return [*named.values(), *([MODELS["xgboost"]()] if config.uses_default_models else [])]


def default_models(sample: Panel, series: int) -> dict[str, Model]:
    task, sold = sample.task, np.abs(sample.y) > 0
    selling = sample.known & np.logical_or.accumulate(sold, axis=1)
    sparse = sold.sum() < 0.7 * selling.sum()
    promoted = bool(task.drivers) and not sparse
    many, coarse = series >= _MANY, task.spans.year <= 13 and task.spans.week == 1
    wanted = {
        "xgboost": True,
        "drivers": True,
        "ets": coarse or not many,
        "autoregression": not (many and (sparse or promoted)),
    }
    return {name: MODELS[name]() for name in wanted if wanted[name]}
