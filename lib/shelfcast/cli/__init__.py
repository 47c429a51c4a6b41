"""The `shelfcast` command. Each command imports what it needs, so that `--help` is quick."""

import sys

# Each of these modules adds its commands to the app, in the order that `--help` lists them.
from shelfcast.cli import forecasting, outputs, planning, reference  # noqa: F401
from shelfcast.cli.shared import app


def job(command: str) -> None:
    """One command as a Spark job. It returns on success, since Databricks takes any exit amiss."""
    try:
        app([command, *sys.argv[1:]], prog_name="shelfcast")
    except SystemExit as end:
        if end.code:
            raise
