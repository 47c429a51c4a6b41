"""The commands that describe the models and the config."""

import json
from typing import Annotated

import typer

from shelfcast.cli.shared import (
    Engine,
    app,
    reporting,
)


@app.command(epilog="Example: shelfcast models xgboost")
def models(
    name: Annotated[str | None, typer.Argument(help="Only this model.")] = None,
    engine: Engine = None,
) -> None:
    """List the models and their settings."""
    with reporting():
        from shelfcast.cli.descriptions import models_text

        print(models_text(name))


@app.command(epilog="Example: shelfcast schema > config.schema.json")
def schema(engine: Engine = None) -> None:
    """Print the config's JSON Schema, for editors."""
    from shelfcast.cli.descriptions import json_schema

    print(json.dumps(json_schema(), indent=2))
