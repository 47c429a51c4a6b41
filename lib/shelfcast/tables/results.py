"""From a batch of packed outcomes to the rows of each table. These run on the executors."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from shelfcast.combine.blend import Blend
from shelfcast.combine.classes import CLASSES
from shelfcast.combine.metrics import METRICS, Sums, finish, interval_sums
from shelfcast.combine.outcomes import FAILED, FELL_BACK, FITTED, Outcomes
from shelfcast.combine.quantiles import Centre
from shelfcast.data.block import flat
from shelfcast.engine.packing import to_outcomes
from shelfcast.models.base import Mark
from shelfcast.planning.lead_time import LeadTimeDemand, with_shelves_full
from shelfcast.planning.life_cycle import STAGES
from shelfcast.tables.schemas import SCORES, Schemas

_STATUS = np.array(["ok", "fallback", "failed"])
_SLICE_CELLS = 2_000_000
_NEGLIGIBLE = 1e-6

Columns = dict[str, Any]
"""Values by column name. `row` holds the series of each output row."""


@dataclass(frozen=True)
class Results:
    blend: Blend
    labels: tuple[str, ...]
    times: pa.Array
    """Every period's label."""
    lead_time: LeadTimeDemand | None

    @property
    def schemas(self) -> Schemas:
        return Schemas(self.blend.config, self.times.type)

    @property
    def compared(self) -> tuple[str, ...]:
        """The models, then their combination if there are several."""
        return (*self.labels, "blend") if len(self.labels) > 1 else self.labels

    def rows(self, table: str, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """A table's rows: the keys, then the columns that its schema gives."""
        keys, kinds = list(self.blend.config.input.key_columns), self.schemas.columns(table)
        for batch in (_Batch(self, *each) for each in self.slices(batches)):
            for columns in getattr(batch, table)():
                arrays = [batch.packed[key].take(columns["row"]) for key in keys]
                arrays += [
                    as_array(columns[name], kind, len(columns["row"]))
                    for name, kind in kinds.items()
                ]
                yield pa.record_batch(arrays, [*keys, *kinds])

    def sums(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """What the `metrics` table adds up."""
        for each in self.slices(batches):
            yield pa.RecordBatch.from_pylist(list(_Batch(self, *each).sums()), SUMS)

    def slices(
        self, batches: Iterator[pa.RecordBatch]
    ) -> Iterator[tuple[pa.RecordBatch, Outcomes]]:
        config, origins = self.blend.config, len(self.blend.cutoffs)
        cells = origins * config.horizon * (len(self.labels) + len(config.quantiles))
        size = max(_SLICE_CELLS // cells, 1)
        for batch in batches:
            for start in range(0, len(batch), size):
                packed = batch.slice(start, size)
                yield packed, to_outcomes(packed, len(self.labels), origins)

    def dated(
        self, centre: Centre, quantiles: np.ndarray, cutoffs: tuple[int, ...], kept: Any = True
    ) -> Columns:
        """A row for each series, origin and step that is kept."""
        kept = np.broadcast_to(kept, centre.mean.shape)
        row, fold, step = np.nonzero(kept)
        origin = np.array(cutoffs)[fold]
        columns = dict(zip(self.blend.config.quantile_columns, quantiles[:, kept], strict=True))
        columns |= {"forecast": centre.point[kept], "mean": centre.mean[kept], "step": step + 1}
        times = {"time": self.times.take(origin + step + 1), "origin": self.times.take(origin)}
        return columns | times | {"row": row}


SUMS = pa.schema(
    {"model": pa.string(), "demand_class": pa.string(), "name": pa.string()}
    | {"top": pa.float64(), "bottom": pa.float64()}
)
FAILURE = "failure: "


def as_array(values: Any, kind: pa.DataType, length: int) -> pa.Array:
    if isinstance(values, str | pa.Scalar):
        return pa.repeat(values, length)
    return values if isinstance(values, pa.Array) else pa.array(values, kind, from_pandas=True)


class _Batch:
    """A method for each table. Models are numbered, and the number after the last is the blend."""

    def __init__(self, results: Results, packed: pa.RecordBatch, outcomes: Outcomes) -> None:
        self.results, self.packed, self.outcomes = results, packed, outcomes
        self.blend, self.labels, self.config = results.blend, results.labels, results.blend.config
        self.live, self.row = outcomes.folds, np.arange(len(outcomes))
        self.status = outcomes.status[:, :, -1]
        self.weights = self.blend.weights(outcomes, self.live) * (self.status == FITTED)

    def archive(self) -> Iterator[Columns]:
        used = (self.weights > _NEGLIGIBLE).sum(axis=1)
        choice = np.where(used == 1, self.weights.argmax(axis=1), len(self.labels) + (used == 0))
        columns = self._live(len(self.labels))
        choice[np.isnan(self.outcomes.level[:, -1])] += 1
        names = pa.array([*self.labels, "blend", "fallback", "similar_series"])
        yield columns | {"model": names.take(choice[columns["row"]])}

    def model_forecasts(self) -> Iterator[Columns]:
        for model, label in enumerate(self.labels):
            yield self._live(model) | {"model": label}

    def backtests(self) -> Iterator[Columns]:
        actual = self.outcomes.actual[:, :-1]
        for model, label in enumerate(self.results.compared):
            forecast = self.blend.backtest(self.outcomes, model)
            columns = self.results.dated(*forecast, self.blend.cutoffs[:-1], ~np.isnan(actual))
            yield columns | {"model": label, "actual": actual[~np.isnan(actual)]}

    def series_metrics(self) -> Iterator[Columns]:
        for model, label in enumerate(self.labels):
            yield self._scores(model) | {
                "row": self.row,
                "model": label,
                "weight": self.weights[:, model].round(6),
                "status": _STATUS[self.status[:, model]],
                "reason": [reason or None for reason in self._reasons(model)],
            }

    def series(self) -> Iterator[Columns]:
        fitted, attributes = self.status == FITTED, self.config.input.attribute_columns
        reasons = zip(*(self._reasons(model) for model in range(len(self.labels))), strict=True)
        stages = [STAGES[code] for code in self.packed["stage"].to_pylist()]
        named = pa.table({name: self.packed[ours] for ours, name in attributes.items()})
        yield self._scores(len(self.labels)) | {
            "row": self.row,
            "demand_class": np.array(CLASSES)[self.outcomes.demand_class[:, -1]],
            "adi": self.packed["adi"],
            "cv2": self.packed["cv2"],
            "status": np.select([fitted.all(1), fitted.any(1)], ["ok", "partial"], "fallback"),
            "reason": [self._why(each) for each in reasons],
            "models": [self._mix(weights) for weights in self.weights.tolist()],
            "life_cycle": [stage for stage, _ in stages],
            "life_cycle_reason": [reason for _, reason in stages],
            "recent_mean": self.outcomes.level[:, -1],
            "forecast_mean": self.blend.centre(
                self.outcomes, self.live, len(self.labels)
            ).mean.mean((1, 2)),
            "last_seen": self.results.times.take(self.packed["last_seen"]),
            "unplanned_periods": self.packed["unplanned"],
            "attribute_values": [json.dumps(row, ensure_ascii=False) for row in named.to_pylist()]
            or "{}",
        }

    def zero_runs(self) -> Iterator[Columns]:
        runs, times = self.packed["zero_runs"], self.results.times
        mark, start, end = flat(runs).reshape(-1, 3).T
        yield {
            "row": np.repeat(self.row, runs.value_lengths().to_numpy() // 3),
            "cause": np.array([each.name.lower() for each in Mark])[mark],
            "first_period": times.take(start),
            "last_period": times.take(end - 1),
            "periods": end - start,
        }

    def lead_times(self) -> Iterator[Columns]:
        assert self.config.lead_time and self.results.lead_time
        periods, level = (
            self.packed[self.config.input.attribute_column(given)].cast(pa.float64()).to_numpy()
            if isinstance(given, str)
            else np.full(len(self.row), given)
            for _, given in self.config.lead_time
        )
        outcomes = with_shelves_full(self.outcomes, self.packed["on_shelf"].to_pylist())
        mean, quantile = self.results.lead_time.of(outcomes, periods.astype(int), level)
        columns = {"row": self.row, "lead_time": periods.astype(int), "service_level": level}
        safety = (quantile - mean).clip(0)
        yield columns | {"mean": mean, "quantile": quantile, "safety_stock": safety}

    def sums(self) -> Iterator[dict[str, Any]]:
        classes = self.outcomes.demand_class[:, -1]
        for model, label in enumerate(self.results.compared):
            sums = self._sums(model) | {
                name: (values, values * 0 + 1) for name, values in self._tallies(model).items()
            }
            for code in np.unique(classes):
                rows, where = classes == code, {"model": label, "demand_class": CLASSES[code]}
                for name, (top, bottom) in sums.items():
                    yield where | {
                        "name": name,
                        "top": top[rows].sum(),
                        "bottom": bottom[rows].sum(),
                    }
                if model < len(self.labels):
                    failed = np.flatnonzero(rows & (self.status[:, model] == FAILED))
                    reasons = self.packed[f"reason_{model}"].take(failed).to_pylist()
                    for reason, times in Counter(reasons).items():
                        yield where | {"name": FAILURE + reason, "top": times, "bottom": 1}

    def _tallies(self, model: int) -> dict[str, np.ndarray]:
        if model < len(self.labels):
            status, weight = self.status[:, model], self.weights[:, model]
            seconds = self.packed[f"seconds_{model}"].to_numpy()
        else:  # The blend fails where every model does, and falls back where none fits.
            status = np.where((self.status == FITTED).any(axis=1), FITTED, self.status.min(axis=1))
            weight, seconds = np.ones(len(status)), np.zeros(len(status))
        counts = {
            "series": status >= 0,
            "fallbacks": status == FELL_BACK,
            "failures": status == FAILED,
        }
        return counts | {"weight": weight, "fit_seconds": seconds}

    def _reasons(self, model: int) -> list[str]:
        return self.packed[f"reason_{model}"].to_pylist()

    def _why(self, reasons: tuple[str, ...]) -> str | None:
        named = zip(self.labels, reasons, strict=True)
        return "; ".join(f"{label}: {reason}" for label, reason in named if reason) or None

    def _mix(self, weights: list[float]) -> str:
        used = sorted(
            (-w, label) for w, label in zip(weights, self.labels, strict=True) if w > _NEGLIGIBLE
        )
        if len(used) < 2:
            return used[0][1] if used else "fallback"
        return ", ".join(f"{label} {-weight:.0%}" for weight, label in used)

    def _live(self, model: int) -> Columns:
        forecast = self.blend.forecast(self.outcomes, self.live, model)
        return self.results.dated(*forecast, self.blend.cutoffs[-1:])

    def _sums(self, model: int) -> dict[str, Sums]:
        """Each score's two sums for each series."""
        past = self.outcomes.at(slice(self.live))
        centre, quantiles = self.blend.backtest(self.outcomes, model)
        sums = {name: metric(past.truth, centre.point) for name, metric in METRICS.items()}
        sums["error"] = sums[self.config.metric]
        sums["naive_error"] = METRICS[self.config.metric](past.truth, past.naive)
        sums |= interval_sums(past.truth, quantiles, self.config.quantiles)
        return {name: (top.sum(axis=1), bottom.sum(axis=1)) for name, (top, bottom) in sums.items()}

    def _scores(self, model: int) -> Columns:
        sums = self._sums(model)
        return {name: finished(name, self.config.metric, *sums[name]) for name in SCORES}


def finished(score: str, metric: str, top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return finish(metric if score in ("error", "naive_error") else score, top, bottom)
