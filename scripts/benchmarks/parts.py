"""Parts of a run, each beside the plain way to do it: parts.py [averages | rollout]."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

import shelfcast
from common import Shape, show, write_panel
from shelfcast.data.frames import unstaged
from shelfcast.data.grid import in_order
from shelfcast.data.read import Reader
from shelfcast.features.history import with_history
from shelfcast.features.spec import moving_mean
from shelfcast.models.neural.models import Mlp
from shelfcast.models.neural.windows import Windows
from shelfcast.preparing.inputs import Sources
from shelfcast.preparing.prepare import prepare
from shelfcast.progress import Progress
from shelfcast.session.choice import find_session


def _race(name: str, ours: Callable[[], object], plain: Callable[[], object]) -> None:
    """The best of three, taken in turns."""
    seconds = np.empty((3, 2))
    for turn, side in np.ndindex(3, 2):
        started = time.perf_counter()
        (ours, plain)[side]()
        seconds[turn, side] = time.perf_counter() - started
    best = seconds.min(axis=0)
    show(name, seconds=best[0], plain_seconds=best[1], ratio=best[0] / best[1])


def _consume(frame: DataFrame) -> None:
    frame.agg(*map(F.max, frame.columns)).collect()


def averages(folder: Path) -> None:
    cells = (F.col("id") % 5000).alias("series"), F.floor(F.col("id") / 5000).alias("period")
    grid = find_session().range(10_000_000).select(*cells, F.rand(0).alias("y"))
    widths = 7, 28, 91
    ours = with_history(grid, [moving_mean(width) for width in widths])
    plain = grid.withColumns(
        {f"m{w}": F.avg("y").over(in_order().rowsBetween(1 - w, 0)) for w in widths}
    )
    _race("moving averages", lambda: _consume(ours), lambda: _consume(plain))


def rollout(folder: Path) -> None:
    config = shelfcast.load(write_panel(folder, Shape(500, 400, "D", 90)))
    inputs = Sources().read(Reader(find_session(), config.input, unstaged), config)
    panel = prepare(config, inputs, unstaged, Progress(quiet=True)).series.collect()
    network = Mlp(epochs=2).fit(panel)
    windows = Windows(panel, network.encoding)
    start, tags, _ = windows.cut(np.arange(len(panel)), np.full(len(panel), panel.length), 0, 90)

    def stepwise() -> np.ndarray:
        window = start
        for step in range(90):
            inputs = [window[:, -31:], tags[:, step : step + 1]]
            value = network.net.model.predict(inputs, batch_size=len(panel), verbose=0)
            window = np.hstack([window, np.maximum(value, windows.floor)])
        return window[:, -90:]

    _race("rollout", lambda: network.rollout.paths(windows), stepwise)
    show(
        "rollout",
        largest_difference=float(np.abs(network.rollout.paths(windows)[:, 0] - stepwise()).max()),
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["averages", "rollout"]:
        with TemporaryDirectory() as scratch:
            globals()[name](Path(scratch))
