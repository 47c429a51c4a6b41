"""The lines and the fields of text files. Spark reads them itself, and for Sail Arrow does.

Sail's own reader stops at the first title or broken line, and knows only UTF-8.
"""

import codecs
import csv
import glob
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import fsspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyspark.sql import DataFrame, SparkSession

from shelfcast.errors import InputError
from shelfcast.session.differences import engine_path
from shelfcast.session.locations import local_path
from shelfcast.session.sail import is_sail

# The column that holds the text of a line with too many or too few fields.
BROKEN = "_broken_line"

_SPLIT_ABOVE_BYTES = 100e6
_BLOCK_BYTES = 4 * 2**20


def text_files(spark: SparkSession, location: str, encoding: str) -> "SparkFiles | ArrowFiles":
    """A file, a folder of files, or those that match a pattern."""
    if not is_sail(spark):
        return SparkFiles(spark, engine_path(spark, location), encoding)
    location = local_path(location)
    paths = []
    for match in [location] if os.path.exists(location) else sorted(glob.glob(location)):
        if os.path.isdir(match):  # Spark leaves out the same hidden files.
            paths += sorted(glob.glob(os.path.join(glob.escape(match), "[!._]*")))
        else:
            paths.append(match)
    return ArrowFiles(spark, list(filter(os.path.isfile, paths)), encoding)


def _schema(fields: list[str]) -> str:
    return ", ".join(f"{name} string" for name in [*fields, BROKEN])


@dataclass
class SparkFiles:
    spark: SparkSession
    path: str
    encoding: str

    def __post_init__(self) -> None:
        self.options = {"encoding": self.encoding, "multiLine": "true", "escape": '"'}
        self.options["columnPruning"] = "false"

    def head(self, count: int) -> str:
        """The first lines. They also settle how `rows` reads the rest."""
        reader = self.spark.read.options(**self.options, sep="\x1f", quote="", lineSep="\n")
        lines = reader.csv(self.path, schema="line string")
        head = lines.select("line", "_metadata.file_size").take(count)
        texts = [row.line or "" for row in head]
        # Only files read line by line can be split between tasks. Should such a file hold a quoted
        # line break after all, its lines are reported as broken.
        plain = self.encoding.upper() == "UTF-8" and not any(text.count('"') % 2 for text in texts)
        if plain and head and head[0].file_size > _SPLIT_ABOVE_BYTES:
            self.options["multiLine"] = "false"
        elif len(head) > 1:  # Left to itself, Spark takes the first line's ending for every line's.
            self.options["lineSep"] = "\n"
        return "\n".join(texts)

    def rows(self, separator: str, fields: list[str]) -> DataFrame:
        return self.spark.read.options(**self.options).csv(
            self.path,
            schema=_schema(fields),
            sep=separator,
            columnNameOfCorruptRecord=BROKEN,
            ignoreLeadingWhiteSpace=True,
            ignoreTrailingWhiteSpace=True,
        )


@dataclass(frozen=True)
class ArrowFiles:
    spark: SparkSession
    paths: list[str]
    encoding: str

    def head(self, count: int) -> str:
        for path in self.paths:
            try:
                with _open(path, "rt", encoding=self.encoding, errors="replace") as file:
                    lines = list(islice(filter(str.strip, file), count))
            except (OSError, EOFError, LookupError, UnicodeError) as error:
                raise InputError(f"Cannot read {path}: {error}") from None
            if lines:
                return "".join(lines)
        return ""

    def rows(self, separator: str, fields: list[str]) -> DataFrame:
        paths = self.spark.createDataFrame(pa.table({"path": self.paths}))
        return paths.mapInArrow(partial(_read, self.encoding, separator, fields), _schema(fields))


def _open(path: str, mode: str, **options: str) -> fsspec.core.OpenFile:
    return fsspec.core.OpenFile(fsspec.filesystem("file"), path, mode, "infer", **options)


def _read(
    encoding: str, separator: str, fields: list[str], paths: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in paths:
        for path in batch["path"].to_pylist():
            if os.path.getsize(path):
                yield from _read_file(path, encoding, separator, fields)


def _read_file(
    path: str, encoding: str, separator: str, fields: list[str]
) -> Iterator[pa.RecordBatch]:
    schema = pa.schema(dict.fromkeys([*fields, BROKEN], pa.string()))
    misfits: list[str] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        misfits.append(row.text)
        return "skip"

    with _open(path, "rb") as file:
        for batch in pyarrow.csv.open_csv(
            codecs.EncodedFile(file, "utf-8", encoding, errors="replace"),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=_BLOCK_BYTES, column_names=fields
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=schema),
        ):
            columns = [_unquoted(values) for values in batch.columns]
            yield pa.record_batch([*columns, pa.nulls(len(batch), pa.string())], schema)
    rows = [_misfit_row(line, separator, fields) for line in misfits]
    yield pa.RecordBatch.from_pylist(rows, schema)


def _unquoted(values: pa.Array) -> pa.Array:
    """Arrow takes a quote that follows a space for part of the value."""
    if not pc.any(pc.starts_with(values, " ")).as_py():
        return values
    return pc.replace_substring_regex(values, r'^ +"(.*)"\s*$', r"\1")


def _misfit_row(line: str, separator: str, fields: list[str]) -> dict[str, str]:
    """A title, a broken line, or one that is sound but for a space before a quote."""
    text = io.StringIO(line, newline="")
    cells = next(csv.reader(text, delimiter=separator, skipinitialspace=True), [])
    row = dict(zip(fields, cells, strict=False))
    return row if len(cells) == len(fields) else row | {BROKEN: line}
