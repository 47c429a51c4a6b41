"""Two stores of three items, which sell 10, 20 and 30 a day."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from openpyxl import load_workbook
from typer.testing import CliRunner

import shelfcast
from shelfcast.cli import app
from shelfcast.planning.overrides import Override, changes
from support import delta, quick, sales

HEADER = "store,item,kind,date,until,set,factor,reason\n"
ROWS = """\
s0,,,2024-03-25,,120,,Road works end
s0,i0,,2024-03-25,2024-03-26,45,,=A wedding
,,big,2024-03-28,2024-04-30,,2,Heat wave
gone,,,2024-01-01,,5,,Long ago
"""


def history(days=84):
    rows = sales(days=days).assign(price=2.0)
    rows["kind"] = np.where(rows["item"] == "i2", "big", "small")
    wobble = np.where(rows.index % days % 2, 1, -1)
    return rows.assign(units=10 * (1 + rows["item"].str[1].astype(int)) + wobble)


def settings(folder, text):
    (folder / "overrides.csv").write_text(text)
    roles = {"attributes": ["kind"], "price": "price"}
    return quick(**roles, overrides=str(folder / "overrides.csv"), lead_time={"periods": 7})


@pytest.fixture(scope="module")
def output(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("overrides")
    given = settings(folder, HEADER + ROWS)
    (folder / "stock.csv").write_text("store,item,on_hand\ns0,i0,0\n")
    given["orders"] = {"stock": str(folder / "stock.csv"), "lead_time": 0, "service_level": 0.5}
    result = shelfcast.run(given, history(), output=folder / "out", spark=spark)
    assert any("periods have passed (store=gone" in note for note in result.summary["warnings"])
    assert_allclose(result.explain("s0", "i0")["override"], [35, 35, 0, 0, 0, 0, 0], atol=0.3)
    return folder / "out"


def test_the_narrower_row_wins_and_a_total_shares_out_the_rest(output):
    forecasts = delta(output, "forecasts").set_index(["store", "item", "date"]).sort_index()
    by_day = forecasts["mean"].unstack().to_numpy()
    expected = np.repeat([[10.0], [20], [30]] * 2, 7, axis=1)
    expected[:3, 0], expected[0, 1], expected[2::3, 3:] = [45, 30, 45], 45, 60
    assert_allclose(by_day, expected, rtol=0.03)
    assert by_day[:3, 0].sum() == pytest.approx(120)
    assert forecasts["mean"].between(forecasts["p10"], forecasts["p90"]).all()


def test_totals_lead_times_and_orders_follow_and_the_models_number_is_kept(output):
    totals = delta(output, "totals").query("store == 's0'").sort_values("date")
    assert totals["mean"].iloc[0] == pytest.approx(120)
    assert delta(output, "lead_times")["mean"].sum() == pytest.approx(
        delta(output, "forecasts")["mean"].sum()
    )
    assert delta(output, "orders")["order"].max() == pytest.approx(45, abs=1)
    kept = delta(output, "overrides").groupby("reason")["model_mean"].sum()
    assert kept.to_dict() == pytest.approx(
        {"=A wedding": 20, "Heat wave": 240, "Road works end": 50}, rel=0.03
    )


@pytest.mark.sail
def test_the_scorecard_says_which_helped(spark, output, tmp_path):
    later = history(91)
    later.loc[(later.index < 91) & (later.index >= 84), "units"] = 44
    later.to_csv(tmp_path / "sales.csv", index=False)
    given = settings(tmp_path, HEADER)
    given["input"]["history"] = str(tmp_path / "sales.csv")
    rows = [row for row in shelfcast.score(given, output, spark) if row["level"] == "override"]
    assert {row["series"]: row["wape"] < row["model_wape"] for row in rows} == {
        "store=s0, item=i0, 2024-03-25 to 2024-03-26": True,
        "store=s0, 2024-03-25": False,
        "kind=big, 2024-03-28 to 2024-04-30": False,
    }


def test_the_workbook_has_a_sheet_for_each_level(output, tmp_path):
    file = str(tmp_path / "meeting.xlsx")
    assert CliRunner().invoke(app, ["workbook", file, "-o", str(output), "--months"]).exit_code == 0
    sheets = pd.read_excel(file, sheet_name=None, header=1)
    assert list(sheets) == ["Attention", "All", "Store", "Kind", "Series"]
    by_store = sheets["Store"].set_index(["Measure", "store"])["2024-03 (part)"]
    expected = delta(output, "forecasts").groupby("store")["mean"].sum()
    assert_allclose(by_store["Forecast"], expected)
    assert_allclose(by_store["Revenue"], 2 * expected)
    assert_allclose(by_store["Before overrides"], 420, rtol=0.03)
    assert sheets["Attention"]["Money at stake"].is_monotonic_decreasing
    page = load_workbook(file)["Series"]
    assert (page.freeze_panes, page["E3"].number_format) == ("E3", "#,##0")


@pytest.mark.sail
@pytest.mark.parametrize(
    ("text", "error"),
    [
        (HEADER + "s9,,,2024-03-25,,5,,x", "store=s9. There is no such series"),
        (HEADER + "s0,,,2024-03-25,,5,2,x", "either `set` or `factor`"),
        (HEADER + "s0,,,2024-03-25,,-5,,x", "negative"),
        (HEADER + "s0,,,2024-03-25,,5,,", "no `reason`"),
        (HEADER + "s0,,,2024-03-27,2024-03-25,5,,x", "before it"),
        (HEADER + "s0,,,2024-03-25,,5,,x\n" * 2, "more than once"),
        (HEADER + "s0,,,2024-03-25,,5,,x\ns0,i0,,2024-03-25,,9,,x", "narrower ones"),
        ("stores,date,set,reason\ns0,2024-03-25,5,x", "no column 'store'"),
        (HEADER + "s0,,,2024-03-25,,,+20%,x", "what to multiply by"),
        ("region,date,factor,reason\nnorth,2024-03-25,2,x", "not read: region"),
    ],
)
def test_a_row_in_doubt_is_an_error(spark, tmp_path, text, error):
    with pytest.raises(shelfcast.InputError, match=error):
        shelfcast.run(settings(tmp_path, text), history(), spark=spark)


@given(st.integers(0, 1000))
def test_a_total_that_is_set_is_met_whatever_lies_inside_it(seed):
    random = np.random.default_rng(seed)
    mean = random.poisson(2, (6, 4)) * random.integers(0, 2, 4) * 1.0
    rows = [
        Override("", "", np.array([0]), slice(0, 2), 3.0, None),
        Override("", "", np.array([0, 1, 2]), slice(1, 4), None, random.uniform(0, 2)),
        Override("", "", np.arange(6), slice(0, 4), 100.0, None),
    ]
    found = changes(rows, mean)
    after = mean * found["times"] + found["plus"]
    assert_allclose(after.sum(axis=0), 100)
    assert after[0, :2].tolist() == [3, 3] and (after >= 0).all()
