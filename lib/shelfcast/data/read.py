"""From the user's table to rows under our own column names."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from shelfcast.config import Input
from shelfcast.data import reshape
from shelfcast.data.cells import Kind, typed
from shelfcast.data.frames import Stage, column, unstaged, with_columns
from shelfcast.data.sources import Source, TableLike, open_source, pinned, spark_faults
from shelfcast.errors import InputError, suggest


@dataclass(frozen=True)
class Reader:
    spark: SparkSession
    given: Input
    stage: Stage
    days: dict[str, int] = field(default_factory=dict)
    """The dates that it has read from text."""

    def history(self, table: TableLike) -> Source:
        given = self.given
        roles = given.group_columns | {"time": given.time, "y": given.target} | given.ahead_columns
        roles |= {"in_stock": given.in_stock} if given.in_stock else {}
        kinds: dict[str, Kind] = dict.fromkeys(given.known, "any")
        return self._read(table, "history", roles, kinds, optional=())

    def plan(self, table: TableLike, history: DataFrame) -> Source:
        """The plan, typed like the history. It may leave out attributes."""
        given = self.given
        planned = {
            k: name for k, name in given.ahead_columns.items() if name not in given.unplanned
        }
        roles = given.group_columns | {"time": given.time} | planned
        text = text_columns(history, given.known_columns)
        kinds: dict[str, Kind] = {
            name: "flag" for ours, name in given.known_columns.items() if ours not in text
        }
        optional = set(given.attributes) - {*given.keys, *planned.values()}
        return _typed_like(self._read(table, "plan", roles, kinds, optional), history)

    def by_series(
        self, table: TableLike, role: str, columns: dict[str, str], series: DataFrame
    ) -> Source:
        """A table of numbers, and perhaps the time, with its keys typed like those of `series`."""
        kinds: dict[str, Kind] = dict.fromkeys(columns.values(), "number")
        source = self._read(table, role, self.given.key_columns | columns, kinds, optional=())
        return _typed_like(source, series)

    def _read(
        self,
        table: TableLike,
        role: str,
        roles: dict[str, str],
        kinds: dict[str, Kind],
        optional: Collection[str],
    ) -> Source:
        given = self.given
        kinds = kinds | dict.fromkeys([given.target, *given.prices.values()], "number")
        kinds[given.time] = "time"
        if given.in_stock:
            kinds[given.in_stock] = "flag"
        condition = given.filter if role == "history" else None
        source = open_source(self.spark, table, role, list(roles.values()), given)
        if role == "history" and given.wide:
            frame = pinned(source, source.frame.columns, self.stage, given.encoding)
            frame = reshape.lengthen(frame, given, set(roles.values()))
        else:
            operands = _mentioned(source.frame.columns, [*given.derive.values(), condition or ""])
            frame = pinned(source, [*roles.values(), *operands], self.stage, given.encoding)
        # A plan lacks the sales that many expressions need, so it need only derive what it uses.
        needed = set(given.derive)
        if role != "history":
            needed &= set(roles.values()) - {*optional, *source.frame.columns}
        if role in ("history", "plan"):
            frame = self._joined(frame, roles)
        frame = self._computed(frame, kinds, source, condition, needed)
        for name in roles.values():
            if name not in frame.columns and name not in optional:
                hint = suggest(name, [name for name in source.frame.columns if name[:1] != "_"])
                if role == "plan" and name in given.ahead_columns.values():
                    hint += " If the plan leaves it out on purpose, list it in `input.unplanned`."
                raise InputError(f"{source.name} has no column '{name}'. {hint}")
        roles = {ours: name for ours, name in roles.items() if name in frame.columns}
        kinds = {name: kind for name, kind in kinds.items() if name in roles.values()}
        frame = typed(frame, kinds, given, source.separator, self.days)
        columns = [_as_role(frame, name, ours) for ours, name in roles.items()]
        return replace(source, frame=frame.select(*columns))

    def _joined(self, frame: DataFrame, roles: dict[str, str]) -> DataFrame:
        for location in self.given.join:
            source = open_source(self.spark, location, "join", list(roles.values()), self.given)
            attributes = pinned(source, list(roles.values()), unstaged, self.given.encoding)
            frame = reshape.join_attributes(frame, attributes, self.given.keys, location)
        return frame

    def _computed(
        self,
        frame: DataFrame,
        kinds: dict[str, Kind],
        source: Source,
        condition: str | None,
        needed: set[str],
    ) -> DataFrame:
        """Add derived columns and apply the filter, once what they mention has its real type."""
        given = self.given
        operands: dict[str, Kind] = {
            name: kinds[name] if kinds.get(name) in ("time", "number") else "operand"
            for name in _mentioned(frame.columns, [*given.derive.values(), condition or ""])
            if name not in given.group_columns.values() and kinds.get(name) != "flag"
        }
        frame = typed(frame, operands, given, source.separator, self.days)
        for name, expression in given.derive.items():
            with spark_faults(f"input.derive.{name} does not work on {source.name}"):
                try:
                    frame = _analysed(frame.withColumn(name, F.expr(expression)))
                except Exception:
                    if name in needed:
                        raise
        with spark_faults("input.filter does not work"):
            return _analysed(frame.where(condition)) if condition else frame


def _typed_like(source: Source, history: DataFrame) -> Source:
    types = {
        name: _like(name, source.frame.schema[name].dataType, history.schema[name].dataType)
        for name in source.frame.columns
        if name != "time" and name in history.columns
    }
    return replace(source, frame=with_columns(source.frame, types))


def _like(name: str, kind: T.DataType, wanted: T.DataType) -> Column:
    """A plan's column in the history's type. Codes that all happen to be numbers are still text."""
    value = F.col(name).try_cast(wanted)
    if isinstance(kind, T.DoubleType) and isinstance(wanted, T.StringType):
        return F.regexp_replace(value, r"\.0$", "")
    return value


def _analysed(frame: DataFrame) -> DataFrame:
    """Spark Connect finds a faulty expression only when asked for the schema."""
    _ = frame.select("*").schema
    return frame


def _mentioned(columns: Iterable[str], expressions: Iterable[str]) -> list[str]:
    sql = re.sub(r"'[^']*'", "", " ".join(expressions))
    return [name for name in columns if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.I)]


def text_columns(frame: DataFrame, names: Iterable[str]) -> set[str]:
    return {name for name in names if isinstance(frame.schema[name].dataType, T.StringType)}


def _as_role(frame: DataFrame, name: str, ours: str) -> Column:
    """A column under our name for it, in the type that its role needs."""
    kind, value = frame.schema[name].dataType, column(name)
    if ours == "time":
        return _as_time(value, kind, name).alias(ours)
    if isinstance(kind, T.ArrayType | T.MapType | T.StructType | T.BinaryType):
        raise InputError(f"Column '{name}' holds {kind.simpleString()}, not plain values.")
    if ours.startswith("key"):
        return value.alias(ours)
    numeric = isinstance(kind, T.NumericType | T.BooleanType | T.NullType)
    if ours.startswith("attribute") or (ours.startswith("known") and not numeric):
        return value.cast("string").alias(ours)
    if not numeric:
        raise InputError(f"Column '{name}' holds {kind.simpleString()}, not numbers.")
    return F.nanvl(value.cast("double"), F.lit(None)).alias(ours)


def _as_time(value: Column, kind: T.DataType, name: str) -> Column:
    if not isinstance(kind, T.NumericType | T.DateType | T.TimestampType | T.TimestampNTZType):
        raise InputError(f"Column '{name}' holds {kind.simpleString()}, not dates or numbers.")
    return value
