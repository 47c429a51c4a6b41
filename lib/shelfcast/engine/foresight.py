"""A fold may know no more of its horizon than the live forecast knows of its own."""

from dataclasses import replace

import numpy as np

from shelfcast.models.base import Panel


def without_unplanned(fold: Panel) -> Panel:
    """The fold with usual values wherever the plan does not reach, in place of what happened."""
    ahead, length, recent = dict(fold.ahead), fold.length, fold.task.spec.recent
    for name, column in fold.task.ahead.items():
        if column.planned_steps >= fold.horizon or name not in ahead:
            continue
        past = ahead[name][:, :length]
        usual = column.usual(past, recent)
        unplanned = np.s_[:, length + column.planned_steps :]
        ahead[name] = ahead[name].copy()
        ahead[name][unplanned] = usual[:, None]
        if column.kind == "price":
            # Relative prices are taken from the latest period that had about the usual price.
            distance = np.nan_to_num(np.abs(past - usual[:, None]), nan=np.inf)
            like = length - 1 - distance[:, ::-1].argmin(axis=1)
            for feature in _features_of(name, fold):
                ahead[feature] = ahead[feature].copy()
                ahead[feature][unplanned] = ahead[feature][np.arange(len(fold)), like][:, None]
    return replace(fold, ahead=ahead)


def _features_of(price: str, fold: Panel) -> list[str]:
    return [name for name in fold.ahead if name.startswith(f"{price}_") or name == "discount"]
