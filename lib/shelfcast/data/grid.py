"""A row for every series and period, from its first row to the end of the horizon."""

from collections.abc import Iterator

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from shelfcast.config import Input
from shelfcast.data.frames import code, divide, folded, union
from shelfcast.data.read import text_columns
from shelfcast.data.sales import Sales
from shelfcast.data.timeline import Timeline

# Text is carried as a hash small enough to be exact in a 32-bit float.
_TEXT_CODES = 2**24
_KEYS_COMPARED = 200_000


def in_order() -> WindowSpec:
    return Window.partitionBy("series").orderBy("period")


def so_far() -> WindowSpec:
    return in_order().rowsBetween(Window.unboundedPreceding, Window.currentRow)


def catalogue(sales: Sales, given: Input) -> DataFrame:
    """A row per series: its number, its keys and its latest attributes."""
    attributes = given.attribute_columns
    latest = [
        F.max(F.when(F.col(name).isNotNull(), F.struct("period", name)))[name].alias(name)
        for name in attributes
    ]
    changing = [F.when(F.min(name) != F.max(name), user) for name, user in attributes.items()]
    changed = F.array_compact(F.array(*changing).cast("array<string>")).alias("changed")
    series = sales.rows.groupBy(*given.key_columns).agg(F.count("*"), *latest, changed)
    return series.select(code(given.key_columns).alias("series"), *given.group_columns, "changed")


def lookalike_keys(series: DataFrame, given: Input) -> Iterator[str]:
    """Keys stay as typed, so two spellings of one name are two series. This tells of them."""
    if not (keys := sorted(text_columns(series, given.key_columns))):
        return
    each = (series.select(F.lit(key).alias("key"), F.col(key).alias("value")) for key in keys)
    pairs = union(each).distinct().limit(_KEYS_COMPARED)
    found = pairs.toArrow().to_pandas().sort_values("value")
    plain = found["value"].str.normalize("NFKC").map(folded).str.rstrip(".")
    for key, own in found.assign(plain=plain).groupby("key"):
        if len(
            twins := own[own.duplicated("plain", keep=False)].sort_values("plain", kind="stable")
        ):
            first, second = twins["value"].iloc[:2]
            yield (
                f"In '{given.key_columns[key]}', {len(twins):,} names look like another, such as "
                f"{first!a} and {second!a}. Each is a series of its own."
            )


def grid(rows: DataFrame, given: Input, timeline: Timeline, recent: int) -> DataFrame:
    """`series`, `period`, `y`, the prices and known columns, and the `lines` and `returns` behind.

    `y` is null where demand is unknown, and over the horizon. The `recent` last periods show the
    regular price.
    """
    rows = rows.repartition("series")
    text = text_columns(rows, given.known_columns)
    summed = rows.groupBy("series", "period").agg(
        _demand(given).alias("y"),
        F.count("*").cast("int").alias("lines"),
        F.count_if(F.col("y") < 0).cast("int").alias("returns"),
        *(_price(name).alias(name) for name in given.prices),
        *(_known(name, name in text).alias(name) for name in given.known_columns),
    )
    return _filled(summed, given, text, timeline, recent)


def _demand(given: Input) -> Column:
    """The period's sum, which is unknown if any part of it is."""
    unknown = F.col("y").isNull() | F.col("planned")
    if given.in_stock:
        unknown |= F.col("in_stock").eqNullSafe(0)
    return F.when(F.count_if(unknown) == 0, F.sum("y"))


def _price(name: str) -> Column:
    """The mean price by quantity sold. A price of zero or less is no price."""
    price = F.when(F.col(name) > 0, F.col(name))
    quantity = F.when((F.col("y") > 0) & price.isNotNull(), F.col("y"))
    weighted = divide(F.sum(price * quantity), F.sum(quantity))
    return F.when(F.min(price) == F.max(price), F.min(price)).otherwise(
        F.coalesce(weighted, F.avg(price))
    )


def _known(name: str, text: bool) -> Column:
    if text:
        return F.pmod(F.xxhash64(F.max(name)), F.lit(_TEXT_CODES)).cast("double")
    return F.avg(name)


def _filled(
    summed: DataFrame, given: Input, text: set[str], timeline: Timeline, recent: int
) -> DataFrame:
    """Each row is repeated up to the next, so that no column shows whether a row existed."""
    origin = timeline.origin
    usual = {name: _usual(name, name in text, origin) for name in given.known_columns}
    usual |= {name: _regular(name, origin, recent) for name in given.prices}
    spread = summed.select(
        "*",
        *(F.last(name, True).over(so_far()).alias(f"last_{name}") for name in given.prices),
        *(value.alias(f"usual_{name}") for name, value in usual.items()),
        F.lead("period", 1, timeline.end).over(in_order()).alias("next"),
    ).withColumn("slot", F.explode(F.sequence("period", F.col("next") - 1)))
    existed, future = F.col("slot") == F.col("period"), F.col("slot") > origin
    absent = F.when(~future, 0.0) if given.gaps == "zero" else F.lit(None)

    def ahead(name: str) -> Column:
        past, unplanned = F.col(name), F.col(f"usual_{name}")
        if name in given.prices:  # A rise lasts, but a promotion must not run on for ever.
            past = F.col(f"last_{name}")
            unplanned = F.greatest(past, unplanned)
        planned = F.coalesce(F.when(existed, F.col(name)), unplanned)
        return F.when(future, planned).otherwise(past).alias(name)

    return spread.select(
        "series",
        F.col("slot").alias("period"),
        F.when(existed, F.col("y")).otherwise(absent).alias("y"),
        *(F.when(existed, F.col(name)).otherwise(0).alias(name) for name in ("lines", "returns")),
        *(ahead(name) for name in given.ahead_columns),
    )


def _regular(price: str, origin: int, recent: int) -> Column:
    """The upper quartile of a series' recent prices, which promotions seldom reach."""
    lately = F.when(F.col("period").between(origin - recent + 1, origin), F.col(price))
    return F.percentile(lately, 0.75).over(Window.partitionBy("series"))


def _usual(name: str, text: bool, origin: int) -> Column:
    """A series' median or commonest value in the history. Blank, where most values are."""
    past = F.col("period") <= origin
    value, whole = F.when(past, F.col(name)), Window.partitionBy("series")
    middle = F.mode(value, deterministic=True) if text else F.percentile(value, 0.5)
    return F.when(2 * F.count(value).over(whole) > F.count_if(past).over(whole), middle.over(whole))
