"""Working out how numbers are written, from the shapes of the values.

A shape is a value with each digit turned to 9, but for a leading zero: `1.234,50` is `9.999,99`.
A column of any size has few shapes, so Spark counts them and this module decides.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shelfcast.errors import InputError, count

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")
FLAGS = dict.fromkeys(["true", "t", "yes", "y"], 1) | dict.fromkeys(["false", "f", "no", "n"], 0)
CURRENCIES = "$€£¥₹"
SPACES = " \u00a0\u202f'’"


class Shape(NamedTuple):
    shape: str
    rows: int
    example: str


def _pattern(mark: str) -> re.Pattern[str]:
    point, thousands = re.escape(mark), f"[{',' if mark == '.' else '.'}{SPACES}]"
    whole = rf"(?:\d+|9{{1,3}}(?:{thousands}99)*(?:{thousands}999)+)"
    digits = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?"
    amount = rf"(?:[{CURRENCIES}]\s?)?[-+−]?{digits}(?:\s?[{CURRENCIES}%])?"
    return re.compile(rf"{amount}|[-−][{CURRENCIES}]{digits}|\({amount}\)|{digits}-")


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}


def marks(shape: str) -> set[str]:
    """The decimal marks under which a shape is a number."""
    return {mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(shape)}


def looks_numeric(shapes: Sequence[Shape]) -> bool:
    """Whether a column that may hold anything holds numbers or flags, give or take a typo."""
    filled = [shape for shape in shapes if shape.shape not in BLANKS]
    if any(re.fullmatch(r"09+", shape.shape) for shape in filled):
        return False
    digits = {shape.shape for shape in filled if marks(shape.shape)}
    if digits == {"0"} and any(shape.shape not in ("0", *FLAGS) for shape in filled):
        return False  # Codes, with 0 for none.
    numeric = sum(shape.rows for shape in filled if marks(shape.shape) or shape.shape in FLAGS)
    return numeric >= 0.95 * sum(shape.rows for shape in filled)


def decimal_marks(
    columns: Mapping[str, Sequence[Shape]], given: str | None, separator: str
) -> dict[str, str]:
    """Each column's decimal mark, from its own values or else from those of the other columns."""
    own = {name: _evidence(shapes) for name, shapes in columns.items()}
    shown = {mark for mark in own.values() if mark}
    shared = shown.pop() if len(shown) == 1 else None
    return {
        name: given or own[name] or shared or _without_evidence(name, shapes, separator)
        for name, shapes in columns.items()
    }


def _evidence(shapes: Sequence[Shape]) -> str | None:
    rows = {mark: sum(s.rows for s in shapes if marks(s.shape) == {mark}) for mark in ".,"}
    return max(rows, key=rows.__getitem__) if any(rows.values()) else None


def _without_evidence(column: str, shapes: Sequence[Shape], separator: str) -> str:
    # Where commas separate the fields, a point is a decimal point.
    doubtful = "," if separator == "," else ".,"
    for shape in shapes:
        if marks(shape.shape) and any(mark in shape.shape for mark in doubtful):
            raise InputError(
                f"In column '{column}', '{shape.example}' could have decimals or thousands, and no "
                "other value settles it. Set `input.decimal` to '.' or ','."
            )
    return "."


def refuse_unreadable(column: str, shapes: Sequence[Shape], mark: str, flags: bool) -> None:
    words = [*BLANKS, *(FLAGS if flags else ())]
    if bad := [s for s in shapes if s.shape not in words and mark not in marks(s.shape)]:
        examples = ", ".join(f"'{shape.example}'" for shape in bad[:3])
        raise InputError(
            f"Column '{column}' has {count(sum(shape.rows for shape in bad), 'value')} that cannot "
            f"be read as a number{' or a flag' if flags else ''}, such as {examples}. "
            "Write 0 for none, and leave what is unknown blank."
        )
