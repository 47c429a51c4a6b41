"""Delta tables in a folder or a catalog schema. Every write goes through here."""

import json
import os
import random
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from shelfcast.data.frames import column, each_frame, with_columns
from shelfcast.errors import InputError, SetupError
from shelfcast.output.schemas import FORMAT, RUN_TABLES
from shelfcast.session import delta
from shelfcast.session.arrow import from_arrow, to_arrow
from shelfcast.session.choice import check_version
from shelfcast.session.differences import is_classic, is_local
from shelfcast.session.filesystem import file_system
from shelfcast.session.locations import as_sql_name, is_remote, is_schema_name, is_uri, local_path
from shelfcast.session.sail import in_utc, is_sail

_MARK = "shelfcast.format"
_CONFLICT = re.compile(r"Concurrent\w+Exception|ProtocolChanged|MetadataChanged|ALREADY_EXISTS")
_DISK_FAULT = re.compile(
    "No space left on device|Disk quota exceeded|Read-only file system|Permission denied"
)
_ATTEMPTS = 8


def open_store(spark: SparkSession, output: str | os.PathLike[str]) -> "Store":
    check_version(spark)
    if is_schema_name(output) or _is_in_a_hyphenated_catalog(spark, output):
        return _Catalog(spark, as_sql_name(str(output)))
    if is_uri(str(output)):
        return _Folder(spark, str(output).rstrip("/"))
    folder = Path(output).expanduser()
    if not folder.is_absolute() and is_classic(spark) and not is_local(spark):
        raise InputError(
            f"On a cluster, the output '{output}' would be a folder of the driver's alone. "
            "Give a URI, an absolute path that every machine has, or catalog.schema."
        )
    return _Folder(spark, str(folder.absolute()))


def _is_in_a_hyphenated_catalog(spark: SparkSession, output: object) -> bool:
    """`my-catalog.schema` could as well name a folder, so the session is asked."""
    if is_sail(spark) or not isinstance(output, str) or not re.fullmatch(r"[\w-]+\.[\w-]+", output):
        return False
    catalogs = [catalog.name.strip("`") for catalog in spark.catalog.listCatalogs()]
    return output.partition(".")[0] in catalogs


