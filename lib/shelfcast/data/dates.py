"""Working out how a column of dates is written. The whole column decides."""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from functools import partial

from shelfcast.errors import InputError, count

# The time of day and offset that may follow a date. Spark and Sail must read it too.
TIME_OF_DAY = (
    r"(?i)(?:T|,?\s+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*([AP]M)?"
    r"\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$"
)

_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august"]
_MONTHS += ["september", "october", "november", "december"]

Reader = Callable[[str], date]


class Ambiguous(InputError):
    """Two formats fit every value, and disagree."""

    formats: list[str]


def read_dates(
    rows_by_text: Mapping[str, int], column: str, date_format: str | None = None
) -> dict[str, date] | dict[str, int]:
    """Each distinct text as a date, or as a period number if the column holds those."""
    texts = list(rows_by_text)
    if date_format:
        day_only = re.sub(r"[ T,]*%[HI].*", "", date_format)
        readers: dict[str, Reader] = {
            day_only: lambda text: datetime.strptime(text, day_only).date()
        }
    elif (numbers := _period_numbers(texts)) is not None:
        return numbers
    else:
        readers = _READERS
    readings = {name: _attempt(reader, texts) for name, reader in readers.items()}
    whole = {name: dates for name, dates in readings.items() if len(dates) == len(texts)}
    if not whole:
        _refuse_other_weeks(texts, readings.get("week", {}), column)
        best = max([*readings.values(), _attempt(int, texts)], key=len)
        bad = [text for text in texts if text not in best] or texts
        raise InputError(
            f"Column '{column}' has {count(sum(rows_by_text[text] for text in bad), 'value')} "
            f"that cannot be read as a date, such as '{bad[0]}'. "
            "Correct them, or give `input.date_format`."
        )
    return _only_reading(whole, column)


def _refuse_other_weeks(texts: list[str], as_weeks: Mapping[str, date], column: str) -> None:
    """Weeks that are counted from 1 January end each year in a short one, or begin it with one."""
    others = sorted(text for text in texts if text not in as_weeks)
    if as_weeks and all(re.fullmatch(r"\d{4}\W?W?(53|54|00)", text) for text in others):
        raise InputError(
            f"Column '{column}' holds week codes, but '{others[0]}' is no ISO week: that year has "
            f"no week {int(others[0][-2:])}. Weeks that are counted otherwise differ in length, "
            "or in their dates. Give each week's first day, or the daily rows."
        )


def read_dates_like(
    others: Mapping[str, int], rows_by_text: Mapping[str, int], column: str, date_format: str | None
) -> dict[str, date] | dict[str, int]:
    """Where the texts alone leave a doubt, `others` with the same marks between parts settle it."""
    is_iso = all(re.fullmatch(r"\d{4}-\d\d-\d\d", text) for text in rows_by_text)
    if is_iso and not (date_format or "%Y").startswith("%Y"):  # The format is for another table.
        date_format = None
    try:
        return read_dates(rows_by_text, column, date_format)
    except Ambiguous:
        marks = {re.sub(r"\d", "", text) for text in rows_by_text}
        alike = {text: rows for text, rows in others.items() if re.sub(r"\d", "", text) in marks}
        return read_dates({**rows_by_text, **alike}, column)


def _attempt(reader: Callable[[str], date | int], texts: list[str]) -> dict:
    read = {}
    for text in texts:
        try:
            read[text] = reader(text)
        except (ValueError, OverflowError):
            continue
    return read


def _period_numbers(texts: list[str]) -> dict[str, int] | None:
    """Whole numbers, perhaps behind one prefix as in `d_1`, unless they spell dates."""
    matches = [re.fullmatch(r"([A-Za-z_ ]*)(-?\d{1,15})(?:\.0+)?", text) for text in texts]
    found = [match for match in matches if match]
    prefixes = {match[1] for match in found}
    if len(found) < len(texts) or len(prefixes) > 1:
        return None
    if _attempt(_month, texts):
        return None
    if all(re.fullmatch(r"(19|2\d)\d\d\d\d(\d\d)?", text) for text in texts):
        return None
    return {match.string: int(match[2]) for match in found}


