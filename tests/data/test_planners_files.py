"""Plans, overrides and stock as planners keep them in spreadsheets."""

import pandas as pd
import pytest
from openpyxl import Workbook

import shelfcast
from shelfcast import InputError
from shelfcast.ordering.stock import stock_reader
from shelfcast.preparing.overrides import read_overrides
from shelfcast.progress import Progress
from shelfcast.starter.guess import guess
from support import checkpointed, config, grid, prepared, sales

OVERRIDES = ["store", "item", "date", "until", "factor", "reason"]


def workbook(path, rows, merged=(), formats=None):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for span in merged:
        book.active.merge_cells(span)
    for cell, number_format in (formats or {}).items():
        book.active[cell].number_format = number_format
    book.save(path)
    return str(path)


def overrides(spark, path, history):
    found = prepared(spark, config(overrides=str(path)), history, stage=checkpointed)
    progress = Progress(quiet=True)
    rows = read_overrides(found, progress).rows
    return {row.title: row.factor for row in rows}, progress.warnings


def stock(spark, path):
    settings = config(orders={"stock": str(path), "lead_time": 1, "service_level": 0.9})
    found = prepared(spark, settings, sales(1, 2), stage=checkpointed)
    positions = stock_reader(found, Progress(quiet=True)).positions()
    return {row.key_1: row.on_hand for row in positions.collect()}


@pytest.mark.sail
def test_a_merged_cell_holds_for_each_of_its_rows(spark, tmp_path):
    rows = [
        ["Overrides, spring"],
        OVERRIDES,
        ["s0", "i0", "2024-03-25", "2024-03-27", 1.5, "Fair"],
        [None, "i1", "2024-03-26", None, 2],
    ]
    path = workbook(tmp_path / "o.xlsx", rows, ["A1:F1", "A3:A4", "D3:D4", "F3:F4"])
    expected = {
        "store=s0, item=i0, 2024-03-25 to 2024-03-27": 1.5,
        "store=s0, item=i1, 2024-03-26 to 2024-03-27": 2,
    }
    assert overrides(spark, path, sales()) == (expected, [])


@pytest.mark.sail
def test_a_key_on_the_first_row_only_gets_a_note(spark, tmp_path):
    rows = [
        OVERRIDES,
        ["s0", "i0", "2024-03-25", None, 2, "Fair"],
        [None, "i1", "2024-03-25", None, 2, "Fair"],
    ]
    _, (note,) = overrides(spark, workbook(tmp_path / "o.xlsx", rows), sales())
    assert "leaves 'store' blank in 1 of 2 rows" in note


@pytest.mark.sail
def test_a_cell_that_shows_a_percent_is_a_percent(spark, tmp_path):
    rows = [OVERRIDES, ["s0", "i0", "2024-03-25", None, 0.1, "Fair"]]
    with pytest.raises(InputError, match="'factor' has '10%'"):
        overrides(spark, workbook(tmp_path / "o.xlsx", rows, formats={"E2": "0%"}), sales())

    rows = [["store", "item", "date", "price", "cut"], ["s0", "i0", "2024-03-25", 2, 0.07]]
    history, settings = (
        sales().eval("price = 2").eval("cut = units / 100"),
        config(price="price", known="cut"),
    )
    plan = workbook(tmp_path / "p.xlsx", rows, formats={"D2": '0"%"', "E2": "0.0%"})
    cells, _ = grid(spark, settings, history, plan)
    assert cells.loc[84, ["price", "cut"]].tolist() == pytest.approx([2, 0.07])
    with pytest.raises(InputError, match="Write the price itself"):
        grid(spark, settings, history, workbook(tmp_path / "p.xlsx", rows, formats={"D2": "0%"}))


def test_whole_keys_with_a_decimal_point_are_the_same_series(spark, tmp_path):
    history = sales(2, 1).replace({"store": {"s0": "10", "s1": "11"}}).eval("promo = units % 2")
    (tmp_path / "plan.csv").write_text("store,item,date,promo\n10.0,i0,2024-03-25,1\n")
    cells, _ = grid(spark, config(known="promo"), history, str(tmp_path / "plan.csv"))
    assert set(cells["store"]) == {"10", "11"}
    assert cells[cells["units"].isna()].query("promo == 1")["store"].tolist() == ["10"]


