"""The settings under `features`."""

from datetime import date
from typing import Any, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from shelfcast.config.section import Section, Several, Span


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
