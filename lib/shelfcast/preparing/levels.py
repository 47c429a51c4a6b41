"""The levels that series are summed to."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.config import Config

_MOST_GROUPS_BY_DEFAULT = 2000

type Levels = dict[str, tuple[str, ...]]
"""Our columns for each level, by its title."""


def levels_of(config: Config, series: DataFrame) -> Levels:
    names = config.input.group_columns
    if config.totals is None:
        chosen = _default_levels(config, series)
    else:
        ours = {name: column for column, name in reversed(names.items())}
        chosen = [tuple(ours[name] for name in level if name in ours) for level in config.totals]
    levels = {}
    for level in chosen:
        title = ", ".join(names[column] for column in level)
        levels[title or "all"] = level
    return levels


def _default_levels(config: Config, series: DataFrame) -> list[tuple[str, ...]]:
    if not config.input.keys:
        return []
    levels: list[tuple[str, ...]] = [()]
    usual = [name for name in (config.store_column, config.input.category_column) if name]
    if usual:
        sizes = series.agg(*map(F.count_distinct, usual)).collect()[0]
        pairs = zip(usual, sizes, strict=True)
        levels += [(name,) for name, size in pairs if size <= _MOST_GROUPS_BY_DEFAULT]
    return levels


def level_columns(levels: Levels) -> list[str]:
    """The columns that any level groups by: keys, then attributes."""
    return sorted({column for level in levels.values() for column in level}, reverse=True)
