"""Finding or starting a session. One that we did not start is never changed."""

import os
import sys
from collections.abc import Iterable

from pyspark.sql import SparkSession

from shelfcast.errors import InputError, SetupError
from shelfcast.session import sail, spark
from shelfcast.session.differences import is_frame
from shelfcast.session.locations import is_catalog_name, is_remote, is_s3, is_schema_name

_ENGINES = ("sail", "spark")
_OLDEST_SPARK = (3, 5)


def find_session(inputs: Iterable[object] = (), output: object = None) -> SparkSession:
    """The inputs' own session, else the active one, else the platform's, else a local one."""
    inputs = list(inputs)
    for table in inputs:
        if is_frame(table):
            return table.sparkSession
    active = SparkSession.getActiveSession()
    if active and not sail.is_sail(active):
        return active
    if "SPARK_REMOTE" in os.environ or "DATABRICKS_RUNTIME_VERSION" in os.environ:
        return SparkSession.builder.getOrCreate()

    tables = [table for table in inputs if isinstance(table, str)]
    in_catalog = [table for table in tables if is_catalog_name(table)]
    if is_schema_name(output):
        in_catalog.append(str(output))
    # A metastore takes seconds to start, so only a run that names a catalog gets one.
    metastore = {"spark.sql.catalogImplementation": "hive"} if in_catalog else {}
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        return spark.submitted(metastore)
    remote = [place for place in (*tables, str(output)) if is_remote(place)]
    beyond_sail = in_catalog + [place for place in remote if not place.startswith("s3://")]
    if local_engine(beyond_sail) == "sail":
        return sail.embedded()
    return spark.local(metastore, s3=any(map(is_s3, remote)))


def check_version(session: SparkSession) -> None:
    if sail.is_sail(session):
        return
    if tuple(map(int, session.version.split(".")[:2])) < _OLDEST_SPARK:
        raise SetupError(
            f"Shelfcast needs Spark 3.5 or later, and this is {session.version}. "
            "On Databricks, use Runtime 16.4 LTS or later."
        )


def local_engine(beyond_sail: list[str]) -> str:
    """Which engine to start here, given the inputs and outputs that only Spark can reach."""
    asked = os.environ.get("SHELFCAST_ENGINE", "").lower()
    if asked and asked not in _ENGINES:
        raise InputError(f"SHELFCAST_ENGINE should be sail or spark, not '{asked}'.")
    obstacle = sail.obstacle()
    if beyond_sail:
        obstacle = f"{beyond_sail[0]} is no file or folder on this machine, so it needs Spark"
    if asked == "sail" and obstacle:
        raise InputError(f"Sail cannot be used: {obstacle}. {sail.USE_SPARK}")
    if asked == "sail":
        return "sail"
    if sail.is_running():  # PySpark serves one kind of session in a process.
        if obstacle or asked == "spark":
            raise InputError(
                f"This process already runs Sail, and {obstacle or 'cannot start Spark too'}. "
                "Set SHELFCAST_ENGINE=spark before its first run."
            )
        return "sail"
    # Shutting other accounts out of Sail's server is tested on Linux alone.
    if asked == "spark" or obstacle or sys.platform != "linux":
        return "spark"
    return "sail"
