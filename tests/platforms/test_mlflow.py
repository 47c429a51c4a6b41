import pytest
from mlflow import MlflowClient

import shelfcast
from support import delta, quick, sales

pytestmark = pytest.mark.sail
SETTINGS = quick(experiment="Nightly", backtest={"folds": 1})


def test_a_run_is_logged_to_a_local_store(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    sales().to_csv("sales.csv", index=False)
    settings = shelfcast.load(SETTINGS, ["input.history=sales.csv"])
    result = shelfcast.run(settings, output="out", spark=spark, run_id="monday")
    client = MlflowClient()
    (logged,) = client.search_runs([client.get_experiment_by_name("Nightly").experiment_id])
    assert (logged.info.run_name, logged.info.status) == ("monday", "FINISHED")
    assert logged.data.params["input.target"] == "units"
    error = delta("out", "metrics").query("demand_class == 'all'")["error"].item()
    assert logged.data.metrics["ses/error"] == error
    assert logged.data.tags["input_version"] == delta("out", "runs")["input_version"].item()
    assert logged.data.tags["fit_table"] == f"{tmp_path}/out/fits"
    with open(client.download_artifacts(logged.info.run_id, "report.html")) as page:
        assert page.read() == result.report()


def test_a_broken_store_costs_no_forecast(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nothing://at-all")
    result = shelfcast.run(SETTINGS, sales(), output=tmp_path, spark=spark)
    assert len(delta(tmp_path, "forecasts")) == 42
    assert "could not be logged" in result.summary["warnings"][-1]
