"""Six series that each sell 10 a day, with stock files as people make them."""

import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import shelfcast
from shelfcast.cli import app
from shelfcast.output.export import export
from shelfcast.output.store import open_store
from support import config, delta, quick, sales

HISTORY = sales(1, 6).assign(units=10, kind="tin", case="4,0")
ORIGIN = pd.Timestamp("2024-03-24")
STOCK = "store,item,on_hand\n" + "".join(f"s0,i{i},25\n" for i in range(6))


def settings(folder, stock=STOCK, receipts=None, **terms):
    terms = {"lead_time": 2, "review": 3, "service_level": 0.5} | terms
    (folder / "stock.csv").write_text(stock)
    terms["stock"] = str(folder / "stock.csv")
    if receipts is not None:
        lines = [f"s0,{item},{ORIGIN + pd.offsets.Day(day):%F},{n}\n" for item, day, n in receipts]
        (folder / "due.csv").write_text("store,item,date,quantity\n" + "".join(lines))
        terms["receipts"] = str(folder / "due.csv")
    return quick(attributes=["kind", "case"], orders=terms)


@pytest.fixture(scope="module")
def output(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("orders")
    result = shelfcast.run(settings(folder), HISTORY, output=folder / "out", spark=spark)
    assert result.summary["orders"]["units"] == 6 * 25
    return folder / "out"


@pytest.fixture
def reorder(spark, output, tmp_path):
    def reorder(*files, **terms):
        summary = shelfcast.orders(settings(tmp_path, *files, **terms), output, spark)
        return delta(output, "orders").set_index("item").sort_index(), summary["warnings"]

    return reorder


def test_receipts_count_from_their_date_and_overdue_ones_for_a_while(reorder):
    receipts = [("i0", 3, 10), ("i0", 3, 5), ("i1", -1, 10), ("i2", -30, 10), ("i3", 60, 10)]
    found, warnings = reorder(STOCK, receipts)
    assert found["order"].tolist() == [10, 15, 25, 25, 25, 25]
    assert found["on_order"].tolist() == [15, 10, 0, 10, 0, 0]
    assert set(found["arrives"].astype(str)) == {"2024-03-27"}
    assert found["cover_after"].round(1).tolist() == [3] * 6
    assert len(warnings) == 3


def test_a_missing_row_orders_nothing_and_negative_stock_is_none(reorder, spark, output, tmp_path):
    found, warnings = reorder("Item;Store;On_Hand\ni0;s0;-7\ni1;s0;\ni2;s0;900\ni9;s0;1\n")
    assert found["order"].tolist() == [30, 0, 0, 0, 0, 0]
    assert found["lost_before"].tolist()[0] == 20
    assert (found["order_note"] == "no stock figure").sum() == 4 and len(warnings) == 3
    export(open_store(spark, output), tmp_path / "sheet.xlsx", "orders", None, None)
    sheet = pd.read_excel(tmp_path / "sheet.xlsx")
    assert sheet["item"].tolist() == ["i0", "i1", "i3", "i4", "i5"]
    assert list(sheet)[:5] == ["store", "item", "kind", "case", "order"]


@pytest.mark.sail
def test_keys_match_in_any_case_and_serial_dates_are_read(spark, output, tmp_path):
    given = settings(tmp_path, STOCK.replace("s0,i", "S0,I"), [])
    (tmp_path / "due.csv").write_text("store,item,date,quantity\ns0,i0,45378,10\n")
    assert shelfcast.orders(given, output, spark)["units"] == 6 * 25 - 10


@pytest.mark.sail
def test_a_day_within_a_week_that_is_dated_sunday_is_refused(spark, tmp_path):
    sundays = HISTORY[pd.to_datetime(HISTORY["date"]).dt.weekday == 6]
    with pytest.raises(shelfcast.InputError, match="Give the Sunday"):
        shelfcast.check(settings(tmp_path, STOCK, [("i0", 13, 5)]), sundays, spark=spark)


def test_terms_come_from_attributes_and_from_the_stock_file(reorder):
    stock = "store,item,on_hand,days,least\ns0,i0,0,0,\ns0,i1,25,2,\ns0,i2,25,2,50\n"
    found, _ = reorder(stock, lead_time="days", pack_size="case", minimum="least")
    assert found["order"].tolist()[:3] == [32, 28, 52]
    assert found["packs"].tolist()[:3] == [8, 7, 13]


@pytest.mark.sail
@pytest.mark.parametrize(
    ("files", "terms", "error"),
    [
        ([STOCK + "s0,i1,3\n"], {}, "several rows for 1 series"),
        ([STOCK.replace("s0", "t0")], {}, "no stock figure for 6 of 6"),
        ([STOCK.replace("on_hand", "stock")], {}, "on_hand"),
        ([STOCK.replace("i3,25", "i3,lots")], {}, "lots"),
        ([STOCK, [("i0", 1, -5)]], {}, "negative"),
        ([STOCK, [("i0", 1, 5), ("i1", 1, 5), ("i2", 2, 5)] * 2], {}, "sent twice"),
        ([STOCK], {"lead_time": 5}, "horizon must be at least"),
        ([STOCK], {"lead_time": "case", "review": 4}, "longer than the horizon for 6 series"),
        ([STOCK], {"pack_size": "kind"}, "'kind' is not a number"),
        ([STOCK], {"holding_cost": 1}, "give both"),
    ],
)
def test_bad_input_is_named_and_leaves_the_orders_alone(reorder, output, files, terms, error):
    before = delta(output, "orders")
    with pytest.raises(shelfcast.InputError, match=error):
        reorder(*files, **terms)
    assert len(delta(output, "orders").merge(before)) == 6


@pytest.mark.sail
def test_a_replay_meets_its_service_level_with_less_stock_than_the_simple_rules(spark):
    terms = {"lead_time": 2, "review": 2, "holding_cost": 0.1, "shortage_cost": 2}
    settings = config(models=["factors"], orders=terms)
    rules = shelfcast.replay(settings, sales(10, 10, days=140), spark=spark)["rules"]
    found = pd.DataFrame(rules).set_index(["rule", "setting"]).sort_index()
    assert 0.93 < found.loc[("shelfcast", "95% service"), "service"] < 0.97
    assert rules[0]["cost"] < found.drop("shelfcast")["cost"].min()


@pytest.mark.sail
def test_the_commands_print_what_they_found(spark, output, tmp_path):
    HISTORY.to_csv(tmp_path / "sales.csv", index=False)
    given = settings(tmp_path)
    given["input"]["history"] = "sales.csv"
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(given))
    arguments = ["orders", str(tmp_path / "c.yaml"), "-o", str(output), "--set", "orders.review=4"]
    assert "210 units for 6 series" in CliRunner().invoke(app, arguments).output
    assert "safety stock" in CliRunner().invoke(app, ["replay", str(tmp_path / "c.yaml")]).output
