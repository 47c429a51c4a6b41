"""Telling the user what a run is doing, and timing it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rich.console import Console
from rich.text import Text

from shelfcast.session.locations import redact

_SECONDS_BETWEEN_LOG_LINES = 60
_BAR = 20

_bar: ContextVar[list[str]] = ContextVar("bar")


def advance(done: int, total: int) -> None:
    """Tell the current step, if there is one, how far its work on the driver has come."""
    filled = _BAR * done // total
    _bar.get([""])[0] = f"[{'#' * filled:{_BAR}}] {done} of {total}"


class Progress:
    """A spinner on a terminal, and a line now and then in a log."""

    def __init__(self, quiet: bool = False) -> None:
        self.console = Console(
            stderr=True, quiet=quiet, highlight=False, markup=False, soft_wrap=True
        )
        self.seconds: dict[str, float] = {}
        self.warnings: list[str] = []
        self.detail: Callable[[], str] = str
        """What to show beside the current step."""

    def watch(self, tracker: Any) -> None:
        """Show the tasks that Spark's status tracker tells of."""
        self.detail = lambda: _tasks(tracker)

    def warn(self, message: str) -> None:
        self.warnings.append(redact(message))
        self.console.print(f"Note: {self.warnings[-1]}", style="yellow")

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        started, done = time.perf_counter(), threading.Event()
        title, bar = name[:1].upper() + name[1:], [""]
        _bar.set(bar)
        with self.console.status(Text(title)) as status:

            def follow() -> None:
                live = self.console.is_terminal
                while not done.wait(0.5 if live else _SECONDS_BETWEEN_LOG_LINES):
                    seconds = time.perf_counter() - started
                    line = Text(f"{title}: {seconds:.0f} s {bar[0] or self.detail()}")
                    (status.update if live else self.console.print)(line)

            threading.Thread(target=follow, daemon=True).start()
            try:
                yield
            finally:
                done.set()
                self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - started
        self.console.print(f"{title}: {self.seconds[name]:.1f} s", style="dim")


def _tasks(tracker: Any) -> str:
    stages = [tracker.getStageInfo(stage) for stage in tracker.getActiveStageIds()]
    total = sum(stage.numTasks for stage in stages if stage)
    done = sum(stage.numCompletedTasks for stage in stages if stage)
    return f"({done} of {total} tasks)" if total > 1 else ""
