"""A standalone master and two workers, whose executors have only the packed environment."""

import subprocess
import tarfile
import time
from urllib.request import urlopen

import psutil
import pytest
import yaml
from pandas.testing import assert_frame_equal

import shelfcast
from support import ROOT, clean_environment, config, delta, free_port, kill, ordered, sales

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    subprocess.run(
        [ROOT / "scripts" / "package", dist := tmp_path_factory.mktemp("dist")], check=True
    )
    yield dist / "environment.tar.gz"
    (dist / "environment.tar.gz").unlink()


def test_without_extras_there_is_no_spark_no_tensorflow_and_no_checkout(archive):
    with tarfile.open(archive) as packed:
        names = packed.getnames()
    assert any(name.endswith("shelfcast/report/templates/report.html") for name in names)
    assert not [
        n
        for n in names
        if n.endswith(("-packages/pyspark", "-packages/tensorflow", "shelfcast.pth"))
    ]


def executors_in_the_grouped_pass(workers):
    """Only that pass loads XGBoost into a Python worker."""
    for executor in (child for worker in workers for child in worker.children()):
        try:
            if any(
                "libxgboost" in part.path
                for each in executor.children(True)
                for part in each.memory_maps()
            ):
                yield executor
        except psutil.Error:
            continue


@pytest.mark.classic
def test_a_submitted_job_survives_a_lost_executor_and_equals_local_mode(
    spark, start, archive, tmp_path
):
    port, here = free_port(), ["--host", "127.0.0.1", "--webui-port", "0"]
    master, deploy = f"spark://127.0.0.1:{port}", "org.apache.spark.deploy"
    start("master", "spark-class", f"{deploy}.master.Master", *here, "--port", str(port), port=port,
          SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false")  # fmt: skip
    workers = [
        start(
            name,
            "spark-class",
            f"{deploy}.worker.Worker",
            *here,
            "-c",
            "1",
            "-m",
            "2g",
            "-d",
            tmp_path / name,
            master,
        )
        for name in ("first", "second")
    ]
    sales(3, 4).to_csv(tmp_path / "sales.csv", index=False)
    models = ["ets", "theta", "xgboost", {"name": "mlp", "epochs": 2}]
    settings = config(history="sales.csv", models=models, backtest={"folds": 1})
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    options = [
        "--master",
        master,
        "--conf",
        "spark.ui.enabled=false",
        "--conf",
        "spark.sql.shuffle.partitions=4",
    ]
    job = [
        ROOT / "jobs" / "forecast.py",
        tmp_path / "config.yaml",
        "--output",
        (tmp_path / "out").as_uri(),
    ]
    driver = start(
        "driver", ROOT / "scripts" / "submit", *options, *job, SHELFCAST_ARCHIVE=str(archive)
    )

    while not (busy := list(executors_in_the_grouped_pass(workers))):
        assert driver.poll() is None
        time.sleep(0.05)
    pythons = {each.exe() for each in busy[0].children()}
    busy[0].kill()
    assert driver.wait(900) == 0
    assert pythons and all("environment" in python for python in pythons)

    shelfcast.run(tmp_path / "config.yaml", output=tmp_path / "local", spark=spark)
    found, expected = (
        ordered(delta(tmp_path / each, "forecasts")).drop(columns="run_id")
        for each in ("out", "local")
    )
    assert_frame_equal(found, expected, atol=1e-6, rtol=0)


def installed(address, tmp_path):
    """Installs it in a new environment, and returns a way to start its commands with no Java."""
    subprocess.run(["python", "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    # The cache comes first, since uv may otherwise build PySpark anew, in 1.4 GB each time.
    install = """
        source scripts/setup
        options=(--python "$1" -c "$pins" "$2")
        uv pip install --offline "${options[@]}" || uv pip install "${options[@]}"
    """
    arguments = [tmp_path / "env", f"shelfcast[local] @ {address}"]
    subprocess.run(["bash", "-c", install, "bash", *arguments], cwd=ROOT, check=True)

    def start(*command):
        return psutil.Popen(
            [tmp_path / "env" / "bin" / "shelfcast", *command],
            cwd=tmp_path,
            env=clean_environment(PATH=str(tmp_path), JAVA_HOME=""),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


def test_installed_from_git_it_has_its_command_and_its_templates(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    start = installed(f"git+file://localhost{ROOT}", tmp_path)
    assert "holt_winters" in start("models").communicate()[0]
    assert list(tmp_path.glob("env/lib/*/site-packages/shelfcast/report/templates/report.html"))


def test_installed_from_the_wheel_it_runs_the_demo_and_serves_it(archive, tmp_path):
    (wheel,) = archive.parent.glob("*.whl")
    start = installed(wheel.as_uri(), tmp_path)
    demo = start("demo")
    lines = demo.communicate()[0].splitlines()
    assert demo.returncode == 0 and len(lines) <= 60, lines
    assert lines[-1].startswith(f"Report: {tmp_path}/shelfcast-demo/output/")
    assert len(delta(tmp_path / "shelfcast-demo" / "output", "forecasts")) == 36 * 28
    server = start("serve", "--output", "shelfcast-demo/output", "--port", "0")
    try:
        with urlopen(server.stdout.readline().strip()) as page:
            assert b"Can I trust it?" in page.read()
    finally:
        kill(server)