class Store:
    def __init__(self, spark: SparkSession, location: str) -> None:
        self.spark, self.location = spark, location

    def address(self, table: str) -> str:
        """Where users find a table."""
        raise NotImplementedError

    def names(self) -> list[str]:
        """Everything that the output holds, ours or not."""
        raise NotImplementedError

    def drop(self, table: str) -> None:
        raise NotImplementedError

    def prepare(self) -> None:
        """Make the place for tables, if there is none."""

    def write_page(self, run_id: str, page: str) -> str | None:
        """Keep a run's report as a file, where the output can hold files, and say where."""
        return None

    def drop_page(self, run_id: str) -> None: ...

    def _sql_name(self, table: str) -> str:
        raise NotImplementedError

    def _save(self, writer: Any, table: str) -> None:
        raise NotImplementedError

    def _unfinished(self, table: str) -> bool:
        """Whether this is an empty place, or a first write that never committed."""
        return False

    def read(self, table: str, version: int | None = None) -> DataFrame:
        reader = self.spark.read.format("delta")
        return self._load(
            reader if version is None else reader.option("versionAsOf", version), table
        )

    def _load(self, reader: Any, table: str) -> DataFrame:
        raise NotImplementedError

    def version(self, table: str) -> int:
        return self.spark.sql(f"DESCRIBE HISTORY {self._sql_name(table)} LIMIT 1").collect()[0][0]

    def rows(self, table: str, run_id: str) -> list[dict[str, Any]]:
        """A run's rows of a small table."""
        frame = self.find(table)
        return [] if frame is None else to_arrow(of_run(frame, run_id)).to_pylist()

    def tables(self) -> dict[str, DataFrame]:
        """Our tables that exist. Refuses an output with anything else under one of their names."""
        found = {}
        for table in {"forecasts", *RUN_TABLES} & set(self.names()):
            if not self._unfinished(table):
                found[table] = self._ours(table)
        return found

    def find(self, table: str) -> DataFrame | None:
        return self._ours(table) if table in self.names() and not self._unfinished(table) else None

    def _ours(self, table: str) -> DataFrame:
        try:
            frame = self.read(table)
            written = delta.column_metadata(frame, self.address(table), "run_id")[_MARK]
        except (AnalysisException, KeyError):
            raise InputError(
                f"{self.address(table)} exists, and Shelfcast did not write it. "
                "Nothing was changed. Choose another output."
            ) from None
        if written > FORMAT:
            raise InputError(
                f"{self.address(table)} has format {written}, and this Shelfcast knows formats "
                f"up to {FORMAT}. Upgrade Shelfcast."
            )
        return frame

    def write_run(self, table: str, frames: DataFrame | list[DataFrame], run_id: str) -> None:
        """Add a run's rows, whole or in slices. The table gains any column that it lacks."""
        for frame in each_frame(frames):
            self._add(table, _marked(frame, run_id), run_id)

    def _add(self, table: str, frame: DataFrame, run_id: str) -> None:
        with self._naming_disk_faults(), self._turn(table):
            frame, merging = self._with_room(table, frame)
            retrying(lambda: self._write(table, frame, "append", merging, run_id))

    def write_rows(
        self, table: str, rows: Iterable[Mapping[str, Any]], schema: pa.Schema, run_id: str
    ) -> None:
        """Put the driver's rows in place of any that the run has, in one commit."""
        plain = [
            {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()}
            for row in rows
        ]
        # In any other zone, Sail's `replaceWhere` fails on timestamps.
        spark = in_utc(self.spark) if is_sail(self.spark) else self.spark
        frame = from_arrow(spark, pa.Table.from_pylist(plain, schema)).coalesce(1)
        self.replace_run(table, frame, run_id)

    def replace_run(self, table: str, frame: DataFrame, run_id: str) -> None:
        """Put these rows in place of any that the run has, in one commit."""
        frame = _marked(frame, run_id)
        options = {"replaceWhere": f"run_id = '{run_id}'"}
        with self._naming_disk_faults(), self._turn(table):
            frame, merging = self._with_room(table, frame)
            retrying(lambda: self._write(table, frame, "overwrite", options | merging, run_id))

    def _with_room(self, table: str, rows: DataFrame) -> tuple[DataFrame, dict[str, str]]:
        """The rows and the writer's options, such that the table takes any new columns."""
        properties = _properties(rows)
        if is_sail(self.spark):
            new = self._unfinished(table)
            return delta.make_room(rows, self.address(table), new, properties), {}
        if properties and self.find(table) is not None:
            self._map_columns(table)
        return rows, {"mergeSchema": "true"}

    def _map_columns(self, table: str) -> None:
        """A writer's option turns column mapping on only for a new table."""
        name, ((key, mode),) = self._sql_name(table), delta.COLUMN_MAPPING.items()
        held = self.spark.sql(f"DESCRIBE DETAIL {name}").collect()[0].properties
        if held.get(key) != mode:
            statement = f"ALTER TABLE {name} SET TBLPROPERTIES ('{key}' = '{mode}')"
            retrying(lambda: self.spark.sql(statement))

    def replace(self, table: str, frame: DataFrame) -> None:
        marked = frame.withMetadata("run_id", {_MARK: FORMAT})
        with self._naming_disk_faults(), self._turn(table):
            self._write(table, marked, "overwrite", {"overwriteSchema": "true"})

    def append(self, table: str, frame: DataFrame) -> None:
        with self._naming_disk_faults():
            self._write(table, frame, "append", {})

    def delete_runs(self, table: str, run_ids: Iterable[str]) -> None:
        self._delete(table, "IN", run_ids)

    def delete_other_runs(self, table: str, run_ids: Iterable[str]) -> None:
        self._delete(table, "NOT IN", run_ids)

    def _delete(self, table: str, test: str, run_ids: Iterable[str]) -> None:
        listed = ", ".join(f"'{run_id}'" for run_id in run_ids)
        statement = f"DELETE FROM {self._sql_name(table)} WHERE run_id {test} ({listed})"
        with self._naming_disk_faults(), self._turn(table):
            retrying(lambda: self.spark.sql(statement).collect())

    def vacuum(self, table: str) -> None:
        raise NotImplementedError

    @contextmanager
    def _naming_disk_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not (cause := _DISK_FAULT.search(str(error))):
                raise
            raise SetupError(f"Cannot write to {self.location}: {cause[0].lower()}.") from None

    @contextmanager
    def _turn(self, table: str) -> Iterator[None]:
        """Keep other writers waiting, where that is needed."""
        yield

    def _write(
        self, table: str, frame: DataFrame, mode: str, options: dict[str, str], run_id: str = ""
    ) -> None:
        """One commit. With a `run_id`, the rows are that run's, and the table is partitioned."""
        adds_on_sail = run_id and mode == "append" and is_sail(self.spark)
        if adds_on_sail and delta.append_as_zstd(frame, self.address(table), run_id):
            return
        writer = frame.write.format("delta").mode(mode).options(**options, **_properties(frame))
        self._save(writer.partitionBy("run_id") if run_id else writer, table)


def _marked(frame: DataFrame, run_id: str) -> DataFrame:
    """The rows with their run's id, in a column that marks the table as ours."""
    # Spark Connect names a collation in each type of text, which other Delta readers refuse.
    texts = [field.name for field in frame.schema if isinstance(field.dataType, StringType)]
    plain = with_columns(frame, {name: column(name).cast("string") for name in texts})
    with_id = plain.withColumn("run_id", F.lit(run_id).cast("string"))
    return with_id.withMetadata("run_id", {_MARK: FORMAT})


def _properties(frame: DataFrame) -> dict[str, str]:
    """What a table needs to hold these columns."""
    odd = any(re.search(r"[ ,;{}()\n\t=]", name) for name in frame.columns)
    return delta.COLUMN_MAPPING if odd else {}


