"""The columns of every output table."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from shelfcast.config import Config
from shelfcast.errors import InputError

FORMAT = 1
"""Stored with every table. Raise it when older code would misread what newer code writes."""

ERRORS = ("rmsse", "rmse", "wape", "mase", "mae", "mape", "smape", "rmsle", "bias")
INTERVALS = ("coverage", "below", "above", "quantile_loss")
SCORES = ("error", "naive_error", *ERRORS, *INTERVALS)
KEPT_SCORES = ("error", "naive_error", "wape")
"""Those that `series` has."""
TOTAL_SCORES = ("wape", "naive_wape", "bias", "coverage")
"""Those that suit a total as well as a series."""
ORDER_OUTCOMES = (
    "risk_before",
    "lost_before",
    "risk_after",
    "lost_after",
    "stock_after",
    "cover_after",
)

_TEXT, _NUMBER, _COUNT = pa.string(), pa.float64(), pa.int64()
_INSTANT = pa.timestamp("us", "UTC")
# Lists and maps are stored as JSON, which every Delta reader can load.
_JSON = _TEXT
_SCORES = dict.fromkeys(SCORES, _NUMBER)
_SUMMED = dict.fromkeys(TOTAL_SCORES, _NUMBER)

RUNS = pa.schema(
    {
        "outcome": _TEXT,
        "message": _TEXT,
        "started": _INSTANT,
        "finished": _INSTANT,
        "origin": _TEXT,
        "frequency": _TEXT,
        "config": _TEXT,
        "input_version": _TEXT,
        **dict.fromkeys(("versions", "counts", "seconds", "devices", "warnings"), _JSON),
        "process": _TEXT,
        "fit": _TEXT,
        "replaced": _TEXT,
    }
)
METRICS = pa.schema(
    {"model": _TEXT, "demand_class": _TEXT, "series": _COUNT}
    | _SCORES
    | {"weight": _NUMBER, "fallbacks": _COUNT, "failures": _COUNT, "fit_seconds": _NUMBER}
    | {"failure_messages": _JSON}
)
IMPORTANCES = pa.schema({"model": _TEXT, "feature": _TEXT, "importance": _NUMBER})
TRIALS = pa.schema(
    {"model": _TEXT, "trial": _COUNT, "error": _NUMBER, "winner": pa.bool_(), "settings": _TEXT}
)
SCORECARD = pa.schema(
    {"level": _TEXT, "step": _COUNT, "series": _TEXT, "rows": _COUNT, "missed": _NUMBER}
    | _SUMMED
    | {"through": _TEXT, "model_wape": _NUMBER}
)
REPORT_DATA = pa.schema({"data": _JSON})
NETWORKS = pa.schema({"model": _TEXT, "description": _TEXT, "weights": pa.binary()})
FITS = pa.schema(
    {"version": _TEXT, "description": _JSON, "arrays": pa.binary(), "obstacle": _TEXT}
    | {"periods": _JSON, "period_arrays": pa.binary()}
)

# Every table but `forecasts` keeps its rows by run.
RUN_TABLES = (
    "archive",
    "series",
    "metrics",
    "model_forecasts",
    "series_metrics",
    "backtests",
    "totals",
    "lead_times",
    "orders",
    "overrides",
    "effects",
    "zero_runs",
    "audit",
    "scorecard",
    "report_data",
    "features",
    "importances",
    "trials",
    "networks",
    "fits",
    "fit_series",
    "fit_totals",
    "distributions",
    "inputs",
    "runs",
)


@dataclass(frozen=True)
class Schemas:
    """The tables that have a row per series or more. Each starts with the user's keys."""

    config: Config
    time: pa.DataType

    @property
    def _values(self) -> dict[str, pa.DataType]:
        return dict.fromkeys(["forecast", "mean", *self.config.quantile_columns], _NUMBER)

    def columns(self, table: str) -> dict[str, pa.DataType]:
        """The columns after the keys. `time` stands for the user's name for it."""
        dated = {"time": self.time} | self._values | {"model": _TEXT, "origin": self.time}
        verdict = {"status": _TEXT, "reason": _TEXT}
        kept_scores = dict.fromkeys(KEPT_SCORES, _NUMBER)
        summed = {name: kind for name, kind in dated.items() if name not in ("forecast", "model")}
        stock = dict.fromkeys(("service_level", "mean", "quantile", "safety_stock"), _NUMBER)
        span = {"first_period": self.time, "last_period": self.time, "periods": _COUNT}
        tables = {
            "archive": dated,
            "model_forecasts": dated,
            "backtests": dated | {"step": _COUNT, "actual": _NUMBER},
            "series_metrics": {"model": _TEXT, "weight": _NUMBER} | verdict | _SCORES,
            "totals": {"level": _TEXT} | summed | _SUMMED,
            "lead_times": {"lead_time": _COUNT} | stock,
            "orders": {
                **dict.fromkeys(("order", "packs"), _NUMBER),
                "arrives": self.time,
                **dict.fromkeys(("on_hand", "on_order", *ORDER_OUTCOMES), _NUMBER),
                "order_note": _TEXT,
            },
            "overrides": {
                "time": self.time,
                **dict.fromkeys(("model_forecast", "model_mean", "forecast", "mean"), _NUMBER),
                **dict.fromkeys(("override", "reason"), _TEXT),
            },
            "effects": {
                **dict.fromkeys(("driver", "measure"), _TEXT),
                **dict.fromkeys(("effect", "low", "high"), _NUMBER),
                "basis": _TEXT,
            },
            "distributions": {
                "stored_units": _NUMBER,
                "stored_revenue": _NUMBER,
                "stored_mean": pa.binary(),
                "stored_details": pa.binary(),
                "stored_backtest": pa.binary(),
                "stored_moments": pa.binary(),
                "stored_if_stocked": pa.binary(),
                "stored_attributes": pa.list_(_TEXT),
            },
            "zero_runs": {"cause": _TEXT} | span,
            "fit_series": {"best_model": _COUNT} | kept_scores,
            "series": {
                "demand_class": _TEXT,
                "adi": _NUMBER,
                "cv2": _NUMBER,
                **verdict,
                "life_cycle": _TEXT,
                "life_cycle_reason": _TEXT,
                "recent_mean": _NUMBER,
                "forecast_mean": _NUMBER,
                "models": _TEXT,
                **kept_scores,
                "last_seen": self.time,
                "unplanned_periods": _COUNT,
                "attribute_values": _JSON,
            },
        }
        return tables[table]


def refuse_clashes(config: Config) -> None:
    """Keys and time keep their names in the output, so those must not be names of ours."""
    given = config.input
    per_series = ["series", "series_metrics", "zero_runs", "fit_series", "distributions"]
    if config.orders:
        per_series.append("orders")
    if config.overrides:
        per_series.append("overrides")
    if config.lead_time:
        per_series.append("lead_times")
    summed = [name for level in config.totals or () for name in level]
    if config.totals is None and given.attributes:
        summed.append(given.category or given.attributes[0])
    _refuse_names([*given.keys, given.time], ["archive", "backtests", "totals"], config)
    _refuse_names(given.keys, per_series, config)
    _refuse_names(summed, ["totals"], config)


def _refuse_names(names: Iterable[str], tables: list[str], config: Config) -> None:
    ours = {"run_id"}
    for table in tables:
        ours |= Schemas(config, _COUNT).columns(table).keys() - {"time"}
    for name in names:
        if name.casefold() in ours:
            raise InputError(
                f"Column '{name}' clashes with a column of the output tables. Rename it, or add "
                f'`derive: {{my_{name}: "`{name}`"}}` to `input` and use my_{name} in its place.'
            )
