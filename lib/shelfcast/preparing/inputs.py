"""What a run reads: the checked rows of its history and its plan, and its calendar."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from shelfcast.config import Config
from shelfcast.data.read import Reader
from shelfcast.data.sales import Sales, read_sales, with_plan
from shelfcast.data.sources import TableLike
from shelfcast.data.timeline import Start
from shelfcast.features.dates import Dates
from shelfcast.features.events import calendar_of


@dataclass(frozen=True)
class Inputs:
    sales: Sales
    calendar: pd.DataFrame
    dates: Dates | None

    def with_plan(self, reader: Reader, config: Config, plan: TableLike) -> Self:
        return replace(self, sales=with_plan(self.sales, reader, config, plan))


@dataclass(frozen=True)
class Sources:
    """Tables to read in place of those that the config names, and how much of them."""

    history: TableLike | None = None
    plan: TableLike | None = None
    as_of: str | None = None
    start: Start | None = None
    """Where periods are numbered from, if an earlier fit has settled that."""

    def read(self, reader: Reader, config: Config) -> Inputs:
        sales = read_sales(reader, config, self.history, self.plan, self.as_of, self.start)
        return Inputs(sales, *calendar_of(reader, config, sales))
