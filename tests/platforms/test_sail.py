"""The embedded engine: when it is chosen, and that nobody else can use it."""

import os
import socket
import subprocess
import sys
import time

import psutil
import pytest
import yaml
from pandas.testing import assert_frame_equal

import shelfcast
from shelfcast.session import choice, differences, sail
from support import SHELFCAST, clean_environment, config, delta, kill, ordered, quick, sales


@pytest.fixture
def nothing_started(monkeypatch):
    monkeypatch.delenv("SHELFCAST_ENGINE", raising=False)
    monkeypatch.setattr(sail, "_session", None)


def test_sail_is_the_default_wherever_it_can_do_the_job(nothing_started, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    assert choice.local_engine([]) == "sail"
    assert choice.local_engine(["main.sales"]) == "spark"
    monkeypatch.setattr(sys, "platform", "darwin")
    assert choice.local_engine([]) == "spark"
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr("pyspark.__version__", "4.3.0")
    assert choice.local_engine([]) == "spark"


@pytest.mark.parametrize(
    ("asked", "beyond", "message"),
    [("sail", ["s3a://shop/out"], "s3a://shop/out .* --engine spark"), ("flink", [], "sail or")],
)
def test_an_engine_that_cannot_serve_is_named(nothing_started, monkeypatch, asked, beyond, message):
    monkeypatch.setenv("SHELFCAST_ENGINE", asked)
    with pytest.raises(shelfcast.InputError, match=message):
        choice.local_engine(beyond)


def test_frames_bring_their_own_session(spark, monkeypatch):
    monkeypatch.setenv("SHELFCAST_ENGINE", "no engine could start")
    assert choice.find_session([spark.range(1)]) is spark


@pytest.mark.sail
def test_a_function_that_sail_lacks_points_to_spark(spark):
    settings = quick(derive={"x": "java_method('java.lang.Math', 'abs', units)"}, target="x")
    with pytest.raises(shelfcast.InputError, match=r"java_method.*--engine spark"):
        shelfcast.check(settings, sales(), spark=spark)


def server_port(process):
    """The end of the process's connection to itself that Sail accepted."""
    accepted = [each.laddr.port for each in process.net_connections("tcp4") if each.raddr]
    return accepted[0] if accepted else None


def test_a_second_client_cannot_reach_a_run(tmp_path):
    sales().to_csv(tmp_path / "sales.csv", index=False)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config(history="sales.csv")))
    environment = clean_environment(JAVA_HOME="/nowhere")
    run = psutil.Popen([*SHELFCAST, "run", "config.yaml"], cwd=tmp_path, env=environment)
    try:
        while not (tmp_path / "shelfcast-output").exists():
            assert run.poll() is None
            time.sleep(0.02)
        assert not [each for each in run.net_connections() if each.status == psutil.CONN_LISTEN]
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", server_port(run)))
        assert run.wait(300) == 0
    finally:
        kill(run)
    assert len(delta(tmp_path / "shelfcast-output", "forecasts")) == 42


def test_a_client_that_slips_in_at_the_start_is_noticed():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        stay = f"import socket; socket.create_connection(('127.0.0.1', {port})).recv(1)"
        client = psutil.Popen([sys.executable, "-c", stay])
        with server.accept()[0], pytest.raises(RuntimeError, match="Another process connected"):
            sail._close_to_others(port)
    assert client.wait(60) == 0


IDLE = """
import sys, time
from shelfcast.session import sail

if sys.argv[1] == "impatient":
    sail._NEVER = 1000
    sail._CHANNEL_OPTIONS[0] = ("grpc.client_idle_timeout_ms", 1000)
spark = sail.embedded()
frame = spark.range(3)
frame.createTempView("kept")
time.sleep(4)
assert frame.count() == spark.table("kept").count() == 3
"""


@pytest.mark.parametrize(("client", "status"), [("ours", 0), ("impatient", 1)])
def test_an_idle_session_lasts_because_its_connection_is_kept(client, status):
    """gRPC's own limit is 30 minutes. A limit of a second shows that ours is the one in force."""
    done = subprocess.run([sys.executable, "-c", IDLE, client], env=clean_environment())
    assert done.returncode == status


@pytest.mark.sail
def test_slices_change_no_number(spark, tmp_path, monkeypatch):
    history = sales(3, 4).assign(price=lambda f: 1 + f.index % 5 / 4)
    settings = config(price="price", models=["ets", "xgboost"], features={"keep": True})
    shelfcast.run(settings, history, output=tmp_path / "whole", spark=spark, run_id="a")
    monkeypatch.setattr(differences, "_SAIL_CELLS", 12_000)
    shelfcast.run(settings, history, output=tmp_path / "sliced", spark=spark, run_id="a")
    assert len(os.listdir(tmp_path / "sliced/features/run_id=a")) > 2
    for table in ("forecasts", "features"):
        whole, sliced = (ordered(delta(tmp_path / each, table)) for each in ("whole", "sliced"))
        assert_frame_equal(whole, sliced, atol=1e-9)


def test_an_output_whose_name_looks_like_a_pattern(spark, tmp_path):
    output = tmp_path / "plans [new] #1 é"
    result = shelfcast.run(quick(totals=[]), sales(), output=output, spark=spark)
    assert os.listdir(tmp_path) == [output.name] and result.forecasts.count() == 42
