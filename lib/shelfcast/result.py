"""What a run hands back."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from shelfcast import pipeline
from shelfcast.config import Config
from shelfcast.data.frames import code, quoted, unstaged, with_columns
from shelfcast.data.read import Reader
from shelfcast.data.sources import TableLike
from shelfcast.errors import InputError, suggest
from shelfcast.fitting.fitted_run import SavedFit
from shelfcast.output.fits import read_scores
from shelfcast.output.inputs import recall_inputs
from shelfcast.output.live import run_forecasts
from shelfcast.output.runs import Run
from shelfcast.output.store import Store, of_run
from shelfcast.preparing.inputs import Inputs, Sources
from shelfcast.preparing.prepare import history_of
from shelfcast.progress import Progress
from shelfcast.questions.explain import explanation
from shelfcast.questions.selection import Selection
from shelfcast.questions.stored_run import StoredRun
from shelfcast.report.charts import band, forecast_chart
from shelfcast.report.page import stored_page
from shelfcast.report.summary import summary_text
from shelfcast.session.arrow import to_arrow

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


@dataclass(frozen=True, repr=False)
class Result:
    """A finished run. Its frames hold this run's rows, whichever run is live later."""

    config: Config
    summary: dict[str, Any]
    """The run in plain values, as `--json` prints it."""
    _store: Store
    _fit: SavedFit
    _sources: Sources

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

    def predict(
        self,
        history: TableLike | None = None,
        plan: TableLike | None = None,
        *,
        force: bool = False,
        quiet: bool = False,
    ) -> DataFrame:
        """Forecasts from this run's fit, with the columns of `forecasts`. They do not go live.

        What is left out is this run's own history or plan. Raises InputError where the audit or the
        gate would stop a run, unless `force` is set.
        """

        def read(reader: Reader) -> Inputs:
            if history is None:
                return self._own_inputs(reader, plan)
            return self._read(reader, history=history, plan=plan, as_of=None)

        scores = read_scores(self._store, self.run_id)
        with Run(self._store, self.config, None, Progress(quiet)).recorded() as run:
            return pipeline.forecast_frame(run, read, self._fit, scores, force)

    def _own_inputs(self, reader: Reader, plan: TableLike | None = None) -> Inputs:
        """The output's copy while it has one, and after that the source, if it is unchanged."""
        if stored := recall_inputs(self._store, self.run_id, reader, self.config, plan):
            return stored
        inputs = self._read(reader, self._sources.history, plan, self._sources.as_of)
        sales, records = inputs.sales, self._store.rows("runs", self.run_id)
        same_origin = sales.timeline.name(sales.timeline.origin) == self.summary["origin"]
        if not same_origin or any(run["input_version"] != sales.version for run in records):
            raise InputError(
                f"The history has changed since run {self.run_id}, and the output no longer has "
                "that run's copy. Pass a `history` to `predict`, or run again."
            )
        return inputs

    def _read(
        self, reader: Reader, history: TableLike | None, plan: TableLike | None, as_of: str | None
    ) -> Inputs:
        plan = self._sources.plan if plan is None else plan
        return Sources(history, plan, as_of, self._fit.provenance.start).read(reader, self.config)

    def explain(self, *keys: object, **named: object) -> "pd.DataFrame":
        """The parts of the forecast in units, with a row per future period.

        Give a series' keys in the config's order. For a total, give fewer, or name keys and
        attributes. The frame's `attrs["summary"]` says it in words.
        """
        run = StoredRun.find(self._store, self.run_id)
        return explanation(run, Selection.of(self.config.input, keys, named))

    def plot(self, *keys: object) -> "Figure":
        """A Plotly figure of one series, named by its keys in the config's order."""
        from plotly.graph_objects import Figure

        given, quantiles = self.config.input, self.config.quantile_columns
        if len(keys) != len(given.keys):
            raise InputError(f"Name a series by its {', '.join(given.keys) or 'no keys'}.")
        wanted = {ours: F.lit(str(key)) for ours, key in zip(given.key_columns, keys, strict=True)}
        one_row = with_columns(self._store.spark.range(1), wanted)
        (series,) = one_row.select(code(wanted)).collect()[0]
        rows = self.forecasts.where(code(map(quoted, given.keys)) == series)
        future = to_arrow(rows.orderBy(quoted(given.time))).to_pydict()
        if not future["forecast"]:
            raise InputError(f"There is no series {', '.join(map(str, keys))}.")
        inputs = self._own_inputs(Reader(self._store.spark, given, unstaged))
        timeline, history = inputs.sales.timeline, history_of(inputs, self.config, series)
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
