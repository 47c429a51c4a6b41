"""This checkout beside another version, as whole processes: versions.py COMMAND [SERIES]

COMMAND is the other version's `shelfcast`. The default runs on SERIES weekly series.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from common import Shape, run, show, stages, timed, write_panel


def compare(name: str, config: Path, *settings: str, ways: tuple[str, ...]) -> None:
    options = [f"--set={setting}" for setting in settings]
    theirs, _ = timed(sys.argv[1], "run", config, "--output", config.parent / "theirs", *options)
    show(f"{name}, the other version", **theirs)
    for way in ways:
        output = config.parent / ("spark" if way == "spark" else "ours")
        costs, summary = run(config, output, *settings, way=way)
        speed = theirs["seconds"] / costs["seconds"]
        show(f"{name} by {way}", **costs, times_as_fast=speed, stages=stages(summary))


if __name__ == "__main__":
    series = int(sys.argv[2]) if sys.argv[2:] else 200_000
    with TemporaryDirectory() as scratch:
        small = write_panel(Path(scratch, "small"), Shape(100, 200))
        compare("100 series", small, "models=ets", "backtest.folds=0", ways=("command",))
        large = write_panel(Path(scratch, "large"), Shape(series, 156, "W-MON", 13))
        compare(f"{series:,} series", large, ways=("command", "predict", "spark"))
