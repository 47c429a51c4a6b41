"""Parquet files, with the types from pandas that engines refuse: nanoseconds and categories."""

import re
import uuid

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from shelfcast.data.frames import quoted
from shelfcast.session.differences import engine_path
from shelfcast.session.filesystem import locate
from shelfcast.session.locations import is_remote
from shelfcast.session.sail import is_sail, scratch_folder


def read_parquet(spark: SparkSession, location: str) -> DataFrame:
    path = engine_path(spark, location)
    try:
        frame = spark.read.parquet(path)
        return frame.to(frame.schema)
    except (PySparkException, Py4JJavaError) as error:
        if not re.search("nanos|to Spark data type", str(error), re.IGNORECASE):
            raise
    if is_remote(location) and not is_sail(spark):
        content = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(path)
        schema = pyarrow.parquet.read_schema(pa.py_buffer(content.take(1)[0].content))
        return _with_nanoseconds(spark, path, schema)
    system, found = locate(location)
    matches = [found] if system.exists(found) else sorted(system.glob(found))
    options = {"partitioning": "hive", "filesystem": system if is_remote(location) else None}
    files = pyarrow.dataset.dataset([pyarrow.dataset.dataset(each, **options) for each in matches])
    if is_sail(spark):
        return spark.read.parquet(_plain_copy(files))
    return _with_nanoseconds(spark, path, files.schema)


def _plain_copy(files: pyarrow.dataset.Dataset) -> str:
    """Sail reads a column only in the type that it was saved in."""
    columns = {
        field.name: pc.field(field.name).cast(_plain_type(field.type), safe=False)
        for field in files.schema
    }
    folder = scratch_folder() / uuid.uuid4().hex
    pyarrow.dataset.write_dataset(files.scanner(columns=columns), folder, format="parquet")
    return folder.as_uri()


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.int64() if pa.types.is_unsigned_integer(kind) else kind


def _with_nanoseconds(spark: SparkSession, path: str, schema: pa.Schema) -> DataFrame:
    """Spark reads them as whole numbers."""
    nanos = [field for field in schema if getattr(field.type, "unit", "") == "ns"]
    plain = pa.schema(
        field.with_type(pa.int64() if field in nanos else _plain_type(field.type))
        for field in schema
    )
    frame = spark.read.schema(from_arrow_schema(plain, prefer_timestamp_ntz=True)).parquet(path)
    for field in nanos:
        micros = f"({quoted(field.name)} div 1000)"
        # Not timestampadd, whose amount has 32 bits in Spark 3.5.
        wall_time = f"TIMESTAMP_NTZ'1970-01-01' + INTERVAL '0.000001' SECOND * {micros}"
        stamp = f"timestamp_micros({micros})" if field.type.tz else wall_time
        frame = frame.withColumn(field.name, F.expr(stamp))
    return frame
