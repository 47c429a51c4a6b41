"""What the commands share: the app, their options, and how they end on an error."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shelfcast.errors import InputError, Missing, SetupError
from shelfcast.session.locations import redact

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
TABLE_FILES = (".csv", ".xlsx", ".parquet")

ConfigPath = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file.")]
Output = Annotated[str, typer.Option("--output", "-o", help="A folder, a URI or catalog.schema.")]
Settings = Annotated[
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
def reporting() -> Iterator[None]:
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


def store_at(output: str) -> "Store":
    from shelfcast.output.store import open_store
    from shelfcast.session.choice import find_session

    return open_store(find_session(output=output), output)


def check_target(file: Path, endings: tuple[str, ...], force: bool) -> None:
    if file.suffix.lower() not in endings:
        raise InputError(f"{file} should end in {' or '.join(endings)}.")
    if file.exists() and not force:
        raise InputError(f"{file} exists. To replace it, add --force.")
    if not file.parent.is_dir():
        raise InputError(f"There is no folder {file.parent}.")
