"""The functions that `import shelfcast` offers. Spark is imported only once the config is sound."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shelfcast.config import Config
from shelfcast.config.file import ConfigLike, load
from shelfcast.errors import InputError
from shelfcast.models.registry import build_models
from shelfcast.output.schemas import refuse_clashes
from shelfcast.session.locations import resolve

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from shelfcast.data.sources import TableLike
    from shelfcast.jobs import Job
    from shelfcast.questions.what_if import Comparison
    from shelfcast.result import Result

type Location = str | os.PathLike[str]


def run(
    config: ConfigLike,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    output: Location | None = None,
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
    job = _job(config, history, plan, output, spark, run_id, as_of, quiet)
    return job.run(force) if publish else job.backtest()


def fit(
    config: ConfigLike,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    output: Location | None = None,
    spark: SparkSession | None = None,
    *,
    run_id: str | None = None,
    as_of: object = None,
    quiet: bool = False,
) -> Result:
    """Fit and backtest the models, and publish nothing. The result's `predict` reuses the fit."""
    return _job(config, history, plan, output, spark, run_id, as_of, quiet).fit()


def predict(
    config: ConfigLike,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    output: Location | None = None,
    spark: SparkSession | None = None,
    *,
    run_id: str | None = None,
    as_of: object = None,
    force: bool = False,
    quiet: bool = False,
) -> Result:
    """Like `run`, but with the fit of the run that is live in `output`: nothing is trained."""
    if output is None:
        raise InputError("Name the `output` whose live run has the fit.")
    return _job(config, history, plan, output, spark, run_id, as_of, quiet).predict(force)


def check(
    config: ConfigLike,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    spark: SparkSession | None = None,
    *,
    as_of: str | None = None,
) -> dict[str, Any]:
    """What a run would see, with no fitting. `faults` lists what would stop it from going live."""
    return _job(config, history, plan, spark=spark, as_of=as_of).check()


def score(
    config: ConfigLike, output: Location, spark: SparkSession | None = None
) -> list[dict[str, Any]]:
    """The rows of a scorecard for the output's published runs, against the config's history."""
    return _job(config, output=output, spark=spark, fitting=False).score()


def what_if(
    config: ConfigLike,
    plan: TableLike | Location,
    output: Location,
    spark: SparkSession | None = None,
    *,
    quiet: bool = False,
) -> Comparison:
    """Units and revenue with the plan's cells in place of the live run's. Nothing is written."""
    table = resolve(str(plan), Path.cwd()) if isinstance(plan, str | os.PathLike) else plan
    job = _job(config, plan=table, output=output, spark=spark, quiet=quiet, fitting=False)
    return job.what_if(table)


def orders(
    config: ConfigLike, output: Location, spark: SparkSession | None = None, *, quiet: bool = False
) -> dict[str, Any]:
    """Put new `orders` in the live run, for the config's stock and terms. Returns a summary."""
    return _job(_with_orders(config), output=output, spark=spark, quiet=quiet).orders()


def replay(
    config: ConfigLike,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    spark: SparkSession | None = None,
    *,
    as_of: object = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """What the config's orders and two simple rules would have led to, over the latest history."""
    return _job(_with_orders(config), history, plan, spark=spark, as_of=as_of, quiet=quiet).replay()


def _with_orders(config: ConfigLike) -> Config:
    checked = load(config)
    if not checked.orders:
        raise InputError(
            "The config has no `orders`. Add one, such as "
            "`orders: {stock: stock.csv, lead_time: 2, service_level: 0.95}`."
        )
    return checked


def build_features(
    config: ConfigLike,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    spark: SparkSession | None = None,
) -> DataFrame:
    """Every feature, with a row per series and period through the horizon. Nothing is written."""
    return _job(config, history, plan, spark=spark, quiet=True, fitting=False).build_features()


def write_features(config: ConfigLike, output: Location) -> str:
    """Write the `features` table, and return the run's id."""
    return _job(config, output=output, fitting=False).write_features()


def _job(
    config: ConfigLike,
    history: TableLike | None = None,
    plan: TableLike | None = None,
    output: Location | None = None,
    spark: SparkSession | None = None,
    run_id: str | None = None,
    as_of: object = None,
    quiet: bool = False,
    fitting: bool = True,
) -> Job:
    checked: Config = load(config)
    models = {}
    if fitting:
        models = build_models(checked)
        refuse_clashes(checked)
    if run_id is not None and not re.fullmatch(r"[A-Za-z0-9][\w.:+@=-]{0,199}", run_id, re.ASCII):
        raise InputError(f"A run id is letters, digits and . _ : + @ = -, not '{run_id}'.")

    from shelfcast.jobs import Job, Sources

    until = None if as_of is None else str(as_of).removesuffix(" 00:00:00")
    sources = Sources(history, plan, until)
    return Job.start(checked, models, sources, output, spark, run_id, quiet)
