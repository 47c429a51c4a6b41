"""Small helpers for Spark frames whose column names come from users."""

from collections.abc import Iterable

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema


def quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def column(name: str) -> Column:
    """A column by its exact name, dots and all."""
    return F.col(quoted(name))


def folded(name: object) -> str:
    """A header as it is compared: case and stray spaces do not count."""
    return " ".join(str(name).replace("\ufeff", "").split()).casefold()


def code(columns: Iterable[str]) -> Column:
    """A number that stands for the columns' values, whether they are typed as text or not."""
    return F.xxhash64(F.lit(""), *(F.col(name).cast("string") for name in columns))


def from_arrow(spark: SparkSession, table: pa.Table) -> DataFrame:
    """A frame in which timestamps with no zone stay clock times, whatever Spark's own zone."""
    return spark.createDataFrame(table, from_arrow_schema(table.schema, prefer_timestamp_ntz=True))
