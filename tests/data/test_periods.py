import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelfcast import InputError
from shelfcast.data.periods import infer, stray, whole_range

OFFSETS = {
    "h": "hour", "6h": "6-hour period", "D": "day", "B": "business_day", "W-MON": "week",
    "W-FRI": "week", "W-SUN": "week", "2W-TUE": "14-day period", "MS": "month", "ME": "month",
    "QS": "quarter", "QE": "quarter", "QS-FEB": "quarter", "YS": "year", "YE-JUN": "year",
}  # fmt: skip


def stamps(values):
    return pd.DatetimeIndex(values).to_numpy("M8[s]")


@given(
    st.sampled_from(list(OFFSETS)),
    st.dates(pd.Timestamp("1950-01-01").date(), pd.Timestamp("2090-01-01").date()),
    st.integers(20, 60),
    st.sets(st.integers(12, 18), max_size=2),
)
def test_periods_continue_as_pandas_does(offset, start, length, missing):
    expected = stamps(pd.date_range(start, periods=length + 30, freq=offset))
    periods = infer(np.delete(expected[:length], list(missing)))
    index = periods.index(expected)
    assert periods.name == OFFSETS[offset]
    assert (np.diff(index) == 1).all()
    assert (periods.labels(index) == expected).all()


@given(
    st.sampled_from(
        [("day", "D"), ("week", "W-SUN"), ("month", "M"), ("quarter", "Q"), ("year", "Y")]
    ),
    st.lists(st.integers(0, 10**8), min_size=30, max_size=60, unique=True),
)
def test_finer_rows_fall_in_the_period_that_pandas_gives(frequency, seconds):
    times = pd.Timestamp("2019-06-01") + pd.to_timedelta([0, 1, *seconds], "s")
    periods = infer(stamps(times), frequency[0])
    expected = stamps(times.to_period(frequency[1]).start_time)
    assert (periods.labels(periods.index(stamps(times))) == expected).all()


def test_months_dated_the_30th_survive_february():
    periods = infer(stamps(["2023-10-30", "2023-11-30", "2023-12-30"]))
    following = periods.labels(periods.index(stamps(["2023-12-30"])) + np.arange(1, 4))
    assert (following == stamps(["2024-01-30", "2024-02-29", "2024-03-30"])).all()


def test_mixed_weekdays_name_both():
    weeks = [pd.date_range("2024-01-01", periods=9, freq=day) for day in ("W-MON", "W-FRI")]
    with pytest.raises(InputError, match="Monday 2024-01-01 and Friday 2024-01-05"):
        infer(stamps(weeks[0].union(weeks[1])))


@pytest.mark.parametrize(
    ("times", "named", "message"),
    [
        (["2024-01-01 09:13", "2024-01-01 10:47", "2024-01-02 08:00"], None, "transactions"),
        (pd.date_range("2024-01-01", periods=9, freq="W"), "day", "rows are a week apart"),
        (pd.date_range("2024-01-01", periods=9), "business_day", "Saturday 2024-01-06"),
        (["2024-01-01"], None, "Name the `frequency`"),
    ],
)
def test_doubtful_frequencies_are_refused(times, named, message):
    with pytest.raises(InputError, match=message):
        infer(stamps(times), named)


@pytest.mark.parametrize(
    ("times", "named", "first", "last"),
    [
        (pd.date_range("2024-01-03", "2024-02-07"), "week", "2024-01-08", "2024-01-29"),
        (pd.date_range("2024-01-01", "2024-02-09", freq="B"), "week", "2024-01-01", "2024-02-05"),
        (
            pd.date_range("2024-01-01", "2024-06-24", freq="W-MON"),
            "month",
            "2024-01-01",
            "2024-06-01",
        ),
        (pd.date_range("2023-01-01", "2024-02-29"), "month", "2023-01-01", "2024-02-01"),
        (
            pd.date_range("2023-01-01", "2024-05-01", freq="MS"),
            "quarter",
            "2023-01-01",
            "2024-01-01",
        ),
        (
            pd.date_range("2024-01-01", "2024-01-09 11:00", freq="h"),
            "day",
            "2024-01-01",
            "2024-01-08",
        ),
    ],
)
def test_part_periods_are_left_out(times, named, first, last):
    periods = infer(stamps(times), named)
    found = whole_range(periods, stamps(times), np.ones(len(times)))
    assert (periods.labels(np.array(found)) == stamps([first, last])).all()


@pytest.mark.parametrize("typo", ["1900-01-01", "2205-03-01", "2042-01-05"])
def test_a_mistyped_date_is_found(typo):
    times = np.append(stamps(pd.date_range("2022-01-01", periods=700)), np.datetime64(typo, "s"))
    assert stray(times, np.r_[np.full(700, 10), 1]) == 700


def test_a_long_closure_is_no_typo():
    times = pd.date_range("2019-01-01", "2020-03-01").union(
        pd.date_range("2021-09-01", "2022-06-01")
    )
    assert stray(stamps(times), np.ones(len(times))) is None
