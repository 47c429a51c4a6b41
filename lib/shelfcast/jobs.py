"""What the API's functions do, once they have a sound config: a session, an output and a record."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

from pyspark.sql import DataFrame, SparkSession

from shelfcast import checking, pipeline
from shelfcast.config import Config
from shelfcast.data.frames import union, unstaged
from shelfcast.data.read import Reader
from shelfcast.data.sources import TableLike
from shelfcast.errors import InputError
from shelfcast.models.base import Model
from shelfcast.ordering.again import order_again
from shelfcast.output.fits import read_fit, read_scores
from shelfcast.output.inputs import recall_inputs
from shelfcast.output.lease import sole_writer
from shelfcast.output.past_runs import config_of, find_run
from shelfcast.output.runs import Run
from shelfcast.output.store import Store, open_store
from shelfcast.preparing.inputs import Inputs, Sources
from shelfcast.preparing.prepare import prepare
from shelfcast.progress import Progress
from shelfcast.publishing.publish import Policy
from shelfcast.questions.stored_run import StoredRun
from shelfcast.questions.what_if import Comparison, WhatIf
from shelfcast.result import Result
from shelfcast.session.choice import check_version, find_session
from shelfcast.session.differences import is_classic, is_local
from shelfcast.session.locations import redact

_APPLIED_ON_READING = (
    "input.filter",
    "input.join",
    "input.timezone",
    "features.events",
    "predecessors",
)


@dataclass(frozen=True)
class Job:
    config: Config
    models: dict[str, Model]
    """Those that the config names."""
    sources: Sources
    output: str | os.PathLike[str] | None
    spark: SparkSession
    run_id: str | None
    progress: Progress

    @classmethod
    def start(
        cls,
        config: Config,
        models: dict[str, Model],
        sources: Sources,
        output: str | os.PathLike[str] | None,
        spark: SparkSession | None,
        run_id: str | None,
        quiet: bool,
    ) -> Self:
        given, progress = config.input, Progress(quiet)
        history = given.history if sources.history is None else sources.history
        plan = given.plan if sources.plan is None else sources.plan
        with progress.step("starting"):
            tables = [history, plan, *given.join, config.features.events, config.overrides]
            if config.orders:
                tables += [config.orders.stock, config.orders.receipts]
            spark = spark or find_session(tables, output)
        check_version(spark)
        if is_classic(spark):
            progress.watch(spark.sparkContext.statusTracker())
        return cls(config, models, sources, output, spark, run_id, progress)

    def run(self, force: bool) -> Result:
        return self._forecast(Policy(force=force, backfill=self.sources.as_of is not None))

    def backtest(self) -> Result:
        return self._forecast(Policy(go_live=False))

    def fit(self) -> Result:
        return self._forecast(Policy(go_live=False, keep_inputs=True))

    def _forecast(self, policy: Policy) -> Result:
        with self._recorded() as run:
            done = pipeline.forecast(run, self._read, self.models, policy)
        return Result(self.config, done.summary, self._store, done.fit, self.sources)

    def predict(self, force: bool) -> Result:
        live = find_run(self._store)
        saved = read_fit(self._store, live["run_id"])
        saved.provenance.check_config(self.config)
        scores = read_scores(self._store, live["run_id"])
        job = replace(self, sources=replace(self.sources, start=saved.provenance.start))
        read = partial(job._read_or_recall, live=live)
        backfill = self.sources.as_of is not None
        policy = Policy(force=force, backfill=backfill, follows=live["run_id"])
        with self._recorded() as run:
            done = pipeline.forecast_again(run, read, saved, scores, policy)
        return Result(self.config, done.summary, self._store, done.fit, job.sources)

    def check(self) -> dict[str, Any]:
        return checking.inspect(self.spark, self.config, self.sources, self.progress)

    def score(self) -> list[dict[str, Any]]:
        with sole_writer(self._store):
            return checking.score(self._store, self.config, self.progress)

    def orders(self) -> dict[str, Any]:
        with sole_writer(self._store):
            return order_again(self._store, self.config, self.progress)

    def what_if(self, plan: TableLike) -> Comparison:
        return WhatIf(StoredRun.find(self._store), self.config).compare(plan, self.progress)

    def replay(self) -> dict[str, Any]:
        return checking.replay(self.spark, self.config, self.sources, self.models, self.progress)

    def build_features(self) -> DataFrame:
        inputs = self._read(Reader(self.spark, self.config.input, unstaged))
        return union(prepare(self.config, inputs, unstaged, self.progress).feature_tables())

    def write_features(self) -> str:
        with self._recorded() as run:
            pipeline.write_features(run, self._read)
        return run.id

    def _read(self, reader: Reader) -> Inputs:
        return self.sources.read(reader, self.config)

    def _read_or_recall(self, reader: Reader, live: dict[str, Any]) -> Inputs:
        """With no history named, the live run's serves, if it would be read in the same way."""
        given, sources = self.config.input, self.sources
        if sources.history is not None or given.history or sources.as_of:
            return self._read(reader)
        for path in _APPLIED_ON_READING:
            if self.config.setting(path) != config_of(live).setting(path):
                raise InputError(f"`{path}` has changed, so name the history to read it again.")
        plan = given.plan if sources.plan is None else sources.plan
        stored = recall_inputs(self._store, live["run_id"], reader, self.config, plan)
        return stored or self._read(reader)

    @cached_property
    def _store(self) -> Store:
        if self.output:
            return open_store(self.spark, self.output)
        if not is_local(self.spark):
            raise InputError("On a cluster, give an `output` that every machine can reach.")
        return open_store(self.spark, tempfile.mkdtemp(prefix="shelfcast-"))

    @contextmanager
    def _recorded(self) -> Iterator[Run]:
        """A run with its row in `runs`, whose errors show no credentials."""
        try:
            with Run(self._store, self.config, self.run_id, self.progress).recorded() as run:
                yield run
        except Exception as error:
            said = redact(str(error))
            if said == str(error):
                raise
            kind = InputError if isinstance(error, InputError) else RuntimeError
            raise kind(said) from None
