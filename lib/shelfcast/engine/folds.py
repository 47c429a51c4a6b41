"""Running models on every fold of a panel, with a fallback wherever one cannot serve. No Spark."""

import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shelfcast.combine.classes import classify
from shelfcast.combine.metrics import scales
from shelfcast.combine.outcomes import FAILED, FELL_BACK
from shelfcast.engine.foresight import without_unplanned
from shelfcast.models.arrays import last_known, mean_known
from shelfcast.models.base import EACH_SERIES, Forecast, Model, Panel, Predictor, Unsuited
from shelfcast.models.seasonal_naive import SeasonalNaive
from shelfcast.models.smoothing import Ets, Ses
from shelfcast.planning.life_cycle import LifeCycle
from shelfcast.planning.zeros import screened

FALLBACK = Ets()

# No demand forecast is this many times the largest value that the series has seen.
_WILD = 100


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


def as_of(panel: Panel, cutoff: int) -> Panel:
    if cutoff == panel.length - 1:
        return screened(panel)
    # Today's plan says nothing of which series were still sold at an earlier cut-off.
    return screened(without_unplanned(replace(panel.until(cutoff), planned=None)))


@dataclass(frozen=True)
class Refusal:
    """Stands in for a pooled model that could not be fitted."""

    error: Exception

    def predict(self, panel: Panel) -> Forecast:
        raise self.error


@dataclass(frozen=True)
class Contender:
    """A model, and what predicts for it at each cut-off."""

    model: Model
    predictors: Sequence[Predictor]
    fit_seconds: float = 0.0


def suited(model: Model, panel: Panel) -> np.ndarray:
    """Why each series does not suit the model. Empty where it does."""
    reasons = np.full(len(panel), "", object)
    for reason, rows in reversed(
        [("no history", panel.counts == 0), *model.unsuited(panel).items()]
    ):
        reasons[rows] = reason
    return reasons


def train(model: Model, sample: Panel | None, cuts: Sequence[int], live: bool = True) -> Contender:
    """Fit a pooled model for each cut-off, on nothing later. A `live` last one gets a fresh fit."""
    if not model.pooled:
        return Contender(model, [model] * len(cuts))
    assert sample is not None
    started, predictors = time.perf_counter(), list[Predictor]()
    for cutoff in cuts:
        reuse = model.costly and predictors and not (live and cutoff == cuts[-1])
        fresh = not reuse or isinstance(predictors[-1], Refusal)
        predictors.append(_fit(model, as_of(sample, cutoff)) if fresh else predictors[-1])
    return Contender(model, predictors, time.perf_counter() - started)


def _fit(model: Model, sample: Panel) -> Predictor:
    reasons = suited(model, sample)
    try:
        if all(reasons):
            raise Unsuited("too little history to learn from")
        return model.fit(sample.take(reasons == ""))
    except Unsuited as error:
        return Refusal(Unsuited(str(error)))
    except Exception as error:
        return Refusal(RuntimeError(_message(error)))


def _message(error: Exception) -> str:
    text = next(iter(str(error).strip().splitlines()), "")[:200]
    return text if type(error) in (Unsuited, RuntimeError) else f"{type(error).__name__}: {text}"


class Attempt:
    """One model's forecasts for a panel, with the reason wherever the fallback made them."""

    def __init__(self, model: Model, predictor: Predictor, panel: Panel) -> None:
        self.panel = panel
        self.values = np.full((3, len(panel), panel.horizon), np.nan)
        """Point, mean and spread."""
        self.reasons = suited(model, panel)
        self.status = np.where(self.reasons == "", 0, FELL_BACK)
        with warnings.catch_warnings(action="ignore"):
            for rows in _calls(model, panel, np.flatnonzero(self.reasons == "")):
                self._predict(predictor, rows, divisible=model.unit is None)
            self._reject_wild()
            self._fall_back()
        self._tidy()

    def _predict(self, predictor: Predictor, rows: np.ndarray, divisible: bool) -> None:
        try:
            self.keep(predictor.predict(self._take(rows)), rows)
        except Exception as error:
            if divisible and len(rows) > 1 and not isinstance(predictor, Refusal):
                for half in np.array_split(rows, 2):  # Find the series at fault.
                    self._predict(predictor, half, divisible)
            else:
                self.reasons[rows] = _message(error)
                self.status[rows] = FELL_BACK if isinstance(error, Unsuited) else FAILED

    def _take(self, rows: np.ndarray) -> Panel:
        return self.panel if len(rows) == len(self.panel) else self.panel.take(rows)

    def keep(self, forecast: Forecast, rows: np.ndarray) -> None:
        self.values[0, rows] = forecast.mean if forecast.point is None else forecast.point
        self.values[1, rows] = forecast.mean
        self.values[2, rows] = np.nan if forecast.spread is None else forecast.spread

    def _reject_wild(self) -> None:
        largest = np.fmax.reduce(np.abs(self.panel.y), axis=1)
        size = np.abs(self.values[:2]).max(axis=(0, 2))
        for reason, rows in [
            ("its forecast was not finite", ~np.isfinite(size)),
            ("its forecast was far beyond the history", (size > _WILD * largest) & (largest > 0)),
        ]:
            rows &= self.status == 0
            self.reasons[rows], self.status[rows] = reason, FAILED

    def _fall_back(self) -> None:
        rows = np.flatnonzero((self.status != 0) & (self.panel.counts > 0))
        if len(rows):
            self.keep(FALLBACK.predict(self._take(rows)), rows)
        self.values[:, self.panel.counts == 0] = 0
        rows = np.flatnonzero(~np.isfinite(self.values[2]).all(axis=1))
        if len(rows):
            self.values[2, rows] = _plain_spread(self._take(rows))

    def _tidy(self) -> None:
        panel, values = self.panel, self.values
        lowest = np.fmin.reduce(panel.y, axis=1)
        flat = (lowest == np.fmax.reduce(panel.y, axis=1)) & ((panel.counts > 2) | (lowest == 0))
        values[:2, flat], values[2, flat] = lowest[flat, None], 0
        values[:, ~panel.signed] = values[:, ~panel.signed].clip(0)
        # A few values say little about the noise, however alike they are.
        few = panel.counts < 6
        doubt = np.abs(values[1, few]) / (1 + panel.counts[few, None])
        values[2, few] = np.maximum(values[2, few], np.where(flat[few, None], 0, doubt))


