"""Whole runs on made-up panels, beside their peers: scale.py [CASE...]. With none, all of them."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from common import peer, run, show, write_panel

NO_BACKTEST = "backtest.folds=0"


def _ours(name: str, config: Path, *settings: str) -> float:
    costs, summary = run(config, config.parent / "out", *settings)
    stages = {stage: round(seconds) for stage, seconds in summary["seconds"].items()}
    stored = sum(file.stat().st_size for file in (config.parent / "out").rglob("*.parquet"))
    report = Path(summary["report"]).stat().st_size
    show(name, **costs, tables_mb=stored / 1e6, report_mb=report / 1e6, stages=stages)
    return costs["seconds"]


def _statsforecast(folder: Path, series: int, sample: int, shape: tuple, *model: object) -> float:
    """The peer's seconds for all series: its start-up once, and the rest scaled from a sample."""
    seconds = []
    for size in (4, sample):
        write_panel(folder / str(size), size, *shape)
        seconds.append(peer("statsforecast_on_spark", folder / str(size), *model, *shape[1:])[0])
    show("statsforecast", start_up=seconds[0], sample=sample, seconds=seconds[1])
    return seconds[0] + (seconds[1] - seconds[0]) * series / sample


def holt_winters(folder: Path) -> None:
    shape = 200, "D", 28
    ours = _ours(
        "50,000 x 200", write_panel(folder, 50_000, *shape), "models=holt_winters", NO_BACKTEST
    )
    theirs = _statsforecast(folder, 50_000, 5000, shape, "HoltWinters", 7)
    show("holt_winters", peer_seconds=theirs, times_as_fast=theirs / ours)


def million(folder: Path) -> None:
    shape = 156, "W-MON", 13
    ours = _ours(
        "1,000,000 x 156", write_panel(folder, 1_000_000, *shape), "models=ets", NO_BACKTEST
    )
    theirs = _statsforecast(folder, 1_000_000, 100, shape, "AutoETS", 52)
    show("ets", peer_seconds=theirs, times_as_fast=theirs / ours)


def default_small(folder: Path) -> None:
    _ours("20,000 x 156", write_panel(folder, 20_000, 156, "W-MON", 13))


def default_large(folder: Path) -> None:
    _ours("200,000 x 156", write_panel(folder, 200_000, 156, "W-MON", 13))


def arima(folder: Path) -> None:
    ours = _ours("600 x 200", write_panel(folder, 600, 200, "D", 28), "models=arima", NO_BACKTEST)
    theirs = peer("bare_arima", folder, 7, "D", 28)[0]
    show("arima", peer_seconds=theirs, cost=ours / theirs)


def hundred(folder: Path) -> None:
    ours = _ours("100 x 200", write_panel(folder, 100, 200, "D", 28), "models=ets", NO_BACKTEST)
    tables = len(list((folder / "out").glob("*/_delta_log")))
    theirs = peer("bare_spark", folder, tables)[0]
    show("hundred", tables=tables, peer_seconds=theirs, cost=ours / theirs)


def shapes(folder: Path) -> None:
    """The default models, on shapes that stress one part each."""
    for name, arguments in {
        "many short": (100_000, 12, "W-MON", 4),
        "few long": (4, 20_000, "D", 28),
        "long keys": (5000, 200, "D", 28, 30, "x" * 500),
        "mostly zeros": (5000, 200, "D", 28, 0.05),
        "730 steps": (200, 1100, "D", 730),
    }.items():
        _ours(name, write_panel(folder / name, *arguments), NO_BACKTEST)


CASES = [holt_winters, hundred, arima, shapes, default_small, default_large, million]

if __name__ == "__main__":
    for case in [globals()[name] for name in sys.argv[1:]] or CASES:
        with TemporaryDirectory() as scratch:
            case(Path(scratch))
