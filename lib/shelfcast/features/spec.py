"""Which features a run has. This is all that models need to know about them."""

from dataclasses import dataclass

from shelfcast.config import Features

SEASONS_AVERAGED = 4

# Lags and moving-average windows, by the shortest season.
_DEFAULTS: dict[int, tuple[tuple[int, ...], tuple[int, ...]]] = {
    24: ((1, 2, 3), (24, 72, 168, 672)),
    7: ((1, 2, 7), (7, 28, 91, 364)),
    5: ((1, 2, 5), (5, 20, 65, 260)),
    52: ((1, 2, 4, 12), (4, 8, 26, 52)),
    12: ((1, 2, 3), (3, 6, 12, 24)),
    4: ((1, 2, 3), (2, 3, 4, 8)),
}
_OTHERWISE = ((1, 2, 3), (2, 4, 8, 16))


@dataclass(frozen=True)
class HistorySpec:
    """History features are as of their row: they use that period and earlier ones."""

    lags: tuple[int, ...]
    windows: tuple[int, ...]
    deviations: tuple[int, ...]
    cycles: tuple[int, ...]
    """Seasons, each a multiple of the first, so that a year back is the same weekday."""

    @classmethod
    def of(cls, given: Features, seasons: tuple[int, ...]) -> "HistorySpec":
        lags, windows = _DEFAULTS.get(seasons[0], _OTHERWISE)
        windows = tuple(sorted(set(given.windows or windows)))
        cycles = {round(season / seasons[0]) * seasons[0] for season in seasons if season > 1}
        return cls(
            lags=tuple(sorted(set(lags if given.lags is None else given.lags))),
            windows=windows,
            deviations=windows[1:2] if given.deviations is None else given.deviations,
            cycles=tuple(sorted(cycles)),
        )

    @property
    def recent(self) -> int:
        """The periods that count as lately: the second window."""
        return self.windows[:2][-1]

    @property
    def level_window(self) -> int:
        """The window that gives a series' recent level: the last but one."""
        return self.windows[max(len(self.windows) - 2, 0)]

    @property
    def week(self) -> int:
        """The periods in a week, for data finer than weeks: a Sunday is compared with Sundays."""
        return max([1, *(cycle for cycle in self.cycles if cycle in (5, 7, 24, 168))])

    @property
    def year(self) -> int:
        """The cycle that stands for a year, or 0."""
        return max([0, *(cycle for cycle in self.cycles if cycle in (4, 12, 52, 260, 364))])
