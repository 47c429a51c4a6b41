"""What a config may say. `file.py` reads one from disk."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Annotated, Any, Literal, Self, TypeVar
from zoneinfo import available_timezones

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from shelfcast.errors import InputError, suggest
from shelfcast.session.locations import redact

DEFAULT = "default"
"""In `models`, it stands for those that are chosen from the data."""
MAX_HORIZON = 10_000
MAX_PERIODS = 200_000
SERVICE_LEVELS = (0.2, 0.9995)
ORDER_TERMS = {
    "lead_time": (0, MAX_HORIZON),
    "review": (1, MAX_HORIZON),
    "holding_cost": (1e-9, 1e12),
    "shortage_cost": (0, 1e12),
    "service_level": (0.2, 0.999),
    "pack_size": (1e-6, 1e12),
    "minimum": (0, 1e12),
}
"""The least and the most of each."""

Frequency = Literal["hour", "day", "business_day", "week", "month", "quarter", "year"]
MetricName = Literal["rmsse", "rmse", "wape", "mase", "mae", "mape", "smape", "rmsle"]

T = TypeVar("T")
# `keys: store` means `keys: [store]`.
Several = Annotated[
    tuple[T, ...], BeforeValidator(lambda v: [v] if isinstance(v, str | int | float) else v)
]
Span = Annotated[int, Field(ge=1, le=MAX_PERIODS)]


class Section(BaseModel):
    """A block of settings, which refuses unknown keys with a suggestion."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping) or cls.model_config["extra"] == "allow":
            return given
        for key in given:
            if key not in cls.model_fields:
                hint = suggest(key, cls.model_fields) if cls.model_fields else "It takes none."
                raise ValueError(f"unknown key '{key}'. {hint}")
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def parse(cls, given: Any, where: str) -> Self:
        """Validate `given`, with an error that a user can act on."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = "\n".join(f"  {_describe(fault)}" for fault in error.errors())
            raise InputError(f"In {where}:\n{faults}") from None


def _describe(fault: Mapping[str, Any]) -> str:
    path = ".".join(str(part) for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        message = "this key is required"
    elif fault["type"] != "value_error":
        message = f"{message.replace('Input should', 'should')}, not {fault['input']!r:.60}"
    return f"{path}: {message}" if path else message


def _refuse_repeats(names: Iterable[str], what: str) -> None:
    for name, times in Counter(name.casefold() for name in names).items():
        if times > 1:
            raise ValueError(f"'{name}' is used twice as {what}")


class Input(Section):
    """Where the data is, and the role of each column."""

    history: str | None = None
    """Past sales: CSV, Excel, Parquet, Delta or a catalog table."""
    plan: str | None = None
    """Keys, time, prices and known-ahead columns for the horizon."""
    keys: Several[str] = ()
    """The columns that name a series. By default the first is the store and the last the item."""
    time: str
    """Dates, timestamps or whole period numbers."""
    target: str
    """The quantity to forecast."""
    gaps: Literal["zero", "unknown"] = "zero"
    """What an absent row means."""
    price: str | None = None
    """The price paid."""
    base_price: str | None = None
    """The price before any discount."""
    known: Several[str] = ()
    """Columns known ahead: numbers, flags or text."""
    unplanned: Several[str] = ()
    """Prices and known columns that the plan leaves out on purpose."""
    attributes: Several[str] = ()
    """Columns fixed per series. Where one changes, the latest value counts."""
    category: str | None = None
    """The attribute that groups competing items. By default the first."""
    in_stock: str | None = None
    """A flag. Where it is false, the period's sales say nothing about demand."""
    join: Several[str] = ()
    """Attribute tables, each joined on the keys that it has."""
    derive: dict[str, str] = Field(default_factory=dict)
    """New columns, as Spark SQL expressions by name."""
    filter: str | None = None
    """A Spark SQL condition that history rows must meet."""
    confirmed: tuple[dict[str, str], ...] = ()
    """Findings of the audit that are real, each by any of its keys, its time and its `rule`."""
    wide: Literal["periods", "series"] | None = None
    """What runs across the columns of a wide history table."""
    sheet: str | None = None
    """The sheet of an Excel history. By default the one that has the columns."""
    encoding: str = "UTF-8"
    """The encoding of text files, such as `windows-1252` or `UTF-16`."""
    date_format: str | None = None
    """How dates are written, such as `%d/%m/%Y`. Needed only when the column cannot tell."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only when the numbers cannot tell."""
    timezone: str | None = None
    """The zone whose days count, for timestamps that are instants."""

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        _refuse_repeats([*self.keys, self.time, self.target], "a key, the time or the target")
        _refuse_repeats([self.target, *self.prices.values(), *self.known], "a value column")
        _refuse_repeats([self.time, self.target, *self.attributes], "a column")
        if self.category and self.category not in self.attributes:
            raise ValueError(f"category '{self.category}' must be one of the attributes")
        for name in self.unplanned:
            if name not in (ahead := self.ahead_columns.values()):
                raise ValueError(
                    f"unplanned: no price or known column '{name}'. {suggest(name, ahead)}"
                )
        for entry in self.confirmed:
            choices = [*self.keys, self.time, "rule"]
            for name in entry or [""]:
                if name not in choices:
                    raise ValueError(f"confirmed: unknown key '{name}'. {suggest(name, choices)}")
        if self.wide == "series" and len(self.keys) != 1:
            raise ValueError("`wide: series` needs exactly one key, to name the column headers")
        if self.timezone and self.timezone not in (zones := available_timezones()):
            raise ValueError(f"unknown timezone. {suggest(self.timezone, sorted(zones))}")
        return self

    # Each of these maps our name for a column to the user's.

    @property
    def key_columns(self) -> dict[str, str]:
        return {f"key_{i}": name for i, name in enumerate(self.keys)}

    @property
    def attribute_columns(self) -> dict[str, str]:
        return {f"attribute_{i}": name for i, name in enumerate(self.attributes)}

    @property
    def group_columns(self) -> dict[str, str]:
        return self.key_columns | self.attribute_columns

    @property
    def known_columns(self) -> dict[str, str]:
        return {f"known_{i}": name for i, name in enumerate(self.known)}

    @property
    def prices(self) -> dict[str, str]:
        given = {"price": self.price, "base_price": self.base_price}
        return {role: name for role, name in given.items() if name}

    @property
    def ahead_columns(self) -> dict[str, str]:
        return self.prices | self.known_columns

    @property
    def category_column(self) -> str | None:
        """Our name for the attribute that groups competing items."""
        if not self.attributes:
            return None
        return self.attribute_column(self.category or self.attributes[0])

    def attribute_column(self, name: str) -> str:
        return f"attribute_{self.attributes.index(name)}"


