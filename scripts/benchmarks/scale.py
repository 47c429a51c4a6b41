"""Whole runs on made-up panels, beside their peers: scale.py [CASE...]. With none, all of them."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import pandas as pd
import psutil

import shelfcast
from common import HERE, Shape, peer, run, show, stages, timed, write_panel

NO_BACKTEST = "backtest.folds=0"
WEEKLY = 156, "W-MON", 13


def _ours(name: str, config: Path, *settings: str, output: Path | None = None, **how: str) -> dict:
    output = output or Path(mkdtemp(dir=config.parent))
    costs, summary = run(config, output, *settings, **how)
    stored = sum(file.stat().st_size for file in output.rglob("*.parquet"))
    costs |= {"tables": len([*output.glob("*/_delta_log")]), "tables_mb": stored / 1e6}
    costs["report_mb"] = Path(summary["report"]).stat().st_size / 1e6
    show(name, **costs, stages=stages(summary))
    return costs | summary["seconds"]


def _beside_statsforecast(ours: dict, folder: Path, shape: Shape, model: str, sample: int) -> None:
    """The peer runs a sample, then twice as many. The difference is what each series adds."""
    folder = Path(mkdtemp(dir=folder))
    write_panel(folder / "first", shape._replace(series=4, length=min(shape.length, 120)))
    write_panel(folder / "sample", shape._replace(series=sample))
    write_panel(folder / "double", shape._replace(series=2 * sample))
    whole, printed = peer("statsforecast_on_spark", folder, model, shape.season, *shape[2:4])
    _, once, twice = map(float, printed.split())
    theirs = whole - twice + (twice - once) * (shape.series / sample - 1)
    speed = theirs / ours["seconds"]
    show(f"  {model}", sample=sample, took=(once, twice), seconds=theirs, times_as_fast=speed)


def ways(folder: Path) -> None:
    """Holt-Winters by each way in, small and large."""
    for shape in (Shape(100, 200), Shape(50_000, 200)):
        config = write_panel(folder / str(shape.series), shape)
        for way in ("submit", "spark", "python", "command"):
            name = f"{shape.series:,} series by {way}"
            ours = _ours(name, config, "models=holt_winters", NO_BACKTEST, way=way)
        _beside_statsforecast(ours, folder, shape, "HoltWinters", min(shape.series, 1000))


def families(folder: Path) -> None:
    """One model of each family. `arima` has a case of its own, and trees.py has the trees' peer."""
    config = write_panel(folder, shape := Shape(2000, 200))
    peers = {"ets": ("AutoETS", 200), "theta": ("Theta", 500)}
    for model in ("ets", "theta", "factors", "xgboost", "mlp"):
        ours = _ours(model, config, f"models={model}", NO_BACKTEST)
        if model in peers:
            _beside_statsforecast(ours, folder, shape, *peers[model])


def shapes(folder: Path) -> None:
    """The default, on shapes that stress one part each."""
    for name, shape in {
        "many short": Shape(100_000, 12, "W-MON", 4),
        "few long": Shape(4, 20_000),
        "one large store": Shape(2000, 200, flagship=True),
        "long keys": Shape(2000, 200, padding=500),
        "mostly zeros": Shape(2000, 200, rate=0.05),
        "30 known columns": Shape(2000, 200, known=30),
        "730 steps": Shape(200, 1100, horizon=730),
    }.items():
        config = write_panel(folder / name, shape)
        for way in ("command", "predict"):
            _ours(f"{name} by {way}", config, output=config.parent / "out", way=way)


def million(folder: Path) -> None:
    _ours("a million series", write_panel(folder, Shape(1_000_000, *WEEKLY)))


def default(folder: Path) -> None:
    config = write_panel(folder, shape := Shape(50_000, *WEEKLY))
    _ours("the default", config, output=(output := folder / "out"))
    # Only the live run has rows in the other two.
    growing = set(output.iterdir()) - {output / "forecasts", output / "inputs"}
    stored = sum(file.stat().st_size for table in growing for file in table.rglob("*.parquet"))
    show("  each run adds", kb_a_series=stored / shape.series / 1000)
    _ours("predict", config, output=output, way="predict")


