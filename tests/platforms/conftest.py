import socket
import subprocess
import time

import psutil
import pytest

from shelfcast.session.spark import DELTA
from support import clean_environment, free_port, kill

# A short-lived JVM would spend most of its time in the optimising compiler.
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Starts servers on loopback, each with a log, and ends them after the module's tests."""
    started, folder = [], tmp_path_factory.mktemp("servers")

    def start(name, *command, port=None, **variables):
        environment = clean_environment(
            SPARK_LOCAL_IP="127.0.0.1", JAVA_TOOL_OPTIONS=QUICK_JAVA, **variables
        )
        with open(folder / f"{name}.log", "wb") as log:
            process = psutil.Popen(
                command, stdout=log, stderr=subprocess.STDOUT, cwd=folder, env=environment
            )
        started.append(process)
        deadline = time.monotonic() + 180
        while port and socket.socket().connect_ex(("127.0.0.1", port)):
            assert process.poll() is None and time.monotonic() < deadline, (
                folder / f"{name}.log"
            ).read_text()
            time.sleep(0.2)
        return process

    yield start
    for process in started:
        kill(process)


@pytest.fixture
def start_connect(start):
    """Starts a Spark Connect server with Delta, and returns its address."""

    def start_connect(settings, prefix=(), **variables):
        port = free_port()
        settings = (
            DELTA
            | settings
            | {
                "spark.connect.grpc.binding.address": "127.0.0.1",
                "spark.connect.grpc.binding.port": port,
                "spark.sql.shuffle.partitions": 2,
                "spark.sql.codegen.cache.maxEntries": 2000,
                "spark.sql.ui.explainMode": "simple",
                "spark.ui.enabled": "false",
            }
        )
        options = [f"--conf={key}={value}" for key, value in settings.items()]
        server = "--class=org.apache.spark.sql.connect.service.SparkConnectServer"
        command = [*prefix, "spark-submit", "--master=local[2]", *options, server, "spark-internal"]
        start("connect", *command, port=port, **variables)
        return f"sc://127.0.0.1:{port}"

    return start_connect
