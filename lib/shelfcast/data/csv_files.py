"""CSV files as people save them, as frames of text under the right header."""

import csv
import io
import operator
import re
from collections.abc import Collection, Sequence
from functools import reduce
from itertools import zip_longest

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from shelfcast.data.delimited import BROKEN, text_files
from shelfcast.data.frames import any_of, null_if
from shelfcast.data.headers import HEAD_LINES, Rows, column_names, find_header
from shelfcast.errors import InputError

_SEPARATORS = ",;\t|"


def sniff(lines: Sequence[str], wanted: Collection[str]) -> tuple[str, Rows]:
    """The separator, and the rows down to and including the header."""
    text = "\n".join(lines).lstrip("\ufeff")
    readings = []
    for separator in _SEPARATORS:
        try:
            rows = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
        except csv.Error:
            continue
        header, score = find_header(rows, wanted)
        readings.append((score, separator, rows[: header + 1]))
    _, separator, top = max(readings, key=lambda reading: reading[0], default=(0, ",", []))
    return separator, top


def read_csv(
    spark: SparkSession, path: str, wanted: Collection[str], encoding: str
) -> tuple[DataFrame, str]:
    """The rows below the header, and the separator."""
    files = text_files(spark, path, encoding)
    lines = re.split(r"\r\n?|\n", files.head(HEAD_LINES))[:HEAD_LINES]
    if any("\ufffd" in line or "\x00" in line for line in lines):
        raise wrong_encoding(path, encoding)
    separator, top = sniff(lines, wanted)
    if not top or not any(top[-1]):
        raise InputError(f"{path} is empty.")
    fields = [f"c{i}" for i in range(len(top[-1]))]
    trimmed = [null_if(F.btrim(name, F.lit(" \t\r\n")), "").alias(name) for name in fields]
    body = files.rows(separator, fields).where(~_is_one_of(fields, [*top, []]))
    body = body.select(*trimmed, BROKEN)
    return body.toDF(*column_names(top[-1]), BROKEN), separator


def wrong_encoding(path: str, encoding: str) -> InputError:
    return InputError(
        f"{path} is not {encoding} text. Set `input.encoding`, or --encoding for `init`: Excel on "
        "Windows saves windows-1252, or UTF-16. Or save the file as UTF-8."
    )


def _is_one_of(fields: list[str], rows: Rows) -> Column:
    """Spark cannot skip lines, so titles, headers and empty rows are known by their content."""
    fields = fields[:50]

    def matches(row: Sequence[str]) -> Column:
        cells = zip_longest(fields, (cell.strip() for cell in row[: len(fields)]), fillvalue="")
        texts = ((F.btrim(F.coalesce(name, F.lit("")), F.lit('\ufeff" ')), c) for name, c in cells)
        return reduce(operator.and_, (text == cell.strip('" ') for text, cell in texts))

    return any_of(matches(row) for row in rows)
