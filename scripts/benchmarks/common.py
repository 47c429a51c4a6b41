"""Timing whole processes, and making panels to time them on."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from shelfcast.session.jars import delta_jars

HERE = Path(__file__).resolve().parent
_WORKERS = {"shelfcast.session.worker", "pyspark.daemon", "loky.backend.popen_loky_posix"}


def show(name: str, **figures: Any) -> None:
    rounded = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in figures.items()}
    print(name, json.dumps(rounded), flush=True)


def stages(summary: dict[str, Any]) -> dict[str, float]:
    return {stage: round(seconds, 1) for stage, seconds in summary["seconds"].items()}


def _role(process: psutil.Process) -> str:
    if process.exe().endswith("java"):
        return "jvm"
    return "worker" if _WORKERS & {*process.cmdline()} else "python"


def timed(*command: object) -> tuple[dict[str, float], str]:
    """A process's seconds, and the peak gigabytes of its Python, its JVM, one worker and all."""
    peaks, started = {"python": 0, "jvm": 0, "worker": 0, "all": 0}, time.perf_counter()
    with TemporaryFile("w+") as out, TemporaryFile("w+") as log:
        process = psutil.Popen([str(part) for part in command], stdout=out, stderr=log)
        while True:
            with suppress(psutil.Error):
                tree = [psutil.Process(process.pid), *process.children(recursive=True)]
                sizes = [(_role(each), each.memory_info().rss) for each in tree]
                for role, size in [*sizes, ("all", sum(size for _, size in sizes))]:
                    peaks[role] = max(peaks[role], size)
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.25)
                break
        seconds = time.perf_counter() - started
        out.seek(0), log.seek(0)
        if status:
            raise subprocess.SubprocessError((out.read() + log.read())[-3000:])
        return {"seconds": seconds} | {f"{k}_gb": v / 1e9 for k, v in peaks.items()}, out.read()


def run(
    config: Path, output: Path, *settings: str, way: str = "command", master: str = "local[*]"
) -> tuple[dict[str, float], dict[str, Any]]:
    """A run as a whole process: its costs and its summary. `master` is for spark-submit."""
    start = [sys.executable]
    if way == "submit":
        jars = ",".join(map(str, delta_jars().glob("*.jar")))
        start = ["spark-submit", "--master", master, "--jars", jars, "--driver-memory", "3g"]
    costs, printed = timed(*start, HERE / "ways.py", way, config, output, *settings)
    summary = next(line for line in printed.splitlines() if line.startswith('{"run_id"'))
    return costs, json.loads(summary)


def peer(name: str, *arguments: object) -> tuple[float, str]:
    costs, printed = timed(sys.executable, HERE / "peers.py", name, *arguments)
    return costs["seconds"], printed


class Shape(NamedTuple):
    series: int
    length: int
    offset: str = "D"
    horizon: int = 28
    rate: float = 30
    padding: int = 0
    """Items are named by text this much longer than their number."""
    flagship: bool = False
    """One store has half the series."""
    known: int = 0
    """How many flags are known ahead. The first lifts sales by half, and the others do nothing."""

    @property
    def season(self) -> int:
        return {"D": 7, "W-MON": 52}[self.offset]


def write_panel(folder: Path, shape: Shape) -> Path:
    """Seasonal Poisson sales for 100 stores, as Parquet, and their config."""
    given = {"history": "sales", "keys": ["store", "item"], "time": "date", "target": "units"}
    (folder / "sales").mkdir(parents=True)
    if shape.known:
        given |= {"plan": "plan", "known": _flag_names(shape)}
        (folder / "plan").mkdir()
    random, size = np.random.default_rng(0), max(2_500_000 // shape.length, 1)
    for first in range(0, shape.series, size):
        ids = np.arange(first, min(first + size, shape.series))
        history, plan = _series(ids, shape, random)
        pq.write_table(history, folder / f"sales/{first}.parquet")
        if shape.known:
            pq.write_table(plan, folder / f"plan/{first}.parquet")
    (folder / "config.yaml").write_text(yaml.safe_dump({"input": given, "horizon": shape.horizon}))
    return folder / "config.yaml"


def _flag_names(shape: Shape) -> list[str]:
    return [f"flag_{number}" for number in range(shape.known)]


def _series(ids: np.ndarray, shape: Shape, random: np.random.Generator) -> tuple[pa.Table, ...]:
    """The history and the plan of these series."""
    periods = shape.length + (shape.horizon if shape.known else 0)
    dates = pd.date_range("2021-01-04", periods=periods, freq=shape.offset).to_numpy("M8[D]")
    t = np.arange(periods)
    level, phase, slope = random.normal(size=(3, len(ids), 1))
    season = 0.3 * np.sin(2 * np.pi * t / shape.season + phase)
    rate = shape.rate * np.exp(level / 2 + season + slope * t / shape.length / 5).ravel()
    flags = {name: random.random(len(rate)) < 0.1 for name in _flag_names(shape)}
    units = random.poisson(rate * 1.5 ** flags.get("flag_0", 0))
    keys = (ids % 100 * (ids % 2), ids) if shape.flagship else (ids % 100, ids // 100)
    store, item = (np.repeat(key, periods) for key in keys)
    if shape.padding:
        item = pa.array(["x" * shape.padding + str(i) for i in range(item[-1] + 1)]).take(item)
    rows = pa.table({"store": store, "item": item, "date": np.tile(dates, len(ids))} | flags)
    past = np.tile(t < shape.length, len(ids))
    return rows.append_column("units", [units]).filter(past), rows.filter(~past)
