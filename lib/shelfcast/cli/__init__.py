"""The `shelfcast` command. Each command imports what it needs, so that `--help` is quick."""

import sys

from shelfcast.cli import forecasting, outputs, planning, settings  # noqa: F401 (they add commands)
from shelfcast.cli.shared import app


def job(command: str) -> None:
    """One command as a Spark job. It returns on success, since Databricks takes any exit amiss."""
    try:
        app([command, *sys.argv[1:]], prog_name="shelfcast")
    except SystemExit as end:
        if end.code:
            raise