def retrying(commit: Callable[[], object]) -> None:
    """Try again when another run's commit to the same table came first."""
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            commit()
            return
        except Exception as error:
            if attempt == _ATTEMPTS or not _CONFLICT.search(f"{type(error).__name__} {error}"):
                raise
            time.sleep(random.uniform(0, attempt))


def of_run(frame: DataFrame, run_id: str) -> DataFrame:
    return frame.where(F.col("run_id") == run_id)


class _Folder(Store):
    def __init__(self, spark: SparkSession, location: str) -> None:
        super().__init__(spark, location)
        self.files = file_system(spark)

    def address(self, table: str) -> str:
        return f"{self.location}/{table}"

    def names(self) -> list[str]:
        return self.files.names(self.location) or []

    def prepare(self) -> None:
        if os.path.isfile(self.location):
            raise InputError(f"The output {self.location} is a file. It should be a folder.")
        if is_local(self.spark) and not is_remote(self.location):
            try:
                os.makedirs(local_path(self.location), exist_ok=True)
            except OSError as error:
                cause = str(error.strerror).lower()
                raise SetupError(f"Cannot write to {self.location}: {cause}.") from None
        if not is_local(self.spark):
            self._check_that_it_is_shared()

    def _check_that_it_is_shared(self) -> None:
        """A folder that only Spark sees would look empty here, and every guard would be off."""
        mark = uuid.uuid4().hex
        probe = self.address(f"probe-{mark}.txt")
        try:
            self.files.write(probe, mark.encode())
            try:
                is_shared = self.spark.read.text(probe).collect()[0][0] == mark
            finally:
                self.files.remove(probe)
            cause = "they read different files"
        except Exception as error:
            is_shared, cause = False, str(error).strip().partition("\n")[0][:200]
        if not is_shared:
            raise InputError(
                f"Spark and this process cannot both use {self.location} as the same folder "
                f"({cause}). Name one that every machine can reach, or catalog.schema."
            )

    def drop(self, table: str) -> None:
        self.files.remove(self.address(table))

    def write_page(self, run_id: str, page: str) -> str:
        self.files.write(self._page(run_id), page.encode())
        return self._page(run_id)

    def drop_page(self, run_id: str) -> None:
        self.files.remove(self._page(run_id))

    def _page(self, run_id: str) -> str:
        return self.address(f"reports/{run_id.replace(':', '~')}.html")

    def _load(self, reader: Any, table: str) -> DataFrame:
        return reader.load(delta.delta_path(self.spark, self.address(table)))

    def version(self, table: str) -> int:
        return delta.delta_version(self.spark, self.address(table))

    def _sql_name(self, table: str) -> str:
        return delta.delta_name(self.spark, self.address(table))

    def vacuum(self, table: str) -> None:
        with self._naming_disk_faults(), self._turn(table):
            delta.vacuum(self.spark, self.address(table))

    @contextmanager
    def _turn(self, table: str) -> Iterator[None]:
        """Sail does not notice another writer's commit, so local engines lock each table."""
        on_platform = "DATABRICKS_RUNTIME_VERSION" in os.environ  # Its volumes have no locks.
        if not is_local(self.spark) or is_remote(self.location) or on_platform:
            yield
            return
        folder = Path(local_path(self.location))
        with FileLock(folder / "_locks" / table):
            # Should the first write be killed, this shows that the folder is ours.
            (folder / table / "_delta_log").mkdir(parents=True, exist_ok=True)
            yield

    def _save(self, writer: Any, table: str) -> None:
        writer.save(delta.delta_path(self.spark, self.address(table)))

    def _unfinished(self, table: str) -> bool:
        log = self.files.names(f"{self.address(table)}/_delta_log")
        if log is None:
            return not self.files.names(self.address(table))
        return not any(re.fullmatch(r"\d+\.json", name) for name in log)


class _Catalog(Store):
    def address(self, table: str) -> str:
        return f"{self.location}.{table}"

    def names(self) -> list[str]:
        try:
            listed = self.spark.sql(f"SHOW TABLES IN {self.location}").collect()
        except AnalysisException:
            return []
        return [row.tableName for row in listed if not row.isTemporary]

    def prepare(self) -> None:
        try:
            if not self.spark.catalog.databaseExists(self.location):
                self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {self.location}")
        except AnalysisException:
            raise InputError(
                f"The output {self.location} reads as catalog.schema, and Spark has no such "
                f"catalog. For a folder, write ./{self.location}."
            ) from None

    def drop(self, table: str) -> None:
        self.spark.sql(f"DROP TABLE IF EXISTS {self.address(table)}")

    def vacuum(self, table: str) -> None:
        self.spark.sql(f"VACUUM {self.address(table)}")

    def _load(self, reader: Any, table: str) -> DataFrame:
        return reader.table(self.address(table))

    def _sql_name(self, table: str) -> str:
        return self.address(table)

    def _save(self, writer: Any, table: str) -> None:
        writer.saveAsTable(self.address(table))