def _only_reading(readings: dict[str, dict[str, date]], column: str) -> dict[str, date]:
    if "%Y%m" in readings:  # Twelve numbered weeks and never a thirteenth are months.
        return readings["%Y%m"]
    (name, dates), *others = readings.items()
    for other_name, other in others:
        if text := next((text for text in dates if dates[text] != other[text]), None):
            mark = "".join(re.findall(r"\W", text)[:1])
            formats = [form.replace("/", mark) for form in (name, other_name)]
            if not re.search(r"\d{4}", text):
                formats = [form.replace("%Y", "%y") for form in formats]
            doubt = Ambiguous(
                f"In column '{column}', '{text}' could be {dates[text]} or {other[text]}, and no "
                f"other value settles it. Set `input.date_format` to '{formats[0]}' or "
                f"'{formats[1]}'."
            )
            doubt.formats = formats
            raise doubt
    return dates


def _parts(text: str) -> list[str]:
    plain = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", _WEEKDAY.sub("", text.lower()))
    return re.findall(r"\d+|[^\W\d]+", plain)


def _year(text: str) -> int:
    if len(text) not in (2, 4):
        raise ValueError(text)
    return int(text) if len(text) == 4 else datetime.strptime(text, "%y").year


def _month_name(text: str) -> int:
    (month,) = (i for i, name in enumerate(_MONTHS, 1) if len(text) > 2 and name.startswith(text))
    return month


def _with_day(text: str, day_first: bool) -> date:
    """Three parts. A leading four-digit year or a month's name leaves no doubt about the order."""
    first, second, third = _parts(text)
    if len(first) == 4 and first.isdigit():
        return date(
            int(first), int(second) if second.isdigit() else _month_name(second), int(third)
        )
    if second.isalpha():
        return date(_year(third), _month_name(second), int(first))
    if first.isalpha():
        return date(_year(third), _month_name(first), int(second))
    day, month = (first, second) if day_first else (second, first)
    return date(_year(third), int(month), int(day))


def _short_year_first(text: str) -> date:
    return datetime.strptime(text, "%y-%m-%d").date()


def _month(text: str) -> date:
    first, second = (part for part in _parts(text) if part != "m")
    if first.isalpha():
        return date(_year(second), _month_name(first), 1)
    year, month = (first, second) if len(first) == 4 else (second, first)
    if len(year) != 4:
        raise ValueError(text)
    return date(int(year), int(month) if month.isdigit() else _month_name(month), 1)


def _groups(pattern: str, text: str) -> list[int]:
    if not (match := re.fullmatch(pattern, text, re.IGNORECASE)):
        raise ValueError(text)
    return [int(group) for group in match.groups() if group]


def _quarter(text: str) -> date:
    quarter, year = sorted(_groups(r"(\d{4})\W?Q([1-4])|Q([1-4])\W?(\d{4})", text))
    return date(year, 3 * quarter - 2, 1)


def _iso_week(text: str) -> date:
    year, week, *weekday = _groups(r"(\d{4})(?:\W?W|-?(?=\d\d$))(\d\d?)(?:-([1-7]))?", text)
    return date.fromisocalendar(year, week, weekday[0] if weekday else 1)


def _compact_day(text: str) -> date:
    year, month, day = _groups(r"(\d{4})(\d\d)(\d\d)", text)
    return date(year, month, day)


def _any_month(text: str) -> date:
    return _month(f"{text[:4]}-{text[4:]}" if re.fullmatch(r"\d{6}", text) else text)


_READERS: dict[str, Reader] = {
    "%d/%m/%Y": partial(_with_day, day_first=True),
    "%m/%d/%Y": partial(_with_day, day_first=False),
    "%y/%m/%d": _short_year_first,
    "%Y%m%d": _compact_day,
    "%Y%m": _any_month,
    "week": _iso_week,
    "quarter": _quarter,
}
