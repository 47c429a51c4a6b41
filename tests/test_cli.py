import json
import runpy
import subprocess
import sys

import pytest
import yaml
from typer.main import get_command
from typer.testing import CliRunner

from shelfcast.cli import app
from shelfcast.models.registry import MODELS
from support import ROOT, delta, quick, sales


def shelfcast(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def test_a_config_fault_exits_2_without_spark_or_a_trace(tmp_path):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(quick(models=["xgbost"])))
    watch = "import atexit, sys; atexit.register(lambda: print('pyspark' in sys.modules))"
    command = [sys.executable, "-c", f"{watch}; from shelfcast.cli import app; app()"]
    done = subprocess.run(
        [*command, "run", tmp_path / "config.yaml"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "False\n")
    assert done.stderr == "Error: There is no model 'xgbost'. Did you mean 'xgboost'?\n"


@pytest.mark.parametrize("name", [*get_command(app).commands])
def test_every_help_has_an_example(name):
    assert f"Example: shelfcast {name}" in shelfcast(name, "--help").output


def test_models_are_listed_with_their_settings():
    listed = shelfcast("models").output
    assert all(f"{name} " in listed for name in MODELS)
    assert "form=additive" in shelfcast("models", "holt_winters").output


def test_check_run_list_roll_back_and_prune(spark, tmp_path):
    history = sales().drop(index=[5, 6])
    history.to_csv(tmp_path / "sales.csv", index=False)
    (config := tmp_path / "config.yaml").write_text(yaml.safe_dump(quick(history="sales.csv")))
    out = ["--output", tmp_path / "out"]

    seen = shelfcast("check", config).stdout
    assert "6 series over 84 days, from 2024-01-01 to 2024-03-24." in seen
    assert "Rows: 502 (2 days with no row)" in seen
    assert not (tmp_path / "out").exists()

    first = shelfcast("run", config, *out, "--run-id", "first", "--set", "quantiles=[0.05,0.95]")
    assert "Forecast 6 series for 7 days after 2024-03-24." in first.stdout
    second = json.loads(shelfcast("run", config, *out, "--json", "--set", "horizon=3").stdout)
    assert (second["outcome"], second["counts"]["series"]) == ("published", 6)
    live = delta(tmp_path / "out", "forecasts")
    assert len(live) == 18 and "p5" not in live

    assert shelfcast("rollback", *out).stdout == "Run first is live.\n"
    live = delta(tmp_path / "out", "forecasts")
    assert set(live["run_id"]) == {"first"} and len(live) == 42
    assert [name for name in live if name.startswith("p")] == ["p5", "p95"]
    assert "published (live)" in shelfcast("runs", *out).stdout.splitlines()[2]

    assert shelfcast("prune", "--keep", 0, *out).stdout == "Deleted 1 run.\n"
    for table in ("runs", "archive", "series", "forecasts"):
        assert set(delta(tmp_path / "out", table)["run_id"]) == {"first"}
    gone = shelfcast("rollback", second["run_id"], *out)
    assert gone.exit_code == 2 and "There is no run" in gone.stderr


@pytest.mark.parametrize(
    ("job", "outcome", "table", "rows"),
    [("backtest", "backtested", "archive", 6 * 7), ("features", "features", "features", 6 * 91)],
)
def test_the_other_jobs_write_their_tables_and_publish_nothing(
    spark, tmp_path, monkeypatch, job, outcome, table, rows
):
    sales().to_parquet(tmp_path / "sales.parquet")
    (config := tmp_path / "config.yaml").write_text(yaml.safe_dump(quick(history="sales.parquet")))
    monkeypatch.setattr(sys, "argv", [job, str(config), "--output", str(tmp_path / "out")])
    runpy.run_path(str(ROOT / "jobs" / f"{job}.py"))
    assert delta(tmp_path / "out", "runs")["outcome"].tolist() == [outcome]
    assert len(delta(tmp_path / "out", table)) == rows
    assert not (tmp_path / "out" / "forecasts").exists()
