"""Where the folds are cut, and what a forecast from each cut-off may know."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from shelfcast.calendars.learned import LearnedCalendar
from shelfcast.calendars.local_time import on_one_clock
from shelfcast.models.base import Panel
from shelfcast.planning.zeros import screened

type Calendars = Mapping[int, LearnedCalendar]
"""By cut-off. Empty if no model looks ahead."""


def cutoffs(length: int, horizon: int, folds: int) -> tuple[int, ...]:
    """The last period that each fold may see, then the live origin.

    Folds overlap or become fewer, so as to leave half the history for training. Where even one
    horizon is too long for that, the fold is scored on the steps that there are.
    """
    origin, room = length - 1, length // 2
    if not folds or length < 4:
        return (origin,)
    if room <= horizon:
        return origin - room, origin
    gap = min(horizon, (room - horizon) // max(folds - 1, 1)) or 1
    backs = range(horizon, room + 1, gap)[:folds]
    return (*(origin - back for back in reversed(backs)), origin)


def learn_calendars(sample: Panel, cutoffs: Sequence[int]) -> Calendars:
    return {cutoff: LearnedCalendar.learn(_until(sample, cutoff)) for cutoff in cutoffs}


def as_of(panel: Panel, cutoff: int, calendars: Calendars | None = None) -> Panel:
    """The panel as models see it from a cut-off."""
    panel = _until(panel, cutoff)
    return screened(calendars[cutoff].applied(panel) if calendars else panel)


def _until(panel: Panel, cutoff: int) -> Panel:
    if cutoff < panel.length - 1:
        # Today's plan says nothing of which series were still sold at an earlier cut-off.
        panel = without_unplanned(replace(panel.until(cutoff), planned=None))
    return on_one_clock(panel)


def without_unplanned(fold: Panel) -> Panel:
    """The fold with usual values wherever the plan does not reach, in place of what happened."""
    ahead, length, recent = dict(fold.ahead), fold.length, fold.task.spans.recent
    for name, column in fold.task.ahead.items():
        if column.planned_steps >= fold.horizon or name not in ahead:
            continue
        past = ahead[name][:, :length]
        usual = column.usual_ahead(past, recent, fold.task.spans.week, fold.horizon)
        unplanned = np.s_[:, length + column.planned_steps :]
        ahead[name] = ahead[name].copy()
        ahead[name][unplanned] = usual[:, column.planned_steps :]
        if column.kind == "price":
            # Relative prices are taken from the latest period that had about the usual price.
            distance = np.nan_to_num(np.abs(past - usual[:, :1]), nan=np.inf)
            like = length - 1 - distance[:, ::-1].argmin(axis=1)
            for feature in _features_of(name, fold):
                ahead[feature] = ahead[feature].copy()
                ahead[feature][unplanned] = ahead[feature][np.arange(len(fold)), like][:, None]
    return replace(fold, ahead=ahead)


def _features_of(price: str, fold: Panel) -> list[str]:
    return [name for name in fold.ahead if name.startswith(f"{price}_") or name == "discount"]
