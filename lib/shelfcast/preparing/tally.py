"""Counting the prepared series, and saying what is odd about them."""

from collections.abc import Iterator, Mapping

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.config import Config
from shelfcast.config.planning import SERVICE_LEVELS
from shelfcast.data.frames import try_cast
from shelfcast.errors import InputError, count
from shelfcast.models.task import Task

_COUNTS = ("rows", "summed", "gaps", "unknown", "returns", "zeros")


def tally(grid: DataFrame) -> tuple[dict[str, int], list[str]]:
    """The counts for a summary, and the attributes that change within some series."""
    totals = grid.agg(
        F.count("*").alias("series"),
        *(F.sum(name).alias(name) for name in _COUNTS),
        F.count_if("unseen").alias("unseen_series"),
        F.count_if(F.col("unplanned") > 0).alias("unplanned_series"),
        F.count_if(F.size("changed") > 0).alias("changed_series"),
        F.count_distinct("series").alias("numbers"),
        F.flatten(F.collect_set("changed")).alias("changed"),
    )
    found = totals.collect()[0].asDict()
    changed = sorted(set(found.pop("changed")))
    if found.pop("numbers") != found["series"]:
        raise RuntimeError("Two series' keys have the same 64-bit hash. Rename either one.")
    return found, changed


def notes(
    grid: DataFrame, task: Task, counts: dict[str, int], changed: list[str], planned: bool
) -> Iterator[str]:
    if changed:
        example = example_series(grid.where(F.size("changed") > 0), task.keys)
        yield (
            f"{' and '.join(changed)} changed within {counts['changed_series']:,} series, such "
            f"as {example}. The latest value counts."
        )
    if counts["unplanned_series"] and planned:
        yield (
            f"The plan lacks some periods of {count(counts['unplanned_series'], 'series')}. "
            "Those get the regular price, and are otherwise ordinary."
        )
    if 0 < counts["unseen_series"] < counts["series"]:
        yield (
            f"No sales are known for {count(counts['unseen_series'], 'series')}, such as "
            f"{example_series(grid.where('unseen'), task.keys)}. Each is forecast as a launch, "
            "from similar series. If one is no launch, check its spelling."
        )


def refuse_odd_lead_times(grid: DataFrame, config: Config) -> None:
    """Where `lead_time` names an attribute, every series needs a sound value of it."""
    for key, name in config.lead_time or ():
        if not isinstance(name, str):
            continue
        value = try_cast(config.input.attribute_column(name), "double")
        low, high = (1, config.horizon) if key == "periods" else SERVICE_LEVELS
        sound = value.between(low, high)
        if key == "periods":
            sound &= value == F.floor(value)
        odd = grid.where(~sound.eqNullSafe(True))
        if not odd.isEmpty():
            raise InputError(
                f"lead_time.{key}: '{name}' should be from {low} to {high} for every "
                f"series, and is not for {example_series(odd, config.input.key_columns)}."
            )


def example_series(series: DataFrame, keys: Mapping[str, str]) -> str:
    row = series.select("series", *keys).orderBy("series").take(1)[0]
    return ", ".join(f"{name}={row[key]}" for key, name in keys.items()) or "the only one"
