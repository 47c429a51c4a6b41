import json

import holidays
import jsonschema
import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import shelfcast
from shelfcast.cli import app
from shelfcast.cli.descriptions import json_schema
from shelfcast.starter.guess import guess
from support import ROOT, config, sales


def retail():
    rows, random = sales(3, 4), np.random.default_rng(0)
    promo = random.random(len(rows)) < 0.2
    rows = rows.assign(category=rows["item"] < "i2", promo=promo, list_price=2, price=2 - promo / 2)
    revenue = rows["units"] * rows["price"]
    return rows.assign(
        revenue=revenue,
        promo_takings=revenue,
        total_price=revenue,
        weather=random.random(len(rows)),
    )


def test_roles_are_found_and_nothing_that_gives_the_target_away_is_known():
    found = guess(retail().iloc[:, ::-1])
    assert found.input == {
        "keys": ["store", "item"],
        "time": "date",
        "target": "units",
        "price": "price",
        "base_price": "list_price",
        "attributes": ["category"],
        "known": ["promo"],
    }
    assert "revenue" in found.doubts["target"] and "weather" in found.doubts["known"]


def test_transactions_week_numbers_and_wide_tables():
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(500) * 97, "min")
    lines = guess(pd.DataFrame({"InvoiceDate": times, "SKU": np.arange(500) % 7, "Qty": 1}))
    assert (lines.input["keys"], lines.rest["frequency"]) == (["SKU"], "day")
    weeks = guess(sales().assign(date=lambda f: f.index % 84).rename(columns={"date": "week"}))
    assert (weeks.input["time"], weeks.rest["season"]) == ("week", [52])
    across = sales().pivot(index=["store", "item"], columns="date", values="units")
    assert guess(across.reset_index()).input["wide"] == "periods"
    down = across.T.set_axis(list("abcdef"), axis=1).reset_index()
    assert guess(down).input["wide"] == "series"


def test_a_late_launch_is_no_gap():
    rows = sales().sample(frac=1, random_state=0)
    early = (rows["item"] == "i0") & (rows["date"].astype(str) < "2024-02-01")
    assert "gaps" not in guess(rows[~early]).input
    assert guess(rows.iloc[50:]).input["gaps"] == "unknown"


def test_dates_that_read_two_ways_are_left_for_the_user():
    months = pd.date_range("2022-01-01", periods=24, freq="MS").strftime("%d/%m/%Y")
    found = guess(pd.DataFrame({"month": months, "sales": 5}))
    assert found.input["date_format"] is None and "'%d/%m/%Y'" in found.doubts["date_format"]


def test_init_writes_a_config_that_works_and_overwrites_nothing(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    retail().rename(columns={"store": "Store: #"}).to_csv(
        "sales.csv", sep=";", decimal=",", index=False
    )
    assert "Unsure" in CliRunner().invoke(app, ["init", "sales.csv"]).stdout
    assert shelfcast.check("shelfcast.yaml", spark=spark)["counts"]["series"] == 12
    again = CliRunner().invoke(app, ["init", "sales.csv"])
    assert again.exit_code == 2 and "shelfcast.yaml exists" in again.stderr


def test_the_published_schema_is_current_and_takes_short_forms():
    schema = json.loads((ROOT / "conf" / "config.schema.json").read_text())
    assert schema == json_schema()
    for path in (ROOT / "conf" / "examples").glob("*.yaml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    jsonschema.validate(config(keys="item", models=["ses"], features={"holidays": "GB"}), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(config(horizen=3), schema)


def test_a_country_is_suggested_only_if_its_holidays_fit():
    rows = sales(2, 2, days=730)
    assert "features" not in guess(rows).rest
    closed = rows["date"].isin(holidays.country_holidays("PL", years=[2024, 2025]))
    assert guess(rows[~closed]).rest["features"] == {"holidays": ["PL"]}