def default_on_spark(folder: Path) -> None:
    _ours("the default on Spark", write_panel(folder, Shape(50_000, *WEEKLY)), way="spark")


def _beside_laptop_peer(ours: dict, folder: Path, model: str) -> None:
    costs, _ = timed(sys.executable, HERE / "laptop_peer.py", folder, model, 7, "D", 28)
    theirs = costs["seconds"]
    show(f"  {model} with no Spark", seconds=theirs, times_as_fast=theirs / ours["seconds"])


def arima(folder: Path) -> None:
    ours = _ours("arima", write_panel(folder, Shape(100, 200)), "models=arima", NO_BACKTEST)
    _beside_laptop_peer(ours, folder, "AutoARIMA")


def laptop(folder: Path) -> None:
    for series in (100, 1000):
        config = write_panel(folder / str(series), Shape(series, 200))
        ours = _ours(f"{series:,} series", config, "models=ets", NO_BACKTEST)
        _beside_laptop_peer(ours, config.parent, "AutoETS")


def _small_job(folder: Path, days: int) -> Path:
    config = write_panel(folder, Shape(100, days))
    with config.open("a") as file:
        file.write("models: [ets]\nbacktest: {folds: 0}\n")
    return config


def _time_commands(config: Path, output: Path) -> None:
    """Those that fit nothing."""
    program, folder = Path(sys.executable).with_name("shelfcast"), config.parent
    show("check", **timed(program, "check", config)[0])
    for command in (
        ["predict", config],
        ["runs"],
        ["explain", 0, 0],
        ["export", folder / "forecast.csv"],
        ["workbook", folder / "meeting.xlsx"],
        ["score", config],
        ["rollback"],
        ["prune", "--keep=1"],
    ):
        show(command[0], **timed(program, *command, "--output", output)[0])


def commands(folder: Path) -> None:
    """On an output with two small runs."""
    config, output = _small_job(folder, 200), folder / "output"
    for _ in range(2):
        run(config, output)
    _time_commands(config, output)


def nightly(folder: Path) -> None:
    """The same, on an output that has had a run on each night of a year."""
    config, output = _small_job(folder, 200 + 365), folder / "output"
    history = pd.read_parquet(folder / "sales")
    for night, day in enumerate(sorted(set(history["date"]))[-365:]):
        started = time.perf_counter()
        job = shelfcast.predict if night % 7 else shelfcast.run
        result = job(config, history[history["date"] <= day], output=output, quiet=True)
        if night % 30 == 1:
            seconds = time.perf_counter() - started
            show(f"night {night}, in one process", seconds=seconds, stages=stages(result.summary))
    _time_commands(config, output)


@contextmanager
def _cluster(workers: int, folder: Path) -> Iterator[str]:
    """A standalone master on this machine, with workers of one core each."""
    deploy, master = "org.apache.spark.deploy", "spark://127.0.0.1:17077"
    here = "--host", "127.0.0.1", "--webui-port", "0"
    worker = f"{deploy}.worker.Worker", *here, "-c", "1", "-m", "2g", "-d", folder, master
    commands = [(f"{deploy}.master.Master", *here, "--port", "17077"), *[worker] * workers]
    with open(folder / "cluster.log", "w") as log:
        started = [psutil.Popen(["spark-class", *c], stdout=log, stderr=log) for c in commands]
    try:
        yield master
    finally:
        for process in started:
            process.terminate()
        psutil.wait_procs(started)


def executors(folder: Path) -> None:
    config, seconds = write_panel(folder, Shape(200, 200)), []
    for workers in (1, 2):
        with _cluster(workers, folder) as master:
            how = {"way": "submit", "master": master}
            ours = _ours(f"{workers} executors", config, "models=arima", NO_BACKTEST, **how)
        seconds.append(ours["forecasting"])
    show("  the grouped pass", times_as_fast=seconds[0] / seconds[1])


CASES = [laptop, commands, nightly, ways, families, shapes, arima, executors]
CASES += [default, default_on_spark, million]

if __name__ == "__main__":
    for case in [globals()[name] for name in sys.argv[1:]] or CASES:
        with TemporaryDirectory() as scratch:
            case(Path(scratch))
