"""Searching a model's settings with Optuna, on periods that the backtest never scores."""

import json
from typing import Any, NamedTuple

import numpy as np

from shelfcast.backtest.cutoffs import cutoffs, learn_calendars
from shelfcast.backtest.fitted_model import fit_model
from shelfcast.backtest.folds import Origins
from shelfcast.combine.fold import stacked
from shelfcast.combine.metrics import score
from shelfcast.config import ModelSpec
from shelfcast.models.base import EACH_SERIES, Model, Panel
from shelfcast.progress import advance

# Models fitted series by series are tuned on this many, since the driver does it alone.
_SLOW_SERIES = 30


class Trial(NamedTuple):
    model: str
    trial: int
    error: float | None
    winner: bool
    settings: str
    """JSON that pastes into a config's `models`."""


def tune(model: Model, spec: ModelSpec, sample: Panel, cutoff: int) -> tuple[Model, list[Trial]]:
    """The best settings on data up to `cutoff`. Trial 0 has the settings as they were given.

    A setting that the config names stays as it is.
    """
    import optuna

    panel = sample.until(cutoff)
    panel = panel.take(slice(_SLOW_SERIES)) if model.unit == EACH_SERIES else panel
    cuts = cutoffs(panel.length, panel.horizon, folds=2)
    calendars = learn_calendars(panel, cuts) if model.uses_ahead else {}
    origins = Origins(panel, cuts, calendars=calendars)
    facts = origins.facts()[:-1]
    fixed = spec.model_extra or {}

    def error(settings: dict[str, Any]) -> float:
        candidate = type(model).model_validate(settings)
        if len(cuts) == 1:
            return np.nan
        run = origins.run(fit_model(candidate, panel, cuts[:-1], live=False, calendars=calendars))
        return score(panel.task.metric, stacked(facts).truth, stacked(run.forecasts).point)

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=panel.task.seed))
    tried = [(error(fixed), fixed)]
    for done in range(1, spec.tune):
        advance(done, spec.tune)
        trial = study.ask()
        settings = model.search(trial) | fixed
        tried.append((error(settings), settings))
        study.tell(trial, np.nan_to_num(tried[-1][0], nan=np.inf))
    optuna.logging.set_verbosity(verbosity)
    best = int(np.argmin(np.nan_to_num([found for found, _ in tried], nan=np.inf)))
    named = {"name": spec.name, "label": spec.label}
    trials = []
    for number, (found, settings) in enumerate(tried):
        shown = None if np.isnan(found) else found
        trials.append(
            Trial(spec.label, number, shown, number == best, json.dumps(named | settings))
        )
    return type(model).model_validate(tried[best][1]), trials
