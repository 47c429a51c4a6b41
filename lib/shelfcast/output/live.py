"""Making a run live. One commit replaces `forecasts`, and that commit alone says which run is."""

from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.config import Config
from shelfcast.data.frames import column
from shelfcast.output.schemas import Schemas
from shelfcast.output.store import Store, of_run, retrying
from shelfcast.session.arrow import to_arrow

_OVERTAKEN = "a newer origin is live"


class Live(NamedTuple):
    run_id: str
    origin: Any


def live_run(forecasts: DataFrame | None) -> Live | None:
    if forecasts is None:
        return None
    found = to_arrow(forecasts.select("run_id", "origin").limit(1)).to_pylist()
    return Live(**found[0]) if found else None


def run_forecasts(store: Store, config: Config, run_id: str) -> DataFrame:
    """A run's rows of `archive`, without the quantiles that only other runs had."""
    given, ours = config.input, list(Schemas(config, pa.null()).columns("archive"))[1:]
    names = [*given.keys, given.time, *ours, "run_id"]
    return of_run(store.read("archive"), run_id).select(*(column(name) for name in names))


def make_live(store: Store, forecasts: DataFrame, over_newer: bool) -> bool:
    """Whether the forecasts went live. They do not replace a newer origin unless asked to."""

    def commit() -> None:
        live = None if over_newer else store.find("forecasts")
        if live is None:
            store.replace("forecasts", forecasts)
            return
        # The origin is read by the writing query itself, so no other commit can come between.
        latest = live.agg(F.max("origin").alias("_live"))
        older = F.col("origin") < F.col("_live")
        checked = F.when(older, F.raise_error(F.lit(_OVERTAKEN))).otherwise(F.col("run_id"))
        guarded = forecasts.crossJoin(F.broadcast(latest)).withColumn("run_id", checked)
        store.replace("forecasts", guarded.drop("_live"))

    try:
        retrying(commit)
    except Exception as error:
        held, mine = live_run(store.find("forecasts")), live_run(forecasts)
        if _OVERTAKEN in str(error) and held and mine and held.origin > mine.origin:
            return False
        raise
    return True
