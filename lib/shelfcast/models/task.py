"""The few facts about a run that models and planning rules need."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from shelfcast.config import Config
from shelfcast.data.ahead import Ahead
from shelfcast.features.dates import Dates
from shelfcast.features.spans import Spans
from shelfcast.features.spec import HistorySpec


@dataclass(frozen=True)
class Task:
    """What is the same for every series of a run. Each mapping goes from our name to the user's."""

    horizon: int
    seasons: tuple[int, ...]
    spans: Spans
    calendar: pd.DataFrame
    """Calendar and event features: a row per period, through the horizon."""
    features: HistorySpec
    keys: Mapping[str, str]
    groups: Mapping[str, str]
    """The keys and the attributes."""
    prices: Mapping[str, str]
    known: Mapping[str, str]
    text: frozenset[str]
    """The known columns whose numbers are codes for text."""
    stock_reported: bool
    """Whether the user says which periods were out of stock."""
    new_for: int
    """A series is new for this many periods from its first sale."""
    ended_after: int
    """A series may count as ended after this many periods with no sale."""
    metric: str
    seed: int
    device: str
    dates: Dates | None = None
    """None for numbered periods."""
    ahead: Mapping[str, Ahead] = field(default_factory=dict)
    """What the audit learned of each price and known column as a whole."""

    @classmethod
    def of(
        cls,
        config: Config,
        seasons: tuple[int, ...],
        calendar: pd.DataFrame,
        text: frozenset[str] = frozenset(),
        dates: Dates | None = None,
    ) -> "Task":
        given, spans = config.input, Spans.of(seasons)
        numbers = tuple(name for name in given.ahead_columns if name not in text)
        return cls(
            horizon=config.horizon,
            seasons=seasons,
            spans=spans,
            calendar=calendar,
            features=HistorySpec.of(config.features, seasons, numbers),
            keys=given.key_columns,
            groups=given.group_columns,
            prices=given.prices,
            known=given.known_columns,
            text=text,
            stock_reported=bool(given.in_stock),
            new_for=config.life_cycle.new_for or spans.recent,
            ended_after=config.life_cycle.ended_after or 2 * spans.recent,
            metric=config.metric,
            seed=config.seed,
            device=config.device,
            dates=dates,
        )

    @property
    def drivers(self) -> dict[str, str]:
        """The prices and the known columns."""
        return {**self.prices, **self.known}

    @property
    def wants_mean(self) -> bool:
        """Whether the metric squares its errors, so that the mean is the forecast that suits it."""
        return self.metric in ("rmse", "rmsse")
