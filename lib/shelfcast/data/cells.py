"""Turning text columns into numbers and dates: Spark surveys the values, the driver decides."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from shelfcast.config.input import Input
from shelfcast.config.section import MAX_PERIODS
from shelfcast.data import numbers
from shelfcast.data.dates import TIME_OF_DAY, read_dates_like
from shelfcast.data.frames import column, null_if, try_cast
from shelfcast.data.numbers import Shape
from shelfcast.errors import InputError
from shelfcast.session.arrow import from_arrow

# A `flag` is a number or a word such as yes. `any` and `operand` stay text unless they look like
# flags; an operand of the user's SQL must do so in every row. A `factor` is a number with no sign
# or percent, since "+20%" could mean 1.2 or 0.2. A `price` is a number with no percent.
Kind = Literal["time", "number", "price", "factor", "flag", "any", "operand"]

_OFFSET = "offset"
_ONLY_NUMBERS = ("number", "price", "factor")


def typed(
    frame: DataFrame, kinds: Mapping[str, Kind], given: Input, separator: str, days: dict[str, int]
) -> DataFrame:
    """The frame with its text columns read as what `kinds` says they hold.

    `days` gathers the dates read so far, which settle how those of a short plan are written.
    """
    kinds = {
        name: kind
        for name, kind in kinds.items()
        if isinstance(frame.schema[name].dataType, StringType)
    }
    if not kinds:
        return frame
    shapes, offsets = _survey(frame, kinds)
    numeric = {
        name: shapes[name] for name, kind in kinds.items() if _is_numeric(kind, shapes[name])
    }
    marks = numbers.decimal_marks(numeric, given.decimal, separator)
    for name, mark in marks.items():
        numbers.refuse_unreadable(name, shapes[name], mark, flags=kinds[name] not in _ONLY_NUMBERS)
        _refuse_percents(name, kinds[name], shapes[name])
    if marks:
        frame = _with_numbers(frame, marks, shapes)
    for name in (name for name, kind in kinds.items() if kind == "time"):
        own = {day.shape: day.rows for day in shapes[name] if day.shape}
        read = read_dates_like(days, own, name, given.date_format)
        frame = _with_times(frame, name, read, offsets, given)
        days |= own
    return frame


def _refuse_percents(name: str, kind: Kind, shapes: Sequence[Shape]) -> None:
    for shape in shapes:
        is_percent, found = "%" in shape.shape, f"Column '{name}' has '{shape.example}'."
        if kind == "factor" and (is_percent or shape.shape.startswith("+")):
            advice = "Write what to multiply by: 1.2 for a fifth more, and 0.8 for a fifth less."
            raise InputError(f"{found} {advice}")
        if kind == "price" and is_percent:
            raise InputError(f"{found} Write the price itself, not a percent.")


def _is_numeric(kind: Kind, shapes: Sequence[Shape]) -> bool:
    if kind == "operand":
        numeric = all(s.shape in numbers.BLANKS or numbers.marks(s.shape) for s in shapes)
        return numeric and numbers.looks_numeric(shapes)
    return kind in (*_ONLY_NUMBERS, "flag") or (kind == "any" and numbers.looks_numeric(shapes))


def _survey(frame: DataFrame, kinds: Mapping[str, Kind]) -> tuple[dict[str, list[Shape]], set[str]]:
    """In one scan: each column's shapes, or its distinct days, and the offsets of timed values."""
    cells = []
    for name, kind in kinds.items():
        text = F.trim(column(name))
        cells.append(_cell(name, kind, _day_part(text) if kind == "time" else _shape(text), text))
        if kind == "time":
            cells.append(_cell(name, _OFFSET, F.when(text.contains(":"), _clock(text, 5)), text))
    # Free text has as many shapes as values, so long words are counted as one.
    has_letter = F.col("shape").rlike(r"[\p{L}&&[^e]]")
    wordy = (F.col("kind") != "time") & (F.length("shape") >= 6) & has_letter
    counted = (
        frame.select(F.inline(F.array(*cells)))
        .where(F.col("shape").isNotNull())
        .groupBy("name", "kind", "shape")
        .agg(F.count("*").alias("rows"), F.min("text").alias("example"))
        .groupBy("name", "kind", F.when(wordy, "words").otherwise(F.col("shape")).alias("shape"))
        .agg(F.sum("rows").alias("rows"), F.min("example").alias("example"))
    )
    found = counted.limit(5 * MAX_PERIODS).collect()
    if len(found) == 5 * MAX_PERIODS:
        raise InputError(f"Columns {', '.join(kinds)} hold too many kinds of text to be read.")
    shapes, offsets = defaultdict(list), set()
    for row in sorted(found, key=lambda row: (-row.rows, row.shape)):
        if row.kind == _OFFSET:
            offsets.add(row.shape.upper())
        else:
            shapes[row["name"]].append(Shape(row.shape, row.rows, row.example))
    return shapes, offsets


