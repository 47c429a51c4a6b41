from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import shelfcast
from shelfcast.config.features import Features, Holidays
from shelfcast.data.periods import infer
from shelfcast.data.timeline import Clock, Timeline
from shelfcast.features.calendar import calendar_features, holiday_dates
from shelfcast.features.spec import HistorySpec
from shelfcast.session.arrow import to_arrow
from support import config, ordered, slow_history_features

FEATURES = {"lags": [1, 4, 12], "windows": [3, 8, 20], "deviations": [5, 9]}
SETTINGS = config(
    2,
    gaps="unknown",
    price="price",
    base_price="base",
    attributes=["kind"],
    season=[4],
    features=FEATURES,
)
LAST = 39


def random_panel(seed):
    random = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product(
        [list("ABC"), range(5), range(LAST + 1)], names=["store", "item", "date"]
    )
    frame = index.to_frame(index=False)
    frame["kind"] = frame["item"] // 2
    frame["units"] = random.poisson(2, len(frame)) - 1.0 * (random.random(len(frame)) < 0.05)
    frame["price"] = random.choice(
        [0, np.nan, 1.5, 2, 3.25], len(frame), p=[0.05, 0.05, 0.3, 0.3, 0.3]
    )
    frame["base"] = random.choice([3.25, 4], len(frame))
    late = frame["date"] < 3 * frame["item"]
    only_in_a = (frame["item"] == 4) & (frame["store"] != "A")
    return frame[~late & ~only_in_a & (random.random(len(frame)) < 0.8)]


def features_of(spark, history, settings=SETTINGS):
    return ordered(to_arrow(shelfcast.build_features(settings, history, spark=spark)).to_pandas())


def slow_price(price, date):
    regular = price[date > LAST - 3].quantile(0.75)
    return price.ffill().where(date <= LAST, np.fmax(price.ffill(), regular))


