"""From the user's table to rows under our own column names."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from shelfcast.config.input import Input
from shelfcast.data import reshape
from shelfcast.data.cells import Kind, typed
from shelfcast.data.frames import Stage, column, folded, try_cast, unstaged, with_columns
from shelfcast.data.scopes import UNTIL, given_as, scope
from shelfcast.data.sources import Source, TableLike, open_source, pinned, spark_faults
from shelfcast.data.timeline import Timeline
from shelfcast.data.total_lines import without_total_lines
from shelfcast.errors import InputError, count, suggest

_LIKE_UNTIL = r"(date[ _]?)?(un?till?|to|end|thru|through)([ _]?date)?"


@dataclass(frozen=True)
class Reader:
    spark: SparkSession
    given: Input
    stage: Stage
    days: dict[str, int] = field(default_factory=dict)
    """The dates that it has read from text."""

    def beside(self, timeline: Timeline) -> "Reader":
        """One that reads doubtful dates as those of a run's history were read."""
        return replace(self, days=dict.fromkeys(timeline.written, 1))

    def history(self, table: TableLike) -> Source:
        given = self.given
        roles = given.group_columns | {"time": given.time, "y": given.target} | given.ahead_columns
        roles |= {"in_stock": given.in_stock} if given.in_stock else {}
        kinds: dict[str, Kind] = dict.fromkeys(given.known, "any")
        return self._read(table, "history", roles, kinds, optional=())

    def plan(self, table: TableLike, history: DataFrame, whole: bool = True) -> Source:
        """The plan, typed like the history. Unless `whole`, it need not have every column."""
        given = self.given
        planned = {
            k: name for k, name in given.ahead_columns.items() if name not in given.unplanned
        }
        text = text_columns(history, given.known_columns)
        kinds: dict[str, Kind] = {
            name: "flag" for ours, name in given.known_columns.items() if ours not in text
        }
        return self.scoped(table, "plan", planned, kinds, history, () if whole else planned)

    def scoped(
        self,
        table: TableLike,
        role: str,
        values: dict[str, str],
        kinds: dict[str, Kind],
        series: DataFrame,
        optional: Collection[str],
    ) -> Source:
        """A table whose rows may leave out keys, and may hold for a range of periods."""
        given = self.given
        roles = given.group_columns | {"time": given.time} | values
        needed = {given.time, *(name for ours, name in values.items() if ours not in optional)}
        if UNTIL not in roles.values():
            roles, kinds = roles | {UNTIL: UNTIL}, kinds | {UNTIL: "time"}
        source = self._read(table, role, roles, kinds, set(roles.values()) - needed)
        frame = source.frame
        lacking = [name for name in (*given.group_columns, UNTIL) if name not in frame.columns]
        frame = with_columns(frame, dict.fromkeys(lacking, F.lit(None).cast("string")))
        written = {given_as(name): _as_given(name, frame, series) for name in given.group_columns}
        written[UNTIL] = try_cast(UNTIL, dict(frame.dtypes)["time"])
        source = replace(source, frame=frame.withColumns(written))
        _refuse_misnamed_scopes(source, [roles.get(name, name) for name in lacking], given)
        return _typed_like(source, series)

    def by_series(
        self, table: TableLike, role: str, columns: dict[str, str], series: DataFrame
    ) -> Source:
        """A table of numbers, and perhaps the time, with its keys typed like those of `series`."""
        kinds: dict[str, Kind] = dict.fromkeys(columns.values(), "number")
        source = self._read(table, role, self.given.key_columns | columns, kinds, optional=())
        blanks = [F.count_if(F.col(key).isNull()) for key in self.given.key_columns]
        _, *counts = source.frame.agg(F.count("*"), *blanks).collect()[0]
        for name, rows in zip(self.given.keys, counts, strict=True):
            if rows:
                raise InputError(
                    f"{source.name} has {count(rows, 'row')} with no value in column '{name}'. "
                    "Fill in the keys on every row."
                )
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
        kinds = kinds | {given.target: "number"}
        kinds |= dict.fromkeys(given.prices.values(), "price")
        kinds[given.time] = "time"
        if given.in_stock:
            kinds[given.in_stock] = "flag"
        condition = given.filter if role == "history" else None
        source = open_source(self.spark, table, role, list(roles.values()), given)
        if role == "history" and given.wide:
            frame = pinned(source, source.frame.columns, self.stage, given.encoding)
            frame = without_total_lines(frame, given.keys, given.time)
            frame = reshape.lengthen(frame, given, set(roles.values()))
        else:
            operands = _mentioned(source.frame.columns, [*given.derive.values(), condition or ""])
            frame = pinned(source, [*roles.values(), *operands], self.stage, given.encoding)
            frame = without_total_lines(frame, given.keys, given.time)
        # A plan lacks the sales that many expressions need, so it need only derive what it uses.
        needed = set(given.derive)
        if role != "history":
            needed &= set(roles.values()) - {*optional, *source.frame.columns}
        has_keys = set(given.keys) <= {*frame.columns, *given.derive}
        if role == "history" or (role == "plan" and has_keys):
            frame = self._joined(frame, roles)
        frame = self._computed(frame, kinds, source, condition, needed)
        for name in roles.values():
            if name not in frame.columns and name not in optional:
                hint = suggest(name, [name for name in source.frame.columns if name[:1] != "_"])
                if role == "plan" and name in given.ahead_columns.values():
                    hint += " If the plan leaves it out on purpose, list it in `input.unplanned`."
                if name == given.time and role != "history":
                    hint += f" The {role} must have a row for each period, not a column."
                raise InputError(f"{source.name} has no column '{name}'. {hint}")
        roles = {ours: name for ours, name in roles.items() if name in frame.columns}
        kinds = {name: kind for name, kind in kinds.items() if name in roles.values()}
        try:
            frame = typed(frame, kinds, given, source.separator, self.days)
        except InputError as error:
            error.args = (str(error) if role == "history" else f"In {source.name}: {error}",)
            raise
        columns = [_as_role(frame, name, ours) for ours, name in roles.items()]
        used = {*roles.values(), *_mentioned(source.frame.columns, given.derive.values())}
        unused = [name for name in source.frame.columns if name not in used and name[:1] != "_"]
        return replace(source, frame=frame.select(*columns), unused=tuple(unused))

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
            name: kinds[name] if kinds.get(name) in ("time", "number", "price") else "operand"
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


