"""The settings for lead times, orders and life cycles."""

import re
from typing import Annotated, Self

from pydantic import (
    Field,
    model_validator,
)

from shelfcast.config.section import MAX_HORIZON, Section, Span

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