def slow_features(history):
    spec, parts = HistorySpec.of(Features(**FEATURES), (4,)), []
    for (store, item), own in history.groupby(["store", "item"]):
        rows = own.set_index("date").reindex(range(own["date"].min(), LAST + 3)).reset_index()
        prices = {
            "price": slow_price(rows["price"].where(rows["price"] > 0), rows["date"]),
            "base_price": slow_price(rows["base"], rows["date"]),
        }
        rows = (
            rows[["date"]]
            .assign(store=store, item=item, **prices)
            .join(slow_history_features(rows["units"], spec, prices).where(rows["date"] <= LAST))
        )
        parts.append(rows.assign(**{f"m_{name}": rows[name].expanding().mean() for name in prices}))
    rows = ordered(pd.concat(parts))
    rows["discount"] = 1 - rows["price"] / rows["base_price"]
    store, item, day = (rows[name].to_numpy() for name in ("store", "item", "date"))
    same = lambda values: values[:, None] == values  # noqa: E731
    rivals = {
        "store_impact": same(day) & same(item) & ~same(store),
        "cannibalisation": same(day) & same(store) & same(item // 2) & ~same(item),
    }
    for price in ("price", "base_price"):
        rows[f"{price}_promotion"] = rows[price] / rows[f"m_{price}"] - 1
        for name, others in rivals.items():
            for form, own in (("", rows[f"m_{price}"]), ("_now", rows[price])):
                rows[f"{price}_{name}{form}"] = own / [own[mask].mean() for mask in others] - 1
    return rows.drop(columns=["m_price", "m_base_price"]).rename(columns={"base_price": "base"})


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.core
def test_every_feature_equals_the_obvious_version(spark, seed):
    found, expected = features_of(spark, random_panel(seed)), slow_features(random_panel(seed))
    assert set(found) - set(expected) == {"units", "elapsed", "phase_4"}
    assert_frame_equal(found[expected.columns], expected, check_dtype=False, atol=1e-6)
    assert found.query("item == 4")["price_store_impact"].isna().all()
    assert not np.isinf(found.select_dtypes("number")).any(axis=None)


def test_nothing_after_a_row_changes_its_features(spark):
    history = random_panel(0)
    later = history["date"] > 25
    changed = history.assign(
        units=history["units"].mask(later, 1e6), price=history["price"].mask(later, 99)
    )
    before, after = (features_of(spark, each).query("date <= 25") for each in (history, changed))
    assert_frame_equal(before, after)


def test_deviations_stay_accurate_near_a_billion(spark):
    small = np.random.default_rng(0).normal(size=2000)
    history = pd.DataFrame(
        {"store": 1, "item": 1, "date": range(2001), "units": np.r_[0, 1e9 + small]}
    )
    found = features_of(spark, history, config(1, features=FEATURES))[5:2001]
    assert_allclose(
        found["deviation_5"], [small[i : i + 5].std(ddof=1) for i in range(1996)], rtol=1e-5
    )
    assert_allclose(found["mean_3"] - 1e9, pd.Series(small).rolling(3).mean()[4:], atol=1e-3)


def test_every_window_is_partitioned_and_no_series_meets_every_other(spark, capsys):
    shelfcast.build_features(SETTINGS, random_panel(0), spark=spark).explain()
    text = capsys.readouterr().out
    assert "Window" in text
    assert not any(
        word in text for word in ("SinglePartition", "Cartesian", "CrossJoin", "NestedLoop")
    )


def test_an_event_table_and_holidays_reach_the_features(spark, tmp_path):
    (tmp_path / "events.csv").write_text("Event;Date\nSale;24.12.2024\n")
    history = pd.DataFrame(
        {"store": 1, "item": 1, "date": pd.date_range("2024-12-20", periods=4), "units": 1}
    )
    settings = config(3, features={"events": str(tmp_path / "events.csv"), "holidays": ["GB"]})
    found = features_of(spark, history, settings)
    assert found["event_sale"].tolist() == [0, 0, 0, 0, 1, 0, 0]
    assert found["event_christmas_day"].tolist() == [0, 0, 0, 0, 0, 1, 0]


def calendar(offset, events=None):
    stamps = pd.date_range("2023-12-04", periods=12, freq=offset).to_numpy("M8[s]")
    periods = infer(stamps)
    timeline = Timeline(periods, Clock(pa.date32()), periods.index(stamps)[0], 10, 2, (1,))
    return calendar_features(timeline, events or {})


def test_only_fields_that_vary_at_the_frequency_are_kept():
    assert set(calendar("YS")) == {"elapsed", "year"}
    assert set(calendar("MS")) == {"elapsed", "year", "half", "quarter", "month", "year_phase"}
    assert {"iso_week", "week_of_month"} < set(calendar("W-MON")) and "weekday" not in calendar(
        "W-MON"
    )
    assert "weekday" in calendar("D") and "hour" not in calendar("D") and "hour" in calendar("h")


def test_a_week_counts_its_events():
    weeks = calendar(
        "W-MON", holiday_dates([Holidays(country="GB", region="ENG")], range(2023, 2025))
    )
    assert weeks["events"].tolist()[:6] == [0, 0, 0, 2, 1, 0]
    assert weeks["to_event"].tolist()[:5] == [3, 2, 1, 0, 0]
    assert weeks["since_event"].tolist()[3:7] == [0, 0, 1, 2]


def test_holidays_narrow_by_name_and_exchanges_have_their_own():
    found = holiday_dates([Holidays(country="US", match="thanks")], range(2024, 2025))
    assert list(found.values()) == [[date(2024, 11, 28)]]
    assert holiday_dates([Holidays(market="NYSE")], range(2024, 2025))["Good Friday"] == [
        date(2024, 3, 29)
    ]
    with pytest.raises(shelfcast.InputError, match="XX"):
        holiday_dates([Holidays(country="XX")], range(2024, 2025))
