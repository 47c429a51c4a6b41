"""What differs between classic Spark, Spark Connect and Sail."""

import atexit
import math
import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TypeGuard

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession, WindowSpec
from pyspark.sql import functions as F

from shelfcast.session.locations import is_remote, local_path
from shelfcast.session.machine import threads
from shelfcast.session.sail import is_running, is_sail

# The numbers that one query may group on Sail, which keeps them all in memory.
_SAIL_CELLS = 120_000_000
_WORKER_IDLE_SECONDS = 60
_MOST_TASKS = 20_000
# Up to this width, Sail is quicker with a lag for each period than with a list.
_NARROW_FRAME = 8

_pool_lock = threading.Lock()

type BucketFunction = Callable[[pa.Table], pa.Table]


def is_classic(spark: SparkSession) -> bool:
    """Whether the JVM is within reach, as it is not over Spark Connect."""
    return hasattr(spark, "_jsc")


def is_frame(value: object) -> TypeGuard[DataFrame]:
    """In Spark 3.5 a Connect frame is no instance of DataFrame."""
    return hasattr(type(value), "sparkSession")


def is_local(spark: SparkSession) -> bool:
    """Whether every task runs on this machine."""
    if is_classic(spark):
        return bool(re.match(r"local(\[|$)", str(spark.sparkContext.master)))
    return is_sail(spark)


def cores(spark: SparkSession) -> int:
    """How many tasks can run at once. Spark Connect does not say, so there it is a guess."""
    if is_classic(spark):
        return spark.sparkContext.defaultParallelism
    return threads() if is_sail(spark) else 16


def tasks(spark: SparkSession, series: int, slow: bool) -> int:
    """How many to split the models' work into. A cluster may grow with the tasks offered."""
    for_the_cores = cores(spark) * (8 if slow else 2)
    if is_local(spark):
        return for_the_cores
    return max(for_the_cores, min(series // (100 if slow else 5000), _MOST_TASKS))


def slices(spark: SparkSession, cells: int) -> int:
    """How many queries it takes to group so many numbers. Spark spills to disk, and needs one."""
    return math.ceil(max(cells, 1) / _SAIL_CELLS) if is_sail(spark) else 1


@contextmanager
def caching(spark: SparkSession) -> Iterator[Callable[[DataFrame], DataFrame]]:
    """A way to keep frames that are read more than once, with no output to stage them in."""
    cached: list[DataFrame] = []

    def keep(frame: DataFrame) -> DataFrame:
        if is_sail(spark):
            return frame.localCheckpoint()
        if is_classic(spark):  # Serverless Spark has no cache, and reads again.
            cached.append(frame.cache())
        return frame

    try:
        yield keep
    finally:
        for frame in cached:
            frame.unpersist()


def on_own_core(spark: SparkSession, function: BucketFunction) -> BucketFunction:
    """Sail calls Python in our own process, where code that holds the GIL would get one core."""
    if not is_sail(spark) or threads() == 1:
        return function

    return partial(_in_worker, function)


def _in_worker(function: BucketFunction, bucket: pa.Table) -> pa.Table:
    with _pool_lock:
        pool = _worker_pool()
    try:
        return pool.submit(function, bucket).result()
    except BrokenExecutor:  # A worker was killed. The next run starts new ones.
        _worker_pool.cache_clear()
        raise


@cache
def _worker_pool() -> Executor:
    """Unlike Python's own, loky's workers do not run the user's script again."""
    from loky import ProcessPoolExecutor

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    pool = ProcessPoolExecutor(threads(), timeout=_WORKER_IDLE_SECONDS, env=one_thread)
    atexit.register(_worker_pool.cache_clear)  # It cannot be collected once Python has shut down.
    return pool


def engine_path(spark: SparkSession, location: str) -> str:
    """Files to read, so written that only a `*` in a name that is no file's makes a pattern."""
    if "*" in location and not os.path.exists(location):
        return local_path(location) if is_sail(spark) else location
    if is_sail(spark):
        return file_uri(location)
    return re.sub(r"([\[\]{}*?\\])", r"\\\1", location)


def file_uri(location: str) -> str:
    return location if is_remote(location) else Path(local_path(location)).as_uri()


def hash_of(*values: Column) -> Column:
    """`xxhash64`, which on Sail fails if every value is the same throughout a Delta file."""
    if not is_running():
        return F.xxhash64(*values)
    # Sail cannot tell that this is always null, and a null leaves the hash as it is.
    return F.xxhash64(*values, F.nullif(F.rand() * 0, F.lit(0.0)))


def moving_deviation(spark: SparkSession, value: Column, order: WindowSpec, width: int) -> Column:
    """The standard deviation of the last `width` values.

    Differences of running squares would cancel on large values. Sail's `stddev` has that fault: it
    takes the oldest value back out of its sums. So there each frame is summed afresh.
    """
    frame = order.rowsBetween(1 - width, 0)
    if not is_sail(spark):
        return F.stddev(value).over(frame)
    count, zero = F.count(value).over(frame), F.lit(0.0)
    # Distances from one of the values are small, so their squares do not cancel.
    anchor = F.last(value, ignorenulls=True).over(frame)
    if width <= _NARROW_FRAME:
        values = [value, *(F.lag(value, back).over(order) for back in range(1, width))]
        each = [F.coalesce(value - anchor, zero) for value in values]
        total, squares = sum(each, zero), sum((distance * distance for distance in each), zero)
    else:
        listed = F.collect_list(F.coalesce(value, F.lit(math.nan))).over(frame)
        distances = F.transform(listed, lambda x: F.nanvl(x - anchor, zero))
        total = F.aggregate(distances, zero, lambda so_far, x: so_far + x)
        squares = F.aggregate(distances, zero, lambda so_far, x: so_far + x * x)
    return F.when(count > 1, F.sqrt((squares - total * total / count) / (count - 1)))
