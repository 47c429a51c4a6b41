"""Delta tables in a folder or a catalog schema. Every write goes through here."""

import json
import os
import random
import re
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from shelfcast.data.frames import column, from_arrow, quoted
from shelfcast.errors import InputError
from shelfcast.filesystem import file_system
from shelfcast.locations import is_schema_name, is_uri
from shelfcast.tables.schemas import FORMAT, RUN_TABLES

_MARK = "shelfcast.format"
_CONFLICT = re.compile(r"Concurrent\w+Exception|ProtocolChanged|MetadataChanged|ALREADY_EXISTS")
_ATTEMPTS = 8


def open_store(spark: SparkSession, output: str | os.PathLike[str]) -> "Store":
    if is_schema_name(output):
        return _Catalog(spark, str(output))
    if is_uri(str(output)):
        return _Folder(spark, str(output).rstrip("/"))
    return _Folder(spark, str(Path(output).expanduser().absolute()))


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

    def read(self, table: str) -> DataFrame:
        raise NotImplementedError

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
            written = frame.schema["run_id"].metadata[_MARK]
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

    def write_run(self, table: str, frame: DataFrame, run_id: str) -> None:
        """Replace one run's rows in one commit, so that a retry leaves no duplicates."""
        options = {"replaceWhere": f"run_id = '{run_id}'", "mergeSchema": "true"}
        # Spark Connect names a collation in each type of text, which other Delta readers refuse.
        texts = [field.name for field in frame.schema if isinstance(field.dataType, StringType)]
        plain = frame.withColumns({name: column(name).cast("string") for name in texts})
        marked = plain.withColumn("run_id", F.lit(run_id).cast("string")).withMetadata(
            "run_id", {_MARK: FORMAT}
        )
        retrying(lambda: self._write(table, marked, "overwrite", options, "run_id"))

    def write_rows(
        self, table: str, rows: Iterable[Mapping[str, Any]], schema: pa.Schema, run_id: str
    ) -> None:
        plain = [
            {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()}
            for row in rows
        ]
        frame = from_arrow(self.spark, pa.Table.from_pylist(plain, schema))
        self.write_run(table, frame.coalesce(1), run_id)

    def replace(self, table: str, frame: DataFrame) -> None:
        marked = frame.withMetadata("run_id", {_MARK: FORMAT})
        self._write(table, marked, "overwrite", {"overwriteSchema": "true"})

    def append(self, table: str, frame: DataFrame) -> None:
        self._write(table, frame, "append", {})

    def delete_runs(self, table: str, run_ids: Iterable[str]) -> None:
        listed = ", ".join(f"'{run_id}'" for run_id in run_ids)
        retrying(lambda: self.sql("DELETE FROM {} WHERE run_id IN " + f"({listed})", table))

    def sql(self, statement: str, table: str) -> DataFrame:
        return self.spark.sql(statement.replace("{}", self._sql_name(table), 1))

    def _write(
        self, table: str, frame: DataFrame, mode: str, options: dict[str, str], *partition: str
    ) -> None:
        if any(re.search(r"[ ,;{}()\n\t=]", name) for name in frame.columns):
            options = options | {"delta.columnMapping.mode": "name"}
        writer = frame.write.format("delta").mode(mode).options(**options)
        self._save(writer.partitionBy(*partition) if partition else writer, table)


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

    def drop(self, table: str) -> None:
        self.files.remove(self.address(table))

    def write_page(self, run_id: str, page: str) -> str:
        self.files.write(self._page(run_id), page.encode())
        return self._page(run_id)

    def drop_page(self, run_id: str) -> None:
        self.files.remove(self._page(run_id))

    def _page(self, run_id: str) -> str:
        return self.address(f"reports/{run_id.replace(':', '~')}.html")

    def read(self, table: str) -> DataFrame:
        return self.spark.read.format("delta").load(self.address(table))

    def _sql_name(self, table: str) -> str:
        return f"delta.{quoted(self.address(table))}"

    def _save(self, writer: Any, table: str) -> None:
        writer.save(self.address(table))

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
        self.sql("DROP TABLE IF EXISTS {}", table)

    def read(self, table: str) -> DataFrame:
        return self.spark.table(self.address(table))

    def _sql_name(self, table: str) -> str:
        return self.address(table)

    def _save(self, writer: Any, table: str) -> None:
        writer.saveAsTable(self.address(table))
