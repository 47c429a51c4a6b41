"""What a run hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast.config import Config
from shelfcast.data.frames import code, quoted, union, with_columns
from shelfcast.data.grid import unpacked
from shelfcast.errors import InputError, suggest
from shelfcast.inputs import Inputs
from shelfcast.report.charts import band, forecast_chart
from shelfcast.report.page import stored_page
from shelfcast.summary import summary_text
from shelfcast.tables.publish import run_forecasts
from shelfcast.tables.store import Store, of_run

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


@dataclass(frozen=True, repr=False)
class Result:
    """A finished run. Its frames hold this run's rows, whichever run is live later."""

    config: Config
    summary: dict[str, Any]
    """The run in plain values, as `--json` prints it."""
    _store: Store
    _read: Callable[[], Inputs]

    @property
    def run_id(self) -> str:
        return self.summary["run_id"]

    @property
    def forecasts(self) -> DataFrame:
        return run_forecasts(self._store, self.config, self.run_id)

    @property
    def series(self) -> DataFrame:
        return self.table("series")

    @property
    def metrics(self) -> DataFrame:
        return self.table("metrics")

    @property
    def runs(self) -> DataFrame:
        return self.table("runs")

    def table(self, name: str) -> DataFrame:
        if name == "forecasts":
            return self.forecasts
        if name not in (names := self._store.names()):
            raise InputError(f"The output has no table '{name}'. {suggest(name, names)}")
        return of_run(self._store.read(name), self.run_id)

    def plot(self, *keys: object) -> "Figure":
        """A Plotly figure of one series, named by its keys in the config's order."""
        from plotly.graph_objects import Figure

        given, quantiles = self.config.input, self.config.quantile_columns
        if len(keys) != len(given.keys):
            raise InputError(f"Name a series by its {', '.join(given.keys) or 'no keys'}.")
        wanted = {ours: F.lit(str(key)) for ours, key in zip(given.key_columns, keys, strict=True)}
        (series,) = (
            with_columns(self._store.spark.range(1), wanted).select(code(wanted)).collect()[0]
        )
        rows = self.forecasts.where(code(map(quoted, given.keys)) == series)
        future = rows.orderBy(quoted(given.time)).toArrow().to_pydict()
        if not future["forecast"]:
            raise InputError(f"There is no series {', '.join(map(str, keys))}.")
        inputs = self._read()  # The output holds no history.
        timeline, grids = (
            inputs.sales.timeline,
            inputs.grids(inputs.rows.where(F.col("series") == series)),
        )
        cells = unpacked(union(grids), [], "y").where(~F.isnan("y"))
        history = {row.period: row.y for row in cells.collect()}
        lines = {"mean": "forecast"} | band(quantiles)
        values = {line: future[name] for line, name in lines.items()}
        values["history"] = [history.get(period) for period in range(timeline.length)]
        past = timeline.labels()[: timeline.length].to_pylist()
        return Figure(forecast_chart(values, past, future[given.time]))

    def report(self) -> str:
        """The report's HTML."""
        return stored_page(self._store, self.run_id)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def __repr__(self) -> str:
        return summary_text(self.summary)