def _as_given(name: str, frame: DataFrame, series: DataFrame) -> Column:
    """As text, spelt as the history's type would spell it, if it can have that type."""
    like = _like(name, frame.schema[name].dataType, series.schema[name].dataType)
    text = F.coalesce(like.cast("string"), F.col(name).cast("string"))
    return F.when(F.trim(text) != "", text)


def _refuse_misnamed_scopes(source: Source, lacking: list[str], given: Input) -> None:
    """A row would hold for too many series, if the column that narrows it were not read."""
    if not source.unused:
        return
    unused = ", ".join(source.unused)
    ends = [name for name in source.unused if re.fullmatch(_LIKE_UNTIL, folded(name))]
    if ends and UNTIL in lacking:
        raise InputError(f"{source.name} has a column '{ends[0]}'. Should that be '{UNTIL}'?")
    if lacking_keys := [key for key in given.keys if key in lacking]:
        key = lacking_keys[0]
        raise InputError(
            f"{source.name} has no column '{key}', and has some that are not read: {unused}. "
            f"Rename the right one or, if rows hold for every {key}, add an empty column '{key}'."
        )
    if given.keys and not source.frame.where(scope(given) == "every series").isEmpty():
        raise InputError(
            f"{source.name} has a row with no key or attribute, which would hold for every series. "
            f"If that is meant, remove the columns that are not read: {unused}."
        )


def _typed_like(source: Source, history: DataFrame) -> Source:
    types = {
        name: _like(name, source.frame.schema[name].dataType, history.schema[name].dataType)
        for name in source.frame.columns
        if name != "time" and name in history.columns
    }
    return replace(source, frame=with_columns(source.frame, types))


def _like(name: str, kind: T.DataType, wanted: T.DataType) -> Column:
    """A plan's column in the history's type. Codes that all happen to be numbers are still text."""
    value = try_cast(name, wanted.simpleString())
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
    if ours == UNTIL and isinstance(kind, T.NullType):
        return value.cast("string").alias(ours)
    if ours in ("time", UNTIL):
        return _as_time(value, kind, name).alias(ours)
    if isinstance(kind, T.ArrayType | T.MapType | T.StructType | T.BinaryType):
        raise InputError(f"Column '{name}' holds {kind.simpleString()}, not plain values.")
    if ours.startswith("key"):
        return value.alias(ours)
    numeric = isinstance(kind, T.NumericType | T.BooleanType | T.NullType)
    if ours.startswith(("attribute", "reason")) or (ours.startswith("known") and not numeric):
        return value.cast("string").alias(ours)
    if not numeric:
        raise InputError(f"Column '{name}' holds {kind.simpleString()}, not numbers.")
    return F.nanvl(value.cast("double"), F.lit(None)).alias(ours)


def _as_time(value: Column, kind: T.DataType, name: str) -> Column:
    if not isinstance(kind, T.NumericType | T.DateType | T.TimestampType | T.TimestampNTZType):
        raise InputError(f"Column '{name}' holds {kind.simpleString()}, not dates or numbers.")
    return value
