"""The functions that `import shelfcast` offers. Spark is imported only once the config is sound."""

from __future__ import annotations

import os
import re
import tempfile
from typing import TYPE_CHECKING, Any

from shelfcast.config import Config
from shelfcast.config_file import ConfigLike, load
from shelfcast.errors import InputError
from shelfcast.locations import redact
from shelfcast.models.registry import build_models
from shelfcast.progress import Progress
from shelfcast.tables.schemas import refuse_clashes

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from shelfcast.data.sources import TableLike
    from shelfcast.result import Result


def run(
    config: ConfigLike,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    output: str | os.PathLike[str] | None = None,
    spark: SparkSession | None = None,
    *,
    run_id: str | None = None,
    as_of: object = None,
    force: bool = False,
    publish: bool = True,
    quiet: bool = False,
) -> Result:
    """Forecast every series, write the tables to `output`, and publish them if they pass the gate.

    `config` is a YAML file or a dict. `history` and `plan`, as Spark or pandas frames, take the
    place of those it names. `output` is a folder, a URI or `catalog.schema`; on one machine it may
    be left out, for a temporary folder. With `publish=False` the run never goes live.
    Raises InputError if the config or the data is at fault.
    """
    checked = load(config)
    models = build_models(checked)
    refuse_clashes(checked)
    if run_id is not None and not re.fullmatch(r"[A-Za-z0-9][\w.:+@=-]{0,199}", run_id, re.ASCII):
        raise InputError(f"A run id is letters, digits and . _ : + @ = -, not '{run_id}'.")

    from shelfcast.pipeline import Request, forecast
    from shelfcast.session.differences import is_classic
    from shelfcast.tables.store import open_store

    progress = Progress(quiet)
    with progress.step("starting"):
        spark = spark or _session(checked, history, plan, output)
        store = open_store(spark, output or _scratch(spark))
    if is_classic(spark):
        progress.watch(spark.sparkContext.statusTracker())
    until = None if as_of is None else str(as_of).removesuffix(" 00:00:00")
    try:
        return forecast(
            Request(checked, models, history, plan, run_id, until, force, publish), store, progress
        )
    except Exception as error:
        if (said := redact(str(error))) == str(error):
            raise
        raise (InputError if isinstance(error, InputError) else RuntimeError)(said) from None


def check(
    config: ConfigLike,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    spark: SparkSession | None = None,
    *,
    as_of: str | None = None,
) -> dict[str, Any]:
    """What a run would see, with no fitting. `faults` lists what would stop it from going live."""
    checked = load(config)
    build_models(checked)
    refuse_clashes(checked)

    from shelfcast.checking import inspect

    spark = spark or _session(checked, history, plan)
    return inspect(spark, checked, Progress(), history, plan, as_of)


def score(
    config: ConfigLike, output: str | os.PathLike[str], spark: SparkSession | None = None
) -> list[dict[str, Any]]:
    """The rows of a scorecard for the output's published runs, against the config's history."""
    checked = load(config)

    from shelfcast import checking
    from shelfcast.tables.store import open_store

    store = open_store(spark or _session(checked, output=output), output)
    return checking.score(store, checked, Progress())


def _session(
    config: Config,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    output: object = None,
) -> SparkSession:
    from shelfcast.session.choice import find_session

    history = config.input.history if history is None else history
    plan = config.input.plan if plan is None else plan
    return find_session([history, plan, *config.input.join, config.features.events], output)


def _scratch(spark: SparkSession) -> str:
    from shelfcast.session.differences import is_local

    if not is_local(spark):
        raise InputError("On a cluster, give an `output` that every machine can reach.")
    return tempfile.mkdtemp(prefix="shelfcast-")


def build_features(
    config: ConfigLike,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    spark: SparkSession | None = None,
) -> DataFrame:
    """Every feature, with a row per series and period through the horizon. Nothing is written."""
    checked = load(config)

    from shelfcast.data.frames import union
    from shelfcast.inputs import Inputs

    spark = spark or _session(checked, history, plan)
    return union(Inputs.read(spark, checked, history, plan).feature_tables())


def write_features(config: ConfigLike, output: str | os.PathLike[str]) -> str:
    checked = load(config)

    from shelfcast.pipeline import features_only
    from shelfcast.tables.store import open_store

    return features_only(checked, open_store(_session(checked, output=output), output), Progress())
