"""Opening one pinned version of a table, whatever holds it."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
from pyspark.errors import (
    AnalysisException,
    ArithmeticException,
    IllegalArgumentException,
    ParseException,
    PySparkException,
    UnsupportedOperationException,
)
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from shelfcast.config.input import Input
from shelfcast.data import csv_files
from shelfcast.data.delimited import BROKEN
from shelfcast.data.excel import read_excel
from shelfcast.data.frames import Stage, column, folded
from shelfcast.data.parquet import read_parquet
from shelfcast.errors import InputError, count
from shelfcast.session.arrow import from_arrow
from shelfcast.session.delta import delta_path, delta_version
from shelfcast.session.filesystem import file_system
from shelfcast.session.locations import as_sql_name, is_catalog_name, is_uri
from shelfcast.session.sail import USE_SPARK

type TableLike = str | DataFrame | pd.DataFrame

_FAULTS_OF_INPUT = AnalysisException, ArithmeticException, IllegalArgumentException, ParseException


@dataclass(frozen=True)
class Source:
    frame: DataFrame
    name: str
    version: str = ""
    separator: str = ","
    steady: bool = True
    """Whether it is cheap to scan again, and gives the same rows each time."""
    unused: tuple[str, ...] = ()
    """The table's columns that have no role."""


def open_source(
    spark: SparkSession, table: TableLike, role: str, wanted: Collection[str], given: Input
) -> Source:
    """The table as it stands, with headers that match a wanted column spelt as in the config."""
    if isinstance(table, pd.DataFrame):
        rows = _as_arrow(table)
        # Spark puts the rows in the plan, and copies them for every query that reads it.
        source = Source(from_arrow(spark, rows), f"the {role} frame", steady=rows.nbytes < 1e6)
    elif isinstance(table, str):
        sheet = given.sheet if role == "history" else None
        with spark_faults(f"Cannot read {table}"):
            source = _open(spark, table, wanted, given, sheet)
    else:
        source = Source(table, f"the {role} frame", steady=False)
    spelling = {folded(name): name for name in wanted}
    if role == "stock" and "on_hand" not in given.derive:  # Our name, as people type it.
        spelling["on hand"] = "on_hand"
    names = [spelling.get(folded(name), name) for name in source.frame.columns]
    for name in spelling.values():
        if names.count(name) > 1:
            raise InputError(f"{source.name} has {names.count(name)} columns named '{name}'.")
    return replace(source, frame=source.frame.toDF(*names))


@contextmanager
def spark_faults(context: str) -> Iterator[None]:
    """Report what Spark refuses in a user's table or expression as the user's fault."""
    from py4j.protocol import Py4JJavaError

    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        if reason := _reason(error):
            raise InputError(f"{context}: {reason}") from None
        raise


def _reason(error: Exception) -> str | None:
    """The cause in a line, if it lies in the table or the expression."""
    text = str(error)
    if unreadable := re.search(r"\w*(?:EOF|Zip|Charset)\w*(?:Exception|Error)[^\n]*", text):
        return unreadable[0]
    if said := re.findall(r"\[[A-Z_]{6,}[A-Z_.]*\] ([^\n]*?)(?: SQLSTATE|\n|$)", text):
        return said[-1].split(" Use `try_")[0]
    # Sail's errors have no codes.
    if isinstance(error, UnsupportedOperationException):
        return f"{text.strip()}. Sail lacks this. If Spark has it: {USE_SPARK}"
    if isinstance(error, _FAULTS_OF_INPUT) or re.search("Parquet error|Cast error", text):
        return text.strip()
    return None


def _as_arrow(frame: pd.DataFrame) -> pa.Table:
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    columns = [_arrow_column(values) for _, values in frame.items()]
    return pa.table(columns, [str(name) for name in frame.columns])


