"""Timing whole processes, and making panels to time them on."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

HERE = Path(__file__).resolve().parent
SHELFCAST = [sys.executable, "-c", "from shelfcast.cli import app; app()"]


def show(name: str, **figures: Any) -> None:
    rounded = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in figures.items()}
    print(name, json.dumps(rounded), flush=True)


def timed(*command: object) -> tuple[dict[str, float], str]:
    """A process's seconds and the peak gigabytes of its Python, its JVM and one worker."""
    peaks, started = {"python": 0, "jvm": 0, "worker": 0}, time.perf_counter()
    with TemporaryFile("w+") as out, TemporaryFile("w+") as log:
        process = psutil.Popen([str(part) for part in command], stdout=out, stderr=log)
        while True:
            with suppress(psutil.Error):
                for each in [process, *process.children(recursive=True)]:
                    role = (
                        "jvm"
                        if each.exe().endswith("java")
                        else "python"
                        if each is process
                        else "worker"
                    )
                    peaks[role] = max(peaks[role], each.memory_info().rss)
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.25)
                break
        seconds = time.perf_counter() - started
        out.seek(0), log.seek(0)
        if status:
            raise subprocess.SubprocessError(log.read()[-3000:])
        return {"seconds": seconds} | {f"{k}_gb": v / 1e9 for k, v in peaks.items()}, out.read()


def run(config: Path, output: Path, *settings: str) -> tuple[dict[str, float], dict[str, Any]]:
    """`shelfcast run`, as a whole process: its costs and its summary."""
    overrides = [part for setting in settings for part in ("--set", setting)]
    costs, printed = timed(*SHELFCAST, "run", config, "--output", output, "--json", *overrides)
    return costs, json.loads(printed)


def peer(name: str, *arguments: object) -> tuple[float, str]:
    costs, printed = timed(sys.executable, HERE / "peers.py", name, *arguments)
    return costs["seconds"], printed


def write_panel(
    folder: Path,
    series: int,
    length: int,
    offset: str,
    horizon: int,
    rate: float = 30,
    name: str = "",
) -> Path:
    """Seasonal Poisson sales for 100 stores, as Parquet, and their config. `name` pads the keys."""
    (folder / "sales").mkdir(parents=True)
    dates, random = (
        pd.date_range("2021-01-04", periods=length, freq=offset).date,
        np.random.default_rng(0),
    )
    t, season = np.arange(length), {"D": 7, "W-MON": 52, "h": 24}[offset]
    for first in range(0, series, size := max(2_500_000 // length, 1)):
        ids = np.arange(first, min(first + size, series))
        level, phase, slope = random.normal(size=(3, len(ids), 1))
        shape = np.exp(
            level / 2 + 0.3 * np.sin(2 * np.pi * t / season + phase) + slope * t / length / 5
        )
        store, item = (np.repeat(part, length) for part in (ids % 100, ids // 100))
        if name:
            item = pa.array([f"{name}{i}" for i in range(item.max() + 1)]).take(item)
        columns = {
            "store": store,
            "item": item,
            "date": np.tile(np.array(dates, "M8[D]"), len(ids)),
        }
        table = pa.table(columns | {"units": random.poisson(rate * shape).ravel()})
        pq.write_table(table, folder / "sales" / f"{first}.parquet")
    given = {"history": "sales", "keys": ["store", "item"], "time": "date", "target": "units"}
    (folder / "config.yaml").write_text(yaml.safe_dump({"input": given, "horizon": horizon}))
    return folder / "config.yaml"
