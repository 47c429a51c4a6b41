"""The `shelfcast` command. Each command imports what it needs, so that `--help` is quick."""

import json
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shelfcast.errors import InputError, Missing, SetupError, count
from shelfcast.session.locations import redact, resolve

if TYPE_CHECKING:
    from shelfcast.output.store import Store

app = typer.Typer(
    help="Demand forecasts for every store and item.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

DEFAULT_OUTPUT = "shelfcast-output"

ConfigPath = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file.")]
Output = Annotated[str, typer.Option("--output", "-o", help="A folder, a URI or catalog.schema.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override the config, as in horizon=14."),
]
AsOf = Annotated[str | None, typer.Option(metavar="DATE", help="See no later history than this.")]
NewRun = Annotated[str | None, typer.Option(help="Reuse it on a retry.")]
Force = Annotated[bool, typer.Option("--force", help="Publish what the gate refuses.")]
WhichRun = Annotated[str | None, typer.Option(help="By default the live run.")]
Overwrite = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for a scheduler.")]


class EngineName(StrEnum):
    sail = "sail"
    spark = "spark"


def _choose_engine(name: EngineName | None) -> None:
    if name:
        os.environ["SHELFCAST_ENGINE"] = name


Engine = Annotated[
    EngineName | None,
    typer.Option(
        callback=_choose_engine,
        help="What to start on this machine. By default Sail, where it can do the job.",
    ),
]


def _start_again_with(part: str) -> None:
    """Under scripts/shelfcast, hand back to the script, which installs what is missing."""
    script, asked = os.environ.get("SHELFCAST_SCRIPT"), os.environ.get("SHELFCAST_PARTS", "")
    if script and part not in asked:
        variables = os.environ | {"SHELFCAST_PARTS": f"{asked} {part}"}
        os.execve(script, [script, *sys.argv[1:]], variables)


@contextmanager
def _reporting() -> Iterator[None]:
    """Exit 2 when the config or the data is at fault, and 1 on anything else."""
    try:
        yield
    except (InputError, SetupError) as error:
        if isinstance(error, Missing):
            _start_again_with(error.part)
        print(f"Error: {redact(str(error))}", file=sys.stderr)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "pyspark":
            print("Error: Spark is missing: pip install 'shelfcast[local]'.", file=sys.stderr)
        else:
            print(redact(traceback.format_exc()), file=sys.stderr)
        raise typer.Exit(1) from None


@app.command(epilog="Example: shelfcast run config.yaml --output out --set horizon=14")
def run(
    config: ConfigPath,
    output: Output = DEFAULT_OUTPUT,
    overrides: Overrides = None,
    run_id: NewRun = None,
    as_of: AsOf = None,
    force: Force = False,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Forecast every series and publish the tables."""
    with _reporting():
        from shelfcast import api

        checked = api.load(config, overrides or ())
        result = api.run(checked, output=output, run_id=run_id, as_of=as_of, force=force)
        print(json.dumps(result.summary) if as_json else f"\n{result!r}")


@app.command(epilog="Example: shelfcast predict config.yaml --output out")
def predict(
    config: ConfigPath,
    output: Output = DEFAULT_OUTPUT,
    overrides: Overrides = None,
    run_id: NewRun = None,
    as_of: AsOf = None,
    force: Force = False,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Forecast and publish with the live run's fit: no training, and no backtest."""
    with _reporting():
        from shelfcast import api

        checked = api.load(config, overrides or ())
        result = api.predict(checked, output=output, run_id=run_id, as_of=as_of, force=force)
        print(json.dumps(result.summary) if as_json else f"\n{result!r}")


@app.command(epilog="Example: shelfcast backtest config.yaml --set 'models=[ets, xgboost]'")
def backtest(
    config: ConfigPath,
    output: Output = DEFAULT_OUTPUT,
    overrides: Overrides = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Compare the models and write the tables, but leave the live forecast alone."""
    with _reporting():
        from shelfcast import api

        checked = api.load(config, overrides or ())
        result = api.run(checked, output=output, as_of=as_of, publish=False)
        print(json.dumps(result.summary) if as_json else f"\n{result!r}")


@app.command(epilog="Example: shelfcast features config.yaml --output out")
def features(
    config: ConfigPath,
    output: Output = DEFAULT_OUTPUT,
    overrides: Overrides = None,
    engine: Engine = None,
) -> None:
    """Write only the features table."""
    with _reporting():
        from shelfcast import api

        print(
            f"Run {api.write_features(api.load(config, overrides or ()), output)} wrote features."
        )


@app.command(epilog="Example: shelfcast demo --folder try-it")
def demo(
    folder: Annotated[Path, typer.Option(help="Where it all goes.")] = Path("shelfcast-demo"),
    engine: Engine = None,
) -> None:
    """Make up a small retailer's sales, and forecast them."""
    from shelfcast.demo import write_demo

    with _reporting():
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
    with _reporting():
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
    overrides: Overrides = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Report what a run would see, with no fitting."""
    with _reporting():
        from shelfcast import api
        from shelfcast.report.summary import check_text

        seen = api.check(api.load(config, overrides or ()), as_of=as_of)
        print(json.dumps(seen) if as_json else check_text(seen))
        if seen["faults"]:
            raise InputError("\n  ".join(["A run would not be published:", *seen["faults"]]))


def _store(output: str) -> "Store":
    from shelfcast.output.store import open_store
    from shelfcast.session.choice import find_session

    return open_store(find_session(output=output), output)


@app.command(epilog="Example: shelfcast runs --output out")
def runs(output: Output = DEFAULT_OUTPUT, as_json: AsJson = False, engine: Engine = None) -> None:
    """List the runs in an output."""
    with _reporting():
        from shelfcast.output.past_runs import list_runs
        from shelfcast.report.summary import runs_text

        found = list_runs(_store(output))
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
    with _reporting():
        from shelfcast.output import past_runs

        print(f"Run {past_runs.rollback(_store(output), run_id)} is live.")


@app.command(epilog="Example: shelfcast prune --keep 30 --output out")
def prune(
    keep: Annotated[int, typer.Option(min=0, help="How many of the latest runs to keep.")],
    output: Output = DEFAULT_OUTPUT,
    engine: Engine = None,
) -> None:
    """Delete old runs, but never the live one."""
    with _reporting():
        from shelfcast.output import past_runs

        print(f"Deleted {count(len(past_runs.prune(_store(output), keep)), 'run')}.")


@app.command(epilog="Example: shelfcast score config.yaml --output out")
def score(
    config: ConfigPath,
    output: Output = DEFAULT_OUTPUT,
    overrides: Overrides = None,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Score the published forecasts against the actuals that have come since."""
    with _reporting():
        from shelfcast import api
        from shelfcast.report.summary import scorecard_text

        rows = api.score(api.load(config, overrides or ()), output)
        print(json.dumps(rows) if as_json else scorecard_text(rows))


@app.command(epilog="Example: shelfcast orders config.yaml --set orders.stock=today.csv")
def orders(
    config: ConfigPath,
    output: Output = DEFAULT_OUTPUT,
    overrides: Overrides = None,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Make new orders from the live forecast, for new stock figures or other terms."""
    with _reporting():
        from shelfcast import api
        from shelfcast.report.orders import new_orders_text

        summary = api.orders(api.load(config, overrides or ()), output)
        print(json.dumps(summary) if as_json else new_orders_text(summary))


@app.command(epilog="Example: shelfcast replay config.yaml")
def replay(
    config: ConfigPath,
    overrides: Overrides = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
    engine: Engine = None,
) -> None:
    """Replay the orders on the latest history, beside two simple rules."""
    with _reporting():
        from shelfcast import api
        from shelfcast.report.orders import replay_text

        found = api.replay(api.load(config, overrides or ()), as_of=as_of)
        print(json.dumps(found) if as_json else replay_text(found))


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
    with _reporting():
        _check_target(file, (".csv", ".xlsx", ".parquet"), force)
        from shelfcast.output.export import export

        print(f"Wrote {count(export(_store(output), file, table, run_id, wide), 'row')} to {file}.")


@app.command(epilog="Example: shelfcast report report.html --output out")
def report(
    file: Annotated[Path, typer.Argument(help="The page to write.")] = Path("report.html"),
    output: Output = DEFAULT_OUTPUT,
    run_id: WhichRun = None,
    force: Overwrite = False,
    engine: Engine = None,
) -> None:
    """Write a run's report again."""
    with _reporting():
        _check_target(file, (".html",), force)
        from shelfcast.report.page import stored_page

        file.write_text(stored_page(_store(output), run_id), "utf-8")
        print(f"Wrote {file}.")


def _check_target(file: Path, endings: tuple[str, ...], force: bool) -> None:
    if file.suffix.lower() not in endings:
        raise InputError(f"{file} should end in {' or '.join(endings)}.")
    if file.exists() and not force:
        raise InputError(f"{file} exists. To replace it, add --force.")
    if not file.parent.is_dir():
        raise InputError(f"There is no folder {file.parent}.")


@app.command(epilog="Example: shelfcast models xgboost")
def models(
    name: Annotated[str | None, typer.Argument(help="Only this model.")] = None,
    engine: Engine = None,
) -> None:
    """List the models and their settings."""
    with _reporting():
        from shelfcast.cli.reference import models_text

        print(models_text(name))


@app.command(epilog="Example: shelfcast schema > config.schema.json")
def schema(engine: Engine = None) -> None:
    """Print the config's JSON Schema, for editors."""
    from shelfcast.cli.reference import json_schema

    print(json.dumps(json_schema(), indent=2))


def job(command: str) -> None:
    """One command as a Spark job. It returns on success, since Databricks takes any exit amiss."""
    try:
        app([command, *sys.argv[1:]], prog_name="shelfcast")
    except SystemExit as end:
        if end.code:
            raise
