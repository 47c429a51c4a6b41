"""Workbooks. Typed cells read the same in every locale, and text in them is never run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from shelfcast.errors import InputError

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TITLE = 1_048_576, 16_384, 31
_WIDEST = 90


@dataclass(frozen=True)
class Sheet:
    title: str
    rows: pd.DataFrame
    heading: str = ""
    """A line above the table."""
    frozen: int = 0
    """How many columns stay in view."""
    formats: Sequence[str] = ()
    """For each row, that of its fractional numbers. By default they are shown in full."""


def write_workbook(sheets: Sequence[Sheet], path: Path) -> None:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    for sheet in sheets:
        rows, columns = sheet.rows.shape
        if rows >= _MOST_ROWS - 1 or columns > _MOST_COLUMNS:
            raise InputError(
                f"{rows:,} rows of {columns:,} columns are too many for Excel. Try a CSV."
            )
        title = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", sheet.title)[: _LONGEST_TITLE - 2]
        _fill(book.create_sheet(title), sheet)
    book.save(path)


def _fill(page: Any, sheet: Sheet) -> None:
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter

    frame, top = sheet.rows, 1 + bool(sheet.heading)
    for position, width in enumerate(_widths(sheet), 1):
        page.column_dimensions[get_column_letter(position)].width = width
    page.freeze_panes = f"{get_column_letter(sheet.frozen + 1)}{top + 1}"
    page.auto_filter.ref = f"A{top}:{get_column_letter(frame.shape[1])}{top + len(frame)}"
    if sheet.heading:
        page.append([_cell(page, sheet.heading)])
    headers = [_cell(page, str(name)) for name in frame.columns]
    for header, kind in zip(headers, frame.dtypes, strict=True):
        header.font = Font(name="Calibri", size=11, bold=True)
        header.fill = PatternFill("solid", fgColor="DDE6EF")
        if kind.kind in "fi":  # The indent leaves room for the filter's button.
            header.alignment = Alignment(horizontal="right", indent=2)
    page.append(headers)
    for number, row in enumerate(frame.itertuples(index=False)):
        style = sheet.formats[number] if len(sheet.formats) else None
        page.append([_cell(page, value, style) for value in row])


def _widths(sheet: Sheet) -> list[int]:
    widths = []
    for name, values in sheet.rows.head(1000).items():
        if values.dtype.kind == "f":
            longest = len(f"{values.abs().max():,.2f}")
        else:
            longest = max(map(len, map(str, values)), default=0)
        widths.append(min(max(longest + 2, len(str(name)) + 5), _WIDEST))
    return widths


def _cell(page: Any, value: Any, style: str | None = None) -> Any:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if isinstance(value, str) or getattr(value, "tzinfo", None):
        text = WriteOnlyCell(page, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        text.data_type = "s"
        return text
    if pd.isna(value):
        return None
    if not (style and isinstance(value, float)):
        return value
    number = WriteOnlyCell(page, value)
    number.number_format = style
    return number