def _calls(model: Model, panel: Panel, rows: np.ndarray) -> Iterator[np.ndarray]:
    if model.unit == EACH_SERIES:
        yield from rows[:, None]
    elif model.unit:
        owners = panel.group(model.unit)[rows]
        yield from (rows[owners == owner] for owner in np.unique(owners))
    elif len(rows):
        yield rows


def _plain_spread(panel: Panel) -> np.ndarray:
    """For a model that cannot tell its own: the in-sample errors of the better simple rule."""
    smoothed, seasonal = (rule.predict(panel).spread for rule in (Ses(), SeasonalNaive()))
    assert smoothed is not None and seasonal is not None
    return np.where(seasonal[:, :1] < smoothed[:, :1], seasonal, smoothed)


def run_models(
    views: Sequence[Panel], contenders: dict[int, Contender], newcomers: Predictor | None = None
) -> dict[str, np.ndarray]:
    """For a panel as of each cut-off, arrays (series, origin, ...) named by field and model."""
    columns: dict[str, np.ndarray] = {}
    lives, new = [LifeCycle(view) for view in views], views[-1].counts == 0
    similar = newcomers.predict(views[-1].take(new)) if newcomers and new.any() else None
    for index, contender in contenders.items():
        started = time.perf_counter()
        attempts = [
            Attempt(contender.model, predictor, view)
            for predictor, view in zip(contender.predictors, views, strict=True)
        ]
        for life, attempt in zip(lives, attempts, strict=True):
            life.settle(attempt.values)
        if similar:
            attempts[-1].keep(similar, new)
        point, mean, spread = np.stack([attempt.values for attempt in attempts], axis=2)
        each = (time.perf_counter() - started) / len(point)
        fields = {"point": point, "mean": mean, "spread": spread}
        fields["status"] = np.stack([attempt.status for attempt in attempts], axis=1)
        fields |= {"reason": attempts[-1].reasons, "seconds": np.full(len(point), each)}
        columns |= {f"{name}_{index}": values for name, values in fields.items()}
    return columns


def describe(views: Sequence[Panel]) -> dict[str, np.ndarray]:
    """What happened after each cut-off, and what was known of each series at it."""
    whole, per_origin = views[-1], []
    padded = np.pad(whole.y, ((0, 0), (0, whole.horizon)), constant_values=np.nan)
    for view in views:
        y, classes = view.y, classify(view.y)
        recent = y[:, -max(view.task.spec.level_window, 8) :]
        level = mean_known(np.abs(recent))
        actual = padded[:, view.length : view.length + view.horizon]
        facts = {
            # A series that had not begun is scored for no model.
            "actual": np.where(view.counts[:, None] > 0, actual, np.nan),
            "naive": np.nan_to_num(SeasonalNaive().predict(view).mean),
            "demand_class": classes.code,
            "level": np.where(np.isnan(level), np.abs(last_known(y)), level),
            "noise": mean_known(np.abs(np.diff(recent, axis=1))),
            "signed": view.signed,
            "whole": ~(np.abs(y - np.rint(y)) > 0).any(axis=1),
        }
        facts["mase_scale"], facts["rmsse_scale"] = scales(y, view.task.seasons[0])
        per_origin.append(facts)
    columns = {name: np.stack([facts[name] for facts in per_origin], axis=1) for name in facts}
    return columns | {"adi": classes.adi, "cv2": classes.cv2, "stage": LifeCycle(whole).stage}


def on_the_shelf(panel: Panel) -> list[np.ndarray | None]:
    """For each series that may be out of stock now: the mean, then the spread, if it were not.

    Stock that is sized for no demand brings no sales, and so on for ever.
    """
    found: list[np.ndarray | None] = [None] * len(panel)
    silent = LifeCycle(panel).silent
    if silent.any() and not panel.task.config.input.in_stock:
        own = panel.take(silent)
        until_now = np.logical_and.accumulate(~(np.abs(own.y[:, ::-1]) > 0), axis=1)[:, ::-1]
        own = replace(own, y=np.where(until_now, np.nan, own.y))
        values = Attempt(FALLBACK, FALLBACK, own).values
        for row, mean, spread in zip(np.flatnonzero(silent), values[1], values[2], strict=True):
            found[row] = np.r_[mean, spread]
    return found
