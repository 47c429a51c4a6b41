"""What a run hands back."""

from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from shelfcast.config import Config
from shelfcast.errors import InputError, suggest
from shelfcast.locations import redact
from shelfcast.summary import summary_text
from shelfcast.tables.publish import run_forecasts
from shelfcast.tables.store import Store, of_run


@dataclass(frozen=True, repr=False)
class Result:
    """A finished run. Its frames hold this run's rows, whichever run is live later."""

    _store: Store
    config: Config
    run_id: str
    _record: dict[str, Any]
    _metrics: list[dict[str, Any]]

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

    @property
    def summary(self) -> dict[str, Any]:
        """The run in plain values, as `--json` prints it."""
        kept = ("outcome", "origin", "frequency", "counts", "seconds", "devices", "warnings")
        return {
            "run_id": self.run_id,
            "output": redact(self._store.location),
            "horizon": self.config.horizon,
            "metric": self.config.metric,
            **{name: self._record[name] for name in kept},
            "classes": {
                r["demand_class"]: r["series"] for r in self._metrics if r["demand_class"] != "all"
            },
            "models": [row for row in self._metrics if row["demand_class"] == "all"],
        }

    def __repr__(self) -> str:
        return summary_text(self.summary)
