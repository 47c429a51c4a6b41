"""New orders from the live run's forecast, for new stock figures or other terms."""

from typing import Any

from shelfcast.config import Config
from shelfcast.data.frames import cached_stage
from shelfcast.data.read import Reader
from shelfcast.errors import InputError
from shelfcast.ordering.stock import StockReader
from shelfcast.ordering.table import orders_summary, orders_table
from shelfcast.output.distributions import stored_series
from shelfcast.output.fits import read_fit, read_periods
from shelfcast.output.past_runs import config_of, find_run
from shelfcast.output.store import Store, of_run
from shelfcast.progress import Progress
from shelfcast.session.differences import caching


def order_again(store: Store, config: Config, progress: Progress) -> dict[str, Any]:
    """Puts them in place of the live run's orders, and returns a summary."""
    live = find_run(store)
    run_id, made_with = live["run_id"], config_of(live)
    for path in ("input.keys", "input.time", "input.attributes", "horizon"):
        if config.setting(path) != made_with.setting(path):
            raise InputError(
                f"The live run's `{path}` was {made_with.setting(path)}, and this config's is "
                f"{config.setting(path)}. `shelfcast run` forecasts anew."
            )
    errors = read_fit(store, run_id).blend.errors
    timeline = read_periods(store, run_id).timeline
    distributions = of_run(store.read("distributions"), run_id)
    with progress.step("ordering"), caching(store.spark) as cache:
        series = stored_series(distributions, config.input).select(
            "series", *config.input.group_columns
        )
        reader = Reader(store.spark, config.input, cached_stage(cache))
        positions = StockReader(reader, config, series, timeline, progress.warn).positions()
        store.replace_run(
            "orders", orders_table(distributions, positions, errors, config, timeline), run_id
        )
    return orders_summary(of_run(store.read("orders"), run_id)) | {
        "run_id": run_id,
        "origin": live["origin"],
        "warnings": progress.warnings,
    }