def _arrow_column(values: pd.Series) -> pa.Array:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.start_time
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Mixed types are read as text is.
        return pa.array(values.astype("string"), pa.string())
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if pa.types.is_timestamp(array.type):
        return array.cast(pa.timestamp("us", array.type.tz), safe=False)
    if pa.types.is_unsigned_integer(array.type):
        return array.cast(pa.int64())
    numeric = pa.types.is_integer(array.type) or array.type in (pa.float32(), pa.float64())
    kept = numeric or pa.types.is_decimal(array.type) or array.type in (pa.bool_(), pa.date32())
    return array if kept else pa.array(values.astype("string"), pa.string())


def _open(
    spark: SparkSession, location: str, wanted: Collection[str], given: Input, sheet: str | None
) -> Source:
    if is_catalog_name(location):
        return _open_table(spark, as_sql_name(location))
    files = file_system(spark)
    names = files.names(location)
    if names is None and "*" not in location:
        raise InputError(f"There is no file or folder {location}.")
    if "_delta_log" in (names or []):
        latest = delta_version(spark, location)
        frame = (
            spark.read.option("versionAsOf", latest)
            .format("delta")
            .load(delta_path(spark, location))
        )
        return Source(frame, location, f"Delta version {latest}")
    listed = [location.lower(), *(name.lower() for name in names or [])]
    version = _fingerprint(location)
    if re.search(r"\.xls[xm]?$", location, re.IGNORECASE):
        frame = read_excel(spark, files.read(location), location, wanted, sheet)
        return Source(frame, location, version)
    if any(name.endswith((".parquet", ".pq")) or "=" in name for name in listed[1:] or listed):
        return Source(read_parquet(spark, location), location, version)
    frame, separator = csv_files.read_csv(spark, location, wanted, given.encoding)
    return Source(frame, location, version, separator, steady=False)


def _open_table(spark: SparkSession, name: str) -> Source:
    if not spark.catalog.tableExists(name):
        raise InputError(f"There is no file, folder or catalog table named {name}.")
    try:
        version = spark.sql(f"DESCRIBE HISTORY {name} LIMIT 1").collect()[0].version
        frame = spark.read.option("versionAsOf", version).table(name)
        frame.take(1)
    except PySparkException:  # A view, another format, or a table with filters or masks.
        return Source(spark.table(name), name, steady=False)
    return Source(frame, name, f"Delta version {version}")


def _fingerprint(location: str) -> str:
    """What tells this version of local files from the next: their sizes and times."""
    if is_uri(location) or not os.path.exists(location):
        return ""
    inside = [os.path.join(root, name) for root, _, names in os.walk(location) for name in names]
    stats = [os.stat(path) for path in inside or [location]]
    changed = pd.Timestamp(max(stat.st_mtime for stat in stats), unit="s", tz="UTC")
    return f"{sum(stat.st_size for stat in stats)} bytes, modified {changed.isoformat()}"


def pinned(source: Source, names: Collection[str], stage: Stage, encoding: str) -> DataFrame:
    """The named columns, safe to scan again. Broken lines and broken text are refused."""
    kept = [name for name in source.frame.columns if name in names or name == BROKEN]
    frame = source.frame.select(*(column(name) for name in kept))
    if not source.steady:
        with spark_faults(f"Cannot read {source.name}"):
            frame = stage(frame.toDF(*(f"c{i}" for i in range(len(kept))))).toDF(*kept)
    if BROKEN not in kept:
        return frame
    garbled = F.concat_ws("", *(column(name) for name in kept)).contains("\ufffd")
    found = frame.agg(F.count(BROKEN), F.min(BROKEN), F.count_if(garbled)).collect()[0]
    if found[2]:
        raise csv_files.wrong_encoding(source.name, encoding)
    if found[0]:
        raise InputError(
            f"{source.name} has {count(found[0], 'line')} with more or fewer fields than the "
            f"header, such as: {found[1].strip():.200}"
        )
    return frame.drop(BROKEN)