class Holidays(Section):
    """Public holidays or an exchange's closing days, from the `holidays` package."""

    country: str | None = None
    """An ISO code such as `GB`. Quote `'NO'`, which YAML reads as false."""
    region: str | None = None
    """A subdivision of the country, such as `ENG`."""
    market: str | None = None
    """An exchange such as `NYSE`, in place of a country."""
    by: str | None = None
    """A key or attribute that holds each series' country or, beside `country`, its region."""
    match: str = ""
    """Keep only the holidays whose name matches this regular expression."""

    @model_validator(mode="after")
    def _needs_one_calendar(self) -> Self:
        if self.by and (self.region or self.market):
            raise ValueError("`by` takes the place of a region or a market")
        if not self.by and bool(self.country) == bool(self.market):
            raise ValueError("give either a country or a market")
        return self


class Features(Section):
    """The features that trees learn from. Defaults follow from the frequency."""

    lags: Several[Span] | None = Field(None, max_length=200)
    """Periods back."""
    windows: Several[Span] | None = Field(None, min_length=1, max_length=20)
    """Lengths of the moving averages."""
    deviations: Several[Span] | None = Field(None, max_length=20)
    """Lengths of the moving deviations."""
    holidays: Several[Holidays] = ()
    """Holiday calendars. `GB` is short for `{country: GB}`. By default one is looked for."""
    events: dict[str, Several[date]] | str = Field(default_factory=dict)
    """Your own events: dates by name, or a table with the columns `event` and `date`."""
    store: str | None = None
    """The key that names the store. By default the first."""
    item: str | None = None
    """The key that names the item. By default the last."""
    keep: bool = False
    """Write the `features` table."""

    @field_validator("holidays", mode="before")
    @classmethod
    def _expand_countries(cls, given: Any) -> Any:
        entries = given if isinstance(given, list | tuple) else [given]
        return [{"country": entry} if isinstance(entry, str) else entry for entry in entries]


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


class LeadTime(Section):
    """The time that an order takes to arrive. Name an attribute to give each series its own."""

    periods: Span | str
    """At most the horizon."""
    service_level: Annotated[float, Field(ge=SERVICE_LEVELS[0], le=SERVICE_LEVELS[1])] | str = 0.95
    """The chance that stock covers all demand over the lead time."""


class Orders(Section):
    """What to order. In place of a number, name an attribute or a column of the stock file."""

    stock: str | None = None
    """A table of the keys and `on_hand`, at the end of the last period of history."""
    receipts: str | None = None
    """A table of the keys, the time and `quantity`, dated by the first period on the shelf."""
    lead_time: int | str
    """The whole periods that pass before an order is on the shelf."""
    review: int | str = 1
    """The periods until the next order."""
    holding_cost: float | str | None = None
    """Of a unit that is left at the end of a period."""
    shortage_cost: float | str | None = None
    """Of a unit of lost sales."""
    service_level: float | str | None = None
    """In place of both costs: the chance of no stock-out in the periods that the order serves."""
    pack_size: float | str = 1.0
    """An order is a whole number of these."""
    minimum: float | str = 0.0
    """The least that can be ordered, other than nothing."""

    @property
    def terms(self) -> dict[str, float | str]:
        """The settings that may differ from series to series, if they are given."""
        return {key: value for key, value in self if key in ORDER_TERMS and value is not None}

    @model_validator(mode="after")
    def _check_terms(self) -> Self:
        aims = self.terms.keys() & {"holding_cost", "shortage_cost", "service_level"}
        if aims not in ({"holding_cost", "shortage_cost"}, {"service_level"}):
            raise ValueError("give both `holding_cost` and `shortage_cost`, or `service_level`")
        for key, value in self.terms.items():
            low, high = ORDER_TERMS[key]
            if isinstance(value, str) and re.fullmatch(r"\d*\.\d+", value):
                raise ValueError(f"{key} should be a whole number of periods, not {value}")
            if not isinstance(value, str) and not low <= value <= high:
                raise ValueError(f"{key} should be from {low:g} to {high:g}, not {value:g}")
        return self


class LifeCycleRules(Section):
    """When a series counts as new, and when as ended."""

    new_for: Span | None = None
    """Periods from its first sale. By default 4 weeks for daily data, and 8 for weekly."""
    ended_after: Span | None = None
    """The fewest periods with no sale. By default 8 weeks for daily data, and 16 for weekly."""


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
        _refuse_repeats(labels, "a model's label; give it a `label` of its own")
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
