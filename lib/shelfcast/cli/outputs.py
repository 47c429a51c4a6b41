"""The commands that look after an output, and copy from it."""

import json
from pathlib import Path
from typing import Annotated

import typer

from shelfcast.cli.shared import (
    DEFAULT_OUTPUT,
    TABLE_FILES,
    AsJson,
    ConfigPath,
    Engine,
    Output,
    Overwrite,
    Settings,
    WhichRun,
    app,
    check_target,
    reporting,
    store_at,
)
from shelfcast.errors import count


@app.command(epilog="Example: shelfcast runs --output out")
def runs(output: Output = DEFAULT_OUTPUT, as_json: AsJson = False, engine: Engine = None) -> None:
    """List the runs in an output."""
    with reporting():
        from shelfcast.output.past_runs import list_runs
        from shelfcast.report.summary import runs_text

        found = list_runs(store_at(output))
        print(json.dumps(found, default=str) if as_json else runs_text(found))


@app.command(epilog="Example: shelfcast rollback --output out")
def rollback(
    run_id: Annotated[
        str | None, typer.Argument(help="By default the one that was live before.")
    ] = None,
    output: Output = DEFAULT_OUTPUT,
    engine: Engine = None,
) -> None:
    """Make an earlier run live."""
    with reporting():
        from shelfcast.output import past_runs

        print(f"Run {past_runs.rollback(store_at(output), run_id)} is live.")


@app.command(epilog="Example: shelfcast prune --keep 30 --output out")
def prune(
    keep: Annotated[int, typer.Option(min=0, help="How many of the latest runs to keep.")],
    output: Output = DEFAULT_OUTPUT,
    engine: Engine = None,
) -> None:
    """Delete old runs, but never the live one."""
    with reporting():
        from shelfcast.output import past_runs

        print(f"Deleted {count(len(past_runs.prune(store_at(output), keep)), 'run')}.")


@app.command(epilog="Example: shelfcast score config.yaml --output out")
def score(
    config: ConfigPath,
    output: Output = DEFAULT_OUTPUT,
    settings: Settings = None,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Score the published forecasts against the actuals that have come since."""
    with reporting():
        from shelfcast import api
        from shelfcast.report.summary import scorecard_text

        rows = api.score(api.load(config, settings or ()), output)
        print(json.dumps(rows) if as_json else scorecard_text(rows))


@app.command(epilog="Example: shelfcast export order.xlsx --output out --table orders")
def export(
    file: Annotated[Path, typer.Argument(help="A .csv, .xlsx or .parquet file to write.")],
    output: Output = DEFAULT_OUTPUT,
    table: Annotated[str, typer.Option(help="Which table.")] = "forecasts",
    wide: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Only this value, with periods across.")
    ] = None,
    run_id: WhichRun = None,
    force: Overwrite = False,
    engine: Engine = None,
) -> None:
    """Write a table to one file."""
    with reporting():
        check_target(file, TABLE_FILES, force)
        from shelfcast.output.export import export

        print(
            f"Wrote {count(export(store_at(output), file, table, run_id, wide), 'row')} to {file}."
        )


@app.command(epilog="Example: shelfcast workbook meeting.xlsx --output out --months")
def workbook(
    file: Annotated[Path, typer.Argument(help="The .xlsx file to write.")],
    output: Output = DEFAULT_OUTPUT,
    months: Annotated[bool, typer.Option("--months", help="Sum the periods to months.")] = False,
    run_id: WhichRun = None,
    force: Overwrite = False,
    engine: Engine = None,
) -> None:
    """Export a workbook for a meeting: a sheet for each level, and what needs attention."""
    with reporting():
        check_target(file, (".xlsx",), force)
        from shelfcast.questions.stored_run import StoredRun
        from shelfcast.questions.workbook import export_workbook

        export_workbook(StoredRun.find(store_at(output), run_id), file, months)
        print(f"Wrote {file}.")


@app.command(epilog="Example: shelfcast report report.html --output out")
def report(
    file: Annotated[Path, typer.Argument(help="The page to write.")] = Path("report.html"),
    output: Output = DEFAULT_OUTPUT,
    run_id: WhichRun = None,
    force: Overwrite = False,
    engine: Engine = None,
) -> None:
    """Write a run's report again."""
    with reporting():
        check_target(file, (".html",), force)
        from shelfcast.report.page import stored_page

        file.write_text(stored_page(store_at(output), run_id), "utf-8")
        print(f"Wrote {file}.")
