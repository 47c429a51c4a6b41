"""What a config may say. `file.py` reads one from disk."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from shelfcast.config.features import Features
from shelfcast.config.input import Input
from shelfcast.config.planning import LeadTime, LifeCycleRules, Orders
from shelfcast.config.section import MAX_HORIZON, Section, Several, Span, refuse_repeats
from shelfcast.errors import suggest
from shelfcast.session.locations import redact

DEFAULT = "default"
"""In `models`, it stands for those that are chosen from the data."""
Frequency = Literal["hour", "day", "business_day", "week", "month", "quarter", "year"]
MetricName = Literal["rmsse", "rmse", "wape", "mase", "mae", "mape", "smape", "rmsle"]


class ModelSpec(Section):
    """A model by name. Any other key is a setting of that model."""

    model_config = ConfigDict(extra="allow")

    name: str
    """A name from `shelfcast models`, or a statsforecast class."""
    label: str = ""
    """What the tables call it. By default its name."""
    tune: int = Field(0, ge=0, le=10_000)
    """How many trials to spend on tuning it."""

    @model_validator(mode="before")
    @classmethod
    def _expand_name(cls, given: Any) -> Any:
        given = {"name": given} if isinstance(given, str) else given
        if isinstance(given, Mapping) and "name" in given:
            return {**given, "label": given.get("label") or given["name"]}
        return given

    @model_validator(mode="after")
    def _check_default(self) -> Self:
        if self.name == DEFAULT and (self.model_extra or self.tune):
            raise ValueError("`default` takes no settings. Name the model that they are for")
        return self


class Backtest(Section):
    """Forecasts from earlier origins, which set the weights and the quantiles."""

    folds: int = Field(3, ge=0, le=100)
    """How many origins. 0 skips the backtest."""


class Config(Section):
    """One forecasting job."""

    input: Input
    """The data, and the role of each column."""
    horizon: int = Field(ge=1, le=MAX_HORIZON)
    """How many periods to forecast."""
    frequency: Frequency | None = None
    """Inferred by default. Naming it sums finer rows up to it."""
    season: Several[Span] | None = Field(None, min_length=1, max_length=4)
    """Season lengths in periods. They follow from the frequency; period numbers have none."""
    metric: MetricName = "rmsse"
    """The error that `forecast` is meant to minimise."""
    models: Several[ModelSpec] = Field((), max_length=100)
    """By default they are chosen from the data. In a list, `default` stands for those."""
    combine: Literal["blend", "best_per_series", "best_overall"] = "blend"
    """How several models become one forecast."""
    backtest: Backtest = Backtest()
    """Forecasts from earlier origins, which set the weights and the quantiles."""
    quantiles: Several[Annotated[float, Field(gt=0, lt=1)]] = Field((0.1, 0.5, 0.9), max_length=199)
    """Levels between 0 and 1. A 90% interval is 0.05 and 0.95."""
    features: Features = Features()
    """Lags, windows, holidays and events."""
    totals: Several[Several[str]] | None = Field(None, max_length=20)
    """Levels to sum to: `all`, a key or attribute, or a list. By default all, store, category."""
    lead_time: LeadTime | None = None
    """Asks for the `lead_times` table."""
    orders: Orders | None = None
    """Asks for the `orders` table."""
    overrides: str | None = None
    """A table of the planner's own numbers, for any series or total."""
    life_cycle: LifeCycleRules = LifeCycleRules()
    """When a series counts as new, and when as ended."""
    predecessors: dict[str, str] = Field(default_factory=dict)
    """For a new item, the item whose history it inherits."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """Where pooled XGBoost and the networks train. `auto` takes the driver's GPU if it has one."""
    experiment: str | None = None
    """An MLflow experiment to log each run to."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds every random choice."""

    @field_validator("quantiles", "season")
    @classmethod
    def _sort(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(values)))

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        labels = ["blend", "fallback", "similar_series", *(model.label for model in self.models)]
        refuse_repeats(labels, "a model's label; give it a `label` of its own")
        for key in (self.features.store, self.features.item):
            if key and key not in self.input.keys:
                raise ValueError(f"features: '{key}' is not one of input.keys")
        places, columns = {each.by for each in self.features.holidays}, self.input.group_columns
        for name in places - {None, *columns.values()}:
            hint = suggest(name, columns.values())
            raise ValueError(f"features.holidays: no key or attribute '{name}'. {hint}")
        if len(places - {None}) > 1:
            raise ValueError("features.holidays: every `by` must name the same column")
        if self.predecessors and not self.item_column:
            raise ValueError("`predecessors` needs a key that names the item")
        return self

    @model_validator(mode="after")
    def _check_planning(self) -> Self:
        columns, attributes = self.input.group_columns.values(), self.input.attributes
        for name in (name for level in self.totals or () for name in level):
            if name not in ("all", *columns):
                raise ValueError(f"totals: no key or attribute '{name}'. {suggest(name, columns)}")
        for key, value in self.lead_time or ():
            if isinstance(value, str) and value not in attributes:
                raise ValueError(f"lead_time.{key}: '{value}' is out of range, or is no attribute")
            if key == "periods" and isinstance(value, int) and value > self.horizon:
                raise ValueError("lead_time.periods is longer than the horizon")
        return self

    @model_validator(mode="after")
    def _check_orders(self) -> Self:
        spans = (self.orders.lead_time, self.orders.review) if self.orders else ()
        needed = sum(span for span in spans if isinstance(span, int))
        if needed > self.horizon:
            raise ValueError(
                f"orders: the lead time and the review period come to {needed}, so the horizon "
                f"must be at least that, and is {self.horizon}"
            )
        return self

    def setting(self, path: str) -> str:
        """A setting such as `input.keys`, as text that shows no credentials."""
        value: Any = self.model_dump(mode="json")
        for key in path.split("."):
            value = value[key]
        return redact(str(value))

    @property
    def uses_default_models(self) -> bool:
        return not self.models or any(model.name == DEFAULT for model in self.models)

    @property
    def store_column(self) -> str | None:
        """Our name for the key of the store. A lone key is the item, unless the config says so."""
        keys, store = self.input.keys, self.features.store
        return f"key_{keys.index(store or keys[0])}" if store or len(keys) > 1 else None

    @property
    def item_column(self) -> str | None:
        keys, item = self.input.keys, self.features.item
        column = f"key_{keys.index(item or keys[-1])}" if keys else None
        return column if item or column != self.store_column else None

    @property
    def quantile_columns(self) -> list[str]:
        """0.025 is `p2_5`."""
        percents = (f"{level * 100:.10f}".rstrip("0").rstrip(".") for level in self.quantiles)
        return [f"p{percent.replace('.', '_')}" for percent in percents]
