"""The history features of a run. Each is declared here, and `history.py` builds what is declared.

A history feature is as of its row: it uses that period and earlier ones.
"""

from dataclasses import dataclass
from typing import Literal

from shelfcast.config.features import Features
from shelfcast.features.spans import Spans

# What a feature can be of, besides a price or a known column.
SALES, LOG_SALES, SOLD = "y", "log_y", "sold"
ALL_HISTORY = 0
SEASONS_AVERAGED = 4

# By the shortest season.
_LAGS = {7: (1, 2, 7), 5: (1, 2, 5), 52: (1, 2, 4, 12)}
_OTHER_LAGS = (1, 2, 3)


@dataclass(frozen=True)
class Feature:
    name: str
    statistic: Literal["lagged", "mean", "deviation", "latest", "since_sale"]
    of: str = SALES
    width: int = 1
    """How many periods a mean or a deviation is taken over, or ALL_HISTORY."""
    lags: tuple[int, ...] = (0,)
    """For `lagged`: it is the mean of the values so many periods back."""

    @property
    def reach(self) -> int | None:
        """How many rows it needs from before a known period, or None for all of them."""
        if self.width == ALL_HISTORY or self.statistic == "since_sale":
            return None
        return max(*self.lags, self.width)


def moving_mean(width: int) -> Feature:
    return Feature(f"mean_{width}", "mean", width=width)


def moving_log_mean(width: int) -> Feature:
    return Feature(f"log_mean_{width}", "mean", LOG_SALES, width)


def sold_share(width: int) -> Feature:
    return Feature(f"sold_share_{width}", "mean", SOLD, width)


def season_mean(cycle: int) -> Feature:
    """The mean of this period and the same period in the seasons before."""
    lags = tuple(cycle * back for back in range(SEASONS_AVERAGED))
    return Feature(f"season_mean_{cycle}", "lagged", lags=lags)


LATEST = Feature("latest", "latest")
OVERALL_MEAN = Feature("mean_all", "mean", width=ALL_HISTORY)


@dataclass(frozen=True)
class HistorySpec:
    lags: tuple[int, ...]
    windows: tuple[int, ...]
    deviations: tuple[int, ...]
    cycles: tuple[int, ...]
    drivers: tuple[str, ...]
    """The prices and known numbers, whose recent means are features too."""

    @classmethod
    def of(
        cls, given: Features, seasons: tuple[int, ...], drivers: tuple[str, ...] = ()
    ) -> "HistorySpec":
        """The config's features, with defaults that suit the seasons."""
        spans = Spans.of(seasons)
        windows = given.windows or (spans.short, spans.recent, spans.level, spans.long)
        windows = tuple(sorted(set(windows)))
        lags = _LAGS.get(seasons[0], _OTHER_LAGS) if given.lags is None else given.lags
        deviations = windows[1:2] if given.deviations is None else given.deviations
        return cls(
            tuple(sorted(set(lags))), windows, tuple(sorted(set(deviations))), spans.cycles, drivers
        )

    @property
    def level_window(self) -> int:
        """The window that trees take a series' level from: the last but one."""
        return self.windows[max(len(self.windows) - 2, 0)]

    @property
    def every_feature(self) -> list[Feature]:
        """Those of the `features` table. Trees take a season's mean at the target's place in it."""
        return [*self.at_origin, *map(season_mean, self.cycles)]

    @property
    def at_origin(self) -> list[Feature]:
        """The features that trees read at an origin."""
        found = [Feature(f"lag_{lag}", "lagged", lags=(lag,)) for lag in self.lags]
        found += [Feature(f"deviation_{n}", "deviation", width=n) for n in self.deviations]
        found += [LATEST, OVERALL_MEAN, Feature("since_sale", "since_sale")]
        found += [moving_mean(width) for width in self.windows]
        found += [moving_log_mean(width) for width in self.windows]
        found.append(sold_share(self.level_window))
        for driver in self.drivers:
            for width in sorted({self.windows[0], self.level_window}):
                found.append(Feature(f"{driver}_mean_{width}", "mean", driver, width))
        return found
