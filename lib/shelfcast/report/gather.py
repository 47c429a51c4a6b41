"""What the page shows, in plain values. Spark aggregates, so it stays small for any data."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from shelfcast.data.frames import code, column, quoted, union
from shelfcast.data.grid import unpacked
from shelfcast.models.arrays import mean_known
from shelfcast.models.base import Panel
from shelfcast.output.store import Store, of_run
from shelfcast.planning.zeros import screened
from shelfcast.preparing.levels import Levels
from shelfcast.preparing.prepare import Prepared
from shelfcast.report.charts import band

_SERIES_A_LIST, _GROUPS_A_LEVEL, _ON_THE_MAP = 40, 12, 2000
_CHARTED, _SUMMED = 800, 2200
_FACTS = (
    *("demand_class", "life_cycle", "life_cycle_reason", "models"),
    *("wape", "recent_mean", "forecast_mean"),
)


def plain(values: Any) -> list[float | None]:
    return [
        float(f"{value:.6g}") if np.isfinite(value) else None for value in np.asarray(values, float)
    ]


@dataclass(frozen=True)
class Gatherer:
    store: Store
    run_id: str
    prepared: Prepared

    def gather(self) -> dict[str, Any]:
        with ThreadPoolExecutor(3) as pool:
            parts = [pool.submit(part) for part in (self._series, self._totals, self._stages)]
            found = parts[0].result() | parts[1].result() | parts[2].result()
        names, length = self.prepared.timeline.names(), self.prepared.timeline.length
        return found | {"past": names[:length][-_SUMMED:], "future": names[length:]}

    def _table(self, name: str) -> DataFrame:
        return of_run(self.store.read(name), self.run_id)

    def _numbered(self, name: str) -> DataFrame:
        """A table with each series' number as `_id`."""
        keys = map(quoted, self.prepared.config.input.keys)
        return self._table(name).withColumn("_id", code(keys))

    def _stages(self) -> dict[str, Any]:
        return {
            "stages": dict(sorted(self._table("series").groupBy("life_cycle").count().collect()))
        }

    def _series(self) -> dict[str, Any]:
        ahead, recent = F.col("forecast_mean"), F.col("recent_mean")
        series = self._numbered("series")
        few = self.prepared.series.count <= 3 * _SERIES_A_LIST
        orders = {
            "largest": (F.abs(ahead), self.prepared.series.count if few else _SERIES_A_LIST),
            "worst": (F.col("wape") * F.sqrt(recent), _SERIES_A_LIST),
            "changed": (F.abs(ahead - recent) / F.sqrt(recent + F.abs(ahead) + 1), _SERIES_A_LIST),
            "map": (F.when(F.col("adi").isNotNull(), F.col("_id")), _ON_THE_MAP),
        }
        tops = (
            series.where(order.isNotNull())
            .orderBy(order.desc(), "_id")
            .limit(size)
            .select(
                F.lit(name).alias("list"), "_id", "adi", "cv2", "demand_class", order.alias("by")
            )
            for name, (order, size) in orders.items()
        )
        picks = union(tops).toArrow().to_pandas().sort_values("by", ascending=False)
        lists = {name: picks[picks["list"] == name] for name in orders}
        spots = {
            k: [plain(v["adi"]), plain(v["cv2"])]
            for k, v in lists.pop("map").groupby("demand_class")
        }
        ids = sorted({int(each) for rows in lists.values() for each in rows["_id"]})
        ranks = {name: [ids.index(each) for each in rows["_id"]] for name, rows in lists.items()}
        return {"map": spots, "lists": ranks, "series": self._shown(ids)}

    def _shown(self, ids: list[int]) -> list[dict[str, Any]]:
        config, series = self.prepared.config, self.prepared.series
        chosen = series.frame.where(F.col("series").isin(ids))
        panel = screened(replace(series, frame=chosen).collect())
        facts = self._numbered("series").where(F.col("_id").isin(ids)).toArrow().sort_by("_id")
        future = self._numbered("archive").where(F.col("_id").isin(ids)).toArrow()
        future = future.take(np.lexsort([future[config.input.time], future["_id"]]))
        names = {"mean": "forecast"} | band(config.quantile_columns)
        lines = {k: future[name].to_numpy().reshape(len(ids), -1) for k, name in names.items()}
        promoted = _promoted(panel)
        unknown = ~panel.known & (np.arange(panel.length) > panel.starts[:, None])
        shown = []
        for i, fact in enumerate(facts.to_pylist()):
            entry = {name: fact[name] for name in _FACTS}
            entry |= {name: plain(values[i]) for name, values in lines.items()}
            entry["name"] = ", ".join(str(fact[key]) for key in config.input.keys) or "All"
            entry["history"] = plain(panel.as_sold[i, -_CHARTED:])
            entry["promoted"] = (np.flatnonzero(promoted[i]) - panel.length).tolist()[-_CHARTED:]
            entry["unknown"] = (np.flatnonzero(unknown[i]) - panel.length).tolist()[-_CHARTED:]
            shown.append(entry)
        return shown

    def _totals(self) -> dict[str, Any]:
        """The whole, and the largest groups of the first two levels that have one column."""
        plain_levels = [item for item in self.prepared.levels.items() if len(item[1]) == 1]
        levels = dict(plain_levels[:2])
        future = self._future_totals(levels) if self.prepared.levels else []
        top = {title: [row["name"] for row in future if row["level"] == title] for title in levels}
        names = {title: _name(ours) for title, (ours,) in levels.items()}
        groups = [F.when(names[title].isin(top[title]), names[title]) for title in levels]
        columns = [f"group_{i}" for i in range(len(groups))]
        periods = range(self.prepared.timeline.length)[-_SUMMED:]
        sums = (
            unpacked(self.prepared.series.frame, groups, "y")
            .toDF(*columns, "period", "y")
            .where((F.col("period") >= periods[0]) & ~F.isnan("y"))
            .groupBy(*columns, "period")
            .agg(F.sum("y").alias("y"))
            .toArrow()
            .to_pandas()
        )

        def history(rows: pd.DataFrame) -> list[float | None]:
            return plain(rows.groupby("period")["y"].sum().reindex(periods))

        where = dict(zip(levels, columns, strict=True))
        for row in future:
            own = sums[sums[where[row["level"]]] == row["name"]] if row["level"] in where else sums
            row["history"] = history(own)[-_CHARTED:]
        return {"totals": future, "overall": history(sums)}

    def _future_totals(self, levels: Levels) -> list[dict[str, Any]]:
        config, level = self.prepared.config, F.col("level")
        names = [F.when(level == title, _name(title)) for title in levels]
        lines = {"mean": "mean"} | band(config.quantile_columns)
        rows = (
            self._table("totals")
            .where(level.isin("all", *levels))
            .select(
                "level",
                F.coalesce(*names, F.lit("All")).alias("name"),
                column(config.input.time).alias("time"),
                *(F.col(name).alias(line) for line, name in lines.items()),
            )
        )
        sizes = rows.groupBy("level", "name").agg(F.sum("mean").alias("size"))
        by_size = Window.partitionBy("level").orderBy(F.desc("size"), "name")
        ranked = sizes.withColumn("rank", F.row_number().over(by_size))
        shown = ranked.where(F.col("rank") <= _GROUPS_A_LEVEL).join(rows, ["level", "name"])
        found = shown.toArrow().to_pandas().sort_values(["rank", "time"])
        groups = []
        for title in ["all", *levels]:
            for name, own in found[found["level"] == title].groupby("name", sort=False):
                values = {line: plain(own[line]) for line in lines}
                groups.append({"level": title, "name": name, "size": own["size"].max()} | values)
        return groups


def _name(name: str) -> Any:
    return F.coalesce(column(name).cast("string"), F.lit("(none)"))


def _promoted(panel: Panel) -> np.ndarray:
    """A price a tenth below the series' mean, or a flag that is seldom set."""
    found = np.zeros((len(panel), panel.length + panel.horizon), bool)
    for name, values in panel.ahead.items():
        if name == "price":
            found |= values < 0.9 * mean_known(values)[:, None]
        elif name.startswith("known") and name not in panel.task.text:
            flag = np.nanmax(values, initial=0) <= 1 and np.mean(values > 0) < 0.25
            found |= (values > 0) & flag
    return found
