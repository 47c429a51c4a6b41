"""An output serves one set of keys, and its live forecast one target and frequency."""

import json
from typing import Any

from shelfcast.config import Config
from shelfcast.config.input import Input
from shelfcast.data.sales import Sales
from shelfcast.errors import InputError
from shelfcast.output.live import live_run
from shelfcast.output.store import Store


def subject(config: dict[str, Any], frequency: str) -> str:
    """What a run forecasts, from its stored config. Only runs that share it can be compared."""
    given = config["input"]
    formula = given.get("derive", {}).get(given["target"])
    return f"{given['target']}{f' ({formula})' if formula else ''} by {frequency}"


def refuse_other_subject(store: Store, config: Config, frequency: str) -> None:
    if (live := live_run(store.find("forecasts"))) is None:
        return
    mine = subject(config.model_dump(), frequency)
    for record in store.rows("runs", live.run_id):
        theirs = subject(json.loads(record["config"]), record["frequency"] or frequency)
        if theirs.casefold() != mine.casefold():
            raise InputError(
                f"The live forecast in {store.location} is of {theirs}, and this run's is of "
                f"{mine}. Choose another output, or add --force to replace it."
            )


def refuse_other_keys(store: Store, sales: Sales, given: Input) -> None:
    """An output's tables serve one set of keys, and one kind of time."""
    archive = store.find("archive")
    if archive is None:
        return
    theirs = archive.dtypes[: archive.columns.index("forecast")]
    types = dict(sales.rows.dtypes)
    mine = [(name, types[key]) for key, name in given.key_columns.items()]
    mine.append((given.time, sales.timeline.spark_type.simpleString()))
    if theirs != mine:
        raise InputError(
            f"{store.location} holds forecasts by {_listed(theirs)}, and this run's are by "
            f"{_listed(mine)}. Choose another output."
        )


def _listed(columns: list[tuple[str, str]]) -> str:
    return ", ".join(f"{name} ({kind})" for name, kind in columns)
