"""A real Spark Connect server. The client runs in a process of its own, with no JVM."""

import subprocess
import sys

import pytest

from shelfcast.session.jars import delta_jars
from support import ROOT, clean_environment, delta

CLIENT = """
import sys
import shelfcast
from pyspark.sql import SparkSession
from shelfcast.output.past_runs import rollback
from shelfcast.output.store import open_store
from support import config, quick, sales

spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
history = sales().query("date != date.iloc[40]")
spark.createDataFrame(history).write.format("delta").saveAsTable("default.sales")
before = spark.conf.getAll  # Delta's first write sets some of its own.
history.to_csv("sales.csv", index=False)
catalog = {"output": "spark_catalog.plans", "spark": spark}
shelfcast.run(quick(history="sales.csv"), **catalog, as_of="2024-03-20")
assert "keras" not in sys.modules and "tensorflow" not in sys.modules

models = ["ets", "xgboost", {"name": "mlp", "epochs": 2}]
settings = config(history="default.sales", models=models, backtest={"folds": 1})
result = shelfcast.run(settings, **catalog, run_id="second")
assert not result.summary["warnings"], result.summary["warnings"]
assert result.table("scorecard").count() and "Can I trust it?" in result.report()
shelfcast.predict(settings, **catalog)
assert rollback(open_store(spark, catalog["output"])) == "second"
assert result.table("inputs").count() == len(history) + 1 + 6
assert shelfcast.run(quick(), history, output="folder", spark=spark).summary["report"]
try:  # The server has no such file system, as a client has no `dbfs:`.
    shelfcast.run(quick(), history, output="memory://out", spark=spark)
    raise AssertionError("it ran")
except shelfcast.InputError as error:
    assert "same folder" in str(error)
changed = {key for key, value in spark.conf.getAll.items() if before.get(key) != value}
assert not changed - {"spark.databricks.delta.lastCommitVersionInSession"}, changed
assert spark.range(1).count() == 1
"""


@pytest.mark.full
@pytest.mark.spark
@pytest.mark.classic
def test_every_kind_of_model_runs_over_connect_into_a_catalog(start_connect, tmp_path):
    settings = {
        "spark.driver.extraClassPath": delta_jars() / "*",
        "spark.sql.warehouse.dir": tmp_path,
    }
    client = [sys.executable, "-c", CLIENT, start_connect(settings, PYSPARK_PYTHON=sys.executable)]
    subprocess.run(
        client, cwd=tmp_path, env=clean_environment(PYTHONPATH=str(ROOT / "tests")), check=True
    )
    forecasts = delta(tmp_path / "plans.db", "forecasts")
    assert len(forecasts) == 42 and set(forecasts["run_id"]) == {"second"}
    assert set(delta(tmp_path / "plans.db", "model_forecasts")["model"]) == {
        "ses",
        "ets",
        "xgboost",
        "mlp",
    }
    assert len(delta(tmp_path / "folder", "forecasts")) == 42
