"""The commands that read the history."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from shelfcast.cli.shared import (
    DEFAULT_OUTPUT,
    AsJson,
    AsOf,
    ConfigPath,
    Engine,
    Force,
    NewRun,
    Output,
    Settings,
    app,
    reporting,
)
from shelfcast.errors import InputError
from shelfcast.session.locations import resolve


@app.command(epilog="Example: shelfcast demo --folder try-it")
def demo(
    folder: Annotated[Path, typer.Option(help="Where it all goes.")] = Path("shelfcast-demo"),
    engine: Engine = None,
) -> None:
    """Make up a small retailer's sales, and forecast them."""
    from shelfcast.demo import write_demo

    with reporting():
        config = write_demo(folder)
    print(f"Wrote two years of made-up sales, a plan, the stock and {config}.")
    run(config, os.path.abspath(folder / "output"))


@app.command(epilog="Example: shelfcast init sales.csv")
def init(
    data: Annotated[str, typer.Argument(metavar="FILE", help="Past sales, as a file or a table.")],
    config: Annotated[Path, typer.Option(help="The config to write.")] = Path("shelfcast.yaml"),
    encoding: Annotated[str, typer.Option(help="Of a text file.")] = "UTF-8",
    engine: Engine = None,
) -> None:
    """Look at the data, and write a config for it."""
    with reporting():
        if config.exists() or not config.parent.is_dir():
            fault = "exists" if config.exists() else "is in no folder that exists"
            raise InputError(f"{config} {fault}. Name another with --config.")
        from shelfcast.session.choice import find_session
        from shelfcast.starter.write import write_config

        data = resolve(data, Path.cwd())
        write_config(find_session([data]), data, config, encoding)
        print(
            f"{config.read_text('utf-8')}\nWrote {config}. Check it, then: shelfcast run {config}"
        )


@app.command(epilog="Example: shelfcast check config.yaml")
def check(
    config: ConfigPath,
    settings: Settings = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Report what a run would see, with no fitting."""
    with reporting():
        from shelfcast import api
        from shelfcast.report.summary import check_text

        seen = api.check(api.load(config, settings or ()), as_of=as_of)
        print(json.dumps(seen) if as_json else check_text(seen))
        if seen["faults"]:
            raise InputError("\n  ".join(["A run would not be published:", *seen["faults"]]))


@app.command(epilog="Example: shelfcast run config.yaml --output out --set horizon=14")
def run(
    config: ConfigPath,
    output: Output = DEFAULT_OUTPUT,
    settings: Settings = None,
    run_id: NewRun = None,
    as_of: AsOf = None,
    force: Force = False,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Forecast every series and publish the tables."""
    with reporting():
        from shelfcast import api

        checked = api.load(config, settings or ())
        result = api.run(checked, output=output, run_id=run_id, as_of=as_of, force=force)
        print(json.dumps(result.summary) if as_json else f"\n{result!r}")


@app.command(epilog="Example: shelfcast predict config.yaml --output out")
def predict(
    config: ConfigPath,
    output: Output = DEFAULT_OUTPUT,
    settings: Settings = None,
    run_id: NewRun = None,
    as_of: AsOf = None,
    force: Force = False,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Forecast and publish with the live run's fit: no training, and no backtest."""
    with reporting():
        from shelfcast import api

        checked = api.load(config, settings or ())
        result = api.predict(checked, output=output, run_id=run_id, as_of=as_of, force=force)
        print(json.dumps(result.summary) if as_json else f"\n{result!r}")


@app.command(epilog="Example: shelfcast backtest config.yaml --set 'models=[ets, xgboost]'")
def backtest(
    config: ConfigPath,
    output: Output = DEFAULT_OUTPUT,
    settings: Settings = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Compare the models and write the tables, but leave the live forecast alone."""
    with reporting():
        from shelfcast import api

        checked = api.load(config, settings or ())
        result = api.run(checked, output=output, as_of=as_of, publish=False)
        print(json.dumps(result.summary) if as_json else f"\n{result!r}")


@app.command(epilog="Example: shelfcast features config.yaml --output out")
def features(
    config: ConfigPath,
    output: Output = DEFAULT_OUTPUT,
    settings: Settings = None,
    engine: Engine = None,
) -> None:
    """Write only the features table."""
    with reporting():
        from shelfcast import api

        print(f"Run {api.write_features(api.load(config, settings or ()), output)} wrote features.")
