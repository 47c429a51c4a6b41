"""Sail and Spark write the same tables, and each goes on with the other's output."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import yaml
from deltalake import DeltaTable
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import shelfcast
from shelfcast.output.schemas import RUN_TABLES
from support import ROOT, SHELFCAST, clean_environment, config, delta, sales

pytestmark = [pytest.mark.classic, pytest.mark.full]

# Times, and what is written of times, differ from run to run.
TIMED = {"runs", "report_data", "networks", "fits", "inputs"}
UNTIMED = sorted({"forecasts", *RUN_TABLES} - TIMED - {"distributions"})


def on_sail(*arguments):
    command = [*SHELFCAST, *map(str, arguments), "--engine", "sail"]
    subprocess.run(command, check=True, cwd=ROOT, env=clean_environment())


@pytest.fixture(scope="module")
def outputs(spark, tmp_path_factory):
    """Each engine goes on from a run on Sail, with other quantiles and so with new columns."""
    folder, random = tmp_path_factory.mktemp("parity"), np.random.default_rng(3)
    rows = sales(2, 5, days=120).rename(columns={"store": "Store ID"})
    rows["promo"] = (random.random(len(rows)) < 0.15) * 1
    rows["price"] = np.where(rows["promo"], 1.99, 2.56)
    rows["group"] = rows["item"].isin(["i0", "i1"]).map({True: "small", False: "large"})
    rows.loc[40:75, "units"] = 0
    rows.loc[300, "units"] = 99999
    rows.drop(index=[200, 201]).to_csv(folder / "sales.csv", index=False)
    stock = rows[["Store ID", "item"]].drop_duplicates().assign(on_hand=50)
    stock.to_csv(folder / "stock.csv", index=False)
    (folder / "overrides.csv").write_text(
        "Store ID,item,date,set,reason\ns0,,2024-05-01,500,A fair\n"
    )
    settings = config(
        orders={"stock": "stock.csv", "lead_time": 1, "service_level": 0.9},
        overrides="overrides.csv",
        history="sales.csv",
        keys=["Store ID", "item"],
        price="price",
        known=["promo"],
        attributes=["group"],
        models=["xgboost", "ets", {"name": "moving_average", "tune": 2}],
        lead_time={"periods": 3},
        features={"keep": True},
    )
    (path := folder / "config.yaml").write_text(yaml.safe_dump(settings))
    earlier = "--as-of", "2024-04-20", "--set", "quantiles=[0.2]", "--run-id", "night:1+a=b"
    on_sail("run", path, "--output", folder / "sail", *earlier)
    shutil.copytree(folder / "sail", folder / "spark")
    on_sail("run", path, "--output", folder / "sail", "--run-id", "second")
    shelfcast.run(path, output=folder / "spark", spark=spark, run_id="second")
    return folder


def comparable(folder, table):
    rows = delta(folder, table).drop(columns="fit_seconds", errors="ignore")
    labels = rows.select_dtypes(exclude="float").columns
    return rows.sort_values(list(labels)).reset_index(drop=True)


@pytest.mark.parametrize("table", UNTIMED)
def test_every_table_is_the_same(outputs, table):
    from_sail, from_spark = (comparable(outputs / each, table) for each in ("sail", "spark"))
    assert "second" in set(from_sail["run_id"])
    assert_frame_equal(from_sail, from_spark, atol=1e-6, rtol=0)


def test_the_runs_and_their_reports_are_the_same(outputs):
    kept = ["run_id", "outcome", "origin", "frequency", "counts", "warnings"]
    runs = (delta(outputs / each, "runs")[kept].sort_values(kept) for each in ("sail", "spark"))
    assert_frame_equal(*(each.reset_index(drop=True) for each in runs))
    reports = (
        delta(outputs / each, "report_data").set_index("run_id") for each in ("sail", "spark")
    )
    from_sail, from_spark = (json.loads(each.loc["second", "data"]) for each in reports)
    for ours, theirs in zip(
        *([each["total"], *each["views"]] for each in (from_sail, from_spark)), strict=True
    ):
        assert (ours["sentences"], ours["tables"]) == (theirs["sentences"], theirs["tables"])
        for name, values in ours["lines"].items():
            assert_allclose(*np.array([values, theirs["lines"][name]], float), rtol=1e-5)
    ours, theirs = (
        [row["reason"] for row in each["attention"]] for each in (from_sail, from_spark)
    )
    assert ours == theirs


def test_sail_goes_on_with_what_spark_wrote(outputs, tmp_path):
    output = shutil.copytree(outputs / "spark", tmp_path / "out")
    on_sail("predict", outputs / "config.yaml", "--output", output)
    predicted, fitted = (
        comparable(each, "forecasts")["p90"] for each in (output, outputs / "spark")
    )
    assert np.allclose(predicted, fitted, atol=1e-6, rtol=0)
    on_sail("rollback", "--output", output)
    on_sail("run", outputs / "config.yaml", "--output", output, "--set", "quantiles=[0.99]")
    on_sail("rollback", "second", "--output", output)
    assert set(delta(output, "forecasts")["run_id"]) == {"second"}
    marks = {field.name: field.metadata for field in DeltaTable(output / "archive").schema().fields}
    assert marks["run_id"]["shelfcast.format"] == 1 and "p99" in marks


def test_sail_leaves_out_the_rows_that_a_deletion_vector_marks(spark, tmp_path, capfd):
    writer = spark.createDataFrame(sales()).coalesce(1).write.format("delta")
    writer.option("delta.enableDeletionVectors", "true").save(str(tmp_path / "sales"))
    spark.sql(f"DELETE FROM delta.`{tmp_path / 'sales'}` WHERE item = 'i0'")
    assert list(tmp_path.glob("sales/deletion_vector*"))
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config(history="sales")))
    on_sail("check", tmp_path / "config.yaml", "--json")
    assert json.loads(capfd.readouterr().out)["counts"]["series"] == 4
