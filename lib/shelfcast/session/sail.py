"""Sail, a Spark Connect engine with no JVM, as a server inside our own process."""

import atexit
import os
import shutil
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil
import pyspark
from pyspark.sql import SparkSession

from shelfcast.errors import SetupError
from shelfcast.session.machine import threads

USE_SPARK = "Use --engine spark, or set SHELFCAST_ENGINE=spark."

_NEWEST_PYSPARK = (4, 2)
_NEVER = 2**31 - 1
_CHANNEL_OPTIONS = [
    # The one connection cannot be made again, so it is never dropped for being idle.
    ("grpc.client_idle_timeout_ms", _NEVER),
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
]

_starting = threading.Lock()
_session: Any = None


def obstacle() -> str | None:
    """Why Sail cannot run in this environment, if it cannot."""
    if not find_spec("pysail"):
        return "it is not installed"
    if tuple(map(int, pyspark.__version__.split(".")[:2])) > _NEWEST_PYSPARK:
        return f"it does not support PySpark {pyspark.__version__}"
    if os.name != "posix":
        return "other accounts on this system could reach its server"
    return None


def is_sail(spark: SparkSession) -> bool:
    return spark is _session


def is_running() -> bool:
    return _session is not None and not _session.is_stopped


def expect_lookups() -> None:
    """Before the start: test filters as files are read. That speeds up reading a few rows."""
    os.environ.setdefault("SAIL_PARQUET__PUSHDOWN_FILTERS", "true")
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "0")
    os.environ.setdefault("SAIL_EXECUTION__BATCH_SIZE", "2048")


def embedded() -> SparkSession:
    """This process's session, which starts on first use."""
    global _session
    with _starting:
        if not is_running():
            _session = _start()
        return _session


@cache
def in_utc(session: Any) -> SparkSession:
    """A second session on the one connection, with UTC for its zone."""
    twin = type(session)(session.client._builder)
    twin.conf.set("spark.sql.session.timeZone", "UTC")
    return twin


def _start() -> Any:
    import grpc
    from pyspark.sql.connect.client import DefaultChannelBuilder
    from pyspark.sql.connect.session import SparkSession as ConnectSession

    # This makes `pyspark.sql.functions` build Connect's columns. Child processes need not know.
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
    os.unsetenv("SPARK_CONNECT_MODE_ENABLED")
    with _default_variables(_settings()):
        from pysail.spark import SparkConnectServer

        server = SparkConnectServer("127.0.0.1", 0)
        server.start()
    try:
        host, port = server.listening_address or ("", 0)
        address = DefaultChannelBuilder(f"sc://{host}:{port}", _CHANNEL_OPTIONS)
        # gRPC shares a connection between like channels, so the session takes this one over.
        channel = address.toChannel()
        grpc.channel_ready_future(channel).result(timeout=60)
        _close_to_others(port)
        session = ConnectSession.builder.channelBuilder(address).create()
        session.client.set_retry_policies([])
        session.conf.get("spark.sql.session.timeZone")
        channel.close()
    except BaseException:
        server.stop()
        raise
    atexit.register(_stop, session, server)
    return session


def _stop(session: Any, server: Any) -> None:
    if not session.is_stopped:
        session.stop()
    server.stop()


@cache
def scratch_folder() -> Path:
    """A private folder that lasts as long as the process."""
    folder = Path(tempfile.mkdtemp(prefix="shelfcast-sail-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _settings() -> dict[str, str]:
    return {
        "RUST_LOG": "off",
        # Memory that is given back at once must be faulted in again by the next batch.
        "MIMALLOC_PURGE_DELAY": "2000",
        "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(_NEVER),
        "SAIL_EXECUTION__DEFAULT_PARALLELISM": str(threads()),
        "SAIL_EXECUTION__CHECKPOINT__PATH": scratch_folder().as_uri(),
        "SAIL_PARQUET__DICTIONARY_PAGE_SIZE_LIMIT": "32768",
    }


@contextmanager
def _default_variables(settings: dict[str, str]) -> Iterator[None]:
    """Sail takes its settings from the environment. Those that the user has set stay."""
    added = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def _close_to_others(port: int) -> None:
    """Close the listening socket, since the server would run any code for anyone who connects."""
    process = psutil.Process()
    for each in process.net_connections("tcp4"):
        if each.laddr.port == port and each.status == psutil.CONN_LISTEN:
            # Sail still holds the descriptor, so an unconnected socket takes its place.
            with socket.socket() as unconnected:
                unconnected.setblocking(False)
                os.dup2(unconnected.fileno(), each.fd, inheritable=False)
    ours = [each for each in process.net_connections("tcp") if each.raddr]
    clients = {_as_ipv4(each.laddr) for each in ours if each.raddr.port == port}
    accepted = {_as_ipv4(each.raddr) for each in ours if each.laddr.port == port}
    if accepted != clients:
        raise SetupError(f"Another process connected to Sail as it started. {USE_SPARK}")


def _as_ipv4(address: Any) -> tuple[str, int]:
    return address.ip.removeprefix("::ffff:"), address.port
