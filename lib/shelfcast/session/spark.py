"""Spark with Delta, started on this machine or under spark-submit."""

import os
import re
import shutil
import sys

import psutil
from pyspark.sql import SparkSession

from shelfcast.errors import Missing
from shelfcast.session.jars import delta_jars, s3_jars
from shelfcast.session.machine import threads

_EXTENSIONS = "spark.sql.extensions"
DELTA = {
    _EXTENSIONS: "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    # Delta's default of 50 suits logs far longer than ours.
    "spark.databricks.delta.snapshotPartitions": "1",
    # A staged row holds a whole series, so the default of 4096 rows is a large batch.
    "spark.sql.parquet.columnarReaderBatchSize": "1024",
}
# Settings that save time or room on any Spark.
_ANYWHERE = {
    # Parquet tries a dictionary on every column. A small one gives up sooner on real numbers.
    "spark.hadoop.parquet.dictionary.page.size": "32768",
    "spark.sql.parquet.compression.codec": "zstd",
    # Nothing here skips files by their statistics, which slow every write.
    "spark.databricks.delta.stats.collect": "false",
    # A pandas frame under this size goes into the query plan, where every step copies it.
    "spark.sql.execution.arrow.localRelationThreshold": "1m",
    # These save seconds of starting up.
    "spark.sql.icu.caseMappings.enabled": "false",
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
# The optimising compiler takes only the hottest code, and so leaves the cores to a short run.
_JAVA_OPTIONS = (
    "-XX:+UseParallelGC",
    "-Xms1g",
    *(["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []),
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=400000",
)


def submitted(added: dict[str, str]) -> SparkSession:
    """Under spark-submit, add our settings to whatever the command line set."""
    from pyspark import SparkConf, SparkContext

    SparkContext._ensure_initialized()
    conf = SparkConf()
    settings = DELTA | _ANYWHERE | {"spark.log.level": "ERROR"} | added
    if re.match(r"local(\[|$)", conf.get("spark.master") or "local"):
        settings |= _on_one_machine()
    for key, value in settings.items():
        conf.setIfMissing(key, value)
    # It is a list, in which a site may have others.
    extensions = [*(conf.get(_EXTENSIONS) or "").replace(" ", "").split(","), DELTA[_EXTENSIONS]]
    conf.set(_EXTENSIONS, ",".join(dict.fromkeys(filter(None, extensions))))
    return SparkSession.builder.config(conf=conf).appName("shelfcast").getOrCreate()


def local(settings: dict[str, str], s3: bool = False) -> SparkSession:
    """Spark with Delta on this machine's cores. What the JVM prints goes to a log file."""
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway

    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise Missing("java", "Spark needs Java 17, 21 or 25. Install it, or use the Sail engine.")
    os.environ.pop("SPARK_CONNECT_MODE_ENABLED", None)  # A parent process may have run Sail.
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings = settings | (_for_s3() if s3 else {})
    conf = SparkConf(loadDefaults=False).setAll(list((_local_settings() | settings).items()))
    log = os.environ.get("SHELFCAST_SPARK_LOG", os.devnull)
    with open(log, "ab") as stream:
        try:
            gateway = launch_gateway(conf, popen_kwargs={"stdout": stream, "stderr": stream})
        except RuntimeError:
            raise Missing(
                "java",
                "Spark did not start. It needs Java 17, 21 or 25. "
                "Set SHELFCAST_SPARK_LOG to a file to see what Java says.",
            ) from None
    SparkContext._ensure_initialized(gateway=gateway)
    return SparkSession.builder.config(conf=conf).getOrCreate()


def _local_settings() -> dict[str, str]:
    cores = threads()
    # Python workers need their share too.
    heap = min(psutil.virtual_memory().total / 3, max(cores, 2) * 1.5e9)
    memory = f"{max(1024, int(heap / 2**20))}m"
    launch = {
        "spark.master": f"local[{cores}]",
        "spark.app.name": "shelfcast",
        "spark.driver.memory": os.environ.get("SHELFCAST_MEMORY", memory),
        "spark.driver.extraClassPath": str(delta_jars() / "*"),
        "spark.driver.extraJavaOptions": " ".join(_JAVA_OPTIONS),
    }
    return DELTA | _ANYWHERE | _on_one_machine() | launch


def _for_s3() -> dict[str, str]:
    """Hadoop takes the credentials from the usual variables itself, but not the endpoint."""
    jars = os.pathsep.join(str(folder / "*") for folder in (delta_jars(), s3_jars()))
    settings = {
        "spark.driver.extraClassPath": jars,
        "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
    }
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        settings["spark.hadoop.fs.s3a.endpoint"] = endpoint
        settings["spark.hadoop.fs.s3a.path.style.access"] = "true"
    return settings


def _on_one_machine() -> dict[str, str]:
    cores = threads()
    return {
        "spark.driver.maxResultSize": "0",
        "spark.python.daemon.module": "shelfcast.session.worker",
        # Small partitions keep sums and sorts within the CPU's cache.
        "spark.sql.shuffle.partitions": str(min(32 * cores, 200)),
        "spark.sql.adaptive.advisoryPartitionSizeInBytes": "4m",
        "spark.buffer.pageSize": "4m",
        # VACUUM lists a table in this many tasks, 10,000 by default.
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(cores),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
