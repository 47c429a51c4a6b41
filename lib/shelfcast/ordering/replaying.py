"""Orders replayed over the end of the user's own history, beside two simple rules."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from shelfcast.backtest.cutoffs import cutoffs, learn_calendars
from shelfcast.backtest.fitted_model import FittedModel, fit_model
from shelfcast.backtest.folds import Origins
from shelfcast.backtest.model_set import ModelSet
from shelfcast.combine.blend import Blend, equal_blend, learn_blends
from shelfcast.combine.distribution import Distribution
from shelfcast.combine.fold import Fold
from shelfcast.config import Config
from shelfcast.engine.features import with_staged_history
from shelfcast.errors import InputError, count
from shelfcast.models.base import Model, Panel
from shelfcast.models.defaults import default_models, sample_users
from shelfcast.ordering.stock import stock_reader
from shelfcast.planning.lead_time import on_the_shelf
from shelfcast.planning.orders import Terms, decide_orders
from shelfcast.planning.replay import Replay, Rule
from shelfcast.preparing.prepare import Prepared
from shelfcast.progress import Progress, advance
from shelfcast.session.arrow import to_arrow

_MOST_SERIES, _MOST_CELLS = 2000, 1_500_000
_ORDERS, _FEWEST_ORDERS = 12, 2
_SERVICE_LEVELS = (0.8, 0.9, 0.95, 0.98)
# In review periods, beyond the lead time and the review period.
_EXTRA_COVER = (0, 0.5, 1, 2, 4)
_COSTS = ("holding_cost", "shortage_cost")


def replay_orders(
    prepared: Prepared, models: dict[str, Model], progress: Progress
) -> dict[str, Any]:
    """What each rule would have led to. Models are fitted once, before the first order."""
    config, timeline = prepared.config, prepared.timeline
    with progress.step("sampling"):
        panel, terms = _sample(prepared, sample_users(config, models), progress)
    start = _start(panel.length, terms)
    begun = panel.known[:, : start + 1].any(axis=1)
    panel, terms = panel.take(begun), {name: values[begun] for name, values in terms.items()}
    if config.uses_default_models:
        models = default_models(panel.until(start), prepared.series.count) | models
    with progress.step("fitting"):
        forecaster = _Forecaster.fit(panel, start, models, config)
    demand = Origins(panel, [panel.length - 1]).views[0].y
    replay = Replay(demand, start, terms, config.horizon, panel.task.spans.recent)
    with progress.step("replaying"):
        forecasts = {}
        for origin in range(start, panel.length):
            advance(origin - start, panel.length - start)
            if replay.ordering(origin).any():
                forecasts[origin] = forecaster.forecast(panel, origin)
        rules = _rules(replay, forecasts, timeline.periods.name)
        rows = [
            {"rule": rule, "setting": setting} | asdict(replay.run(run))
            for rule, setting, run in rules
        ]
    return {
        "series": len(panel),
        "all_series": prepared.series.count,
        "first": timeline.name(start + 1),
        "last": timeline.name(timeline.origin),
        "rules": rows,
        "warnings": progress.warnings,
    }


def _sample(prepared: Prepared, users: list[Model], progress: Progress) -> tuple[Panel, Terms]:
    assert prepared.config.orders
    size = min(_MOST_SERIES, _MOST_CELLS // prepared.timeline.length)
    series = prepared.series_for(users).sample(size)
    terms = stock_reader(prepared, progress).terms().join(series.frame.select("series"), "series")
    table = to_arrow(terms).sort_by("series")
    if any(model.uses_history for model in users):
        series = with_staged_history(series, prepared.stage)
    panel = series.collect()
    panel = panel.take(np.isin(panel.ids, table["series"].to_numpy()))
    if not len(panel):
        raise InputError("The stock file has none of the series to replay.")
    return panel, {name: table[name].to_numpy() for name in prepared.config.orders.terms}


def _start(length: int, terms: Terms) -> int:
    """The period after which the first order is placed. Two thirds of the history come before."""
    lead, review = (int(terms[name].max()) for name in ("lead_time", "review"))
    orders = min(_ORDERS, (length // 3 - lead) // review)
    if orders < _FEWEST_ORDERS:
        needed = count(3 * (lead + _FEWEST_ORDERS * review), "period")
        raise InputError(f"A replay of these orders needs {needed} of history, and has {length}.")
    return length - 1 - lead - orders * review


@dataclass(frozen=True)
class _Forecaster:
    models: ModelSet
    blend: Blend

    @classmethod
    def fit(
        cls, panel: Panel, start: int, models: dict[str, Model], config: Config
    ) -> "_Forecaster":
        cuts = cutoffs(start + 1, config.horizon, config.backtest.folds)
        past = replace(panel.until(start), planned=None)
        looks_ahead = any(model.uses_ahead for model in models.values())
        calendars = learn_calendars(past, cuts) if looks_ahead else {}
        fitted = {
            label: fit_model(model, past, cuts, calendars=calendars)
            for label, model in models.items()
        }
        model_set = ModelSet(fitted, cuts, None, calendars)
        *backtest, _ = _folds(model_set, model_set.origins(past))
        if not backtest:
            return cls(model_set, equal_blend(len(models), config.quantiles))
        return cls(
            model_set, learn_blends(backtest, config.metric, config.combine, config.quantiles)[-1]
        )

    def forecast(self, panel: Panel, origin: int) -> Distribution:
        fitted = {
            label: FittedModel(each.model, each.predictors[-1:])
            for label, each in self.models.by_label.items()
        }
        calendar = self.models.calendars.get(self.models.cutoffs[-1])
        models = ModelSet(fitted, (origin,), None, {origin: calendar} if calendar else {})
        origins = models.origins(panel)
        (fold,) = _folds(models, origins)
        forecast = self.blend.forecast(fold, self.blend.weights.of(fold, []))
        return on_the_shelf(forecast, origins.life_cycles[-1])


def _folds(models: ModelSet, origins: Origins) -> list[Fold]:
    return origins.folds([origins.run(fitted) for fitted in models.by_label.values()])


def _rules(
    replay: Replay, forecasts: dict[int, Distribution], period: str
) -> list[tuple[str, str, Rule]]:
    """Each with its name and its setting. The first is the config's own."""

    def ours(terms: Terms) -> Rule:
        return lambda origin, stock, due: decide_orders(forecasts[origin], stock, due, terms)[
            "order"
        ]

    terms, review = replay.terms, int(np.median(replay.terms["review"]))
    without_costs = {name: values for name, values in terms.items() if name not in _COSTS}
    rules = [("shelfcast", "as in the config", ours(terms))]
    for level in _SERVICE_LEVELS:
        levels = {"service_level": np.full(len(replay.demand), level)}
        rules.append(("shelfcast", f"{level:.0%} service", ours(without_costs | levels)))
    for level in _SERVICE_LEVELS:
        rules.append(("safety stock", f"{level:.0%} service", replay.safety_stock(level)))
    for extra in review * np.array(_EXTRA_COVER):
        setting = f"{extra:g} {period}{'' if extra == 1 else 's'} to spare"
        rules.append(("cover", setting, replay.periods_of_cover(extra)))
    return rules
