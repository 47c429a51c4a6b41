"""Excel workbooks as people make them, as frames of text under the right header."""

import io
import re
from collections.abc import Collection
from datetime import datetime, time
from decimal import Decimal
from itertools import zip_longest
from typing import Any
from zipfile import BadZipFile

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from shelfcast.data.headers import HEAD_LINES, column_names, find_header
from shelfcast.errors import InputError, suggest
from shelfcast.session.arrow import from_arrow

type Cells = list[list[str]]

_MERGED_RANGE = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# In a number format, a percent sign that is quoted or escaped is only a label.
_LABEL = re.compile(r'"[^"]*"|\\.')


def read_excel(
    spark: SparkSession, content: bytes, path: str, wanted: Collection[str], sheet: str | None
) -> DataFrame:
    """The rows of the named sheet, or of the one that has most of the wanted columns."""
    from openpyxl import load_workbook

    try:
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (BadZipFile, KeyError):
        raise InputError(f"{path} is not an .xlsx workbook. Save it as .xlsx or CSV.") from None
    if sheet and sheet not in book.sheetnames:
        raise InputError(f"{path} has no sheet '{sheet}'. {suggest(sheet, book.sheetnames)}")
    tables = {
        page.title: [[_text(cell) for cell in row] for row in page.iter_rows()]
        for page in book.worksheets
        if sheet in (None, page.title)
    }
    name, header = _best_sheet(tables, wanted, path)
    _fill_merged_cells(tables[name], book[name], header)
    rows = [row for row in tables[name][header:] if any(row)]
    if not rows:
        raise InputError(f"{path} is empty.")
    columns = list(zip_longest(*rows, fillvalue=""))
    arrays = [pa.array([cell or None for cell in cells[1:]], pa.string()) for cells in columns]
    frame = from_arrow(spark, pa.table(arrays, [f"c{i}" for i in range(len(arrays))]))
    return frame.toDF(*column_names([cells[0] for cells in columns]))


def _best_sheet(tables: dict[str, Cells], wanted: Collection[str], path: str) -> tuple[str, int]:
    """Its name, and the position of its header."""
    headers = {name: find_header(rows[:HEAD_LINES], wanted) for name, rows in tables.items()}
    best, *others = sorted(headers, key=lambda name: headers[name][1], reverse=True)
    header, (matches, _) = headers[best]
    if matches and others and headers[others[0]][1][0] == matches:
        raise InputError(
            f"In {path}, sheets '{best}' and '{others[0]}' both have the columns. "
            "Put the rows on one sheet or, for the history, name one in `input.sheet`."
        )
    return best, header


def _fill_merged_cells(rows: Cells, page: Any, header: int) -> None:
    """A cell that spans several rows holds for each, but only the first has its value."""
    from openpyxl.utils import range_boundaries

    # openpyxl lists merged cells only if it loads every cell, which takes gigabytes.
    with page._get_source() as source:
        spans = _MERGED_RANGE.findall(source.read())
    for span in spans:
        left, top, _, bottom = (number - 1 for number in range_boundaries(span.decode()))
        if header < top < len(rows) and left < len(rows[top]):
            for row in filter(any, rows[top + 1 : bottom + 1]):
                row += [""] * (left + 1 - len(row))
                row[left] = rows[top][left]


def _text(cell: Any) -> str:
    """A cell as text that reads back as the same value."""
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) in (int, float) and _shows_a_percent(cell.number_format):
        return f"{Decimal(str(value)):%}"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).strip()


def _shows_a_percent(number_format: str) -> bool:
    return "%" in number_format and "%" in _LABEL.sub("", number_format)
