"""Whatever happens to a run, `forecasts` holds one whole run."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
import yaml
from pyarrow.parquet import read_metadata

import shelfcast
from shelfcast.errors import SetupError
from shelfcast.output import past_runs
from shelfcast.output.live import make_live
from shelfcast.output.store import Store, open_store
from shelfcast.report.page import stored_page
from shelfcast.session.sail import is_sail
from support import ROOT, clean_environment, delta, kill, quick, sales

SETTINGS = quick(totals=[])


@pytest.fixture(scope="module")
def published(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    shelfcast.run(SETTINGS, sales(), output=folder, spark=spark, run_id="old")
    return folder


@pytest.fixture
def output(published, tmp_path):
    return shutil.copytree(published, tmp_path / "out")


def live(output):
    forecasts = delta(output, "forecasts")
    assert len(forecasts) == 42 and not forecasts.duplicated(["store", "item", "date"]).any()
    (run_id,) = set(forecasts["run_id"])
    assert (delta(output, "series")["run_id"] == run_id).sum() == 6
    return run_id


def outcomes(output):
    return delta(output, "runs").set_index("run_id", verify_integrity=True)["outcome"].to_dict()


def test_a_retry_leaves_no_duplicates_and_a_backfill_stays_back(spark, output):
    shelfcast.run(SETTINGS, sales(), output=output, spark=spark, run_id="old")
    assert len(delta(output, "archive")) == 42
    nonsense = sales().assign(
        units=lambda f: f["units"].where(f["date"].astype(str) <= "2024-03-01", 1e6)
    )
    backfill = shelfcast.run(
        SETTINGS, nonsense, output=output, spark=spark, run_id="back", as_of="2024-03-01"
    )
    assert backfill.forecasts.toPandas()["forecast"].max() < 100
    assert outcomes(output) == {"old": "published", "back": "backfilled"}
    # Nor does the commit itself let an older origin through, should a newer run overtake it.
    assert not make_live(open_store(spark, output), backfill.forecasts, over_newer=False)
    assert live(output) == "old"


def total(output, table="forecasts", run_id="old"):
    return delta(output, table).query("run_id == @run_id")["mean"].sum()


@pytest.mark.sail
def test_a_published_run_changes_only_when_its_retry_is_published(spark, output):
    first = total(output)
    with pytest.raises(shelfcast.InputError, match=r"Run old~.* was not published"):
        shelfcast.run(
            SETTINGS, sales().eval("units = units * 1000"), None, output, spark, run_id="old"
        )
    assert [total(output), total(output, "archive")] == pytest.approx([first] * 2)
    assert outcomes(output)["old"] == "published"
    shelfcast.run(SETTINGS, sales().eval("units = units * 2"), None, output, spark, run_id="old")
    assert live(output) == "old" and sorted(outcomes(output).values()) == ["published", "refused"]
    assert [total(output), total(output, "archive")] == pytest.approx([2 * first] * 2, rel=0.01)


@pytest.mark.sail
@pytest.mark.full
def test_a_retry_that_fails_at_any_write_leaves_one_whole_run(
    spark, published, tmp_path, monkeypatch
):
    real, first, doubled = Store._write, total(published), sales().eval("units = units * 2")
    for failing in itertools.count():
        output, writes = shutil.copytree(published, tmp_path / str(failing)), itertools.count()

        def write(*arguments, failing=failing, writes=writes):
            if next(writes) == failing:
                raise OSError("it broke")
            real(*arguments)

        monkeypatch.setattr(Store, "_write", write)
        with suppress(OSError):
            shelfcast.run(SETTINGS, doubled, output=output, spark=spark, run_id="old", quiet=True)
        run_id = live(output)
        assert total(output, run_id=run_id) == pytest.approx(total(output, "archive", run_id))
        assert round(total(output, run_id=run_id) / first, 1) in (1, 2)
        if next(writes) <= failing:
            break
    assert failing > 15 and outcomes(output) == {"old": "published"}


@pytest.mark.parametrize("other", [{"target": "revenue"}, {"frequency": "week"}])
def test_another_target_or_frequency_does_not_replace_the_live_forecast(spark, output, other):
    history = sales().eval("revenue = units * 2")
    with pytest.raises(shelfcast.InputError, match="is of units by day, and this run's is of"):
        shelfcast.run(quick(**other), history, output=output, spark=spark)
    assert live(output) == "old"


@pytest.mark.sail
def test_prune_counts_published_runs_and_keeps_their_scores(spark, output):
    for run_id, days in (("monday", 85), ("tuesday", 86), ("wednesday", 87)):
        shelfcast.run(SETTINGS, sales(days=days), output=output, spark=spark, run_id=run_id)
    shelfcast.run(SETTINGS, sales(), output=output, spark=spark, run_id="trial", publish=False)
    store = open_store(spark, output)
    assert past_runs.prune(store, keep=2) == ["monday", "old"]
    assert "monday" in set(delta(output, "scorecard")["run_id"])
    assert past_runs.rollback(store) == "tuesday"


def test_a_column_with_a_space_joins_an_output_that_exists(spark, tmp_path):
    rows = sales().assign(**{"Item group": lambda f: f["item"] < "i1"})
    shelfcast.run(quick(), rows, output=tmp_path, spark=spark)
    shelfcast.run(quick(attributes=["Item group"]), rows, output=tmp_path, spark=spark)
    assert set(delta(tmp_path, "totals")["Item group"].dropna()) == {"true", "false"}


def test_a_full_disk_is_one_line_that_names_the_folder(spark, output, monkeypatch):
    def write(*arguments):
        with open("/dev/full", "w") as full:
            full.write("rows")

    monkeypatch.setattr(Store, "_write", write)
    with pytest.raises(SetupError) as caught:
        shelfcast.run(SETTINGS, sales(), output=output, spark=spark)
    assert str(caught.value) == f"Cannot write to {output}: no space left on device."


@pytest.mark.full
@pytest.mark.sail
def test_a_failure_at_each_write_in_turn(spark, output, monkeypatch):
    real = Store._write
    for failing in itertools.count():
        writes = itertools.count()

        def write(*arguments, failing=failing, writes=writes):
            if next(writes) == failing:
                raise OSError("the disk is full")
            real(*arguments)

        monkeypatch.setattr(Store, "_write", write)
        try:
            shelfcast.run(SETTINGS, sales(), output=output, spark=spark, run_id=f"run{failing}")
        except OSError:
            assert live(output) == "old"
            assert set(delta(output, "archive")["run_id"]) == {"old"}
            assert not list(output.glob("_stage*"))
        else:  # From the report on, a failure comes too late to matter.
            break
    assert failing >= 9 and live(output) == f"run{failing}"


@pytest.mark.full
def test_a_killed_process_leaves_the_last_forecast_and_the_next_run_clears_up(spark, output):
    sales().to_csv(output.parent / "sales.csv", index=False)
    (config := output.parent / "config.yaml").write_text(yaml.safe_dump(quick(history="sales.csv")))
    command = [
        sys.executable,
        ROOT / "jobs" / "forecast.py",
        config,
        "--output",
        output,
        "--run-id",
        "doomed",
    ]
    commits = len(list(output.glob("archive/_delta_log/*.json")))
    environment = clean_environment(SHELFCAST_ENGINE="sail" if is_sail(spark) else "spark")
    process = psutil.Popen(command, stderr=subprocess.DEVNULL, env=environment)
    while process.poll() is None and len(list(output.glob("archive/_delta_log/*.json"))) == commits:
        time.sleep(0.002)
    kill(process)
    assert live(output) == "old" and list(output.glob("_stage*"))
    shelfcast.run(SETTINGS, sales(), output=output, spark=spark, run_id="next")
    assert outcomes(output) == {"old": "published", "doomed": "killed", "next": "published"}
    assert set(delta(output, "archive")["run_id"]) == {"old", "next"}
    assert live(output) == "next" and not list(output.glob("_stage*"))


@pytest.mark.full
def test_of_two_runs_at_once_one_whole_run_is_live(spark, tmp_path, monkeypatch):
    real, together = Store.replace, threading.Barrier(2)
    first_attempts = itertools.count()

    def replace(*arguments):
        if next(first_attempts) < 2:
            together.wait(120)
        real(*arguments)

    def run(name):
        return shelfcast.run(
            SETTINGS, sales(), output=tmp_path, spark=spark, run_id=name, quiet=True
        )

    monkeypatch.setattr(Store, "replace", replace)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, "ab"))
    assert live(tmp_path) in "ab" and outcomes(tmp_path) == {"a": "published", "b": "published"}


def test_prune_vacuums_old_files_and_no_others(spark, output):
    shelfcast.run(SETTINGS, sales(), output=output, spark=spark, run_id="night:1+a=b")
    (kept,) = {path.parent for path in (output / "archive").glob("run_id=night*/**/*.parquet")}
    (orphan := kept / "part-of-a-killed-write.parquet").touch()
    fortnight_ago = time.time() - 14 * 86400
    for path in output.rglob("*.parquet"):
        os.utime(path, (fortnight_ago, fortnight_ago))
    assert past_runs.prune(open_store(spark, output), keep=1) == ["old"]
    assert not orphan.exists() and len(delta(output, "archive")) == 42
    assert live(output) == "night:1+a=b"


@pytest.mark.parametrize("theirs", ["delta", "files"])
def test_a_table_that_is_not_ours_is_left_alone(spark, tmp_path, theirs):
    spark.range(3).write.format("delta" if theirs == "delta" else "csv").save(
        str(tmp_path / "series")
    )
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(shelfcast.InputError, match="series exists, and Shelfcast did not write it"):
        shelfcast.run(SETTINGS, sales(), output=tmp_path, spark=spark)
    assert sorted(tmp_path.rglob("*")) == before


def test_other_keys_and_a_newer_format_are_refused(spark, output, monkeypatch):
    with pytest.raises(shelfcast.InputError, match="holds forecasts by store"):
        shelfcast.run(quick(keys=["item"]), sales(), output=output, spark=spark)
    monkeypatch.setattr("shelfcast.output.store.FORMAT", 0)
    with pytest.raises(shelfcast.InputError, match="Upgrade Shelfcast"):
        shelfcast.run(SETTINGS, sales(), output=output, spark=spark)
    assert live(output) == "old"


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests" / "stored").glob("*.tar.gz")), ids=lambda p: p.name
)
@pytest.mark.core
def test_what_each_format_stored_still_opens(spark, tmp_path, stored):
    with tarfile.open(stored) as archive:
        archive.extractall(tmp_path, filter="data")
    store = open_store(spark, tmp_path)
    assert "Can I trust it?" in stored_page(store, "stored")
    with pytest.raises(shelfcast.InputError, match="stored no fits"):
        shelfcast.predict(quick(), sales(days=87), output=tmp_path, spark=spark)
    shelfcast.run(quick(), sales(days=87), output=tmp_path, spark=spark)
    assert len(delta(tmp_path, "scorecard"))
    assert past_runs.rollback(store) == live(tmp_path) == "stored"


def test_credentials_reach_no_table_and_no_message(spark, output, capfd):
    with pytest.raises(Exception, match="nowhere") as caught:
        shelfcast.run(
            quick(history="nowhere://me:hunter2@box/sales.csv"), output=output, spark=spark
        )
    (failed,) = delta(output, "runs").query("outcome == 'failed'").to_dict("records")
    assert "***" in failed["config"]
    assert "hunter2" not in json.dumps(failed, default=str) + capfd.readouterr().err + str(
        caught.value
    )


@pytest.mark.sail
def test_rollback_passes_over_a_run_that_was_rolled_back(spark, output):
    for run_id in ("bad", "worse"):
        shelfcast.run(SETTINGS, sales(), output=output, spark=spark, run_id=run_id)
        assert past_runs.rollback(open_store(spark, output)) == "old"


@pytest.mark.sail
def test_only_the_latest_days_do_not_replace_a_whole_history(spark, output):
    with pytest.raises(shelfcast.InputError, match="only 3 days, where it had 84"):
        shelfcast.run(SETTINGS, sales(days=3, start="2024-03-25"), output=output, spark=spark)


@pytest.mark.sail
def test_a_runs_files_are_zstd_and_outlast_a_checkpoint(spark, tmp_path):
    store, rows = open_store(spark, tmp_path), spark.range(5)
    run_ids = [f"night:{number}" for number in range(22)]
    for run_id in run_ids:
        store.write_run("archive", rows, run_id)
    store.delete_runs("archive", run_ids[:2])
    expected = dict.fromkeys(run_ids[2:], 10)
    assert delta(tmp_path, "archive").groupby("run_id")["id"].sum().to_dict() == expected
    assert dict(store.read("archive").groupBy("run_id").sum("id").collect()) == expected
    assert list(tmp_path.glob("archive/_delta_log/*.checkpoint.parquet"))
    files = [read_metadata(path) for path in tmp_path.glob("archive/run_id=*/*/*")]
    assert {file.row_group(0).column(0).compression for file in files} == {"ZSTD"}
