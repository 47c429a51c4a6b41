"""The settings under `input`."""

from typing import Literal, Self
from zoneinfo import available_timezones

from pydantic import (
    Field,
    model_validator,
)

from shelfcast.config.section import Section, Several, refuse_repeats
from shelfcast.errors import suggest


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
        refuse_repeats([*self.keys, self.time, self.target], "a key, the time or the target")
        refuse_repeats([self.target, *self.prices.values(), *self.known], "a value column")
        refuse_repeats([self.time, self.target, *self.attributes], "a column")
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
