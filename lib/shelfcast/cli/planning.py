"""The commands that answer a planner's questions."""

import json
from pathlib import Path
from typing import Annotated

import typer

from shelfcast.cli.shared import (
    DEFAULT_OUTPUT,
    TABLE_FILES,
    AsJson,
    AsOf,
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


@app.command(epilog="Example: shelfcast orders config.yaml --set orders.stock=today.csv")
def orders(
    config: ConfigPath,
    output: Output = DEFAULT_OUTPUT,
    settings: Settings = None,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Make new orders from the live forecast, for new stock figures or other terms."""
    with reporting():
        from shelfcast import api
        from shelfcast.report.orders import new_orders_text

        summary = api.orders(api.load(config, settings or ()), output)
        print(json.dumps(summary) if as_json else new_orders_text(summary))


@app.command(epilog="Example: shelfcast replay config.yaml")
def replay(
    config: ConfigPath,
    settings: Settings = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Replay the orders on the latest history, beside two simple rules."""
    with reporting():
        from shelfcast import api
        from shelfcast.report.orders import replay_text

        found = api.replay(api.load(config, settings or ()), as_of=as_of)
        print(json.dumps(found) if as_json else replay_text(found))


@app.command(epilog="Example: shelfcast explain Harbour Cola --output out")
def explain(
    keys: Annotated[
        list[str] | None,
        typer.Argument(
            help="A series' keys in order. For a total: fewer, or as in category=Drinks."
        ),
    ] = None,
    output: Output = DEFAULT_OUTPUT,
    run_id: WhichRun = None,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Split a forecast into its baseline, season, events, price and known columns."""
    with reporting():
        from shelfcast.questions.explain import explanation
        from shelfcast.questions.selection import Selection
        from shelfcast.questions.stored_run import StoredRun
        from shelfcast.report.answers import explanation_json, explanation_text

        run = StoredRun.find(store_at(output), run_id)
        parts = explanation(run, Selection.of_words(run.config.input, keys or []))
        print(explanation_json(parts) if as_json else explanation_text(parts))


@app.command(epilog="Example: shelfcast what-if config.yaml cheaper.csv --output out")
def what_if(
    config: ConfigPath,
    plan: Annotated[str, typer.Argument(help="The prices and known columns to try.")],
    output: Output = DEFAULT_OUTPUT,
    save: Annotated[
        Path | None, typer.Option(help="A .csv, .xlsx or .parquet file for every changed period.")
    ] = None,
    force: Overwrite = False,
    settings: Settings = None,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Compare another plan with the live forecast, which stays as it is."""
    with reporting():
        if save:
            check_target(save, TABLE_FILES, force)
        from shelfcast import api
        from shelfcast.output.export import write_file
        from shelfcast.report.answers import comparison_json, comparison_text

        checked = api.load(config, settings or ())
        found = api.what_if(checked, plan, output)
        if save:
            write_file(found.periods, save, "What if")
        print(
            comparison_json(found) if as_json else comparison_text(found, len(checked.input.keys))
        )


@app.command(epilog="Example: shelfcast serve --output out --port 8050")
def serve(
    output: Output = DEFAULT_OUTPUT,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8050,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    name: Annotated[
        list[str] | None,
        typer.Option(help="A host name by which browsers reach it, as behind a proxy."),
    ] = None,
    engine: Engine = None,
) -> None:
    """Explore the live forecast in a browser."""
    with reporting():
        from shelfcast.explorer.server import serve_output
        from shelfcast.session.sail import expect_lookups

        expect_lookups()
        serve_output(store_at(output), host, port, name or [])