def _cell(name: str, kind: str, shape: Column, text: Column) -> Column:
    labels = F.lit(name).alias("name"), F.lit(kind).alias("kind")
    return F.struct(*labels, shape.alias("shape"), text.alias("text"))


def _shape(text: Column) -> Column:
    nines = F.translate(F.lower(text), "012345678", "999999999")
    after_sign = F.concat(F.lit("-0"), F.substring(nines, 3, 99))
    return (
        F.when(text.startswith("0"), F.concat(F.lit("0"), F.substring(nines, 2, 99)))
        .when(text.startswith("-0"), after_sign)
        .otherwise(nines)
    )


def _with_numbers(
    frame: DataFrame, marks: Mapping[str, str], shapes: Mapping[str, Sequence[Shape]]
) -> DataFrame:
    """All columns at once, since Spark Connect refuses a query that is nested too deep."""
    bare = {name: f"_digits_{i}" for i, name in enumerate(marks)}
    digits = {bare[name]: _digits(name, shapes[name], mark) for name, mark in marks.items()}
    values = {name: _number(name, bare[name], shapes[name], mark) for name, mark in marks.items()}
    return frame.withColumns(digits).withColumns(values).drop(*digits)


def _characters(shapes: Sequence[Shape]) -> set[str]:
    return set("".join(shape.shape for shape in shapes if numbers.marks(shape.shape)))


def _digits(name: str, shapes: Sequence[Shape], mark: str) -> Column:
    """Text as Spark spells numbers. Each clean-up is added only if some value needs it."""
    digits = F.lower(F.trim(column(name)))
    if _characters(shapes) - set("09.-+e") or mark == ",":
        dropped = ("," if mark == "." else ".") + numbers.CURRENCIES + numbers.SPACES + ")%"
        digits = F.translate(digits, f"{mark}−({dropped}", ".--")
    if any(shape.shape.endswith("-") for shape in shapes):
        digits = F.regexp_replace(digits, r"^(.*)-$", "-$1")
    return digits


def _number(name: str, digits: str, shapes: Sequence[Shape], mark: str) -> Column:
    seen, text = _characters(shapes), F.lower(F.trim(column(name)))
    fractional = seen & {mark, "e", "%"} or any(len(s.shape) > 18 for s in shapes)
    value = try_cast(digits, "double" if fractional else "bigint")
    if "%" in seen:
        value = F.when(text.endswith("%"), value / 100).otherwise(value)
    for shape in shapes:
        if shape.shape in numbers.FLAGS:
            value = F.when(text == shape.shape, numbers.FLAGS[shape.shape]).otherwise(value)
    return value


def _day_part(text: Column) -> Column:
    return F.when(text.contains(":"), F.regexp_replace(text, TIME_OF_DAY, "")).otherwise(text)


def _clock(text: Column, group: int) -> Column:
    return F.regexp_extract(text, TIME_OF_DAY, group)


def _with_times(
    frame: DataFrame, name: str, read: dict, offsets: set[str], given: Input
) -> DataFrame:
    """Look each day up in what the driver read, then add the time of day if there is one."""
    values = pa.array(read.values(), None if read else pa.date32())
    lookup = pa.table({"_text": pa.array(read, pa.string()), "_day": values})
    text = F.trim(column(name))
    joined = frame.join(
        F.broadcast(from_arrow(frame.sparkSession, lookup)),
        _day_part(text) == F.col("_text"),
        "left",
    )
    timed = offsets and values.type == pa.date32()
    time = _timestamp(F.col("_day"), text, offsets, given.timezone) if timed else F.col("_day")
    return joined.withColumn(name, time).drop("_text", "_day")


def _timestamp(day: Column, text: Column, offsets: set[str], timezone: str | None) -> Column:
    """The clock time as written. Times in UTC, or with a zone to take them to, are instants."""
    hour, minute, second = (
        F.concat(F.lit("0"), _clock(text, group)).cast("int") for group in (1, 2, 3)
    )
    half = F.upper(_clock(text, 4))
    hour = F.when(half == "", hour).otherwise(hour % 12 + (half == "PM").cast("int") * 12)
    is_a_time = (hour < 24) & (minute < 60) & (second < 60)
    parts = F.year(day), F.month(day), F.day(day), F.when(is_a_time, hour), minute, second
    in_utc = all(re.fullmatch(r"Z|UTC|GMT|[+-][0:]+", offset) for offset in offsets)
    if in_utc or (timezone and "" not in offsets):
        offset = F.coalesce(null_if(F.upper(_clock(text, 5)), ""), F.lit("Z"))
        return F.make_timestamp_ltz(*parts, offset)
    return F.make_timestamp_ntz(*parts)
