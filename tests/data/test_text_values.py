import re
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfcast import InputError
from shelfcast.data.dates import read_dates
from shelfcast.data.numbers import Shape, decimal_marks, refuse_unreadable

DAYS = st.dates(date(1980, 1, 1), date(2060, 1, 1))
FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%y"]
FORMATS += ["%Y%m%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%A, %d %B %Y", "%G-W%V-%u"]


def read(*texts, date_format=None):
    return list(read_dates(dict.fromkeys(texts, 1), "day", date_format).values())


@given(DAYS, st.sampled_from(FORMATS))
def test_a_month_of_days_reads_back(start, form):
    days = [start + timedelta(i) for i in range(32)]
    assert read(*(f"{day:{form}}" for day in days)) == days


@given(st.lists(DAYS, min_size=1, max_size=4, unique=True), st.sampled_from(FORMATS))
def test_a_few_days_read_back_or_are_refused(days, form):
    try:
        assert read(*(f"{day:{form}}" for day in days)) == days
    except InputError as error:
        assert "date_format" in str(error)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-W05", date(2024, 1, 29)),
        ("2020W53", date(2020, 12, 28)),
        ("202452", date(2024, 12, 23)),
        ("2024-02", date(2024, 2, 1)),
        ("202402", date(2024, 2, 1)),
        ("02/2024", date(2024, 2, 1)),
        ("Feb 2024", date(2024, 2, 1)),
        ("2024 Q3", date(2024, 7, 1)),
        ("Q3-2024", date(2024, 7, 1)),
        ("3rd Sept 2024", date(2024, 9, 3)),
        ("2024", 2024),
        ("d_17", 17),
    ],
)
def test_other_ways_to_name_a_period(text, expected):
    assert read(text) == [expected]


def test_day_and_month_that_cannot_be_told_apart_ask_for_the_format():
    with pytest.raises(InputError, match=re.escape("'%d/%m/%Y' or '%m/%d/%Y'")):
        read("01/01/2024", "01/02/2024")
    assert read("01/02/2024", date_format="%d/%m/%Y %H:%M") == [date(2024, 2, 1)]


def test_an_unreadable_date_is_reported_with_its_count():
    with pytest.raises(InputError, match=r"Column 'day' has 3 values .* such as '2024-02-30'"):
        read_dates({"2024-02-28": 9, "2024-02-30": 3}, "day")


def shapes(*texts):
    return [
        Shape(
            text[0] + re.sub(r"\d", "9", text[1:]) if text[0] == "0" else re.sub(r"\d", "9", text),
            1,
            text,
        )
        for text in texts
    ]


@pytest.mark.parametrize(
    ("texts", "separator", "mark"),
    [
        (["1,234", "2.5"], ";", "."),
        (["1.234", "2,5"], ";", ","),
        (["1,234,567", "1,234"], ",", "."),
        (["0,125", "1,234"], ";", ","),
        (["1.234"], ",", "."),
        (["12", "7"], ";", "."),
    ],
)
def test_the_whole_column_decides_the_decimal_mark(texts, separator, mark):
    assert decimal_marks({"units": shapes(*texts)}, None, separator) == {"units": mark}


def test_another_column_or_the_config_can_settle_it():
    doubtful = {"units": shapes("1,234", "17")}
    with pytest.raises(InputError, match="'1,234' could have decimals or thousands"):
        decimal_marks(doubtful, None, ";")
    assert decimal_marks(doubtful | {"price": shapes("2,50")}, None, ";")["units"] == ","
    assert decimal_marks(doubtful, ".", ";")["units"] == "."


@pytest.mark.parametrize("text", ["12 pcs", "1,5", "1.2.3", "inf", "1-2"])
def test_an_unreadable_number_is_reported(text):
    with pytest.raises(InputError, match=f"'units' has 1 value .* '{re.escape(text)}'"):
        refuse_unreadable("units", shapes("2.5", "n/a", text), ".", flags=False)
