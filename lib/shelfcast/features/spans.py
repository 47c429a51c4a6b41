"""What a week, a year and "lately" come to, in periods of the data's own frequency."""

from dataclasses import dataclass

# The four lengths of `Spans`, by the shortest season.
_LENGTHS = {
    24: (24, 72, 168, 672),
    7: (7, 28, 91, 364),
    5: (5, 20, 65, 260),
    52: (4, 8, 26, 52),
    13: (3, 6, 13, 26),
    12: (3, 6, 12, 24),
    4: (2, 3, 4, 8),
}
_OTHERWISE = (2, 4, 8, 16)
_WEEKS = (5, 7, 24, 168)
_YEARS = (4, 12, 13, 52, 260, 364)


@dataclass(frozen=True)
class Spans:
    """For daily data, the four lengths are a week, four weeks, a quarter and a year."""

    short: int
    recent: int
    """What counts as lately."""
    level: int
    """What a series' present level is taken over."""
    long: int
    cycles: tuple[int, ...]
    """Seasons, each a multiple of the first, so that a year back is the same weekday."""

    @classmethod
    def of(cls, seasons: tuple[int, ...]) -> "Spans":
        shortest = seasons[0]
        cycles = {round(season / shortest) * shortest for season in seasons if season > 1}
        return cls(*_LENGTHS.get(shortest, _OTHERWISE), tuple(sorted(cycles)))

    @property
    def week(self) -> int:
        """The periods in a week, for data finer than weeks: a Sunday is compared with Sundays."""
        return max((cycle for cycle in self.cycles if cycle in _WEEKS), default=1)

    @property
    def year(self) -> int:
        """The cycle that stands for a year, or 0."""
        return max((cycle for cycle in self.cycles if cycle in _YEARS), default=0)
