"""Each rule on a slip of its kind, and on real demand that looks like one."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import ordered, sales

SALES = sales(stores=4, items=5)
LAST_DAY = SALES["date"].max()
ONE = (SALES["store"] == "s0") & (SALES["item"] == "i0")
LAST_WEEK = SALES["date"] > LAST_DAY - timedelta(7)


def changed(rows, value):
    return SALES.assign(units=SALES["units"].mask(rows, value))


def on(*days_back):
    return SALES["date"].isin([LAST_DAY - timedelta(days) for days in days_back])


def till_lines(seed=0):
    """Most lines are for one unit, so many are identical."""
    random = np.random.default_rng(seed)
    lines = SALES.loc[SALES.index.repeat(random.poisson(2, len(SALES)))]
    return lines.assign(units=random.choice([1, 1, 1, 1, 2, 3], len(lines)))


@pytest.mark.parametrize(
    "again",
    [SALES, pd.concat([SALES, SALES]), SALES[LAST_WEEK], SALES[SALES["store"] == "s1"], SALES[:1]],
    ids=["file", "file twice more", "week", "store", "row"],
)
def test_rows_sent_again_count_once(seen, again):
    found = seen(pd.concat([SALES, again]))
    assert found.verdicts == {("sent_again", "counted once")}
    assert_array_equal(found.past["units"], SALES["units"])


def test_till_lines_that_repeat_by_nature_all_count(seen):
    for lines in (till_lines(), till_lines().assign(units=1)):
        found = seen(lines)
        assert not found.verdicts and found.past["units"].sum() == lines["units"].sum()


@pytest.mark.parametrize("again", [LAST_WEEK, SALES["store"] == "s1", SALES["units"] >= 0])
def test_till_lines_sent_again_stop_the_run(seen, again):
    lines = till_lines()
    twice = pd.concat([lines, lines[again[lines.index].to_numpy()]])
    assert "sent twice" in seen(twice).faults


def test_a_week_sent_again_with_corrections_stops_the_run(seen):
    revised = SALES[LAST_WEEK].assign(units=lambda f: f["units"] + f.index % 2)
    found = seen(pd.concat([SALES, revised]))
    assert found.verdicts == {("sent_again", "stopped")}
    assert set(found.findings["date"]) == {LAST_DAY - timedelta(6)}


@pytest.mark.core
@pytest.mark.parametrize(
    ("rows", "value"),
    [
        (ONE & on(20), 4006381333931),
        (ONE & on(0), 9999),
        (ONE & on(1, 30, 50), 999),
        (ONE & on(3), -99999),
        (ONE & on(1, 2, 3), SALES["units"] * 1000),
        ((SALES["store"] == "s2") & on(9), SALES["units"] * 1000),
    ],
    ids=["barcode", "at the origin", "placeholders", "negative", "grams", "a store in grams"],
)
def test_absurd_quantities_are_unknown_and_listed(seen, rows, value):
    history = changed(rows, value)
    found = seen(history)
    assert found.verdicts == {("absurd_quantity", "set aside")}
    listed = ordered(found.findings)[["store", "item", "date", "value"]]
    assert listed.to_numpy().tolist() == history[rows].to_numpy().tolist()
    assert_array_equal(found.past["units"], SALES["units"].mask(rows))


@pytest.mark.parametrize(
    "rows",
    [ONE & on(5, 33, 61), (SALES["item"] == "i0") & on(9), on(0, 1, 2), ONE & on(11)],
    ids=["it recurs", "in every store", "panic buying", "promoted"],
)
@pytest.mark.sail
def test_real_peaks_stay(seen, rows):
    history = changed(rows, SALES["units"] * 30).assign(promo=ONE & on(11, 40))
    found = seen(history, known=["promo"])
    assert not found.verdicts
    assert_array_equal(found.past["units"], history["units"])


@pytest.mark.sail
def test_growth_and_launches_pass(seen):
    days = np.arange(len(SALES)) % 84
    history = SALES.assign(units=np.rint(SALES["units"] * np.where(ONE, 1.12**days, 1)))
    launch = pd.DataFrame({"store": "s0", "item": "new", "date": SALES["date"][81:84]})
    assert not seen(pd.concat([history, launch.assign(units=[1, 2, 400])])).verdicts


@pytest.mark.sail
def test_a_user_can_confirm_a_value(seen):
    history = changed(ONE & on(4, 20), 9999)
    found = seen(history, confirmed=[{"item": "i0", "date": LAST_DAY - timedelta(4)}])
    assert ordered(found.findings)["action"].tolist() == ["set aside", "confirmed"]
    assert (found.past["units"] == 9999).sum() == 1


@pytest.mark.sail
def test_a_whole_last_day_in_another_unit_stops_the_run(seen):
    assert "A quantity is absurd" in seen(changed(on(0), SALES["units"] * 1000)).faults


@pytest.mark.parametrize("days", [[30], [45, 290]])
def test_rows_dated_ahead_are_left_out(seen, days):
    ahead = SALES[ONE][: len(days)].assign(date=[LAST_DAY + timedelta(each) for each in days])
    found = seen(pd.concat([SALES, ahead]))
    assert found.verdicts == {("date_ahead", "left out")}
    assert sorted(found.findings["date"]) == ahead["date"].tolist()
    assert found.past["date"].max() == LAST_DAY


def summed(by, **names):
    return SALES.groupby([*by, "date"], as_index=False)["units"].sum().assign(**names)


SMALL = SALES["item"] < "i2"
SUBTOTALS = (
    SALES.assign(item=np.where(SMALL, "Summe klein", "Summe groß"))
    .groupby(["store", "item", "date"], as_index=False)
    .sum()
)


@pytest.mark.parametrize(
    "totals",
    [
        [summed(["store"], item="Σύνολο")],
        [summed(["item"], store="999")],
        [summed([], store="*", item="*")],
        [summed(["store"], item="Alle"), summed([], store="Alle Filialen", item="-")],
        [SUBTOTALS, summed(["store"], item="Gesamt")],
        [summed(["store"], item="TOTAL").query("date == @LAST_DAY")],
    ],
    ids=["by store", "by item", "of all", "both", "subtotals", "in the last load"],
)
def test_total_rows_are_left_out(seen, totals):
    found = seen(pd.concat([SALES, *totals]))
    assert found.verdicts == {("total_row", "left out")}
    assert_array_equal(found.past["units"], SALES["units"])


def test_neither_a_name_nor_an_accident_makes_a_total(seen):
    assert not seen(SALES.replace({"i4": "Total Greek Yoghurt"})).verdicts
    steady = sales(items=3).assign(units=lambda f: 10 * (1 + f["item"].str[1].astype(int)))
    assert not seen(steady).verdicts


@pytest.mark.sail
def test_an_item_that_matches_the_others_sum_on_the_last_day_is_no_total(seen):
    history = sales(1, 5).replace({"i4": "Colgate Total"})
    last = history[history["date"] == history["date"].max()]
    history.loc[last.index[-1], "units"] = last["units"][:-1].sum()
    history.loc[last.index[-1] - 30, "units"] = 0
    assert not seen(history).verdicts


@pytest.mark.parametrize("spelling", ["café nord", "Café  Nord\u00a0", "Cafe\u0301Nord"])
def test_a_respelt_key_is_one_series_under_its_latest_usual_spelling(seen, spelling):
    history = SALES.replace({"s0": "Café Nord"})
    lately = (SALES["store"] == "s0") & (SALES["date"] > LAST_DAY - timedelta(20))
    found = seen(history.assign(store=history["store"].mask(lately, spelling)))
    assert found.findings[["store", "rule"]].to_numpy().tolist() == [["Café Nord", "respelt"]]
    assert_array_equal(found.past[found.past["store"] == spelling]["units"], SALES["units"][:420])


def test_codes_that_sell_side_by_side_stay_apart(seen):
    found = seen(SALES.replace({"i1": "I0"}))
    assert not found.verdicts and found.past["item"].nunique() == 5


def test_a_store_whose_last_day_is_all_zeros(seen):
    silent = (SALES["store"] == "s1") & on(0)
    found = seen(changed(silent, 0))
    assert found.findings[["store", "date", "action"]].to_numpy().tolist() == [
        ["s1", LAST_DAY, "set aside"]
    ]
    assert_array_equal(found.past["units"], SALES["units"].mask(silent))
    assert "all zeros" in seen(changed((SALES["store"] < "s2") & on(0), 0)).faults
    assert not seen(changed((SALES["store"] == "s1") & on(0, 24), 0)).verdicts


def test_serial_numbers_are_dates(seen):
    serial = [(day - date(1899, 12, 30)).days for day in SALES["date"]]
    assert seen(SALES.assign(date=serial)).past["date"].tolist() == SALES["date"].tolist()


@pytest.mark.sail
@pytest.mark.parametrize("day", [29, 30, 31])
@pytest.mark.parametrize("in_leap_february", [28, 29])
def test_months_dated_late_in_the_month(seen, day, in_leap_february):
    months = pd.period_range("2023-01", "2025-03", freq="M")
    dates = [date(m.year, m.month, min(day, m.days_in_month)) for m in months]
    dates[13] = date(2024, 2, in_leap_february)
    found = seen(pd.DataFrame({"date": dates[:-3], "units": range(24)}), keys=[], horizon=3)
    assert found.future["date"].tolist() == dates[-3:]


def test_a_weekday_that_never_trades_is_zero_where_other_gaps_are_unknown(seen):
    sunday = pd.to_datetime(SALES["date"]).dt.weekday == 6
    shut, lost = sunday & (SALES["store"] == "s1"), ONE & on(7, 8, 14)
    found = seen(SALES[~shut & ~lost], gaps="unknown")
    assert_array_equal(found.past["units"], SALES["units"].mask(shut, 0).mask(lost))


def test_a_month_with_unknown_days_is_no_slump(seen):
    days = pd.Series(pd.date_range("2024-01-01", "2024-05-31"))
    open_days = days[days.dt.weekday < 6]
    lost = open_days.between("2024-02-05", "2024-02-08") | open_days.between(
        "2024-04-02", "2024-04-20"
    )
    history = pd.DataFrame({"date": open_days[~lost].dt.date, "units": 10})
    found = seen(history, keys=[], gaps="unknown", frequency="month")
    assert_allclose(found.past["units"], [270, 250, 260, np.nan, 270])


@pytest.mark.parametrize(("row", "units", "promo"), [(83, -4000, 1), (83, 222, 0), (80, 222, 0)])
@pytest.mark.sail
def test_a_vast_return_or_a_late_lone_peak_is_set_aside(seen, row, units, promo):
    rows = sales().assign(promo=0)
    rows.loc[row, ["units", "promo"]] = units, promo
    rows.loc[200, "units"] *= 6  # An old peak of this size moves no forecast.
    found = seen(rows, known=["promo"])
    assert found.findings[["rule", "value"]].values.tolist() == [["absurd_quantity", units]]
