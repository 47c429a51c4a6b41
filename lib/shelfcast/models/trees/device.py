"""Whether XGBoost can train on a GPU here."""

import json
import warnings
from functools import cache

import numpy as np

from shelfcast.errors import InputError
from shelfcast.session.machine import has_gpu_driver


def tree_device(wanted: str) -> str:
    if wanted != "cpu" and _has_gpu():
        return "cuda"
    if wanted == "gpu":
        raise InputError("`device` is gpu, but XGBoost finds no GPU on the driver.")
    return "cpu"


@cache
def _has_gpu() -> bool:
    """XGBoost falls back to the CPU with only a warning, so train a stump and see where it ran."""
    if not has_gpu_driver():
        return False
    import xgboost

    try:
        with warnings.catch_warnings(action="ignore"):
            stump = xgboost.train({"device": "cuda"}, xgboost.DMatrix(np.eye(2), [0, 1]), 1)
    except xgboost.core.XGBoostError:
        return False
    return json.loads(stump.save_config())["learner"]["generic_param"]["device"].startswith("cuda")
