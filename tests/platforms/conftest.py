import socket
import subprocess
import time

import psutil
import pytest

from support import clean_environment, kill


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Starts servers on loopback, each with a log, and ends them after the module's tests."""
    started, folder = [], tmp_path_factory.mktemp("servers")

    def start(name, *command, port=None, **variables):
        environment = clean_environment(SPARK_LOCAL_IP="127.0.0.1", **variables)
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