@pytest.mark.parametrize(
    ("in_history", "in_plan", "expected"),
    [
        (56, 56.0, {"56"}),
        (56.0, "56", {"56.0"}),
        ("North", "NORTH ", {"North"}),
        ("North", "South", {"North", "South"}),
    ],
)
def test_a_launch_joins_its_group_however_the_plan_spells_it(spark, in_history, in_plan, expected):
    history = sales(1, 1).assign(region=in_history).eval("promo = units % 2")
    plan = pd.DataFrame({"item": ["i0", "new"], "region": [None, in_plan]})
    plan = plan.assign(store="s0", date="2024-03-25", promo=1)
    cells, _ = grid(spark, config(known="promo", attributes="region"), history, plan)
    assert set(cells["item"]) == {"i0", "new"}
    assert set(cells["region"]) == expected


@pytest.mark.sail
@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_doubtful_dates_are_read_as_the_historys_are(spark, tmp_path, form):
    history, day = sales(days=91).astype({"date": "M8[s]"}), pd.Timestamp("2024-04-02")
    history.to_csv(tmp_path / "sales.csv", index=False, date_format=form)
    (tmp_path / "o.csv").write_text(f"store,date,factor,reason\ns0,{day:{form}},2,Fair\n")
    (tmp_path / "stock.csv").write_text("store,item,on_hand\ns0,i0,0\n")
    (tmp_path / "due.csv").write_text(f"store,item,date,quantity\ns0,i0,{day:{form}},9000\n")
    found, _ = overrides(spark, tmp_path / "o.csv", history=str(tmp_path / "sales.csv"))
    assert found == {"store=s0, 2024-04-02": 2}

    terms = {"stock": str(tmp_path / "stock.csv"), "lead_time": 2, "service_level": 0.9}
    settings = config(history=str(tmp_path / "sales.csv"), models="ses", orders=terms)
    assert shelfcast.run(settings, output=tmp_path / "out", spark=spark).summary["orders"]["units"]
    settings["orders"]["receipts"] = str(tmp_path / "due.csv")
    assert shelfcast.orders(settings, tmp_path / "out", spark)["units"] == 0


def test_stock_may_have_a_total_line_and_no_blank_key(spark, tmp_path):
    path = tmp_path / "stock.csv"
    path.write_text("Store,Item,On hand\ns0,i0,4\ns0,i1,5\nTotal,,9\n")
    assert stock(spark, path) == {"i0": 4, "i1": 5}
    path.write_text("store,item,on_hand\ns0,i0,4\n,i1,5\n")
    with pytest.raises(InputError, match="1 row with no value in column 'store'"):
        stock(spark, path)


@pytest.mark.sail
def test_stock_with_a_sheet_for_each_store_is_told_what_to_do(spark, tmp_path):
    rows = pd.DataFrame({"store": ["s0"], "item": "i0", "on_hand": 1})
    with pd.ExcelWriter(tmp_path / "stock.xlsx") as book:
        for name in ("s0", "s1"):
            rows.to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="Put the rows on one sheet"):
        stock(spark, tmp_path / "stock.xlsx")


@pytest.mark.sail
def test_a_store_called_total_is_a_store(spark):
    history = sales().replace({"store": {"s0": "Total"}}).eval("promo = units % 2")
    plan = pd.DataFrame({"store": ["Total"], "item": None, "date": "2024-03-25", "promo": 1})
    cells, _ = grid(spark, config(known="promo"), history, plan)
    assert cells[cells["units"].isna()].query("promo == 1")["store"].tolist() == ["Total"] * 3


def test_init_sees_past_a_pivots_grand_totals():
    pivot = sales(3, 4).pivot_table(
        "units", ["store", "item"], "date", "sum", margins=True, margins_name="Grand Total"
    )
    sample = pivot.reset_index().rename(columns=str).replace("", None)
    assert guess(sample).input["keys"] == ["store", "item"]


def test_a_date_format_needs_no_quotes_on_the_command_line():
    assert shelfcast.load(config(), ["input.date_format=%d/%m/%Y"]).input.date_format == "%d/%m/%Y"
