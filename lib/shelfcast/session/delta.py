"""What Sail's Delta support lacks, `deltalake` does. On Spark each of these is one statement."""

import hashlib
import json
import re
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from shelfcast.session.differences import file_uri
from shelfcast.session.filesystem import locate
from shelfcast.session.locations import is_remote, local_path
from shelfcast.session.sail import is_sail, scratch_folder

COLUMN_MAPPING = {"delta.columnMapping.mode": "name"}
"""Lets a column's name have spaces and the like."""
# By default `deltalake` leaves up to 100 commits for every reader to go through.
_CHECKPOINTS = {"delta.checkpointInterval": "20"}


def delta_path(spark: SparkSession, location: str) -> str:
    """A table's folder. Sail misreads spaces, brackets and the like, so those go by a link."""
    if not is_sail(spark) or is_remote(location):
        return location
    folder = Path(local_path(location))
    if re.fullmatch(r"[\w/.-]+", str(folder), re.ASCII):
        return str(folder)
    link = scratch_folder() / hashlib.sha256(bytes(folder)).hexdigest()
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(folder)
    return str(link)


def delta_name(spark: SparkSession, location: str) -> str:
    """A table's folder, as SQL names it."""
    return f"delta.`{delta_path(spark, location).replace('`', '``')}`"


def delta_version(spark: SparkSession, location: str) -> int:
    if is_sail(spark):
        return _table(location).version()
    return spark.sql(f"DESCRIBE HISTORY {delta_name(spark, location)} LIMIT 1").collect()[0].version


def vacuum(spark: SparkSession, location: str) -> None:
    """Delete the files that no version of the last week needs."""
    if is_sail(spark):
        _table(location).vacuum(dry_run=False, full=True)
    else:
        spark.sql(f"VACUUM {delta_name(spark, location)}")


def column_metadata(table: DataFrame, location: str, name: str) -> dict[str, Any]:
    """Sail nests a column's metadata under a key of its own, and shows no other."""
    found = table.schema[name].metadata
    if not found and is_sail(table.sparkSession):
        found = _schema(_table(location))[name].metadata
    return found.get("SPARK::metadata::json", found)


def make_room(frame: DataFrame, location: str, new: bool, properties: dict[str, str]) -> DataFrame:
    """For Sail: create or widen a table of runs, and return the frame with just its columns.

    Sail's own `mergeSchema` drops the columns' metadata, and makes some of them NOT NULL.
    """
    from deltalake import DeltaTable, Schema

    fields = [StructField(each.name, each.dataType, True, each.metadata) for each in frame.schema]
    wanted = Schema.from_json(StructType(fields).json())
    if new:
        settings = properties | _CHECKPOINTS
        DeltaTable.create(file_uri(location), wanted, partition_by="run_id", configuration=settings)
        return frame
    table = _table(location)
    held = {field.name.casefold() for field in table.schema().fields}
    if added := [field for field in wanted.fields if field.name.casefold() not in held]:
        if properties.items() - table.metadata().configuration.items():
            table.alter.set_table_properties(properties)
        table.alter.add_columns(added)
    given = {name.casefold(): F.col(f"`{name.replace('`', '``')}`") for name in frame.columns}
    columns = [
        given.get(field.name.casefold(), F.lit(None).cast(field.dataType)).alias(field.name)
        for field in _schema(table)
    ]
    return frame.select(columns)


def append_as_zstd(frame: DataFrame, location: str, run_id: str) -> bool:
    """Sail writes a run's data files, and `deltalake` commits them to the table.

    Sail's own Delta writer knows only Snappy, whose files are about a third larger.
    Returns False, with nothing written, unless the table takes the columns just as they are.
    """
    from deltalake.transaction import AddAction

    table = _table(location)
    is_mapped = COLUMN_MAPPING.keys() & table.metadata().configuration.keys()
    if is_mapped or _schema(table).simpleString() != frame.schema.simpleString():
        return False
    plain_id = re.sub(r"[^\w.-]", "_", run_id)
    folder = f"run_id={plain_id}/{uuid.uuid4().hex}"
    writer = frame.drop("run_id").write.options(compression="zstd(3)", skipArrowMetadata=True)
    writer.parquet(f"{delta_path(frame.sparkSession, location)}/{folder}")
    files, path = locate(f"{location}/{folder}")
    now = int(1000 * time.time())
    added = [
        AddAction(f"{folder}/{Path(name).name}", file["size"], {"run_id": run_id}, now, True, "{}")
        for name, file in files.find(path, detail=True).items()
    ]
    if added:
        table.create_write_transaction(added, "append", table.schema(), partition_by="run_id")
    return True


def _schema(table: Any) -> StructType:
    return StructType.fromJson(json.loads(table.schema().to_json()))


def _table(location: str) -> Any:
    from deltalake import DeltaTable

    return DeltaTable(file_uri(location))
