"""The lines and the fields of text files. Spark reads them where it can, or else Arrow does.

Sail's own reader stops at the first title or broken line, and knows only UTF-8. Spark knows a few
encodings, unless it has a setting that serverless Spark does not allow.
"""

import codecs
import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from fsspec.compression import compr
from fsspec.utils import infer_compression
from pyspark.sql import DataFrame, SparkSession

from shelfcast.errors import InputError
from shelfcast.session.arrow import from_arrow
from shelfcast.session.differences import engine_path
from shelfcast.session.filesystem import client_files, open_on_client
from shelfcast.session.sail import is_sail

# The column that holds the text of a line with too many or too few fields.
BROKEN = "_broken_line"

_KNOWN_TO_SPARK = ("UTF-8", "UTF-16", "ISO-8859-1")
_SPLIT_ABOVE_BYTES = 100e6
_FILES_TRIED = 5
_BLOCK_BYTES = 4 * 2**20


def text_files(spark: SparkSession, location: str, encoding: str) -> "SparkFiles | ArrowFiles":
    """A file, a folder of files, or those that match a pattern."""
    if is_sail(spark):
        paths = pa.table({"path": pa.array(client_files(location), pa.string())})
        return ArrowFiles(from_arrow(spark, paths), encoding)
    path = engine_path(spark, location)
    if encoding.upper() in _KNOWN_TO_SPARK:
        return SparkFiles(spark, path, encoding)
    return ArrowFiles(
        spark.read.format("binaryFile").load(path).select("path", "content"), encoding
    )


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
    files: DataFrame
    """A row for each, with its `path`, and its `content` if Python cannot reach that."""
    encoding: str

    def head(self, count: int) -> str:
        for row in self.files.take(_FILES_TRIED):
            try:
                with _open(row.asDict()) as file:
                    text = io.TextIOWrapper(file, self.encoding, errors="replace")
                    lines = list(islice(filter(str.strip, text), count))
            except (OSError, EOFError, LookupError, UnicodeError) as error:
                raise InputError(f"Cannot read {row.path}: {error}") from None
            if lines:
                return "".join(lines)
        return ""

    def rows(self, separator: str, fields: list[str]) -> DataFrame:
        read = partial(_read, self.encoding, separator, fields)
        return self.files.mapInArrow(read, _schema(fields))


@contextmanager
def _open(file: Mapping[str, Any]) -> Iterator[IO[bytes]]:
    """Its bytes, unpacked if its name says that they are compressed."""
    path = file["path"]
    unpack = compr[infer_compression(path)]
    with io.BytesIO(file["content"]) if "content" in file else open_on_client(path) as raw:
        yield unpack(raw, mode="r")


def _read(
    encoding: str, separator: str, fields: list[str], files: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in files:
        for file in batch.to_pylist():
            yield from _read_file(file, encoding, separator, fields)


def _read_file(
    source: Mapping[str, Any], encoding: str, separator: str, fields: list[str]
) -> Iterator[pa.RecordBatch]:
    schema = pa.schema(dict.fromkeys([*fields, BROKEN], pa.string()))
    misfits: list[str] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        misfits.append(row.text)
        return "skip"

    with _open(source) as file:
        if not file.read(1):  # Arrow refuses an empty file.
            return
        file.seek(0)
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
